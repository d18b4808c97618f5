use std::time::Duration;

use proptest::{prelude::*, sample::select};
use serde_json::json;

use super::{check_error, config, damaged_text};
use crate::model::duration::{MAX_HOURS, deserialize, format};

const LONGEST: u128 = MAX_HOURS as u128 * 3_600_000_000_000;
const UNITS: &[(&str, u128)] = &[
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("µs", 1_000),
    ("ns", 1),
];
const TOKENS: &[&str] = &[
    "0",
    "9",
    ".",
    "h",
    "m",
    "s",
    "d",
    "µ",
    "e9",
    "+",
    "-",
    " ",
    "inf",
    "18446744073709551616",
    "99999999999999999999999999999999999999999",
];

/// A duration's text, and its nanoseconds by integer arithmetic. Each term is rounded by itself.
fn sound() -> impl Strategy<Value = (String, u128)> {
    let digits = (any::<u64>(), 0..64u32).prop_map(|(digits, shift)| digits >> shift);
    let term = (digits, 0..12usize, select(UNITS)).prop_map(|(digits, decimals, (unit, nanos))| {
        let padded = format!("{digits:0>decimals$}");
        let (whole, fraction) = padded.split_at(padded.len() - decimals);
        let divisor = 10u128.pow(decimals as u32);
        let nanos = (u128::from(digits) * nanos + divisor / 2) / divisor;
        (format!("{whole}.{fraction}{unit}"), nanos)
    });
    prop::collection::vec(term, 1..4).prop_map(|terms| {
        let nanos = terms.iter().map(|(_, nanos)| nanos).sum();
        (terms.into_iter().map(|(text, _)| text).collect(), nanos)
    })
}

fn read(text: &str) -> Result<Duration, String> {
    deserialize(json!(text)).map_err(|error| error.to_string())
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn the_value_is_what_integer_arithmetic_gives((text, nanos) in sound()) {
        let read = read(&text).ok().map(|duration| duration.as_nanos());
        prop_assert_eq!(read, (nanos <= LONGEST).then_some(nanos));
    }

    #[test]
    fn any_text_reads_back_as_printed_or_is_refused(
        text in damaged_text(sound().prop_map(|(text, _)| text), TOKENS),
    ) {
        match read(&text) {
            Ok(duration) => {
                prop_assert!(duration.as_nanos() <= LONGEST);
                prop_assert_eq!(read(&format(duration)), Ok(duration));
            }
            Err(error) => check_error(&error)?,
        }
    }
}
