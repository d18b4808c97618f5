//! Durations as Kubernetes writes them, for a provider's own settings.
//!
//! ```
//! use std::time::Duration;
//!
//! #[derive(serde::Deserialize)]
//! struct Settings {
//!     #[serde(with = "scalewright::duration")]
//!     boot_time: Duration,
//! }
//!
//! let settings: Settings = serde_json::from_str(r#"{"boot_time": "1m30s"}"#)?;
//! assert_eq!(settings.boot_time, Duration::from_secs(90));
//! # Ok::<(), serde_json::Error>(())
//! ```

use std::{fmt, time::Duration};

use serde::{Deserializer, de};

use crate::{Error, Result, text::excerpt};

/// Keeps every sum of a duration and an `Instant` far from overflow.
pub(crate) const MAX_HOURS: u64 = 10 * 365 * 24;
const LONGEST: Duration = Duration::from_secs(MAX_HOURS * 3600);

/// Reads `1h30m`, `1.5h`, `500ms` or `0`, up to ten years. The units are Go's: `h`, `m`, `s`,
/// `ms`, `us` and `ns`. Any other number without a unit is refused, and so is a negative one.
///
/// ```
/// use scalewright::duration;
///
/// assert_eq!(duration::parse("1m30s")?.as_secs(), 90);
/// assert!(duration::parse("90").unwrap_err().message().contains("add a unit"));
/// # Ok::<(), scalewright::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid), with a message that says what to write.
pub fn parse(text: &str) -> Result<Duration> {
    sum_of_parts(text.trim())
        .map_err(|fix| Error::invalid(format!("`{}` is not a duration: {fix}", excerpt(text))))
}

/// Reads a setting as [`parse`] does, for `#[serde(with = "scalewright::duration")]`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    deserializer.deserialize_any(TextOrZero)
}

struct TextOrZero;

impl de::Visitor<'_> for TextOrZero {
    type Value = Duration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration, such as `30s` or `1h30m`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
        parse(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }
}

// humantime is not used here: it reads `1M` as a month, where the writer meant a minute.
fn sum_of_parts(text: &str) -> Result<Duration, String> {
    const FORMS: &str = "write numbers with the units h, m, s or ms, such as `30s` or `1h30m`";

    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    match rest {
        "0" => return Ok(Duration::ZERO),
        "" => return Err(FORMS.to_owned()),
        _ if rest.starts_with('-') => return Err("write a time of zero or more".to_owned()),
        _ if rest.chars().all(is_numeric) => {
            return Err(format!("add a unit, as in `{0}s` or `{0}m`", excerpt(rest)));
        }
        _ => {}
    }

    let mut total = Duration::ZERO;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit.trim() {
            "h" => Duration::from_secs(3600),
            "m" => Duration::from_secs(60),
            "s" => Duration::from_secs(1),
            "ms" => Duration::from_millis(1),
            "us" | "\u{b5}s" | "\u{3bc}s" => Duration::from_micros(1),
            "ns" => Duration::from_nanos(1),
            "d" => return Err("write days as hours, such as `24h`".to_owned()),
            _ => return Err(FORMS.to_owned()),
        };
        total += Duration::from_nanos(nanos_in(number, unit).ok_or(FORMS)?);
        if total > LONGEST {
            return Err(format!("write at most `{MAX_HOURS}h`, which is ten years"));
        }
        rest = tail;
    }
    Ok(total)
}

/// `number`, which is digits and points, times `unit`. It is rounded to the nearest nanosecond,
/// and saturates. A float would be some nanoseconds out from about a hundred days on.
fn nanos_in(number: &str, unit: Duration) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let unit = u64::try_from(unit.as_nanos()).ok()?;
    let times_unit = |digit: u8| u64::from(digit - b'0') * unit;
    let whole = whole.bytes().map(times_unit);
    let whole = whole.fold(0u64, |sum, it| sum.saturating_mul(10).saturating_add(it));
    let fraction = fraction.bytes().map(times_unit);
    let tenths = fraction.rfold(0, |sum, it| sum / 10 + it);
    Some(whole.saturating_add((tenths + 5) / 10))
}

/// The duration in a form that [`deserialize`] reads.
pub(crate) fn format(duration: Duration) -> String {
    const UNITS: [(&str, u128); 6] = [
        ("h", 3_600_000_000_000),
        ("m", 60_000_000_000),
        ("s", 1_000_000_000),
        ("ms", 1_000_000),
        ("us", 1_000),
        ("ns", 1),
    ];

    let mut rest = duration.as_nanos();
    let mut text = String::new();
    for (unit, nanos) in UNITS {
        if rest >= nanos {
            text += &format!("{}{unit}", rest / nanos);
            rest %= nanos;
        }
    }
    if text.is_empty() {
        "0s".to_owned()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn go_forms_are_read_and_printed() {
        for (written, millis, printed) in [
            (json!(0), 0, "0s"),
            (json!("0"), 0, "0s"),
            (json!("500ms"), 500, "500ms"),
            (json!("1.1s"), 1_100, "1s100ms"),
            (json!("2000us"), 2, "2ms"),
            (json!("1.5h"), 5_400_000, "1h30m"),
            (json!("1h30m0s"), 5_400_000, "1h30m"),
            (json!("1h 30m"), 5_400_000, "1h30m"),
            (json!("87600h"), 315_360_000_000, "87600h"),
        ] {
            let duration = deserialize(&written).unwrap();
            assert_eq!(duration, Duration::from_millis(millis), "{written}");
            assert_eq!(format(duration), printed);
        }
    }

    #[test]
    fn a_long_time_keeps_its_last_nanosecond() {
        let read = deserialize(json!("31536000.000000001s")).unwrap();
        assert_eq!(read, Duration::new(31_536_000, 1));
    }

    #[test]
    fn anything_else_gets_its_fix() {
        for (written, fix) in [
            (json!(30), "add a unit, as in `30s`"),
            (json!(0.5), "add a unit, as in `0.5s`"),
            (json!(-1), "zero or more"),
            (json!("-1s"), "zero or more"),
            (json!("1d"), "days as hours"),
            (json!("1M"), "the units h, m, s or ms"),
            (json!("1h30"), "the units h, m, s or ms"),
            (json!("s"), "the units h, m, s or ms"),
            (json!(""), "the units h, m, s or ms"),
            (json!("87600h1ns"), "ten years"),
            (json!(format!("{}h", "9".repeat(400))), "ten years"),
        ] {
            let error = deserialize(&written).unwrap_err().to_string();
            assert!(error.contains(fix), "{error}");
        }
    }
}
