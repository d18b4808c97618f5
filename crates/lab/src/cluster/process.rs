//! Child programs that cannot outlive this process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use scalewright_client::text::printable;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const LAST_LINES: usize = 15;

/// A shell that acts when this process dies, even by SIGKILL, which runs no destructor.
///
/// It waits on a pipe whose other end only this process holds. It leads a process group of its
/// own, so a terminal's Ctrl-C does not reach it. Dropping it kills that whole group.
pub struct Watchdog(Child);

impl Watchdog {
    /// Kills every process in the watchdog's group.
    fn killing_its_group() -> io::Result<Self> {
        Self::start(Command::new("/bin/sh").args(["-c", "read -r _; kill -s KILL 0"]))
    }

    /// Removes a folder, once the programs that write to it have had time to die.
    pub fn removing(folder: &Path) -> io::Result<Self> {
        let script = r#"read -r _; sleep 1; rm -rf -- "$0""#;
        Self::start(Command::new("/bin/sh").args(["-c", script]).arg(folder))
    }

    fn start(shell: &mut Command) -> io::Result<Self> {
        shell.env_clear().env("PATH", SYSTEM_PATH).process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.spawn().map(Self)
    }

    /// No other group can have this ID for as long as the shell has not been waited for.
    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        kill_process_group(self.group(), Signal::KILL).ok();
        self.0.wait().ok();
    }
}

/// A running program. Dropping it kills the program and whatever the program started.
pub struct Process {
    pub name: String,
    child: Child,
    log: PathBuf,
    _watchdog: Watchdog,
}

impl Process {
    /// A command that runs in `home`, with none of this process's environment.
    pub fn isolated(program: &Path, home: &Path) -> Result<Command> {
        let mut command = Command::new(path::absolute(program)?);
        command
            .current_dir(home)
            .env_clear()
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("PATH", SYSTEM_PATH);
        Ok(command)
    }

    /// Starts a program in a process group of its own, where no Ctrl-C or `timeout` reaches it.
    pub fn start(name: &str, command: &mut Command, log: PathBuf) -> Result<Self> {
        let output =
            File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let watchdog = Watchdog::killing_its_group().context("cannot run /bin/sh")?;
        let child = command
            .process_group(watchdog.group().as_raw_nonzero().get())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| {
                format!("cannot run {name} from {}", command.get_program().display())
            })?;
        Ok(Self {
            name: name.to_owned(),
            child,
            log,
            _watchdog: watchdog,
        })
    }

    /// Fails, with the program's last words, if it has ended.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else {
            return Ok(());
        };
        let log = self.recent_log();
        match last_words(&log) {
            [] => bail!("{} ended ({status}) and wrote nothing", self.name),
            lines => bail!(
                "{} ended ({status}). Its last lines:\n  {}",
                self.name,
                lines.join("\n  ")
            ),
        }
    }

    /// For a program that is meant to end. If it has failed, so does this.
    pub fn has_succeeded(&mut self) -> Result<bool> {
        match self.child.try_wait()? {
            Some(status) if !status.success() => self.check().map(|()| false),
            status => Ok(status.is_some()),
        }
    }

    /// The end of what the program has written, as printable lines.
    pub fn recent_log(&self) -> Vec<String> {
        const RECENT_BYTES: u64 = 256 * 1024;
        let read = || -> io::Result<Vec<u8>> {
            let mut file = File::open(&self.log)?;
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(RECENT_BYTES),
            ))?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = read().unwrap_or_else(|error| format!("cannot read the log: {error}").into());
        let text = String::from_utf8_lossy(&bytes);
        text.lines()
            .map(|line| printable(&line.replace('\t', "    ")))
            .collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The last lines, except that a Go program names the cause first and then writes pages more.
fn last_words(log: &[String]) -> &[String] {
    let is_cause = |line: &String| {
        [
            "panic: ",
            "fatal error: ",
            "unknown flag: ",
            "invalid argument ",
            "flag provided but not defined: ",
        ]
        .iter()
        .any(|start| line.starts_with(start))
    };
    let end = log.len().saturating_sub(LAST_LINES);
    let start = log.iter().rposition(is_cause).unwrap_or(end);
    &log[start..log.len().min(start + LAST_LINES)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_go_panic_is_shown_from_its_cause() {
        let mut log = vec!["starting".to_owned(), "panic: nil pointer".to_owned()];
        log.extend((0..100).map(|frame| format!("frame {frame}")));
        assert_eq!(last_words(&log)[..2], ["panic: nil pointer", "frame 0"]);
        assert_eq!(last_words(&log[2..]).last().unwrap(), "frame 99");
    }
}
