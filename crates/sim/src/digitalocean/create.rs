//! `POST /v2/droplets`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::{self, Region, Size};
use super::droplet::{ACTION_OFFSET, Boot, Deletion, Droplet};
use super::images::{self, Image};
use super::switches::{CREATE_ERRORS, CREATE_VANISHES, GPU_QUOTA, PENDING_EVENT, STALE_TAGS};
use super::{Account, errors, paging};
use crate::http::{Answer, Reply};
use crate::world::{Call, Context};
use crate::{Actor, faults};

const MOST_NAMES: usize = 10;
const MOST_USER_DATA: usize = 64 * 1024;

#[derive(Deserialize)]
struct Create {
    name: Option<String>,
    names: Option<Vec<String>>,
    size: Option<String>,
    region: Option<String>,
    #[serde(default)]
    image: Value,
    tags: Option<Vec<String>>,
    user_data: Option<String>,
    vpc_uuid: Option<String>,
    ipv6: Option<bool>,
    public_networking: Option<bool>,
}

impl Account {
    pub(super) fn create(&mut self, context: &mut Context, call: &Call) -> Answer {
        let body: Create = errors::parse_body(call)?;
        let names = body
            .validate()
            .map_err(|message| errors::invalid(context, &message))?;
        let (size, region, image) = body.offering()?;
        self.check_capacity(context, size, region, names.len())?;

        let tags = self.register_tags(body.tags.as_deref().unwrap_or_default());
        let (mut droplets, mut actions) = (Vec::new(), Vec::new());
        for name in names {
            let usual = Droplet::running(self.next_id(), name.clone(), size, region, context.now);
            let mut droplet = Droplet {
                image,
                tags: tags.clone(),
                user_data: body.user_data.clone(),
                vpc_uuid: body.vpc_uuid.clone().unwrap_or(usual.vpc_uuid),
                ipv6: body.ipv6.unwrap_or(false),
                public_networking: body.public_networking.unwrap_or(true),
                created_by: Actor::Api,
                // Even with no boot time, the reply shows the droplet as new.
                boot: Boot::Hangs,
                ..usual
            };
            droplet.locks_while_new = context.switches.take_flag(PENDING_EVENT);
            droplets.push(droplet.json(context));
            let action = droplet.id + ACTION_OFFSET;
            let href = format!("{}/v2/actions/{action}", paging::origin(call));
            actions.push(json!({ "id": action, "rel": "create", "href": href }));
            decide_future(context, &mut droplet);
            self.droplets.insert(droplet.id, droplet);
        }
        let links = json!({ "actions": actions });
        Ok(Reply::json(
            202,
            match body.name {
                Some(_) => json!({ "droplet": droplets.first(), "links": links }),
                None => json!({ "droplets": droplets, "links": links }),
            },
        ))
    }

    fn check_capacity(
        &self,
        context: &mut Context,
        size: &Size,
        region: &Region,
        wanted: usize,
    ) -> Result<(), Reply> {
        let now = context.now;
        let existing = || self.droplets.values().filter(|it| it.exists(now));
        if faults::exceeded_quota(&mut context.switches, existing().count() + wanted).is_some() {
            return Err(errors::unprocessable(
                "creating this/these droplet(s) will exceed your droplet limit",
            ));
        }
        let is_exceeded = |limit: &Value| {
            let gpus = existing().filter(|it| it.size.gpus.is_some()).count() + wanted;
            size.gpus.is_some() && limit.as_u64() < Some(gpus as u64)
        };
        if context.switches.take_if(GPU_QUOTA, is_exceeded).is_some() {
            return Err(errors::unprocessable(
                "creating this/these droplet(s) will exceed your GPU limit",
            ));
        }
        let covers = |value: &Value| faults::is_sold_out(value, &[size.slug, region.slug]);
        match context.switches.take_if(faults::SOLD_OUT, covers) {
            Some(value) if names_region(&value, region) => Err(region_unavailable()),
            Some(_) => Err(size_unavailable()),
            None => Ok(()),
        }
    }
}

