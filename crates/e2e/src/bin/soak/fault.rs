//! The faults that come from outside the cloud, and how often each had an effect.

use std::fmt;

use scalewright_e2e::soak::{
    Mode,
    plan::{LeaseEnding, Step},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    SecondProcess,
    SecondCluster,
    SwappedAccount,
    SwappedSecret,
    UnreachableApiServer,
    ReturningPods,
    PastTheMaximum,
    Partition,
    ExpiredLease,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FaultCounts {
    pub times: usize,
    /// The calls that asked for a write while the fault stood in its way.
    pub met: usize,
    /// Those of them that the provider refused, and gave this fault as the reason.
    pub refused: usize,
}

impl Fault {
    /// Those that a run must have had, to prove anything.
    pub fn expected(mode: Mode, steps: &[Step]) -> impl Iterator<Item = Self> + use<> {
        let mut faults = vec![
            Self::SecondProcess,
            Self::SecondCluster,
            Self::SwappedAccount,
            Self::UnreachableApiServer,
            Self::ReturningPods,
            Self::PastTheMaximum,
        ];
        faults.extend((mode == Mode::Digitalocean).then_some(Self::SwappedSecret));
        faults.extend(steps.iter().filter_map(|step| match step {
            Step::Partition => Some(Self::Partition),
            Step::Kill(LeaseEnding::LeftToExpire) => Some(Self::ExpiredLease),
            _ => None,
        }));
        faults.into_iter()
    }

    /// The kit's words when it refuses a call for this reason. They only count: the judge has no
    /// use for them.
    pub fn refusals(self) -> &'static [&'static str] {
        match self {
            Self::SecondProcess => &["stands by while"],
            Self::SecondCluster => &[
                "the caller's cluster has the UID",
                "nothing else shows that it is this cluster's",
                "is not in group",
                "without this claim's tags",
            ],
            Self::SwappedAccount => &["the configuration's credentials reach"],
            Self::SwappedSecret => &["the class's Secret reaches"],
            Self::UnreachableApiServer => &["reading the Node", "listing Nodes", "the Node's pods"],
            Self::ReturningPods => &["has no autoscaler's deletion taint"],
            Self::PastTheMaximum => &["would pass its maxSize"],
            Self::Partition => &["cannot renew it"],
            // Nobody is called while the next process waits.
            Self::ExpiredLease => &[],
        }
    }

    pub fn explains(self, problem: &str) -> bool {
        self.refusals().iter().any(|words| problem.contains(words))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SecondProcess => "a second process",
            Self::SecondCluster => "a second cluster",
            Self::SwappedAccount => "a swapped account",
            Self::SwappedSecret => "a swapped Secret",
            Self::UnreachableApiServer => "an unreachable API server",
            Self::ReturningPods => "a pod that returns",
            Self::PastTheMaximum => "an increase past the maximum",
            Self::Partition => "a partition",
            Self::ExpiredLease => "a Lease left to expire",
        })
    }
}
