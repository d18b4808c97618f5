//! Values in YAML and JSON. The result is parsed again, to prove that each one arrives.

use std::collections::HashMap;

use super::{
    Form, Hole, Language, Layer, Spelled,
    holes::{marker, markers, replace},
    quote::{inside_json, is_unprintable, json, shell},
    yaml_scalars::{Scalar, Style, scalars},
};
use crate::join::{fault::Fault, limits};

const CHANGED: &str =
    "YAML would change this value where it stands: put the whole string in double quotes";

/// Holes as they are written in the document, and as its parser should return them.
#[derive(Default)]
struct Proof {
    written: Spelled,
    meant: Spelled,
}

impl Layer<'_> {
    pub(super) fn spell_yaml(self, text: &str) -> Result<Spelled, Fault> {
        let before = match scalars(text) {
            Ok(scalars) => scalars,
            // Something else may fill it in before it is read.
            Err(_) if self.depth > 0 => return self.spell_file(text, Language::Unknown),
            Err(error) => {
                let (line, cause) = (error.marker().line(), error.kind());
                let problem = format!("line {line} of the result is not valid YAML: {cause}");
                return Err(Fault::of_result(None, problem));
            }
        };
        // Those in comments stay so.
        let mut spelled: Spelled = self
            .holes_in(text)
            .map(|(at, it)| (at, json(&it.text)))
            .collect();
        let (mut proof, outer_indents) = (Proof::default(), indents(text));
        for scalar in &before {
            let whole = self.holes_in(&scalar.text).next();
            let whole =
                whole.filter(|(at, _)| scalar.style == Style::Plain && scalar.text == marker(*at));
            if let Some((index, hole)) = whole {
                spelled.insert(index, self.whole_scalar(hole, scalar.language));
                continue;
            }
            let (mut inner, inner_indents) = (
                self.spell_inside(&scalar.text, scalar.language)?,
                indents(&scalar.text),
            );
            for (index, hole) in self.holes_in(&scalar.text) {
                let meant = inner.remove(&index).unwrap_or_default();
                let indent =
                    |indents: &HashMap<_, usize>| indents.get(&index).copied().unwrap_or(0);
                let indent = indent(&outer_indents).saturating_sub(indent(&inner_indents));
                proof
                    .written
                    .insert(index, part_of_scalar(hole, &meant, scalar.style, indent)?);
                proof.meant.insert(index, meant);
            }
        }
        self.check(text, &before, &proof)?;
        spelled.append(&mut proof.written);
        Ok(spelled)
    }

    fn whole_scalar(self, hole: &Hole, content: Language) -> String {
        match hole.form {
            // As the content of a JSON or YAML file, it stays a string.
            Form::Json if content != Language::Yaml => hole.text.clone(),
            _ if self.outermost == Language::Shell && hole.is_plain() => shell(&hole.text),
            _ => json(&hole.text),
        }
    }

    fn check(self, text: &str, before: &[Scalar], proof: &Proof) -> Result<(), Fault> {
        let holds = |count: usize| {
            let first = |all: &Spelled| {
                all.iter()
                    .take(count)
                    .map(|(at, it)| (*at, it.clone()))
                    .collect()
            };
            arrives(text, before, &first(&proof.written), &first(&proof.meant))
        };
        if proof.written.is_empty() || holds(proof.written.len()) {
            return Ok(());
        }
        let indices = Vec::from_iter(proof.written.keys().copied().enumerate());
        let culprit = indices.get(indices.partition_point(|(position, _)| holds(position + 1)));
        let line = culprit.and_then(|(_, index)| Some(self.holes.get(*index)?.line));
        Err(Fault::of_result(line, CHANGED))
    }
}

fn part_of_scalar(hole: &Hole, text: &str, style: Style, indent: usize) -> Result<String, Fault> {
    match style {
        Style::Double => Ok(inside_json(text)),
        // cloud-init's parser breaks lines where ours does not.
        _ if text.contains(|c| is_unprintable(c) && !"\n\t".contains(c)) => {
            Err(hole.refuse(CHANGED))
        }
        Style::Single => Ok(text.replace('\'', "''")),
        Style::Block => {
            limits::check_output(indent.saturating_mul(text.lines().count()))?;
            Ok(text.replace('\n', &format!("\n{}", " ".repeat(indent))))
        }
        Style::Plain | Style::Structure => Ok(text.to_owned()),
    }
}

fn arrives(text: &str, before: &[Scalar], written: &Spelled, meant: &Spelled) -> bool {
    let is_same = |(before, after): (&Scalar, &Scalar)| {
        let is_chomped = |c| c == '\n' && before.style == Style::Block;
        let expected = replace(&before.text, meant);
        before.style == after.style
            && expected.trim_end_matches(is_chomped) == after.text.trim_end_matches(is_chomped)
    };
    let after = scalars(&replace(text, written)).unwrap_or_default();
    after.len() == before.len() && before.iter().zip(&after).all(is_same)
}

/// The indentation of each marker's line.
fn indents(text: &str) -> HashMap<usize, usize> {
    let of_line = |line| {
        let indent = str::len(line) - line.trim_start_matches(' ').len();
        markers(line).map(move |(_, index)| (index, indent))
    };
    text.lines().flat_map(of_line).collect()
}
