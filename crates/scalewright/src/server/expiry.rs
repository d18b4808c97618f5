//! Reads one date out of a certificate. An X.509 library would lengthen every first build for it.

use std::time::SystemTime;

use rustls_pki_types::CertificateDer;

const VERSION: u8 = 0xa0;
const UTC_TIME: u8 = 0x17;

/// The `notAfter` of RFC 5280, section 4.1.
pub(super) fn not_after(certificate: &CertificateDer) -> Option<SystemTime> {
    let (_, certificate) = elements(certificate).next()?;
    let (_, signed) = elements(certificate).next()?;
    // After the optional version: serial number, algorithm, issuer, validity.
    let (_, validity) = elements(signed).filter(|(tag, _)| *tag != VERSION).nth(3)?;
    let (tag, digits) = elements(validity).nth(1)?;
    let century = match (tag, digits.first()?) {
        (UTC_TIME, b'5'..) => "19",
        (UTC_TIME, _) => "20",
        _ => "",
    };
    let time = format!("{century}{}", str::from_utf8(digits).ok()?);
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(|range| time.get(range).unwrap_or_default());
    humantime::parse_rfc3339(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z")).ok()
}

/// The tag and content of each DER element in a row.
fn elements(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (tag, first) = (*rest.split_off_first()?, *rest.split_off_first()?);
        let length = match first {
            ..=0x7f => usize::from(first),
            0x80..=0x83 => {
                let bytes = rest.split_off(..usize::from(first - 0x80))?.iter();
                bytes.fold(0, |length, byte| length << 8 | usize::from(*byte))
            }
            _ => return None,
        };
        Some((tag, rest.split_off(..length)?))
    })
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    fn ending_in(year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::default();
        params.not_after = date_time_ymd(year, 3, 4);
        let key = KeyPair::generate().unwrap();
        params.self_signed(&key).unwrap().into()
    }

    #[test]
    fn dates_are_read_in_both_forms_and_every_century() {
        for year in [1999, 2030, 2049, 2050, 9999] {
            let expected = humantime::parse_rfc3339(&format!("{year}-03-04T00:00:00Z")).unwrap();
            assert_eq!(not_after(&ending_in(year)), Some(expected));
        }
    }

    #[test]
    fn a_certificate_that_is_cut_short_has_no_date() {
        let whole = ending_in(2030);
        for length in 0..whole.len() {
            assert_eq!(not_after(&whole[..length].into()), None);
        }
    }
}

#[cfg(test)]
mod fuzz {
    use std::{sync::LazyLock, time::Duration};

    use proptest::prelude::*;
    use rcgen::{CertificateParams, DnType, KeyPair, date_time_ymd};

    use super::*;
    use crate::fuzz::{config, damaged};

    /// The last second of the year 9999.
    const LATEST: u64 = 253_402_300_799;
    const TOKENS: &[&str] = &["\x17", "\x18", "0", "9", "Z", "+", "é", "\u{80}", "\u{83}"];
    static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate().unwrap());

    fn seconds() -> impl Strategy<Value = Duration> {
        prop_oneof![0..3_000_000_000u64, 0..=LATEST].prop_map(Duration::from_secs)
    }

    /// The least that the reader needs, so that most damage lands in the date or a length.
    fn skeleton(end: Duration) -> Vec<u8> {
        let wrap = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
        let time = humantime::format_rfc3339(SystemTime::UNIX_EPOCH + end).to_string();
        let time = wrap(0x18, time.replace(['-', ':', 'T'], "").as_bytes());
        let validity = wrap(0x30, &[&[UTC_TIME, 0], &time[..]].concat());
        let signed = [&[0x02, 0, 0x30, 0, 0x30, 0], &validity[..]].concat();
        wrap(0x30, &wrap(0x30, &signed))
    }

    proptest! {
        #![proptest_config(config(1))]

        #[test]
        fn the_date_is_the_one_that_was_signed(end in seconds(), name_length in 0..400usize) {
            let mut params = CertificateParams::default();
            params.not_after = date_time_ymd(1970, 1, 1) + end;
            // The issuer comes first, and its length decides how lengths are written.
            params.distinguished_name.push(DnType::CommonName, "n".repeat(name_length));
            let certificate = params.self_signed(&*KEY).unwrap().into();
            prop_assert_eq!(not_after(&certificate), Some(SystemTime::UNIX_EPOCH + end));
            prop_assert_eq!(not_after(&skeleton(end).into()), not_after(&certificate));
        }

        #[test]
        fn a_damaged_certificate_has_no_date_or_one_that_is_in_it(
            bytes in prop_oneof![
                damaged(seconds().prop_map(skeleton), TOKENS),
                (seconds(), any::<prop::sample::Index>(), any::<u8>()).prop_map(|(end, at, byte)| {
                    let mut bytes = skeleton(end);
                    *at.get_mut(&mut bytes) = byte;
                    bytes
                }),
            ],
        ) {
            if let Some(end) = not_after(&bytes[..].into()) {
                let printed = humantime::format_rfc3339_seconds(end).to_string();
                // Without the century, which may be implied, and the second, which may be a leap.
                let digits = &printed.replace(['-', ':', 'T'], "")[2..12];
                prop_assert!(bytes.windows(10).any(|it| it == digits.as_bytes()), "{printed}");
            }
        }
    }
}
