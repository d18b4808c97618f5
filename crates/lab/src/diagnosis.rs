//! Why nothing scales, in the autoscaler's own words where it has any.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Pod};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use scalewright_client::text::{printable, some_of};
use serde_json::Value;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::state::describe;
use crate::timeline::{MachineState, PodState};
use crate::{Lab, autoscaler, fit, guests, observer};

/// How long the API server, or the provider, may take to answer all of the questions.
const DEADLINE: Duration = Duration::from_secs(10);

impl Lab {
    /// What stands in the way of scaling, as printable lines: from the provider's answers and the
    /// autoscaler's Events, status and log. The pending pods come first.
    pub async fn explain(&self) -> Vec<String> {
        let is_karpenter = self.provider.class.is_some();
        let asked = if is_karpenter {
            timeout(DEADLINE, self.ask_karpenter()).await
        } else {
            self.ask_the_autoscaler().await
        };
        let mut lines = match asked {
            Ok(Ok(lines)) => lines,
            Ok(Err(error)) => vec![format!(
                "cannot read the pods and the autoscaler's Events: {}",
                describe(&error)
            )],
            Err(_) => vec!["the API server does not answer".to_owned()],
        };
        if self.shared.state.lock().guests.is_some() {
            let waiting = timeout(DEADLINE, guests::waiting_pods(self.cluster().client())).await;
            lines.splice(0..0, waiting.into_iter().flatten().flatten());
        }
        let troubles = self.shared.state.lock().troubles.clone();
        lines.extend(
            troubles
                .values()
                .map(|trouble| format!("the lab {trouble}")),
        );
        let mut failing = self.shared.recorder.failing_calls();
        failing.retain(|call| {
            call.code != "Unimplemented" || call.is_write() || call.method == "Refresh"
        });
        failing.dedup_by(|a, b| a.method == b.method);
        lines.extend(failing.iter().map(|call| format!("a call fails: {call}")));
        if is_karpenter {
            lines.extend(self.karpenter_clues());
        } else {
            lines.extend(self.unsettled_groups());
            lines.extend(from_log(&self.cluster().recent_log(autoscaler::NAME)));
        }
        let shown = |line: &String| printable(&self.shared.hide(line));
        lines.iter().map(shown).collect()
    }

    async fn ask_the_autoscaler(&self) -> Result<Result<Vec<String>>, Elapsed> {
        let pending = self.pods(PodState::Pending);
        Ok(match timeout(DEADLINE, self.ask_the_cluster()).await? {
            Ok(answers) => {
                let too_large = self.too_large(&answers.pods).await.unwrap_or_default();
                Ok(answers.explain(&pending, &too_large))
            }
            Err(error) => Err(error),
        })
    }

    async fn ask_the_cluster(&self) -> Result<Answers> {
        let client = self.cluster().client();
        let events = observer::events(&client, self.provider.autoscaler_name()).await?;
        let pending = ListParams::default().fields("status.phase=Pending");
        let pods = Api::<Pod>::all(client.clone()).list(&pending).await?.items;
        let status = Api::<ConfigMap>::namespaced(client, "kube-system")
            .get_opt("cluster-autoscaler-status")
            .await?
            .and_then(|status| status.data?.remove("status"))
            .unwrap_or_default();
        Ok(Answers {
            pods,
            events,
            status,
        })
    }

