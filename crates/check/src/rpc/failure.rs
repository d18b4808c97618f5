//! The ways in which a call fails.

use std::{error::Error, fmt, time::Duration};

use tonic::Code;

use super::Method;

#[derive(Debug)]
pub(crate) struct Failure {
    pub method: Method,
    /// The call, in words.
    pub sent: String,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// The provider answered with an error.
    Refused(Code, String),
    TimedOut(Duration),
    /// The answer is too large, or is not the message that it should be.
    Unreadable(String),
    Disconnected(String),
    /// An earlier failure, which has been reported, made the call pointless.
    NotSent,
}

impl Failure {
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, Kind::Refused(..))
    }

    /// Says so plainly, if the provider turned the caller away and not the call.
    pub fn as_denied_access(&self) -> Option<String> {
        match &self.kind {
            Kind::Refused(Code::PermissionDenied | Code::Unauthenticated, message) => {
                Some(format!(
                    "the provider does not let this client call {}: {message}",
                    self.method
                ))
            }
            _ => None,
        }
    }

    pub fn is_unavailable(&self) -> bool {
        matches!(self.kind, Kind::Refused(Code::Unavailable, _))
    }

    pub fn is_unimplemented(&self) -> bool {
        matches!(self.kind, Kind::Refused(Code::Unimplemented, _))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

impl Error for Kind {}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Refused(code, message) if message.is_empty() => write!(f, "error {code:?}"),
            Kind::Refused(code, message) => write!(f, "error {code:?}: {message}"),
            Kind::TimedOut(deadline) => write!(f, "no answer within {deadline:?}"),
            Kind::Unreadable(what) => f.write_str(what),
            Kind::Disconnected(cause) => write!(f, "a broken connection, as in a crash ({cause})"),
            Kind::NotSent => f.write_str("nothing, after an earlier failure"),
        }
    }
}