fn decide_future(context: &mut Context, droplet: &mut Droplet) {
    let switches = &mut context.switches;
    let ready = context.now + faults::boot_time(switches);
    droplet.boot = if switches.take_flag(faults::NEVER_BOOTS) {
        Boot::Hangs
    } else if switches.take_flag(CREATE_ERRORS) {
        Boot::Errors(ready)
    } else if switches.take_flag(CREATE_VANISHES) {
        droplet.deletion = Some(Deletion::sudden(Actor::Cloud, ready));
        Boot::Errors(ready)
    } else {
        Boot::Completes(ready)
    };
    droplet.in_lists_from += switches
        .take_seconds(faults::STALE_LIST)
        .unwrap_or_default();
    droplet.in_tag_lists_from += switches.take_seconds(STALE_TAGS).unwrap_or_default();
    droplet.readable_from += switches.take_seconds(faults::STALE_GET).unwrap_or_default();
}

impl Create {
    /// Returns the names to create.
    fn validate(&self) -> Result<&[String], String> {
        let names = match (&self.name, &self.names) {
            (Some(name), None) => std::slice::from_ref(name),
            (None, Some(names)) if (1..=MOST_NAMES).contains(&names.len()) => names,
            (None, Some(_)) => return Err(format!("names must hold from 1 to {MOST_NAMES} names")),
            _ => return Err("Give either name or names.".into()),
        };
        names.iter().try_for_each(|name| check_name(name))?;
        self.tags
            .iter()
            .flatten()
            .try_for_each(|tag| check_tag(tag))?;
        if self
            .user_data
            .as_ref()
            .is_some_and(|data| data.len() > MOST_USER_DATA)
        {
            return Err("user_data is larger than 64 KiB".into());
        }
        Ok(names)
    }

    fn offering(&self) -> Result<(&'static Size, &'static Region, Image), Reply> {
        let size = self.size.as_deref().and_then(catalog::find_size);
        let size = size.ok_or_else(|| {
            errors::unprocessable("You specified an invalid size for Droplet creation.")
        })?;
        let image = Image::find(&self.image).ok_or_else(|| {
            errors::unprocessable("You specified an invalid image for Droplet creation.")
        })?;
        // A prefix such as `nyc`, or no region at all, lets the cloud choose.
        let prefix = self.region.as_deref().unwrap_or_default();
        let mut open = catalog::REGIONS
            .iter()
            .filter(|r| r.available && r.slug.starts_with(prefix))
            .peekable();
        open.peek().ok_or_else(region_unavailable)?;
        let region = open
            .find(|region| size.is_sold_in(region))
            .ok_or_else(size_unavailable)?;
        image.check_boots(size, region)?;
        if self.vpc_uuid.is_some() {
            images::check_has_networks(region)?;
        }
        Ok((size, region, image))
    }
}

fn names_region(sold_out: &Value, region: &Region) -> bool {
    sold_out
        .as_str()
        .is_some_and(|entries| entries.split(',').any(|entry| entry.trim() == region.slug))
}

fn size_unavailable() -> Reply {
    errors::unprocessable("Size is not available in this region.")
}

fn region_unavailable() -> Reply {
    errors::unprocessable("Region is not available")
}

pub fn check_name(name: &str) -> Result<(), String> {
    let valid = name.len() <= 255
        && name.ends_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    valid
        .then_some(())
        .ok_or_else(|| format!("name {name:?} is not a valid hostname of at most 255 characters"))
}

pub fn check_tag(tag: &str) -> Result<(), String> {
    let valid = (1..=255).contains(&tag.len())
        && tag
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c));
    valid.then_some(()).ok_or_else(|| {
        format!("tag {tag:?} must be 1 to 255 letters, digits, colons, dashes or underscores")
    })
}
