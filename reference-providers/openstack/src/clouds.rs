//! `clouds.yaml`, in which OpenStack's tools keep an account's address and credentials.

use std::collections::BTreeMap;

use scalewright::{Error, ErrorKind, Result, Secret};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

/// The keys that only other tools need, which the kit would otherwise refuse as misspelt.
type OtherKeys = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
struct File {
    clouds: BTreeMap<String, Cloud>,
    #[serde(flatten)]
    _others: OtherKeys,
}

/// One entry. It has no `Debug`, since it holds the secrets.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cloud {
    auth: BTreeMap<String, Option<String>>,
    auth_type: Option<String>,
    pub region_name: Option<String>,
    #[serde(alias = "endpoint_type")]
    interface: Option<String>,
    pub cacert: Option<String>,
    verify: Option<bool>,
    compute_endpoint_override: Option<String>,
    network_endpoint_override: Option<String>,
    image_endpoint_override: Option<String>,
    #[serde(flatten)]
    _others: OtherKeys,
}

impl Cloud {
    pub fn read(text: &Secret, name: Option<&str>) -> Result<Self> {
        let unreadable = |error: Error| unusable(&format!("cannot be read: {}", error.message()));
        let File { mut clouds, .. } = text.parse().map_err(unreadable)?;
        let names = Vec::from_iter(clouds.keys().cloned());
        let cloud = match name {
            Some(name) => clouds.remove(name),
            None => clouds.into_values().next().filter(|_| names.len() == 1),
        };
        let unclear = || {
            unusable(&format!(
                "has {names:?}: set `provider.cloud` to one of them"
            ))
        };
        let cloud = cloud.ok_or_else(unclear)?;
        if cloud.verify == Some(false) && cloud.cacert.is_none() {
            return Err(unusable("has `verify: false`: replace that with `cacert`"));
        }
        Ok(cloud)
    }

    /// Keystone's address, which people write with and without the version.
    pub fn identity_url(&self) -> Result<String> {
        let url = self.required("auth_url")?.trim_end_matches('/');
        Ok(format!("{}/v3", url.trim_end_matches("/v3")))
    }

    pub fn interface(&self) -> &str {
        let interface = self.interface.as_deref().unwrap_or("public");
        interface.trim_end_matches("URL")
    }

    pub fn endpoint_override(&self, service: &str) -> Option<&str> {
        match service {
            "compute" => self.compute_endpoint_override.as_deref(),
            "network" => self.network_endpoint_override.as_deref(),
            "image" => self.image_endpoint_override.as_deref(),
            _ => None,
        }
    }

    pub fn sign_in_request(&self) -> Result<Value> {
        let has_secret = self.get("application_credential_secret").is_some();
        let auth = match (self.auth_type.as_deref(), has_secret) {
            (Some("v3applicationcredential"), _) | (None, true) => self.application_credential()?,
            (Some("password" | "v3password") | None, _) => self.password()?,
            _ => {
                return Err(unusable(
                    "needs the `auth_type` v3applicationcredential or password",
                ));
            }
        };
        Ok(json!({"auth": auth}))
    }

    /// It belongs to one project, so the request names none.
    fn application_credential(&self) -> Result<Value> {
        let mut credential = match self.get("application_credential_name") {
            Some(name) if self.get("application_credential_id").is_none() => {
                json!({"name": name, "user": self.named("user", &["user_id"], &["username"])?})
            }
            _ => json!({"id": self.required("application_credential_id")?}),
        };
        credential["secret"] = self.required("application_credential_secret")?.into();
        let methods = ["application_credential"];
        Ok(json!({"identity": {"methods": methods, "application_credential": credential}}))
    }

    fn password(&self) -> Result<Value> {
        let mut user = self.named("user", &["user_id"], &["username"])?;
        user["password"] = self.required("password")?.into();
        let (ids, names) = (["project_id", "tenant_id"], ["project_name", "tenant_name"]);
        Ok(json!({
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": self.named("project", &ids, &names)?},
        }))
    }

