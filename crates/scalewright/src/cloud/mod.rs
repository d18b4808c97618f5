//! The two traits that a provider implements, and the one way in which the kit calls them.

pub(crate) mod account;
pub(crate) mod budget;
pub(crate) mod catalog;
pub(crate) mod client;
pub(crate) mod context;
pub(crate) mod inventory;
pub(crate) mod leftovers;
pub(crate) mod machine_calls;
pub(crate) mod machines;
pub(crate) mod node_groups;
pub(crate) mod parts;
pub(crate) mod template;
pub(crate) mod version;
pub(crate) mod warnings;
