//! A connection and its findings. Every error that passes through is held to the rule on errors.

use std::{sync::Arc, time::Duration};

use scalewright_proto::karpenter::provider_server::SERVICE_NAME;
use tokio::time::{Instant, sleep};

use super::{
    calls::{Answer, Call, Problem, Request},
    class::Classes,
};
use crate::{
    Error, Interrupt, Target,
    findings::Findings,
    rpc::{Client, Service, Silence},
    rules::*,
};

const SERVICE: Service = Service {
    name: SERVICE_NAME,
    largest_answer: 128 << 20,
};
const LONGEST_REASON: usize = 1024;

pub struct Session {
    pub client: Client,
    pub findings: Findings,
    pub classes: Arc<Classes>,
    address: String,
}

impl Session {
    pub async fn open(
        target: &Target,
        mut findings: Findings,
        classes: Classes,
    ) -> Result<Self, Error> {
        let (client, peer) = Client::connect(target, SERVICE).await?;
        for class in [&classes.good, &classes.wrong_credentials] {
            findings.secrets.add_class(&class.message);
        }
        let session = Self {
            client,
            findings,
            classes: Arc::new(classes),
            address: target.address().to_owned(),
        };
        let has_secret = session.classes.has_secret() || !session.classes.are_credentials_made_up;
        if has_secret && target.tls().is_none() && !peer.on_loopback {
            return Err(session
                .cannot_check("credentials are sent only over TLS or loopback, so none were"));
        }
        Ok(session)
    }

    pub fn cannot_check(&self, cause: impl AsRef<str>) -> Error {
        let cause = self.findings.secrets.hide(cause.as_ref());
        Error::cannot_check(&self.address, cause)
    }

    pub fn pace(&self, limit: Duration) -> Pace {
        Pace::new(limit, self.client.silence.clone())
    }

    pub async fn ask<R: Request>(&mut self, call: &Call<R>) -> Answer<R::Reply> {
        let answer = call.send(&self.client).await;
        self.hear(&call.sent, &answer);
        answer
    }

    /// Repeats a call for as long as it fails in a way that Karpenter would retry.
    pub async fn insist<R: Request>(&mut self, call: &Call<R>, mut pace: Pace) -> Answer<R::Reply> {
        loop {
            match self.ask(call).await {
                Err(problem) if problem.may_pass() && pace.again().await => {}
                answer => return answer,
            }
        }
    }

    pub fn hear<T>(&mut self, sent: &str, answer: &Answer<T>) {
        let Err(problem @ Problem::Said { error, .. }) = answer else {
            return;
        };
        self.findings.tested(KARP_CREATE_12);
        if !is_reason(&error.reason) {
            let got = format!("the reason {:?}", error.reason);
            self.findings.broken(KARP_CREATE_12, sent, got);
        }
        if self.findings.secrets.appear_in(&problem.to_string()) {
            let got = format!("a value from the Secret, in {problem}");
            self.findings.suspect(KARP_CREATE_12, sent, got);
        }
    }

    /// Judges the same failure, seen again and again. The first may differ, as when it comes from
    /// the cloud and the rest from memory.
    pub fn compare_repeats(&mut self, sent: &str, problems: &[Problem]) {
        if let [
            ..,
            earlier @ Problem::Said { .. },
            later @ Problem::Said { .. },
        ] = problems
            && earlier.kind() == later.kind()
            && earlier.to_string() != later.to_string()
        {
            let got = format!("{earlier}, and then {later}");
            self.findings
                .suspect(KARP_CREATE_12, format!("{sent}, repeated"), got);
        }
    }
}

/// Whether the API server takes this as the reason of a condition.
pub fn is_reason(text: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_alphanumeric() || "_,:".contains(c);
    text.is_empty()
        || (text.len() <= LONGEST_REASON
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.ends_with([',', ':'])
            && text.chars().all(is_inner))
}

/// The pauses between tries, which grow until the time is up or the provider seems dead.
pub struct Pace {
    began: Instant,
    limit: Duration,
    pause: Duration,
    silence: Silence,
    /// Ends the tries once it has been raised more than this many times.
    interrupt: (Interrupt, usize),
}

impl Pace {
    const FIRST_PAUSE: Duration = Duration::from_millis(20);
    const LONGEST_PAUSE: Duration = Duration::from_secs(2);

    fn new(limit: Duration, silence: Silence) -> Self {
        Self {
            began: Instant::now(),
            limit,
            pause: Self::FIRST_PAUSE,
            silence,
            interrupt: Default::default(),
        }
    }

    pub fn until(mut self, interrupt: &Interrupt, tolerated: usize) -> Self {
        self.interrupt = (interrupt.clone(), tolerated);
        self
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Pauses, unless it is time to give up.
    pub async fn again(&mut self) -> bool {
        let (interrupt, tolerated) = &self.interrupt;
        let is_late = self.elapsed() >= self.limit || self.silence.is_too_long();
        if is_late || interrupt.times() > *tolerated {
            return false;
        }
        sleep(self.pause).await;
        self.pause = self.pause.mul_f32(1.5).min(Self::LONGEST_PAUSE);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::is_reason;

    #[test]
    fn reasons_are_those_that_the_api_server_takes() {
        for reason in ["", "A", "OutOfStock", "A,b:c_", "Http429"] {
            assert!(is_reason(reason), "{reason}");
        }
        for reason in [
            "Out of stock",
            "sold-out",
            "429",
            "A:",
            "É",
            &"A".repeat(1025),
        ] {
            assert!(!is_reason(reason), "{reason}");
        }
    }
}
