//! The kit, from outside: through its traits on one side and gRPC on the other.

mod adjusted_types;
mod behaviour_suite;
mod clouds;
mod cluster;
mod deletes;
mod expander;
#[cfg(feature = "http")]
mod http;
mod karpenter;
mod launches;
mod layers;
mod leftovers;
mod logs;
mod managed_discovery;
mod managed_groups;
mod managed_races;
#[cfg(feature = "http")]
mod one_account;
mod options;
mod other_clouds;
mod pacing;
mod partial_failures;
mod pricing;
mod properties;
mod refresh;
mod reload;
mod safeguards;
mod server;
#[cfg(feature = "http")]
mod sign_in;
mod support;
mod templates;
mod traffic;
mod zones;
