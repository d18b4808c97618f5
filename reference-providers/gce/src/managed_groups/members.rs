//! The state of a member, from what its group is doing to it and from its VM's status.

use scalewright::{Member, State};

use super::model::ManagedInstance;
use crate::{api::Zone, errors::failure, model::is_stopped};

// ANCHOR: member
pub fn member(zone: Zone, managed: &ManagedInstance) -> Member {
    let id = zone.provider_id(&managed.name);
    let status = managed.instance_status.as_str();
    match managed.current_action.as_str() {
        "DELETING" | "ABANDONING" => Member::with_machine(id, State::Deleting),
        // It has run, and pods may be bound to it. So it is never failed, and never cancelled.
        "RECREATING" => Member::with_machine(id, State::Creating),
        "CREATING" | "CREATING_WITHOUT_RETRIES" => {
            let state = match (status, failure(&managed.last_attempt.errors)) {
                ("RUNNING", _) => State::Running,
                // A VM that could not be placed may show as stopping, or as stopped.
                (_, Some(error)) => State::Failed(error),
                _ => State::Creating,
            };
            match status {
                "" => Member::without_machine(id, state),
                _ => Member::with_machine(id, state),
            }
        }
        _ if is_stopped(status) => Member::with_machine(id, State::Stopped),
        _ => Member::with_machine(id, State::Running),
    }
}
// ANCHOR_END: member
