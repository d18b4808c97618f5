//! What a group is, apart from its members, and the size rules that both backends obey.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    sync::Arc,
};

use tracing::{error, info, warn};

use crate::{
    Error, ErrorKind, GroupOptions, Result, cloud::template::NodeTemplate, config::GroupEntry,
};

/// The groups that are served between two Refresh calls.
#[derive(Clone, Debug, Default)]
pub(crate) struct Groups {
    pub by_id: BTreeMap<String, Arc<Group>>,
    pub gpu_label: String,
    /// Each mistake in the file or in a discovered group, and each part that could not be read.
    pub problems: Vec<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub id: String,
    pub min_size: u32,
    pub max_size: u32,
    pub options: GroupOptions,
    /// Why the cloud lets no running member go at present.
    pub hold: Option<String>,
    /// Why it cannot grow.
    pub fault: Option<Error>,
    /// Absent for a cloud's own group that does not say what its machines are.
    pub template: Option<NodeTemplate>,
}

impl Groups {
    pub fn new(gpu_label: &str) -> Self {
        Self {
            gpu_label: gpu_label.to_owned(),
            ..Self::default()
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Group>> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no node group {id:?}"),
            )
        };
        self.by_id.get(id).cloned().ok_or_else(missing)
    }

    pub fn templates(&self) -> impl Iterator<Item = &NodeTemplate> {
        self.by_id
            .values()
            .filter_map(|group| group.template.as_ref())
    }

    pub(super) fn log_changes_since(&self, previous: Option<&Self>) {
        let old_problems = previous.into_iter().flat_map(|it| &it.problems);
        let old_problems: HashSet<_> = old_problems.map(Error::message).collect();
        for problem in &self.problems {
            match problem.kind() {
                _ if old_problems.contains(problem.message()) => {}
                ErrorKind::Invalid => error!("a group cannot be served as described: {problem}"),
                _ => warn!("holding the groups there at their size: {problem}"),
            }
        }
        for (id, group) in &self.by_id {
            if previous.and_then(|previous| previous.by_id.get(id)) == Some(group) {
                continue;
            }
            info!("serving group {group}");
            for label in group.template.iter().flat_map(|it| &it.overruled) {
                warn!(group = %id, %label, "ignoring a label that names another zone or region than the group's");
            }
            if !group.options.is_empty() {
                warn!(
                    group = %id,
                    "this group overrides autoscaler options. Cluster Autoscaler 1.35 and later \
                     then allow its nodes no start-up time, and releases before 1.29 are sent no \
                     override. Prefer the autoscaler's own flags"
                );
            }
        }
        let previous_ids = previous
            .into_iter()
            .flat_map(|previous| previous.by_id.keys());
        for id in previous_ids.filter(|id| !self.by_id.contains_key(*id)) {
            info!(group = %id, "no longer serving the group");
        }
    }
}

/// The sizes between which a group must stay when a request is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Bounds {
    pub fn of<P>(entry: &GroupEntry<P>) -> Self {
        Self {
            min: entry.min_size,
            max: entry.max_size,
        }
    }
}

impl Group {
    /// A group that has left the configuration, which may be half written. It neither grows nor
    /// shrinks, and its machines stay in sight.
    pub(super) fn frozen(id: &str, size: u32) -> Self {
        Self {
            id: id.to_owned(),
            min_size: size,
            max_size: size,
            options: GroupOptions::default(),
            hold: Some("it is not in the configuration".to_owned()),
            fault: None,
            template: None,
        }
    }

    /// A group of the file. Without a template it cannot grow, but its machines can still go.
    pub(super) fn of<P>(entry: &GroupEntry<P>, template: Result<NodeTemplate>) -> Self {
        Self {
            id: entry.id.clone(),
            min_size: entry.min_size,
            max_size: entry.max_size,
            options: entry.options.clone(),
            hold: None,
            fault: template.as_ref().err().cloned(),
            template: template.ok(),
        }
    }

    pub(super) fn check_increase(&self, target: u32, count: u32) -> Result<()> {
        if let Some(fault) = &self.fault {
            return Err(refused(format!("group {} cannot grow: {fault}", self.id)));
        }
        if target.saturating_add(count) <= self.max_size {
            return Ok(());
        }
        let Self { id, max_size, .. } = self;
        Err(refused(format!(
            "group {id} has a target of {target}, and {count} more would pass its maxSize of {max_size}"
        )))
    }

    /// `working` counts only registered, working nodes: clean-up must get below the minimum.
    pub(super) fn check_delete(&self, target: u32, working: u32) -> Result<()> {
        if let Some(hold) = self.hold.as_ref().filter(|_| working > 0) {
            return Err(refused(format!("group {} cannot shrink: {hold}", self.id)));
        }
        if working == 0 || target.saturating_sub(working) >= self.min_size {
            return Ok(());
        }
        let Self { id, min_size, .. } = self;
        Err(refused(format!(
            "group {id} has a target of {target}, and {working} fewer would pass its minSize of {min_size}"
        )))
    }

    pub(super) fn stranger(&self, id: &str) -> Error {
        let group = &self.id;
        Error::new(
            ErrorKind::NotFound,
            format!("{id:?} is not in group {group}, so nothing was deleted"),
        )
    }
}

pub(super) fn check_decrease(group: &str, cancellable: usize, count: u32) -> Result<()> {
    if cancellable >= count as usize {
        return Ok(());
    }
    Err(refused(format!(
        "group {group} cannot shrink by {count}: only {cancellable} of its launches are known to \
         have no machine, and a decrease never removes one"
    )))
}

pub(super) fn refused(message: String) -> Error {
    Error::new(ErrorKind::Refused, message)
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} to {}", self.id, self.min_size, self.max_size)?;
        if let Some(fault) = &self.fault {
            write!(f, " (it cannot grow: {fault})")?;
        }
        if let Some(hold) = &self.hold {
            write!(f, " (it cannot shrink: {hold})")?;
        }
        let Some(template) = &self.template else {
            return f.write_str(", with no template");
        };
        write!(
            f,
            " of {} {}",
            template.capacity_type.as_str(),
            match template.instance_type.as_str() {
                "" => "machines",
                name => name,
            }
        )?;
        if let Some(zone) = &template.zone {
            write!(f, " in {zone}")?;
        }
        f.write_str(if template.on_sale {
            ""
        } else {
            " (not on sale there now)"
        })
    }
}
