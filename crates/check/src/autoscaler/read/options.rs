//! Per-group options. Two sets of defaults, with no value in common, show which fields a provider
//! copies, which it overrides, and which it mixes up.

use scalewright_proto::{externalgrpc::NodeGroupAutoscalingOptions as Options, kubernetes};

use super::{Generation, Spoken};
use crate::{Releases, autoscaler::session::Session, findings::Findings, rpc::Failure, rules::*};

/// Two thresholds, then three times in seconds.
type Values = [f64; 5];
const NAMES: [&str; 5] = [
    "utilization threshold",
    "GPU utilization threshold",
    "unneeded time",
    "unready time",
    "provision time",
];
const PROVISION_TIME: usize = 4;
const FIRST: Values = [0.41, 0.43, 611.0, 1213.0, 917.0];
const SECOND: Values = [0.57, 0.59, 677.0, 1279.0, 983.0];

/// A request that a server of either generation can read.
pub fn usual_defaults() -> Options {
    encode(FIRST, &Generation::BOTH)
}

pub async fn check(session: &mut Session, group: &str, spoken: &mut Spoken) {
    let sent = format!("NodeGroupGetOptions({group:?})");
    let first = match session.client.options(group, usual_defaults()).await {
        Ok(Some(first)) => first,
        Ok(None) => {
            session.findings.tested(OPTIONS_1);
            return session.findings.tested(OPTIONS_2);
        }
        Err(failure) => return judge_failure(session, group, &failure).await,
    };
    let second = session
        .client
        .options(group, encode(SECOND, &Generation::BOTH))
        .await;
    let Some(Some(second)) = session.expect(OPTIONS_1, second).await else {
        return;
    };
    let (Some(values), Some(other_values)) = (read_either(&first), read_either(&second)) else {
        return session.findings.broken(
            OPTIONS_1,
            &sent,
            "options that lack the unneeded, unready or provision time",
        );
    };
    if !check_values(&mut session.findings, &sent, values, other_values) {
        return session.findings.note(OPTIONS_2, "fix OPTIONS-1 first");
    }
    session.findings.tested(OPTIONS_2);
    let sets_a_switch = first.zero_or_max_node_scaling || first.ignore_daemon_sets_utilization;
    if values == FIRST
        && other_values == SECOND
        && !sets_a_switch
        && !overrides_a_switch(session, group).await
    {
        session
            .findings
            .broken(OPTIONS_2, &sent, "the defaults, unchanged");
    }
    for generation in Generation::BOTH {
        check_generation(session, group, generation, &first, spoken).await;
    }
    check_old_releases(session, group, &sent).await;
}

async fn judge_failure(session: &mut Session, group: &str, failure: &Failure) {
    if failure.is_unimplemented() {
        session.findings.broken_for(
            Releases::BEFORE_1_29,
            ERR_1,
            &failure.sent,
            "error Unimplemented",
        );
        for rule in [OPTIONS_1, OPTIONS_2] {
            session
                .findings
                .note(rule, "NodeGroupGetOptions is not implemented");
        }
    } else if session.is_fair(group, failure).await {
        session.blame(OPTIONS_1, failure).await;
    }
}

/// Whether the provider turns off a switch that the defaults have on.
async fn overrides_a_switch(session: &Session, group: &str) -> bool {
    let defaults = Options {
        ignore_daemon_sets_utilization: true,
        zero_or_max_node_scaling: true,
        ..usual_defaults()
    };
    let answer = session.client.options(group, defaults).await.ok().flatten();
    // Both off is what a server built before these fields existed would say.
    answer.is_some_and(|options| {
        options.ignore_daemon_sets_utilization != options.zero_or_max_node_scaling
    })
}

/// Returns whether the values are sound.
fn check_values(findings: &mut Findings, sent: &str, first: Values, second: Values) -> bool {
    let mut problems = Vec::new();
    for (field, name) in NAMES.iter().enumerate() {
        let copied_from = (0..NAMES.len())
            .find(|source| first[field] == FIRST[*source] && second[field] == SECOND[*source]);
        if let Some(source) = copied_from.filter(|source| *source != field) {
            problems.push(format!("the default {} as the {name}", NAMES[source]));
        } else if !first[field].is_finite()
            || first[field] < 0.0
            || (field == PROVISION_TIME && first[field] < 1.0)
        {
            problems.push(format!("{} as the {name}", first[field]));
        }
    }
    let zeros: Vec<_> = NAMES
        .into_iter()
        .zip(first)
        .filter(|(_, value)| *value == 0.0)
        .map(|(name, _)| name)
        .collect();
    if !problems.is_empty() {
        findings.broken(OPTIONS_1, sent, problems.join(", and "));
    } else if zeros.len() > 1 {
        // One zero is a likely override. Several are more likely fields that nobody filled.
        findings.suspect(
            OPTIONS_1,
            sent,
            format!("zero for each of: {}", zeros.join(", ")),
        );
    }
    problems.is_empty()
}

