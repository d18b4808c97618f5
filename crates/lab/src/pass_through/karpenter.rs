//! Karpenter's calls: what the lab learns from them, and how they read in a few words.
//!
//! No summary touches a class's credentials.

use scalewright_client::text::{count, printable};
use scalewright_proto::karpenter::*;

use super::summary::{decode, list, or_else, say};
use crate::state::State;
use crate::timeline::Recorder;

const SERVICE: &str = "/scalewright.karpenter.v1.Provider/";

pub fn serves(path: &str) -> bool {
    path.starts_with(SERVICE)
}

pub fn learn(method: &str, body: &[u8], state: &mut State, recorder: &Recorder) {
    let Some(class) = class_in(method, body) else {
        return;
    };
    state.refreshed = true;
    recorder.learn_secrets(&class);
    if matches!(method, "Create" | "Delete") {
        state.karpenter.note_write();
    }
    if method == "Create" {
        let claim = decode(body).and_then(|request: CreateRequest| request.claim);
        state.karpenter.launch(claim.unwrap_or_default());
        state.karpenter.watch(class);
    } else {
        state.karpenter.update(class);
    }
}

/// The bridge may come on another owner's machine before the lab does, and take it for an orphan.
pub fn halt_on_strangers(method: &str, body: &[u8], state: &mut State) {
    if method != "Delete" {
        return;
    }
    let request: DeleteRequest = decode(body).unwrap_or_default();
    if !state.karpenter.has_launched(&request.claim_uid) {
        let reason = crate::karpenter::foreign_machine_message(&printable(&request.provider_id));
        state.halted.get_or_insert(reason);
    }
}

pub fn request(method: &str, body: &[u8]) -> String {
    match method {
        "Create" => say(body, |request: CreateRequest| {
            request.claim.unwrap_or_default().name
        }),
        "Get" => say(body, |request: GetRequest| request.provider_id),
        "Delete" => say(body, |request: DeleteRequest| request.provider_id),
        "Reboot" => say(body, |request: RebootRequest| request.provider_id),
        "CheckDrift" => say(body, |request: CheckDriftRequest| request.provider_id),
        _ => class_in(method, body).unwrap_or_default().name,
    }
}

/// The failure in a reply whose gRPC status is OK. Every reply has it in the same field.
pub fn error(body: &[u8]) -> Option<Error> {
    decode::<WithError>(body)?.error
}

/// The error's reason, unless it only repeats the kind, and its message.
pub fn cause(error: &Error) -> String {
    if error.reason.is_empty() || error.reason == format!("{:?}", error.kind()) {
        return error.message.clone();
    }
    format!("{}: {}", error.reason, error.message)
}

pub fn answer(method: &str, body: &[u8]) -> String {
    match method {
        "Handshake" => say(body, |answer: HandshakeResponse| {
            format!("{}, version {}", answer.name, answer.version)
        }),
        "ValidateClass" => "ready".to_owned(),
        "GetCatalog" => say(body, catalog),
        "Create" => say(body, |answer: CreateResponse| {
            or_else(answer.machine.unwrap_or_default().provider_id, "no machine")
        }),
        "Get" => say(body, |answer: GetResponse| {
            format!("{:?}", answer.machine.unwrap_or_default().state()).to_lowercase()
        }),
        "List" => say(body, |answer: ListResponse| {
            let ids = answer.machines.into_iter().map(|each| each.provider_id);
            // A provider may list in any order, which is no news.
            let ids = list(ids.collect::<std::collections::BTreeSet<_>>());
            match answer.gap.as_str() {
                "" => ids,
                _ => format!("{ids}, and a gap"),
            }
        }),
        "CheckDrift" => say(body, |answer: CheckDriftResponse| {
            or_else(answer.reason, "no drift")
        }),
        _ => String::new(),
    }
}

fn catalog(answer: GetCatalogResponse) -> String {
    if answer.unchanged {
        return "unchanged".to_owned();
    }
    let types = &answer.instance_types;
    let offerings = || types.iter().flat_map(|each| &each.offerings);
    format!(
        "{}, {} of {} available",
        count(types.len(), "type"),
        offerings().filter(|each| each.available).count(),
        count(offerings().count(), "offering"),
    )
}

/// Every request but Handshake has it in the same field.
fn class_in(method: &str, body: &[u8]) -> Option<Class> {
    if method == "Handshake" {
        return None;
    }
    decode::<WithClass>(body)?.class
}

#[derive(prost::Message)]
struct WithClass {
    #[prost(message, optional, tag = "1")]
    class: Option<Class>,
}

#[derive(prost::Message)]
struct WithError {
    #[prost(message, optional, tag = "1")]
    error: Option<Error>,
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn the_class_is_read_whatever_else_a_request_holds() {
        let class = Some(Class {
            name: "lab".to_owned(),
            ..Default::default()
        });
        let create = CreateRequest {
            class: class.clone(),
            claim: Some(Claim::default()),
        };
        let list = ListRequest {
            class: class.clone(),
            allow_gap: true,
        };
        for (method, message) in [
            ("Create", create.encode_to_vec()),
            ("List", list.encode_to_vec()),
        ] {
            let header = [0, 0, 0, 0, message.len() as u8];
            assert_eq!(class_in(method, &[&header[..], &message].concat()), class);
        }
    }
}
