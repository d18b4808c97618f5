//! `scalewright certs`: a certificate authority, and the certificates and Secrets of one release.

mod gitignore;

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_DAYS: u32 = 3650;
/// Certificates start this early, for clocks that are behind.
const CLOCK_SLACK: Duration = Duration::from_secs(3600);
const ROLES: [&str; 4] = ["provider", "client", "bridge", "expander"];
const SECRETS: &str = "secrets.yaml";

const EXAMPLES: &str = "Examples:
  scalewright certs --release demo --namespace kube-system --dir certs
  kubectl apply -f certs/secrets.yaml

  scalewright certs --release demo --namespace kube-system --dir certs --renew";

/// Make the certificates for mutual TLS, as files and as Secrets
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Helm release, whose Services are RELEASE-provider and RELEASE-expander
    #[arg(long, value_name = "NAME", value_parser = |name: &str| label(name, 53))]
    release: String,

    /// The release's namespace
    #[arg(long, value_name = "NAME", value_parser = |name: &str| label(name, 63))]
    namespace: String,

    /// Where to write. Keep it safe: its ca.key can make a client that deletes machines
    #[arg(long, value_name = "FOLDER")]
    dir: PathBuf,

    /// Keep the folder's certificate authority, and replace the other keys and certificates
    #[arg(long)]
    renew: bool,

    /// How long the certificates last. The certificate authority lasts ten years
    #[arg(long, default_value_t = 365, value_parser = clap::value_parser!(u32).range(1..=3650))]
    days: u32,

    /// One more host name or IP address by which clients reach the provider. May be repeated
    #[arg(long, value_name = "HOST", value_parser = host)]
    provider_host: Vec<String>,
}

struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    end: SystemTime,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let now = SystemTime::now();
    let mut files = Vec::new();
    let authority = if args.renew {
        Authority::load(&args, now)?
    } else {
        refuse_to_overwrite(&args.dir)?;
        let authority = Authority::new(&args, now)?;
        files.push(("ca.key".to_owned(), authority.issuer.key().serialize_pem()));
        files.push(("ca.crt".to_owned(), authority.pem.clone()));
        authority
    };

    let end = authority.end.min(now + DAY * args.days);
    let mut secrets = Vec::new();
    for role in ROLES {
        let key = KeyPair::generate()?;
        let params = leaf_params(&args, role, now, end)?;
        let cert = params.signed_by(&key, &authority.issuer)?.pem();
        let key = key.serialize_pem();
        secrets.push(secret(&args, role, &cert, &key, &authority.pem));
        files.extend([(format!("{role}.key"), key), (format!("{role}.crt"), cert)]);
    }
    files.push((SECRETS.to_owned(), secrets.join("---\n")));
    let splits_client = args.renew && !args.dir.join("bridge.crt").exists();
    write_all(&args.dir, &files, args.renew)?;

    let (dir, end) = (args.dir.display(), humantime::format_rfc3339_seconds(end));
    println!("Wrote certificates to {dir}. They expire at {end}.");
    if splits_client {
        println!(
            "client.crt now calls only Cluster Autoscaler's service. Karpenter's bridge needs the new bridge.crt: \
             if you run the bridge, have it mount the Secret {0}-bridge-tls in place of {0}-client-tls.",
            args.release
        );
    }
    println!(
        "Next: kubectl apply -f {}",
        args.dir.join(SECRETS).display()
    );
    if args.renew {
        println!(
            "Cluster Autoscaler reads its certificate once: restart it, unless the Scalewright chart runs it."
        );
        println!(
            "The old certificates work until they expire. To shut one out now, replace the certificate authority."
        );
    }
    Ok(ExitCode::SUCCESS)
}

impl Authority {
    fn new(args: &Args, now: SystemTime) -> Result<Self> {
        let (key, end) = (KeyPair::generate()?, now + DAY * AUTHORITY_DAYS);
        let params = authority_params(args, now, end)?;
        Ok(Self {
            pem: params.self_signed(&key)?.pem(),
            issuer: Issuer::new(params, key),
            end,
        })
    }

    /// `ca.crt` may list more authorities after its own, as it does while one is being replaced.
    fn load(args: &Args, now: SystemTime) -> Result<Self> {
        let (cert_path, key_path) = (args.dir.join("ca.crt"), args.dir.join("ca.key"));
        let read = |path: &Path| {
            fs::read_to_string(path).with_context(|| format!("--renew needs {}", path.display()))
        };
        let (pem, key) = (read(&cert_path)?, read(&key_path)?);
        let (cert_path, key_path) = (cert_path.display(), key_path.display());
        let key = KeyPair::from_pem(&key).with_context(|| format!("{key_path} holds no key"))?;
        let damaged = || format!("{cert_path} holds no certificate");
        let (_, block) = x509_parser::pem::parse_x509_pem(pem.as_bytes())
            .ok()
            .with_context(damaged)?;
        let cert = block.parse_x509().with_context(damaged)?;

        ensure!(
            *cert.public_key().subject_public_key.data == *key.public_key_raw(),
            "{key_path} is not the key of the first certificate in {cert_path}"
        );
        let subject = cert.subject().to_string();
        ensure!(
            subject == format!("O={}, CN={} authority", args.namespace, args.release),
            "{cert_path} was made for another release or namespace: it says {subject:?}"
        );
        let end = SystemTime::from(cert.validity().not_after.to_datetime());
        ensure!(
            end > now,
            "{cert_path} has expired: make a new certificate authority in an empty folder"
        );
        let issuer = Issuer::new(authority_params(args, now, end)?, key);
        Ok(Self { issuer, pem, end })
    }
}

