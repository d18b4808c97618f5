//! Nova's servers, behind the kit's `Machines` trait.

use std::sync::Arc;

use scalewright::{
    Constraints, Context, Error, ErrorKind, Image, InstanceType, Launch, Machine, Machines, Marks,
    ProviderId, Result, State,
};

use crate::{
    Parameters, Settings,
    api::{Client, is_uuid},
    auth::Keystone,
    catalog::{architecture, instance_type},
    errors::launch_error,
    model::Server,
    order::{self, References},
};

/// The same form as OpenStack's cloud controller manager uses.
const SCHEME: &str = "openstack://";
/// Where cloud-init puts the server's UUID, from the metadata service or from a config drive.
const ID_FILE: &str = "/var/lib/cloud/data/instance-id";

/// One cluster's servers in one project and region.
#[derive(Debug)]
pub struct OpenStack {
    client: Client,
    settings: Settings,
    cluster_mark: Marks,
}

impl Machines for OpenStack {
    /// Cinder's storage driver pins each volume to its zone with this label.
    const ZONE_LABELS: &[&str] = &["topology.cinder.csi.openstack.org/zone"];
    /// Nova's limit is on the Base64.
    const MAX_USER_DATA: usize = 65_535 / 4 * 3;

    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        let keystone = Arc::new(Keystone::new(settings.clone(), context)?);
        Ok(Self {
            client: Client { keystone },
            settings,
            cluster_mark: Marks::of_cluster(context.cluster()),
        })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let (flavors, zones) = (self.client.flavors().await?, self.client.zones().await?);
        let session = self.client.keystone.session().await?;
        let region = session.region()?;
        Ok(flavors
            .iter()
            .map(|it| instance_type(it, &zones, region))
            .collect())
    }

    // ANCHOR: adjust-type
    fn adjust_type(parameters: &Parameters, sold: &mut InstanceType) {
        if let Some(volume) = &parameters.boot_volume {
            Image::Ubuntu.add_disk(sold, volume.gibibytes.get());
        }
    }
    // ANCHOR_END: adjust-type

    async fn constraints(&self, parameters: &Parameters) -> Result<Constraints> {
        let image = References::look_up(&self.client, parameters).await?.image;
        let unpacked = image.virtual_size.unwrap_or_default().div_ceil(1 << 30);
        let unpacked = u32::try_from(unpacked).unwrap_or(u32::MAX);
        let mut constraints = Constraints::default();
        // At least one, which rules out the flavors that have no disk.
        constraints.disk_gibibytes = image.min_disk.max(unpacked).max(1);
        constraints.architecture = image
            .architecture
            .as_deref()
            .and_then(architecture)
            .map(Into::into);
        Ok(constraints)
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let (prefix, mut machines) = (self.id_prefix().await?, Vec::new());
        for mut server in self.client.servers().await? {
            let has = |(key, value)| {
                server
                    .metadata
                    .get::<str>(key)
                    .is_some_and(|it| it == value)
            };
            if !self.cluster_mark.pairs().all(has) {
                continue;
            }
            // A list leaves out the fault of a server that never found a host.
            if has_failed(&server)
                && server.fault.is_none()
                && let Ok(Some(whole)) = self.client.server(&server.id).await
            {
                server = whole;
            }
            machines.extend(describe(server, &prefix));
        }
        Ok(machines)
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let prefix = self.id_prefix().await?;
        let server = self.client.server(server_id(id, &prefix)?).await?;
        Ok(server.and_then(|server| describe(server, &prefix)))
    }

    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        let prefix = self.id_prefix().await?;
        let own_id = match self.settings.cloud_controller_manager {
            true => ProviderId::from_cloud_controller(),
            false => ProviderId::from_file(&prefix, ID_FILE),
        };
        let order = order::write(&self.client, launch, launch.user_data(own_id).await?).await?;
        let server = self.client.create(&order).await?;
        Ok(launch.machine(format!("{prefix}{}", server.id)))
    }

    fn sample_provider_id() -> ProviderId {
        ProviderId::from_file(format!("{SCHEME}/"), ID_FILE)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let prefix = self.id_prefix().await?;
        self.client.delete(server_id(&machine.id, &prefix)?).await
    }

    async fn account(&self) -> Result<Option<String>> {
        let session = self.client.keystone.session().await?;
        Ok(Some(format!("{}/{}", session.region()?, session.project())))
    }
}

