//! The HTTP client, against small servers on loopback.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use axum::{Router, extract::Request, http::StatusCode, response::IntoResponse};
use parking_lot::Mutex;
use scalewright::{
    Credential, Error, ErrorKind, Secret,
    http::{Api, Rejection, TokenSource, all_pages},
};
use serde_json::json;
use tokio::net::TcpListener;

/// A status, headers and a body.
type Answer = (u16, Vec<(&'static str, String)>, &'static str);

struct Server {
    url: String,
    /// The method, path, token and length of each request.
    seen: Arc<Mutex<Vec<String>>>,
}

/// Gives the answers in turn, and the last one for ever.
async fn server(answers: Vec<Answer>) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server {
        url: format!("http://{}/api/", listener.local_addr().unwrap()),
        seen: Arc::default(),
    };
    let seen = server.seen.clone();
    let handler = move |request: Request| {
        let header = |name| {
            request
                .headers()
                .get(name)
                .map_or("-", |value| value.to_str().unwrap())
        };
        let mut seen = seen.lock();
        let (status, headers, body) = answers[seen.len().min(answers.len() - 1)].clone();
        seen.push(format!(
            "{} {} {} {}",
            request.method(),
            request.uri(),
            header("authorization"),
            header("content-length")
        ));
        std::future::ready(
            (
                StatusCode::from_u16(status).unwrap(),
                axum::response::AppendHeaders(headers),
                body,
            )
                .into_response(),
        )
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    server
}

fn map_error(rejection: &Rejection) -> Error {
    rejection.usual_error()
}

fn api(url: &str) -> Api {
    Api::new(url, Credential::fixed(Secret::new("s3cret")), map_error).unwrap()
}

#[tokio::test]
async fn a_read_is_tried_again_and_a_write_is_not() {
    let flaky = || server(vec![(503, vec![], "<html>"), (200, vec![], "7")]);
    let server = flaky().await;
    assert_eq!(
        api(&server.url)
            .get("things")
            .query("a", "b c")
            .send::<u32>()
            .await
            .unwrap(),
        7
    );
    assert_eq!(
        *server.seen.lock(),
        ["GET /api/things?a=b+c Bearer s3cret -"; 2]
    );

    let server = flaky().await;
    let error = api(&server.url)
        .post("things")
        .send::<u32>()
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::OutcomeUnknown, "POST /things: HTTP 503: <html>")
    );
    assert_eq!(*server.seen.lock(), ["POST /api/things Bearer s3cret 0"]);
}

#[tokio::test]
async fn a_refusal_after_an_unknown_outcome_is_still_unknown() {
    let server = server(vec![(500, vec![], ""), (403, vec![], "")]).await;
    let error = api(&server.url)
        .post("things")
        .repeatable()
        .send::<()>()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
}

#[tokio::test]
async fn the_token_follows_no_redirect_and_is_in_no_message() {
    let elsewhere = server(vec![(200, vec![], "7")]).await;
    let home = server(vec![
        (307, vec![("location", elsewhere.url.clone())], ""),
        (401, vec![], "bad token s3cret"),
    ])
    .await;
    let api = api(&home.url);
    assert!(
        api.get("a")
            .send::<u32>()
            .await
            .unwrap_err()
            .message()
            .contains("redirect")
    );
    assert_eq!(
        api.get("a").send::<u32>().await.unwrap_err().message(),
        "GET /a: HTTP 401: bad token [token]"
    );
    for path in [elsewhere.url.as_str(), "../a", "a/"] {
        assert_eq!(
            api.get(path).send::<u32>().await.unwrap_err().kind(),
            ErrorKind::Invalid,
            "{path}"
        );
    }
    api.delete("things/1?all=true")
        .send::<()>()
        .await
        .unwrap_err();
    assert!(home.seen.lock()[2].starts_with("DELETE /api/things/1%3Fall=true "));
    assert_eq!(*elsewhere.seen.lock(), [""; 0]);
}

