//! A file at a limit loads, and one past it is refused.

use super::*;
use crate::{
    config::{MAX_GROUP_SIZE, MAX_GROUPS},
    yaml::{MAX_DEPTH, MAX_FILE_BYTES, read},
};

#[test]
fn the_size_of_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = with_top("#");
    std::fs::write(
        &file,
        text.clone() + &"#".repeat(MAX_FILE_BYTES - text.len()),
    )
    .unwrap();
    assert_eq!(config(read(file.path()).unwrap()).cluster, "demo");

    // The larger file is sparse, and would not fit in memory if it were read to its end.
    for size in [MAX_FILE_BYTES as u64 + 1, 1 << 38] {
        file.as_file().set_len(size).unwrap();
        let problem = read(file.path()).unwrap_err().problem;
        assert!(
            problem.starts_with("the file is over the limit of 4 MiB"),
            "{problem}"
        );
    }
}

#[test]
fn the_number_of_groups() {
    let file = |count| {
        let groups: String = (0..count)
            .map(|n| format!("- {{<<: *g, id: g{n}}}\n"))
            .collect();
        with_top(&format!("x-g: &g {{maxSize: 1}}\nnodeGroups:\n{groups}"))
    };
    assert_eq!(config(file(MAX_GROUPS)).node_groups.len(), MAX_GROUPS);
    assert_refused(
        file(MAX_GROUPS + 1),
        "3: nodeGroups: 5001 groups are over the limit of 5000",
    );
}

#[test]
fn the_size_of_a_group() {
    let file = |size: u128| with_top(&format!("nodeGroups: [{{id: a, maxSize: {size}}}]"));
    assert_eq!(
        config(file(MAX_GROUP_SIZE.into())).node_groups[0].max_size,
        MAX_GROUP_SIZE
    );
    for size in [u128::from(MAX_GROUP_SIZE) + 1, 1 << 32, u128::MAX] {
        let wanted = "2: nodeGroups[0].maxSize: write a whole number from 0 to the limit of 20000";
        assert_refused(file(size), wanted);
    }
}

#[test]
fn the_length_of_a_name() {
    assert_eq!(
        config(format!("cluster: {}", "a".repeat(63))).cluster.len(),
        63
    );
    for length in [64, 100_000] {
        let error = refusal(format!("cluster: {}", "a".repeat(length)));
        assert!(
            error.contains("use 1 to 63") && error.len() < 300,
            "{error}"
        );
    }
}

/// Anchors that each hold `width` aliases of the one before.
fn chain(length: usize, width: usize) -> String {
    let link = |n: usize| {
        format!(
            "x-{n}: &a{n} [{}]\n",
            format!("*a{}, ", n - 1).repeat(width)
        )
    };
    with_top(&format!(
        "x-0: &a0 text\n{}",
        (1..=length).map(link).collect::<String>()
    ))
}

#[test]
fn aliases_that_multiply() {
    assert!(load(chain(5, 10)).is_ok());
    assert!(refusal(chain(30, 10)).contains("aliases written out, the file is over the limit"));
}

#[test]
fn nesting_whether_written_out_or_through_aliases() {
    let nested = |depth| with_top(&format!("x-a: {}1{}", "[".repeat(depth), "]".repeat(depth)));
    assert!(load(nested(MAX_DEPTH - 1)).is_ok());
    assert!(load(chain(MAX_DEPTH - 1, 1)).is_ok());
    for file in [nested(MAX_DEPTH), nested(100_000), chain(MAX_DEPTH, 1)] {
        assert!(refusal(file).contains("nested deeper than the limit of 64"));
    }
}
