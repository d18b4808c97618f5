//! Answers a request from a folder.

use std::fs;
use std::path::Path;

use anyhow::Result;
use percent_encoding::percent_decode_str;

use crate::repo;

pub const HTML: &str = "text/html; charset=utf-8";
pub const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn new(status: u16, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            content_type,
            body: body.into(),
        }
    }
}

/// The file that a URL's path names within `site`, or the site's page for a missing one.
pub fn answer(site: &Path, url_path: &str) -> Result<Answer> {
    let mut name = percent_decode_str(url_path).decode_utf8_lossy();
    if name.is_empty() || name.ends_with('/') {
        name += "index.html";
    }
    let file = repo::normalize(Path::new(&*name)).map(|within| site.join(within));
    Ok(match file.filter(|file| file.is_file()) {
        Some(file) => Answer::new(200, content_type(&file), fs::read(&file)?),
        None => Answer::new(
            404,
            HTML,
            fs::read(site.join("404.html")).unwrap_or_default(),
        ),
    })
}

/// A browser recognises other pictures, and fonts, by their contents.
fn content_type(file: &Path) -> &'static str {
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("html") => HTML,
        Some("js") => JAVASCRIPT,
        Some("json") => JSON,
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("txt" | "md") => TEXT,
        _ => "application/octet-stream",
    }
}
