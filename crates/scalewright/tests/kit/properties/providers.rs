//! Each way to serve an autoscaler, behind one interface, with its cloud's own records.

use scalewright::{
    proto::karpenter as pb,
    testing::{Autoscaler, Cluster, InstanceState, Karpenter, claim},
};

use crate::{
    clouds::{Farm, FaultSchedule, Pools},
    cluster::delete_as,
};

pub const MAX: usize = 5;

pub fn config(account: &str) -> String {
    format!(
        "
cluster: demo
provider: {{account: {account}}}
instanceTypes: [{{name: small, resources: {{cpu: 2, memory: 4Gi}}, pricePerHour: 1}}]
nodeGroups: [{{id: web, instanceType: small, zone: zone-a, maxSize: {MAX}}}]
karpenter: {{maxMachines: {MAX}}}
"
    )
}

/// A machine that exists.
pub struct Record {
    pub id: String,
    pub name: String,
    /// Absent for a member of a cloud's own group, which is then the first cluster's.
    pub cluster_uid: Option<String>,
    pub claim: String,
}

pub trait Provider: Sized {
    /// Whether two clusters can each have machines of their own.
    const HAS_MARKS: bool = true;

    async fn start(cluster: &Cluster) -> Self;
    async fn another(&self, cluster: &Cluster) -> Option<Self>;
    async fn restart(&mut self) -> bool;
    fn set_config(&self, config: &str);

    /// The machines that the autoscaler is told of, unless it is told to wait.
    async fn poll(&self) -> Option<Vec<String>>;
    async fn launch(&self, name: &str, count: i32);
    async fn delete(&self, machine: &Record);

    fn set_weather(&self, faults: FaultSchedule);
    fn records(&self) -> Vec<Record>;
    fn writes_in_other_account(&self) -> u32;
}

fn farm_records(farm: &Farm) -> Vec<Record> {
    let mut world = farm.world();
    let records = world.live().map(|server| {
        let mark = |key| server.marks.pairs().find(|(found, _)| *found == key);
        let mark = |key| mark(key).map(|(_, value)| value.to_owned());
        Record {
            id: server.id.clone(),
            name: server.name.clone(),
            cluster_uid: mark("scalewright-cluster-uid"),
            claim: mark("scalewright-claim").unwrap_or_default(),
        }
    });
    records.collect()
}

async fn poll_groups<C>(autoscaler: &Autoscaler<C>) -> Option<Vec<String>> {
    autoscaler.refresh().await.ok()?;
    let mut instances = autoscaler.instances("web").await.unwrap();
    instances.retain(|it| !it.is_placeholder() && it.state != InstanceState::Deleting);
    Some(instances.into_iter().map(|it| it.id).collect())
}

impl Provider for Autoscaler<Farm> {
    async fn start(cluster: &Cluster) -> Self {
        (Self::machines_in(&config("ours"), Some(cluster)).await).unwrap()
    }

    async fn another(&self, cluster: &Cluster) -> Option<Self> {
        self.another_in(Some(cluster)).await.ok()
    }

    async fn restart(&mut self) -> bool {
        Autoscaler::restart(self).await.is_ok()
    }

    fn set_config(&self, config: &str) {
        Autoscaler::set_config(self, config);
    }

    async fn poll(&self) -> Option<Vec<String>> {
        poll_groups(self).await
    }

    async fn launch(&self, _: &str, count: i32) {
        let _ = self.increase("web", count).await;
    }

    async fn delete(&self, machine: &Record) {
        let _ = delete_as(self, &[&machine.id], None).await;
    }

    fn set_weather(&self, faults: FaultSchedule) {
        *self.cloud().faults() = faults;
    }

    fn records(&self) -> Vec<Record> {
        farm_records(&self.cloud())
    }

    fn writes_in_other_account(&self) -> u32 {
        self.cloud().world().writes_in_other_account
    }
}

impl Provider for Autoscaler<Pools> {
    const HAS_MARKS: bool = false;

    async fn start(cluster: &Cluster) -> Self {
        (Self::node_groups_in(&without_karpenter(&config("ours")), Some(cluster)).await).unwrap()
    }

    async fn another(&self, cluster: &Cluster) -> Option<Self> {
        self.another_in(Some(cluster)).await.ok()
    }

    async fn restart(&mut self) -> bool {
        Autoscaler::restart(self).await.is_ok()
    }

    fn set_config(&self, config: &str) {
        Autoscaler::set_config(self, &without_karpenter(config));
    }

    async fn poll(&self) -> Option<Vec<String>> {
        poll_groups(self).await
    }

    async fn launch(&self, _: &str, count: i32) {
        let _ = self.increase("web", count).await;
    }

    async fn delete(&self, machine: &Record) {
        let _ = delete_as(self, &[&machine.id], None).await;
    }

    fn set_weather(&self, faults: FaultSchedule) {
        *self.cloud().faults() = faults;
    }

    fn records(&self) -> Vec<Record> {
        let machines = self.cloud().world().pool("web").machines;
        let record = |id: String| Record {
            name: id.replace("pools://", "member-"),
            id,
            cluster_uid: None,
            claim: String::new(),
        };
        machines.into_iter().map(record).collect()
    }

    fn writes_in_other_account(&self) -> u32 {
        self.cloud().world().writes_in_other_account
    }
}

fn without_karpenter(config: &str) -> String {
    config[..config.find("karpenter").unwrap()].to_owned()
}

impl Provider for Karpenter<Farm> {
    async fn start(cluster: &Cluster) -> Self {
        (Self::start_in(&config("ours"), "", Some(cluster)).await).unwrap()
    }

    async fn another(&self, cluster: &Cluster) -> Option<Self> {
        self.another_in(cluster).await.ok()
    }

    async fn restart(&mut self) -> bool {
        Karpenter::restart(self).await.is_ok()
    }

    fn set_config(&self, config: &str) {
        Karpenter::set_config(self, config);
    }

    async fn poll(&self) -> Option<Vec<String>> {
        let machines = self.list().await.ok()?.into_iter();
        Some(machines.map(|machine| machine.provider_id).collect())
    }

    async fn launch(&self, name: &str, _: i32) {
        let _ = self.create(&claim(name, &[])).await;
    }

    async fn delete(&self, machine: &Record) {
        let machine = pb::Machine {
            provider_id: machine.id.clone(),
            claim_uid: machine.claim.clone(),
            ..pb::Machine::default()
        };
        let _ = Karpenter::delete(self, &machine).await;
    }

    fn set_weather(&self, faults: FaultSchedule) {
        *self.cloud().faults() = faults;
    }

    fn records(&self) -> Vec<Record> {
        farm_records(&self.cloud())
    }

    fn writes_in_other_account(&self) -> u32 {
        self.cloud().world().writes_in_other_account
    }
}
