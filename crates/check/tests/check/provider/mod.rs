//! A correct provider over an in-memory cloud, with switches for faults and for legal choices.

mod describing;
mod service;
mod writes;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use scalewright_check::{Check, Mutation, Report, Status, Target};
use scalewright_proto::externalgrpc::cloud_provider_server::CloudProviderServer;
use tokio::net::TcpListener;
use tonic::transport::{Server, ServerTlsConfig, server::TcpIncoming};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    // Legal choices.
    SlowBoots,
    NoPlaceholders,
    SwapsIds,
    OldFieldsOnly,
    NewFieldsOnly,
    NoOptionalCalls,
    RefusesRepeats,
    OverridesOptions,
    OneInStock,
    RefusesWhenOut,
    LiveAutoscaler,
    SlowDeletions,
    // Trouble in the cloud.
    WebSoldOut,
    WrongImage,
    MayNotDelete,
    NeverFinishesDeleting,
    ShowsAnExtraMachine,
    OtherScalerDuringBoot,
    OtherScalerAfterDelete,
    DeniesClient,
    UnavailableForFirstDelete,
    // Faults.
    HangsOnGpuLabel,
    HugeAnswer,
    AsksCloudForTarget,
    ThrottlesRefresh,
    EmptyUntilRefresh,
    ZeroUntilRefresh,
    DropsForeignNodeCalls,
    StaleRefresh,
    MinAboveMax,
    NodesFail,
    BoundsDrift,
    FailsOnForeignNodes,
    NeedsLabelsToResolve,
    OtherBounds,
    BareIds,
    SharedIds,
    HidesMachines,
    NoStates,
    ErrorWhileRunning,
    OddErrorClass,
    NegativeTarget,
    LateTarget,
    WaitsForBoot,
    NoMaximum,
    DecreaseKills,
    DecreaseGrows,
    DeletesNewest,
    ReplacesDeleted,
    LateDeleteTarget,
    NeedsLabelsToDelete,
    IgnoresGroup,
    ShrinksOnRepeat,
    LosesUpdates,
    HalfBatches,
    EmptyTemplate,
    JsonTemplate,
    NoTemplate,
    NoPods,
    NoArchitecture,
    GpuLabelWithoutGpu,
    MixesOptions,
    EchoesOptions,
    GpuFails,
    NanPrice,
    NoForNode,
    CannotDelete,
    ZeroForUnknown,
    CleanupDeletes,
    Shouts,
    DoublesIncreases,
}

pub const GROUPS: [&str; 2] = ["web", "batch"];
pub const MAX_SIZE: i32 = 4;

#[derive(Clone)]
pub struct Machine {
    pub number: u32,
    pub group: String,
    /// How many more Refresh calls it takes to run.
    pub boots_in: u32,
    pub sold_out: bool,
}

#[derive(Default)]
pub struct Cloud {
    pub machines: Vec<Machine>,
    /// Machines that are listed as deleting, with the Refresh count at which each goes.
    pub departing: Vec<(Machine, u32)>,
    pub created: u32,
    pub calls: Vec<&'static str>,
    pub named_in_deletes: Vec<String>,
    /// The IDs that were asked about as Nodes that have joined.
    pub joined: Vec<String>,
    /// How many machines were deleted as unregistered, with no Node ever asked about.
    pub never_joined: usize,
    /// The number of the machine that another caller added.
    pub other_scalers_machine: Option<u32>,
    numbers: u32,
    deleted: Vec<String>,
    refreshes: u32,
    /// An error in the target of `web`, and the number of Refresh calls for which it lasts.
    skew: (i32, u32),
    /// An error that the next Refresh brings in.
    coming_skew: i32,
}

#[derive(Clone)]
pub struct Provider {
    quirks: Vec<Quirk>,
    cloud: Arc<Mutex<Cloud>>,
    pub address: String,
}

impl Provider {
    pub async fn start(quirks: &[Quirk]) -> Self {
        Self::start_with_tls(quirks, None).await
    }

    pub async fn start_with_tls(quirks: &[Quirk], tls: Option<ServerTlsConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let provider = Self {
            quirks: quirks.to_vec(),
            cloud: Arc::default(),
            address,
        };
        let mut server = Server::builder();
        if let Some(tls) = tls {
            server = server.tls_config(tls).unwrap();
        }
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(
            server.serve_with_incoming(CloudProviderServer::new(provider.clone()), incoming),
        );
        provider
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }

    /// Adds a running machine that the check did not ask for, and returns its ID.
    pub fn add_machine(&self, group: &str) -> String {
        let mut cloud = self.cloud();
        cloud.add(group, 0, false);
        self.id(cloud.machines.last().unwrap())
    }

    pub fn id(&self, machine: &Machine) -> String {
        let is_pending = machine.sold_out || (self.has(Quirk::SwapsIds) && machine.boots_in > 0);
        match machine.number {
            number if self.has(Quirk::BareIds) => format!("machine-{number}"),
            number if is_pending => format!("test://pending/{number}"),
            number => format!("test://machine/{number}"),
        }
    }

    pub fn check(&self) -> Check {
        Check::new(Target::new(&self.address))
    }

    pub async fn mutate(&self) -> Report {
        self.check()
            .mutate(mutation().max_machines(12))
            .run()
            .await
            .unwrap()
    }
}

impl Cloud {
    fn add(&mut self, group: &str, boots_in: u32, sold_out: bool) {
        self.numbers += 1;
        self.machines.push(Machine {
            number: self.numbers,
            group: group.to_owned(),
            boots_in,
            sold_out,
        });
    }

    fn members(&self, group: &str) -> Vec<Machine> {
        self.machines
            .iter()
            .filter(|machine| machine.group == group)
            .cloned()
            .collect()
    }
}

/// This cloud counts Refresh calls, not time, so the wait matters only where it must run out.
pub fn mutation() -> Mutation {
    Mutation::new().wait(Duration::from_secs(5))
}

/// The IDs of the rules that failed or drew a warning.
pub fn findings(report: &Report) -> Vec<&'static str> {
    let found = report
        .outcomes
        .iter()
        .filter(|outcome| matches!(outcome.status, Status::Failed | Status::Warned));
    found.map(|outcome| outcome.rule.id).collect()
}
