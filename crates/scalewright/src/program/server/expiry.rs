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
