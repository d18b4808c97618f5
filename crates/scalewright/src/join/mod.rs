//! User data: what a new machine runs or reads to join the cluster.
//!
//! `choice` says which `join` block a launch gets. `access` finds the cluster and a token, `kubelet`
//! turns a group's shape into the kubelet's settings, `template` prints them, and `escape` makes
//! each value arrive intact.

mod access;
mod choice;
mod escape;
mod fault;
mod kubelet;
mod launch;
mod limits;
mod metering;
mod pitfalls;
mod printing;
mod provider_id;
mod template;
#[cfg(all(test, unix))]
mod tests;
mod variables;

use std::path::{Path, PathBuf};

pub use self::provider_id::{NodeAddress, ProviderId};
use self::{
    access::{Access, host_and_port},
    escape::Language,
    fault::Fault,
    limits::on_a_large_stack,
    template::Template,
};
pub(crate) use self::{
    choice::Joins,
    kubelet::{check_label, with_least_overhead},
    launch::{CloudRules, Joining},
    variables::Subject,
};
use crate::{
    Result,
    config::{JoinEntry, JoinMethod, Source},
    text::suggest,
    yaml::ConfigError,
};

const KUBEADM: &str = include_str!("templates/kubeadm.sh.j2");
const K3S_AND_RKE2: &str = include_str!("templates/k3s-and-rke2.sh.j2");

/// A `join` block, with its template read and checked.
#[derive(Debug)]
pub(crate) struct Join {
    entry: JoinEntry,
    /// As `HOST:PORT`.
    server: Option<String>,
    /// The file to blame for the template's mistakes.
    path: PathBuf,
    source: String,
    template: Template,
    /// The variables that the template reads.
    used: Vec<String>,
}

impl Join {
    async fn load(config_path: &Path, entry: &JoinEntry) -> Result<Self> {
        let server = entry.server.as_deref().map(|server| {
            let fix = "write `HOST:PORT` or `https://HOST:PORT`, such as `10.0.0.1:6443`";
            let mistake = || {
                ConfigError::new(
                    config_path,
                    entry.line,
                    format!("{}.server", entry.key),
                    fix,
                )
            };
            host_and_port(server).ok_or_else(mistake)
        });
        let (path, source) = match (&entry.template_file, entry.method) {
            (Some(path), _) => (path.clone(), read(path).await?),
            (None, JoinMethod::Kubeadm) => (config_path.to_owned(), KUBEADM.to_owned()),
            (None, _) => (config_path.to_owned(), K3S_AND_RKE2.to_owned()),
        };
        let (template, used) = compile(&source, entry.method).map_err(|it| it.in_file(&path))?;
        let join = Self {
            entry: entry.clone(),
            server: server.transpose()?,
            path,
            source,
            template,
            used,
        };
        join.check_variables()?;
        // A failed machine from before a restart may quote the token, so the kit must know it now.
        let token = join.file_token().await.ok().flatten();
        join.check_values_arrive(token)?;
        Ok(join)
    }

    /// Whether the user's template no longer reads as it did.
    async fn is_outdated(&self) -> bool {
        match &self.entry.template_file {
            Some(path) => read(path).await.ok().as_ref() != Some(&self.source),
            None => false,
        }
    }

    fn uses(&self, variable: &str) -> bool {
        self.used.iter().any(|name| name == variable)
    }

    fn sets_provider_id(&self) -> bool {
        self.uses("set_provider_id") || self.uses("provider_id")
    }

    fn check_variables(&self) -> Result<(), ConfigError> {
        let is_custom = self.entry.method == JoinMethod::Custom
            || matches!(self.template.language, Language::Yaml | Language::Json);
        let problem = match self
            .used
            .iter()
            .find(|it| !variables::NAMES.contains(&it.as_str()))
        {
            Some(name) => format!(
                "unknown variable `{name}`; {}",
                suggest(name, variables::NAMES)
            ),
            None if is_custom || self.sets_provider_id() => return Ok(()),
            None => "machines that join with no provider ID get deleted; write \
                     `{{ set_provider_id }}`, and pass `$provider_id` to the kubelet"
                .to_owned(),
        };
        Err(ConfigError::new(&self.path, None, "", problem))
    }

    fn render(
        &self,
        subject: Subject<'_>,
        id: &ProviderId,
        access: &Access,
    ) -> Result<String, Fault> {
        let mut id = id.clone();
        id.address.take_if(|_| !self.entry.private_address);
        if self.uses("provider_id")
            && !self.uses("set_provider_id")
            && id.lookup.as_ref().is_some_and(|it| it.known().is_none())
        {
            let problem = "on this cloud a machine learns its ID when it boots, so `provider_id` \
                           has no value: use `set_provider_id` in a script";
            return Err(Fault::of_result(None, problem));
        }
        let render = || variables::render(&self.template, self.entry.method, subject, &id, access);
        let user_data = on_a_large_stack(render)?;
        let needs_header = matches!(
            self.template.language,
            Language::Shell | Language::CloudConfig | Language::CloudInitJinja
        );
        if needs_header && Language::declared_by(&user_data).is_none() {
            let problem = "cloud-init runs nothing unless `#!/bin/sh` or `#cloud-config` is the very first line: remove what stands before it";
            return Err(Fault::of_result(Some(1), problem));
        }
        Ok(user_data)
    }
}

async fn read(path: &Path) -> Result<String> {
    let bytes = Source::File(path.to_owned()).read().await?;
    let text = crate::yaml::decode(&bytes)
        .map_err(|problem| ConfigError::new(path, None, "", problem.to_string()))?;
    // A shell would take the carriage returns for part of each command.
    Ok(text.replace("\r\n", "\n"))
}

/// Returns the variables that the template reads too.
fn compile(source: &str, method: JoinMethod) -> Result<(Template, Vec<String>), Fault> {
    let language = Language::of(after_leading_blocks(source));
    if source.trim().is_empty() || (language == Language::Unknown && method != JoinMethod::Custom) {
        let fix = "start with `#!/bin/sh`, `#!/bin/bash` or `#cloud-config`, which says how to \
                   escape values, or write `method: custom`";
        return Err(Fault::new(Some(1), fix));
    }
    limits::check_size(source, template::syntax()?)?;
    pitfalls::check(source, template::syntax()?)?;
    on_a_large_stack(|| {
        let template = Template::new(source, language)?;
        let used = template.variables()?;
        Ok((template, used))
    })
}

/// A template may begin by setting variables, in other languages than its own.
fn after_leading_blocks(mut source: &str) -> &str {
    while source
        .trim_start_matches(['{', '%', '-', ' '])
        .starts_with("set ")
        && let Some((_, end)) = source.split_once("endset")
        && let Some((_, rest)) = end.split_once('\n')
    {
        source = rest;
    }
    source
}
