//! The kit as a reader would use it: a provider for the fake cloud, over HTTP.

use std::{collections::BTreeMap, process::ExitCode};

use scalewright::{
    Context, Credential, Error, ErrorKind, InstanceType, Launch, Machine, Machines, Marks,
    NoParameters, Provider, Result, Secret, State,
    http::{Api, Rejection},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

const ID_PREFIX: &str = "cloudscale://";

struct FakeCloud(Api);

#[derive(Deserialize)]
struct Settings {
    url: String,
}

#[derive(Deserialize)]
#[serde(from = "Fields")]
struct Server(Machine);

#[derive(Deserialize)]
struct Fields {
    uuid: String,
    name: String,
    status: String,
    tags: BTreeMap<String, String>,
}

impl From<Fields> for Server {
    fn from(server: Fields) -> Self {
        let state = match server.status.as_str() {
            "running" => State::Running,
            _ => State::Creating,
        };
        let id = format!("{ID_PREFIX}{}", server.uuid);
        let marks = Marks::from_pairs(server.tags);
        Self(Machine::new(id, server.name, state, marks))
    }
}

impl Machines for FakeCloud {
    type Settings = Settings;
    type Parameters = NoParameters;

    async fn connect(settings: Settings, _: &Context) -> Result<Self> {
        let token = Credential::fixed(Secret::new("unused"));
        Api::new(&settings.url, token, map_error).map(Self)
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        Ok(Vec::new())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let servers: Vec<Server> = self.0.get("v1/servers").send().await?;
        Ok(servers.into_iter().map(|server| server.0).collect())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let server: Option<Server> = self.0.get(&path_of(id)?).send_optional().await?;
        Ok(server.map(|server| server.0))
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        let order = json!({"name": launch.name, "tags": BTreeMap::from_iter(launch.marks.pairs())});
        let server: Server = self.0.post("v1/servers").json(&order).send().await?;
        Ok(server.0)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let request = self.0.delete(&path_of(&machine.id)?);
        request.send::<IgnoredAny>().await.map(drop)
    }
}

fn path_of(id: &str) -> Result<String> {
    let stranger = || Error::new(ErrorKind::Invalid, format!("{id:?} is not this cloud's"));
    let uuid = id.strip_prefix(ID_PREFIX).ok_or_else(stranger)?;
    Ok(format!("v1/servers/{uuid}"))
}

fn map_error(rejection: &Rejection) -> Error {
    let kind = match rejection.status() {
        404 => ErrorKind::NotFound,
        _ => rejection.usual_kind(),
    };
    Error::new(kind, rejection.to_string())
}

fn main() -> ExitCode {
    Provider::machines::<FakeCloud>().run()
}
