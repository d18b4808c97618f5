//! Choose which node group grows, as Cluster Autoscaler's gRPC expander.
//!
//! Implement [`Expander`]. [`run`] turns it into a program, and
//! [`ExpanderCaller`](crate::testing::ExpanderCaller) calls it in a test.
//!
//! ```
//! use scalewright::{
//!     Result,
//!     expander::{Candidate, Expander, Verdict},
//!     testing::{ExpanderCaller, Offer},
//! };
//!
//! #[derive(serde::Deserialize)]
//! struct Favourite {
//!     group: String,
//! }
//!
//! impl Expander for Favourite {
//!     type Settings = Self;
//!
//!     fn new(settings: Self) -> Result<Self> {
//!         Ok(settings)
//!     }
//!
//!     fn judge(&self, options: &[Candidate]) -> Result<Vec<Verdict>> {
//!         let favourites = options.iter().filter(|option| option.group() == self.group);
//!         Ok(favourites.map(|option| option.prefer("favourite")).collect())
//!     }
//! }
//!
//! let caller = ExpanderCaller::<Favourite>::new("group: spot")?;
//! let offers = ["spot", "web", "gpu"].map(|group| Offer::new(group, 1));
//! assert_eq!(caller.ask(&offers)?.groups, ["spot"]);
//! // No verdicts is no preference: every option stays.
//! assert_eq!(caller.ask(&offers[1..])?.groups, ["web", "gpu"]);
//! # Ok::<(), scalewright::Error>(())
//! ```

mod answer;
mod candidate;
mod loaded;
mod pod;
mod program;
mod report;
mod request;
mod service;
mod template;
mod verdict;

use serde::de::DeserializeOwned;

pub use self::{
    answer::Answer,
    candidate::Candidate,
    pod::Pod,
    program::{run, serve},
    template::Template,
    verdict::{Stance, Verdict},
};
pub(crate) use self::{answer::answer, loaded::load, request::LIMITS};
use crate::Result;

/// The largest request that is read. A larger one is refused, and the autoscaler goes on to its
/// next expander.
pub const MAX_REQUEST_BYTES: usize = 256 << 20;

/// A policy that chooses among the groups that could take the pending pods.
pub trait Expander: Sized + Send + Sync + 'static {
    /// The whole configuration file. A key that it lacks is an error.
    type Settings: DeserializeOwned;

    /// Makes the policy, at the start and whenever the file changes.
    ///
    /// # Errors
    ///
    /// An error stops the program at the start. Later, the last good policy stays in force.
    fn new(settings: Self::Settings) -> Result<Self>;

    /// Gives verdicts on the options of one scale-up. There is always at least one option.
    ///
    /// The autoscaler gets the preferred options or, if there are none, all that are not vetoed.
    /// An option with no verdict has [`Stance::NoPreference`], so an empty list vetoes nothing. Of
    /// several verdicts on one option, the [strongest](Stance) counts.
    ///
    /// It runs on a thread that may block. The autoscaler waits 5 s, so answer from memory.
    ///
    /// # Errors
    ///
    /// After an error the autoscaler keeps every option, also those that you would have vetoed.
    fn judge(&self, options: &[Candidate]) -> Result<Vec<Verdict>>;
}
