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
    server.get(&format!("/source/{LIB}.html")).has("size + 22");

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
fn an_edit_renders_its_own_page_as_a_full_build_would_and_no_other() {
    let book = Fixture::new();
    for name in ["b", "c", "d", "e"] {
        book.add_page(
            &format!("{name}.md"),
            &format!("# {name}\n\nText {name}.\n"),
        );
    }
    let server = Server::start(&book);
    let port = server.address.rsplit(':').next().unwrap();
    let served = |page| book.path(format!("target/serve/{port}/a/{page}"));
    let written = |page| served(page).metadata().unwrap().modified().unwrap();
    let (contents, neighbour) = (server.get("/toc.html").0, written("c.html"));

    book.append(
        "book/src/d.md",
        "```mermaid\ngraph LR\n  New --> Diagram\n```",
    );
    server.wait_for("/d.html", "Diagram");
    server.get("/mermaid.min.js").has("200 OK");
    assert_eq!(written("c.html"), neighbour);
    assert!(contents.contains("b.html") && server.get("/toc.html").0.contains("b.html"));
    book.passes("book --skip-api");
    let edited = std::fs::read_to_string(served("d.html")).unwrap();
    assert_eq!(edited, book.read("target/book/d.html"));

    // Were an untouched page to carry an older name, it would reload for ever.
    let build = server.build();
    server
        .get("/c.html")
        .has(&format!("data-build=\"{build}\""));
}

#[test]
fn it_follows_the_summary_and_the_theme() {
    let book = Fixture::new();
    let server = Server::start(&book);
    book.add_page("later.md", "# Later\n\nAdded.\n");
    server.wait_for("/toc.html", "later.html");
    server.get("/later.html").has("Added.");
    book.append("book/theme/book.css", ".added {}");
    server.wait_for("/book/theme/book.css", ".added {}");
}

#[test]
fn the_search_index_and_the_api_are_built_when_asked_for() {
    let book = Fixture::new();
    book.write(
        "crates/scalewright/src/lib.rs",
        "//! A crate.\npub struct Marks;\n",
    );
    book.append(PAGE, "`Marks`");
    let server = Server::start(&book);
    server.get(URL).has("api/scalewright/struct.Marks.html");
    server.get("/searchindex.js").has("size + 1");
    book.append(PAGE, "Quokka.");
    server.wait_for("/searchindex.js", "Quokka");

    assert!(!book.path("target/serve/api").exists());
    let front_page = "/api/scalewright/index.html";
    server.get(front_page).has("Rustdoc is running");
    server.wait_for(front_page, "A crate.");
    // Cargo locks the folder that it builds in.
    assert!(book.path("target/serve/api").exists());
    assert!(!book.path("target/debug").exists() && !book.path("target/api").exists());
}

#[test]
fn it_serves_the_site_and_nothing_beside_it() {
    let book = Fixture::new();
    book.write("book/src/a picture.svg", "<svg/>");
    let server = Server::start(&book);
    server.get("/").has("url=start/page.html").has("no-store");
    server.get("/a%20picture.svg?v=1").has("image/svg+xml");
    server.get("/book/theme/book.css").has("text/css");
    for outside in ["/../../../../book.toml", "/..%2F..%2F..%2F..%2Fbook.toml"] {
        server.get(outside).has("404 Not Found");
    }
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
