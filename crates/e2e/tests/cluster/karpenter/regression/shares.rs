//! Which specs run in which lab, and which in none.

use scalewright_e2e::workspace;

use super::suite::Spec;

/// The book's list is the only one, so no spec is left out without a published reason.
const PAGE: &str = "book/src/karpenter/bridge.md";
const HEADING: &str = "## Karpenter's own tests\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    NodeClaims,
    CapacityBuffers,
    StaticCapacity,
    /// Whatever the others do not name, and so any spec that upstream adds.
    Rest,
}

/// How the names of a share's specs begin. The shares take about the same time.
const NAMED: [(&str, Share); 5] = [
    ("NodeClaim ", Share::NodeClaims),
    ("CapacityBuffer ", Share::CapacityBuffers),
    (
        "Chaos Runaway Scale-Up should not produce a runaway scale-up when consolidation",
        Share::CapacityBuffers,
    ),
    ("StaticCapacity ", Share::StaticCapacity),
    ("Integration Validation ", Share::StaticCapacity),
];

/// The first code span of each item in the page's list, which is how a spec's name begins.
fn left_out() -> Vec<String> {
    let page = workspace::read(PAGE);
    let (_, rest) = page.split_once(HEADING).expect(HEADING);
    let section = rest.lines().take_while(|line| !line.starts_with('#'));
    let names = section.filter_map(|line| line.strip_prefix("- `")?.split('`').next());
    names.map(str::to_owned).collect()
}

/// For trying one spec again: only those whose names begin so are run.
fn chosen() -> Option<String> {
    std::env::var("SCALEWRIGHT_KARPENTER_SPEC").ok()
}

impl Share {
    fn of(spec: &str) -> Self {
        let named = NAMED.iter().find(|(start, _)| spec.starts_with(start));
        named.map_or(Self::Rest, |(_, share)| *share)
    }

    /// Ginkgo matches these against the suite's name and then the spec's.
    pub fn flags(self) -> Vec<String> {
        let flag = |verb: &str, start: &str| format!(r"--ginkgo.{verb}=^Regression \Q{start}\E");
        if let Some(start) = chosen() {
            return vec![flag("focus", &start)];
        }
        let verb = |share: Self| if share == self { "focus" } else { "skip" };
        let named = NAMED.iter().map(|(start, share)| flag(verb(*share), start));
        let left_out = left_out().into_iter().map(|start| flag("skip", &start));
        named.chain(left_out).collect()
    }

    /// A spec that skips itself is a failure, unless the page names it.
    pub fn judge(self, specs: &[Spec]) {
        let left_out = left_out();
        for start in &left_out {
            let exists = specs.iter().any(|spec| spec.name.starts_with(start));
            assert!(exists, "{PAGE} leaves out `{start}`, which is no spec");
        }
        let is_due = |spec: &&Spec| {
            Self::of(&spec.name) == self && !left_out.iter().any(|it| spec.name.starts_with(it))
        };
        let start = chosen().unwrap_or_default();
        let due = (specs.iter().filter(is_due)).filter(|spec| spec.name.starts_with(&start));
        let (passed, failed): (Vec<_>, Vec<_>) = due.partition(|spec| spec.state == "passed");
        let (count, all) = (passed.len(), specs.len());
        println!("{self:?}: {count} of the suite's {all} specs passed here");
        assert!(failed.is_empty() && count > 0, "{failed:#?}");
    }
}

#[test]
fn the_book_lists_the_specs_that_are_left_out() {
    assert_eq!(left_out(), ["DefaultTopologySpreadConstraints"]);
}
