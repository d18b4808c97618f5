//! The secrets that were handed out, kept as short fragments so that any part of one is found.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    mem,
    ops::Range,
};

use super::reading::{self, Letter};

/// Less of a secret than this gives little away, and could as well be a word.
const FRAGMENT: usize = 8;
/// A part of a secret that reads like words, such as `production-`, is hidden from this length.
const LONGEST_PHRASE: usize = 20;
const SHORTEST_SECRET: usize = 6;
const FEWEST_LETTERS: usize = 4;
/// Enough for about a thousand tokens.
const FRAGMENTS_IN_A_GENERATION: usize = 50_000;

/// Each has its own room, so that a stream of tokens cannot push out a key that was read once.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// Read from a file, a variable or a class's Secret.
    Stored,
    /// Made for one launch or one hour.
    Issued,
}

/// For each origin, the newer generation and the older. When the newer is full, the older goes.
#[derive(Default)]
pub(super) struct Memory {
    generations: [[Generation; 2]; 2],
    hasher: RandomState,
}

#[derive(Default)]
struct Generation {
    /// Hashes of whole secrets, which make it cheap to read one again.
    secrets: HashSet<u64>,
    /// For each fragment, the length of its secret, up to [`LONGEST_PHRASE`].
    fragments: HashMap<[u8; FRAGMENT], u8>,
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        let mut generations = self.generations.iter().flatten();
        generations.all(|generation| generation.fragments.is_empty())
    }

    pub fn is_fresh(&self, secret: &str, origin: Origin) -> bool {
        let [newer, _] = &self.generations[origin as usize];
        newer.secrets.contains(&self.hasher.hash_one(secret))
    }

    pub fn add(&mut self, secret: &str, origin: Origin) {
        let [newer, older] = &mut self.generations[origin as usize];
        if newer.fragments.len() + newer.secrets.len() >= FRAGMENTS_IN_A_GENERATION {
            *older = mem::take(newer);
        }
        newer.secrets.insert(self.hasher.hash_one(secret));
        let parts = secret_parts(secret.trim());
        let parts = parts.into_iter().filter(|part| !is_ordinary(part));
        let mut room = FRAGMENTS_IN_A_GENERATION;
        for letters in parts.map(reading::plain) {
            if letters.len() < FEWEST_LETTERS {
                continue;
            }
            let whole = letters.len().min(LONGEST_PHRASE) as u8;
            for letters in letters.windows(FRAGMENT.min(letters.len())).take(room) {
                let known = newer.fragments.entry(fragment(letters)).or_insert(whole);
                *known = whole.min(*known);
                room -= 1;
            }
        }
    }

    /// The parts of the text that spell a secret, or enough of one.
    pub fn find(&self, letters: &[Letter]) -> Vec<Range<usize>> {
        let mut found = self.long_matches(letters);
        found.extend(self.short_matches(letters));
        let in_text = |run: Range<usize>| letters[run.start].start..letters[run.end - 1].end;
        found.into_iter().map(in_text).collect()
    }

    fn long_matches(&self, letters: &[Letter]) -> Vec<Range<usize>> {
        let mut runs = Vec::<(Range<usize>, usize)>::new();
        for (start, window) in letters.windows(FRAGMENT).enumerate() {
            let Some(whole) = self.look_up(window) else {
                continue;
            };
            match runs.last_mut() {
                Some((run, least)) if start < run.end => {
                    run.end = start + FRAGMENT;
                    *least = whole.min(*least);
                }
                _ => runs.push((start..start + FRAGMENT, whole)),
            }
        }
        runs.retain(|(run, whole)| {
            let stands_alone = is_boundary(letters, run.start) && is_boundary(letters, run.end);
            run.len() >= LONGEST_PHRASE
                || looks_random(&letters[run.clone()])
                || (run.len() >= *whole && stands_alone)
        });
        runs.into_iter().map(|(run, _)| run).collect()
    }

    /// A secret that is shorter than a fragment counts only whole, and not within a longer word.
    fn short_matches(&self, letters: &[Letter]) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..letters.len()).filter(move |&start| is_boundary(letters, start));
        starts
            .flat_map(|start| (FEWEST_LETTERS..FRAGMENT).map(move |length| start..start + length))
            .filter(move |run| run.end <= letters.len() && is_boundary(letters, run.end))
            .filter(move |run| self.look_up(&letters[run.clone()]).is_some())
    }

    fn look_up(&self, letters: &[Letter]) -> Option<usize> {
        let fragment = fragment(letters);
        let generations = self.generations.iter().flatten();
        let known = generations.filter_map(|generation| generation.fragments.get(&fragment));
        known.min().map(|&whole| whole.into())
    }
}

fn fragment(letters: &[Letter]) -> [u8; FRAGMENT] {
    let mut fragment = [0; FRAGMENT];
    for (byte, letter) in fragment.iter_mut().zip(letters) {
        *byte = letter.byte.to_ascii_lowercase();
    }
    fragment
}

fn is_boundary(letters: &[Letter], at: usize) -> bool {
    letters.get(at).is_none_or(|next| next.starts_word)
}

fn looks_random(letters: &[Letter]) -> bool {
    let has_inner_capital = letters
        .windows(2)
        .any(|pair| pair[0].byte.is_ascii_lowercase() && pair[1].byte.is_ascii_uppercase());
    has_inner_capital || letters.iter().any(|letter| letter.byte.is_ascii_digit())
}

/// Blanking a plain short word wherever it stands would garble messages, and give the word away.
fn is_ordinary(secret: &str) -> bool {
    let is_word = secret.bytes().all(|byte| byte.is_ascii_alphabetic());
    secret.len() < if is_word { FRAGMENT } else { SHORTEST_SECRET }
}

/// A key file also holds URLs and the project's name, which belong in messages. Its secrets are
/// the long unbroken values, and those whose names say so.
fn secret_parts(secret: &str) -> Vec<&str> {
    if !secret.starts_with('{') && !secret.contains('\n') {
        return vec![secret];
    }
    let words = secret.split(|c: char| c.is_whitespace() || "\"',=".contains(c));
    let (mut parts, mut is_announced) = (Vec::new(), false);
    for word in words.filter(|word| !matches!(*word, "" | ":")) {
        let mut stretches = word.split(|c: char| !c.is_ascii_alphanumeric());
        if is_announced || stretches.any(|stretch| stretch.len() >= LONGEST_PHRASE) {
            parts.push(word);
        }
        let name = word.trim_end_matches(':').to_ascii_lowercase();
        let endings = ["password", "secret", "token", "key"];
        is_announced = !name.contains('/') && endings.iter().any(|end| name.ends_with(end));
    }
    if parts.is_empty() {
        parts.push(secret);
    }
    parts
}
