//! Why a pod that has a Node does not run, which can happen only under a real kubelet.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

/// A line for each pending pod with a container that its kubelet has not started.
pub async fn waiting_pods(client: Client) -> Result<Vec<String>> {
    let pending = ListParams::default().fields("status.phase=Pending");
    let pods = Api::<Pod>::all(client).list(&pending).await?;
    Ok(pods.iter().filter_map(kubelets_word).collect())
}

fn kubelets_word(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let lists = [&status.init_container_statuses, &status.container_statuses];
    let mut containers = lists.into_iter().flatten().flatten();
    let waiting = containers.find_map(|it| it.state.as_ref()?.waiting.as_ref())?;
    let words = [&waiting.reason, &waiting.message].into_iter().flatten();
    Some(format!(
        "the kubelet says of {}/{}: {}",
        pod.namespace()?,
        pod.name_any(),
        Vec::from_iter(words.cloned()).join(": ")
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_that_no_guest_has_is_named() {
        let waiting = json!({"reason": "ErrImagePull", "message": "no shop:1"});
        let pod = json!({
            "metadata": {"namespace": "default", "name": "shop"},
            "status": {"containerStatuses": [{"state": {"waiting": waiting}}]},
        });
        assert_eq!(
            kubelets_word(&serde_json::from_value(pod).unwrap()).unwrap(),
            "the kubelet says of default/shop: ErrImagePull: no shop:1"
        );
        assert_eq!(kubelets_word(&Pod::default()), None);
    }
}
