//! The server as a whole: its constants, its speed, who may call it, and bad requests.

use std::time::{Duration, Instant};

use scalewright_proto::externalgrpc::NodeGroupAutoscalingOptionsRequest;

use super::{Group, options};
use crate::{
    autoscaler::{
        calls::SERVICE,
        nodes,
        session::{LOOKS, Session},
        view::View,
    },
    rpc::{Client, Failure, Service},
    rules::*,
};

/// More than a look-up in memory takes, and less than a call to a cloud.
pub const SLOW: Duration = Duration::from_millis(20);
/// A burst ends at this many quick answers, or this many slow ones.
pub const QUICK_ENOUGH: usize = 4;
pub const SLOW_ENOUGH: usize = 20;
const UNKNOWN_GROUP: &str = "scalewright-check-no-such-group";
const HEALTH: Service = Service {
    name: "grpc.health.v1.Health",
    largest_answer: 4 << 20,
};
const NOT_SERVING: i32 = 2;

/// Returns the GPU label.
pub async fn check_gpu_calls(session: &mut Session) -> String {
    let mut answers = Vec::new();
    for _ in 0..LOOKS {
        let (label, types) = (
            session.client.gpu_label().await,
            session.client.gpu_types().await,
        );
        let label = session.expect(GPU_1, label).await;
        let types = session.expect(GPU_1, types).await;
        answers.push((label.unwrap_or_default(), types.unwrap_or_default()));
    }
    // A reloaded configuration explains one change.
    answers.dedup();
    if answers.len() > 2 {
        let sent = format!("GPULabel() and GetAvailableGPUTypes(), {LOOKS} times");
        session.findings.broken(GPU_1, sent, format!("{answers:?}"));
    }
    answers.pop().unwrap_or_default().0
}

/// Pairs each call with a trivial one, and complains only if it is the slower nearly every time,
/// so that neither a busy machine nor a distant one looks like a slow provider.
pub async fn check_speed(session: &mut Session, groups: &[Group]) {
    let Some(group) = groups.first() else { return };
    let member = groups
        .iter()
        .flat_map(|group| &group.view)
        .flat_map(View::live)
        .next();
    let node = nodes::stand_in(
        member.map_or(nodes::FOREIGN_ID, |instance| &instance.id),
        false,
    );
    for method in [
        "NodeGroupForNode",
        "NodeGroupTargetSize",
        "NodeGroupGetOptions",
    ] {
        let (mut quick, mut delays) = (0, Vec::new());
        while quick < QUICK_ENOUGH && delays.len() < SLOW_ENOUGH {
            let client = &session.client;
            let began = Instant::now();
            let trivial = client.gpu_label().await;
            let round_trip = began.elapsed();
            let answer = match method {
                "NodeGroupForNode" => client.group_of(&node).await.map(drop),
                "NodeGroupTargetSize" => client.target(group.id()).await.map(drop),
                _ => client
                    .options(group.id(), options::usual_defaults())
                    .await
                    .map(drop),
            };
            match began.elapsed().saturating_sub(2 * round_trip) {
                delay if delay >= SLOW => delays.push(delay),
                _ => quick += 1,
            }
            let mut failures = [trivial.err(), answer.err()].into_iter().flatten();
            if let Some(failure) = failures.find(|failure| !failure.is_refusal()) {
                return session.blame(ERR_2, &failure).await;
            }
        }
        session.findings.tested(WIRE_4);
        if quick < QUICK_ENOUGH {
            delays.sort();
            let median = delays[delays.len() / 2].as_millis();
            let sent = format!("{method}, {} times", quick + delays.len());
            let got = format!("answers that take about {median} ms longer than GPULabel's");
            session.findings.broken(WIRE_4, sent, got);
        }
    }
}

pub async fn check_access(session: &mut Session) {
    if session.findings.stopped.is_some() {
        return;
    }
    session.findings.tested(WIRE_5);
    if session.target.tls().is_none() {
        if !session.peer.on_loopback {
            session.findings.broken(
                WIRE_5,
                "NodeGroups() in plaintext, to an address that is not loopback",
                "the groups",
            );
        }
    } else if let Ok((anonymous, _)) = Client::connect(&session.target.anonymous(), SERVICE).await
        && anonymous.groups().await.is_ok()
    {
        session.findings.broken(
            WIRE_5,
            "NodeGroups() over TLS, with no client certificate",
            "the groups",
        );
    }
}

/// A standby answers reads as the leader does, so nothing else in the report would show it.
pub async fn note_health(session: &mut Session) {
    let Ok(health) = Client::new(&session.target, HEALTH) else {
        return;
    };
    // The request names no service, and the answer's one field is the status.
    if let Ok(NOT_SERVING) = health.call::<i32>("Check", "", ()).await {
        session.findings.note(
            WIRE_3,
            "the provider's gRPC health is NOT_SERVING, so a Service would send this process no \
            calls. It may be a standby that does not hold the Lease: check the one that does",
        );
    }
}

pub async fn check_unknown_group(session: &mut Session) {
    for method in [
        "NodeGroupTargetSize",
        "NodeGroupNodes",
        "NodeGroupTemplateNodeInfo",
    ] {
        match session.client.about::<()>(method, UNKNOWN_GROUP).await {
            Ok(()) => session
                .findings
                .broken(ERR_2, format!("{method}({UNKNOWN_GROUP:?})"), "OK"),
            answer => expect_survival(session, answer).await,
        }
    }
}

/// No autoscaler sends these, and they crash careless servers, so a read-only check does not either.
pub async fn check_missing_fields(session: &mut Session, group: &str) {
    let answer = session.client.call("NodeGroupForNode", "no node", ()).await;
    expect_survival(session, answer).await;
    let request = NodeGroupAutoscalingOptionsRequest {
        id: group.to_owned(),
        defaults: None,
    };
    let answer = session
        .client
        .call(
            "NodeGroupGetOptions",
            &format!("{group:?}, no defaults"),
            request,
        )
        .await;
    expect_survival(session, answer).await;
}

async fn expect_survival(session: &mut Session, answer: Result<(), Failure>) {
    match answer {
        Err(failure) if !failure.is_refusal() => session.blame(ERR_2, &failure).await,
        _ => session.findings.tested(ERR_2),
    }
}
