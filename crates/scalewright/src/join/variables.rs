//! What a template can see.

use minijinja::{Value, context};
use serde_json::Value as Json;

use super::{
    ProviderId, access::Access, escape::Language, fault::Fault, kubelet, provider_id::Lookup,
    template::Template,
};
use crate::{CapacityType, Taint, config::JoinMethod, model::shape::NodeShape};

const LOOKUP: &str = include_str!("templates/lookup.sh.j2");
const SET_KUBE_RESERVED: &str = include_str!("templates/kube-reserved.sh.j2");
const SET_KUBELET_CONFIG: &str = include_str!("templates/kubelet-config.sh.j2");

pub(super) const NAMES: [&str; 25] = [
    "ca_cert",
    "ca_cert_hash",
    "capacity_type",
    "eviction_hard",
    "eviction_thresholds",
    "has_cloud_controller",
    "has_node_ip",
    "instance_type",
    "kube_reserved",
    "labels",
    "max_pods",
    "method",
    "name",
    "node_labels",
    "node_taints",
    "parameters",
    "provider_id",
    "server",
    "set_kube_reserved",
    "set_kubelet_config",
    "set_node_ip",
    "set_provider_id",
    "taints",
    "token",
    "zone",
];

/// The machine that user data is for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub name: &'a str,
    pub instance_type: &'a str,
    pub zone: &'a str,
    pub capacity_type: CapacityType,
    pub shape: &'a NodeShape,
    pub parameters: &'a Json,
}

pub(super) fn render(
    template: &Template,
    method: JoinMethod,
    subject: Subject<'_>,
    id: &ProviderId,
    access: &Access,
) -> Result<String, Fault> {
    let Subject { shape, .. } = subject;
    let kubelet = kubelet::Settings::of(shape);
    let thresholds = kubelet
        .eviction_hard
        .split(',')
        .filter_map(|it| it.split_once('<'));
    let eviction_thresholds = Value::from_pairs(thresholds);
    let node_taints = Value::from_iter(shape.taints.iter().map(taint));
    let address = id.address.as_ref().map(|address| &address.0);

    let sizes = context! {
        cpu => kubelet.reserved_cpu.to_string(),
        memory => kubelet.memory,
        disk => kubelet.disk,
    };
    let settings = context! {
        node_taints => node_taints.clone(),
        eviction_thresholds => eviction_thresholds.clone(),
        max_pods => kubelet.max_pods,
    };
    let codes = [
        lookup("provider_id", "id", "A-Za-z0-9._-", id.lookup.as_ref())?,
        lookup("node_ip", "address", "0-9A-Fa-f.:", address)?,
        code(SET_KUBE_RESERVED, sizes)?,
        code(SET_KUBELET_CONFIG, settings)?,
    ];
    let [
        set_provider_id,
        set_node_ip,
        set_kube_reserved,
        set_kubelet_config,
    ] = codes.clone().map(|code| template.code(code));
    let labels = shape
        .labels
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    let reserved = kubelet
        .reserved
        .iter()
        .map(|(name, amount)| (*name, amount.to_string()));
    let variables = context! {
        name => subject.name,
        instance_type => subject.instance_type,
        zone => subject.zone,
        capacity_type => subject.capacity_type.as_str(),
        parameters => parameter(subject.parameters),
        method => method.as_str(),
        server => access.server.as_deref(),
        token => access.token.as_ref().map(|token| token.expose()),
        ca_cert => access.ca_cert.as_deref(),
        ca_cert_hash => access.ca_cert_hash.as_deref(),
        labels => Value::from_iter(shape.written_labels()),
        taints => Value::from_iter(shape.written_taints()),
        node_labels => Value::from_pairs(labels),
        node_taints,
        max_pods => kubelet.max_pods,
        eviction_hard => kubelet.eviction_hard.as_str(),
        eviction_thresholds,
        kube_reserved => Value::from_pairs(reserved),
        provider_id => id.lookup.as_ref().and_then(Lookup::known),
        has_cloud_controller => id.lookup.is_none(),
        has_node_ip => address.is_some(),
        set_provider_id,
        set_node_ip,
        set_kube_reserved,
        set_kubelet_config,
    };
    template.render(variables, codes.into())
}

fn code(source: &str, variables: Value) -> Result<String, Fault> {
    Template::new(source, Language::Shell)?.render(variables, Vec::new())
}

/// With no lookup, the variable is empty.
fn lookup(
    variable: &str,
    what: &str,
    characters: &str,
    lookup: Option<&Lookup>,
) -> Result<String, Fault> {
    let Lookup {
        prefix,
        url,
        field,
        file,
    } = lookup.cloned().unwrap_or_default();
    let field = Value::from_iter(field);
    code(
        LOOKUP,
        context! { variable, what, characters, prefix, url, field, file },
    )
}

fn taint(taint: &Taint) -> Value {
    context! { key => taint.key.as_str(), value => taint.value.as_str(), effect => taint.effect.as_str() }
}

fn parameter(value: &Json) -> Value {
    match value {
        Json::Null => Value::from(()),
        Json::Bool(truth) => Value::from(*truth),
        Json::Number(number) => Value::from(number.as_i64()),
        Json::String(text) => Value::from(text.as_str()),
        Json::Array(items) => items.iter().map(parameter).collect(),
        Json::Object(map) => {
            Value::from_pairs(map.iter().map(|(key, it)| (key.as_str(), parameter(it))))
        }
    }
}
