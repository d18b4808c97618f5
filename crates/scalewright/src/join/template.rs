//! A template for user data, which escapes what it prints.

use base64::{Engine, prelude::BASE64_STANDARD};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, syntax::SyntaxConfig,
    value::ValueKind,
};

use super::{
    escape::{self, Language},
    fault::Fault,
    limits, metering,
    printing::{self, Printer},
};

const NAME: &str = "user data";

#[derive(Debug)]
pub(super) struct Template {
    environment: Environment<'static>,
    pub language: Language,
}

impl Template {
    pub fn new(source: &str, language: Language) -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_syntax(syntax()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::Custom(NAME.into()));
        // Every value has been through the printer.
        environment.set_formatter(|out, _, value| Ok(out.write_str(text_of(value)?)?));
        environment.add_filter("shell", |value: &Value| text_of(value).map(escape::shell));
        environment.add_filter("json", json);
        environment.add_filter("text", |value: &Value| text_of(value).map(str::to_owned));
        environment.add_filter("base64", |value: &Value| {
            text_of(value).map(|text| BASE64_STANDARD.encode(text))
        });
        metering::install(&mut environment);
        printing::install(&mut environment);
        environment.add_template_owned(NAME, source.to_owned())?;
        Ok(Self {
            environment,
            language,
        })
    }

    /// `codes` are those of the variables' values that are shell code.
    pub fn render(&self, variables: Value, codes: Vec<String>) -> Result<String, Fault> {
        let (template, printer) = (
            self.environment.get_template(NAME)?,
            Printer::new(self.language, codes),
        );
        let check =
            |text: &str| limits::check_output(text.len().saturating_sub(template.source().len()));
        let outline = metering::render(&self.environment, &template, variables, &printer)?;
        check(&outline)?;
        let output = printer.finish(&outline)?;
        check(&output).map(|()| output)
    }

    /// The variables that it reads, in any branch, in order of name.
    pub fn variables(&self) -> Result<Vec<String>, Error> {
        let mut names = self
            .environment
            .get_template(NAME)?
            .undeclared_variables(false);
        for (function, _) in self.environment.globals() {
            names.remove(function);
        }
        let mut names = Vec::from_iter(names);
        names.sort();
        Ok(names)
    }

    /// Shell code as a value: lines of a script, or elsewhere one string.
    pub fn code(&self, code: String) -> Value {
        match self.language {
            Language::Shell => Value::from_safe_string(code),
            _ => Value::from(code),
        }
    }
}

/// The value has been weighed, which bounds its depth.
fn json(value: &Value) -> Result<String, Error> {
    let each = |write: &dyn Fn(Value) -> Result<String, Error>| {
        let items = value
            .try_iter()?
            .map(write)
            .collect::<Result<Vec<_>, _>>()?;
        Ok::<_, Error>(items.join(", "))
    };
    let entry = |key: Value| {
        let item = json(&value.get_item(&key)?)?;
        Ok(format!("{}: {item}", escape::json(&key.to_string())))
    };
    Ok(match value.kind() {
        ValueKind::Number => value.to_string(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Iterable => format!("[{}]", each(&|item| json(&item))?),
        ValueKind::Map => format!("{{{}}}", each(&entry)?),
        _ => escape::json(text_of(value)?),
    })
}

pub(super) fn syntax() -> Result<SyntaxConfig, Error> {
    SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
}

pub(super) fn text_of(value: &Value) -> Result<&str, Error> {
    value.as_str().ok_or_else(|| match value.kind() {
        ValueKind::Undefined | ValueKind::None => Error::from(ErrorKind::UndefinedError),
        _ => Error::new(
            ErrorKind::InvalidOperation,
            "this is not text; print a list with `join`, `json` or a loop",
        ),
    })
}
