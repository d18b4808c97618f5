//! A template for user data, which escapes what it prints.

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, syntax::SyntaxConfig,
    value::ValueKind,
};

use super::{escape, limits, metering};

const NAME: &str = "user data";

#[derive(Debug)]
pub(super) struct Template {
    environment: Environment<'static>,
    language: Language,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    Shell,
    CloudConfig,
}

impl Language {
    /// The first line tells, as it tells cloud-init.
    pub fn of(source: &str) -> Option<Self> {
        let first = source.lines().next()?.trim_end();
        if first == "#cloud-config" {
            return Some(Self::CloudConfig);
        }
        let mut words = first.strip_prefix("#!")?.split(['/', ' ']);
        words
            .any(|word| ["sh", "ash", "bash", "dash"].contains(&word))
            .then_some(Self::Shell)
    }
}

impl Template {
    pub fn new(source: &str, language: Language) -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_syntax(syntax()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::Custom(NAME.into()));
        environment.set_formatter(move |out, _, value| {
            let text = match (value.kind(), language) {
                _ if value.is_safe() => value.to_string(),
                (ValueKind::Number | ValueKind::Bool, _) => value.to_string(),
                (_, Language::Shell) => escape::shell(text_of(value)?),
                (_, Language::CloudConfig) => escape::json(text_of(value)?),
            };
            Ok(out.write_str(&text)?)
        });
        environment.add_filter("shell", |value: &Value| text_of(value).map(escape::shell));
        environment.add_filter("json", |value: &Value| text_of(value).map(escape::json));
        metering::install(&mut environment);
        environment.add_template_owned(NAME, source.to_owned())?;
        Ok(Self {
            environment,
            language,
        })
    }

    pub fn render(&self, variables: Value) -> Result<String, Error> {
        let template = self.environment.get_template(NAME)?;
        let output = metering::render(&self.environment, &template, variables)?;
        limits::check_output(&output, template.source())?;
        Ok(output)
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

    /// Shell code as a value: lines of a script, or one string in a cloud-config.
    pub fn code(&self, code: String) -> Value {
        match self.language {
            Language::Shell => Value::from_safe_string(code),
            Language::CloudConfig => Value::from(code),
        }
    }
}

pub(super) fn syntax() -> Result<SyntaxConfig, Error> {
    SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
}

fn text_of(value: &Value) -> Result<&str, Error> {
    value.as_str().ok_or_else(|| match value.kind() {
        ValueKind::Undefined | ValueKind::None => Error::from(ErrorKind::UndefinedError),
        _ => Error::new(
            ErrorKind::InvalidOperation,
            "this is not text; print a list with `join` or a loop",
        ),
    })
}
