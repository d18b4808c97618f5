//! What both callers share: the connection, the record, and the count of calls.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use fastrand::Rng;
use scalewright_sim::Simulator;
use tokio::time::timeout;
use tonic::{Request, Response, Status, transport::Channel};

use super::Record;

/// Short enough that some calls end with their work unfinished.
const DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Line {
    pub channel: Channel,
    pub shared: Rc<Shared>,
}

pub struct Shared {
    pub sim: Simulator,
    pub foreign: Vec<String>,
    pub record: RefCell<Record>,
    /// By the method's name.
    pub calls: RefCell<BTreeMap<&'static str, Tally>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: usize,
    /// Answered with no error, or with Karpenter's "it is gone".
    pub succeeded: usize,
}

impl Line {
    /// Makes one call. `None` when it fails or gets no answer.
    pub async fn call<Q, A>(
        &self,
        method: &'static str,
        message: Q,
        send: impl AsyncFnOnce(Request<Q>) -> Result<Response<A>, Status>,
        is_success: impl FnOnce(&A) -> bool,
    ) -> Option<A> {
        let mut request = Request::new(message);
        request.set_timeout(DEADLINE);
        let answer = timeout(DEADLINE, send(request)).await;
        let answer = answer.ok().and_then(Result::ok).map(Response::into_inner);
        let mut calls = self.shared.calls.borrow_mut();
        let tally = calls.entry(method).or_default();
        tally.sent += 1;
        tally.succeeded += usize::from(answer.as_ref().is_some_and(is_success));
        answer
    }

    pub fn note(&self, note: impl FnOnce(&mut Record, f64)) {
        note(&mut self.shared.record.borrow_mut(), self.shared.sim.now());
    }
}

/// One of the items, if there are any.
pub fn pick<T>(rng: &mut Rng, items: impl IntoIterator<Item = T>) -> Option<T> {
    rng.choice(Vec::from_iter(items))
}
