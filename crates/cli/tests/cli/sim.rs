//! `scalewright sim`, run as a user would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn sim(cloud: &str, address: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scalewright"));
    command.args(["sim", cloud, "--listen", address]);
    command
}

#[test]
fn the_printed_url_and_token_work() {
    for (cloud, path) in [
        ("digitalocean", "v2/droplets"),
        ("gce", "projects/demo/aggregated/instances"),
    ] {
        let mut running = Running(
            sim(cloud, "127.0.0.1:0")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
        let mut last_word = || {
            lines
                .next()
                .unwrap()
                .unwrap()
                .rsplit(' ')
                .next()
                .unwrap()
                .to_owned()
        };
        let (url, token) = (last_word(), last_word());
        let url = url.strip_prefix("http://").unwrap();
        let (address, base) = url.split_once('/').unwrap_or((url, ""));

        let mut stream = TcpStream::connect(address).unwrap();
        write!(
            stream,
            "GET /{base}{path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n"
        )
        .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.contains(r#""name":"database""#), "{reply}");
    }
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = sim("gce", &address).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(&format!("cannot listen on {address}"))
    );
}
