//! What makes the control plane one that `kubeadm join` accepts.

use std::fs;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::access::CA;
use crate::install::KUBERNETES_VERSION;
use crate::{Cluster, Workload};

/// Where a guest finds the API server. The address exists only in the guest's emulated network.
pub const GUESTS_SERVER: (&str, u16) = ("10.0.2.100", 6443);

pub const API_SERVER_FLAGS: [&str; 4] = [
    "--client-ca-file=ca.crt",
    "--enable-bootstrap-token-auth",
    "--enable-admission-plugins=NodeRestriction",
    // No Node has this kind of address. With its others, `kubectl logs` would send the API server
    // to whatever has a guest's address on the user's own network.
    "--kubelet-preferred-address-types=ExternalDNS",
];

pub const CONTROLLER_MANAGER_FLAGS: [&str; 3] = [
    "--controllers=*,bootstrapsigner,tokencleaner",
    "--cluster-signing-cert-file=ca.crt",
    "--cluster-signing-key-file=ca.key",
];

impl Cluster {
    /// Adds what `kubeadm init` would: `cluster-info`, the configuration of kubeadm and the kubelet,
    /// and the permissions with which a bootstrap token gets a kubelet its certificate.
    ///
    /// A provider that makes its own join tokens needs this before it starts. The server that
    /// `cluster-info` names can be reached only by the lab's [guests](crate::Guests).
    pub async fn accept_joins(&self) -> Result<()> {
        let (host, port) = GUESTS_SERVER;
        let ca = fs::read(self.folder().join(CA))?;
        let manifests = include_str!("joining.yaml")
            .replace("SERVER", &format!("{host}:{port}"))
            .replace("VERSION", KUBERNETES_VERSION)
            .replace("CA_DATA", &STANDARD.encode(ca));
        Workload::parse(&manifests)?.apply(self).await
    }
}
