//! Seeded fuzzing of the kit's parsers. `PROPTEST_CASES` lengthens a run, and `PROPTEST_RNG_SEED`
//! starts another.

mod bombs;
mod documents;
mod durations;
mod ids;
mod quantities;

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

/// An error is one short line, however long and strange the input that it quotes.
const LONGEST_ERROR: usize = 2000;

/// Runs one case in `one_in`, for inputs that are slow to read.
pub(crate) fn config(one_in: u32) -> Config {
    let usual = Config::default();
    Config {
        cases: usual.cases.div_ceil(one_in),
        failure_persistence: None,
        rng_seed: match usual.rng_seed {
            RngSeed::Random => RngSeed::Fixed(1),
            chosen => chosen,
        },
        ..usual
    }
}

#[derive(Clone, Debug)]
enum Edit {
    Insert(Vec<u8>),
    Overwrite(u8),
    Remove(usize),
    /// Repeats this many bytes from elsewhere.
    Copy(Index, usize),
}

/// Sound input with a few edits, which gets much further into a parser than noise does.
pub(crate) fn damaged(
    sound: impl Strategy<Value = Vec<u8>>,
    tokens: &'static [&'static str],
) -> impl Strategy<Value = Vec<u8>> {
    let edit = prop_oneof![
        4 => select(tokens).prop_map(|token| Edit::Insert(token.into())),
        1 => any::<char>().prop_map(|c| Edit::Insert(c.to_string().into())),
        1 => prop_oneof![3 => 0..0x80u8, 1 => any::<u8>()].prop_map(Edit::Overwrite),
        2 => prop_oneof![1..3usize, 1..60usize].prop_map(Edit::Remove),
        1 => (any::<Index>(), 1..60usize).prop_map(|(from, length)| Edit::Copy(from, length)),
    ];
    let edits = prop::collection::vec((any::<Index>(), edit), 1..5);
    (sound, edits).prop_map(|(mut bytes, edits)| {
        for (place, edit) in edits {
            let span = |start: Index, length: usize| {
                let start = start.index(bytes.len() + 1);
                start..bytes.len().min(start + length)
            };
            let (old, new) = match edit {
                Edit::Insert(new) => (span(place, 0), new),
                Edit::Overwrite(byte) => (span(place, 1), vec![byte]),
                Edit::Remove(length) => (span(place, length), Vec::new()),
                Edit::Copy(from, length) => (span(place, 0), bytes[span(from, length)].to_vec()),
            };
            bytes.splice(old, new);
        }
        bytes
    })
}

fn damaged_text(
    sound: impl Strategy<Value = String>,
    tokens: &'static [&'static str],
) -> impl Strategy<Value = String> {
    let bytes = damaged(sound.prop_map(String::into_bytes), tokens);
    bytes.prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn check_error(message: &str) -> Result<(), TestCaseError> {
    prop_assert!(
        !message.is_empty() && message.len() <= LONGEST_ERROR,
        "{message}"
    );
    prop_assert!(!message.contains(char::is_control), "{message:?}");
    Ok(())
}
