//! Calls with the real caller's deadline and size limit.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use prost::Message;
use scalewright_client::{ConnectError, Peer, handshake};
use tonic::{Request, transport::Channel};

use super::{Failure, Kind, Silence, exchange::exchange};
use crate::{Error, Target};

const USER_AGENT: &str = concat!("scalewright-check/", env!("CARGO_PKG_VERSION"));

/// A gRPC service, and the most bytes that its real caller takes in one answer.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub name: &'static str,
    pub largest_answer: usize,
}

/// A method's name on the wire.
pub(crate) type Method = &'static str;

pub(crate) struct Client {
    channel: Channel,
    service: Service,
    deadline: Duration,
    given_up: Mutex<GivenUp>,
    pub silence: Silence,
}

/// What not to wait for again: a hang must cost one deadline, not hundreds.
#[derive(Default)]
struct GivenUp {
    methods: BTreeSet<Method>,
    everything: bool,
}

impl Client {
    /// Fails if the target cannot be used. It contacts nothing.
    pub fn new(target: &Target, service: Service) -> Result<Self, Error> {
        let endpoint = target.endpoint()?.user_agent(USER_AGENT);
        let endpoint = endpoint.map_err(|error| Error::new(error.to_string()))?;
        Ok(Self {
            channel: endpoint.connect_lazy(),
            service,
            deadline: target.call_deadline(),
            given_up: Mutex::default(),
            silence: Silence::default(),
        })
    }

    /// Also fails, with the reason, unless the server speaks gRPC to this client.
    pub async fn connect(target: &Target, service: Service) -> Result<(Self, Peer), Error> {
        let client = Self::new(target, service)?;
        let peer = handshake(target)
            .await
            .map_err(|error| Error::cannot_check(target.address(), with_advice(&error)))?;
        Ok((client, peer))
    }

    pub async fn call<T: Message + Default>(
        &self,
        method: Method,
        about: &str,
        request: impl Message,
    ) -> Result<T, Failure> {
        let answer = self.send(method, request.encode_to_vec()).await;
        self.silence.hear(&answer);
        let decoded = answer.and_then(|bytes| {
            T::decode(bytes).map_err(|error| {
                Kind::Unreadable(format!(
                    "an answer that is not the expected message ({error})"
                ))
            })
        });
        decoded.map_err(|kind| Failure {
            method,
            sent: format!("{method}({about})"),
            kind,
        })
    }

    async fn send(&self, method: Method, message: Vec<u8>) -> Result<Bytes, Kind> {
        if self.has_given_up_on(method) {
            return Err(Kind::NotSent);
        }
        let Service {
            name,
            largest_answer,
        } = self.service;
        let path = format!("/{name}/{method}")
            .try_into()
            .map_err(|_| Kind::NotSent)?;
        let mut request = Request::new(message);
        request.set_timeout(self.deadline);
        let began = Instant::now();
        let call = exchange(self.channel.clone(), path, request, largest_answer);
        match tokio::time::timeout(self.deadline, call).await {
            Ok(Ok(answer)) => Ok(answer),
            // The server runs the same timer, and may report it first, under any code.
            Ok(Err(kind)) if began.elapsed() < self.deadline.mul_f64(0.99) => Err(kind),
            _ => {
                self.given_up().methods.insert(method);
                Err(Kind::TimedOut(self.deadline))
            }
        }
    }

    fn given_up(&self) -> MutexGuard<'_, GivenUp> {
        self.given_up.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_given_up_on(&self, method: Method) -> bool {
        let given_up = self.given_up();
        given_up.everything || given_up.methods.contains(method)
    }

    pub fn give_up(&self) {
        self.given_up().everything = true;
    }

    pub fn try_again(&self) {
        *self.given_up() = GivenUp::default();
    }
}

/// Why a connection failed, with the checker's own way to fix it, if it has one.
pub(crate) fn with_advice(error: &ConnectError) -> String {
    match error {
        ConnectError::ExpectsTls => format!("{error}. In a cloud config, only `cert` turns TLS on"),
        ConnectError::WrongName { expected, detail } => format!(
            "the server's certificate is not for the name {expected:?}. Give the name that it is \
            for with --server-name ({detail})"
        ),
        _ => error.to_string(),
    }
}
