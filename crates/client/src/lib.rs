//! What the checker and the lab share, as callers of a provider. It never uses the kit.

mod escapes;
mod secrets;
mod stop;
mod text;

pub use secrets::Secrets;
pub use stop::{Stop, Stops};
pub use text::printable;
