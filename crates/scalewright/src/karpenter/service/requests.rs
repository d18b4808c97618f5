//! From the wire to checked values.

use scalewright_proto::karpenter::{self as pb, requirement::Operator};

use crate::{
    Error, ErrorKind, Quantity, Result, Secret, Taint, TaintEffect,
    config::check_mark,
    karpenter::claims::{Claim, Class, Requirement, SecretData, Test},
    model::labels,
    text::excerpt,
};

/// Far more than Karpenter sends. Each is tried against every offering.
const MOST_ITEMS: usize = 1000;
const LONGEST_ID: usize = 1024;

pub(super) fn class(class: Option<pb::Class>) -> Result<Class> {
    let invalid = |problem| Error::new(ErrorKind::Invalid, problem);
    let class = class.ok_or_else(|| invalid("the request has no class".to_owned()))?;
    check_mark(&class.cluster_uid)
        .map_err(|problem| invalid(format!("the cluster's UID: {problem}")))?;
    check_mark(&class.name).map_err(|problem| invalid(format!("the class's name: {problem}")))?;
    let value = |(key, bytes): (String, Vec<u8>)| match crate::yaml::decode(&bytes) {
        Ok(text) => Ok((key, Secret::new(text))),
        Err(_) => Err(invalid(format!(
            "the Secret's key `{}` is not text",
            excerpt(&key)
        ))),
    };
    let secret = |credentials: pb::Credentials| {
        Ok::<_, Error>(SecretData {
            values: credentials
                .data
                .into_iter()
                .map(value)
                .collect::<Result<_>>()?,
            version: credentials.version,
        })
    };
    Ok(Class {
        cluster_uid: class.cluster_uid,
        name: class.name,
        parameters: class.parameters,
        secret: class.credentials.map(secret).transpose()?,
    })
}

pub(super) fn check_machine(id: &str, claim_uid: &str) -> Result<()> {
    let checked = match id.len() {
        // It names no machine, whoever asks.
        0 => Ok(()),
        1..=LONGEST_ID => {
            check_mark(claim_uid).map_err(|problem| format!("the claim's UID: {problem}"))
        }
        _ => Err(format!("a provider ID has at most {LONGEST_ID} bytes")),
    };
    checked.map_err(|problem| Error::new(ErrorKind::Invalid, problem))
}

pub(super) fn operation(id: String) -> Result<String> {
    if (1..=LONGEST_ID).contains(&id.len()) {
        return Ok(id);
    }
    let problem = format!("an operation ID has 1 to {LONGEST_ID} bytes");
    Err(Error::new(ErrorKind::Refused, problem))
}

/// A malformed claim is `Refused`: `Invalid` would blame the class.
pub(super) fn claim(claim: Option<pb::Claim>) -> Result<Claim> {
    let read = claim
        .ok_or_else(|| "it is missing".to_owned())
        .and_then(read_claim);
    read.map_err(|problem| Error::new(ErrorKind::Refused, format!("the claim: {problem}")))
}

fn read_claim(claim: pb::Claim) -> Result<Claim, String> {
    check_mark(&claim.uid)?;
    let counts = [
        claim.labels.len(),
        claim.requirements.len(),
        claim.requests.len(),
        claim.taints.len(),
    ];
    if counts.into_iter().any(|count| count > MOST_ITEMS) {
        return Err(format!(
            "it has over {MOST_ITEMS} labels, requirements, requests or taints"
        ));
    }
    for (key, value) in &claim.labels {
        labels::check_key(key).and_then(|()| labels::check_value(value))?;
    }
    let request = |(name, amount): (String, String)| match amount.parse::<Quantity>() {
        Ok(amount) => Ok((name, amount)),
        Err(error) => Err(format!("the request for `{}`: {error}", excerpt(&name))),
    };
    Ok(Claim {
        uid: claim.uid,
        name: excerpt(&claim.name).escape_default().to_string(),
        labels: claim.labels,
        requirements: claim
            .requirements
            .into_iter()
            .map(requirement)
            .collect::<Result<_, _>>()?,
        requests: claim
            .requests
            .into_iter()
            .map(request)
            .collect::<Result<_, _>>()?,
        taints: claim
            .taints
            .into_iter()
            .map(taint)
            .collect::<Result<_, _>>()?,
    })
}

fn requirement(requirement: pb::Requirement) -> Result<Requirement, String> {
    let (operator, pb::Requirement { key, values, .. }) = (requirement.operator(), requirement);
    let refuse = |problem| format!("the requirement on `{}` {problem}", excerpt(&key));
    let bound = || match values.as_slice() {
        [value] => value.parse().map_err(|_| refuse("needs an integer")),
        _ => Err(refuse("needs exactly one value")),
    };
    let test = match operator {
        Operator::In => Test::In(values.into_iter().collect()),
        Operator::NotIn => Test::NotIn(values.into_iter().collect()),
        Operator::Exists => Test::Exists,
        Operator::DoesNotExist => Test::DoesNotExist,
        Operator::Gt => Test::Gt(bound()?),
        Operator::Lt => Test::Lt(bound()?),
        Operator::Gte => Test::Gte(bound()?),
        Operator::Lte => Test::Lte(bound()?),
        _ => return Err(refuse("has no operator that this provider knows")),
    };
    Ok(Requirement { key, test })
}

fn taint(taint: pb::Taint) -> Result<Taint, String> {
    labels::check_key(&taint.key).and_then(|()| labels::check_value(&taint.value))?;
    let effects = [
        TaintEffect::NoSchedule,
        TaintEffect::PreferNoSchedule,
        TaintEffect::NoExecute,
    ];
    let effect = effects.into_iter().find(|it| it.as_str() == taint.effect);
    let effect =
        effect.ok_or_else(|| format!("the taint `{}` has an unknown effect", taint.key))?;
    Ok(Taint::new(taint.key, taint.value, effect))
}
