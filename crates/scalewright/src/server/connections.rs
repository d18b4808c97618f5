//! Who gets a connection, and who keeps it when the certificates change.

use std::{
    collections::HashMap,
    convert::Infallible,
    fmt::Display,
    io,
    net::{Shutdown, SocketAddr},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{Stream, stream};
use humantime::format_rfc3339_seconds;
use parking_lot::Mutex;
use rustls_pki_types::{CertificateDer, UnixTime};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tracing::{error, info, warn};

use super::{
    Certificates,
    access::Access,
    bounded_tasks::{BoundedTasks, accept},
    expiry::not_after,
    transport::{Connection, Transport},
};
use crate::metrics::{self, Scrape};

const MOST_CONNECTIONS: usize = 128;
const MOST_HANDSHAKES: usize = 256;
const TIME_FOR_A_HANDSHAKE: Duration = Duration::from_secs(10);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Connections {
    state: Mutex<State>,
    /// For each reason: when a refusal was last logged, and how many have not been since.
    refusals: Mutex<HashMap<&'static str, (Instant, u64)>>,
}

struct State {
    certificates: Option<Certificates>,
    reload_failed: bool,
    open: HashMap<u64, Client>,
    next_key: u64,
}

struct Client {
    address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    since: UnixTime,
    /// A second handle, to hang up with.
    socket: std::net::TcpStream,
}

/// A connection's place among the open ones, given up when it is dropped.
pub(super) struct Place(Arc<Connections>, u64);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.state.lock().open.remove(&self.1);
    }
}

impl Connections {
    pub fn new(certificates: Option<Certificates>) -> Self {
        Self {
            state: Mutex::new(State {
                certificates,
                reload_failed: false,
                open: HashMap::new(),
                next_key: 0,
            }),
            refusals: Mutex::default(),
        }
    }

    /// The connections that have been let in. Each handshake is a task, so none waits for another.
    pub fn incoming(
        self: Arc<Self>,
        listener: TcpListener,
    ) -> impl Stream<Item = Result<Connection, Infallible>> {
        let (sender, admitted) = mpsc::unbounded_channel();
        let state = (
            self,
            listener,
            BoundedTasks::new(MOST_HANDSHAKES),
            sender,
            admitted,
        );
        stream::unfold(state, |mut state| async move {
            let (this, listener, handshakes, sender, admitted) = &mut state;
            loop {
                let (stream, address) = tokio::select! {
                    biased;
                    Some(connection) = admitted.recv() => return Some((Ok(connection), state)),
                    accepted = accept(listener) => accepted,
                };
                let (greeting, sender) = (this.clone().greet(stream, address), sender.clone());
                if handshakes.spawn(async move { drop(greeting.await.map(|it| sender.send(it))) }) {
                    this.refuse("slow", "the oldest", "too many handshakes are unfinished");
                }
            }
        })
    }

    async fn greet(self: Arc<Self>, stream: TcpStream, address: SocketAddr) -> Option<Connection> {
        // The autoscaler makes thousands of small calls in a row, and each would wait for Nagle.
        stream.set_nodelay(true).ok()?;
        let config = (self.state.lock().certificates.as_ref()).map(|it| it.config.clone());
        let Some(config) = config else {
            return self.admit(Transport::Plain(stream), address);
        };
        let handshake = async {
            // A TCP probe connects and leaves, which is no refusal.
            if stream.peek(&mut [0]).await.unwrap_or_default() == 0 {
                return None;
            }
            Some(TlsAcceptor::from(config).accept(stream).await)
        };
        match timeout(TIME_FOR_A_HANDSHAKE, handshake).await {
            Ok(Some(Ok(stream))) => return self.admit(Transport::Tls(Box::new(stream)), address),
            Ok(Some(Err(error))) => self.refuse(reason_for(&error), address, error),
            Ok(None) => {}
            Err(_) => self.refuse("slow", address, "the handshake took too long"),
        }
        None
    }

