//! The targets, instances, claims, Nodes and pods that a timeline's entries add up to.

use std::collections::BTreeMap;
use std::fmt::Debug;

use scalewright_lab::timeline::{Call, Event, NodeState};

const DELETING: &str = "deleting";
const GONE: &str = "gone";

/// The state of one thing.
#[derive(Clone, PartialEq)]
pub struct Fact {
    /// The kind of thing, as explorer.js names it.
    pub part: &'static str,
    pub name: String,
    pub state: String,
}

#[derive(Default)]
pub struct World {
    /// In order of appearance.
    facts: Vec<Fact>,
    group_of_instance: BTreeMap<String, String>,
}

impl World {
    pub fn facts(&self) -> Vec<Fact> {
        let present = self.facts.iter().filter(|fact| fact.state != GONE);
        present.cloned().collect()
    }

    /// Returns what the event changed.
    pub fn apply(&mut self, event: &Event) -> Vec<Fact> {
        let mut facts = self.told_by(event);
        facts.retain(|fact| self.learn(fact));
        facts
    }

    fn learn(&mut self, fact: &Fact) -> bool {
        let is_same_thing = |old: &&mut Fact| old.part == fact.part && old.name == fact.name;
        match self.facts.iter_mut().find(is_same_thing) {
            Some(old) if old == fact => return false,
            Some(old) => *old = fact.clone(),
            None => self.facts.push(fact.clone()),
        }
        true
    }

    fn told_by(&mut self, event: &Event) -> Vec<Fact> {
        let fact = match event {
            Event::Call(call) => return self.answered_by(call),
            Event::Group { group, target, .. } => fact("target", group, target),
            Event::Machine {
                group, id, state, ..
            } => self.instance(group, id, &word(state)),
            Event::Claim {
                name,
                state,
                detail,
                ..
            } => {
                let detail = detail.as_ref().map(|detail| format!(" ({detail})"));
                fact("claim", name, word(state) + &detail.unwrap_or_default())
            }
            Event::Node {
                name,
                provider_id,
                state,
                ..
            } => match state {
                NodeState::Joined => fact("node", name, format!("joined as {provider_id}")),
                _ => fact("node", name, GONE),
            },
            Event::Pod {
                name, state, node, ..
            } => {
                let name = name.trim_start_matches("default/");
                let place = node.as_ref().map(|node| format!(" on {node}"));
                fact("pod", name, word(state) + &place.unwrap_or_default())
            }
            _ => return Vec::new(),
        };
        vec![fact]
    }

    /// What a call proves. The lab's polling sees the same a moment later, which would leave the
    /// panel behind the call that stands beside it.
    fn answered_by(&mut self, call: &Call) -> Vec<Fact> {
        let (request, answer) = (call.request.as_str(), call.answer.as_str());
        let (group, arguments) = request.split_once(", ").unwrap_or((request, ""));
        let outcome = call.error.as_ref().unwrap_or(&call.code);
        match (call.method.as_str(), outcome.as_str()) {
            ("NodeGroupTargetSize", "Ok") => vec![fact("target", group, answer)],
            ("NodeGroupIncreaseSize" | "NodeGroupDecreaseTargetSize", "Ok") => {
                let delta = arguments.parse().ok();
                Vec::from_iter(delta.and_then(|delta| self.resized(group, delta)))
            }
            ("NodeGroupDeleteNodes", "Ok") => {
                let ids = arguments.split(", ");
                let deleted: Vec<_> = ids.filter_map(|id| self.deleted(id)).collect();
                let target = self.resized(group, -(deleted.len() as i64));
                target.into_iter().chain(deleted).collect()
            }
            ("NodeGroupNodes", "Ok") => {
                let items = answer.split(", ");
                let listed: BTreeMap<_, _> = items.filter_map(|it| it.rsplit_once(' ')).collect();
                let mut facts = self.missing_from(group, |id| listed.contains_key(id));
                for (id, state) in listed {
                    facts.push(self.instance(group, id, state));
                }
                facts
            }
            ("NodeGroupForNode", "Ok") if answer == "no group" => self.vanished(request),
            ("Create", "Ok") if self.state("instance", answer).is_none() => {
                vec![fact("instance", answer, "creating")]
            }
            ("Delete", "Ok") => Vec::from_iter(self.deleted(request)),
            ("Delete" | "Get", "NotFound") => self.vanished(request),
            ("List", "Ok") => self.missing_from(group, |id| answer.split(", ").any(|it| it == id)),
            _ => Vec::new(),
        }
    }

    fn state(&self, part: &str, name: &str) -> Option<&str> {
        let mut facts = self.facts.iter();
        let found = facts.find(|fact| fact.part == part && fact.name == name)?;
        Some(&found.state)
    }

    fn resized(&self, group: &str, delta: i64) -> Option<Fact> {
        let target: i64 = self.state("target", group)?.parse().ok()?;
        Some(fact("target", group, target + delta))
    }

    /// A repeated delete changes nothing.
    fn deleted(&self, id: &str) -> Option<Fact> {
        let is_alive = !matches!(self.state("instance", id)?, DELETING | GONE);
        is_alive.then(|| fact("instance", id, DELETING))
    }

    fn vanished(&self, id: &str) -> Vec<Fact> {
        Vec::from_iter(
            self.state("instance", id)
                .map(|_| fact("instance", id, GONE)),
        )
    }

    fn missing_from(&self, group: &str, is_listed: impl Fn(&str) -> bool) -> Vec<Fact> {
        (self.group_of_instance.iter())
            .filter(|(id, owner)| *owner == group && !is_listed(id))
            .map(|(id, _)| fact("instance", id, GONE))
            .collect()
    }

    fn instance(&mut self, group: &str, id: &str, state: &str) -> Fact {
        self.group_of_instance.insert(id.into(), group.into());
        fact("instance", id, state)
    }
}

fn fact(part: &'static str, name: &str, state: impl ToString) -> Fact {
    Fact {
        part,
        name: name.to_owned(),
        state: state.to_string(),
    }
}

fn word(state: &impl Debug) -> String {
    format!("{state:?}").to_lowercase()
}
