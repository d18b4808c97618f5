//! The Node that a group's instance template makes.

use std::{collections::BTreeMap, sync::Arc};

use scalewright::{Error, Image, InstanceType, Result, Taint};

use super::{
    ManagedGroups,
    kube_env::KubeEnv,
    model::{Disk, Group, Template},
    templates::Reads,
};
use crate::{
    api::Zone,
    catalog::{instance_type, offerings},
    model::MachineType,
};

/// What a group's template makes.
pub struct Shape {
    /// The template's link, and the `kube-env` that the group lays over it.
    source: (String, Option<String>),
    pub node: Result<Node>,
    pub is_spot: bool,
    /// Those of the VM, and not of its Node.
    pub labels: BTreeMap<String, String>,
    pub disks: Vec<Disk>,
}

#[derive(Clone)]
pub struct Node {
    pub instance_type: InstanceType,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl ManagedGroups {
    pub(super) async fn known_shape(&self, group: &Group) -> Option<Arc<Shape>> {
        let shape = self.shapes.lock().await.get(&group.id).cloned()?;
        let (link, kube_env) = &shape.source;
        (link == group.template() && kube_env.as_deref() == group.kube_env()).then_some(shape)
    }

    /// Fails only for a cause that may pass. A group whose template is broken is still served.
    pub(super) async fn shape(
        &self,
        zone: Zone<'_>,
        group: &Group,
        reads: &Reads<'_>,
    ) -> Result<Arc<Shape>> {
        if let Some(shape) = self.known_shape(group).await {
            return Ok(shape);
        }
        let (template, node) = match reads.template(group.template()).await {
            Ok(template) => {
                let node = node(zone, group, &template, reads).await;
                (template, node)
            }
            Err(error) => (Arc::default(), Err(error)),
        };
        let shape = Arc::new(Shape {
            source: (group.template().into(), group.kube_env().map(Into::into)),
            node,
            is_spot: template.scheduling.is_spot(),
            labels: template.labels.clone(),
            disks: template.disks.clone(),
        });
        match &shape.node {
            Err(error) if error.kind().is_retried() => return Err(error.clone()),
            Err(_) => {}
            Ok(_) => {
                let mut shapes = self.shapes.lock().await;
                shapes.insert(group.id.clone(), shape.clone());
            }
        }
        Ok(shape)
    }
}

impl Shape {
    /// Fails if a new member would leave a disk or an address behind when it is removed.
    pub fn check_leftovers(&self, group: &Group) -> Result<()> {
        let state = &group.stateful_policy.preserved_state;
        let mut preserved = [&state.disks, &state.internal_ips, &state.external_ips]
            .into_iter()
            .flatten();
        if let Some((name, _)) = preserved.find(|(_, kept)| kept.outlives_member()) {
            return Err(Error::invalid(format!(
                "the stateful policy keeps `{name}` after each member is removed: set its \
                 `autoDelete` to ON_PERMANENT_INSTANCE_DELETION"
            )));
        }
        for (index, disk) in self.disks.iter().enumerate() {
            // For a disk that it names, the policy decides.
            let mut attachment = disk.attachment.clone();
            attachment.auto_delete |= state.disks.contains_key(&disk.device_name);
            attachment.check(index)?;
        }
        Ok(())
    }
}

async fn node(
    zone: Zone<'_>,
    group: &Group,
    template: &Template,
    reads: &Reads<'_>,
) -> Result<Node> {
    let machine = reads.machine_type(zone, &template.machine_type).await?;
    let kube_env = group.kube_env().or(template.kube_env());
    let kube_env = KubeEnv::parse(kube_env.unwrap_or_default())?;
    let mut node = next_member(&machine, template, &kube_env)?;
    node.instance_type.offerings = offerings(zone.name).into();
    Ok(node)
}

fn next_member(machine: &MachineType, template: &Template, kube_env: &KubeEnv) -> Result<Node> {
    let boot_disk = template.disks.iter().find(|disk| disk.boot);
    let disk = boot_disk.map(|disk| &disk.initialize_params);
    let image = match disk {
        Some(disk) if disk.source_image.contains("/cos-") => Image::Cos,
        _ => Image::Ubuntu,
    };
    let mut sold = instance_type(machine, image, &template.guest_accelerators);
    if let Some(gibibytes) = disk.and_then(|disk| disk.disk_size_gb.parse().ok())
        && kube_env.pods_use_boot_disk()
    {
        image.add_disk(&mut sold, gibibytes);
    }
    kube_env.reserve(&mut sold)?;
    Ok(Node {
        instance_type: sold,
        labels: kube_env.labels()?,
        taints: kube_env.taints()?,
    })
}
