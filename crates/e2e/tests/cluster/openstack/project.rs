//! One test's project, and the files with which a provider reaches it.

use std::path::PathBuf;
use std::time::Duration;

use openstack_provider::{OpenStack, Settings};
use scalewright::testing::Autoscaler;
use scalewright::{Context, Credential, Machines};
use scalewright_e2e::sandbox::replace_file;
use scalewright_e2e::{Caller, Process, until, workspace};
use scalewright_proto::karpenter::{self as pb, provider_client::ProviderClient};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use super::cloud::{CLOUD, User};
use crate::support::objects::{items, text};
use crate::support::programs;

pub struct Project {
    pub name: &'static str,
    pub id: String,
    pub user_id: String,
    /// The sample `config.yaml`, paced for a test.
    pub config: Value,
    /// The one entry of `clouds.yaml`.
    pub account: Value,
    folder: TempDir,
}

/// Parameters with which a server has a volume as well as a port.
pub fn with_volume() -> Value {
    json!({"image": "node-v1", "networks": ["nodes"], "bootVolume": {"gibibytes": 30}})
}

impl Project {
    /// It has the network `nodes`, and an application credential.
    pub async fn new(name: &'static str) -> Self {
        let admin = User::admin().await;
        let fields = json!({"name": name, "domain_id": "default"});
        let project = admin.create("identity /projects", "project", fields).await;
        let fields = json!({"name": name, "domain_id": "default", "password": name});
        let user = admin.create("identity /users", "user", fields).await;
        let roles = admin.get("identity /roles?name=member", "roles").await;
        let [id, user_id, role] = [&project, &user, &roles[0]].map(|it| text(&it["id"]).to_owned());
        let grant = format!("PUT identity /projects/{id}/users/{user_id}/roles/{role}");
        admin.call(&grant, Value::Null).await;

        let folder = tempfile::tempdir().unwrap();
        let sample = workspace::read("reference-providers/openstack/config.yaml");
        let mut config: Value = serde_saphyr::from_str(&sample).unwrap();
        config["credentials"]["clouds.yaml"]["file"] = json!(folder.path().join("clouds.yaml"));
        let account =
            json!({"auth": {"auth_url": CLOUD.public_url}, "cacert": CLOUD.folder.join("ca.pem")});
        let mut project = Self {
            name,
            id,
            user_id,
            config,
            account,
            folder,
        };
        project.add_network("nodes", "192.0.2.0/24").await;
        project.use_new_credential().await;
        project
    }

    pub async fn member(&self) -> User {
        User::named(self.name).await
    }

    pub async fn add_network(&self, name: &str, cidr: &str) -> String {
        let (member, fields) = (self.member().await, json!({"name": name}));
        let network = member
            .create("network /v2.0/networks", "network", fields)
            .await;
        let fields = json!({"network_id": network["id"], "ip_version": 4, "cidr": cidr});
        member
            .create("network /v2.0/subnets", "subnet", fields)
            .await;
        text(&network["id"]).to_owned()
    }

    pub fn credentials_path(&self) -> String {
        format!("identity /users/{}/application_credentials", self.user_id)
    }

    pub async fn use_new_credential(&mut self) {
        let (member, fields) = (
            self.member().await,
            json!({"name": fastrand::u64(..).to_string()}),
        );
        let made = member
            .create(&self.credentials_path(), "application_credential", fields)
            .await;
        self.account["auth"]["application_credential_id"] = made["id"].clone();
        self.account["auth"]["application_credential_secret"] = made["secret"].clone();
        self.save();
    }

    pub fn clouds_yaml(&self) -> String {
        json!({"clouds": {"test": self.account}}).to_string()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Writes both files, and gives the configuration's path.
    pub fn save(&self) -> PathBuf {
        replace_file(&self.path("clouds.yaml"), self.clouds_yaml()).unwrap();
        replace_file(&self.path("config.json"), self.config.to_string()).unwrap();
        self.path("config.json")
    }

    /// The group `web`.
    pub fn group(&mut self) -> &mut Value {
        &mut self.config["nodeGroups"][0]
    }

    /// The provider's own value, with no kit around it to try anything twice.
    pub async fn connect(&self) -> OpenStack {
        self.save();
        let clouds = Credential::file(self.path("clouds.yaml"));
        let context = Context::new("demo").with_credential("clouds.yaml", clouds);
        OpenStack::connect(Settings::default(), &context)
            .await
            .unwrap()
    }

    pub async fn autoscaler(&self) -> Autoscaler<OpenStack> {
        self.save();
        Autoscaler::machines(&self.config.to_string())
            .await
            .unwrap()
    }

    /// The provider's program, once it has listed the cloud, and its address.
    pub async fn serve(&self) -> (Process, String) {
        self.serve_with("--insecure").await
    }

    pub async fn serve_with(&self, flags: &str) -> (Process, String) {
        let (mut process, address) =
            programs::provider_with("openstack", &self.save(), flags).await;
        process.line_with("serving group web").await;
        (process, address)
    }

    /// Likewise, once it has read all that the class needs. On a busy computer the first reading
    /// takes longer than the lab waits.
    pub async fn serve_class(&self, parameters: &Value) -> (Process, String) {
        let (process, address) = self.serve().await;
        let class = Some(pb::Class {
            cluster_uid: "00000000-0000-4000-8000-000000000001".into(),
            name: "first".into(),
            parameters: parameters.to_string(),
            credentials: None,
        });
        let mut client = ProviderClient::new(Caller::to(&address).0);
        let answer = client
            .validate_class(pb::ValidateClassRequest { class })
            .await;
        assert_eq!(answer.unwrap().into_inner().error, None);
        (process, address)
    }

    pub async fn servers(&self) -> Vec<Value> {
        let (member, mut all) = (self.member().await, Vec::<Value>::new());
        loop {
            let marker = all
                .last()
                .map(|last| format!("?marker={}", text(&last["id"])));
            let place = format!("compute /servers/detail{}", marker.unwrap_or_default());
            let page = member.get(&place, "servers").await;
            if page == json!([]) {
                return all;
            }
            // While a server is being scheduled, Nova may repeat it, and is simply asked again.
            for server in items(&page) {
                if all.iter().all(|it| it["id"] != server["id"]) {
                    all.push(server.clone());
                }
            }
        }
    }

    /// How many servers, ports and volumes the project has.
    pub async fn holdings(&self) -> [usize; 3] {
        let member = self.member().await;
        let ports = member.get("network /v2.0/ports", "ports").await;
        let volumes = member.get("volumev3 /volumes", "volumes").await;
        [
            self.servers().await.len(),
            items(&ports).count(),
            items(&volumes).count(),
        ]
    }

    pub async fn until_empty(&self) {
        until(
            &format!("the project {} to hold nothing", self.name),
            async || {
                sleep(Duration::from_secs(1)).await;
                self.holdings().await == [0; 3]
            },
        )
        .await;
    }
}
