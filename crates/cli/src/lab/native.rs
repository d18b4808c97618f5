//! `--native`: the lab around a Karpenter program that needs no bridge.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result};
use scalewright_lab::timeline::Entry;
use scalewright_lab::{Cluster, Ending, NativeLab, Workload};

use super::args::read_workload;
use super::session::{Session, check_timeline_file};
use super::{Args, installer, say};

pub struct Native {
    lab: NativeLab,
    program: PathBuf,
    manifests: Vec<Workload>,
}

/// Finds the user's mistakes first, and only then downloads and starts anything.
pub async fn prepare(args: &Args, program: &Path) -> Result<Native> {
    NativeLab::check_program(program)?;
    let manifests = args.native.iter().map(|file| read_workload(file));
    let manifests = manifests.collect::<Result<_>>()?;
    check_timeline_file(args)?;

    let programs = installer(args)?.control_plane().await?;
    say("Starting etcd, the API server, the scheduler, the controller manager and Karpenter.");
    let cluster = Cluster::start(&programs, args.logs.as_deref()).await?;
    Ok(Native {
        lab: NativeLab::start(cluster, |entry: &Entry| say(entry)),
        program: program.to_owned(),
        manifests,
    })
}

impl Session for Native {
    const CLEAN: &str =
        "No NodeClaim is left. The lab cannot see your cloud, so look there for orphans.";
    const LEFTOVERS: &str = "Karpenter has not deleted these, and a real cloud bills for them:";

    async fn start_autoscaler(&self, args: &Args) -> Result<()> {
        let Self {
            lab,
            program,
            manifests,
        } = self;
        lab.start_karpenter(program, manifests, &args.flags).await
    }

    fn cluster(&self) -> &Cluster {
        self.lab.cluster()
    }

    async fn run(&self) -> Error {
        self.lab.run().await
    }

    async fn grow_and_shrink(&self, workload: Option<&Workload>, limit: Duration) -> Result<()> {
        self.lab.grow_and_shrink(workload, limit).await
    }

    async fn clean_up(&self) {
        self.lab.clean_up().await;
    }

    async fn stop(self) -> Ending {
        self.lab.stop().await
    }
}