    /// A user or a project, which has either an ID, or a name within a domain.
    fn named(&self, kind: &str, id_keys: &[&str], name_keys: &[&str]) -> Result<Value> {
        let first = |keys: &[&str]| keys.iter().find_map(|key| self.get(key));
        if let Some(id) = first(id_keys) {
            return Ok(json!({"id": id}));
        }
        let domain_by = |prefix: &str| {
            let by = |key: &str| Some(json!({key: self.get(&format!("{prefix}domain_{key}"))?}));
            by("id").or_else(|| by("name"))
        };
        let domain = domain_by(&format!("{kind}_")).or_else(|| domain_by(""));
        match (first(name_keys), domain) {
            (Some(name), Some(domain)) => Ok(json!({"name": name, "domain": domain})),
            _ => Err(unusable(&format!(
                "needs `auth.{kind}_id`, or the {kind}'s name and `auth.{kind}_domain_name`"
            ))),
        }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.auth.get(key)?.as_deref().filter(|it| !it.is_empty())
    }

    fn required(&self, key: &str) -> Result<&str> {
        let missing = || unusable(&format!("has no `auth.{key}`, and no other file is read"));
        self.get(key).ok_or_else(missing)
    }
}

fn unusable(problem: &str) -> Error {
    Error::new(ErrorKind::Denied, format!("clouds.yaml {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(entry: &str) -> Result<Value> {
        let text = Secret::new(format!("clouds:\n  only: {entry}\ncache: {{max_age: 60}}"));
        Cloud::read(&text, None)?.sign_in_request()
    }

    #[test]
    fn a_password_is_sent_as_written_with_its_domains() {
        let auth = "username: ann, password: 0123.10, tenant_name: shop, domain_name: Corp, user_domain_id: d1";
        let sent = request(&format!("{{auth: {{{auth}}}, identity_api_version: 3}}")).unwrap();
        let user = json!({"name": "ann", "domain": {"id": "d1"}, "password": "0123.10"});
        assert_eq!(sent["auth"]["identity"]["password"]["user"], user);
        let project = json!({"name": "shop", "domain": {"name": "Corp"}});
        assert_eq!(sent["auth"]["scope"]["project"], project);
    }

    #[test]
    fn an_application_credential_has_an_id_or_a_name_and_a_user() {
        let sent = |keys: &str| {
            let entry = format!("{{auth: {{application_credential_secret: s, {keys}}}}}");
            request(&entry).unwrap()["auth"]["identity"]["application_credential"].take()
        };
        assert_eq!(
            sent("application_credential_id: 7"),
            json!({"id": "7", "secret": "s"})
        );
        assert_eq!(
            sent("application_credential_name: ci, user_id: u1"),
            json!({"name": "ci", "user": {"id": "u1"}, "secret": "s"})
        );
    }

    #[test]
    fn an_unusable_file_is_explained_and_never_quoted() {
        for (entry, problem) in [
            (
                "{auth: {user_id: u, project_id: p}}",
                "has no `auth.password`",
            ),
            (
                "{auth: {username: ann, password: hunter}}",
                "`auth.user_domain_name`",
            ),
            ("{auth_type: v3oidcpassword}", "needs the `auth_type`"),
            ("{verify: false}", "replace that with `cacert`"),
            (
                "{}\n  other: {}",
                r#"has ["only", "other"]: set `provider.cloud`"#,
            ),
            ("{auth: hunter}", "not in the expected form at line 2"),
            (
                "{auth: @hunter}",
                "clouds.yaml cannot be read: the credential is not valid YAML or JSON at line 2",
            ),
        ] {
            let message = request(entry).unwrap_err().to_string();
            assert!(
                message.contains(problem) && !message.contains("hunter"),
                "{message}"
            );
        }
    }
}
