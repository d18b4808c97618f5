//! Plain values that every other part shares. Nothing here knows a cloud or an autoscaler.

pub(crate) mod credentials;
pub(crate) mod crypto;
pub mod duration;
pub(crate) mod group_options;
pub(crate) mod image;
pub(crate) mod instance_type;
pub(crate) mod kubernetes;
pub(crate) mod labels;
pub(crate) mod machine;
pub(crate) mod marks;
pub(crate) mod pacing;
pub(crate) mod quantity;
pub(crate) mod recent;
pub(crate) mod resources;
pub(crate) mod shape;
