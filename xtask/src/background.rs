//! Runs steps at the lowest priority, in the time that the tests spend waiting.

use std::env;
use std::io::{Read, pipe};
use std::path::Path;
use std::process::Command;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, ensure};

use crate::test::Outcome;

pub struct Background(JoinHandle<Vec<(Outcome, String)>>);

impl Background {
    /// Each step is a process of its own, so that its output can be kept apart.
    pub fn start(root: &Path, steps: Vec<&'static str>) -> Result<Self> {
        let (xtask, root) = (env::current_exe()?, root.to_owned());
        let run_step = move |name| {
            let mut command = Command::new("nice");
            command.args(["-n", "19"]).arg(&xtask).current_dir(&root);
            command.args(["test", "--only", name]);
            let mut output = Vec::new();
            let outcome = Outcome::of(name, || capture(command, &mut output));
            (outcome, String::from_utf8_lossy(&output).into_owned())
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

fn capture(mut command: Command, output: &mut Vec<u8>) -> Result<()> {
    let (mut reader, writer) = pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn().context("cannot run nice")?;
    // It holds the writing ends, and the pipe would never close.
    drop(command);
    reader.read_to_end(output)?;
    let status = child.wait()?;
    ensure!(
        status.success(),
        "a background step ended with {status}; its output is at the end"
    );
    Ok(())
}