async fn check_generation(
    session: &mut Session,
    group: &str,
    generation: Generation,
    answer: &Options,
    spoken: &mut Spoken,
) {
    let name = generation.name();
    let sent = format!("NodeGroupGetOptions({group:?})");
    session.findings.tested(WIRE_1);
    session.findings.tested(WIRE_2);
    let Some(values) = read(answer, generation) else {
        return generation.report_unserved(
            &mut session.findings,
            &sent,
            &format!("options without the {name} time fields"),
        );
    };
    spoken.add(generation);
    if Some(values) != read_either(answer) {
        return session.findings.broken(
            WIRE_2,
            &sent,
            "different times in the old and the new fields",
        );
    }
    let got = match session
        .client
        .options(group, encode(FIRST, &[generation]))
        .await
    {
        Ok(alone) if alone.is_some_and(|alone| read(&alone, generation) == Some(values)) => return,
        Ok(None) => {
            // The autoscaler falls back on its flags, so only the override is lost.
            return session.findings.broken(
                WIRE_2,
                format!("{sent} with only the {name} fields"),
                "no options",
            );
        }
        Ok(Some(_)) => "other times than with both".to_owned(),
        Err(failure) if failure.is_refusal() => failure.to_string(),
        Err(failure) => return session.blame(WIRE_2, &failure).await,
    };
    generation.report_unserved(
        &mut session.findings,
        &format!("{sent} with only the {name} fields"),
        &got,
    );
}

/// Requests before 1.29 have no provision time. That crashes some servers, so it is sent only when
/// such a release is being judged.
async fn check_old_releases(session: &mut Session, group: &str, sent: &str) {
    let harmed = Releases::HARMED_BY_OPTIONS;
    let Some(release) = session.findings.policy.release else {
        let got =
            "options, which must be withheld from these; --autoscaler-version 1.28 tests that";
        return session.findings.broken_for(harmed, OPTIONS_1, sent, got);
    };
    if Releases::BEFORE_1_29.contains(release) && !session.findings.is_broken(WIRE_1) {
        let defaults = Options {
            max_node_provision_time: None,
            ..encode(FIRST, &[Generation::Old])
        };
        let answer = session.client.options(group, defaults).await;
        if let Some(Some(_)) = session.expect(OPTIONS_1, answer).await {
            let got = "options, whose provision time this release reads as zero";
            session.findings.broken_for(
                harmed,
                OPTIONS_1,
                &format!("{sent} with no provision time"),
                got,
            );
        }
    }
}

fn encode(values: Values, generations: &[Generation]) -> Options {
    let [threshold, gpu_threshold, unneeded, unready, provision] = values;
    let old = |seconds: f64| {
        generations
            .contains(&Generation::Old)
            .then_some(kubernetes::Duration {
                duration: (seconds * 1e9) as i64,
            })
    };
    let new = |seconds: f64| {
        generations
            .contains(&Generation::New)
            .then_some(prost_types::Duration {
                seconds: seconds as i64,
                nanos: 0,
            })
    };
    Options {
        scale_down_utilization_threshold: threshold,
        scale_down_gpu_utilization_threshold: gpu_threshold,
        scale_down_unneeded_time: old(unneeded),
        scale_down_unready_time: old(unready),
        max_node_provision_time: old(provision),
        scale_down_unneeded_duration: new(unneeded),
        scale_down_unready_duration: new(unready),
        max_node_provision_duration: new(provision),
        ..Options::default()
    }
}

fn times(options: &Options, generation: Generation) -> [Option<f64>; 3] {
    let seconds = |nanos: i128| nanos as f64 / 1e9;
    match generation {
        Generation::Old => [
            options.scale_down_unneeded_time,
            options.scale_down_unready_time,
            options.max_node_provision_time,
        ]
        .map(|time| Some(seconds(time?.duration.into()))),
        Generation::New => [
            options.scale_down_unneeded_duration,
            options.scale_down_unready_duration,
            options.max_node_provision_duration,
        ]
        .map(|time| {
            time.map(|time| {
                seconds(i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos))
            })
        }),
    }
}

fn read(options: &Options, generation: Generation) -> Option<Values> {
    with_thresholds(options, times(options, generation))
}

/// Reads as 1.34.2 does: each new field, or else its old one.
fn read_either(options: &Options) -> Option<Values> {
    let [old, new] = Generation::BOTH.map(|generation| times(options, generation));
    with_thresholds(
        options,
        std::array::from_fn(|field| new[field].or(old[field])),
    )
}

fn with_thresholds(
    options: &Options,
    [unneeded, unready, provision]: [Option<f64>; 3],
) -> Option<Values> {
    Some([
        options.scale_down_utilization_threshold,
        options.scale_down_gpu_utilization_threshold,
        unneeded?,
        unready?,
        provision?,
    ])
}
