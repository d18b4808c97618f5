//! The eight calls, each with its words for a report, and the ways in which they fail.

use std::fmt;

use prost::Message;
use scalewright_proto::karpenter::{self as pb, error::Kind};

use super::{claims::Claim, class::Class};
use crate::rpc::{self, Client, Failure, Method};

pub const VERSION: u32 = 1;

pub type Answer<T> = Result<T, Problem>;

pub trait Request: Message + Clone {
    type Reply: Message + Default;
    const METHOD: Method;

    /// The reply's error, and the account that the reply speaks for.
    fn error(reply: &Self::Reply) -> Option<(pb::Error, String)>;
}

macro_rules! request {
    ($method:literal, $request:ident, $reply:ident $(, $account:ident)?) => {
        impl Request for pb::$request {
            type Reply = pb::$reply;
            const METHOD: Method = $method;

            fn error(reply: &Self::Reply) -> Option<(pb::Error, String)> {
                Some((reply.error.clone()?, String::new() $(+ &reply.$account)?))
            }
        }
    };
}

request!("Handshake", HandshakeRequest, HandshakeResponse);
request!("ValidateClass", ValidateClassRequest, ValidateClassResponse);
request!("GetCatalog", GetCatalogRequest, GetCatalogResponse);
request!("Create", CreateRequest, CreateResponse);
request!("Get", GetRequest, GetResponse, account);
request!("List", ListRequest, ListResponse);
request!("Delete", DeleteRequest, DeleteResponse, account);
request!("CheckDrift", CheckDriftRequest, CheckDriftResponse);

pub struct Call<R> {
    request: R,
    /// The call, in words.
    pub sent: String,
}

impl<R: Request> Call<R> {
    fn new(request: R, about: &[&str]) -> Self {
        let about: Vec<_> = about.iter().copied().filter(|it| !it.is_empty()).collect();
        Self {
            request,
            sent: format!("{}({})", R::METHOD, about.join(", with ")),
        }
    }

    pub async fn send(&self, client: &Client) -> Answer<R::Reply> {
        // A timeout is a reason to try again here, as it is for the bridge.
        client.try_again();
        let reply = client.call(R::METHOD, "", self.request.clone()).await;
        let reply = reply.map_err(Problem::Transport)?;
        match R::error(&reply) {
            Some((error, account)) => Err(Problem::Said { error, account }),
            None => Ok(reply),
        }
    }
}

pub fn handshake() -> Call<pb::HandshakeRequest> {
    Call::new(pb::HandshakeRequest { version: VERSION }, &[])
}

impl Class {
    pub fn validate(&self) -> Call<pb::ValidateClassRequest> {
        let class = Some(self.message.clone());
        Call::new(pb::ValidateClassRequest { class }, &[self.difference])
    }

    pub fn catalog(&self, known_revision: &str) -> Call<pb::GetCatalogRequest> {
        let request = pb::GetCatalogRequest {
            class: Some(self.message.clone()),
            known_revision: known_revision.into(),
        };
        Call::new(request, &[self.difference])
    }

    pub fn create(&self, claim: &Claim) -> Call<pb::CreateRequest> {
        let request = pb::CreateRequest {
            class: Some(self.message.clone()),
            claim: Some(claim.message.clone()),
        };
        Call::new(request, &[&claim.about, self.difference])
    }

    pub fn get(&self, machine: &pb::Machine) -> Call<pb::GetRequest> {
        let request = pb::GetRequest {
            class: Some(self.message.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        self.about(machine, request)
    }

    pub fn list(&self) -> Call<pb::ListRequest> {
        let request = pb::ListRequest {
            class: Some(self.message.clone()),
            allow_gap: false,
        };
        Call::new(request, &[self.difference])
    }

    pub fn delete(&self, machine: &pb::Machine) -> Call<pb::DeleteRequest> {
        let request = pb::DeleteRequest {
            class: Some(self.message.clone()),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        self.about(machine, request)
    }

    pub fn drift(&self, machine: &pb::Machine) -> Call<pb::CheckDriftRequest> {
        let request = pb::CheckDriftRequest {
            class: Some(self.message.clone()),
            provider_id: machine.provider_id.clone(),
            fingerprint: machine.fingerprint.clone(),
        };
        self.about(machine, request)
    }

    fn about<R: Request>(&self, machine: &pb::Machine, request: R) -> Call<R> {
        let id = format!("{:?}", machine.provider_id);
        Call::new(request, &[&id, self.difference])
    }
}

#[derive(Debug)]
pub enum Problem {
    /// The reply's own error.
    Said { error: pb::Error, account: String },
    /// Anything else, which the bridge reads as "try again".
    Transport(Failure),
}

impl Problem {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Said { error, .. } => error.kind(),
            Self::Transport(_) => Kind::Unspecified,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.kind() == Kind::NotFound
    }

    /// Whether the bridge would take this as proof that the machine is gone. It does not believe
    /// an account other than the machine's.
    pub fn denies(&self, machine: &pb::Machine) -> bool {
        self.is_not_found() && (self.account().is_empty() || self.account() == machine.account)
    }

    pub fn account(&self) -> &str {
        match self {
            Self::Said { account, .. } => account,
            Self::Transport(_) => "",
        }
    }

    /// Whether the same call could get another answer.
    pub fn may_pass(&self) -> bool {
        self.kind() == Kind::Unspecified && !self.is_unimplemented()
    }

    pub fn is_unimplemented(&self) -> bool {
        matches!(self, Self::Transport(failure) if failure.is_unimplemented())
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Transport(failure) if matches!(failure.kind, rpc::Kind::TimedOut(_)))
    }

    pub fn is_disconnection(&self) -> bool {
        matches!(self, Self::Transport(failure) if matches!(failure.kind, rpc::Kind::Disconnected(_)))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said { error, .. } => {
                let kind = match error.kind() {
                    Kind::Unspecified => "an error of no kind",
                    kind => kind.as_str_name().trim_start_matches("KIND_"),
                };
                match error.reason.as_str() {
                    "" => write!(f, "{kind}: {}", error.message),
                    reason => write!(f, "{kind} ({reason}): {}", error.message),
                }
            }
            Self::Transport(failure) if failure.is_refusal() => {
                write!(f, "the gRPC {failure}")
            }
            Self::Transport(failure) => failure.fmt(f),
        }
    }
}
