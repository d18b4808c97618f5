//! The targets, instances, claims, Nodes and pods that a timeline's entries add up to.

use std::collections::BTreeMap;
use std::fmt::Debug;

use scalewright_lab::timeline::{Call, Event, NodeState};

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

    /// The lab polls, so the autoscaler often hears of a change first, and sometimes alone.
    fn answered_by(&mut self, call: &Call) -> Vec<Fact> {
        let group = &call.request;
        match (&*call.method, &*call.code) {
            ("NodeGroupTargetSize", "Ok") => vec![fact("target", group, &call.answer)],
            ("NodeGroupNodes", "Ok") => {
                let items = call.answer.split(", ");
                let listed: BTreeMap<_, _> = items.filter_map(|it| it.rsplit_once(' ')).collect();
                let mut facts: Vec<_> = (self.group_of_instance.iter())
                    .filter(|(id, owner)| *owner == group && !listed.contains_key(id.as_str()))
                    .map(|(id, _)| fact("instance", id, GONE))
                    .collect();
                for (id, state) in listed {
                    facts.push(self.instance(group, id, state));
                }
                facts
            }
            _ => Vec::new(),
        }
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
