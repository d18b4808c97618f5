//! Each of the kit's modules imports only from those that `lib.rs` declares before it.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

/// Apart from the order, so that either autoscaler's side can be read without the other.
const FORBIDDEN: [(&str, &str); 1] = [("karpenter", "autoscaler")];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The names and the punctuation of a file, without its comments.
fn tokens(text: &str) -> Vec<&str> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let pieces = code.flat_map(|line| line.split_inclusive(|c| !is_part(c)));
    let halves = pieces.flat_map(|piece| {
        let (name, mark) = piece.split_at(piece.trim_end_matches(|c| !is_part(c)).len());
        [name, mark]
    });
    halves.filter(|token| !token.trim().is_empty()).collect()
}

/// The first name of each path in a tree such as `a::b` or `{a::b, c::{d, e}}`.
fn heads<'a>(tree: &[&'a str]) -> Vec<&'a str> {
    if tree[0] != "{" {
        return vec![tree[0]];
    }
    let (mut depth, mut heads) = (0, Vec::new());
    for pair in tree.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        if depth == 0 {
            break;
        }
        if depth == 1 && ["{", ","].contains(&pair[0]) && pair[1] != "}" {
            heads.push(pair[1]);
        }
    }
    heads
}

/// The names at the crate's root that a file uses. It is `depth` modules below that root.
fn root_names(text: &str, depth: usize) -> Vec<&str> {
    let (tokens, to_root) = (tokens(text), ["super", ":", ":"].repeat(depth));
    let trees = (0..tokens.len()).filter_map(|at| {
        let upwards = || tokens[at..].strip_prefix(&to_root[..]);
        tokens[at..]
            .strip_prefix(&["crate", ":", ":"])
            .or_else(upwards)
    });
    trees.flat_map(heads).collect()
}

struct Layers {
    order: Vec<String>,
    /// The module behind each name that the root exports.
    homes: HashMap<String, String>,
}

impl Layers {
    fn of_kit() -> Self {
        let root = fs::read_to_string(source().join("lib.rs")).unwrap();
        let (mut order, mut homes) = (Vec::new(), HashMap::new());
        for item in tokens(&root).split(|token| *token == ";") {
            if let [.., "mod", name] = item {
                order.push(name.to_string());
            } else if let Some(at) = item.iter().position(|token| *token == "use") {
                let names = item[at + 2..].iter();
                homes.extend(names.map(|name| (name.to_string(), item[at + 1].to_owned())));
            }
        }
        homes.extend(order.iter().map(|name| (name.clone(), name.clone())));
        Self { order, homes }
    }

    /// The modules that this text, in `module`, must not import from and does.
    fn offences(&self, module: &str, text: &str, depth: usize) -> Vec<&str> {
        let place = |name: &str| self.order.iter().position(|it| it == name);
        let used = root_names(text, depth).into_iter();
        used.map(|name| {
            self.homes
                .get(name)
                .unwrap_or_else(|| panic!("{name} is unknown"))
                .as_str()
        })
        .filter(|home| place(home) > place(module) || FORBIDDEN.contains(&(module, home)))
        .collect()
    }
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|it| files_under(it.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "rs")
                .then_some(path),
        ),
    }
}

#[test]
fn imports_point_one_way() {
    let (layers, mut offences) = (Layers::of_kit(), Vec::new());
    let files = files_under(source());
    assert!(files.len() > 100, "{files:?}");
    for file in files {
        let relative = file.strip_prefix(source()).unwrap().with_extension("");
        let mut modules = Vec::from_iter(relative.iter().map(|it| it.to_str().unwrap()));
        modules.retain(|name| *name != "mod");
        // A module's tests may drive it through the whole kit.
        if modules == ["lib"] || modules.contains(&"tests") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let found = layers.offences(modules[0], text, modules.len()).into_iter();
        offences.extend(found.map(|home| format!("{} imports from {home}", file.display())));
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    let layers = Layers::of_kit();
    for (module, text, found) in [
        (
            "model",
            "use crate::{Error, config::{a, b}, text::c};",
            "config",
        ),
        ("model", "fn f() { crate::cloud::f() }", "cloud"),
        ("model", "use crate::Machines;", "cloud"),
        ("model", "use super::super::program::Provider;", "program"),
        ("karpenter", "use crate::autoscaler::Group;", "autoscaler"),
    ] {
        assert_eq!(layers.offences(module, text, 2), [found], "{text}");
    }
}
