//! The NodeClass that the check poses as, and its wrong and changed forms.

use std::collections::BTreeMap;

use scalewright_proto::karpenter as pb;
use serde_json::{Map, Value};

use crate::Parameters;

const NAME: &str = "scalewright-check";

/// The same JSON in other bytes: keys in reverse order, and spaces.
fn respelt(map: &Map<String, Value>) -> String {
    let entry = |(key, value): (&String, &Value)| {
        let key = Value::from(key.as_str());
        match value {
            Value::Object(inner) => format!("{key} : {}", respelt(inner)),
            other => format!("{key} : {other}"),
        }
    };
    let entries: Vec<_> = map.iter().rev().map(entry).collect();
    format!("{{ {} }}", entries.join(" , "))
}

/// What the operator gave.
#[derive(Default)]
pub struct ClassSettings {
    pub parameters: Parameters,
    pub changed: Option<Parameters>,
    pub invalid: Option<Parameters>,
    pub credentials: BTreeMap<String, Vec<u8>>,
    /// Values that replace some of those, and that only the cloud can tell are wrong.
    pub wrong_credentials: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone)]
pub struct Class {
    pub message: pb::Class,
    /// How it differs from the good class, for a report.
    pub difference: &'static str,
}

pub struct Classes {
    pub good: Class,
    pub respelt: Class,
    pub changed: Option<Class>,
    pub invalid: Class,
    /// Whether `invalid` is known to be, and not only likely to be.
    pub is_surely_invalid: bool,
    pub wrong_credentials: Class,
    /// Whether they are made up, so that a provider may refuse them without asking its cloud.
    pub are_credentials_made_up: bool,
    pub other_cluster: Class,
}

impl Classes {
    pub fn new(settings: &ClassSettings) -> Self {
        let has_secret = !settings.credentials.is_empty();
        let good = pb::Class {
            cluster_uid: random_uid(),
            name: NAME.into(),
            parameters: settings.parameters.to_json(),
            credentials: has_secret.then(|| secret(settings.credentials.clone())),
        };
        let with = |difference, change: &dyn Fn(&mut pb::Class)| {
            let mut message = good.clone();
            change(&mut message);
            Class {
                message,
                difference,
            }
        };
        let invalid = settings.invalid.as_ref().map_or_else(
            || r#"{"scalewrightCheckNoSuchKey":true}"#.to_owned(),
            Parameters::to_json,
        );
        Self {
            good: with("", &|_| {}),
            respelt: with("the same parameters in another order", &|class| {
                class.parameters = respelt(settings.parameters.as_map());
            }),
            changed: settings.changed.as_ref().map(|changed| {
                with("changed parameters", &|class| {
                    class.parameters = changed.to_json();
                })
            }),
            invalid: with("invalid parameters", &|class| {
                class.parameters = invalid.clone();
            }),
            is_surely_invalid: settings.invalid.is_some(),
            wrong_credentials: with("wrong credentials", &|class| {
                class.credentials = Some(wrong_secret(settings));
            }),
            are_credentials_made_up: settings.wrong_credentials.is_empty(),
            other_cluster: with("another cluster's UID", &|class| {
                class.cluster_uid = random_uid();
            }),
        }
    }

    pub fn has_secret(&self) -> bool {
        self.good.message.credentials.is_some()
    }

    pub fn cluster_uid(&self) -> &str {
        &self.good.message.cluster_uid
    }
}

fn secret(data: BTreeMap<String, Vec<u8>>) -> pb::Credentials {
    pb::Credentials {
        data,
        version: random_uid(),
    }
}

fn wrong_secret(settings: &ClassSettings) -> pb::Credentials {
    if settings.wrong_credentials.is_empty() {
        return made_up_secret(&settings.credentials);
    }
    let mut data = settings.credentials.clone();
    data.extend(settings.wrong_credentials.clone());
    secret(data)
}

/// Every value is wrong, so no real user is locked out. Read as a host, it resolves nowhere.
fn made_up_secret(right: &BTreeMap<String, Vec<u8>>) -> pb::Credentials {
    let value = format!("wrong-{:016x}.invalid", fastrand::u64(..)).into_bytes();
    let mut keys: Vec<_> = right.keys().cloned().collect();
    if keys.is_empty() {
        keys.push("token".into());
    }
    secret(keys.into_iter().map(|key| (key, value.clone())).collect())
}

/// In the form of Kubernetes' own.
pub fn random_uid() -> String {
    let digits = |count| (0..count).map(|_| fastrand::digit(16)).collect::<String>();
    [8, 4, 4, 4, 12].map(digits).join("-")
}
