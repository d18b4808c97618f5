//! What the server answers.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use serde_json::json;
use tiny_http::{Header, Request, Response, Server};

use super::deferred::Deferred;
use super::files::{self, Answer, HTML, JAVASCRIPT, JSON, TEXT};
use super::{SharedStatus, Status};
use crate::book::{api, mermaid, search};

/// It reloads by a script, since `refresh` only scrolls when the address has a fragment.
const WAITING_FOR_RUSTDOC: &str = "<!DOCTYPE html><title>API documentation</title>\
    <script>setTimeout(() => location.reload(), 2000)</script>\
    <meta name=\"color-scheme\" content=\"light dark\">\
    <p>Rustdoc is running, which takes a few minutes the first time. This page follows by itself.";
const NO_BUILD: &str = "<!DOCTYPE html><title>The book does not build</title><body></body>";

pub struct Routes {
    status: SharedStatus,
    deferred: Deferred,
}

impl Routes {
    pub fn new(status: SharedStatus, deferred: Deferred) -> Self {
        Self { status, deferred }
    }

    pub fn serve(self, listener: TcpListener) -> Result<()> {
        let server = Server::from_listener(listener, None).map_err(anyhow::Error::from_boxed)?;
        let routes = Arc::new(self);
        loop {
            let (request, routes) = (server.recv()?, routes.clone());
            // A thread each, since the deferred parts take seconds.
            thread::spawn(move || routes.respond(request));
        }
    }

    fn respond(&self, request: Request) {
        let url = request.url();
        let path = url.split_once('?').map_or(url, |(path, _query)| path);
        let answer = self
            .answer(path.trim_start_matches('/'))
            .unwrap_or_else(|error| Answer::new(500, TEXT, format!("error: {error:#}")));
        let mut response = Response::from_data(answer.body).with_status_code(answer.status);
        // A cache compares times in whole seconds, and would hide a quick second edit.
        let headers = [
            ("Content-Type", answer.content_type),
            ("Cache-Control", "no-store"),
        ];
        for (name, value) in headers {
            response.add_header(Header::from_bytes(name, value).expect("these are ASCII"));
        }
        // It fails only if the browser has left.
        let _ = request.respond(response);
    }

    fn answer(&self, path: &str) -> Result<Answer> {
        // Taken before a file is read, so that an old page never carries a new build's name.
        let Status { build, site, error } = self.status.lock().clone();
        let is_api = matches!(path.split_once('/'), Some((api::FOLDER, _)));
        Ok(match path {
            "__status" => {
                let report = json!({ "build": build, "error": error });
                Answer::new(200, JSON, report.to_string())
            }
            search::INDEX => Answer::new(200, JAVASCRIPT, self.deferred.search_index(build)?),
            mermaid::SCRIPT => Answer::new(200, JAVASCRIPT, self.deferred.mermaid_script()?),
            _ if is_api => match self.deferred.api()? {
                Some(site) => files::answer(&site, path)?,
                None => Answer::new(503, HTML, WAITING_FOR_RUSTDOC),
            },
            _ => match site {
                Some(site) => with_reload_script(files::answer(&site, path)?, &build),
                None => with_reload_script(Answer::new(503, HTML, NO_BUILD), &build),
            },
        })
    }
}

fn with_reload_script(answer: Answer, build: &str) -> Answer {
    if answer.content_type != HTML {
        return answer;
    }
    let mut html = String::from_utf8_lossy(&answer.body).into_owned();
    if let Some(end) = html.rfind("</body>") {
        let script = include_str!("reload.js");
        html.insert_str(
            end,
            &format!("<script data-build=\"{build}\">{script}</script>"),
        );
    }
    Answer::new(answer.status, HTML, html)
}