#[tokio::test]
async fn the_mapping_reads_the_body_as_it_came_whatever_the_token() {
    let server = server(vec![(404, vec![], r#"{"code": "not_f0und"}"#)]).await;
    let by_code = |rejection: &Rejection| {
        let body: serde_json::Value = rejection.json().unwrap();
        assert!(!format!("{rejection:?}").contains("f0und"));
        let code = body["code"].as_str().unwrap();
        let kind = match code {
            "not_f0und" => ErrorKind::NotFound,
            _ => ErrorKind::Other,
        };
        Error::new(kind, code)
    };
    let api = Api::new(
        &server.url,
        Credential::fixed(Secret::new("not_f0und")),
        by_code,
    )
    .unwrap();
    let error = api.get("a").send::<u32>().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::NotFound, "GET /a: [token]")
    );
}

#[tokio::test]
async fn a_caller_that_wants_nothing_accepts_a_receipt_but_not_a_web_page() {
    let receipt = server(vec![(200, vec![], r#"{"action": {"id": 7}}"#)]).await;
    let receipts = api(&receipt.url);
    receipts.delete("a").send::<()>().await.unwrap();
    let kept: Option<serde_json::Value> = receipts.delete("a").send().await.unwrap();
    assert_eq!(kept, Some(json!({"action": {"id": 7}})));

    let page = server(vec![(200, vec![], "<html>Sign in</html>")]).await;
    let error = api(&page.url).delete("a").send::<()>().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
}

#[tokio::test]
async fn a_token_file_is_read_for_each_request() {
    let (server, file) = (
        server(vec![(204, vec![], "")]).await,
        tempfile::NamedTempFile::new().unwrap(),
    );
    let api = Api::new(&server.url, Credential::file(file.path()), map_error).unwrap();
    for token in ["one\n", "two\n"] {
        std::fs::write(file.path(), token).unwrap();
        api.get("a").send::<()>().await.unwrap();
    }
    assert_eq!(
        *server.seen.lock(),
        ["GET /api/a Bearer one -", "GET /api/a Bearer two -"]
    );
}

#[tokio::test]
async fn retry_after_reaches_the_error_and_holds_off_the_next_request() {
    let server = server(vec![(429, vec![("retry-after", "200".into())], "")]).await;
    let api = api(&server.url);
    let error = api.post("a").send::<()>().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.retry_after()),
        (ErrorKind::RateLimited, Some(Duration::from_secs(200)))
    );
    assert_eq!(
        api.post("a").send::<()>().await.unwrap_err().kind(),
        ErrorKind::RateLimited
    );
    assert_eq!(server.seen.lock().len(), 1);
}

#[tokio::test]
async fn a_bare_404_is_not_absence_and_a_garbled_success_is_not_a_refusal() {
    let server = server(vec![
        (404, vec![], "no route"),
        (202, vec![], "\"join-token\""),
    ])
    .await;
    let api = api(&server.url);
    assert_eq!(
        api.get("a")
            .send_optional::<u32>()
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Other
    );
    let error = api.post("a").send::<u32>().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert!(!error.message().contains("join-token"), "{error}");
}

#[tokio::test]
async fn a_refused_connection_had_no_effect() {
    // Bound and not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let error = api(&format!("http://{}", socket.local_addr().unwrap()))
        .post("a")
        .send::<()>()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(
        error.message().starts_with("POST /a: http://127.0.0.1:"),
        "{error}"
    );
}

#[tokio::test]
async fn paging_fails_as_a_whole() {
    let circle =
        all_pages(
            |page: Option<u32>| async move { Ok((vec![1], Some((page.unwrap_or(0) + 1) % 3))) },
        );
    assert!(circle.await.unwrap_err().message().contains("circle"));
    let endless =
        all_pages(|page: Option<u32>| async move { Ok((vec![1], Some(page.unwrap_or(0) + 1))) });
    assert!(
        endless
            .await
            .unwrap_err()
            .message()
            .contains("has not ended")
    );
    let second_fails = all_pages(|page: Option<u32>| async move {
        page.map_or(Ok((vec![1], Some(2))), |_| {
            Err(Error::new(ErrorKind::Denied, "no"))
        })
    });
    assert_eq!(second_fails.await.unwrap_err().kind(), ErrorKind::Denied);
}

#[tokio::test]
async fn a_control_character_cannot_change_which_resource_a_path_names() {
    let server = server(vec![(200, vec![], "")]).await;
    // URL parsers drop tabs and line breaks.
    for path in ["things/\n", "things/1\t2", "things/1/.\r./2"] {
        let answer = api(&server.url).delete(path).send::<()>().await;
        assert_eq!(*server.seen.lock(), [""; 0]);
        assert_eq!(answer.unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn a_token_that_is_not_found_does_not_read_as_a_machine_that_is_gone() {
    struct NoToken;
    impl TokenSource for NoToken {
        async fn token(&self) -> scalewright::Result<Secret> {
            Err(Error::new(ErrorKind::NotFound, "no such service account"))
        }
    }
    let server = server(vec![(200, vec![], "7")]).await;
    let api = Api::new(&server.url, NoToken, map_error).unwrap();
    let answer = api.get("things/1").send_optional::<u32>().await;
    assert_eq!(answer.unwrap_err().kind(), ErrorKind::Denied);
}

#[tokio::test]
async fn a_token_that_has_just_rotated_is_still_blanked_and_a_reply_stays_on_one_line() {
    let server = server(vec![(401, vec![], "Old7%21Tok3n9x \u{1b}[2J\nrevoked")]).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let api = Api::new(&server.url, Credential::file(file.path()), map_error).unwrap();
    for token in ["Old7!Tok3n9x", "New4!Tok3n2y"] {
        std::fs::write(file.path(), token).unwrap();
        let error = api.get("a").send::<()>().await.unwrap_err();
        assert_eq!(
            error.message(),
            r"GET /a: HTTP 401: [token] \u{1b}[2J revoked"
        );
    }
}

/// Answers every request with this status, and a body of `piece` so many times over.
async fn flood(status: StatusCode, piece: String, times: usize) -> Api {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let piece = axum::body::Bytes::from(piece);
    let handler = move || {
        let pieces = std::iter::repeat_n(piece.clone(), times).map(Ok::<_, Error>);
        let body = axum::body::Body::from_stream(futures_util::stream::iter(pieces));
        std::future::ready((status, body))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    api(&url)
}

#[tokio::test]
async fn an_endless_or_dense_answer_is_an_error() {
    for (status, times, expected) in [
        (StatusCode::OK, usize::MAX, "larger than 64 MiB"),
        (StatusCode::OK, 11, "more than 2000000 values"),
        (StatusCode::BAD_REQUEST, usize::MAX, "HTTP 400"),
    ] {
        let api = flood(status, "{},".repeat(100_000), times).await;
        let error = api.post("a").send::<()>().await.unwrap_err();
        assert!(error.message().ends_with(expected), "{error}");
    }
}

#[tokio::test]
async fn a_list_of_too_many_items_or_bytes_is_an_error() {
    let next = |page: Option<u32>| Some(page.unwrap_or(0) + 1);
    let many = all_pages(|page| async move { Ok((vec![0; 100_000], next(page))) });
    assert!(many.await.unwrap_err().message().contains("too long"));

    let api = &flood(StatusCode::OK, "x".repeat(1 << 20), 4).await;
    let large = all_pages(|page| async move {
        api.post("a").send::<()>().await.unwrap_err();
        Ok((vec![0], next(page)))
    });
    assert!(large.await.unwrap_err().message().contains("too long"));
}

#[tokio::test]
async fn an_absurd_retry_after_is_cut_to_a_day() {
    let for_ever = vec![("retry-after", u64::MAX.to_string())];
    let server = server(vec![(429, for_ever, "")]).await;
    let error = api(&server.url).post("a").send::<()>().await.unwrap_err();
    assert_eq!(error.retry_after(), Some(Duration::from_secs(86_400)));
}

#[tokio::test]
async fn a_wrapped_answer_gives_its_field_and_one_without_it_is_not_absence() {
    let answers = [
        r#"{"server": 7, "links": {}}"#,
        "{}",
        "",
        r#"{"server": "join-token"}"#,
    ];
    let server = server(answers.map(|body| (200, vec![], body)).into()).await;
    let api = api(&server.url);
    let read = api.get("a").field("server");
    assert_eq!(read.clone().send().await, Ok(7));
    for answer in &answers[1..] {
        let error = read
            .clone()
            .send_optional::<Option<u32>>()
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutcomeUnknown, "{answer}");
        assert!(!error.message().contains("join-token"), "{error}");
    }
}

#[tokio::test]
async fn only_the_null_fields_of_a_body_are_left_out() {
    let server = server(vec![(204, vec![], "")]).await;
    let api = api(&server.url);
    let body = json!({"ipv6": false, "network": null});
    let request = api.post("a").json_without_nulls(&body);
    request.send::<()>().await.unwrap();
    let length = r#"{"ipv6":false}"#.len();
    assert_eq!(
        *server.seen.lock(),
        [format!("POST /api/a Bearer s3cret {length}")]
    );
}

#[tokio::test]
async fn a_reset_header_is_read_as_a_wait_of_at_most_a_day() {
    fn with_wait(rejection: &Rejection) -> Error {
        let wait = rejection.time_until("reset");
        wait.into_iter()
            .fold(rejection.usual_error(), Error::with_retry_after)
    }
    let wait_for = async |reset: String| {
        let server = server(vec![(429, vec![("reset", reset)], "")]).await;
        let api = Api::new(
            &server.url,
            Credential::fixed(Secret::new("s3cret")),
            with_wait,
        )
        .unwrap();
        let error = api.post("a").send::<()>().await.unwrap_err();
        error.retry_after().map(|wait| wait.as_secs())
    };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let in_an_hour = wait_for((now.as_secs() + 3600).to_string()).await;
    assert!(matches!(in_an_hour, Some(3500..=3600)), "{in_an_hour:?}");
    assert_eq!(wait_for("1".into()).await, Some(0));
    assert_eq!(wait_for(u64::MAX.to_string()).await, Some(24 * 3600));
    assert_eq!(wait_for("soon".into()).await, None);
}
