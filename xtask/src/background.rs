//! Runs steps at a low priority, in the time that the tests spend waiting.

use std::env;
use std::path::Path;
use std::process::Command;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, ensure};

use crate::outcome::Outcome;
use crate::process::capture;

pub struct Background(JoinHandle<Vec<(Outcome, String)>>);

impl Background {
    /// Each step is a process of its own, so that its output can be kept apart.
    pub fn start(root: &Path, steps: Vec<&'static str>) -> Result<Self> {
        let (xtask, root) = (env::current_exe()?, root.to_owned());
        let run_step = move |name| {
            let mut command = Command::new("nice");
            // Any lower, and a download's TLS handshake can time out while the tests fill the cores.
            command.args(["-n", "10"]).arg(&xtask).current_dir(&root);
            command.args(["test", "--only", name]);
            let mut output = String::new();
            let outcome = Outcome::of(name, || {
                let succeeded;
                (output, succeeded) = capture(command, |_| {}).context("cannot run nice")?;
                ensure!(succeeded, "{name} failed; its output is at the end");
                Ok(())
            });
            (outcome, output)
        };
        let run_all = || steps.into_iter().map(run_step).collect();
        Ok(Self(thread::spawn(run_all)))
    }

    /// Waits for the steps, and prints what they printed.
    pub fn finish(self) -> Result<Vec<Outcome>> {
        let steps = self.0.join().map_err(|_| anyhow!("a step has panicked"))?;
        let show = |(outcome, output)| {
            print!("{output}");
            outcome
        };
        Ok(steps.into_iter().map(show).collect())
    }
}