    fn admit(self: Arc<Self>, transport: Transport, address: SocketAddr) -> Option<Connection> {
        let Some(access) = Access::of(transport.client_chain()) else {
            self.refuse("bad_certificate", address, "its names cannot be read");
            return None;
        };
        let client = Client {
            address,
            chain: transport.client_chain().to_vec(),
            since: UnixTime::now(),
            socket: transport.second_handle().ok()?,
        };
        let mut state = self.state.lock();
        if state.open.len() >= MOST_CONNECTIONS {
            self.refuse("too_many", address, "too many connections are open");
            return None;
        }
        if !state.trusts(&client) {
            let problem = "its authority was removed during the handshake";
            self.refuse("bad_certificate", address, problem);
            return None;
        }
        state.next_key += 1;
        let key = state.next_key;
        state.open.insert(key, client);
        drop(state);
        Some(Connection::new(transport, access, Place(self, key)))
    }

    fn refuse(&self, reason: &'static str, client: impl Display, problem: impl Display) {
        metrics::CONNECTIONS_REFUSED.with(&[reason]).inc();
        let mut refusals = self.refusals.lock();
        if let Some((logged, unlogged)) = refusals.get_mut(reason)
            && logged.elapsed() < LOG_INTERVAL
        {
            *unlogged += 1;
            return;
        }
        let last = refusals.insert(reason, (Instant::now(), 0));
        let unlogged = last.map(|(_, count)| count).filter(|count| *count > 0);
        warn!(%client, reason, unlogged, "refused a connection: {problem}");
    }

    /// Takes up changed files. It polls, since a mounted Secret changes by a swap of links.
    pub async fn follow_certificates(self: Arc<Self>) {
        let Some(first) = self.state.lock().certificates.clone() else {
            return;
        };
        let mut judged = Ok(first.contents);
        let mut previous = judged.clone();
        loop {
            sleep(RELOAD_INTERVAL).await;
            let files = first.files.clone();
            let Ok(read) = spawn_blocking(move || files.read()).await else {
                return;
            };
            // Files that are being written may parse, as half a bundle does. Wait until they rest.
            let at_rest = std::mem::replace(&mut previous, read.clone()) == read;
            if at_rest && read != judged {
                judged = read.clone();
                let parsed = read.and_then(|read| Certificates::parse(first.files.clone(), read));
                self.state.lock().take_up(parsed);
            }
        }
    }

    pub fn measure(&self, scrape: &mut Scrape) {
        let state = self.state.lock();
        scrape.set(&metrics::CONNECTIONS, &[], state.open.len() as f64);
        let Some(certificates) = &state.certificates else {
            return;
        };
        scrape.set(&metrics::CERTIFICATE_RELOAD_OK, &[], !state.reload_failed);
        let clients = state.open.values().flat_map(|client| &client.chain);
        let ends = [
            ("server", Some(certificates.expiry)),
            ("client_ca", certificates.authority_expiry),
            ("client", clients.filter_map(not_after).min()),
        ];
        for (certificate, end) in ends {
            if let Some(Ok(end)) = end.map(|end| end.duration_since(SystemTime::UNIX_EPOCH)) {
                let seconds = end.as_secs_f64();
                scrape.set(&metrics::CERTIFICATE_EXPIRY, &[certificate], seconds);
            }
        }
    }
}

impl State {
    fn trusts(&self, client: &Client) -> bool {
        let certificates = self.certificates.as_ref();
        certificates.is_none_or(|it| it.trusts(&client.chain, client.since))
    }

    fn take_up(&mut self, parsed: crate::Result<Certificates>) {
        self.reload_failed = parsed.is_err();
        let certificates = match parsed {
            Ok(certificates) => certificates,
            Err(error) => return error!("keeping the last good certificates: {error}"),
        };
        let expires = format_rfc3339_seconds(certificates.expiry);
        self.certificates = Some(certificates);
        // A thief would simply stay connected.
        for client in self.open.values().filter(|client| !self.trusts(client)) {
            warn!(client = %client.address, "closing a connection whose authority was removed");
            let _ = client.socket.shutdown(Shutdown::Both);
        }
        info!(%expires, "loaded the changed certificates");
    }
}

fn reason_for(error: &io::Error) -> &'static str {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::NoCertificatesPresented) => "no_certificate",
        Some(rustls::Error::InvalidCertificate(_)) => "bad_certificate",
        _ => "handshake",
    }
}
