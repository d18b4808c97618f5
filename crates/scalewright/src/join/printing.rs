//! Catches each value that a template prints, so that `escape` can write it for its place.

use std::sync::Arc;

use minijinja::{
    Environment, Error, ErrorKind, Value,
    machinery::Instruction,
    value::{Object, ValueKind},
};
use parking_lot::Mutex;

use super::{
    escape::{self, Form, Hole, Language},
    fault::Fault,
    template::text_of,
};

/// No template can spell these names.
const PRINT: &str = "(print)";
const END_BLOCK: &str = "(block)";

/// What one rendering has printed.
#[derive(Debug)]
pub(super) struct Printer {
    language: Language,
    /// The kit's pieces of shell code.
    codes: Vec<String>,
    holes: Mutex<Vec<Hole>>,
}

impl Object for Printer {}

pub(super) fn install(environment: &mut Environment) {
    environment.add_filter(
        PRINT,
        |value: &Value, printer: &Value, line: u64, filter: &str| {
            Printer::of(printer)?.print(value, line, filter)
        },
    );
    environment.add_filter(END_BLOCK, |text: &Value, printer: &Value| {
        Printer::of(printer)?.end_block(text.as_str().unwrap_or_default())
    });
}

impl Printer {
    pub fn new(language: Language, codes: Vec<String>) -> Arc<Self> {
        Arc::new(Self {
            language,
            codes,
            holes: Mutex::default(),
        })
    }

    fn of(value: &Value) -> Result<&Self, Error> {
        (value.downcast_object_ref()).ok_or_else(|| ErrorKind::InvalidOperation.into())
    }

    /// The steps that take the place of one that prints, or that ends a `set` or `filter` block.
    pub fn longer_form<'a>(
        self: &Arc<Self>,
        step: &Instruction<'a>,
        previous: Option<&Instruction<'a>>,
        line: u16,
    ) -> Option<Vec<Instruction<'a>>> {
        use Instruction::*;
        let this = || LoadConst(Value::from_dyn_object(self.clone()));
        let filter = match previous {
            Some(ApplyFilter(name, ..)) => *name,
            _ => "",
        };
        match step {
            Emit => Some(vec![
                this(),
                LoadConst(line.into()),
                LoadConst(filter.into()),
                ApplyFilter(PRINT, Some(4), !0),
                Emit,
            ]),
            EndCapture => Some(vec![
                EndCapture,
                this(),
                ApplyFilter(END_BLOCK, Some(2), !0),
            ]),
            // A recursive loop returns its text in the same way.
            CallFunction("loop", _) => Some(vec![
                step.clone(),
                this(),
                ApplyFilter(END_BLOCK, Some(2), !0),
            ]),
            _ => None,
        }
    }

    fn print(&self, value: &Value, line: u64, filter: &str) -> Result<String, Error> {
        if matches!(value.kind(), ValueKind::Number | ValueKind::Bool) {
            return Ok(value.to_string());
        }
        let text = text_of(value)?;
        // A filter such as `indent` may have changed its white space.
        let is_code =
            (self.codes.iter()).any(|code| code.split_whitespace().eq(text.split_whitespace()));
        let form = match filter {
            "safe" => return Ok(text.to_owned()),
            _ if is_code && (value.is_safe() || self.language != Language::Shell) => Form::Code,
            _ if value.is_safe() => return Ok(text.to_owned()),
            "shell" => Form::Shell,
            "json" => Form::Json,
            "text" => Form::Text,
            _ => Form::Value,
        };
        let (mut holes, text) = (self.holes.lock(), text.to_owned());
        holes.push(Hole { text, line, form });
        Ok(escape::marker(holes.len() - 1))
    }

    fn end_block(&self, text: &str) -> Result<Value, Error> {
        let filled = escape::fill_block(text, self.language, &self.holes.lock());
        let filled =
            filled.map_err(|it| Error::from(ErrorKind::InvalidOperation).with_source(it))?;
        Ok(match self.language {
            // There a block is a piece of the document itself.
            Language::Shell | Language::CloudConfig => Value::from_safe_string(filled),
            _ => Value::from(filled),
        })
    }

    pub fn finish(&self, text: &str) -> Result<String, Fault> {
        escape::fill(text, self.language, &self.holes.lock())
    }
}
