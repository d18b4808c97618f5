//! A certificate's end date.

use std::time::SystemTime;

use rustls_pki_types::CertificateDer;

pub(super) fn not_after(certificate: &CertificateDer) -> Option<SystemTime> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Some(certificate.validity().not_after.to_datetime().into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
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

    proptest! {
        #[test]
        fn the_date_is_the_one_that_was_signed(seconds in 0..=253_402_300_799u64) {
            let (mut params, end) = (CertificateParams::default(), Duration::from_secs(seconds));
            params.not_after = date_time_ymd(1970, 1, 1) + end;
            let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap().into();
            prop_assert_eq!(not_after(&certificate), Some(SystemTime::UNIX_EPOCH + end));
        }
    }
}
