//! Exact amounts, written as Kubernetes writes them.

use std::{cmp::Ordering, fmt, hash, str::FromStr};

use serde::{Deserialize, Deserializer, de};

use crate::{Error, ErrorKind, text::excerpt, yaml::AS_WRITTEN};

const NANOS: u128 = 1_000_000_000;
/// Kubernetes holds no quantity above 2^63 - 1.
const MAX_NANOS: u128 = i64::MAX as u128 * NANOS;
/// Each is 1,000 times the one before.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1,024 times the one before.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An exact amount of a resource, from zero to 2^63 - 1.
///
/// Quantities compare by value, however they were written. As in Kubernetes, anything finer than
/// a billionth is rounded up. The constructors stop at the largest quantity.
///
/// ```
/// use scalewright::Quantity;
///
/// assert_eq!("0.5".parse::<Quantity>()?, Quantity::milli(500));
/// assert_eq!("1.5Gi".parse::<Quantity>()?.to_string(), "1536Mi");
/// assert!("4GB".parse::<Quantity>().is_err());
/// # Ok::<(), scalewright::Error>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Quantity {
    nanos: u128,
    notation: Notation,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// A count of cores, pods or devices.
    pub const fn whole(count: u64) -> Self {
        Self::capped(count as u128 * NANOS, Notation::Decimal)
    }

    /// Thousandths: `milli(500)` is `500m`, half a core.
    pub const fn milli(thousandths: u64) -> Self {
        Self::capped(thousandths as u128 * (NANOS / 1000), Notation::Decimal)
    }

    /// Bytes, printed with a binary suffix where one fits exactly.
    pub const fn bytes(bytes: u64) -> Self {
        Self::capped(bytes as u128 * NANOS, Notation::Binary)
    }

    /// Units of 2^20 bytes: `Mi`.
    pub const fn mebibytes(mebibytes: u64) -> Self {
        Self::bytes(mebibytes.saturating_mul(1 << 20))
    }

    /// Units of 2^30 bytes: `Gi`.
    pub const fn gibibytes(gibibytes: u64) -> Self {
        Self::bytes(gibibytes.saturating_mul(1 << 30))
    }

    /// Whether this is nothing at all.
    pub const fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// The sum, or the largest quantity if the sum is larger.
    #[must_use]
    pub const fn saturating_add(self, other: Self) -> Self {
        let notation = if self.is_zero() {
            other.notation
        } else {
            self.notation
        };
        Self::capped(self.nanos + other.nanos, notation)
    }

    /// The difference, unless it would be negative.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        Some(Self {
            nanos: self.nanos.checked_sub(other.nanos)?,
            ..self
        })
    }

    /// The amount in cores, bytes or devices, for sums that need not be exact, such as prices.
    pub fn as_f64(self) -> f64 {
        (self.nanos / NANOS) as f64 + (self.nanos % NANOS) as f64 / NANOS as f64
    }

    pub(crate) const fn is_whole(self) -> bool {
        self.nanos.is_multiple_of(NANOS)
    }

    const fn capped(nanos: u128, notation: Notation) -> Self {
        Self {
            nanos: if nanos > MAX_NANOS { MAX_NANOS } else { nanos },
            notation,
        }
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).map_err(|fix| {
            Error::new(
                ErrorKind::Invalid,
                format!("`{}` is not a quantity: {fix}", excerpt(text)),
            )
        })
    }
}

