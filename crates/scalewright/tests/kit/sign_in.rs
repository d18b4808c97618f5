//! Tokens that come from a sign-in, and expire.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use futures_util::future::join_all;
use scalewright::{
    Credential, Error, ErrorKind, Result, Secret,
    http::{Api, Connector, Rejection, SignIn, TokenSource},
};
use tokio::{net::TcpListener, time::sleep};

use crate::support::wait;

const HOUR: Duration = Duration::from_secs(3600);

fn password() -> Credential {
    Credential::fixed(Secret::new("correct-horse"))
}

/// A cloud whose tokens are numbered, and whose one write accepts them from `oldest` on.
#[derive(Default)]
struct Cloud {
    issued: AtomicU32,
    oldest: AtomicU32,
    writes: AtomicU32,
}

struct Tokens {
    identity: Api,
    sign_in: SignIn<String>,
}

impl TokenSource for Tokens {
    async fn token(&self) -> Result<Secret> {
        let session = self.sign_in.session(|_| async {
            let answer = self.identity.post("tokens").exchange::<()>().await?;
            Ok((answer.header("x-token").unwrap().to_owned(), HOUR))
        });
        Ok(Secret::new(&*session.await?))
    }

    fn refused(&self, token: &Secret) -> bool {
        self.sign_in.forget_if(|held| held == token.expose());
        true
    }
}

async fn start() -> (Arc<Cloud>, Api) {
    let cloud = Arc::<Cloud>::default();
    let (issuer, judge) = (cloud.clone(), cloud.clone());
    let issue = move |headers: HeaderMap| async move {
        assert!(!headers.contains_key("authorization"));
        [("x-token", issuer.issued.fetch_add(1, SeqCst).to_string())]
    };
    let write = move |headers: HeaderMap| async move {
        let token = headers["authorization"].to_str().unwrap();
        if token["Bearer ".len()..].parse::<u32>().unwrap() < judge.oldest.load(SeqCst) {
            return StatusCode::UNAUTHORIZED;
        }
        judge.writes.fetch_add(1, SeqCst);
        StatusCode::OK
    };
    let routes = Router::new()
        .route("/tokens", post(issue))
        .route("/servers", post(write));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());

    let connect = || {
        Connector::default()
            .api(&url, Rejection::usual_error)
            .unwrap()
    };
    let (identity, sign_in) = (connect(), SignIn::new(password()));
    (cloud, connect().with_token(Tokens { identity, sign_in }))
}

#[tokio::test]
async fn many_writes_share_one_sign_in_and_one_more_after_a_401() {
    let (cloud, api) = start().await;
    for round in 1..=2 {
        let answers = join_all((0..20).map(|_| api.post("servers").send::<()>())).await;
        assert!(answers.iter().all(Result::is_ok), "{answers:?}");
        assert_eq!(cloud.issued.load(SeqCst), round);
        assert_eq!(cloud.writes.load(SeqCst), round * 20);
        cloud.oldest.store(round, SeqCst);
    }
}

#[tokio::test]
async fn a_second_401_is_final() {
    let (cloud, api) = start().await;
    cloud.oldest.store(u32::MAX, SeqCst);
    let error = api.post("servers").send::<()>().await.unwrap_err();
    assert_eq!(
        (error.kind(), cloud.issued.load(SeqCst)),
        (ErrorKind::Denied, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_is_renewed_early_and_outlives_a_failed_renewal() {
    let sign_in = SignIn::new(password());
    let session = async |outcome: Result<u32>| {
        let session = sign_in.session(|_| async { Ok((outcome?, HOUR)) });
        session.await.map(|it| *it).map_err(|error| error.kind())
    };
    let timeout = || Err(Error::new(ErrorKind::OutcomeUnknown, "no answer"));
    assert_eq!(session(Ok(1)).await, Ok(1));
    wait(1799).await;
    assert_eq!(session(Ok(2)).await, Ok(1));
    wait(2).await;
    assert_eq!(session(Ok(2)).await, Ok(2));
    wait(3000).await;
    assert_eq!(session(timeout()).await, Ok(2));
    wait(601).await;
    // The request that needed the token was never sent, so its outcome is known.
    assert_eq!(session(timeout()).await, Err(ErrorKind::Unavailable));
    assert_eq!(session(Ok(3)).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn waiting_callers_share_a_failure_which_never_says_not_found() {
    let (sign_in, tries) = (SignIn::<()>::new(password()), AtomicU32::new(0));
    let fail = |_| async {
        tries.fetch_add(1, SeqCst);
        sleep(Duration::from_secs(1)).await;
        Err(Error::new(ErrorKind::NotFound, "no such user"))
    };
    for answer in join_all((0..8).map(|_| sign_in.session(fail))).await {
        assert_eq!(answer.unwrap_err().kind(), ErrorKind::Denied);
    }
    assert_eq!(tries.load(SeqCst), 1);
}

#[tokio::test]
async fn a_changed_credential_never_gets_the_old_session() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sign_in = SignIn::new(Credential::file(file.path()));
    for account in ["one", "two"] {
        std::fs::write(&file, account).unwrap();
        let session = sign_in.session(|secret| async { Ok((secret, HOUR)) });
        assert_eq!(session.await.unwrap().expose(), account);
    }
    std::fs::write(&file, "three").unwrap();
    let refused = sign_in.session(|_| async { Err(Error::new(ErrorKind::Denied, "no")) });
    assert!(refused.await.is_err());
}

#[test]
fn an_authority_must_be_a_certificate() {
    let error = Connector::default().with_authorities("ca.pem").unwrap_err();
    assert!(error.message().contains("BEGIN CERTIFICATE"), "{error}");
}
