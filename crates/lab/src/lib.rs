//! A real Kubernetes control plane and autoscaler on loopback, around a provider in any language.
//!
//! | Type | Job |
//! |---|---|
//! | [`Installer`] | finds or downloads the programs |
//! | [`Cluster`] | etcd, API server, scheduler and controller manager; useful on its own |
//! | [`Provider`] | a connection to the provider under test |
//! | [`Lab`] | joins the two: plays the kubelets, records calls, runs the autoscaler |
//! | [`NodeClass`] | makes it a lab for Karpenter, with [`Provider::for_karpenter`] |
//! | [`NativeLab`] | a lab for a Karpenter program that has its cloud built in |
//! | [`Expander`] | a gRPC expander for Cluster Autoscaler to ask |
//! | [`Guests`] | emulated machines with real kubelets, in place of those that the lab plays |
//! | [`timeline`] | what happened, as a stored format |
//!
//! ```no_run
//! use std::{path::Path, time::Duration};
//! use scalewright_lab::{Cluster, Installer, Lab, Provider};
//!
//! # async fn run() -> anyhow::Result<()> {
//! let provider = Provider::new("127.0.0.1:8086", None)?;
//! let programs = Installer::new(Installer::default_cache()?).control_plane().await?;
//! let cluster = Cluster::start(&programs, None).await?;
//! let lab = Lab::start(cluster, provider, |entry| println!("{entry}")).await?;
//! lab.start_autoscaler(Path::new("./cluster-autoscaler"), &[]).await?;
//! let outcome = lab.grow_and_shrink(None, Duration::from_secs(120)).await;
//! lab.clean_up().await;
//! assert!(lab.stop().await.leftovers?.is_empty());
//! # outcome
//! # }
//! ```
//!
//! Every program ends when its [`Cluster`] is dropped or this process dies, however it dies.

mod attached;
mod autoscaler;
mod clean_up;
mod cluster;
mod diagnosis;
mod expander;
mod fit;
mod flags;
mod guests;
mod install;
mod karpenter;
mod kubelets;
mod lab;
mod loopback;
mod observer;
mod pass_through;
mod pki;
mod provider;
mod scenario;
mod state;
pub mod timeline;
mod workload;

pub use cluster::{Cluster, ControlPlane};
pub use expander::Expander;
pub use guests::Guests;
pub use install::{GuestImage, Installer, PAUSE_IMAGE};
pub use karpenter::{NativeLab, NodeClass};
/// The version of the client that [`Cluster`] hands out.
pub use kube;
pub use lab::{Ending, Lab};
pub use provider::Provider;
pub use scalewright_client::{Parameters, Tls as MutualTls};
pub use workload::Workload;
// For the `scalewright` program alone.
#[doc(hidden)]
pub use {
    autoscaler::check_autoscaler,
    install::{AUTOSCALER_REPOSITORY, CONDA_FORGE, DEBIAN_MIRROR},
    karpenter::check_karpenter,
};
