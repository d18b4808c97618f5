//! Karpenter's side: the service that the bridge calls, and the claims behind it.

pub(crate) mod claims;
pub(crate) mod service;
