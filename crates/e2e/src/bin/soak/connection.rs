//! What both callers share: the connection, the record, and the count of calls.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use fastrand::Rng;
use scalewright_e2e::soak::{Owner, Record};
use scalewright_sim::Simulator;
use tokio::time::timeout;
use tonic::{Request, Response, Status, transport::Channel};

use crate::{
    fault::{Fault, FaultCounts},
    kubelets::Kubelets,
    report::WRITES,
    setup::Access,
};

/// Short enough that some calls end with their work unfinished.
const DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Connection {
    pub channel: Channel,
    pub shared: Rc<Shared>,
    /// Those that a write on this connection meets.
    pub faults: Vec<Fault>,
}

pub struct Shared {
    pub sim: Simulator,
    pub foreign: Vec<String>,
    pub swapped: Access,
    pub kubelets: Kubelets,
    pub record: RefCell<Record>,
    /// By the method's name.
    pub calls: RefCell<BTreeMap<&'static str, CallCounts>>,
    pub faults: RefCell<BTreeMap<Fault, FaultCounts>>,
}

impl Shared {
    pub fn note(&self, note: impl FnOnce(&mut Record, f64)) {
        note(&mut self.record.borrow_mut(), self.sim.now());
    }

    pub fn count(&self, fault: Fault) {
        self.faults.borrow_mut().entry(fault).or_default().times += 1;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CallCounts {
    pub sent: usize,
    /// Answered with no error, or with Karpenter's "it is gone".
    pub succeeded: usize,
}

impl Connection {
    /// Makes one call. `None` when it fails or gets no answer. `problem` finds an error in an answer.
    pub async fn call<Q, A>(
        &self,
        method: &'static str,
        message: Q,
        send: impl AsyncFnOnce(Request<Q>) -> Result<Response<A>, Status>,
        problem: impl FnOnce(&A) -> Option<&str>,
    ) -> Option<A> {
        let mut request = Request::new(message);
        request.set_timeout(DEADLINE);
        let answer = timeout(DEADLINE, send(request)).await;
        let answer = answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
        let problem = match &answer {
            Ok(answer) => problem(answer.get_ref()),
            Err(status) => Some(status.message()),
        };
        self.count(method, problem);
        answer.ok().map(Response::into_inner)
    }

    fn count(&self, method: &'static str, problem: Option<&str>) {
        let mut calls = self.shared.calls.borrow_mut();
        let counts = calls.entry(method).or_default();
        counts.sent += 1;
        counts.succeeded += usize::from(problem.is_none());
        let mut faults = self.shared.faults.borrow_mut();
        for fault in self.faults.iter().filter(|_| WRITES.contains(&method)) {
            let counts = faults.entry(*fault).or_default();
            counts.met += 1;
            counts.refused += usize::from(problem.is_some_and(|it| fault.explains(it)));
        }
    }

    /// The same connection, for calls that meet one more fault.
    pub fn meeting(&self, fault: Fault) -> Self {
        let mut connection = self.clone();
        connection.faults.push(fault);
        connection
    }

    /// Like `meeting`, for a call that is itself the fault.
    pub fn provoking(&self, fault: Fault) -> Self {
        self.shared.count(fault);
        self.meeting(fault)
    }

    /// Drains the machines' Nodes, and returns the connection on which to delete them.
    pub async fn drain(&self, owner: Owner, ids: &[&str]) -> Self {
        let mut has_pods = false;
        for id in ids {
            has_pods |= self.shared.kubelets.drain(&self.shared, owner, id).await;
        }
        if has_pods {
            return self.meeting(Fault::ReturningPods);
        }
        self.clone()
    }

    /// After a delete, lets pods back onto some of the machines that have survived it so far.
    pub async fn undrain(&self, ids: &[&str]) {
        for id in ids {
            self.shared.kubelets.undrain(&self.shared, id).await;
        }
    }

    pub fn note(&self, note: impl FnOnce(&mut Record, f64)) {
        self.shared.note(note);
    }
}

/// One of the items, if there are any.
pub fn pick<T>(rng: &mut Rng, items: impl IntoIterator<Item = T>) -> Option<T> {
    rng.choice(Vec::from_iter(items))
}
