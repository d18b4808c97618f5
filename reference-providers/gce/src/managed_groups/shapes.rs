//! The Node that a group's instance template makes.

use std::collections::BTreeMap;

use scalewright::{Image, InstanceType, Result};

use super::{
    ManagedGroups,
    model::{Group, Template},
};
use crate::{
    api::Zone,
    catalog::{instance_type, offerings},
    model::MachineType,
};

/// What a group's template makes.
#[derive(Clone)]
pub struct Shape {
    template: String,
    pub instance_type: InstanceType,
    pub is_spot: bool,
    pub labels: BTreeMap<String, String>,
}

impl ManagedGroups {
    pub(super) async fn shape(&self, zone: Zone<'_>, group: &Group) -> Result<Shape> {
        let known = self.shapes.lock().await.get(&group.id).cloned();
        if let Some(shape) = known.filter(|shape| shape.template == group.template()) {
            return Ok(shape);
        }
        let template: Template = self.compute.template(group.template()).await?;
        let machine = self.compute.machine_type(zone, &template.machine_type);
        let mut shape = Shape {
            template: group.template().to_owned(),
            instance_type: next_member(&machine.await?, &template),
            is_spot: template.scheduling.is_spot(),
            labels: template.labels,
        };
        shape.instance_type.offerings = offerings(zone.name).into();
        let mut shapes = self.shapes.lock().await;
        shapes.insert(group.id.clone(), shape.clone());
        Ok(shape)
    }
}

// ANCHOR: next-member
fn next_member(machine: &MachineType, template: &Template) -> InstanceType {
    let boot_disk = template.disks.iter().find(|disk| disk.boot);
    let disk = boot_disk.map(|disk| &disk.initialize_params);
    let image = match disk {
        Some(disk) if disk.source_image.contains("/cos-") => Image::Cos,
        _ => Image::Ubuntu,
    };
    let mut node = instance_type(machine, image, &template.guest_accelerators);
    if let Some(gibibytes) = disk.and_then(|disk| disk.disk_size_gb.parse().ok()) {
        image.add_disk(&mut node, gibibytes);
    }
    node
}
// ANCHOR_END: next-member
