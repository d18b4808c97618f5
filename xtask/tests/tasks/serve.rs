//! `serve`, seen from a browser's side.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::fixture::{Fixture, LIB, PAGE, Text, listing};

const URL: &str = "/start/page.html";

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(book: &Fixture) -> Self {
        let process = book
            .command("serve --port=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self {
            process,
            address: String::new(),
        };
        let lines = BufReader::new(server.process.stdout.as_mut().unwrap()).lines();
        let line = lines
            .map(Result::unwrap)
            .find(|line| line.contains("http://127.0.0.1:"))
            .unwrap();
        server.address = line.split('/').nth(2).unwrap().to_owned();
        server
    }

    fn get(&self, path: &str) -> Text {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        Text(response)
    }

    #[track_caller]
    fn wait_for(&self, path: &str, part: &str) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.get(path).0.contains(part) {
            assert!(Instant::now() < deadline, "{path} never showed `{part}`");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn build(&self) -> String {
        let response = self.get("/__status").0;
        let status: serde_json::Value =
            serde_json::from_str(response.lines().last().unwrap()).unwrap();
        status["build"].as_str().unwrap().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn it_follows_pages_and_sources_and_outlives_a_failed_build() {
    let book = Fixture::new();
    let server = Server::start(&book);
    let first = server.build();
    server
        .get(URL)
        .has("size + 1")
        .has(&format!("data-build=\"{first}\""));
    server.get("/none.html").has("404 Not Found");

    book.replace(LIB, "size + 1", "size + 22");
    server.wait_for(URL, "size + 22");
    assert_ne!(server.build(), first);

    book.append(PAGE, &listing("src/later.rs"));
    server.wait_for(
        "/__status",
        "cannot read reference-providers/demo/src/later.rs",
    );
    server.get(URL).has("size + 22");

    book.write("reference-providers/demo/src/later.rs", "struct Later;");
    server.wait_for(URL, "struct Later;");
    server.get("/__status").has("\"error\":null");
}

#[test]
fn it_starts_on_a_book_that_does_not_build() {
    let book = Fixture::new();
    book.replace(PAGE, ":grow", ":typo");
    let server = Server::start(&book);
    server.get(URL).has("The book does not build");
    book.replace(PAGE, ":typo", ":grow");
    server.wait_for(URL, "size + 1");
}

#[test]
fn a_taken_port_is_explained() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    Fixture::new()
        .fails(&format!("serve --port={port}"))
        .has(&format!("port {port} is taken"))
        .has("--port");
}
