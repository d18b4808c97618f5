//! An account has one rate budget and one catalog, however many clients reach it.

use std::{
    future::pending,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use axum::Router;
use scalewright::{
    Context, Credential, Error, InstanceType, Launch, Machine, Machines, NoParameters, Provider,
    Result, Security,
    http::{Api, Rejection},
    proto::{
        externalgrpc::{RefreshRequest, cloud_provider_client::CloudProviderClient},
        karpenter::{self as pb, provider_client::ProviderClient},
    },
    testing::{Autoscaler, Karpenter},
};
use serde::Deserialize;
use tokio::{net::TcpListener, time::sleep};

use crate::support::CONFIG;

static COUNTED_READS: AtomicUsize = AtomicUsize::new(0);

/// An empty cloud that allows each account two reads of a machine an hour.
struct Limited {
    api: Api,
    token: Credential,
    is_counted: bool,
}

#[derive(Deserialize)]
struct Settings {
    url: String,
    #[serde(default)]
    counted: bool,
}

impl Machines for Limited {
    type Settings = Settings;
    type Parameters = NoParameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        let map_error = |it: &Rejection| Error::new(it.usual_kind(), it.to_string());
        let token = context.credential("token")?;
        let api = Api::new(&settings.url, token.clone(), map_error)?;
        Ok(Self {
            api: api.with_rate_limit(2, Duration::from_secs(3600)),
            token,
            is_counted: settings.counted,
        })
    }

    /// A token starts with its account's first letter.
    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.token.read().await?.expose()[..1].to_owned()))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        COUNTED_READS.fetch_add(self.is_counted.into(), Ordering::Relaxed);
        Ok(Vec::new())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        Ok(Vec::new())
    }

    async fn get(&self, _: &str) -> Result<Option<Machine>> {
        self.api.post("read").send().await.map(|()| None)
    }

    async fn create(&self, _: &Launch<NoParameters>) -> Result<Machine> {
        unreachable!()
    }

    async fn delete(&self, _: &Machine) -> Result<()> {
        unreachable!()
    }
}

/// Cargo sets the variable to `scalewright`, so the provider's own account is `s`.
async fn config(settings: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(())).into_future());
    format!(
        "{CONFIG}listLag: 0s\nkarpenter: {{enabled: true}}\n\
         credentials: {{token: {{env: CARGO_PKG_NAME}}}}\nprovider: {{url: '{url}', {settings}}}\n"
    )
}

async fn may_read(karpenter: &Karpenter<Limited>) -> bool {
    karpenter.validate().await.unwrap();
    let machine = pb::Machine {
        provider_id: "limited://1".to_owned(),
        claim_uid: "claim".to_owned(),
        ..Default::default()
    };
    let error = karpenter.get(&machine).await.unwrap_err();
    let is_limited = error.message.contains("rate limit allows no request");
    assert!(
        is_limited || error.kind() == pb::error::Kind::NotFound,
        "{error:?}"
    );
    !is_limited
}

#[tokio::test]
async fn a_reload_begins_no_new_count_of_requests() {
    let config = config("").await;
    let karpenter = Karpenter::<Limited>::start(&config, "{}").await.unwrap();
    assert!(may_read(&karpenter).await && may_read(&karpenter).await);
    let before = karpenter.cloud();
    karpenter.set_config(&format!("{config}maxConcurrency: 3"));
    while std::sync::Arc::ptr_eq(&before, &karpenter.cloud()) {
        sleep(Duration::from_millis(100)).await;
        karpenter.validate().await.unwrap();
    }
    assert!(!may_read(&karpenter).await);
}

#[tokio::test]
async fn a_secret_shares_the_budget_of_its_account_and_of_no_other() {
    let mut karpenter = Karpenter::<Limited>::start(&config("").await, "{}")
        .await
        .unwrap();
    assert!(may_read(&karpenter).await && may_read(&karpenter).await);
    for (token, is_allowed) in [("another-account", true), ("same-account", false)] {
        karpenter.class.name = token.to_owned();
        karpenter.class.credentials = Some(pb::Credentials {
            data: [("token".to_owned(), token.into())].into(),
            version: token.to_owned(),
        });
        assert_eq!(may_read(&karpenter).await, is_allowed, "{token}");
    }
}

#[tokio::test]
async fn both_autoscalers_are_served_from_one_read_of_the_catalog() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config("counted: true").await).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (provider, path) = (Provider::machines::<Limited>(), file.path().to_owned());
    tokio::spawn(provider.serve(path, listener, Security::insecure(), pending()));

    let mut autoscaler = CloudProviderClient::connect(url.clone()).await.unwrap();
    while autoscaler.refresh(RefreshRequest {}).await.is_err() {
        sleep(Duration::from_millis(20)).await;
    }
    let request = pb::GetCatalogRequest {
        class: Some(pb::Class {
            cluster_uid: "uid".to_owned(),
            name: "default".to_owned(),
            ..Default::default()
        }),
        ..Default::default()
    };
    let mut bridge = ProviderClient::connect(url).await.unwrap();
    let reply = bridge.get_catalog(request).await.unwrap().into_inner();
    assert!(!reply.instance_types.is_empty(), "{reply:?}");
    assert_eq!(COUNTED_READS.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_file_that_serves_both_autoscalers_is_reloaded_in_a_test_of_one() {
    let file = config("").await;
    let autoscaler = Autoscaler::<Limited>::machines(&file).await.unwrap();
    let before = autoscaler.cloud();
    autoscaler.set_config(&format!("{file}maxConcurrency: 3"));
    autoscaler.refresh().await.unwrap();
    assert!(!std::sync::Arc::ptr_eq(&before, &autoscaler.cloud()));
}
