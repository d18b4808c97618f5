//! Runs commands in a guest through QEMU's guest agent, which needs no network.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use crate::cluster::START_LIMIT;
use crate::pki;
use crate::state::TICK;

/// Its name in a guest's folder.
pub const SOCKET: &str = "agent.sock";

/// The answer to `guest-exec-status`. Both outputs are in Base64.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Status {
    exited: bool,
    exitcode: Option<i32>,
    out_data: String,
    err_data: String,
}

pub async fn run(folder: &Path, script: &str) -> Result<String> {
    let socket = &folder.join(SOCKET);
    let command = json!({"path": "/bin/sh", "arg": ["-ec", script], "capture-output": true});
    let process = call(socket, "guest-exec", &command).await?;
    let mut status = Status::default();
    while !status.exited {
        sleep(TICK).await;
        status = serde_json::from_value(call(socket, "guest-exec-status", &process).await?)?;
    }
    ensure!(
        status.exitcode == Some(0),
        "the script failed in the guest: {}",
        text(&status.err_data)?
    );
    text(&status.out_data)
}

/// QEMU serves one connection at a time, so each call has its own, and scripts can overlap.
async fn call(socket: &Path, method: &str, arguments: &Value) -> Result<Value> {
    let id = pki::random_token()?;
    let request = json!({"execute": method, "arguments": arguments, "id": id});
    let exchange = async {
        let mut stream = UnixStream::connect(socket).await?;
        stream.write_all(format!("{request}\n").as_bytes()).await?;
        let mut lines = BufReader::new(stream).lines();
        // The answer to a call that was dropped may come first.
        loop {
            let line = lines.next_line().await?.context("the guest has ended")?;
            let answer: Value = serde_json::from_str(&line).unwrap_or_default();
            if answer["id"] == id {
                return anyhow::Ok(answer);
            }
        }
    };
    let answer = timeout(START_LIMIT, exchange).await;
    let mut answer = answer.context("the guest's agent does not answer")??;
    ensure!(answer["error"].is_null(), "{}", answer["error"]["desc"]);
    Ok(answer["return"].take())
}

fn text(base64: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&STANDARD.decode(base64)?).into_owned())
}
