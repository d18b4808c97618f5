//! Follows one guest from power-on to a Ready Node, and tells the timeline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use scalewright_client::Secrets;
use scalewright_sim::Machine;

use super::agent;
use super::nodes::Registration;
use super::qemu::Emulator;
use crate::state::Shared;

/// A boot takes a minute, or five on a busy computer. Both autoscalers give up after fifteen.
const LIMIT: Duration = Duration::from_secs(10 * 60);
/// How long a kubelet that the user data only started may take to register.
const TIME_TO_REGISTER: Duration = Duration::from_secs(180);
const TIME_TO_START_PODS: Duration = Duration::from_secs(45);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LINES_SHOWN: usize = 40;

/// How the image's `lab-stage` script begins its lines.
const STAGE_PREFIX: &str = "lab-stage: ";
/// What cloud-init prints at every boot.
const ROUTINE: [&str; 4] = [
    "ci-info: ",
    "Cloud-init v. ",
    "Completed socket interaction for boot stage",
    "modules to run under section",
];
/// A kubelet that refuses its configuration, or cannot register, says so only in the journal.
const KUBELETS_COMPLAINTS: &str =
    "journalctl --quiet --identifier kubelet --output cat | grep -v '^[IW][0-9]' | tail -n 5";

pub struct Guest {
    pub machine: Machine,
    pub emulator: Emulator,
    tokens: Secrets,
    shared: Arc<Shared>,
    /// Gone once the guest has joined or failed.
    boot: Option<Boot>,
    ready_at: Option<Instant>,
}

struct Boot {
    stage: Stage,
    began: Instant,
    stage_began: Instant,
    last_spoke: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Kernel,
    UserData,
    Ended,
    Failed,
}

impl Guest {
    pub fn new(machine: Machine, emulator: Emulator, tokens: Secrets, shared: Arc<Shared>) -> Self {
        let now = Instant::now();
        let boot = Boot {
            stage: Stage::Kernel,
            began: now,
            stage_began: now,
            last_spoke: now,
        };
        Self {
            machine,
            emulator,
            tokens,
            shared,
            boot: Some(boot),
            ready_at: None,
        }
    }

    pub fn is_starting(&self) -> bool {
        let is_recent = |at: Instant| at.elapsed() < TIME_TO_START_PODS;
        self.boot.is_some() || self.ready_at.is_some_and(is_recent)
    }

    /// Reports any progress. It fails once, when it is clear that the machine will not join.
    pub async fn follow(&mut self, node: Option<&Registration>) -> Result<()> {
        let Some(mut boot) = self.boot.take() else {
            return Ok(());
        };
        // First, so that the console has the emulator's last words.
        let has_ended = self.emulator.process.check().is_err();
        let console = self.emulator.process.recent_log();
        self.advance(&mut boot, &console);
        let verdict = if has_ended {
            Err(anyhow!("its emulator ended"))
        } else {
            boot.has_joined(&self.machine.provider_id, node)
        };
        match verdict {
            Ok(true) => {
                self.ready_at = Some(Instant::now());
                self.say(&format!("is Ready after {} s", boot.seconds()));
            }
            Ok(false) => self.boot = Some(boot),
            Err(_) => {
                self.show_boot_log();
                if boot.stage != Stage::Kernel {
                    self.show_kubelets_complaints().await;
                }
            }
        }
        verdict.map(drop)
    }

    fn advance(&self, boot: &mut Boot, console: &[String]) {
        let stage = Stage::reached(console).unwrap_or(boot.stage);
        if stage != boot.stage {
            (boot.stage, boot.stage_began) = (stage, Instant::now());
            self.say(stage.doing());
        } else if boot.last_spoke.elapsed() >= LONGEST_SILENCE {
            let last = boot_log(console)
                .last()
                .filter(|_| stage == Stage::UserData);
            let last = last.map(|line| format!(": {line}")).unwrap_or_default();
            self.say(&format!("{} ({} s){last}", stage.doing(), boot.seconds()));
        } else {
            return;
        }
        boot.last_spoke = Instant::now();
    }

