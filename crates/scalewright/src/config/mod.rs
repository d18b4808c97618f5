//! The configuration file.
//!
//! `keys` lists what may be written, and `reloader` follows changes. The other modules each read
//! one section.

mod access;
mod block;
mod groups;
mod join;
mod karpenter;
mod keys;
mod opaque;
mod pacing;
mod reloader;
mod source;
#[cfg(test)]
mod tests;
mod types;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

pub use self::keys::configuration_table;
use self::pacing::PacingKeys;
pub(crate) use self::{
    groups::GroupEntry,
    join::{GroupJoin, JoinEntry, JoinMethod},
    karpenter::KarpenterEntry,
    opaque::{parameters, settings},
    pacing::checked_pacing,
    reloader::{Reload, Reloader},
    source::Source,
    types::TypeEntry,
};
use crate::{
    Credential, Pacing,
    model::labels,
    text::excerpt,
    yaml::ConfigError,
    yaml::{error::Mistake, field::Field},
};

pub const MAX_GROUPS: usize = 5_000;
/// Four times the largest cluster that Kubernetes supports.
pub const MAX_GROUP_SIZE: u32 = 20_000;
const IF_EMPTY: &str = "it needs at least `cluster: NAME`";
const DEFAULT_GPU_LABEL: &str = "scalewright.dev/gpu";

/// A file that is sound in itself. It has not yet been compared with the cloud's catalog.
#[derive(Clone, Debug)]
pub(crate) struct Config<P> {
    pub path: PathBuf,
    pub cluster: String,
    pub gpu_label: String,
    pub native_groups: Option<bool>,
    pub instance_types: Vec<TypeEntry>,
    /// The entries of `instanceTypes` whose names have a `*`. They add no type.
    pub type_patterns: Vec<TypeEntry>,
    pub node_groups: Vec<GroupEntry<P>>,
    pub credentials: BTreeMap<String, Credential>,
    pub join: Option<JoinEntry>,
    joins: BTreeMap<String, JoinEntry>,
    pub karpenter: KarpenterEntry,
    pacing: PacingKeys,
    /// Positions in the two lists, which may have thousands of entries.
    types_by_name: BTreeMap<String, usize>,
    groups_by_id: BTreeMap<String, usize>,
}

impl<P> Config<P> {
    pub fn type_entry(&self, name: &str) -> Option<&TypeEntry> {
        self.instance_types.get(*self.types_by_name.get(name)?)
    }

    /// The entries that apply to a type. A later one wins, and the type's own comes last.
    pub fn corrections(&self, name: &str) -> Vec<&TypeEntry> {
        let patterns = self.type_patterns.iter().filter(|it| it.matches(name));
        patterns.chain(self.type_entry(name)).collect()
    }

    /// For `--validate`: a line for each pattern that corrects none of these types.
    pub fn report_idle_patterns(&self, names: &[&str]) -> String {
        let is_idle = |entry: &&TypeEntry| !names.iter().any(|name| entry.matches(name));
        let line = |entry: &TypeEntry| {
            format!(
                "`{}` in `instanceTypes` matches no type in use\n",
                entry.name
            )
        };
        self.type_patterns
            .iter()
            .filter(is_idle)
            .map(line)
            .collect()
    }

    pub fn join_blocks(&self) -> impl Iterator<Item = &JoinEntry> {
        // The groups that `zones` makes share one.
        let entries = self
            .node_groups
            .chunk_by(|one, other| one.index == other.index);
        let of_groups = entries.filter_map(|groups| match groups.first()?.join.as_ref()? {
            GroupJoin::Own(entry) => Some(&**entry),
            GroupJoin::Named(_) => None,
        });
        self.join.iter().chain(self.joins.values()).chain(of_groups)
    }

    pub fn group(&self, id: &str) -> Option<&GroupEntry<P>> {
        self.node_groups.get(*self.groups_by_id.get(id)?)
    }

    /// Without one there is nothing for Cluster Autoscaler to scale, and only Karpenter is served.
    pub fn has_own_account(&self) -> bool {
        let only_secrets = self.karpenter.enabled == Some(true) && self.karpenter.require_secret;
        !(only_secrets && self.credentials.is_empty() && self.node_groups.is_empty())
    }

    /// The provider's `defaults`, with the file's keys laid over them.
    pub fn pacing(&self, defaults: Pacing) -> Result<Pacing, ConfigError> {
        self.pacing
            .apply(defaults)
            .map_err(|mistake| mistake.in_file(&self.path))
    }
}

