//! The `filter` parameter, in its two styles: `labels.k = "v" AND ...`, and `name eq REGEX`.

use regex_lite::Regex;
use serde_json::Value;

const DEEPEST: usize = 32;

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Compare {
        field: String,
        operator: &'static str,
        literal: String,
    },
    Pattern {
        field: String,
        regex: Regex,
        wanted: bool,
    },
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser {
            rest: text,
            compares: false,
            patterns: false,
        };
        let filter = parser.all(0)?;
        if !parser.rest.trim().is_empty() {
            return Err("It has an unmatched parenthesis.".into());
        }
        if parser.compares && parser.patterns {
            return Err("`eq` and `ne` cannot be mixed with other operators.".into());
        }
        Ok(filter)
    }

    pub fn matches(&self, item: &Value) -> bool {
        match self {
            Self::All(filters) => filters.iter().all(|filter| filter.matches(item)),
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(item)),
            Self::Pattern {
                field,
                regex,
                wanted,
            } => lookup(item, field).is_some_and(|text| regex.is_match(&text)) == *wanted,
            Self::Compare {
                field,
                operator,
                literal,
            } => match lookup(item, field) {
                Some(text) => compare(&text, operator, literal),
                None => *operator == "!=",
            },
        }
    }
}

fn lookup(item: &Value, field: &str) -> Option<String> {
    let value = field
        .split('.')
        .try_fold(item, |value, key| value.get(key))?;
    Some(
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
}

fn compare(text: &str, operator: &str, literal: &str) -> bool {
    let equal = literal
        .strip_suffix('*')
        .map_or(text == literal, |prefix| text.starts_with(prefix));
    let order = match (text.parse::<i128>(), literal.parse::<i128>()) {
        (Ok(number), Ok(other)) => number.cmp(&other),
        _ => text.cmp(literal),
    };
    match operator {
        "!=" => !equal,
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => equal,
    }
}

struct Parser<'a> {
    rest: &'a str,
    compares: bool,
    patterns: bool,
}

impl<'a> Parser<'a> {
    /// Terms side by side are joined by AND. OR binds tighter, as in all of Google's filters.
    fn all(&mut self, depth: usize) -> Result<Filter, String> {
        let mut all = Vec::new();
        while !self.rest.trim_start().is_empty() && !self.rest.trim_start().starts_with(')') {
            if !all.is_empty() {
                self.eat("AND");
            }
            let mut any = vec![self.term(depth)?];
            while self.eat("OR") {
                any.push(self.term(depth)?);
            }
            all.push(Filter::Any(any));
        }
        Ok(Filter::All(all))
    }

    fn term(&mut self, depth: usize) -> Result<Filter, String> {
        if depth > DEEPEST {
            return Err("It is nested too deeply.".into());
        }
        if self.eat("(") {
            let inner = self.all(depth + 1)?;
            return if self.eat(")") {
                Ok(inner)
            } else {
                Err("It has an unmatched parenthesis.".into())
            };
        }
        let field = self
            .until(|c| !c.is_alphanumeric() && !"._-".contains(c))
            .to_owned();
        let operators = ["eq ", "ne ", "!=", "<=", ">=", "=", "<", ">", ":"];
        let operator = operators
            .into_iter()
            .find(|operator| self.eat(operator))
            .filter(|_| !field.is_empty());
        match operator.ok_or("A field and an operator were expected.")? {
            operator @ ("eq " | "ne ") => {
                self.patterns = true;
                let pattern = self.quoted()?.unwrap_or_else(|| self.bare_pattern());
                let regex =
                    Regex::new(&format!("^(?:{pattern})$")).map_err(|error| error.to_string())?;
                Ok(Filter::Pattern {
                    field,
                    regex,
                    wanted: operator == "eq ",
                })
            }
            operator => {
                self.compares = true;
                let literal = match self.quoted()? {
                    Some(literal) => literal,
                    None => Some(self.until(|c| c.is_whitespace() || c == ')'))
                        .filter(|bare| !bare.is_empty())
                        .ok_or("A value was expected.")?,
                };
                Ok(Filter::Compare {
                    field,
                    operator,
                    literal: literal.to_owned(),
                })
            }
        }
    }

    fn quoted(&mut self) -> Result<Option<&'a str>, String> {
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) else {
            return Ok(None);
        };
        let (inside, rest) = self
            .rest
            .split_once(quote)
            .ok_or("It has an unmatched quote.")?;
        self.rest = rest;
        Ok(Some(inside))
    }

    /// Runs to a space, or to a parenthesis that the pattern did not open.
    fn bare_pattern(&mut self) -> &'a str {
        let mut open = 0;
        self.until(|c| {
            open += i32::from(c == '(') - i32::from(c == ')');
            open < 0 || c.is_whitespace()
        })
    }

    fn until(&mut self, ends: impl FnMut(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(word)
            .map(|rest| self.rest = rest)
            .is_some()
    }
}