fn parse(text: &str) -> Result<Quantity, String> {
    const FORMS: &str = "write a number with an optional suffix, such as `2`, `500m` or `4Gi`";

    if text.starts_with('-') {
        return Err("write an amount of zero or more".to_owned());
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err(FORMS.to_owned());
    }

    let place = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    let (notation, exponent, factor) = if let Some(step) = place(&DECIMAL_SUFFIXES) {
        (Notation::Decimal, 3 * step as i64 - 9, 1)
    } else if let Some(step) = place(&BINARY_SUFFIXES) {
        (Notation::Binary, 0, 1 << (10 * step))
    } else if let Some(Ok(exponent)) = suffix.strip_prefix(['e', 'E']).map(str::parse::<i32>) {
        (Notation::Exponent, exponent.into(), 1)
    } else {
        return Err(respell(&excerpt(number), suffix).unwrap_or_else(|| FORMS.to_owned()));
    };

    let digits = whole
        .bytes()
        .chain(fraction.bytes())
        .map(|digit| digit - b'0')
        .collect();
    let nanos = scale(digits, exponent + 9 - fraction.len() as i64, factor);
    let nanos = nanos
        .filter(|nanos| *nanos <= MAX_NANOS)
        .ok_or("write less than `8Ei`")?;
    Ok(Quantity { nanos, notation })
}

/// `digits` × 10^`exponent` × `factor`, rounded up, or `None` if that overflows.
fn scale(mut digits: Vec<u8>, exponent: i64, factor: u128) -> Option<u128> {
    // Shifting further changes nothing: the result has overflowed, or been rounded up to 1.
    const LONGEST_SHIFT: i64 = 40;

    let mut carry = 0;
    for _ in 0..(-exponent).min(digits.len() as i64 + LONGEST_SHIFT) {
        carry = (u128::from(digits.pop().unwrap_or(0)) * factor + carry).div_ceil(10);
    }
    digits.extend((0..exponent.min(LONGEST_SHIFT)).map(|_| 0));
    let whole = digits.into_iter().try_fold(0u128, |sum, digit| {
        sum.checked_mul(10)?.checked_add(digit.into())
    })?;
    whole.checked_mul(factor)?.checked_add(carry)
}

/// The fix for a unit that people write and Kubernetes does not: `GB`, `GiB`, `gi`, `K`.
fn respell(number: &str, suffix: &str) -> Option<String> {
    let suffix = suffix.trim();
    if suffix == "m" {
        return Some(format!("write `{number}m`"));
    }
    let unit = suffix.to_ascii_uppercase();
    let unit = unit.strip_suffix('B').unwrap_or(&unit);
    if unit.is_empty() {
        return Some(format!("write `{number}`"));
    }
    let binary = BINARY_SUFFIXES
        .iter()
        .find(|known| known.to_ascii_uppercase().starts_with(unit))?;
    if unit.ends_with('I') {
        return Some(format!("write `{number}{binary}`"));
    }
    let decimal = unit.replace('K', "k");
    Some(format!(
        "write `{number}{binary}` (powers of 1024) or `{number}{decimal}` (of 1000)"
    ))
}

impl fmt::Display for Quantity {
    /// Kubernetes' canonical form: a whole number, and the largest suffix that loses nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.pad("0");
        }
        if self.notation == Notation::Binary && self.is_whole() && self.nanos >= 1024 * NANOS {
            let (number, step) = reduce(self.nanos / NANOS, 1024);
            return f.pad(&format!("{number}{}", BINARY_SUFFIXES[step]));
        }
        let (number, step) = reduce(self.nanos, 1000);
        let exponent = 3 * step as i64 - 9;
        if self.notation == Notation::Exponent && exponent != 0 {
            return f.pad(&format!("{number}e{exponent}"));
        }
        f.pad(&format!("{number}{}", DECIMAL_SUFFIXES[step]))
    }
}

/// Divides by `base` while that is exact, and counts the steps. `MAX_NANOS` keeps the count
/// within the lists of suffixes.
fn reduce(mut number: u128, base: u128) -> (u128, usize) {
    let mut steps = 0;
    while number >= base && number.is_multiple_of(base) {
        number /= base;
        steps += 1;
    }
    (number, steps)
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl hash::Hash for Quantity {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(AS_WRITTEN, TextOrNumber)
    }
}

struct TextOrNumber;

