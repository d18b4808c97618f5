//! The account is pinned.

use scalewright::{
    Context, Credential, InstanceType, Launch, Machine, Machines, NoParameters, Result,
};

use super::*;

const PIN: &str = "scalewright.dev/account";

fn in_account(name: &str) -> String {
    format!("{CONFIG}provider: {{account: {name}}}")
}

async fn switch<C>(autoscaler: &Autoscaler<C>, config: &str) -> Result<(), Status> {
    autoscaler.set_config(config);
    let _ = autoscaler.refresh().await;
    wait(70).await;
    autoscaler.refresh().await
}

async fn writes_stop_in_another_account<C>(autoscaler: &Autoscaler<C>, fix: &str) {
    let machines = running(autoscaler, 1).await;
    for wrong in [&in_account("other"), CONFIG] {
        assert_refused(switch(autoscaler, wrong).await, fix);
        assert_refused(autoscaler.increase("web", 1).await, r#"instead of "ours""#);
        assert_refused(
            autoscaler.delete("web", &machines).await,
            r#"instead of "ours""#,
        );
        assert_eq!(autoscaler.instances("web").await.unwrap(), machines);
    }
    switch(autoscaler, &in_account("ours")).await.unwrap();
    assert_eq!(running(autoscaler, 1).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn writes_stop_until_the_credentials_are_put_right() {
    let (config, fix) = (in_account("ours"), format!("annotate lease {LEASE} {PIN}-"));
    writes_stop_in_another_account(&farm_in(&Cluster::new(UID), &config).await, &fix).await;
    writes_stop_in_another_account(&pools_in(&Cluster::new(UID), &config).await, &fix).await;
    let alone = Autoscaler::<Farm>::machines(&config).await.unwrap();
    writes_stop_in_another_account(&alone, "restart the provider").await;
}

#[tokio::test(start_paused = true)]
async fn the_pin_outlasts_a_restart_and_the_lease_and_goes_when_the_operator_says() {
    let cluster = Cluster::new(UID);
    let mut autoscaler = farm_in(&cluster, &in_account("ours")).await;
    cluster.remove_lease(LEASE);
    wait(5).await;
    assert_eq!(cluster.lease_annotations(LEASE)[PIN], "ours");

    autoscaler.set_config(&in_account("next"));
    let refused = autoscaler.restart().await.unwrap_err();
    assert!(refused.message().contains(r#""next" instead of "ours""#));
    cluster.remove_lease_annotation(LEASE, PIN);
    autoscaler.restart().await.unwrap();
    wait(20).await;
    running(&autoscaler, 1).await;
    assert_eq!(cluster.lease_annotations(LEASE)[PIN], "next");
}

/// Its token is its account's name. The file is swapped while a create is under way.
struct Swapped {
    token: Credential,
    path: std::path::PathBuf,
}

impl Machines for Swapped {
    type Settings = NoParameters;
    type Parameters = NoParameters;

    async fn connect(_: NoParameters, context: &Context) -> Result<Self> {
        let token = context.credential("token")?;
        let path = context.credential("path")?.read().await?.expose().into();
        Ok(Self { token, path })
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.token.read().await?.expose().to_owned()))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        Ok(Vec::new())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        Ok(Vec::new())
    }

    async fn get(&self, _: &str) -> Result<Option<Machine>> {
        Ok(None)
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        std::fs::write(&self.path, "red").unwrap();
        let id = format!("{}://{}", self.token.read().await?.expose(), launch.name);
        let state = scalewright::State::Running;
        Ok(Machine::new(id, &launch.name, state, launch.marks.clone()))
    }

    async fn delete(&self, _: &Machine) -> Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_swapped_during_a_call_reaches_neither_it_nor_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let [token, path] = ["token", "path"].map(|name| folder.path().join(name));
    std::fs::write(&token, "blue").unwrap();
    std::fs::write(&path, token.to_str().unwrap()).unwrap();
    let credentials =
        format!("credentials: {{token: {{file: {token:?}}}, path: {{file: {path:?}}}}}");
    let config = format!("{CONFIG}maxConcurrency: 1\n{credentials}");
    let autoscaler = Autoscaler::<Swapped>::machines(&config).await.unwrap();
    autoscaler.increase("web", 3).await.unwrap();
    wait(20).await;
    let mut made = autoscaler.instances("web").await.unwrap();
    made.retain(|instance| !instance.is_placeholder());
    assert!(
        made.len() == 1 && made[0].id.starts_with("blue://"),
        "{made:?}"
    );
    assert_refused(autoscaler.refresh().await, r#""red" instead of "blue""#);
}