fn params(args: &Args, role: &str, now: SystemTime, end: SystemTime) -> Result<CertificateParams> {
    let epoch = rcgen::date_time_ymd(1970, 1, 1);
    let mut params = CertificateParams::default();
    params.not_before = epoch + (now - CLOCK_SLACK).duration_since(UNIX_EPOCH)?;
    params.not_after = epoch + end.duration_since(UNIX_EPOCH)?;
    let mut name = DistinguishedName::new();
    name.push(DnType::OrganizationName, &args.namespace);
    name.push(DnType::CommonName, format!("{} {role}", args.release));
    params.distinguished_name = name;
    Ok(params)
}

fn authority_params(args: &Args, now: SystemTime, end: SystemTime) -> Result<CertificateParams> {
    let mut params = params(args, "authority", now, end)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(params)
}

/// Each certificate has one purpose. A server's cannot be used to call the provider.
fn leaf_params(
    args: &Args,
    role: &str,
    now: SystemTime,
    end: SystemTime,
) -> Result<CertificateParams> {
    let mut params = params(args, role, now, end)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;
    if let Some(name) = service_called_by(role) {
        params.subject_alt_names = CertificateParams::new([name.to_owned()])?.subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        return Ok(params);
    }
    let (service, namespace) = (format!("{}-{role}", args.release), &args.namespace);
    let mut hosts = vec![
        format!("{service}.{namespace}.svc.cluster.local"),
        format!("{service}.{namespace}.svc"),
        format!("{service}.{namespace}"),
        service,
    ];
    hosts.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    if role == "provider" {
        hosts.extend_from_slice(&args.provider_host);
    }
    params.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(params)
}

/// The name by which a provider knows which of its services a client may call.
fn service_called_by(role: &str) -> Option<&'static str> {
    match role {
        "client" => Some("cluster-autoscaler.client.scalewright.dev"),
        "bridge" => Some("karpenter.client.scalewright.dev"),
        _ => None,
    }
}

fn private_files() -> Vec<String> {
    let keys = ["ca"].into_iter().chain(ROLES);
    let keys = keys.map(|stem| format!("{stem}.key"));
    keys.chain([SECRETS.into()]).collect()
}

fn secret(args: &Args, role: &str, cert: &str, key: &str, authority: &str) -> String {
    let (release, namespace) = (&args.release, &args.namespace);
    let [cert, key, authority] = [cert, key, authority].map(|pem| BASE64_STANDARD.encode(pem));
    format!(
        r#"apiVersion: v1
kind: Secret
metadata:
  name: "{release}-{role}-tls"
  namespace: "{namespace}"
type: kubernetes.io/tls
data:
  tls.crt: {cert}
  tls.key: {key}
  ca.crt: {authority}
"#
    )
}

fn refuse_to_overwrite(dir: &Path) -> Result<()> {
    let stems = ["ca"].into_iter().chain(ROLES);
    let names = stems.flat_map(|stem| [format!("{stem}.key"), format!("{stem}.crt")]);
    for path in names.chain([SECRETS.into()]).map(|name| dir.join(name)) {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists: add --renew for new certificates from the same certificate authority, or name an empty folder",
            path.display()
        );
    }
    Ok(())
}

/// Every file is complete before the first takes its place, so a full disk loses nothing.
fn write_all(dir: &Path, files: &[(String, String)], replace: bool) -> Result<()> {
    let cannot_write = || format!("cannot write to {}", dir.display());
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.with_context(cannot_write)?;
    gitignore::cover(dir, &private_files())?;
    let stage = |(name, content): &(String, String)| {
        // It starts with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(content.as_bytes())?;
        if name.ends_with(".crt") {
            fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
        }
        file.as_file().sync_all()?;
        std::io::Result::Ok((file, dir.join(name)))
    };
    let staged: Result<Vec<_>, _> = files.iter().map(stage).collect();
    for (file, path) in staged.with_context(cannot_write)? {
        let placed = if replace {
            file.persist(&path)
        } else {
            file.persist_noclobber(&path)
        };
        placed.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn label(name: &str, longest: usize) -> Result<String> {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    ensure!(
        (1..=longest).contains(&name.len())
            && name.chars().all(allowed)
            && name.trim_matches('-') == name,
        "give 1 to {longest} lowercase letters, digits and inner dashes"
    );
    Ok(name.to_owned())
}

fn host(host: &str) -> Result<String> {
    ensure!(
        host.parse::<std::net::IpAddr>().is_ok()
            || host.split('.').all(|part| label(part, 63).is_ok()),
        "give a lowercase host name or an IP address, without a port"
    );
    Ok(host.to_owned())
}
