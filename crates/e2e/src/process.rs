//! Running programs.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
};

use anyhow::{Context, Result, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::{NamedTempFile, TempPath};
use tokio::time::timeout;

use crate::{LIMIT, poll};

/// Runs a program to its end.
pub async fn output(command: Command) -> Output {
    let mut command = tokio::process::Command::from(command);
    let ended = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(LIMIT, ended).await;
    output.expect("the program keeps running").unwrap()
}

/// Runs a program to its end, and gives its standard output, or on failure its standard error.
pub async fn run(command: Command) -> Result<String, String> {
    let output = output(command).await;
    let printed = String::from_utf8(output.stdout).unwrap();
    if output.status.success() {
        return Ok(printed);
    }
    print!("{printed}");
    Err(String::from_utf8(output.stderr).unwrap())
}

/// A program that runs in the background. Dropping it kills the program, and shows its log if the
/// test has failed.
pub struct Process {
    child: Child,
    log: PathBuf,
    temporary_log: Option<TempPath>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap().into_temp_path();
        let mut process = Self::start_with_log(command, &log).unwrap();
        process.temporary_log = Some(log);
        process
    }

    /// Both of its outputs go to `log`, which outlasts it.
    pub fn start_with_log(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null());
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let program = command.get_program().display();
        Ok(Self {
            child: child.with_context(|| format!("cannot run {program}"))?,
            log: log.to_owned(),
            temporary_log: None,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The whole lines that it has written so far.
    pub fn log(&self) -> String {
        let mut bytes = fs::read(&self.log).expect("the log is readable");
        let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
        bytes.truncate(last_newline.map_or(0, |at| at + 1));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn check_alive(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("the program ended with {status}:\n{}", self.log()),
            None => Ok(()),
        }
    }

    /// Waits until `find` finds something in the log. Fails if the program ends first.
    pub async fn wait_for<T>(&mut self, what: &str, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        poll(what, async || {
            // In this order, so that its last words are searched too.
            let alive = self.check_alive();
            match find(&self.log()) {
                None => alive.map(|()| None),
                found => Ok(found),
            }
        })
        .await
    }

    pub async fn line_with(&mut self, text: &str) -> String {
        let find = |log: &str| Some(log.lines().find(|line| line.contains(text))?.to_owned());
        self.wait_for(text, find).await.expect(text)
    }

    /// The loopback address on the first line that holds `text`.
    pub async fn address_after(&mut self, text: &str) -> Result<String> {
        let find = |log: &str| {
            let line = log.lines().find(|line| line.contains(text))?;
            let (_, rest) = line.split_once("127.0.0.1:")?;
            let port = rest.split(|c: char| !c.is_ascii_digit()).next()?;
            Some(format!("127.0.0.1:{port}"))
        };
        self.wait_for(text, find).await
    }

    pub async fn ended(&mut self) -> ExitStatus {
        let status = poll("the program to end", async || Ok(self.child.try_wait()?));
        status.await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            println!("{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
