//! The ways in which a program that has made machines is told to stop.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::unix::pipe::Sender;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

/// `timeout` signals its child and then its process group, so one stop can arrive twice.
const ECHO: Duration = Duration::from_secs(1);

/// What the program is asked to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// End the work, and remove what it made.
    CleanUp,
    /// End the clean-up too.
    Abandon,
}

/// Listens for Ctrl-C, `kill`, a terminal that closes, and a reader of the output that has gone.
pub struct Stops {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    /// A file cannot be watched, and never closes.
    output: Option<Sender>,
    first: Option<Instant>,
}

impl Stops {
    /// From now on, none of the three signals ends the process. Call it inside a Tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            output: watch_output().ok(),
            first: None,
        })
    }

    /// Waits for the next request. Only a later Ctrl-C abandons the clean-up: a CI runner follows
    /// one signal with another, and nobody is there to read what was left.
    pub async fn next(&mut self) -> Stop {
        let Some(first) = self.first else {
            tokio::select! {
                _ = self.interrupt.recv() => {}
                _ = self.terminate.recv() => {}
                _ = self.hangup.recv() => {}
                () = closed(self.output.as_ref()) => {}
            }
            self.first = Some(Instant::now());
            return Stop::CleanUp;
        };
        while self.interrupt.recv().await.is_some() && first.elapsed() < ECHO {}
        Stop::Abandon
    }
}

/// Nothing is written through this. The checked form would make the real output non-blocking.
fn watch_output() -> io::Result<Sender> {
    Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)
}

async fn closed(output: Option<&Sender>) {
    match output {
        Some(output) if output.ready(Interest::ERROR).await.is_ok() => {}
        _ => std::future::pending().await,
    }
}
