//! The expander's side of the kit.

mod answers;
mod pods;
mod server;
mod traffic;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use scalewright::{
    Error, ErrorKind, Result,
    expander::{Candidate, Expander, Verdict},
    proto::expander::BestOptionsRequest,
    testing::ExpanderCaller,
};

/// Does to each group what its configuration says, as in `web: [prefer]`.
#[derive(Debug)]
struct Scripted(BTreeMap<String, Vec<Step>>);

#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Step {
    Prefer,
    Shrug,
    Veto,
    Fail,
    Panic,
}

impl Expander for Scripted {
    type Settings = BTreeMap<String, Vec<Step>>;

    fn new(script: Self::Settings) -> Result<Self> {
        if script.contains_key("forbidden") {
            return Err(Error::new(ErrorKind::Invalid, "that group is forbidden"));
        }
        Ok(Self(script))
    }

    fn judge(&self, options: &[Candidate]) -> Result<Vec<Verdict>> {
        assert!(!options.is_empty());
        let mut verdicts = Vec::new();
        for option in options {
            for step in self.0.get(option.group()).into_iter().flatten() {
                verdicts.push(match step {
                    Step::Prefer => option.prefer("liked").with_detail("a lot"),
                    Step::Shrug => option.no_preference("shrugged"),
                    Step::Veto => option.veto("banned"),
                    Step::Fail => return Err(Error::new(ErrorKind::Unavailable, "no prices")),
                    Step::Panic => panic!("a secret"),
                });
            }
        }
        Ok(verdicts)
    }
}

/// The options that a policy is shown for this request.
fn shown(request: &BestOptionsRequest) -> Vec<Candidate> {
    thread_local!(static SHOWN: Mutex<Vec<Candidate>> = Mutex::default());

    struct Recorder;

    impl Expander for Recorder {
        type Settings = serde::de::IgnoredAny;

        fn new(_: Self::Settings) -> Result<Self> {
            Ok(Self)
        }

        fn judge(&self, options: &[Candidate]) -> Result<Vec<Verdict>> {
            SHOWN.with(|shown| *shown.lock() = options.to_vec());
            Ok(Vec::new())
        }
    }

    let caller = ExpanderCaller::<Recorder>::new("{}").unwrap();
    caller.send(request).unwrap();
    SHOWN.with(|shown| std::mem::take(&mut *shown.lock()))
}
