//! What happens around every call: it is admitted, limited, counted and timed.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
    time::Instant,
};

use futures_util::future::BoxFuture;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::{
    Code, Status,
    body::Body,
    codegen::{Service, http},
    service::Routes,
};

use super::{
    access::Access,
    request_limits::{RequestGuard, RequestLimits},
};
use crate::metrics::{self, Counter, Histogram};

const MOST_CALLS: usize = 2048;
const CODES: usize = Code::Unauthenticated as usize + 1;

#[derive(Clone)]
pub(super) struct Observed {
    routes: Routes,
    guard: Arc<RequestGuard>,
    methods: Arc<Methods>,
}

struct Methods {
    by_path: HashMap<String, usize>,
    /// The first stands for every path that the protocols do not name: callers choose paths.
    series: Vec<Series>,
    under_way: AtomicUsize,
}

/// One method's metrics, each looked up once.
#[derive(Default)]
struct Series {
    service: String,
    method: String,
    duration: OnceLock<Histogram>,
    calls: [OnceLock<Counter>; CODES],
}

impl Observed {
    pub fn new(routes: Routes, descriptors: &[&[u8]], limits: RequestLimits) -> Self {
        Self {
            routes,
            guard: Arc::new(RequestGuard::new(limits)),
            methods: Arc::new(Methods::of(descriptors)),
        }
    }
}

impl Service<http::Request<Body>> for Observed {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let call = Call::begin(&self.methods, request.uri().path());
        let answer = call
            .admit(&request)
            .map(|()| self.routes.call(request.map(|body| self.guard.watch(body))));
        Box::pin(async move {
            let response = match answer {
                Ok(answer) => answer.await?,
                Err(refusal) => refusal.into_http(),
            };
            // A unary call that fails says so in its headers.
            let status = response.headers().get(Status::GRPC_STATUS);
            call.end(status.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes())));
            Ok(response)
        })
    }
}

impl Methods {
    fn of(descriptors: &[&[u8]]) -> Self {
        let mut methods = Self {
            by_path: HashMap::new(),
            series: vec![Series::new("other", "other")],
            under_way: AtomicUsize::new(0),
        };
        let sets = descriptors
            .iter()
            .copied()
            .flat_map(FileDescriptorSet::decode);
        for file in sets.flat_map(|set| set.file) {
            for service in &file.service {
                let name = format!("{}.{}", file.package(), service.name());
                for method in service.method.iter().map(|method| method.name()) {
                    let path = format!("/{name}/{method}");
                    methods.by_path.insert(path, methods.series.len());
                    methods.series.push(Series::new(service.name(), method));
                }
            }
        }
        methods
    }
}

impl Series {
    fn new(service: &str, method: &str) -> Self {
        Self {
            service: service.to_owned(),
            method: method.to_owned(),
            ..Self::default()
        }
    }
}

/// A call under way. It is recorded when dropped, so one that is abandoned counts too.
struct Call {
    methods: Arc<Methods>,
    index: usize,
    began: Instant,
    code: Code,
    has_room: bool,
}

impl Call {
    fn begin(methods: &Arc<Methods>, path: &str) -> Self {
        Self {
            methods: methods.clone(),
            index: methods.by_path.get(path).copied().unwrap_or_default(),
            began: Instant::now(),
            code: Code::Cancelled,
            has_room: methods.under_way.fetch_add(1, Ordering::Relaxed) < MOST_CALLS,
        }
    }

    fn admit(&self, request: &http::Request<Body>) -> Result<(), Status> {
        let access = request.extensions().get::<Access>();
        let access = access.ok_or_else(|| Status::internal("the call has no connection"))?;
        access.check(request.uri().path())?;
        if !self.has_room {
            return Err(Status::unavailable("too many calls are under way"));
        }
        Ok(())
    }

    fn end(mut self, code: Code) {
        self.code = code;
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.methods.under_way.fetch_sub(1, Ordering::Relaxed);
        let series = &self.methods.series[self.index];
        let (service, method, code) = (&series.service, &series.method, self.code);
        let duration = || metrics::CALL_DURATION.with(&[service, method]);
        let seconds = self.began.elapsed().as_secs_f64();
        series.duration.get_or_init(duration).observe(seconds);
        if let Some(calls) = series.calls.get(code as usize) {
            let counter = || metrics::CALLS.with(&[service, method, &format!("{code:?}")]);
            calls.get_or_init(counter).inc();
        }
    }
}
