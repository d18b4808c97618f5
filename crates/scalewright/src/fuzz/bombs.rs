//! Documents that are built to be costly. Allocations stand in for time, which would vary.

use std::path::Path;

use proptest::prelude::*;
use serde_json::Value;

use super::{check_error, config};
use crate::config::{parameters, parse};

const MIB: u64 = 1 << 20;

/// A wide list or map at the bottom of nested maps, and aliases that multiply it.
#[derive(Clone, Debug)]
struct Bomb {
    depth: usize,
    key_length: usize,
    width: usize,
    is_map: bool,
    links: usize,
    aliases: usize,
}

impl Bomb {
    fn text(&self) -> String {
        let (items, link): (String, fn(String) -> String) = if self.is_map {
            let pairs = String::from_iter((0..self.width).map(|n| format!("k{n}: 0,")));
            (format!("{{{pairs}}}"), |all| format!("{{<<: [{all}]}}"))
        } else {
            let items = "0,".repeat(self.width);
            (format!("[{items}]"), |all| format!("[{all}]"))
        };
        let mut core = format!("a0: &a0 {items}");
        for n in 1..=self.links {
            let aliases = link(format!("*a{} ,", n - 1).repeat(self.aliases));
            core += &format!(", a{n}: &a{n} {aliases}");
        }
        let opening = format!("{{{}: ", "k".repeat(self.key_length)).repeat(self.depth);
        format!("{opening}{{{core}}}{}", "}".repeat(self.depth))
    }

    /// `Value` takes anything, so it is the costliest type that a provider can ask for.
    fn check(&self) -> Result<(), TestCaseError> {
        let class = self.text();
        let file = format!("{{cluster: demo, provider: {class}}}");
        // Whoever writes a NodeClass may be a tenant, so it gets less than the operator's file.
        within(64 * MIB, || parameters::<Value>(&class, false).err())?;
        within(256 * MIB, || {
            let loaded = parse::<Value, Value>(Path::new("c.yaml"), file.as_bytes());
            loaded.err().map(|error| error.to_string())
        })
    }
}

fn within(memory: u64, read: impl FnOnce() -> Option<String>) -> Result<(), TestCaseError> {
    let mut error = None;
    let used = allocation_counter::measure(|| error = read());
    prop_assert!(
        used.bytes_max <= memory,
        "{} MiB at once",
        used.bytes_max / MIB
    );
    prop_assert!(
        used.bytes_total <= 8 * memory,
        "{} MiB in all",
        used.bytes_total / MIB
    );
    error.as_deref().map_or(Ok(()), check_error)
}

fn bomb() -> impl Strategy<Value = Bomb> {
    let depth = prop_oneof![4 => 0..64usize, 1 => 64..20_000usize];
    let width = (0..17u32).prop_flat_map(|power| 1usize << power..2 << power);
    let links = prop_oneof![0..3usize, 0..40usize];
    (depth, 1..100usize, width, any::<bool>(), links, 1..12usize).prop_map(
        |(depth, key_length, width, is_map, links, aliases)| Bomb {
            depth,
            key_length,
            width,
            is_map,
            links,
            aliases,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..config(32) })]

    #[test]
    fn deep_wide_and_aliased_documents_take_bounded_memory_and_work(bomb in bomb()) {
        bomb.check()?;
    }
}

/// Each item has its own copy of its path, which would be 5 KB here if nothing cut it short.
#[test]
fn a_long_list_under_long_keys() {
    let bomb = Bomb {
        depth: 60,
        key_length: 99,
        width: 60_000,
        is_map: false,
        links: 0,
        aliases: 0,
    };
    bomb.check().unwrap();
}

/// A few hundred bytes, which stand for two million values.
#[test]
fn a_short_text_whose_aliases_multiply() {
    let bomb = Bomb {
        depth: 0,
        key_length: 1,
        width: 30,
        is_map: false,
        links: 5,
        aliases: 9,
    };
    bomb.check().unwrap();
}