    /// What the templates lack, by the name of each pod that fits none. Unknown unless every
    /// group's template can be read.
    async fn too_large(&self, pods: &[Pod]) -> Option<BTreeMap<String, String>> {
        let groups = self.shared.state.lock().groups.clone();
        let templates = try_join_all(groups.into_iter().map(|group| async move {
            let template = self.provider.template(&group.id).await?;
            anyhow::Ok((group.id, template))
        }));
        let templates = timeout(DEADLINE, templates).await.ok()?.ok()?;
        let too_large = pods.iter().filter_map(|pod| {
            let name = format!("{}/{}", pod.namespace()?, pod.name_any());
            Some((name, fit::shortfalls(pod.spec.as_ref()?, &templates)?))
        });
        Some(too_large.collect())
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
                    "group {} has instances that are not running: {}",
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

/// What the cluster knows.
struct Answers {
    pods: Vec<Pod>,
    events: Vec<Event>,
    status: String,
}

impl Answers {
    fn explain(&self, pending: &[String], too_large: &BTreeMap<String, String>) -> Vec<String> {
        let mut lines = Vec::new();
        for (verdict, pods) in by_reason(pending, |pod| last_word_on(pod, &self.events)) {
            lines.push(match verdict {
                Some(message) => format!("the autoscaler says of {pods}: {message}"),
                None => format!("the autoscaler has said nothing of {pods}"),
            });
        }
        for (lacks, pods) in by_reason(pending, |pod| too_large.get(pod)) {
            lines.extend(
                lacks.map(|lacks| format!("no group's template has room for {pods}: {lacks}")),
            );
        }
        // A group's earlier failure is not what keeps a pod that it could never run.
        if pending.is_empty() || pending.iter().any(|pod| !too_large.contains_key(pod)) {
            lines.extend(last_warnings(&self.events));
            lines.extend(from_status(&self.status));
        }
        lines
    }
}

/// Each reason, with the names of the pods that share it.
pub fn by_reason<R: Ord>(pods: &[String], reason: impl Fn(&str) -> R) -> Vec<(R, String)> {
    let mut sharing = BTreeMap::<_, Vec<_>>::new();
    for pod in pods {
        sharing.entry(reason(pod)).or_default().push(pod);
    }
    let named = |(reason, pods): (R, Vec<_>)| (reason, some_of(&pods));
    sharing.into_iter().map(named).collect()
}

fn is_warning(event: &Event) -> bool {
    event.type_.as_deref() == Some("Warning")
}

fn last_word_on<'a>(pod: &str, events: &'a [Event]) -> Option<&'a str> {
    let last = events.iter().rfind(|event| {
        let about = &event.involved_object;
        let name = about.namespace.as_deref().zip(about.name.as_deref());
        !is_warning(event) && name == pod.split_once('/')
    });
    last?.message.as_deref()
}

/// The last warning of each kind.
fn last_warnings(events: &[Event]) -> Vec<String> {
    let mut warnings = BTreeMap::new();
    for event in events.iter().filter(|event| is_warning(event)) {
        let [reason, message] =
            [&event.reason, &event.message].map(|text| text.as_deref().unwrap_or_default());
        warnings.insert(reason, format!("{reason}: {message}"));
    }
    warnings.into_values().collect()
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

    fn after_a_failed_scale_up() -> Answers {
        let events = vec![
            event("Normal", "TriggeredScaleUp", "a", "pod triggered scale-up"),
            event("Warning", "ScaleUpFailed", "status", "sold out"),
            event("Normal", "NotTriggerScaleUp", "a", "in backoff"),
            event("Normal", "NotTriggerScaleUp", "b", "in backoff"),
            event("Normal", "NotTriggerScaleUp", "placed", "old news"),
        ];
        let status = "nodeGroups: [{name: web, scaleUp: {status: Backoff, \
                      backoffInfo: {errorCode: STOCK, errorMessage: none left}}}]";
        Answers {
            pods: Vec::new(),
            events,
            status: status.to_owned(),
        }
    }

    #[test]
    fn each_pending_pod_is_named_first_with_its_latest_verdict() {
        let pending = ["default/a", "default/b", "default/c"].map(String::from);
        let too_large = [("default/c".into(), "web has 2 cpu, not 9".into())].into();
        let expected = [
            "the autoscaler has said nothing of default/c",
            "the autoscaler says of default/a, default/b: in backoff",
            "no group's template has room for default/c: web has 2 cpu, not 9",
            "ScaleUpFailed: sold out",
            "the autoscaler has backed off from group web: STOCK: none left",
        ];
        assert_eq!(
            after_a_failed_scale_up().explain(&pending, &too_large),
            expected
        );
    }

    #[test]
    fn an_earlier_failure_is_not_blamed_for_a_pod_that_fits_no_group() {
        let too_large = [("default/a".into(), "web has 2 cpu, not 9".into())].into();
        let expected = [
            "the autoscaler says of default/a: in backoff",
            "no group's template has room for default/a: web has 2 cpu, not 9",
        ];
        let lines = after_a_failed_scale_up().explain(&["default/a".into()], &too_large);
        assert_eq!(lines, expected);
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
