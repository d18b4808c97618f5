//! Changes made behind the provider's back.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::group::{ManagedGroup, Member, NONE};
use super::instance::Instance;
use super::spec::{self, Spec};
use super::template::{self, Template};
use super::{Gce, USUAL_ZONE, catalog, group_calls, link};
use crate::action::Action;
use crate::clock::Time;
use crate::world::{Api, Context};
use crate::{Actor, Error, Group, Plant};

impl Gce {
    pub(super) fn furnish(&mut self, now: Time) {
        self.add_first_templates();
        let furnish = |cloud: &mut Self| {
            for name in ["demo-web", "demo-gpu", "other-batch"] {
                cloud.add_group(Group::new(name).template(name))?;
            }
            cloud.add_group(
                Group::new("demo-spot")
                    .template("demo-spot")
                    .field("listManagedInstancesResults", "PAGINATED"),
            )?;
            cloud.plant(now, &Plant::new(2).name("other-batch").group("other-batch"))?;
            cloud.plant(now, &Plant::new(1).name("database"))?;
            cloud.plant(
                now,
                &Plant::new(1).name("other-node").label("cluster", "other"),
            )
        };
        furnish(self).expect("the first groups and instances are constants, and valid");
    }

    pub(super) fn act_outside(
        &mut self,
        context: &mut Context,
        action: Action,
    ) -> Result<Vec<String>, Error> {
        let now = context.now;
        match action {
            Action::Plant(plant) if plant.account.is_some() => return Err(one_account()),
            Action::Plant(plant) => return self.plant(now, &plant),
            Action::PowerOff { machine } => self.find(now, &machine)?.status = "TERMINATED",
            Action::Untag { machine, tag: None } => self.find(now, &machine)?.spec.labels.clear(),
            Action::Untag {
                machine,
                tag: Some(key),
            } => {
                let removed = self.find(now, &machine)?.spec.labels.remove(&key);
                removed.ok_or_else(|| Error(format!("`{machine}` has no label `{key}`")))?;
            }
            Action::Destroy { machine } => {
                let key = self.find(now, &machine)?.key();
                self.lose(context, &key, Actor::Outside);
            }
            Action::Preempt { machine } => self.preempt(context, &machine)?,
            Action::Resize { group, size } => {
                group_calls::check_size(context, self.named_group(&group)?, size).map_err(Error)?;
                self.set_target(context, &group, size, Actor::Outside, now);
            }
            Action::ChangeTemplate { group, properties } => {
                self.change_template(&group, &properties)?
            }
            Action::AddGroup(group) => self.add_group(group)?,
            Action::RemoveGroup { group } => {
                let zone = self.named_group(&group)?.zone;
                for name in self
                    .groups
                    .remove(&group)
                    .into_iter()
                    .flat_map(|group| group.members.into_keys())
                {
                    self.retire(&(zone, name), Actor::Outside, now);
                }
            }
            Action::RotateToken {} => self.gate.revoke_tokens(),
            Action::AddAccount { .. } | Action::AddToken { .. } | Action::RevokeToken { .. } => {
                return Err(one_account());
            }
        }
        Ok(Vec::new())
    }

    fn preempt(&mut self, context: &mut Context, machine: &str) -> Result<(), Error> {
        let instance = self.find(context.now, machine)?;
        if !instance.spec.is_spot() {
            return Err(Error(format!("`{machine}` is not a Spot instance")));
        }
        if instance.group.is_some()
            || instance
                .spec
                .schedules("instanceTerminationAction", "DELETE")
        {
            let key = instance.key();
            self.lose(context, &key, Actor::Cloud);
        } else {
            instance.status = "TERMINATED";
        }
        Ok(())
    }

    /// Templates never change, so the group gets a new one under a new name.
    fn change_template(&mut self, name: &str, changes: &Map<String, Value>) -> Result<(), Error> {
        let id = self.next_id();
        let group = self.named_group(name)?;
        let old = self.named_template(&group.template)?;
        let mut template = Template {
            id,
            name: format!("{name}-v{}", self.templates.len()),
            region: old.region,
            properties: old.properties.clone(),
        };
        spec::merge(&mut template.properties, changes);
        let spec = template.spec(group.zone).map_err(Error)?;
        if let Some(group) = self.groups.get_mut(name) {
            (group.template, group.template_link, group.spec) =
                (template.name.clone(), link(template.path()), spec);
        }
        self.templates.insert(template.name.clone(), template);
        Ok(())
    }

