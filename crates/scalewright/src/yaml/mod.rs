//! YAML and JSON documents, with an error's line and key. It knows none of the kit's keys.
//!
//! `file` reads a document and `tree` parses it. `field` walks the tree, and `deserializer` hands
//! parts of it to serde.

mod deserializer;
pub(crate) mod error;
pub(crate) mod field;
pub(crate) mod file;
mod own;
mod syntax;
pub(crate) mod tree;

pub(crate) use self::{
    deserializer::AS_WRITTEN,
    error::ConfigError,
    file::{decode, read},
    own::parse_own,
};

/// Four times what a ConfigMap can hold.
pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 64;
