//! The cryptography behind every TLS client in the process.

/// Makes ring the default. reqwest is compiled with no provider of its own, and would panic
/// without this, in the kit's client and in any that a provider builds.
pub(crate) fn install() {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but the server uses it too"
    )]
    // It fails only when a provider is installed already, which serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
