//! The one local OpenStack, and a client of it that shares no code with the provider.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use reqwest::{Client, Method, StatusCode};
use scalewright_e2e::workspace;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::support::objects::{items, text};

pub struct Cloud {
    /// It ends when its input closes, which is when this process ends.
    _program: Child,
    pub folder: PathBuf,
    /// Keystone's public endpoint, which has a private certificate authority.
    pub public_url: String,
    pub internal_url: String,
}

pub static CLOUD: LazyLock<Cloud> = LazyLock::new(|| {
    // Its logs stay here, for a failure.
    let folder = workspace::tools().with_file_name("openstack-tests");
    let mut command = Command::new("python3");
    command.arg(workspace::path("local-openstack"));
    command.arg("--until-eof").arg("--state").arg(&folder);
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut program = command.spawn().expect("python3 runs");
    let mut output = BufReader::new(program.stdout.as_mut().unwrap()).lines();
    output.next().expect("OpenStack starts").unwrap();

    let url_in = |file| {
        let clouds = fs::read_to_string(folder.join(file)).unwrap();
        let clouds: Value = serde_saphyr::from_str(&clouds).unwrap();
        text(&clouds["clouds"]["openstack"]["auth"]["auth_url"]).to_owned()
    };
    Cloud {
        _program: program,
        public_url: url_in("clouds.yaml"),
        internal_url: url_in("admin-clouds.yaml"),
        folder,
    }
});

static RECENT: Mutex<BTreeMap<&str, (Instant, User)>> = Mutex::const_new(BTreeMap::new());

/// A user, in the project of the same name, with that name as the password.
#[derive(Clone)]
pub struct User {
    client: Client,
    token: String,
    catalog: Value,
}

impl User {
    /// Keystone is the slowest service, so a token serves for half of its five minutes.
    pub async fn named(name: &'static str) -> Self {
        let mut recent = RECENT.lock().await;
        recent.retain(|_, (since, _)| since.elapsed() < Duration::from_secs(150));
        if !recent.contains_key(name) {
            recent.insert(name, (Instant::now(), Self::sign_in(name).await));
        }
        recent[name].1.clone()
    }

    pub async fn forget(name: &str) {
        RECENT.lock().await.remove(name);
    }

    async fn sign_in(name: &str) -> Self {
        // The client would panic unless the kit had chosen its cryptography.
        scalewright::Context::new("test");
        let client = Client::builder().no_proxy().pool_max_idle_per_host(0);
        let client = client.tls_certs_only([]).build().unwrap();
        let named = json!({"name": name, "domain": {"id": "default"}});
        let user = json!({"name": name, "domain": {"id": "default"}, "password": name});
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        let request = client.post(format!("{}/auth/tokens", CLOUD.internal_url));
        let body = json!({"auth": {"identity": identity, "scope": {"project": named}}});
        let answer = request.json(&body).send().await.unwrap();
        let token = answer.headers()["x-subject-token"].to_str().unwrap().into();
        let catalog = answer.json::<Value>().await.unwrap()["token"]["catalog"].take();
        Self {
            client,
            token,
            catalog,
        }
    }

    pub async fn admin() -> Self {
        Self::named("admin").await
    }

    /// `line` is a method, a service's type and a path, as in `GET compute /servers`.
    pub async fn try_call(&self, line: &str, body: Value) -> (StatusCode, Value) {
        let [method, service, path] = Vec::from_iter(line.split(' ')).try_into().unwrap();
        let service = items(&self.catalog).find(|it| it["type"] == service);
        let mut endpoints = items(&service.unwrap()["endpoints"]);
        let endpoint = endpoints.find(|it| it["interface"] == "internal").unwrap();
        let url = format!("{}{path}", text(&endpoint["url"]));
        let mut request = self.client.request(method.parse::<Method>().unwrap(), url);
        if !body.is_null() {
            request = request.json(&body);
        }
        let request = request.header("x-auth-token", &self.token);
        let request = request.header("x-openstack-nova-api-version", "2.67");
        let answer = request.send().await.unwrap();
        (answer.status(), answer.json().await.unwrap_or_default())
    }

    pub async fn call(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.try_call(line, body).await;
        assert!(status.is_success(), "{line}: {status} {answer}");
        answer
    }

    pub async fn get(&self, place: &str, field: &str) -> Value {
        self.call(&format!("GET {place}"), Value::Null).await[field].take()
    }

    pub async fn create(&self, place: &str, kind: &str, fields: Value) -> Value {
        let line = format!("POST {place}");
        self.call(&line, json!({kind: fields})).await[kind].take()
    }
}
