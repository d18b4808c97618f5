//! What a cloud's own groups can say beyond their size: IDs, aliases, options and holds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use scalewright::{
    Change, Context, InstanceType, Member, NoParameters, NodeGroup, NodeGroups, Pacing, Quantity,
    Resources, Result, State, proto::externalgrpc as pb, testing::Autoscaler,
};
use tonic::{Code, Status};

const WEB: &str = "Pool/prod/web";

/// One group, which only the test changes, and the members that the kit asked to have removed.
#[derive(Clone)]
struct Scripted(Arc<Mutex<(NodeGroup, Vec<String>)>>);

fn member(id: &str, state: State, alias: &str) -> Member {
    let mut member = Member::with_machine(id, state);
    member.aliases.push(alias.to_owned());
    member
}

impl NodeGroups for Scripted {
    type Settings = NoParameters;

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        let members = vec![
            member("vm://1", State::Running, "pending-1"),
            member("pending-2", State::Creating, "vm://2"),
        ];
        let mut group = NodeGroup::new(WEB, 2, members);
        group.bounds = Some((0, 5));
        let resources = Resources::new()
            .with("cpu", Quantity::whole(2))
            .with("memory", Quantity::gibibytes(4));
        group.instance_type = Some(InstanceType::new("", resources));
        Ok(Self(Arc::new(Mutex::new((group, Vec::new())))))
    }

    async fn reconnect(&self, _: NoParameters, _: &Context) -> Result<Self> {
        Ok(self.clone())
    }

    async fn list(&self, _: &[String]) -> Result<Vec<NodeGroup>> {
        Ok(vec![self.0.lock().0.clone()])
    }

    async fn get(&self, _: &str) -> Result<Option<NodeGroup>> {
        Ok(Some(self.0.lock().0.clone()))
    }

    async fn grow(&self, _: &Change) -> Result<()> {
        Ok(())
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.0.lock().1.extend(change.members.clone());
        Ok(())
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.remove(change).await
    }

    fn alias_of(&self, annotations: &BTreeMap<String, String>) -> Option<String> {
        annotations.get("member").cloned()
    }

    fn pacing() -> Pacing {
        Pacing::immediate()
    }
}

async fn start(entry: &str, edit: impl FnOnce(&mut NodeGroup)) -> Autoscaler<Scripted> {
    let config = format!("cluster: demo\nnodeGroups: [{entry}]");
    let mut autoscaler = Autoscaler::<Scripted>::node_groups(&config).await.unwrap();
    edit(&mut autoscaler.cloud().0.lock().0);
    autoscaler.restart().await.unwrap();
    autoscaler
}

fn node(provider_id: &str, claim: &str) -> pb::ExternalGrpcNode {
    pb::ExternalGrpcNode {
        provider_id: provider_id.to_owned(),
        annotations: [("member".to_owned(), claim.to_owned())].into(),
        ..Default::default()
    }
}

async fn delete(
    autoscaler: &Autoscaler<Scripted>,
    nodes: &[pb::ExternalGrpcNode],
) -> Result<Vec<String>, Status> {
    let request = pb::NodeGroupDeleteNodesRequest {
        id: WEB.to_owned(),
        nodes: nodes.to_vec(),
    };
    autoscaler.grpc().node_group_delete_nodes(request).await?;
    Ok(autoscaler.cloud().0.lock().1.clone())
}

#[tokio::test(start_paused = true)]
async fn an_entry_names_a_group_by_the_clouds_id_and_may_name_its_type() {
    let label = async |entry| {
        let template = start(entry, |_| {}).await.template(WEB).await.unwrap();
        let mut labels = template.metadata.unwrap().labels;
        labels.remove("node.kubernetes.io/instance-type")
    };
    assert_eq!(label("").await, None);
    let entry = "{id: Pool/prod/web, maxSize: 9, instanceType: small}";
    assert_eq!(label(entry).await.unwrap(), "small");
}

