//! From a policy's verdicts to the list that the autoscaler gets.

use std::collections::HashMap;

use scalewright_proto::expander::BestOptionsRequest;

use super::{Candidate, Expander, Stance, Verdict, request::candidates};
use crate::Result;

/// The outcome of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The groups that the autoscaler gets back. If there were options, it is empty only when
    /// each of them is vetoed.
    pub groups: Vec<String>,
    /// One verdict for each option, in the order of the request.
    pub verdicts: Vec<Verdict>,
}

pub(crate) fn answer(policy: &impl Expander, request: BestOptionsRequest) -> Result<Answer> {
    let options = candidates(request)?;
    // An earlier expander in the chain has dropped them all.
    if options.is_empty() {
        return Ok(Answer::default());
    }

    let mut given = policy.judge(&options)?;
    // Of the verdicts on one group, the map keeps the last.
    given.sort_by_key(|verdict| verdict.stance);
    let mut given: HashMap<_, _> = given
        .into_iter()
        .map(|verdict| (verdict.group.clone(), verdict))
        .collect();
    let verdict_on = |option: &Candidate| {
        let verdict = given.remove(option.group());
        verdict.unwrap_or_else(|| option.no_preference("no-verdict"))
    };
    let verdicts: Vec<_> = options.iter().map(verdict_on).collect();

    let with = |stance| -> Vec<_> {
        let matching = verdicts.iter().filter(|verdict| verdict.stance == stance);
        matching.map(|verdict| verdict.group.clone()).collect()
    };
    let mut groups = with(Stance::Prefer);
    if groups.is_empty() {
        groups = with(Stance::NoPreference);
    }
    Ok(Answer { groups, verdicts })
}
