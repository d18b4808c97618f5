//! The API server, by paths and plain JSON.

use std::{fs, path::Path};

use kube::config::Kubeconfig;
use scalewright_e2e::until;
use serde_json::{Value, json};

use super::objects::{items, text};

pub const NODES: &str = "/api/v1/nodes";
pub const CSI_NODES: &str = "/apis/storage.k8s.io/v1/csinodes";
pub const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
pub const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
pub const CLASSES: &str = "/apis/scalewright.dev/v1/nodeclasses";

pub struct KubeApi(pub kube::Client);

impl KubeApi {
    pub async fn connect(kubeconfig: &Path) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        let mut config = config.unwrap();
        config.proxy_url = None;
        Self(config.try_into().unwrap())
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> kube::Result<Value> {
        let content_type = match method {
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = match body {
            Value::Null => Vec::new(),
            body => body.to_string().into_bytes(),
        };
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", content_type).body(body);
        self.0.request(request.unwrap()).await
    }

    /// Null if there is no such thing.
    pub async fn get(&self, path: &str) -> Value {
        match self.call("GET", path, Value::Null).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            answer => answer.expect(path),
        }
    }

    /// In the order of their names.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let list = self.get(path).await;
        list["items"].as_array().expect(path).clone()
    }

    pub async fn find(&self, collection: &str, name: &str) -> Option<Value> {
        let named = format!("{collection}?fieldSelector=metadata.name%3D{name}");
        self.list(&named).await.pop()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).await.expect(path)
    }

    pub async fn patch(&self, path: &str, change: Value) -> Value {
        self.call("PATCH", path, change).await.expect(path)
    }

    pub async fn delete(&self, collection: &str, name: &str) {
        let path = format!("{collection}/{name}");
        self.call("DELETE", &path, Value::Null).await.expect(&path);
    }

    /// Creates CRDs, and waits until each is served.
    pub async fn install_crds(&self, crds: &[Value]) {
        let collection = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        for crd in crds {
            self.post(collection, crd.clone()).await;
        }
        for spec in crds.iter().map(|crd| &crd["spec"]) {
            let (group, version) = (text(&spec["group"]), text(&spec["versions"][0]["name"]));
            let (base, plural) = (format!("/apis/{group}/{version}"), &spec["names"]["plural"]);
            let objects = format!("{base}/{}", text(plural));
            let is_served = async || {
                items(&self.get(&base).await["resources"]).any(|it| it["name"] == *plural)
                    && self.call("GET", &objects, Value::Null).await.is_ok()
            };
            until(&objects, is_served).await;
        }
    }

    /// Whether the ServiceAccount `NAMESPACE:NAME` may do `VERB RESOURCE[.GROUP] [NAMESPACE [NAME]]`.
    pub async fn allows(&self, account: &str, what: &str) -> bool {
        let mut words = what.split(' ');
        let [verb, resource, namespace, name] = [(); 4].map(|()| words.next().unwrap_or_default());
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{account}"),
            "resourceAttributes": {"verb": verb, "resource": resource, "group": group, "namespace": namespace, "name": name},
        }});
        let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.post(reviews, review).await["status"]["allowed"] == true
    }

    /// The administrator's kubeconfig, with a ServiceAccount's token in place of its own.
    pub async fn kubeconfig_for(&self, admin: &Path, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let granted = self.post(&path, json!({"spec": {}})).await;
        let mut kubeconfig = read_json(admin);
        kubeconfig["users"][0]["user"] = json!({"token": granted["status"]["token"]});
        kubeconfig.to_string()
    }
}

pub fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

pub fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

/// A CRD that takes anything, in place of that of an operator that is not here.
pub fn crd(group: &str, version: &str, kind: &str, plural: &str) -> Value {
    json!({
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
