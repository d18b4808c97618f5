//! Why nothing scales, in the autoscaler's own words where it has any.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::Api;
use serde_json::Value;
use tokio::time::timeout;

use crate::state::describe;
use crate::text::{count, printable, some_of};
use crate::timeline::{MachineState, PodState};
use crate::{Lab, autoscaler, observer};

impl Lab {
    /// What stands in the way of scaling, as printable lines: from the provider's answers and the
    /// autoscaler's Events, status and log.
    pub async fn explain(&self) -> Vec<String> {
        let mut lines: Vec<_> = self
            .shared
            .state
            .lock()
            .troubles
            .values()
            .map(|trouble| format!("the lab {trouble}"))
            .collect();
        let mut failing = self.shared.recorder.failing_calls();
        failing.retain(|call| {
            call.code != "Unimplemented" || call.is_write() || call.method == "Refresh"
        });
        failing.dedup_by(|a, b| a.method == b.method);
        lines.extend(failing.iter().map(|call| format!("a call fails: {call}")));
        match timeout(Duration::from_secs(10), self.ask_the_cluster()).await {
            Ok(Ok(answers)) => lines.extend(answers),
            Ok(Err(error)) => lines.push(format!(
                "cannot read the autoscaler's Events: {}",
                describe(&error)
            )),
            Err(_) => lines.push("the API server does not answer".to_owned()),
        }
        lines.extend(self.unsettled_groups());
        lines.extend(from_log(&self.cluster().recent_log(autoscaler::NAME)));
        lines.iter().map(|line| printable(line)).collect()
    }

    async fn ask_the_cluster(&self) -> Result<Vec<String>> {
        let client = self.cluster().client();
        let mut lines = from_events(
            &observer::events(&client).await?,
            &self.pods(PodState::Pending),
        );
        let status = Api::<ConfigMap>::namespaced(client, "kube-system")
            .get_opt("cluster-autoscaler-status")
            .await?;
        if let Some(text) = status.and_then(|status| status.data?.remove("status")) {
            lines.extend(from_status(&text));
        }
        Ok(lines)
    }

    fn unsettled_groups(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for group in &self.shared.state.lock().groups {
            if group.target >= group.max {
                lines.push(format!(
                    "group {} is at its maximum size, {}",
                    group.id, group.max
                ));
            }
            let unsettled = group
                .machines
                .iter()
                .filter(|machine| machine.state != MachineState::Running);
            let unsettled: Vec<_> = unsettled
                .map(|machine| {
                    format!(
                        "{} ({})",
                        machine.id,
                        format!("{:?}", machine.state).to_lowercase()
                    )
                })
                .collect();
            if !unsettled.is_empty() {
                lines.push(format!(
                    "group {} has machines that are not running: {}",
                    group.id,
                    some_of(&unsettled)
                ));
            } else if usize::try_from(group.target) != Ok(group.machines.len()) {
                lines.push(group.summary());
            }
        }
        lines
    }
}

/// The last word on each pending pod, and the last warning of each kind.
fn from_events(events: &[Event], pending: &[String]) -> Vec<String> {
    let mut verdicts: BTreeMap<&str, Option<&str>> =
        pending.iter().map(|pod| (&**pod, None)).collect();
    let mut warnings = BTreeMap::new();
    for event in events {
        let about = &event.involved_object;
        let name = [&about.namespace, &about.name]
            .map(|part| part.as_deref().unwrap_or_default())
            .join("/");
        let message = event.message.as_deref().unwrap_or_default();
        if event.type_.as_deref() == Some("Warning") {
            warnings.insert(event.reason.as_deref().unwrap_or_default(), message);
        } else if let Some(verdict) = verdicts.get_mut(&*name) {
            *verdict = Some(message);
        }
    }
    let mut tally = BTreeMap::<_, usize>::new();
    for verdict in verdicts.into_values() {
        *tally.entry(verdict).or_default() += 1;
    }
    let verdicts = tally.into_iter().map(|(verdict, pods)| match verdict {
        Some(message) => format!("the autoscaler says of {}: {message}", count(pods, "pod")),
        None => format!(
            "the autoscaler has said nothing of {}",
            count(pods, "pending pod")
        ),
    });
    verdicts
        .chain(
            warnings
                .iter()
                .map(|(reason, message)| format!("{reason}: {message}")),
        )
        .collect()
}

/// The status ConfigMap is YAML from 1.30. Earlier releases write prose, which is passed over.
fn from_status(text: &str) -> Vec<String> {
    let status: Value = serde_saphyr::from_str(text).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = Vec::new();
    if status["autoscalerStatus"] == "Initializing" {
        lines.push(
            "the autoscaler's status is Initializing: it has not completed a loop".to_owned(),
        );
    }
    if status["clusterWide"]["health"]["status"] == "Unhealthy" {
        lines.push("the autoscaler finds the cluster unhealthy".to_owned());
    }
    for group in status["nodeGroups"].as_array().into_iter().flatten() {
        let name = text(&group["name"]);
        if group["scaleUp"]["status"] == "Backoff" {
            let error = &group["scaleUp"]["backoffInfo"];
            let (code, message) = (text(&error["errorCode"]), text(&error["errorMessage"]));
            lines.push(format!(
                "the autoscaler has backed off from group {name}: {code}: {message}"
            ));
        }
        if group["health"]["status"] == "Unhealthy" {
            lines.push(format!("the autoscaler finds group {name} unhealthy"));
        }
    }
    lines
}

/// The latest errors, and reasons for keeping a Node, which have no Event.
fn from_log(log: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for line in log.iter().rev().take(200) {
        let Some((head, message)) = line.split_once("] ") else {
            continue;
        };
        let line = format!("the autoscaler logs: {message}");
        if (head.starts_with('E') || message.contains("cannot be removed"))
            && !lines.contains(&line)
        {
            lines.push(line);
        }
    }
    lines.truncate(3);
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(kind: &str, reason: &str, pod: &str, message: &str) -> Event {
        let about = json!({"namespace": "default", "name": pod});
        let event = json!({"metadata": {}, "type": kind, "reason": reason, "message": message, "involvedObject": about});
        serde_json::from_value(event).unwrap()
    }

    #[test]
    fn each_pending_pod_gets_its_latest_verdict() {
        let events = [
            event("Normal", "TriggeredScaleUp", "a", "pod triggered scale-up"),
            event("Warning", "ScaleUpFailed", "status", "sold out"),
            event("Normal", "NotTriggerScaleUp", "a", "in backoff"),
            event("Normal", "NotTriggerScaleUp", "b", "in backoff"),
            event("Normal", "NotTriggerScaleUp", "placed", "old news"),
        ];
        let pending = ["default/a", "default/b", "default/c"].map(String::from);
        let expected = [
            "the autoscaler has said nothing of 1 pending pod",
            "the autoscaler says of 2 pods: in backoff",
            "ScaleUpFailed: sold out",
        ];
        assert_eq!(from_events(&events, &pending), expected);
    }

    #[test]
    fn a_backoff_is_read_from_the_status() {
        let status = "nodeGroups:\n- name: web\n  scaleUp:\n    status: Backoff\n    \
                      backoffInfo: {errorCode: STOCK, errorMessage: none left}\n";
        assert_eq!(
            from_status(status),
            ["the autoscaler has backed off from group web: STOCK: none left"]
        );
        assert!(
            from_status("Cluster-autoscaler status at 12:00:\nCluster-wide:\n  Health: a: b")
                .is_empty()
        );
    }
}
