//! The eight calls.

use std::time::Duration;

use scalewright_proto::karpenter::{self as pb, error::Kind, machine::State, provider_server};
use tokio::time::sleep;
use tonic::{Request, Response, Status};

use super::{
    Provider,
    Quirk::*,
    Record,
    launching::{ACCOUNT, CORES, ZONE_ALIAS},
};

type Reply<T> = Result<Response<T>, Status>;

impl Provider {
    /// Returns how many calls of the method there have been.
    fn enter(&self, method: &'static str) -> Result<usize, Status> {
        let mut cloud = self.cloud();
        cloud.calls.push(method);
        let count = cloud.calls.iter().filter(|call| **call == method).count();
        let lists = cloud.calls.iter().filter(|call| **call == "List").count();
        if (self.has(DiesBeforeLaunch) && lists > 1)
            || (self.has(DiesAfterLaunch) && !cloud.created.is_empty())
        {
            drop(cloud);
            // A panic, without its message.
            std::panic::resume_unwind(Box::new(()));
        }
        if self.has(DeniesClient) {
            return Err(Status::permission_denied("use bridge.crt"));
        }
        let is_flaky =
            self.has(FailsEveryOtherCall) && ["Create", "Get", "List", "Delete"].contains(&method);
        if is_flaky && count % 2 == 1 {
            return Err(Status::unavailable("try again"));
        }
        Ok(count)
    }

    fn not_found(&self) -> pb::Error {
        self.error(Kind::NotFound, "NotFound", "there is no such machine")
    }

