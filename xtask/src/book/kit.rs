//! The kit's public names, each with its address in the API documentation. They are read from the
//! source, because rustdoc takes minutes and `serve` must not wait for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use syn::{Attribute, ImplItem, Item, TraitItem, Type, UseTree, Visibility};

use crate::repo::{Repo, has_extension};

pub const CRATE: &str = "scalewright";
const SOURCES: &str = "crates/scalewright/src";

#[derive(Default)]
pub struct Kit {
    /// The public module that exports each name. The crate's root is the empty one.
    modules: BTreeMap<String, String>,
    /// Rustdoc's word for each item, such as `struct`.
    kinds: BTreeMap<String, &'static str>,
    /// Rustdoc's word for each member, by its type and its own name.
    members: BTreeMap<(String, String), &'static str>,
}

/// A name of the kit, as a page writes it.
pub struct Name<'a> {
    pub item: &'a str,
    /// Whether it is a single word, which could as well be somebody else's.
    pub is_bare: bool,
    /// From the kit's folder in the documentation. Missing if the item has no such member.
    pub address: Option<String>,
}

impl Kit {
    pub fn read(repo: &Repo) -> Result<Self> {
        let mut kit = Self::default();
        let mut files = BTreeMap::new();
        for file in repo.files(SOURCES)? {
            if !has_extension(&file, "rs") {
                continue;
            }
            // Parsing is slow in a debug build, and most files have nothing public.
            let text = repo.read(&file)?;
            let mut lines = text.lines();
            if lines.any(|line| line.trim_start().starts_with("pub ")) {
                let parsed = syn::parse_file(&text)
                    .with_context(|| format!("cannot parse {}", file.display()))?;
                parsed.items.iter().for_each(|item| kit.declare(item));
                files.insert(file, parsed.items);
            }
        }
        kit.export("", &files);
        Ok(kit)
    }

    /// Looks up `Type`, `Type::member` or `module::item`, with or without `()` or the crate's name.
    pub fn find<'a>(&self, code: &'a str) -> Option<Name<'a>> {
        let path: Vec<_> = code.trim_end_matches("()").split("::").collect();
        let is_bare = path.len() == 1;
        let path = path.strip_prefix(&[CRATE]).unwrap_or(&path);
        let (item, member) = match *path {
            [module, item, ref member @ ..] if self.is_in(module, item) => (item, member),
            // A lone `run` or `claim` is hardly ever the kit's function.
            [item, ref member @ ..] if !is_bare || item.starts_with(char::is_uppercase) => {
                (item, member)
            }
            _ => return None,
        };
        let (module, kind) = (self.modules.get(item)?, self.kinds.get(item)?);
        let page = Path::new(module).join(format!("{kind}.{item}.html"));
        let page = page.display();
        let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let address = match *member {
            [] => Some(page.to_string()),
            [name] if is_word(name) => {
                let kind = self.members.get(&(item.to_owned(), name.to_owned()));
                kind.map(|kind| format!("{page}#{kind}.{name}"))
            }
            _ => return None,
        };
        Some(Name {
            item,
            is_bare,
            address,
        })
    }

    fn is_in(&self, module: &str, item: &str) -> bool {
        self.modules.get(item).is_some_and(|found| found == module)
    }

    fn export(&mut self, module: &str, files: &BTreeMap<PathBuf, Vec<Item>>) {
        let names = match module {
            "" => vec!["lib.rs".to_owned()],
            _ => vec![format!("{module}.rs"), format!("{module}/mod.rs")],
        };
        let file = |name: &String| files.get(&Path::new(SOURCES).join(name));
        let mut exported = BTreeSet::new();
        for item in names.iter().filter_map(file).flatten() {
            match item {
                Item::Use(it) if is_shown(&it.vis, &it.attrs) => names_in(&it.tree, &mut exported),
                Item::Mod(it) if module.is_empty() && is_shown(&it.vis, &it.attrs) => {
                    self.export(&it.ident.to_string(), files);
                }
                _ => exported.extend(public_item(item).map(|(name, _)| name)),
            }
        }
        let in_module = |name| (name, module.to_owned());
        self.modules.extend(exported.into_iter().map(in_module));
    }

    fn declare(&mut self, item: &Item) {
        let owner = match item {
            Item::Impl(it) => match &*it.self_ty {
                Type::Path(ty) => ty.path.segments.last().map(|last| last.ident.to_string()),
                _ => None,
            },
            _ => public_item(item).map(|(name, kind)| {
                self.kinds.insert(name.clone(), kind);
                name
            }),
        };
        if let Some(owner) = owner {
            for (name, kind) in members(item) {
                self.members.insert((owner.clone(), name.to_string()), kind);
            }
        }
    }
}

fn public_item(item: &Item) -> Option<(String, &'static str)> {
    let (visibility, attributes, name, kind) = match item {
        Item::Struct(it) => (&it.vis, &it.attrs, &it.ident, "struct"),
        Item::Enum(it) => (&it.vis, &it.attrs, &it.ident, "enum"),
        Item::Trait(it) => (&it.vis, &it.attrs, &it.ident, "trait"),
        Item::Type(it) => (&it.vis, &it.attrs, &it.ident, "type"),
        Item::Const(it) => (&it.vis, &it.attrs, &it.ident, "constant"),
        Item::Fn(it) => (&it.vis, &it.attrs, &it.sig.ident, "fn"),
        _ => return None,
    };
    is_shown(visibility, attributes).then(|| (name.to_string(), kind))
}

fn members(item: &Item) -> Vec<(&syn::Ident, &'static str)> {
    match item {
        Item::Struct(it) => (it.fields.iter())
            .filter(|field| is_shown(&field.vis, &field.attrs))
            .filter_map(|field| Some((field.ident.as_ref()?, "structfield")))
            .collect(),
        Item::Enum(it) => (it.variants.iter())
            .map(|variant| (&variant.ident, "variant"))
            .collect(),
        Item::Trait(it) => (it.items.iter())
            .filter_map(|member| match member {
                TraitItem::Fn(it) if it.default.is_none() => Some((&it.sig.ident, "tymethod")),
                TraitItem::Fn(it) => Some((&it.sig.ident, "method")),
                TraitItem::Const(it) => Some((&it.ident, "associatedconstant")),
                TraitItem::Type(it) => Some((&it.ident, "associatedtype")),
                _ => None,
            })
            .collect(),
        Item::Impl(block) => (block.items.iter())
            .filter_map(|member| match member {
                ImplItem::Fn(it) if block.trait_.is_some() || is_shown(&it.vis, &it.attrs) => {
                    Some((&it.sig.ident, "method"))
                }
                ImplItem::Const(it) if is_shown(&it.vis, &it.attrs) => {
                    Some((&it.ident, "associatedconstant"))
                }
                _ => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn names_in(tree: &UseTree, names: &mut BTreeSet<String>) {
    match tree {
        UseTree::Path(path) => names_in(&path.tree, names),
        UseTree::Group(group) => group.items.iter().for_each(|tree| names_in(tree, names)),
        UseTree::Name(name) => names.extend([name.ident.to_string()]),
        UseTree::Rename(_) | UseTree::Glob(_) => {}
    }
}

fn is_shown(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let hides = |attribute: &Attribute| {
        let list = attribute.meta.require_list();
        list.is_ok_and(|list| list.path.is_ident("doc") && list.tokens.to_string() == "hidden")
    };
    matches!(visibility, Visibility::Public(_)) && !attributes.iter().any(hides)
}
