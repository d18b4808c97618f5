//! A droplet. Its future is fixed when it is created or deleted, so its state is a function of time.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::catalog::{Region, Size};
use super::images::Image;
use super::switches::MISSING_SCOPE;
use crate::clock::{Time, rfc3339};
use crate::world::Context;
use crate::{Actor, Machine, State};

/// A create action's ID is its droplet's plus this, so that a client cannot mix the two up.
pub const ACTION_OFFSET: u64 = 2_000_000_000;

pub struct Droplet {
    pub id: u64,
    pub name: String,
    pub size: &'static Size,
    pub region: &'static Region,
    pub image: Image,
    pub tags: Vec<String>,
    pub user_data: Option<String>,
    pub vpc_uuid: String,
    pub ipv6: bool,
    pub public_networking: bool,
    pub created_at: Time,
    pub created_by: Actor,
    pub boot: Boot,
    pub locks_while_new: bool,
    pub in_lists_from: Time,
    pub in_tag_lists_from: Time,
    pub readable_from: Time,
    pub off: bool,
    pub deletion: Option<Deletion>,
    pub writes: usize,
}

#[derive(Clone, Copy)]
pub enum Boot {
    Completes(Time),
    Errors(Time),
    Hangs,
}

pub struct Deletion {
    pub by: Actor,
    pub from: Time,
    pub gone_at: Time,
    pub archived_until: Time,
}

impl Deletion {
    pub fn sudden(by: Actor, at: Time) -> Self {
        Self {
            by,
            from: at,
            gone_at: at,
            archived_until: at,
        }
    }
}

impl Droplet {
    /// A droplet that is running and visible from `now`.
    pub fn running(
        id: u64,
        name: String,
        size: &'static Size,
        region: &'static Region,
        now: Time,
    ) -> Self {
        Self {
            id,
            name,
            size,
            region,
            image: Image::USUAL,
            tags: Vec::new(),
            user_data: None,
            vpc_uuid: "5a4981aa-9653-4bd1-bef5-d6bff52042e4".into(),
            ipv6: false,
            public_networking: true,
            created_at: now,
            created_by: Actor::Outside,
            boot: Boot::Completes(now),
            locks_while_new: false,
            in_lists_from: now,
            in_tag_lists_from: now,
            readable_from: now,
            off: false,
            deletion: None,
            writes: 0,
        }
    }

    pub fn state(&self, now: Time) -> State {
        match &self.deletion {
            Some(deletion) if deletion.gone_at <= now => State::Gone,
            Some(deletion) if deletion.from <= now => State::Deleting,
            _ if self.off => State::Stopped,
            _ if self.has_booted(now) => State::Running,
            _ => State::Starting,
        }
    }

    pub fn exists(&self, now: Time) -> bool {
        self.state(now) != State::Gone
    }

    /// Whether the API still knows it, if only as `archive`.
    pub fn is_known(&self, now: Time) -> bool {
        self.deletion
            .as_ref()
            .is_none_or(|deletion| now < deletion.archived_until)
    }

    pub fn is_locked(&self, now: Time) -> bool {
        self.locks_while_new && self.create_ended(now).is_none()
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
    }

    fn has_booted(&self, now: Time) -> bool {
        matches!(self.boot, Boot::Completes(at) if at <= now)
    }

    fn create_ended(&self, now: Time) -> Option<(&'static str, Time)> {
        match self.boot {
            Boot::Completes(at) if at <= now => Some(("completed", at)),
            Boot::Errors(at) if at <= now => Some(("errored", at)),
            _ => None,
        }
    }

    pub fn record(&self, account: &str, now: Time) -> Machine {
        let deletion = self.deletion.as_ref().filter(|it| it.from <= now);
        Machine {
            id: self.id.to_string(),
            name: self.name.clone(),
            provider_id: format!("digitalocean://{}", self.id),
            account: account.into(),
            machine_type: self.size.slug.into(),
            zone: self.region.slug.into(),
            state: self.state(now),
            tags: self.tags.clone(),
            labels: Default::default(),
            metadata: self
                .user_data
                .iter()
                .map(|data| ("user-data".into(), data.clone()))
                .collect(),
            group: None,
            created_by: self.created_by,
            ordered_at: self.created_at.as_secs_f64(),
            deleted_by: deletion.map(|deletion| deletion.by),
            deleted_at: deletion.map(|deletion| deletion.from.as_secs_f64()),
            writes: self.writes,
        }
    }

    pub fn json(&self, context: &Context) -> Value {
        let now = context.now;
        // No status says "deleting".
        let status = match self.state(now) {
            State::Gone => "archive",
            _ if self.off => "off",
            _ if self.has_booted(now) => "active",
            _ => "new",
        };
        let mut droplet = json!({
            "id": self.id,
            "name": self.name,
            "status": status,
            "locked": self.is_locked(now),
            "created_at": rfc3339(self.created_at),
            "memory": self.size.memory_mib,
            "vcpus": self.size.vcpus,
            "disk": self.size.disk_gib,
            "size_slug": self.size.slug,
            "size": self.size.json(&Size::is_sold_in),
            "region": self.region.json(&Size::is_sold_in),
            "image": self.image.json(),
            "tags": self.tags,
            "vpc_uuid": self.vpc_uuid,
            "networks": self.networks(now),
            "kernel": null,
            "features": ["private_networking"],
            "backup_ids": [],
            "snapshot_ids": [],
            "volume_ids": [],
            "next_backup_window": null,
        });
        if let Some(gpus) = &self.size.gpus {
            droplet["gpu_info"] = gpus.json();
        }
        match context.switches.peek(MISSING_SCOPE).and_then(Value::as_str) {
            Some("tag:read") => droplet["tags"] = json!([]),
            Some("image:read") => droplet["image"] = json!({}),
            Some("vpc:read") => droplet["vpc_uuid"] = json!(""),
            _ => {}
        }
        droplet
    }

    pub fn create_action(&self, now: Time) -> Value {
        let ended = self.create_ended(now);
        json!({
            "id": self.id + ACTION_OFFSET,
            "type": "create",
            "status": ended.map_or("in-progress", |(status, _)| status),
            "started_at": rfc3339(self.created_at),
            "completed_at": ended.map(|(_, at)| rfc3339(at)),
            "resource_id": self.id,
            "resource_type": "droplet",
            "region": self.region.json(&Size::is_sold_in),
            "region_slug": self.region.slug,
        })
    }

    fn networks(&self, now: Time) -> Value {
        let (mut v4, mut v6) = (Vec::new(), Vec::new());
        if self.has_booted(now) {
            let [.., high, low] = self.id.to_be_bytes();
            let private = Ipv4Addr::new(10, 108, high, low);
            v4.push(json!({ "type": "private", "ip_address": private, "netmask": "255.255.0.0", "gateway": "nil" }));
            // The public addresses come from ranges that are not routed.
            if self.public_networking {
                let public = Ipv4Addr::new(198, 18, high, low);
                v4.push(json!({ "type": "public", "ip_address": public, "netmask": "255.255.0.0", "gateway": "198.18.0.1" }));
            }
            if self.ipv6 {
                let public = format!("2001:db8::{high:x}:{low:x}");
                v6.push(json!({ "type": "public", "ip_address": public, "netmask": 64, "gateway": "2001:db8::1" }));
            }
        }
        json!({ "v4": v4, "v6": v6 })
    }
}
