//! The one error type, and the one table that says what each kind of error leads to.

use std::{fmt, sync::Arc, time::Duration};

use scalewright_proto::karpenter::error::Kind as Karpenter;
use tonic::Code;

use crate::text::redaction::printable;

/// A result whose error is the kit's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that a cloud reported, or that the kit found.
///
/// The kind decides what happens next. The message reaches logs and Kubernetes Events, so it
/// is kept to one line, and any [`Credential`](crate::Credential) or join token in it is blanked.
///
/// ```
/// use scalewright::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::OutOfStock, "no gpu machines left in zone-a");
/// assert_eq!(error.kind().code(), "OUT_OF_STOCK");
/// assert!(!error.kind().is_retried());
/// ```
#[derive(Clone)]
// Boxed, since every machine's state has room for one.
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
    scope: Option<Scope>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Which other launches the cloud would refuse for the same reason. For a while, Karpenter is
/// offered none of them.
///
/// ```
/// use scalewright::{Error, ErrorKind, Scope};
///
/// let error = Error::new(ErrorKind::QuotaExceeded, "at most 25 machines").with_scope(Scope::Account);
/// assert_eq!(error.scope(), Some(Scope::Account));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// This type, in this zone, on these terms.
    Offering,
    /// This type, wherever it is sold.
    Type,
    /// Every type in this region, or in this zone if it has no region.
    Region,
    /// Everything, so that no other offering is tried.
    Account,
}

/// What went wrong, in the terms that decide what to do about it.
///
/// Every kind but [`OutcomeUnknown`](Self::OutcomeUnknown) says that the request had no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The cloud has no such machine to sell at the moment.
    OutOfStock,
    /// The account may not have more.
    QuotaExceeded,
    /// The request or the configuration is wrong.
    Invalid,
    /// The credentials are missing, expired or not allowed to do this.
    Denied,
    /// The thing named does not exist.
    NotFound,
    /// The request is well formed, but the present state forbids it.
    Refused,
    /// The cloud asks for fewer requests.
    RateLimited,
    /// The request did not arrive, or the cloud says that it is busy.
    Unavailable,
    /// The request may or may not have taken effect: a timeout, a lost reply, a 5xx.
    OutcomeUnknown,
    /// A failure that fits no other kind.
    Other,
}

struct Handling {
    status: Code,
    code: &'static str,
    class: i32,
    retried: bool,
    karpenter: Karpenter,
}

const OUT_OF_RESOURCES: i32 = 1;
const OTHER: i32 = 99;

impl ErrorKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::OutOfStock,
        Self::QuotaExceeded,
        Self::Invalid,
        Self::Denied,
        Self::NotFound,
        Self::Refused,
        Self::RateLimited,
        Self::Unavailable,
        Self::OutcomeUnknown,
        Self::Other,
    ];

    // No kind maps to Unimplemented: Cluster Autoscaler gives that status a meaning of its own.
    #[rustfmt::skip]
    const fn handling(self) -> Handling {
        use Karpenter::{ClassNotReady, InsufficientCapacity, Unspecified};
        let (status, code, class, retried, karpenter) = match self {
            Self::OutOfStock     => (Code::ResourceExhausted,  "OUT_OF_STOCK",    OUT_OF_RESOURCES, false, InsufficientCapacity),
            Self::QuotaExceeded  => (Code::ResourceExhausted,  "QUOTA_EXCEEDED",  OUT_OF_RESOURCES, false, InsufficientCapacity),
            Self::Invalid        => (Code::InvalidArgument,    "INVALID",         OTHER,            false, ClassNotReady),
            Self::Denied         => (Code::PermissionDenied,   "DENIED",          OTHER,            false, ClassNotReady),
            Self::NotFound       => (Code::NotFound,           "NOT_FOUND",       OTHER,            false, ClassNotReady),
            Self::Refused        => (Code::FailedPrecondition, "REFUSED",         OTHER,            false, Unspecified),
            Self::RateLimited    => (Code::Unavailable,        "RATE_LIMITED",    OTHER,            true,  Unspecified),
            Self::Unavailable    => (Code::Unavailable,        "UNAVAILABLE",     OTHER,            true,  Unspecified),
            Self::OutcomeUnknown => (Code::Unknown,            "OUTCOME_UNKNOWN", OTHER,            true,  Unspecified),
            Self::Other          => (Code::Internal,           "OTHER",           OTHER,            false, Unspecified),
        };
        Handling { status, code, class, retried, karpenter }
    }

    /// The `errorCode` that Cluster Autoscaler sees on an instance that failed this way.
    pub const fn code(self) -> &'static str {
        self.handling().code
    }

    /// The `instanceErrorClass` that goes with the code: 1 for out of resources, otherwise 99.
    pub const fn class(self) -> i32 {
        self.handling().class
    }

    /// The number of the gRPC status with which a call fails this way.
    pub const fn grpc_status(self) -> i32 {
        self.handling().status as i32
    }

    /// Whether the kit tries a write again after this kind of error.
    pub const fn is_retried(self) -> bool {
        self.handling().retried
    }

    /// The number of the `Error.Kind` that the Karpenter bridge gets when a launch fails this way.
    #[doc(hidden)]
    pub const fn karpenter_kind(self) -> i32 {
        self.handling().karpenter as i32
    }

    /// Whether another offering might do better.
    pub(crate) fn is_lack_of_capacity(self) -> bool {
        self.handling().karpenter == Karpenter::InsufficientCapacity
    }

    /// Whether Karpenter deletes a claim whose launch fails this way.
    pub(crate) fn ends_claim(self) -> bool {
        self.handling().karpenter != Karpenter::Unspecified
    }
}

