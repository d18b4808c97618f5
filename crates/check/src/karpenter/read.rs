//! The probes that change nothing.

use std::time::{Duration, Instant};

use scalewright_proto::karpenter::{self as pb, error::Kind, provider_server::SERVICE_NAME};

use super::{
    aliases::Aliases,
    calls::{self, Problem, VERSION},
    catalog::Catalog,
    class::Class,
    session::Session,
};
use crate::{
    Error,
    autoscaler::read::server::{QUICK_ENOUGH, SLOW, SLOW_ENOUGH},
    rules::*,
};

/// What the mutating probes build on.
pub struct Known {
    pub catalog: Catalog,
    pub aliases: Aliases,
    /// The classes that ValidateClass refused, and that Create must refuse too.
    pub refused: Vec<Class>,
}

pub async fn run(session: &mut Session, start_up: Duration) -> Result<Known, Error> {
    let classes = session.classes.clone();
    let handshake = shake_hands(session, start_up).await?;
    let aliases = Aliases::of(&handshake);
    let mut declared = handshake.label_keys;
    declared.extend(aliases.keys().cloned());
    for class in [&classes.good].into_iter().chain(&classes.changed) {
        require_ready(session, class, start_up).await?;
    }
    let catalog = first_catalog(session, start_up).await?;
    catalog.check(&mut session.findings, &declared);
    aliases.check(&mut session.findings, &catalog);
    check_catalog_again(session, &catalog).await;
    check_speed(session, &catalog).await;
    let refused = check_bad_classes(session).await;
    if let Ok(list) = session.ask(&classes.good.list()).await
        && let Some(machine) = list.machines.first()
    {
        let sent = "List(), for a cluster that has never launched a machine";
        let got = format!("{:?}", machine.provider_id);
        session.findings.broken(KARP_LIST_3, sent, got);
    }
    Ok(Known {
        catalog,
        aliases,
        refused,
    })
}

async fn shake_hands(
    session: &mut Session,
    patience: Duration,
) -> Result<pb::HandshakeResponse, Error> {
    let cause = match session
        .insist(&calls::handshake(), session.pace(patience))
        .await
    {
        Ok(reply) if reply.version == VERSION => return Ok(reply),
        Ok(reply) => format!(
            "Handshake offered version {VERSION}, and got {}",
            reply.version
        ),
        Err(problem) if problem.is_unimplemented() => format!(
            "the server speaks gRPC, but does not serve {SERVICE_NAME}. Is its Karpenter service on? Handshake() got {problem}"
        ),
        Err(Problem::Transport(failure)) if let Some(denial) = failure.as_denied_access() => denial,
        Err(problem) => format!("Handshake() got {problem}"),
    };
    Err(session.cannot_check(cause))
}

async fn require_ready(
    session: &mut Session,
    class: &Class,
    patience: Duration,
) -> Result<(), Error> {
    let call = class.validate();
    let Err(problem) = session.insist(&call, session.pace(patience)).await else {
        return Ok(());
    };
    let hint = match problem.kind() {
        Kind::ClassNotReady if class.difference.is_empty() => {
            ". Describe a class that works, with --class-parameters and --class-secret"
        }
        _ => "",
    };
    Err(session.cannot_check(format!("{} got {problem}{hint}", call.sent)))
}

async fn first_catalog(session: &mut Session, patience: Duration) -> Result<Catalog, Error> {
    let call = session.classes.good.catalog("");
    let cause = match session
        .insist(&call, session.pace(patience))
        .await
        .map(Catalog::from)
    {
        Ok(catalog) if catalog.offers().next().is_some() => return Ok(catalog),
        Ok(_) => "the catalog has no offerings".to_owned(),
        Err(problem) => format!("{} got {problem}", call.sent),
    };
    Err(session.cannot_check(cause))
}