/// Parses a file's bytes. `S` is the top-level `provider` block, and `P` is each group's.
pub(crate) fn parse<S: DeserializeOwned, P: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
) -> Result<(Config<P>, S), ConfigError> {
    top_level(path, bytes, check_mark).map_err(|mistake| mistake.in_file(path))
}

/// Like [`parse`], for groups whose IDs are the cloud's own and go in no tag.
pub(crate) fn parse_managed<S: DeserializeOwned, P: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
) -> Result<(Config<P>, S), ConfigError> {
    top_level(path, bytes, groups::check_managed_id).map_err(|mistake| mistake.in_file(path))
}

fn top_level<S: DeserializeOwned, P: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
    id_rule: groups::IdRule,
) -> Result<(Config<P>, S), Mistake> {
    let root = Field::parse(bytes, IF_EMPTY)?;
    let top = root.block(&keys::TOP_LEVEL)?;
    // Not canonicalised: a ConfigMap's real folder is deleted at its next update.
    let folder = path.parent().unwrap_or(Path::new(""));

    let joins = top
        .optional("joins", |map| join::named(map, folder))?
        .unwrap_or_default();
    let around = join::Surroundings {
        folder,
        joins: &joins,
    };

    let mut config = Config {
        path: path.to_owned(),
        cluster: top.required("cluster")?.text(check_mark)?,
        gpu_label: top
            .optional("gpuLabel", |label| label.text(labels::check_key))?
            .unwrap_or_else(|| DEFAULT_GPU_LABEL.to_owned()),
        native_groups: top.optional("nativeGroups", Field::read)?,
        instance_types: top
            .optional("instanceTypes", types::read)?
            .unwrap_or_default(),
        type_patterns: Vec::new(),
        node_groups: top
            .optional("nodeGroups", |list| groups::read(list, id_rule, &around))?
            .unwrap_or_default(),
        credentials: top
            .optional("credentials", |field| access::credentials(field, folder))?
            .unwrap_or_default(),
        join: top.optional("join", |field| join::read(field, folder))?,
        joins,
        karpenter: top
            .optional("karpenter", karpenter::read)?
            .unwrap_or_default(),
        pacing: PacingKeys::read(&top)?,
        types_by_name: BTreeMap::new(),
        groups_by_id: BTreeMap::new(),
    };
    if let Some(extra) = config.join_blocks().nth(join::MAX_JOINS) {
        let problem = format!(
            "over {} `join` blocks; name the shared ones under `joins`",
            join::MAX_JOINS
        );
        return Err(Mistake::new(problem).at(extra.line.unwrap_or(1), &extra.key));
    }
    let patterns = (config.instance_types).extract_if(.., |it| it.pattern.is_some());
    config.type_patterns.extend(patterns);
    let names = config.instance_types.iter().map(|it| it.name.clone());
    config.types_by_name.extend(names.zip(0..));
    let ids = config.node_groups.iter().map(|it| it.id.clone());
    config.groups_by_id.extend(ids.zip(0..));
    Ok((config, top.provider()?))
}

/// Checks a name that is stored in every cloud's tags.
pub(crate) fn check_mark(name: &str) -> Result<(), String> {
    if name.len() <= 63 && labels::is_lowercase_word(name) {
        return Ok(());
    }
    Err(format!(
        "`{}` cannot go in a cloud's tags: use 1 to 63 lowercase ASCII letters, digits and inner dashes",
        excerpt(name)
    ))
}

fn read_labels(field: &Field) -> Result<BTreeMap<String, String>, Mistake> {
    let mut read = BTreeMap::new();
    for (key, field) in field.entries()? {
        // Nothing after the colon, which the parser gives as `~`, is an empty label.
        let value = match field.value.plain() {
            Some("" | "~") => String::new(),
            _ => field.read()?,
        };
        labels::check_key(&key)
            .and_then(|()| labels::check_value(&value))
            .map_err(|problem| field.mistake(problem))?;
        read.insert(key.to_string(), value);
    }
    Ok(read)
}

/// The names that a list has used so far, with their lines.
#[derive(Default)]
struct Taken(HashMap<String, u64>);

impl Taken {
    fn claim(&mut self, name: &str, field: &Field) -> Result<(), Mistake> {
        let Some(first) = self.0.insert(name.to_owned(), field.line) else {
            return Ok(());
        };
        Err(field.mistake(format!(
            "`{name}` is already used on line {first}; change or remove one"
        )))
    }
}
