//! Why nothing scales under Karpenter, from its Events, its objects' conditions and its log.

use anyhow::Result;
use kube::ResourceExt;
use scalewright_client::text::some_of;
use serde_json::Value;

use super::machines::state_of;
use super::objects::{Condition, Kind};
use super::{NAME, describe};
use crate::diagnosis::by_reason;
use crate::timeline::{MachineState, PodState};
use crate::{Lab, observer};

impl Lab {
    /// What the cluster knows. The pending pods come first.
    pub(crate) async fn ask_karpenter(&self) -> Result<Vec<String>> {
        let client = self.cluster().client();
        let events = observer::events(&client, self.provider.autoscaler_name()).await?;
        let last_word = |pod: &str| {
            let last = events.iter().rfind(|event| {
                let about = &event.involved_object;
                about.namespace.as_deref().zip(about.name.as_deref()) == pod.split_once('/')
            });
            last?.message.as_deref()
        };
        let mut lines = Vec::new();
        for (verdict, pods) in by_reason(&self.pods(PodState::Pending), last_word) {
            lines.push(match verdict {
                Some(message) => format!("Karpenter says of {pods}: {message}"),
                None => format!("Karpenter has said nothing of {pods}"),
            });
        }
        for (kind, steps) in [
            (Kind::NodeClass, &["Ready"][..]),
            (Kind::NodePool, &["Ready"]),
            (Kind::NodeClaim, &["Launched", "Registered", "Initialized"]),
        ] {
            for object in kind.list(&client).await? {
                let name = format!("{kind:?} {}", object.name_any());
                let mut conditions = steps
                    .iter()
                    .map(|step| (step, Condition::of(&object, step)));
                if object.metadata.deletion_timestamp.is_some() {
                    let finalizers = object.finalizers().join(", ");
                    lines.push(format!("{name} is being deleted, and held by {finalizers}"));
                } else if let Some((step, condition)) = conditions.find(|(_, each)| !each.holds()) {
                    lines.push(format!("{name} is not {step}: {}", condition.why()));
                }
            }
        }
        Ok(lines)
    }

    /// What the provider's List and the bridge's log add.
    pub(crate) fn karpenter_clues(&self) -> Vec<String> {
        let log = self.cluster().recent_log(NAME);
        let state = self.shared.state.lock();
        let machines = state.karpenter.machines();
        let unsettled = machines.filter(|machine| state_of(machine) != MachineState::Running);
        let unsettled: Vec<_> = unsettled.map(describe).collect();
        let mut lines = from_log(&log);
        if !unsettled.is_empty() {
            let machines = some_of(&unsettled);
            lines.insert(0, format!("some machines are not running: {machines}"));
        }
        lines
    }
}

/// The latest errors. Karpenter writes one JSON object a line.
fn from_log(log: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for line in log.iter().rev().take(50) {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        let said: Vec<_> = ["message", "error"]
            .iter()
            .filter_map(|field| entry[field].as_str())
            .collect();
        let line = format!("the bridge logs: {}", said.join(": "));
        if entry["level"] == "ERROR" && !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.truncate(3);
    lines
}
