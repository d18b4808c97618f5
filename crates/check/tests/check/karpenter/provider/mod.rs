//! A correct Karpenter provider over an in-memory cloud, with switches for faults and for legal
//! choices. The command's tests use it too.

mod launching;
mod service;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use scalewright_proto::karpenter::{self as pb, provider_server::ProviderServer};
use tokio::net::TcpListener;
use tonic::transport::{Server, server::TcpIncoming};

pub const TOKEN: &str = "s3cret-\"token\"";
pub const PARAMETERS: &str = "{image: ubuntu, disk: {size: 40, kind: ssd}}";
/// The cloud refuses it, and its catalog does not say so beforehand.
pub const SOLD_OUT_ZONE: &str = "zone-c";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    // Legal choices.
    SpotFirst,
    IgnoresUnknownKeys,
    NoRevisionShortcut,
    AnyTokenIsAnAccount,
    FailsEveryOtherCall,
    SlowDeletions,
    RunsOutLate,
    // Trouble in the cloud.
    CheapestSoldOut,
    NeverFinishesDeleting,
    CloudIsDown,
    DeniesClient,
    DiesBeforeLaunch,
    DiesAfterLaunch,
    // Faults.
    ReusesIds,
    NoId,
    NotIdempotent,
    RacesOnOverlap,
    ForgetsAfterHangUp,
    KeyedByName,
    FirstEntryOnly,
    GtMeansGte,
    LtMeansLte,
    RefusesGte,
    ForgetsArch,
    ForgetsAlias,
    FitsByCapacity,
    OverstatesAllocatable,
    UntypedStockOut,
    LaunchesThenRefuses,
    ForgetsStockOut,
    StaleRevision,
    WaitsForBoot,
    PicksByName,
    NeedsTypeList,
    SpacesInReason,
    RequestIdInMessage,
    EchoesToken,
    StatusForNotFound,
    NotFoundOnce,
    NotFoundWithoutAccount,
    DeleteTakesDenialForAbsence,
    NotFoundAtOnce,
    DeletesSiblings,
    IgnoresClaimOnDelete,
    ReplacesDeleted,
    GetTakesDenialForAbsence,
    GetLags,
    HidesBooting,
    EmptyListOnDenial,
    GapUnasked,
    RespellsIds,
    ListsTheDead,
    ListsEveryCluster,
    DropsSoldOut,
    NoPods,
    NanPrice,
    UndeclaredLabel,
    AliasForBoth,
    AliasOnType,
    AsksCloudForCatalog,
    HashesRawText,
    NeverDrifts,
    TrustsAnyToken,
    CreateSkipsValidation,
    DeleteParsesParameters,
}

#[derive(Clone)]
pub struct Record {
    pub machine: pb::Machine,
    name: String,
    /// How many more Delete calls it takes to go, once one has come.
    goes_in: Option<u32>,
    reads: u32,
}

#[derive(Default)]
pub struct Cloud {
    pub live: Vec<Record>,
    /// Every machine that was ever launched.
    pub created: Vec<pb::Machine>,
    pub calls: Vec<&'static str>,
    pub named: BTreeSet<String>,
    dead: Vec<pb::Machine>,
    marked: BTreeSet<[String; 3]>,
    denied_once: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Provider {
    quirks: Vec<Quirk>,
    cloud: Arc<Mutex<Cloud>>,
    pub address: String,
}

impl Provider {
    pub async fn start(quirks: &[Quirk]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self {
            quirks: quirks.to_vec(),
            cloud: Arc::default(),
            address: listener.local_addr().unwrap().to_string(),
        };
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let service = ProviderServer::new(provider.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        provider
    }

    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }

    /// Adds a machine of a live cluster, and returns its ID.
    pub fn add_foreign_machine(&self) -> String {
        let machine = pb::Machine {
            provider_id: "test://foreign".into(),
            cluster_uid: "production".into(),
            claim_uid: "theirs".into(),
            ..Default::default()
        };
        self.cloud()
            .live
            .push(Record::new(machine.clone(), "theirs"));
        machine.provider_id
    }
}

impl Record {
    fn new(machine: pb::Machine, name: &str) -> Self {
        Self {
            machine,
            name: name.into(),
            goes_in: None,
            reads: 0,
        }
    }
}
