//! Signing in to Keystone, which answers with a token and with the address of every other service.

use std::{sync::Arc, time::Duration};

use scalewright::{
    Context, Credential, Error, Result, Secret,
    http::{Api, Connector, SignIn, TokenSource},
};

use crate::{
    Settings,
    clouds::Cloud,
    errors::{map_error, map_sign_in_error},
    model::Token,
};

#[derive(Debug)]
pub struct Keystone {
    sign_in: SignIn<Session>,
    /// A certificate authority that replaces the one that `clouds.yaml` names.
    authority: Option<Credential>,
    settings: Settings,
    context: Context,
}

pub struct Session {
    token: Secret,
    details: Token,
    cloud: Cloud,
    connector: Connector,
}

// ANCHOR: token-source
impl TokenSource for Keystone {
    async fn token(&self) -> Result<Secret> {
        Ok(self.session().await?.token.clone())
    }

    fn refused(&self, token: &Secret) -> bool {
        let has_token = |session: &Session| session.token.expose() == token.expose();
        self.sign_in.forget_if(has_token);
        true
    }
}
// ANCHOR_END: token-source

impl Keystone {
    pub fn new(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            sign_in: SignIn::new(context.credential("clouds.yaml")?),
            authority: context.credential("cacert").ok(),
            settings,
            context: context.clone(),
        })
    }

    // ANCHOR: sign-in
    pub async fn session(&self) -> Result<Arc<Session>> {
        self.sign_in.session(|text| self.new_session(text)).await
    }

    async fn new_session(&self, clouds_yaml: Secret) -> Result<(Session, Duration)> {
        let cloud = Cloud::read(&clouds_yaml, self.settings.cloud.as_deref())?;
        let connector = self.connector(&cloud).await?;
        let identity = connector.api(&cloud.identity_url()?, map_sign_in_error)?;
        let request = identity.post("auth/tokens").json(&cloud.sign_in_request()?);
        let answer = request
            .repeatable()
            .field("token")
            .exchange::<Token>()
            .await?;

        let token = answer.header("x-subject-token").map(Secret::new);
        let token = token.ok_or_else(|| Error::invalid("Keystone sent no X-Subject-Token"))?;
        let (lifetime, details) = (answer.body.lifetime()?, answer.body);
        Ok((
            Session {
                token,
                details,
                cloud,
                connector,
            },
            lifetime,
        ))
    }
    // ANCHOR_END: sign-in

    async fn connector(&self, cloud: &Cloud) -> Result<Connector> {
        let connector = Connector::default().with_plain_http(self.settings.allow_plain_http);
        let named = || Some(Credential::file(self.context.path(cloud.cacert.as_ref()?)));
        match self.authority.clone().or_else(named) {
            Some(authority) => connector.with_authorities(authority.read().await?.expose()),
            None => Ok(connector),
        }
    }

    /// A client for the service of this type.
    pub async fn api(self: &Arc<Self>, service: &str) -> Result<Api> {
        let session = self.session().await?;
        let api = session.connector.api(session.url(service)?, map_error)?;
        Ok(api
            .with_token(self.clone())
            .with_token_header("x-auth-token", ""))
    }
}

impl Session {
    pub fn project(&self) -> &str {
        &self.details.project.id
    }

    /// The region that `clouds.yaml` names, or else the only one that has Nova.
    pub fn region(&self) -> Result<&str> {
        if let Some(region) = self
            .cloud
            .region_name
            .as_deref()
            .filter(|it| !it.is_empty())
        {
            return Ok(region);
        }
        let endpoints = self.details.endpoints("compute", self.cloud.interface());
        match Vec::from_iter(endpoints.map(|it| it.region()))[..] {
            [only] => Ok(only),
            ref regions => Err(Error::invalid(format!(
                "Nova's {} endpoints are in the regions {regions:?}: set `region_name` and `interface` in clouds.yaml",
                self.cloud.interface()
            ))),
        }
    }

    fn url(&self, service: &str) -> Result<&str> {
        let (region, interface) = (self.region()?, self.cloud.interface());
        let mut listed = self.details.endpoints(service, interface);
        let listed = listed
            .find(|it| it.region() == region)
            .map(|it| it.url.as_str());
        let url = self.cloud.endpoint_override(service).or(listed).ok_or_else(|| {
            Error::invalid(format!(
                "the service catalog has no {interface} endpoint for {service} in the region {region:?}"
            ))
        })?;
        // Neutron and Glance are listed with or without a version, and our paths have one.
        Ok(match (service, url.trim_end_matches('/')) {
            ("compute", url) => url,
            (_, url) => url.trim_end_matches("/v2.0").trim_end_matches("/v2"),
        })
    }
}
