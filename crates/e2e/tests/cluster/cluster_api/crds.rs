//! CRDs for the fixtures, in the shared cluster. They take any fields.

use serde_json::Value;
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

fn definitions() -> Vec<Value> {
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
        let definition = |kind| crd(flavour.group, flavour.version, kind, &plural(kind));
        definitions.extend(kinds.map(definition));
    }
    definitions
}