async fn check_catalog_again(session: &mut Session, catalog: &Catalog) {
    let classes = session.classes.clone();
    let call = classes.good.catalog("scalewright-check-no-such-revision");
    if let Ok(reply) = session.ask(&call).await {
        let sent = "GetCatalog(a revision that it never gave)";
        if reply.unchanged {
            session.findings.broken(KARP_TYPES_1, sent, "unchanged");
        } else {
            catalog.check_kept(&reply.into(), &mut session.findings, sent);
        }
    }
    // A public catalog may be served to anyone, but never a part of one.
    let call = classes.wrong_credentials.catalog("");
    if let Ok(reply) = session.ask(&call).await {
        catalog.check_kept(&reply.into(), &mut session.findings, &call.sent);
    }
}

/// Pairs each call with a trivial one, so that neither a busy machine nor a distant one looks
/// like a slow provider.
async fn check_speed(session: &mut Session, catalog: &Catalog) {
    let call = session.classes.good.catalog(&catalog.revision);
    let (mut quick, mut delays) = (0, Vec::new());
    while quick < QUICK_ENOUGH && delays.len() < SLOW_ENOUGH {
        let began = Instant::now();
        let trivial = session.ask(&calls::handshake()).await;
        let round_trip = began.elapsed();
        if let Err(problem) = trivial.and(session.ask(&call).await) {
            let reason = format!("a repeated call got {problem}");
            return session.findings.undecided(KARP_TYPES_5, reason);
        }
        match began.elapsed().saturating_sub(2 * round_trip) {
            delay if delay >= SLOW => delays.push(delay),
            _ => quick += 1,
        }
    }
    session.findings.tested(KARP_TYPES_5);
    if quick < QUICK_ENOUGH {
        delays.sort();
        let median = delays[delays.len() / 2].as_millis();
        let sent = format!(
            "GetCatalog(the known revision), {} times",
            quick + delays.len()
        );
        let got = format!("answers that take about {median} ms longer than Handshake's");
        session.findings.broken(KARP_TYPES_5, sent, got);
    }
}

async fn check_bad_classes(session: &mut Session) -> Vec<Class> {
    let classes = session.classes.clone();
    let mut refused = Vec::new();
    let (invalid, wrong) = (&classes.invalid, &classes.wrong_credentials);
    match validate_bad(session, invalid).await {
        Some(true) => refused.push(invalid.clone()),
        Some(false) if classes.is_surely_invalid => {
            session
                .findings
                .broken(KARP_CLASS_1, invalid.validate().sent, "ready");
        }
        Some(false) => session.findings.note(
            KARP_CLASS_1,
            "it takes parameters that it does not know: give it --invalid-parameters",
        ),
        None => {}
    }
    match validate_bad(session, wrong).await {
        Some(true) => refused.push(wrong.clone()),
        Some(false) if classes.has_secret() => {
            session
                .findings
                .broken(KARP_CLASS_1, wrong.validate().sent, "ready");
        }
        Some(false) => {
            let sent = "ValidateClass(a Secret with a made-up token)";
            let got = "ready, as if it had fallen back on credentials of its own";
            session.findings.suspect(KARP_CLASS_1, sent, got);
        }
        None => {}
    }
    refused
}

/// Whether the class is refused, or `None` if the provider does not say.
async fn validate_bad(session: &mut Session, class: &Class) -> Option<bool> {
    let call = class.validate();
    let mut problems = Vec::new();
    for _ in 0..3 {
        match session.ask(&call).await {
            Ok(_) => return Some(false),
            Err(problem) => problems.push(problem),
        }
    }
    session.compare_repeats(&call.sent, &problems);
    let last = problems.pop()?;
    if last.kind() != Kind::ClassNotReady {
        // That is also what a cloud that is down looks like.
        session
            .findings
            .suspect(KARP_CLASS_1, &call.sent, last.to_string());
        return None;
    }
    session.findings.tested(KARP_CLASS_1);
    Some(true)
}