    fn add_group(
        &mut self,
        Group {
            name,
            zone,
            template,
            fields,
        }: Group,
    ) -> Result<(), Error> {
        spec::check_name(&name).map_err(Error)?;
        if name.len() > 58 || self.groups.contains_key(&name) {
            return Err(Error(format!(
                "the group name `{name}` is in use, or longer than 58 characters"
            )));
        }
        let (id, zone) = (self.next_id(), named_zone(zone.as_deref())?);
        let template = self.named_template(template.as_deref().unwrap_or("demo-web"))?;
        let group = ManagedGroup {
            id,
            name: name.clone(),
            zone,
            template: template.name.clone(),
            template_link: link(template.path()),
            spec: template.spec(zone).map_err(Error)?,
            fields,
            members: Default::default(),
            errors: Default::default(),
        };
        self.groups.insert(name, group);
        Ok(())
    }

    fn plant(&mut self, now: Time, plant: &Plant) -> Result<Vec<String>, Error> {
        let (zone, spec) = self.planted_spec(plant)?;
        let (base, mut chosen) = (plant.group.as_deref().unwrap_or("planted"), BTreeSet::new());
        let names = plant.names(|| {
            let mut candidates = std::iter::repeat_with(|| self.unused_name(zone, base));
            candidates
                .find(|name| chosen.insert(name.clone()))
                .unwrap_or_default()
        })?;
        for name in &names {
            spec::check_name(name).map_err(Error)?;
            if self.is_taken(zone, name) {
                return Err(Error(format!("the name `{name}` is in use in {zone}")));
            }
        }
        let mut ids = Vec::new();
        for name in names {
            let id = self.next_id();
            if let Some(group) = plant
                .group
                .as_ref()
                .and_then(|group| self.groups.get_mut(group))
            {
                let template_link = group.template_link.clone();
                let member = Member {
                    id,
                    action: NONE,
                    is_queued: false,
                    template_link,
                    listed_from: now,
                    last_failure: None,
                    wanted_by: Actor::Outside,
                    wanted_at: now,
                };
                group.members.insert(name.clone(), member);
            }
            let instance = Instance {
                group: plant.group.clone(),
                ..Instance::running(id, (zone, name), spec.clone(), now)
            };
            self.instances.insert(instance.key(), instance);
            ids.push(id.to_string());
        }
        Ok(ids)
    }

    fn planted_spec(&self, plant: &Plant) -> Result<(&'static str, Spec), Error> {
        if !plant.tags.is_empty() {
            return Err(Error("instances are marked with labels, not tags".into()));
        }
        if let Some(group) = &plant.group {
            if plant.zone.is_some() || plant.machine_type.is_some() || !plant.labels.is_empty() {
                return Err(Error(
                    "a group sets its members' zone, type and labels".into(),
                ));
            }
            return self
                .named_group(group)
                .map(|group| (group.zone, group.spec.clone()));
        }
        let zone = named_zone(plant.zone.as_deref())?;
        let mut properties =
            template::usual_properties(plant.machine_type.as_deref().unwrap_or("e2-medium"));
        properties["labels"] = serde_json::json!(plant.labels);
        Ok((
            zone,
            Spec::from_instance(zone, &spec::in_zone(&properties, zone)).map_err(Error)?,
        ))
    }

    fn find(&mut self, now: Time, machine: &str) -> Result<&mut Instance, Error> {
        let id = self.inventory(now).find(machine)?.id.parse();
        let instance = self
            .instances
            .values_mut()
            .find(|instance| Ok(instance.id) == id);
        instance.ok_or_else(|| Error(format!("`{machine}` is not an instance")))
    }

    fn named_group(&self, name: &str) -> Result<&ManagedGroup, Error> {
        self.groups
            .get(name)
            .ok_or_else(|| Error(format!("there is no group `{name}`")))
    }

    fn named_template(&self, name: &str) -> Result<&Template, Error> {
        self.templates
            .get(name)
            .ok_or_else(|| Error(format!("there is no template `{name}`")))
    }
}

fn named_zone(name: Option<&str>) -> Result<&'static str, Error> {
    let name = name.unwrap_or(USUAL_ZONE);
    catalog::find_zone(name).ok_or_else(|| Error(format!("there is no zone `{name}`")))
}

fn one_account() -> Error {
    Error("gce has one project, and one fixed token".into())
}
