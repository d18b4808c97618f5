//! Pods that are too large for every group.
//!
//! The autoscaler does not try a pod on a group that is backed off or full, so its own reason can
//! name a passing obstacle and hide this lasting one.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use scalewright_client::quantity::thousandths;
use scalewright_proto::kubernetes::Node;

/// What each group's template lacks, if none has room for the pod's requests.
pub fn shortfalls(pod: &PodSpec, templates: &[(String, Node)]) -> Option<String> {
    let requests = requests(pod);
    let lacks = templates.iter().map(|(group, template)| {
        let allocatable = &template.status.as_ref()?.allocatable;
        requests.iter().find_map(|(resource, parts)| {
            let has = allocatable.get(*resource).map_or("0", |has| &has.string);
            let asked = parts.join(" + ");
            (total(parts) > thousandths(has)?)
                .then(|| format!("{group} has {has} {resource}, not {asked}"))
        })
    });
    let lacks: Vec<_> = lacks.collect::<Option<_>>()?;
    (!lacks.is_empty()).then(|| lacks.join("; "))
}

/// The amounts of each resource that the pod needs at once. Sidecars beside the containers, and
/// overhead, are left out: too low a figure never accuses a pod that fits.
fn requests(pod: &PodSpec) -> BTreeMap<&str, Vec<&str>> {
    let mut needed = BTreeMap::<_, Vec<_>>::new();
    let together = pod.containers.iter().flat_map(|each| &each.resources);
    for (resource, amount) in together.flat_map(|each| &each.requests).flatten() {
        needed.entry(&**resource).or_default().push(&*amount.0);
    }
    let init = pod.init_containers.iter().flatten();
    let alone = init.flat_map(|each| &each.resources).chain(&pod.resources);
    for (resource, amount) in alone.flat_map(|each| &each.requests).flatten() {
        let parts = needed.entry(&**resource).or_default();
        if total(&[&amount.0]) > total(parts) {
            *parts = vec![&*amount.0];
        }
    }
    needed
}

fn total(amounts: &[&str]) -> u128 {
    let amounts = amounts.iter().copied().filter_map(thousandths);
    amounts.fold(0, u128::saturating_add)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn template(group: &str, allocatable: &[(&str, &str)]) -> (String, Node) {
        let mut node = Node::default();
        let resources = &mut node.status.get_or_insert_default().allocatable;
        for (resource, amount) in allocatable {
            resources.entry(resource.to_string()).or_default().string = amount.to_string();
        }
        (group.to_owned(), node)
    }

    fn check(containers: &[Value], init: &[Value]) -> Option<String> {
        let asking = |requests: &[Value]| -> Vec<_> {
            let container = |each| json!({"name": "main", "resources": {"requests": each}});
            requests.iter().map(container).collect()
        };
        let pod = json!({"containers": asking(containers), "initContainers": asking(init)});
        let templates = [
            template("train", &[("cpu", "8"), ("memory", "1Gi")]),
            template("web", &[("cpu", "1900m"), ("memory", "4Gi")]),
        ];
        shortfalls(&serde_json::from_value(pod).unwrap(), &templates)
    }

    #[test]
    fn a_pod_that_fits_nowhere_is_told_what_each_group_lacks() {
        let nine = [json!({"cpu": "9"})];
        let lacks = "train has 8 cpu, not 9; web has 1900m cpu, not 9";
        assert_eq!(check(&nine, &[]).unwrap(), lacks);
        assert_eq!(check(&[json!({"cpu": "1"})], &nine).unwrap(), lacks);

        let half = json!({"cpu": "1", "memory": "600Mi"});
        assert_eq!(
            check(&[half.clone(), half], &[]).unwrap(),
            "train has 1Gi memory, not 600Mi + 600Mi; web has 1900m cpu, not 1 + 1"
        );
        assert_eq!(
            check(&[json!({"example.com/fpga": "1"})], &[]).unwrap(),
            "train has 0 example.com/fpga, not 1; web has 0 example.com/fpga, not 1"
        );
    }

    #[test]
    fn a_pod_that_fits_one_group_exactly_is_not_accused() {
        let all_of_web = [json!({"cpu": "1.9", "memory": "4096Mi"})];
        assert_eq!(check(&all_of_web, &all_of_web), None);
        assert_eq!(check(&[json!({})], &[]), None);
        assert_eq!(shortfalls(&PodSpec::default(), &[]), None);
    }
}
