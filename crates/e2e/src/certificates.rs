//! Throw-away certificates.

use std::{fs, path::Path, time::SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use tonic::transport::{Certificate, Identity};

pub const SERVER: ExtendedKeyUsagePurpose = ExtendedKeyUsagePurpose::ServerAuth;
pub const CLIENT: ExtendedKeyUsagePurpose = ExtendedKeyUsagePurpose::ClientAuth;

pub fn start_of_year(year: i32) -> SystemTime {
    rcgen::date_time_ymd(year, 1, 1).into()
}

/// Writes a certificate for 127.0.0.1 that is its own authority, as the files `cert` and `key`.
pub fn write_self_signed(folder: &Path) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(folder.join("cert"), identity.cert.pem()).unwrap();
    fs::write(folder.join("key"), identity.signing_key.serialize_pem()).unwrap();
}

/// A certificate authority, which expires in 2200.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Pair {
    pub cert: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::with_key(&[(DnType::CommonName, name)], KeyPair::generate().unwrap())
    }

    /// Signs as the existing authority that has this subject and key.
    pub fn with_key(subject: &[(DnType, &str)], key: KeyPair) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = start_of_year(2200).into();
        params.distinguished_name = rcgen::DistinguishedName::new();
        for (kind, value) in subject {
            params.distinguished_name.push(kind.clone(), *value);
        }
        Self(CertifiedIssuer::self_signed(params, key).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn root(&self) -> Certificate {
        Certificate::from_pem(self.pem())
    }

    /// A certificate for 127.0.0.1, which expires as that year begins.
    pub fn issue(&self, purpose: ExtendedKeyUsagePurpose, year: i32) -> Pair {
        self.issue_for(&["127.0.0.1"], &[purpose], start_of_year(year))
    }

    pub fn issue_for(
        &self,
        hosts: &[&str],
        purposes: &[ExtendedKeyUsagePurpose],
        expiry: SystemTime,
    ) -> Pair {
        let hosts = Vec::from_iter(hosts.iter().map(|host| host.to_string()));
        let mut params = CertificateParams::new(hosts).unwrap();
        params.extended_key_usages = purposes.to_vec();
        params.not_after = expiry.into();
        let key = KeyPair::generate().unwrap();
        Pair {
            cert: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

impl Pair {
    pub fn identity(&self) -> Identity {
        Identity::from_pem(&self.cert, &self.key)
    }
}