/// Clouds sometimes answer with a whole web page, and the message ends up in an Event.
const LONGEST_MESSAGE: usize = 1000;

impl Error {
    /// An error with a message for the operator. A very long message is cut short.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: printable(&message.into(), LONGEST_MESSAGE),
            retry_after: None,
            scope: None,
            source: None,
        }))
    }

    /// An error of kind [`Invalid`](ErrorKind::Invalid): the request or the configuration is wrong.
    ///
    /// ```
    /// use scalewright::{Error, ErrorKind};
    ///
    /// assert_eq!(Error::invalid("`zones` is empty").kind(), ErrorKind::Invalid);
    /// ```
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Records how long the cloud asked callers to wait.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Says how far a launch's refusal reaches. With a scope, an [`Invalid`](ErrorKind::Invalid)
    /// launch costs its NodeClass those offerings, and not its readiness.
    #[must_use]
    pub fn with_scope(mut self, scope: Scope) -> Self {
        self.0.scope = Some(scope);
        self
    }

    /// Changes the kind. A failure after the cloud has taken an order, for one, leaves the
    /// outcome unknown whatever its cause.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Keeps the underlying error. It is never sent to the autoscaler.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message for the operator.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// How long the cloud asked callers to wait, if it said.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// How far the refusal reaches, if the provider said.
    pub fn scope(&self) -> Option<Scope> {
        self.0.scope
    }

    /// Says what was being done when this happened.
    pub(crate) fn during(mut self, what: impl fmt::Display) -> Self {
        let what = printable(&what.to_string(), LONGEST_MESSAGE);
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    pub(crate) fn into_status(self) -> tonic::Status {
        tonic::Status::new(self.0.kind.handling().status, self.0.message)
    }
}

/// An error's message with its sources', where network libraries keep the real reason.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

pub(crate) fn failed(doing: &str, error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Other, format!("{doing}: {}", with_causes(error)))
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("message", &self.0.message)
            .field("retry_after", &self.0.retry_after)
            .field("scope", &self.0.scope)
            .field("source", &self.0.source)
            .finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.0.kind == other.0.kind && self.0.message == other.0.message
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn codes_are_distinct_and_no_status_is_unimplemented() {
        let codes: HashSet<_> = ErrorKind::ALL.iter().map(|kind| kind.code()).collect();
        assert_eq!(codes.len(), ErrorKind::ALL.len());
        for kind in ErrorKind::ALL {
            assert_ne!(kind.grpc_status(), Code::Unimplemented as i32);
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let error = Error::new(ErrorKind::Other, "€".repeat(1000));
        assert_eq!(error.message(), format!("{}…", "€".repeat(333)));
    }
}
