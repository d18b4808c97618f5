//! Cluster API's CRDs, in the shared cluster.

use std::{env, fs, path::Path};

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::support::api::{KubeApi, crd, plural};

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

pub async fn install_once(api: &KubeApi) {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let install = async || api.install_crds(&definitions()).await;
    INSTALLED.get_or_init(install).await;
}

pub fn definitions() -> Vec<Value> {
    let mut definitions = vec![
        // The preferred version of this group lacks the kind, whose plural is irregular.
        crd(
            INFRASTRUCTURE,
            "v1beta1",
            "MachineRecipe",
            "machinerecipebooks",
        ),
        crd(INFRASTRUCTURE, "v1beta2", "Decoy", "decoys"),
        crd(FORBIDDEN, "v1beta1", "MachineRecipe", "machinerecipebooks"),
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
                None => crd(flavour.group, flavour.version, kind, &plural(kind)),
            }),
        );
    }
    definitions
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