#[tokio::test(start_paused = true)]
async fn an_alias_leads_to_the_group_but_never_deletes_a_running_member() {
    let autoscaler = start("", |_| {}).await;
    for alias in ["pending-1", "vm://2"] {
        assert_eq!(autoscaler.group_of(alias).await.unwrap().unwrap(), WEB);
    }
    let nodes = ["pending-1", "vm://2", "pending-2"].map(|id| node(id, ""));
    assert_eq!(delete(&autoscaler, &nodes).await.unwrap(), ["pending-2"]);
    assert_eq!(autoscaler.target(WEB).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_runs_under_a_new_id_by_the_time_of_the_write_is_spared() {
    let autoscaler = start("", |_| {}).await;
    autoscaler.cloud().0.lock().0.members[1] = member("vm://2", State::Running, "pending-2");
    let removed = delete(&autoscaler, &[node("pending-2", "")]).await;
    assert!(removed.unwrap().is_empty());
    assert_eq!(autoscaler.target(WEB).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn annotations_identify_a_node_unless_its_provider_id_contradicts_them() {
    let autoscaler = start("", |_| {}).await;
    let impostor = delete(&autoscaler, &[node("vm://other", "pending-1")]).await;
    assert_eq!(impostor.unwrap_err().code(), Code::NotFound);
    let nodes = [node("", "pending-1"), node("vm://new", "pending-2")];
    let removed = delete(&autoscaler, &nodes).await.unwrap();
    assert_eq!(removed, ["pending-2", "vm://1"]);
}

#[tokio::test(start_paused = true)]
async fn a_hold_raises_even_an_entrys_minimum_and_lets_the_group_grow() {
    let hold = |group: &mut NodeGroup| group.hold = Some("it is rolling".to_owned());
    let autoscaler = start("{id: Pool/prod/web, maxSize: 9}", hold).await;
    let group = &autoscaler.groups().await.unwrap()[0];
    assert_eq!((group.min_size, group.max_size), (2, 9));
    autoscaler.increase(WEB, 1).await.unwrap();
    let refusal = delete(&autoscaler, &[node("vm://1", "")]).await;
    assert!(refusal.unwrap_err().message().contains("it is rolling"));
}

#[tokio::test(start_paused = true)]
async fn an_entry_overrides_the_clouds_options_one_by_one() {
    let entry = "{id: Pool/prod/web, maxSize: 9, options: {scaleDownUtilizationThreshold: 0.2}}";
    let autoscaler = start(entry, |group| {
        group.options.scale_down_utilization_threshold = Some(0.9);
        group.options.scale_down_unneeded_time = Some(Duration::from_secs(7));
    })
    .await;
    let minute = Duration::from_secs(60).try_into().ok();
    let request = pb::NodeGroupAutoscalingOptionsRequest {
        id: WEB.to_owned(),
        defaults: Some(pb::NodeGroupAutoscalingOptions {
            scale_down_unready_duration: minute,
            max_node_provision_duration: minute,
            ..Default::default()
        }),
    };
    let answer = autoscaler.grpc().node_group_get_options(request).await;
    let options = answer
        .unwrap()
        .into_inner()
        .node_group_autoscaling_options
        .unwrap();
    assert_eq!(options.scale_down_utilization_threshold, 0.2);
    assert_eq!(options.scale_down_unneeded_duration.unwrap().seconds, 7);
}

#[tokio::test(start_paused = true)]
async fn a_discovered_group_with_members_outlives_a_bad_template() {
    let spoil = |group: &mut NodeGroup| drop(group.labels.insert("a b".into(), "c".into()));
    let autoscaler = start("", spoil).await;
    assert_eq!(autoscaler.target(WEB).await.unwrap(), 2);
    let template = autoscaler.template(WEB).await;
    assert_eq!(template.unwrap_err().code(), Code::Unimplemented);
}
