//! An entry as a line of text.

use std::fmt::{self, Display, Formatter};

use scalewright_client::text::{count, printable};

use super::{Call, Entry, Event, NodeState};

impl Display for Entry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (kind, text) = match &self.event {
            Event::Lab { message } => ("lab", message.clone()),
            Event::Call(call) => ("call", call.to_string()),
            Event::Idle { loops: 0, calls } => ("...", count(*calls, "repeated call")),
            Event::Idle { loops, calls } => (
                "...",
                format!("{}, {}", count(*loops, "idle loop"), count(*calls, "call")),
            ),
            Event::Group {
                group,
                target,
                min,
                max,
            } => (
                "group",
                format!("{group} has target {target} (min {min}, max {max})"),
            ),
            Event::Machine {
                id, state, error, ..
            } => {
                let error = error
                    .as_ref()
                    .map(|error| format!(": {error}"))
                    .unwrap_or_default();
                ("machine", format!("{id} {}{error}", word(state)))
            }
            Event::Claim {
                name,
                state,
                detail,
            } => {
                let detail = detail.as_ref().map(|detail| format!(": {detail}"));
                (
                    "claim",
                    format!("{name} {}{}", word(state), detail.unwrap_or_default()),
                )
            }
            Event::Node {
                name,
                provider_id,
                state: NodeState::Joined,
            } => ("node", format!("{name} joined as {provider_id}")),
            Event::Node { name, state, .. } => ("node", format!("{name} {}", word(state))),
            Event::Pod { name, state, node } => {
                let place = node
                    .as_ref()
                    .map(|node| format!(" on {node}"))
                    .unwrap_or_default();
                ("pod", format!("{name} {}{place}", word(state)))
            }
            Event::Event {
                reason, message, ..
            } => ("event", format!("{reason}: {message}")),
            Event::Unknown => ("?", "an entry from a later release".to_owned()),
        };
        let (seconds, tenths) = (self.at_ms / 1000, self.at_ms % 1000 / 100);
        write!(f, "{seconds:>4}.{tenths}s  {kind:<7}  {}", printable(&text))
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let code = self.error.as_ref().unwrap_or(&self.code);
        let outcome = match (code == "Ok", self.answer.is_empty()) {
            (true, false) => self.answer.clone(),
            (false, false) => format!("{code}: {}", self.answer),
            (_, true) => code.clone(),
        };
        f.write_str(&printable(&format!(
            "{}({}) -> {outcome}",
            self.method, self.request
        )))
    }
}

fn word(state: &impl fmt::Debug) -> String {
    format!("{state:?}").to_lowercase()
}
