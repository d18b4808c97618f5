//! The tutorial's first `src/main.rs`: the least that a provider can be.

// ANCHOR: imports
use std::process::ExitCode;

use scalewright::{
    Context, InstanceType, Launch, Machine, Machines, NoParameters, Provider, Result, State,
};
use tokio::sync::Mutex;
// ANCHOR_END: imports

// ANCHOR: provider
/// A cloud that is only a list in memory.
pub struct Acme(Mutex<Vec<Machine>>);

impl Machines for Acme {
    type Settings = NoParameters;
    type Parameters = NoParameters;

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        Ok(Self(Mutex::default()))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        Ok(Vec::new()) // The configuration file can list the types.
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        Ok(self.0.lock().await.clone())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        Ok(self.0.lock().await.iter().find(|it| it.id == id).cloned())
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        let id = format!("acme://{}", launch.name);
        let machine = Machine::new(id, &launch.name, State::Running, launch.marks.clone());
        self.0.lock().await.push(machine.clone());
        Ok(machine)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.0.lock().await.retain(|it| it.id != machine.id);
        Ok(())
    }
}

fn main() -> ExitCode {
    Provider::machines::<Acme>().run()
}
// ANCHOR_END: provider
