//! User data: the script with which a new machine joins the cluster.
//!
//! `kubelet` turns a group's shape into the kubelet's settings, and `template` prints them.

mod escape;
mod kubelet;
mod limits;
mod metering;
mod provider_id;
mod template;
#[cfg(all(test, unix))]
mod tests;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use minijinja::{Value, context};

pub(crate) use self::kubelet::{check_label, with_least_overhead};
pub use self::provider_id::ProviderId;
use self::{
    limits::on_a_large_stack,
    template::{Language, Template},
};
use crate::{
    Error, ErrorKind, Result, Secret,
    config::{self, Config, JoinEntry, JoinMethod, Source},
    model::shape::NodeShape,
    text::{
        redaction::{Origin, remember},
        suggest,
    },
    yaml::ConfigError,
};

const KUBEADM: &str = include_str!("templates/kubeadm.sh.j2");
const K3S: &str = include_str!("templates/k3s.sh.j2");
const SET_PROVIDER_ID: &str = include_str!("templates/provider-id.sh.j2");
const SET_KUBE_RESERVED: &str = include_str!("templates/kube-reserved.sh.j2");

const VARIABLES: [&str; 10] = [
    "ca_cert_hash",
    "eviction_hard",
    "labels",
    "max_pods",
    "name",
    "server",
    "set_kube_reserved",
    "set_provider_id",
    "taints",
    "token",
];

/// A `join` block, with its template read and checked.
#[derive(Debug)]
pub(crate) struct Join {
    entry: JoinEntry,
    /// As `HOST:PORT`.
    server: String,
    /// The file to blame for the template's mistakes.
    path: PathBuf,
    source: String,
    template: Template,
}

impl Join {
    pub async fn load<P>(config: &Config<P>) -> Result<Option<Arc<Self>>> {
        let Some(entry) = config.join.clone() else {
            return Ok(None);
        };
        let server = host_and_port(&entry.server).ok_or_else(|| {
            let fix = "write `HOST:PORT` or `https://HOST:PORT`, such as `10.0.0.1:6443`";
            ConfigError::new(&config.path, entry.line, "join.server", fix)
        })?;
        let (path, source) = match (&entry.template_file, entry.method) {
            (Some(path), _) => (path.clone(), read(path).await?),
            (None, JoinMethod::Kubeadm) => (config.path.clone(), KUBEADM.to_owned()),
            (None, JoinMethod::K3s) => (config.path.clone(), K3S.to_owned()),
        };
        let language = Language::of(&source).ok_or_else(|| {
            let fix = "start with `#!/bin/sh`, `#!/bin/bash` or `#cloud-config`, which says how \
                       to escape values";
            ConfigError::new(&path, Some(1), "", fix)
        })?;
        // A failed machine from before a restart may quote the token, so the kit must know it now.
        let _ = entry.token.read().await;
        let join = Self {
            template: compile(&path, &source, language)?,
            entry,
            server,
            path,
            source,
        };
        join.check_variables()?;
        Ok(Some(Arc::new(join)))
    }

    /// Whether the user's template no longer reads as it did.
    pub async fn is_outdated(&self) -> bool {
        match &self.entry.template_file {
            Some(path) => read(path).await.ok().as_ref() != Some(&self.source),
            None => false,
        }
    }

    fn check_variables(&self) -> Result<(), ConfigError> {
        let used = on_a_large_stack(|| self.template.variables());
        let used = used.map_err(|error| blame(&self.path, &error))?;
        let problem = match used.iter().find(|name| !VARIABLES.contains(&name.as_str())) {
            Some(name) => format!("unknown variable `{name}`; {}", suggest(name, VARIABLES)),
            None if used.iter().any(|name| name == "set_provider_id") => return Ok(()),
            None => "machines that join with no provider ID get deleted; write \
                     `{{ set_provider_id }}`, and pass `$provider_id` to the kubelet"
                .to_owned(),
        };
        Err(ConfigError::new(&self.path, None, "", problem))
    }

    /// The shape that a group's Nodes have once they join this way. It fails if they could not.
    pub fn fit<P>(
        &self,
        config: &Config<P>,
        group: &config::GroupEntry<P>,
        shape: &NodeShape,
    ) -> Result<NodeShape, ConfigError> {
        let mistake = |key: &str, problem: String| group.mistake(&config.path, key, problem);
        for key in shape.labels.keys() {
            kubelet::check_label(key).map_err(|problem| mistake("labels", problem))?;
        }
        let shape = kubelet::with_least_overhead(shape)
            .map_err(|problem| mistake("instanceType", problem))?;
        let (id, token) = (ProviderId::known("trial://1"), Secret::new("trial"));
        self.render(&group.id, &shape, &id, &token)
            .map_err(|error| blame(&self.path, &error))?;
        Ok(shape)
    }