impl OpenStack {
    async fn id_prefix(&self) -> Result<String> {
        let session = self.client.keystone.session().await?;
        let region = if self.settings.regional_ids {
            session.region()?
        } else {
            ""
        };
        Ok(format!("{SCHEME}{region}/"))
    }
}

/// A server that has run can end in `ERROR` too, and may still have pods.
fn has_failed(server: &Server) -> bool {
    server.status == "ERROR" && server.launched_at.is_none()
}

fn describe(server: Server, prefix: &str) -> Option<Machine> {
    let state = match (server.status.as_str(), &server.fault) {
        ("DELETED" | "SOFT_DELETED", _) => return None,
        _ if server
            .task
            .as_deref()
            .is_some_and(|it| it.ends_with("deleting")) =>
        {
            State::Deleting
        }
        (_, Some(fault)) if has_failed(&server) => {
            State::Failed(launch_error(&fault.message, ErrorKind::Other))
        }
        // Nova records the fault a moment after the status, and only the fault shows a full zone.
        _ if has_failed(&server) => State::Creating,
        ("BUILD", _) => State::Creating,
        ("ACTIVE" | "MIGRATING" | "PASSWORD" | "VERIFY_RESIZE", _) => State::Running,
        // A server in a state that we have never heard of still exists.
        _ => State::Stopped,
    };
    let (id, marks) = (
        format!("{prefix}{}", server.id),
        Marks::from_pairs(server.metadata),
    );
    Some(Machine::new(id, server.name, state, marks))
}

fn server_id<'a>(id: &'a str, prefix: &str) -> Result<&'a str> {
    let uuid = id.strip_prefix(prefix).filter(|it| is_uuid(it));
    uuid.ok_or_else(|| Error::invalid(format!("{id:?} is not {prefix} and a UUID")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn state(status: &str, launched_at: Value, fault: Value) -> Option<State> {
        let server = json!({
            "id": "1", "name": "web", "metadata": {},
            "status": status, "OS-SRV-USG:launched_at": launched_at, "fault": fault,
        });
        describe(from_value(server).unwrap(), SCHEME).map(|machine| machine.state)
    }

    #[test]
    fn only_a_server_that_never_ran_has_failed() {
        let fault = json!({"message": "No valid host was found."});
        let full = Error::new(ErrorKind::OutOfStock, "No valid host was found.");
        assert_eq!(
            state("ERROR", json!(null), fault.clone()),
            Some(State::Failed(full))
        );
        assert_eq!(
            state("ERROR", json!("2026-01-01"), fault),
            Some(State::Stopped)
        );
        assert_eq!(
            state("ERROR", json!(null), json!(null)),
            Some(State::Creating)
        );
        assert_eq!(
            state("INVENTED_LATER", json!(null), json!(null)),
            Some(State::Stopped)
        );
        assert_eq!(state("SOFT_DELETED", json!(null), json!(null)), None);
    }

    #[test]
    fn a_server_has_only_one_id() {
        let (prefix, uuid) = (format!("{SCHEME}/"), "0a1b2c3d-0000-4000-8000-00000000000f");
        assert_eq!(server_id(&format!("{prefix}{uuid}"), &prefix), Ok(uuid));
        for other in [
            "detail",
            "",
            &uuid.to_uppercase(),
            &format!("{uuid}/action"),
        ] {
            assert!(
                server_id(&format!("{prefix}{other}"), &prefix).is_err(),
                "{other}"
            );
        }
        assert!(server_id(&format!("{SCHEME}RegionTwo/{uuid}"), &prefix).is_err());
    }
}
