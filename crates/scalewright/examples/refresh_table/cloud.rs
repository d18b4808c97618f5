//! A cloud that the experiment can change behind the kit's back.

use std::sync::Arc;

use parking_lot::Mutex;
use scalewright::{
    Context, Error, ErrorKind, InstanceType, Launch, Machine, Machines, NoParameters, Offering,
    Quantity, Resources, Result, State,
};

const QUOTA: usize = 3;

#[derive(Clone, Default)]
pub struct Cloud(pub Arc<Mutex<Contents>>);

#[derive(Default)]
pub struct Contents {
    pub machines: Vec<Machine>,
    /// Each revision of the catalog has other sizes, prices and GPU models.
    pub revision: u32,
    pub failing: bool,
}

impl Cloud {
    fn with<T>(&self, action: impl FnOnce(&mut Contents) -> T) -> Result<T> {
        let mut contents = self.0.lock();
        if contents.failing {
            return Err(Error::new(ErrorKind::Denied, "the token has expired"));
        }
        Ok(action(&mut contents))
    }
}

impl Machines for Cloud {
    type Settings = NoParameters;
    type Parameters = NoParameters;

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        Ok(Self::default())
    }

    async fn reconnect(&self, _: NoParameters, _: &Context) -> Result<Self> {
        Ok(self.clone())
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let scale = self.with(|contents| contents.revision + 1)?;
        let resources = Resources::new()
            .with("cpu", Quantity::whole(2))
            .with("memory", Quantity::gibibytes(scale.into()));
        let mut small = InstanceType::new("small", resources.clone());
        small.offerings = vec![Offering::new("a").with_price_per_hour(scale.into())];
        let mut gpu = InstanceType::new("gpu", resources.with("amd.com/gpu", Quantity::whole(1)));
        gpu.gpu_model = Some(format!("model-{scale}"));
        Ok(vec![small, gpu])
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        self.with(|contents| contents.machines.clone())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.with(|contents| contents.machines.iter().find(|m| m.id == id).cloned())
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        // GPU machines never finish booting, so there is always a launch that can still fail.
        let state = match launch.instance_type.as_str() {
            "gpu" => State::Creating,
            _ => State::Running,
        };
        self.with(|contents| {
            if contents.machines.len() >= QUOTA {
                return Err(Error::new(ErrorKind::QuotaExceeded, "over quota"));
            }
            let id = format!("test://{}", contents.machines.len() + 1);
            let machine = Machine::new(id, &launch.name, state, launch.marks.clone());
            contents.machines.push(machine.clone());
            Ok(machine)
        })?
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.with(|contents| contents.machines.retain(|other| other.id != machine.id))
    }
}
