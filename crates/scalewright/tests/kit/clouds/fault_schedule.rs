//! Delays, failures, lost replies and stale reads, for either fake cloud.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use scalewright::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Catalog,
    List,
    Get,
    Create,
    Delete,
    Reboot,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Fails with no effect.
    Fail(ErrorKind),
    /// Takes effect, then fails.
    LoseReply,
    /// Takes effect, and never answers.
    Hang,
    Panic,
}

#[derive(Default)]
pub struct FaultSchedule {
    /// Each call takes this long, or up to this long when it is `stormy`.
    pub delay: Duration,
    /// Likewise, how far reads trail.
    pub lag: Duration,
    /// The share of calls that meet a random fault.
    pub storm: f64,
    pub stormy: bool,
    pub standing: HashMap<Method, Fault>,
    pub next: HashMap<Method, VecDeque<Fault>>,
    pub calls: Vec<(Method, Instant)>,
}

impl FaultSchedule {
    pub fn once(&mut self, method: Method, fault: Fault) {
        self.next.entry(method).or_default().push_back(fault);
    }

    pub fn count(&self, method: Method) -> usize {
        self.calls
            .iter()
            .filter(|(called, _)| *called == method)
            .count()
    }

    /// The moment that a read shows.
    pub fn read_time(&self) -> Instant {
        Instant::now().checked_sub(self.vary(self.lag)).unwrap()
    }

    fn vary(&self, most: Duration) -> Duration {
        if self.stormy {
            most.mul_f64(fastrand::f64())
        } else {
            most
        }
    }

    fn fault(&mut self, method: Method) -> Option<Fault> {
        const RANDOM: [Fault; 9] = [
            Fault::Fail(ErrorKind::Unavailable),
            Fault::Fail(ErrorKind::RateLimited),
            Fault::Fail(ErrorKind::OutcomeUnknown),
            Fault::Fail(ErrorKind::Denied),
            Fault::Fail(ErrorKind::OutOfStock),
            Fault::LoseReply,
            Fault::LoseReply,
            Fault::LoseReply,
            Fault::Hang,
        ];
        let scripted = self.next.get_mut(&method).and_then(VecDeque::pop_front);
        let random = fastrand::choice(RANDOM).filter(|_| fastrand::f64() < self.storm);
        scripted.or(self.standing.get(&method).copied()).or(random)
    }
}

/// One call to a cloud: half its delay, its effect, and the other half.
pub async fn call<T>(
    faults: &Mutex<FaultSchedule>,
    method: Method,
    effect: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (fault, half) = {
        let mut faults = faults.lock();
        faults.calls.push((method, Instant::now()));
        (faults.fault(method), faults.vary(faults.delay) / 2)
    };
    sleep(half).await;
    let result = match fault {
        Some(Fault::Fail(kind)) => {
            return Err(
                Error::new(kind, "the cloud says no").with_retry_after(Duration::from_secs(20))
            );
        }
        Some(Fault::Panic) => panic!("a provider's bug"),
        _ => effect(),
    };
    sleep(half).await;
    match fault {
        Some(Fault::LoseReply) => Err(Error::new(ErrorKind::OutcomeUnknown, "the reply was lost")),
        Some(Fault::Hang) => std::future::pending().await,
        _ => result,
    }
}