    /// The account to search. It may be one in which there is nothing.
    fn account(&self, class: &pb::Class) -> Result<&'static str, pb::Error> {
        match self.sign_in(class) {
            Err(_) if self.has(AnyTokenIsAnAccount) => Ok("somebody else"),
            other => other,
        }
    }

    async fn create_once(
        &self,
        class: pb::Class,
        claim: pb::Claim,
    ) -> Result<pb::Machine, pb::Error> {
        self.sign_in(&class)?;
        let fingerprint = match self.parse(&class) {
            Err(_) if self.has(CreateSkipsValidation) => String::new(),
            other => other?,
        };
        if self.has(CloudIsDown) {
            return Err(self.error(Kind::Unspecified, "Down", "the cloud is down"));
        }
        let is_forgotten =
            |it: &Record| self.has(ForgetsAfterHangUp) && it.machine.provider_id.ends_with("/2");
        let is_its = |it: &&Record| match self.has(KeyedByName) {
            _ if is_forgotten(it) => false,
            true => it.name == claim.name,
            false => it.machine.claim_uid == claim.uid && !self.has(NotIdempotent),
        };
        if let Some(record) = self.cloud().live.iter().find(is_its) {
            return Ok(record.machine.clone());
        }
        if self.has(RacesOnOverlap) && self.cloud().created.len() == 1 {
            // Each of the two calls for the second machine waits here for the other.
            self.cloud().calls.push("racing");
            while self
                .cloud()
                .calls
                .iter()
                .filter(|call| **call == "racing")
                .count()
                < 2
            {
                sleep(Duration::from_millis(5)).await;
            }
        }
        let machine = self.launch(&class, &claim, fingerprint)?;
        let created = self.cloud().created.len();
        if (self.has(WaitsForBoot) && created == 1)
            || (self.has(ForgetsAfterHangUp) && created == 3)
        {
            std::future::pending::<()>().await;
        }
        Ok(machine)
    }

    fn get_one(
        &self,
        request: &pb::GetRequest,
        class: &pb::Class,
    ) -> Result<pb::Machine, pb::Error> {
        let account = match self.account(class) {
            Err(_) if self.has(GetTakesDenialForAbsence) => return Err(self.not_found()),
            other => other?,
        };
        let not_found = self.not_found();
        let mut cloud = self.cloud();
        let record = cloud.live.iter_mut().find(|it| {
            let machine = &it.machine;
            (
                &machine.provider_id,
                &machine.claim_uid,
                &machine.cluster_uid,
                account,
            ) == (
                &request.provider_id,
                &request.claim_uid,
                &class.cluster_uid,
                ACCOUNT,
            )
        });
        let record = record.ok_or(not_found.clone())?;
        record.reads += 1;
        if self.has(GetLags) && record.reads == 1 {
            return Err(not_found);
        }
        if record.machine.failure.is_some() && record.reads > 2 {
            record.machine.set_state(pb::machine::State::Failed);
        }
        Ok(record.machine.clone())
    }

    fn delete_one(&self, request: &pb::DeleteRequest, class: &pb::Class) -> Result<(), pb::Error> {
        let account = match self.account(class) {
            Err(_) if self.has(DeleteTakesDenialForAbsence) => return Err(self.not_found()),
            other => other?,
        };
        if self.has(DeleteParsesParameters) {
            self.parse(class)?;
        }
        let not_found = self.not_found();
        let mut cloud = self.cloud();
        let position = cloud.live.iter().position(|it| {
            let machine = &it.machine;
            (&machine.provider_id, &machine.cluster_uid, account)
                == (&request.provider_id, &class.cluster_uid, ACCOUNT)
                && (machine.claim_uid == request.claim_uid || self.has(IgnoresClaimOnDelete))
        });
        let Some(position) = position else {
            let is_dead = cloud
                .dead
                .iter()
                .any(|it| it.provider_id == request.provider_id);
            if self.has(NotFoundOnce)
                && is_dead
                && !cloud.denied_once.insert(request.provider_id.clone())
            {
                return Ok(());
            }
            return Err(not_found);
        };
        let record = &mut cloud.live[position];
        record.machine.set_state(State::Deleting);
        let usual = if self.has(SlowDeletions) { 4 } else { 1 };
        let goes_in = record.goes_in.get_or_insert(usual);
        if *goes_in > 0 || self.has(NeverFinishesDeleting) {
            *goes_in = goes_in.saturating_sub(1);
            return if self.has(NotFoundAtOnce) {
                Err(not_found)
            } else {
                Ok(())
            };
        }
        let Record {
            mut machine, name, ..
        } = cloud.live.remove(position);
        cloud.dead.push(machine.clone());
        if self.has(DeletesSiblings) {
            cloud
                .live
                .retain(|it| it.machine.cluster_uid != class.cluster_uid);
        }
        let is_first = cloud.dead.len() == 1;
        drop(cloud);
        if self.has(ReplacesDeleted) && is_first {
            machine.set_state(State::Creating);
            self.provision(machine, &name);
        }
        Ok(())
    }

    fn listed(&self, class: &pb::Class) -> Vec<pb::Machine> {
        let cloud = self.cloud();
        let mut machines: Vec<_> = cloud.live.iter().map(|it| it.machine.clone()).collect();
        if self.has(ListsTheDead) {
            machines = cloud.created.clone();
        }
        machines.retain(|it| it.cluster_uid == class.cluster_uid || self.has(ListsEveryCluster));
        machines.retain(|it| it.state() != State::Creating || !self.has(HidesBooting));
        if self.has(RespellsIds) {
            machines
                .iter_mut()
                .for_each(|it| it.provider_id.make_ascii_uppercase());
        }
        machines
    }
}

#[tonic::async_trait]
impl provider_server::Provider for Provider {
    async fn handshake(&self, _: Request<pb::HandshakeRequest>) -> Reply<pb::HandshakeResponse> {
        self.enter("Handshake")?;
        Ok(Response::new(pb::HandshakeResponse {
            version: 1,
            name: "test".into(),
            label_keys: Vec::from_iter((!self.has(UndeclaredLabel)).then(|| CORES.into())),
            zone_label_keys: vec![ZONE_ALIAS.into()],
            region_label_keys: Vec::from_iter(self.has(AliasForBoth).then(|| ZONE_ALIAS.into())),
            ..Default::default()
        }))
    }

