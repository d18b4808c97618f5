//! A managed instance group and its members. A member may have no instance yet.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::errors::Failure;
use super::instance::Instance;
use super::link;
use super::spec::{self, Spec};
use crate::Actor;
use crate::clock::Time;

pub const CREATING: &str = "CREATING";
pub const RECREATING: &str = "RECREATING";
pub const DELETING: &str = "DELETING";
pub const NONE: &str = "NONE";

pub struct ManagedGroup {
    pub id: u64,
    pub name: String,
    pub zone: &'static str,
    pub template: String,
    pub template_link: String,
    pub spec: Spec,
    pub fields: Map<String, Value>,
    pub members: BTreeMap<String, Member>,
    /// The latest entries for `listErrors`, by ID.
    pub errors: BTreeMap<u64, Value>,
}

pub struct Member {
    /// Tells this member from a later one of the same name.
    pub id: u64,
    pub action: &'static str,
    /// It has no URL until its instance is made.
    pub is_queued: bool,
    pub template_link: String,
    pub listed_from: Time,
    pub last_failure: Option<Failure>,
    /// Who asked for its next instance, and when.
    pub wanted_by: Actor,
    pub wanted_at: Time,
}

impl ManagedGroup {
    /// Members that are being deleted are still listed, and no longer count.
    pub fn target(&self) -> usize {
        self.members.len() - self.count(DELETING)
    }

    pub fn path(&self) -> String {
        format!("instanceGroupManagers/{}", self.name)
    }

    pub fn is_paginated(&self) -> bool {
        self.fields
            .get("listManagedInstancesResults")
            .is_some_and(|mode| mode == "PAGINATED")
    }

    pub fn instance_link(&self, name: &str) -> String {
        link(format_args!("zones/{}/instances/{name}", self.zone))
    }

    pub fn json(&self, paginated: bool) -> Value {
        let zone = link(format_args!("zones/{}", self.zone));
        let mut body = json!({
            "kind": "compute#instanceGroupManager",
            "id": self.id.to_string(),
            "name": self.name,
            "baseInstanceName": self.name,
            "instanceTemplate": self.template_link,
            "versions": [{ "instanceTemplate": self.template_link, "targetSize": { "calculated": self.target() } }],
            "targetSize": self.target(),
            "targetStoppedSize": 0,
            "targetSuspendedSize": 0,
            "currentActions": {
                "none": self.count(NONE),
                "creating": self.count(CREATING),
                "recreating": self.count(RECREATING),
                "deleting": self.count(DELETING),
            },
            "status": { "isStable": self.count(NONE) == self.members.len() },
            "listManagedInstancesResults": if paginated { "PAGINATED" } else { "PAGELESS" },
            "instanceGroup": format!("{zone}/instanceGroups/{}", self.name),
            "selfLink": format!("{zone}/{}", self.path()),
            "zone": zone,
        });
        spec::merge(&mut body, &self.fields);
        body
    }

    pub fn member_json(&self, name: &str, member: &Member, instance: Option<&Instance>) -> Value {
        let mut body = json!({
            "name": name,
            "currentAction": member.action,
            "version": { "instanceTemplate": member.template_link },
        });
        if !member.is_queued {
            body["instance"] = json!(self.instance_link(name));
        }
        if let Some(instance) = instance {
            body["id"] = json!(instance.id.to_string());
            body["instanceStatus"] = json!(instance.status);
        }
        if let Some(failure) = &member.last_failure {
            body["lastAttempt"] = json!({ "errors": failure.json() });
        }
        body
    }

    fn count(&self, action: &str) -> usize {
        self.members
            .values()
            .filter(|member| member.action == action)
            .count()
    }
}
