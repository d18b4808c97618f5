//! The calls to the management cluster's API server.

use std::{collections::HashMap, sync::Arc};

use kube::{
    Api, Client, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, Preconditions,
    },
    core::{GroupVersionKind, Selector},
};
use scalewright::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use crate::{
    errors::{has_status, read_error, write_error},
    keys::Keys,
    model::{Family, Kind, Object, Relatives, cluster_name, namespace, selector},
};

/// One version of Cluster API on one server.
pub struct Management {
    pub client: Client,
    pub resources: HashMap<Kind, ApiResource>,
}

impl Management {
    /// Finds out which kinds the server has. Only Machines and MachineSets are needed.
    pub async fn discover(client: Client, group: &str, version: Option<&str>) -> Result<Self> {
        let missing = |what: String, key: &str| {
            let fix = format!("check that Cluster API is installed there, and `provider.{key}`");
            Error::new(
                ErrorKind::NotFound,
                format!("the management cluster {what}: {fix}"),
            )
        };
        let versions = served_versions(&client, group).await?;
        let Some(preferred) = versions.first() else {
            return Err(missing(format!("has no API group `{group}`"), "apiGroup"));
        };
        let version = version.unwrap_or(preferred);
        if !versions.iter().any(|served| served == version) {
            let served = versions.join(", ");
            return Err(missing(
                format!("serves {group} as {served}, not `{version}`"),
                "apiVersion",
            ));
        }
        let served = served_kinds(&client, group, version).await?;
        let mut resources = HashMap::new();
        for kind in Kind::ALL {
            match served.iter().find(|resource| resource.kind == kind.name()) {
                Some(resource) => drop(resources.insert(kind, resource.clone())),
                None if matches!(kind, Kind::Machine | Kind::Set) => {
                    let what = format!("has no {} in {group}/{version}", kind.name());
                    return Err(missing(what, "apiVersion"));
                }
                None => {}
            }
        }
        Ok(Self { client, resources })
    }

    fn api(&self, kind: Kind, namespace: &str) -> Result<Api<DynamicObject>> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there are no {}s", kind.name()),
            )
        };
        let resource = self.resources.get(&kind).ok_or_else(missing)?;
        Ok(Api::namespaced_with(
            self.client.clone(),
            namespace,
            resource,
        ))
    }

    pub async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>> {
        if name.is_empty() || !self.resources.contains_key(&kind) {
            return Ok(None);
        }
        let what = format!("reading {} {namespace}/{name}", kind.name());
        let found = self.api(kind, namespace)?.get_opt(name).await;
        Ok(found
            .map_err(|error| read_error(&what, &error))?
            .map(Arc::new))
    }

    async fn list(&self, kind: Kind, namespace: &str, labels: &Selector) -> Result<Vec<Object>> {
        let what = format!("listing the {}s of {namespace}", kind.name());
        let params = ListParams::default().labels_from(labels);
        let listed = self.api(kind, namespace)?.list(&params).await;
        let listed = listed.map_err(|error| read_error(&what, &error))?;
        Ok(listed.into_iter().map(Arc::new).collect())
    }

    /// Reads what bears on a group from the server, and not from a store that may trail it.
    pub async fn family(&self, kind: Kind, object: Object, keys: &Keys) -> Result<Family> {
        let (namespace, cluster) = (namespace(&object), cluster_name(&object, keys));
        let sets = match kind {
            Kind::Deployment => {
                self.list(Kind::Set, namespace, &Selector::default())
                    .await?
            }
            _ => Vec::new(),
        };
        let labels = selector(&object).unwrap_or_default();
        let machines = self.list(Kind::Machine, namespace, &labels).await?;
        let cluster = self.get(Kind::Cluster, namespace, cluster).await?;
        let relatives = Relatives::new(sets, machines, Vec::from_iter(cluster));
        Ok(relatives.family(kind, object, keys))
    }

    /// Changes a group unless it has changed since it was read, and says whether it did.
    pub async fn patch_unless_changed(&self, family: &Family, mut patch: Value) -> Result<bool> {
        let object = &family.object;
        patch["metadata"]["resourceVersion"] = json!(object.resource_version());
        let api = self.api(family.kind, namespace(object))?;
        match api
            .patch(
                &object.name_any(),
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .await
        {
            Ok(_) => Ok(true),
            Err(error) if has_status(&error, 409) => Ok(false),
            Err(error) => Err(write_error(&format!("scaling {}", family.id), &error)),
        }
    }

    /// Sets or removes one annotation of a Machine.
    pub async fn annotate(&self, machine: &Object, key: &str, value: Option<&str>) -> Result<()> {
        let name = machine.name_any();
        // With the UID, a new Machine of the same name is left alone.
        let patch = json!({"metadata": {"uid": machine.uid(), "annotations": {key: value}}});
        let api = self.api(Kind::Machine, namespace(machine))?;
        let what = format!("annotating Machine {name}");
        match api
            .patch(&name, &PatchParams::default(), &Patch::Merge(patch))
            .await
        {
            Ok(_) => Ok(()),
            // It went in the meantime, so the group must be read again.
            Err(error) if has_status(&error, 404) => {
                Err(read_error(&what, &error).with_kind(ErrorKind::Unavailable))
            }
            Err(error) => Err(read_error(&what, &error)),
        }
    }

    pub async fn delete(&self, machine: &Object) -> Result<()> {
        let name = machine.name_any();
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: machine.uid(),
            resource_version: None,
        });
        match self
            .api(Kind::Machine, namespace(machine))?
            .delete(&name, &params)
            .await
        {
            Err(error) if !has_status(&error, 404) => {
                Err(read_error(&format!("deleting Machine {name}"), &error))
            }
            _ => Ok(()),
        }
    }
}

/// The versions of an API group, the preferred one first.
pub async fn served_versions(client: &Client, group: &str) -> Result<Vec<String>> {
    let groups = client.list_api_groups().await;
    let groups =
        groups.map_err(|error| read_error("asking the API server for its groups", &error))?;
    let Some(mut group) = groups.groups.into_iter().find(|found| found.name == group) else {
        return Ok(Vec::new());
    };
    let preferred = group.preferred_version.as_ref();
    group
        .versions
        .sort_by_key(|version| Some(version) != preferred);
    Ok(group
        .versions
        .into_iter()
        .map(|version| version.version)
        .collect())
}

pub async fn served_kinds(client: &Client, group: &str, version: &str) -> Result<Vec<ApiResource>> {
    let path = format!("{group}/{version}");
    let listed = client.list_api_group_resources(&path).await;
    let listed =
        listed.map_err(|error| read_error(&format!("asking for the kinds of {path}"), &error))?;
    let whole_objects = listed
        .resources
        .iter()
        .filter(|found| !found.name.contains('/'));
    let resources = whole_objects.map(|found| {
        let kind = GroupVersionKind::gvk(group, version, &found.kind);
        ApiResource::from_gvk_with_plural(&kind, &found.name)
    });
    Ok(resources.collect())
}