    async fn validate_class(
        &self,
        request: Request<pb::ValidateClassRequest>,
    ) -> Reply<pb::ValidateClassResponse> {
        self.enter("ValidateClass")?;
        let class = request.into_inner().class.unwrap();
        Ok(Response::new(pb::ValidateClassResponse {
            error: self.sign_in(&class).and(self.parse(&class)).err(),
            account: ACCOUNT.into(),
        }))
    }

    async fn get_catalog(
        &self,
        request: Request<pb::GetCatalogRequest>,
    ) -> Reply<pb::GetCatalogResponse> {
        self.enter("GetCatalog")?;
        if self.has(AsksCloudForCatalog) {
            sleep(Duration::from_millis(400)).await;
        }
        let marks = if self.has(StaleRevision) {
            0
        } else {
            self.cloud().marked.len()
        };
        let revision = marks.to_string();
        let unchanged =
            request.into_inner().known_revision == revision && !self.has(NoRevisionShortcut);
        Ok(Response::new(pb::GetCatalogResponse {
            instance_types: if unchanged {
                Vec::new()
            } else {
                self.catalog()
            },
            revision,
            unchanged,
            error: None,
        }))
    }

    async fn create(&self, request: Request<pb::CreateRequest>) -> Reply<pb::CreateResponse> {
        self.enter("Create")?;
        let pb::CreateRequest { class, claim } = request.into_inner();
        let mut created = self.create_once(class.unwrap(), claim.unwrap()).await;
        if let (Ok(machine), true) = (&mut created, self.has(NoId)) {
            machine.provider_id.clear();
        }
        Ok(Response::new(pb::CreateResponse {
            machine: created.clone().ok(),
            error: created.err(),
        }))
    }

    async fn get(&self, request: Request<pb::GetRequest>) -> Reply<pb::GetResponse> {
        self.enter("Get")?;
        let request = request.into_inner();
        self.cloud().named.insert(request.provider_id.clone());
        let class = request.class.as_ref().unwrap();
        let found = self.get_one(&request, class);
        Ok(Response::new(pb::GetResponse {
            machine: found.clone().ok(),
            error: found.err(),
            account: self.account(class).unwrap_or(ACCOUNT).into(),
        }))
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Reply<pb::ListResponse> {
        self.enter("List")?;
        let class = request.into_inner().class.unwrap();
        let account = self.account(&class);
        Ok(Response::new(pb::ListResponse {
            machines: if account == Ok(ACCOUNT) {
                self.listed(&class)
            } else {
                Vec::new()
            },
            account: account.clone().unwrap_or_default().into(),
            error: account.err().filter(|_| !self.has(EmptyListOnDenial)),
            gap: if self.has(GapUnasked) {
                "zone-c is down"
            } else {
                ""
            }
            .into(),
        }))
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Reply<pb::DeleteResponse> {
        self.enter("Delete")?;
        let request = request.into_inner();
        self.cloud().named.insert(request.provider_id.clone());
        let class = request.class.as_ref().unwrap();
        let error = self.delete_one(&request, class).err();
        if self.has(StatusForNotFound)
            && error.as_ref().is_some_and(|it| it.kind() == Kind::NotFound)
        {
            return Err(Status::not_found("there is no such machine"));
        }
        let account = match self.has(NotFoundWithoutAccount) {
            true => String::new(),
            false => self.account(class).unwrap_or(ACCOUNT).into(),
        };
        Ok(Response::new(pb::DeleteResponse { error, account }))
    }

    async fn check_drift(
        &self,
        request: Request<pb::CheckDriftRequest>,
    ) -> Reply<pb::CheckDriftResponse> {
        self.enter("CheckDrift")?;
        let request = request.into_inner();
        let now = self.parse(request.class.as_ref().unwrap());
        let has_drifted =
            now.as_ref().is_ok_and(|now| *now != request.fingerprint) && !self.has(NeverDrifts);
        Ok(Response::new(pb::CheckDriftResponse {
            reason: if has_drifted { "ParametersChanged" } else { "" }.into(),
            error: now.err(),
        }))
    }
}