    fn show_boot_log(&self) {
        let console = self.emulator.process.recent_log();
        let lines: Vec<_> = boot_log(&console).collect();
        self.say("has not joined. The end of its boot log:");
        for line in &lines[lines.len().saturating_sub(LINES_SHOWN)..] {
            self.note(&format!("| {line}"));
        }
    }

    async fn show_kubelets_complaints(&self) {
        let complaints = agent::run(self.emulator.folder.path(), KUBELETS_COMPLAINTS).await;
        for line in complaints.unwrap_or_default().lines() {
            self.note(&format!("| kubelet: {line}"));
        }
    }

    fn say(&self, news: &str) {
        self.note(&format!("guest {} {news}", self.machine.name));
    }

    fn note(&self, line: &str) {
        self.shared.recorder.note(self.tokens.hide(line));
    }
}

/// The autoscaler, or the user, may give up on a machine before the lab does.
impl Drop for Guest {
    fn drop(&mut self) {
        if self.boot.is_some() {
            self.show_boot_log();
        }
        self.say("is switched off");
    }
}

impl Boot {
    fn has_joined(&self, provider_id: &str, node: Option<&Registration>) -> Result<bool> {
        if let Some(node) = node {
            ensure!(
                node.provider_id == provider_id,
                "its Node has the provider ID {:?}, and the provider lists it as {provider_id:?}",
                node.provider_id
            );
            if node.is_ready {
                return Ok(true);
            }
        }
        match self.stage {
            Stage::Failed => bail!("its user data failed"),
            Stage::Ended if node.is_none() && self.stage_began.elapsed() > TIME_TO_REGISTER => {
                bail!("its user data ended, and no Node registered")
            }
            _ if self.began.elapsed() > LIMIT => {
                bail!("it has no Ready Node after {} s", LIMIT.as_secs())
            }
            _ => Ok(false),
        }
    }

    fn seconds(&self) -> u64 {
        self.began.elapsed().as_secs()
    }
}

impl Stage {
    fn reached(console: &[String]) -> Option<Self> {
        // A script's last line may lack its line break.
        let stage = |line: &String| match line.rsplit_once(STAGE_PREFIX)?.1 {
            "starts" => Some(Self::UserData),
            "ended" => Some(Self::Ended),
            "failed" => Some(Self::Failed),
            _ => None,
        };
        console.iter().rev().find_map(stage)
    }

    fn doing(self) -> &'static str {
        match self {
            Self::Kernel => "is booting",
            Self::UserData => "is running its user data",
            Self::Ended => "has run its user data",
            Self::Failed => "has failed in its user data",
        }
    }
}

/// The console, less the lab's own lines and cloud-init's routine ones.
fn boot_log(console: &[String]) -> impl Iterator<Item = &String> {
    let is_noise = |line: &str| {
        line.trim().is_empty()
            || line.starts_with(STAGE_PREFIX)
            || ROUTINE.iter().any(|routine| line.contains(routine))
    };
    console.iter().filter(move |line| !is_noise(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(stage: Stage, node: Option<(&str, bool)>) -> Result<bool, String> {
        let now = Instant::now();
        let boot = Boot {
            stage,
            began: now,
            stage_began: now,
            last_spoke: now,
        };
        let node = node.map(|(provider_id, is_ready)| Registration {
            name: "web".to_owned(),
            provider_id: provider_id.to_owned(),
            is_ready,
        });
        let verdict = boot.has_joined("gce://web", node.as_ref());
        verdict.map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_ready_node_with_the_right_provider_id_has_joined() {
        assert_eq!(verdict(Stage::Ended, Some(("gce://web", true))), Ok(true));
        assert_eq!(verdict(Stage::Ended, Some(("gce://web", false))), Ok(false));
        assert_eq!(verdict(Stage::Ended, None), Ok(false));
        let refusal = verdict(Stage::Ended, Some(("", true))).unwrap_err();
        assert!(refusal.contains(r#"has the provider ID """#), "{refusal}");
    }

    #[test]
    fn the_last_stage_counts_even_after_an_unfinished_line() {
        let console = ["lab-stage: starts", "no such filelab-stage: failed"].map(String::from);
        assert_eq!(Stage::reached(&console), Some(Stage::Failed));
        assert!(boot_log(&console).eq(&console[1..]));
    }
}
