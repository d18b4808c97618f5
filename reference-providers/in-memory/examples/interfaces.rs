//! The autoscaler cannot tell which of the kit's two traits is behind the service.

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{
    Change, Context, Member, NoParameters, NodeGroup, NodeGroups, Result, State,
    testing::Autoscaler,
};
use tokio::sync::Mutex;

/// A cloud with one group of its own, whose machines run at once.
struct Pool(Mutex<NodeGroup>);

impl NodeGroups for Pool {
    type Settings = NoParameters;

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        Ok(Self(Mutex::new(NodeGroup::new("web", 0, Vec::new()))))
    }

    async fn list(&self, _named: &[String]) -> Result<Vec<NodeGroup>> {
        Ok(vec![self.0.lock().await.clone()])
    }

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        Ok(Some(self.0.lock().await.clone()).filter(|group| group.id == id))
    }

    // Each write sets an absolute target, so a repeat changes nothing.
    async fn grow(&self, change: &Change) -> Result<()> {
        let mut group = self.0.lock().await;
        for n in group.target..change.target {
            let id = format!("pool://{}-{n}", change.token);
            group.members.push(Member::with_machine(id, State::Running));
        }
        group.target = change.target;
        Ok(())
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        let mut group = self.0.lock().await;
        group.members.retain(|m| !change.members.contains(&m.id));
        group.target = change.target;
        Ok(())
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.0.lock().await.target = change.target;
        Ok(())
    }
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

async fn scale<C>(name: &str, autoscaler: Autoscaler<C>) -> Outcome {
    autoscaler.increase("web", 3).await?;
    let grown = autoscaler.target("web").await?;
    let instances = autoscaler.settle("web").await?;

    autoscaler.delete("web", &instances[..1]).await?;
    let shrunk = autoscaler.target("web").await?;
    assert_eq!(autoscaler.settle("web").await?, instances[1..]);

    println!("{name}: target {grown} after the increase, {shrunk} after the delete");
    assert_eq!((grown, shrunk), (3, 2));
    Ok(())
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Outcome {
    let machines = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
    scale("Machines", machines).await?;

    let config = "{cluster: demo, nodeGroups: [{id: web, minSize: 0, maxSize: 20}]}";
    scale("NodeGroups", Autoscaler::<Pool>::node_groups(config).await?).await
}
