use proptest::{prelude::*, sample::select};

use super::{check_error, config, damaged_text};
use crate::Quantity;

/// Each suffix, with its power of ten and its power of two.
const SUFFIXES: &[(&str, i32, u32)] = &[
    ("n", -9, 0),
    ("u", -6, 0),
    ("m", -3, 0),
    ("", 0, 0),
    ("k", 3, 0),
    ("M", 6, 0),
    ("G", 9, 0),
    ("T", 12, 0),
    ("P", 15, 0),
    ("E", 18, 0),
    ("e-12", -12, 0),
    ("E+7", 7, 0),
    ("Ki", 0, 10),
    ("Mi", 0, 20),
    ("Gi", 0, 30),
    ("Ti", 0, 40),
    ("Pi", 0, 50),
    ("Ei", 0, 60),
];
const TOKENS: &[&str] = &[
    "0",
    "9",
    ".",
    "e",
    "E",
    "i",
    "B",
    "K",
    "m",
    "+",
    "-",
    " ",
    "é",
    "2147483647",
    "-2147483648",
    "9223372036854775807",
    "00000000000000000000000000000000000000000000",
];

/// A quantity's text, and its billionths by integer arithmetic, unless it is too large.
fn sound() -> impl Strategy<Value = (String, Option<u128>)> {
    let digits = (any::<u64>(), 0..64u32).prop_map(|(digits, shift)| digits >> shift);
    (digits, 0..20usize, select(SUFFIXES)).prop_map(|(digits, decimals, (suffix, tens, twos))| {
        let padded = format!("{digits:0>decimals$}");
        let (whole, fraction) = padded.split_at(padded.len() - decimals);
        let (amount, tens) = (u128::from(digits) << twos, tens + 9 - decimals as i32);
        let nanos = match 10u128.pow(tens.unsigned_abs()) {
            divisor if tens < 0 => Some(amount.div_ceil(divisor)),
            factor => amount.checked_mul(factor),
        };
        let fits = |nanos: &u128| *nanos <= i64::MAX as u128 * 1_000_000_000;
        (format!("{whole}.{fraction}{suffix}"), nanos.filter(fits))
    })
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn the_value_is_what_integer_arithmetic_gives((text, nanos) in sound()) {
        let expected = nanos.map(|nanos| {
            let whole = Quantity::whole((nanos / 1_000_000_000) as u64);
            whole.saturating_add(format!("{}n", nanos % 1_000_000_000).parse().unwrap())
        });
        prop_assert_eq!(text.parse().ok(), expected);
    }

    #[test]
    fn any_text_reads_back_as_printed_or_is_refused(
        text in damaged_text(sound().prop_map(|(text, _)| text), TOKENS),
    ) {
        match text.parse::<Quantity>() {
            Ok(quantity) => prop_assert_eq!(quantity.to_string().parse(), Ok(quantity)),
            Err(error) => check_error(error.message())?,
        }
    }

    #[test]
    fn every_spelling_that_an_error_suggests_is_a_quantity(text in "[0-7] ?[a-zA-Z]{1,3}") {
        if let Err(error) = text.parse::<Quantity>() {
            let (_, fix) = error.message().split_once(": write ").unwrap();
            for suggestion in fix.split('`').skip(1).step_by(2) {
                prop_assert!(suggestion.parse::<Quantity>().is_ok(), "{error}");
            }
        }
    }
}