impl<'de> de::Visitor<'de> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity, such as `2`, `500m` or `4Gi`")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Quantity, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    // A float prints as the shortest text that reads back the same, so 0.1 stays a tenth.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn text_prints_in_canonical_form() {
        for (written, canonical) in [
            ("0Gi", "0"),
            ("+2.", "2"),
            (".5", "500m"),
            ("2000m", "2"),
            ("1000", "1k"),
            ("1024", "1024"),
            ("1.5Gi", "1536Mi"),
            ("4096Mi", "4Gi"),
            ("0.5Ki", "512"),
            ("0.9765625Ki", "1k"),
            ("0.1Gi", "107374182400m"),
            ("1E", "1E"),
            ("1E3", "1e3"),
            ("1e+10", "10e9"),
            ("1e2", "100"),
            ("1e-2", "10e-3"),
            ("1.0000000001", "1000000001n"),
            ("1e-2000000000", "1e-9"),
            ("0e2000000000", "0"),
            ("7Ei", "7Ei"),
            ("9223372036854775807", "9223372036854775807"),
        ] {
            assert_eq!(quantity(written).to_string(), canonical, "{written}");
        }
        let zeros = "0".repeat(100_000);
        assert_eq!(
            quantity(&format!("{zeros}1.{zeros}1")).to_string(),
            "1000000001n"
        );
    }

    #[test]
    fn bad_text_gets_its_fix() {
        for (written, fix) in [
            ("4GB", "write `4Gi` (powers of 1024) or `4G` (of 1000)"),
            ("4K", "or `4k`"),
            ("4GiB", "write `4Gi`"),
            ("4 gi", "write `4Gi`"),
            ("500 m", "write `500m`"),
            ("-1", "zero or more"),
            ("8Ei", "less than `8Ei`"),
            ("1e2000000000", "less than `8Ei`"),
            (&"9".repeat(100_000), "less than `8Ei`"),
            ("", "such as"),
            ("Gi", "such as"),
            ("1.2.3", "such as"),
            ("1,5", "such as"),
            ("1e3Gi", "such as"),
        ] {
            let error = written.parse::<Quantity>().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert!(error.message().contains(fix), "{error}");
        }
    }

    #[test]
    fn comparison_and_arithmetic_go_by_value() {
        assert_eq!(
            HashSet::from(["1Ki", "1024", "1.024e3"].map(quantity)).len(),
            1
        );
        assert!(quantity("4G") < quantity("4Gi"));
        let (half, one) = (Quantity::mebibytes(512), Quantity::gibibytes(1));
        assert_eq!(
            Quantity::default().saturating_add(half).to_string(),
            "512Mi"
        );
        assert_eq!(
            (one.checked_sub(half), half.checked_sub(one)),
            (Some(half), None)
        );
        let largest = Quantity::gibibytes(u64::MAX);
        assert_eq!(
            largest.saturating_add(largest),
            quantity("9223372036854775807")
        );
        assert_eq!(Quantity::milli(2500).as_f64(), 2.5);
    }

    #[test]
    fn json_strings_and_numbers_are_read_exactly() {
        let read: [Quantity; 4] = serde_json::from_str(r#"["100m", 0.1, 2, 1e9]"#).unwrap();
        assert_eq!(read, ["100m", "100m", "2", "1G"].map(quantity));
    }

    proptest! {
        #[test]
        fn what_is_printed_reads_back(text in "[0-9]{1,9}(\\.[0-9]{0,30})?([numkMG]|[KMG]i|e-?[0-9])?") {
            let value = quantity(&text);
            prop_assert_eq!(quantity(&value.to_string()), value);
        }

        #[test]
        fn a_binary_fraction_is_exact(thousandths in 0..1_000_000u64) {
            let text = format!("{}.{:03}Gi", thousandths / 1000, thousandths % 1000);
            prop_assert_eq!(quantity(&text), Quantity::milli(thousandths << 30));
        }
    }
}