    pub async fn user_data(
        &self,
        name: &str,
        shape: &NodeShape,
        id: &ProviderId,
    ) -> Result<Secret> {
        id.check()?;
        let token = self.token().await?;
        remember(token.expose(), Origin::Issued);
        let rendered = self.render(name, shape, id, &token);
        rendered.map(Secret::new).map_err(|error| {
            // The error's detail may quote a value, and this time the token is real.
            let problem = kind_of(&error);
            ConfigError::new(&self.path, line_of(&error), "", problem).into()
        })
    }

    pub async fn token(&self) -> Result<Secret> {
        let token = self.entry.token.read().await?;
        if self.entry.method == JoinMethod::Kubeadm && !is_bootstrap_token(token.expose()) {
            let problem = "`join.tokenFile` holds no kubeadm token: it must hold only what \
                           `kubeadm token create` prints";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
        Ok(token)
    }

    fn render(
        &self,
        name: &str,
        shape: &NodeShape,
        id: &ProviderId,
        token: &Secret,
    ) -> Result<String, minijinja::Error> {
        on_a_large_stack(|| {
            self.template
                .render(self.variables(name, shape, id, token)?)
        })
    }

    fn variables(
        &self,
        name: &str,
        shape: &NodeShape,
        id: &ProviderId,
        token: &Secret,
    ) -> Result<Value, minijinja::Error> {
        let code = |source, variables| {
            let code = Template::new(source, Language::Shell)?.render(variables)?;
            Ok::<_, minijinja::Error>(self.template.code(code))
        };
        let kubelet = kubelet::Settings::of(shape);

        let identity = context! { prefix => id.prefix.as_str(), url => id.url.as_deref() };
        let sizes = context! {
            cpu => kubelet.reserved_cpu.to_string(),
            memory => kubelet.memory,
            disk => kubelet.disk,
        };
        Ok(context! {
            name,
            server => self.server.as_str(),
            token => token.expose(),
            ca_cert_hash => self.entry.ca_cert_hash.as_deref(),
            labels => Value::from_iter(shape.written_labels()),
            taints => Value::from_iter(shape.written_taints()),
            max_pods => kubelet.max_pods,
            eviction_hard => kubelet.eviction_hard,
            set_provider_id => code(SET_PROVIDER_ID, identity)?,
            set_kube_reserved => code(SET_KUBE_RESERVED, sizes)?,
        })
    }
}

async fn read(path: &Path) -> Result<String> {
    let bytes = Source::File(path.to_owned()).read().await?;
    let text = crate::yaml::decode(&bytes)
        .map_err(|problem| ConfigError::new(path, None, "", problem.to_string()))?;
    // A shell would take the carriage returns for part of each command.
    Ok(text.replace("\r\n", "\n"))
}

fn compile(path: &Path, source: &str, language: Language) -> Result<Template, ConfigError> {
    let syntax = template::syntax().map_err(|error| blame(path, &error))?;
    limits::check_size(source, syntax)
        .map_err(|excess| ConfigError::new(path, Some(excess.line), "", excess.problem))?;
    on_a_large_stack(|| Template::new(source, language)).map_err(|error| blame(path, &error))
}

fn blame(path: &Path, error: &minijinja::Error) -> ConfigError {
    let problem = match error.detail() {
        Some(detail) => format!("{}: {detail}", kind_of(error)),
        None => kind_of(error),
    };
    ConfigError::new(path, line_of(error), "", problem)
}

fn kind_of(error: &minijinja::Error) -> String {
    match error.kind() {
        minijinja::ErrorKind::OutOfFuel => {
            "the template does too much work: shorten its loops and the text that it builds".into()
        }
        kind => kind.to_string(),
    }
}

fn line_of(error: &minijinja::Error) -> Option<u64> {
    error.line().map(|line| line as u64)
}

/// kubeadm takes no URL and k3s nothing else, but people write either for both.
fn host_and_port(server: &str) -> Option<String> {
    let url = server.strip_prefix("https://");
    let address = url.unwrap_or(server).trim_end_matches('/');
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse::<u16>().ok()?),
        _ => (address, url.map(|_| 443)?),
    };
    let is_host = !host.is_empty() && !host.contains('/');
    (is_host && host.contains(':') == host.starts_with('[')).then(|| format!("{host}:{port}"))
}

fn is_bootstrap_token(token: &str) -> bool {
    token.split('.').map(str::len).eq([6, 16])
        && token
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.'))
}
