//! Keeps a fault to the groups that it concerns.

use std::sync::Arc;

use super::{Backend, Groups, Snapshot};
use crate::{ErrorKind, Result, cloud::parts::Gaps, model::marks::Owner};

/// Sets the bounds of each group that is at fault or in a gap, so that the autoscaler plans
/// nothing that it could not get. The protocol has no other way to say so.
pub(super) fn contain<'a>(
    groups: &mut Arc<Groups>,
    gaps: &Gaps,
    snapshot: &Snapshot,
    zone_of: impl Fn(&str) -> Option<&'a str>,
) {
    if gaps.is_empty() && groups.problems.is_empty() {
        return;
    }
    let groups = Arc::make_mut(groups);
    groups.problems.extend(gaps.errors().cloned());
    for (id, group) in &mut groups.by_id {
        let (gap, size) = (gaps.of_group(id, zone_of(id)), snapshot.target(id));
        if gap.is_none() && group.fault.is_none() {
            continue;
        }
        let group = Arc::make_mut(group);
        (group.min_size, group.max_size) = (group.min_size.min(size), size);
        if let Some(gap) = gap {
            group.min_size = size;
            group.hold = Some("its machines cannot be listed".to_owned());
            group.fault = Some(gap.clone());
        }
    }
}

/// Fails when the file is wrong and the provider could do nothing at all, so that a first
/// deployment with a mistake does not look healthy.
pub(super) fn check_is_of_use(groups: &Groups, backend: &dyn Backend) -> Result<()> {
    let mut all = groups.by_id.values();
    let has_work = all.any(|group| group.fault.is_none() || backend.target(&group.id) > 0);
    let may_pass = (groups.problems.iter()).any(|it| it.kind() != ErrorKind::Invalid);
    let karpenter = backend.writer().cluster.writer(Owner::Karpenter);
    match groups.problems.first() {
        Some(mistake) if !has_work && !may_pass && !karpenter.is_wanted() => Err(mistake.clone()),
        _ => Ok(()),
    }
}
