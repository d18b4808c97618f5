//! Kubernetes' amounts, such as `500m` and `4Gi`.

use std::iter::zip;

use serde::Deserialize;

/// The powers of 1024, from 1 up.
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// The powers of 1000, from -3 up.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount that Kubernetes can read, and that is not negative.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Quantity {
    /// As it was written. This is what goes on the wire, so nothing is rounded there.
    pub text: String,
    /// Close enough for comparing and pricing.
    pub value: f64,
}

impl TryFrom<String> for Quantity {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match parse(&text) {
            Some(value) if value <= i64::MAX as f64 => Ok(Self { text, value }),
            Some(_) => Err(format!("{text:?} is more than Kubernetes can count")),
            None => Err(format!(
                "{text:?} is not a quantity of zero or more, such as 2, 0.5, 500m, 4Gi, 4G or 1e9"
            )),
        }
    }
}

fn parse(text: &str) -> Option<f64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text.strip_suffix(suffix)?;

    if let Some((_, power)) = zip(BINARY, 1..).find(|(unit, _)| *unit == suffix) {
        return Some(number.parse::<f64>().ok()? * 1024_f64.powi(power));
    }
    let exponent: i8 = match zip(DECIMAL, -3..).find(|(unit, _)| *unit == suffix) {
        Some((_, power)) => 3 * power,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    // One rounding, so that `700m` and `0.7` compare as equal.
    format!("{number}e{exponent}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_notation() {
        for (text, value) in [
            ("2", 2.0),
            ("+2", 2.0),
            (".5", 0.5),
            ("700m", 0.7),
            ("5u", 5e-6),
            ("524288k", 524_288e3),
            ("1.5Ki", 1536.0),
            ("4Gi", 4_294_967_296.0),
            ("4G", 4e9),
            ("1E", 1e18),
            ("1E3", 1e3),
            ("1e-3", 1e-3),
        ] {
            assert_eq!(
                Quantity::try_from(text.to_owned()).unwrap().value,
                value,
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_everything_else() {
        for text in [
            "", ".", "Gi", "4GB", "4 Gi", "1K", "-1", "1.2.3", "1e", "1e1.5", "e3", "1e30", "NaN",
            "inf", "４",
        ] {
            assert!(Quantity::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
