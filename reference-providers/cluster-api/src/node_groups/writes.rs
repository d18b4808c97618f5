//! Repeats a write until it meets no other writer.

use scalewright::{Change, Error, ErrorKind, Result};

use super::{ClusterApi, Session};
use crate::{
    keys, members,
    model::{Family, uid},
    options,
    scale::{self, Action, Scaler},
};

/// How often a write reads again because somebody else wrote first. Then the kit backs off.
const MOST_CONFLICTS: usize = 10;

impl ClusterApi {
    pub(super) async fn write(&self, action: Action, change: &Change) -> Result<()> {
        let session = self.session().await?;
        let mut scaler = Scaler::new(&session.management, &self.keys, change);
        let outcome = self.write_with(&mut scaler, &session, action, change).await;
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown)
        {
            scaler.unmark().await;
        }
        outcome
    }

    // ANCHOR: write
    async fn write_with(
        &self,
        scaler: &mut Scaler<'_>,
        session: &Session,
        action: Action,
        change: &Change,
    ) -> Result<()> {
        let failure = |kind, text| Error::new(kind, format!("{} {text}", change.group));
        for _ in 0..MOST_CONFLICTS {
            let family = self.read(session, &change.group).await?;
            let family = family
                .ok_or_else(|| failure(ErrorKind::NotFound, "is gone, paused or out of scope"))?;
            // The change was made, and its reply was lost.
            if family.annotation(keys::LAST_CHANGE) == Some(&change.token) {
                return scaler.delete(&family, &family.counted()).await;
            }
            let places = members::places(&family, &self.memory().node_ids);
            let plan = scale::plan(
                action,
                change,
                &family,
                &places,
                self.annotated_max(&family),
            )?;
            self.note_write(&family);
            if scaler.apply(&family, &plan).await? {
                return Ok(());
            }
        }
        Err(failure(
            ErrorKind::Unavailable,
            "keeps being changed by others",
        ))
    }
    // ANCHOR_END: write

    /// The maximum that is in force, unless the configuration gives it.
    fn annotated_max(&self, family: &Family) -> Option<u32> {
        let (_, max) = options::bounds(family, &self.keys).ok()??;
        (!self.memory().named.contains(&family.id)).then_some(max)
    }

    /// Noted before the write, whose reply may never come.
    fn note_write(&self, family: &Family) {
        let before = (
            uid(&family.object).to_owned(),
            family.object.metadata.generation,
        );
        self.memory().written.insert(family.id.clone(), before);
    }
}
