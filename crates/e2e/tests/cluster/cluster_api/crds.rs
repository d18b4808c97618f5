//! The one management cluster that the tests share, and its CRDs.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use scalewright_lab::{Cluster, ControlPlane, Installer};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::OnceCell};

/// Far more than any step needs.
pub const LIMIT: Duration = Duration::from_secs(120);
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";
/// A group that the shipped role does not cover.
pub const FORBIDDEN: &str = "forbidden.example.com";

/// One installation of Cluster API. Each has its own API group, so one server holds them all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flavour {
    pub group: &'static str,
    pub version: &'static str,
    pub has_pools: bool,
}

pub const CURRENT: Flavour = Flavour {
    group: "cluster.x-k8s.io",
    version: "v1beta2",
    has_pools: true,
};
pub const OLD: Flavour = Flavour {
    group: "old.example.com",
    version: "v1beta1",
    has_pools: true,
};
pub const NO_POOLS: Flavour = Flavour {
    group: "lean.example.com",
    version: "v1beta2",
    has_pools: false,
};

pub async fn programs() -> ControlPlane {
    let test = env::current_exe().unwrap();
    let cache = test.ancestors().nth(3).unwrap().join("tools/lab");
    Installer::new(cache).pinned_control_plane().await.unwrap()
}

/// The administrator's kubeconfig. The cluster outlives each test's runtime, and ends with the
/// process.
pub async fn kubeconfig() -> PathBuf {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
    let started = RUNTIME.spawn(async { CLUSTER.get_or_init(start).await.kubeconfig() });
    started.await.unwrap()
}

async fn start() -> Cluster {
    let cluster = Cluster::start(&programs().await, None).await.unwrap();
    let mut definitions = vec![
        // The preferred version of this group lacks the kind, whose plural is irregular.
        definition(
            INFRASTRUCTURE,
            "v1beta1",
            "MachineRecipe",
            "machinerecipebooks",
        ),
        definition(INFRASTRUCTURE, "v1beta2", "Decoy", "decoys"),
        definition(FORBIDDEN, "v1beta1", "MachineRecipe", "machinerecipebooks"),
    ];
    for flavour in [CURRENT, OLD, NO_POOLS] {
        let kinds = [
            "Cluster",
            "MachineDeployment",
            "MachineSet",
            "Machine",
            "MachinePool",
        ];
        let kinds = kinds
            .into_iter()
            .filter(|kind| flavour.has_pools || *kind != "MachinePool");
        definitions.extend(
            kinds.map(|kind| match env::var_os("SCALEWRIGHT_CAPI_CRDS") {
                Some(folder) => real_definition(Path::new(&folder), flavour, kind),
                None => definition(flavour.group, flavour.version, kind, &plural(kind)),
            }),
        );
    }
    let client = cluster.client();
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    for definition in &definitions {
        let definition = serde_json::from_value(definition.clone()).unwrap();
        api.create(&Default::default(), &definition).await.unwrap();
    }
    for spec in definitions.iter().map(|definition| &definition["spec"]) {
        let text = |pointer| spec.pointer(pointer).unwrap().as_str().unwrap();
        let kind = GroupVersionKind::gvk(
            text("/group"),
            text("/versions/0/name"),
            text("/names/kind"),
        );
        let resource = ApiResource::from_gvk_with_plural(&kind, text("/names/plural"));
        let objects = Api::<DynamicObject>::all_with(client.clone(), &resource);
        let is_served = || async {
            let is_discovered = kube::discovery::pinned_kind(&client, &kind).await.is_ok();
            is_discovered && objects.list(&Default::default()).await.is_ok()
        };
        cluster.wait_until("a CRD", LIMIT, is_served).await.unwrap();
    }
    cluster
}

pub fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

fn definition(group: &str, version: &str, kind: &str, plural: &str) -> Value {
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

/// Without Cluster API's conversion webhook, a definition can hold only one version.
fn real_definition(folder: &Path, flavour: Flavour, kind: &str) -> Value {
    let file = folder.join(format!("cluster.x-k8s.io_{}.yaml", plural(kind)));
    let text = fs::read_to_string(&file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let mut definition: Value = serde_saphyr::from_str(&text).unwrap();
    definition["metadata"]["name"] = json!(format!("{}.{}", plural(kind), flavour.group));
    definition["spec"]["group"] = json!(flavour.group);
    let versions = definition["spec"]["versions"].as_array_mut().unwrap();
    versions.retain(|version| version["name"] == flavour.version);
    versions[0]["storage"] = json!(true);
    definition
}
