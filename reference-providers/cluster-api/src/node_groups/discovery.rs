//! Finds the objects that are groups of our Cluster.

use kube::ResourceExt;
use scalewright::Result;

use super::ClusterApi;
use crate::{
    home::{Claim, Home},
    model::{self, Kind, Object},
    watches::Watches,
};

/// A management cluster may hold hundreds of other Clusters' groups.
const MOST_HINTS: usize = 5;

impl ClusterApi {
    /// Decides which Cluster is ours, and says which others have groups that are left alone.
    pub(super) fn find_home(&self, watches: &Watches) -> Result<Vec<String>> {
        let mut candidates = Vec::new();
        for kind in Kind::SCALABLE.into_iter().chain([Kind::Cluster]) {
            for object in watches.all(kind) {
                let cluster = match kind {
                    Kind::Cluster => &object.name_any(),
                    _ => model::cluster_name(&object, &self.keys),
                };
                let is_group = kind != Kind::Cluster && self.is_wanted(kind, &object);
                let found = self.scope.candidates(&object, cluster, &self.keys);
                candidates.extend(found.filter(|one| is_group || one.claim > Claim::Reached));
            }
        }
        let home = Home::choose(&candidates, self.home().clone())?;
        self.home().clone_from(&home);

        let Some(home) = home else {
            return Ok(Vec::new());
        };
        let others = candidates.iter().filter(|other| other.home != home);
        let notes = others.map(|other| {
            format!(
                "the Cluster {} is left alone, because this provider serves {home}: if that is \
                 the wrong one, write `{}` in `provider.discover`",
                other.home,
                other.home.spec()
            )
        });
        Ok(notes.collect())
    }

    /// For when no group is found: says so, and names the first that `discover` just misses.
    pub(super) fn hints(&self, watches: &Watches) -> Vec<String> {
        let mut missed = Vec::new();
        for kind in Kind::SCALABLE {
            for object in watches.all(kind) {
                let cluster = model::cluster_name(&object, &self.keys);
                if self.has_bounds(&object)
                    && model::is_scalable(kind, &object)
                    && !self.scope.contains(&object, cluster)
                {
                    missed.push(format!(
                        "{} has size annotations, and `provider.discover` does not match it: if \
                         it is this cluster's, write `{}`",
                        model::group_id(kind, &object),
                        Home::of(&object, cluster).spec()
                    ));
                }
            }
        }
        missed.sort_unstable();
        missed.truncate(MOST_HINTS);
        missed.push(format!(
            "nothing within `provider.discover` has the annotations {} and {}",
            self.keys.min_size, self.keys.max_size
        ));
        missed
    }

    /// Whether an object is wanted, is our Cluster's, and can be scaled.
    pub(super) fn is_group(&self, kind: Kind, object: &Object) -> bool {
        let cluster = model::cluster_name(object, &self.keys);
        // Some APIs of this shape have no Clusters.
        let is_ours = cluster.is_empty() || *self.home() == Some(Home::of(object, cluster));
        is_ours && self.is_wanted(kind, object) && model::is_scalable(kind, object)
    }

    /// Whether an object is in scope, and has bounds from somewhere.
    fn is_wanted(&self, kind: Kind, object: &Object) -> bool {
        self.scope
            .contains(object, model::cluster_name(object, &self.keys))
            && (self.has_bounds(object)
                || self.memory().named.contains(&model::group_id(kind, object)))
    }

    fn has_bounds(&self, object: &Object) -> bool {
        let keys = [&self.keys.min_size, &self.keys.max_size];
        keys.iter()
            .any(|key| object.annotations().contains_key(*key))
    }
}
