//! The lab around a provider that serves gRPC, to Cluster Autoscaler or to the bridge.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use scalewright_lab::timeline::Entry;
use scalewright_lab::{
    Cluster, Ending, Expander, Lab, Provider, Workload, check_autoscaler, check_karpenter,
};
use scalewright_sim::Simulator;

use super::session::{Session, check_timeline_file};
use super::{Args, installer, say};

pub struct Served {
    lab: Lab,
    autoscaler: PathBuf,
    expander: Option<Expander>,
    installed: Instant,
    /// It must outlast the guests, for the clean-up.
    _simulator: Option<Arc<Simulator>>,
}

/// Finds the user's mistakes first, and only then downloads and starts anything.
pub async fn prepare(args: &Args) -> Result<Served> {
    if let Some(program) = &args.autoscaler {
        check_autoscaler(program, &args.flags)?;
    }
    let expander = args.expander.read()?;
    if expander.is_some() {
        Expander::check_flags(&args.flags)?;
    }
    let address = args.address.as_deref().context("give --address")?;
    let mut provider = Provider::new(address, args.tls.read()?.as_ref())?;
    if let Some(program) = &args.karpenter {
        check_karpenter(program, &args.flags)?;
        provider = provider.for_karpenter(args.class.read()?);
    }
    match args.provider {
        Some(_) => provider.ensure_absent().await?,
        None => provider.ensure_empty().await?,
    }
    check_timeline_file(args)?;

    let simulator = args.guests.serve_simulator().await?;

    let installer = installer(args)?;
    let guests = match &simulator {
        Some(simulator) => Some(args.guests.prepare(&installer, simulator).await?),
        None => None,
    };
    let autoscaler = match &args.autoscaler_version {
        Some(version) => {
            installer
                .autoscaler(&args.downloads.autoscaler_repository, version)
                .await?
        }
        None => (args.autoscaler.clone().or(args.karpenter.clone()))
            .context("give --autoscaler, --autoscaler-version or --karpenter")?,
    };
    let programs = match guests {
        // A control plane on PATH might be too old or too new for the guests' kubelet.
        Some(_) => installer.pinned_control_plane().await?,
        None => installer.control_plane().await?,
    };

    let installed = Instant::now();
    say("Starting etcd, the API server, the scheduler, the controller manager and the autoscaler.");
    let cluster = Cluster::start(&programs, args.logs.as_deref()).await?;
    if let Some(command) = &args.provider {
        cluster.accept_joins().await?;
        say(format!(
            "Starting your provider, which must listen at {address}."
        ));
        provider.start(command, &cluster).await?;
    }
    let verbose = args.verbose;
    let show = move |entry: &Entry| {
        if verbose || entry.is_notable() {
            say(entry);
        }
    };
    let lab = Lab::start(cluster, provider, show).await?;
    if args.keep_nodes {
        lab.keep_nodes();
    }
    if let Some(guests) = guests {
        lab.boot_guests(guests);
    }
    Ok(Served {
        lab,
        autoscaler,
        expander,
        installed,
        _simulator: simulator,
    })
}

impl Session for Served {
    const CLEAN: &str = "The provider has no machines left.";
    const LEFTOVERS: &str = "The provider still has these. The lab could not delete them or did \
        not create them, and a real cloud bills for them:";

    async fn start_autoscaler(&self, args: &Args) -> Result<()> {
        let lab = &self.lab;
        if let Some(expander) = &self.expander {
            lab.start_expander(expander).await?;
        }
        if args.karpenter.is_some() {
            lab.start_karpenter(&self.autoscaler, &args.flags).await?;
        } else {
            lab.start_autoscaler(&self.autoscaler, &args.flags).await?;
        }
        if args.provider.is_some() {
            say(describe_attachment(lab).await?);
        }
        let seconds = self.installed.elapsed().as_secs_f64();
        say(format_args!("Ready after {seconds:.1} s."));
        Ok(())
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

async fn describe_attachment(lab: &Lab) -> Result<String> {
    Ok(match lab.provider_lease().await? {
        Some(name) => {
            format!("Your provider is attached to the lab's cluster, and holds the Lease {name}.")
        }
        None => {
            "Your provider holds no Lease in the lab's cluster. If it is built on the kit, it is \
            not attached: give it --kubeconfig \"$LAB_KUBECONFIG\"."
                .to_owned()
        }
    })
}
