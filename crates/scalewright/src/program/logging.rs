//! The log, in which no field can show a secret or start a line of its own.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fmt,
    io::{self, IsTerminal, Write, stderr},
    panic::PanicHookInfo,
};

use clap::ValueEnum;
use tracing::{Dispatch, error, level_filters::LevelFilter};
use tracing_subscriber::{
    EnvFilter,
    field::RecordFields,
    fmt::{
        FormatFields,
        format::{DefaultFields, Writer},
    },
    util::SubscriberInitExt,
};

use crate::text::redaction::printable;

/// Container runtimes split a line at 16 KiB, and the second part would start with a cloud's text.
const LONGEST_TEXT: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Logs to standard error, at `level` unless `RUST_LOG` says otherwise.
pub(crate) fn start(format: LogFormat, level: LevelFilter) {
    let filter = EnvFilter::builder()
        .with_default_directive(level.into())
        .from_env_lossy();
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // It fails only when the program's `main` has set up its own logging, which then stands.
    if logger(format, filter, colour, stderr).try_init().is_ok() {
        std::panic::set_hook(match format {
            LogFormat::Text => Box::new(print_panic),
            LogFormat::Json => Box::new(|panic| error!("{panic}")),
        });
    }
}

fn logger<W: Write + 'static>(
    format: LogFormat,
    filter: EnvFilter,
    colour: bool,
    output: impl Fn() -> W + Send + Sync + 'static,
) -> Dispatch {
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false);
    match format {
        LogFormat::Text => {
            let logger = logger.with_ansi(colour).fmt_fields(PrintableFields);
            logger.with_writer(output).into()
        }
        LogFormat::Json => {
            let logger = logger.json().flatten_event(true);
            logger.with_writer(move || PrintableJson(output())).into()
        }
    }
}

fn print_panic(panic: &PanicHookInfo) {
    eprintln!("{}", printable(&panic.to_string(), LONGEST_TEXT));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        eprintln!("{backtrace}");
    }
}

/// Works on the fields and not on the line, which holds the log's own colours.
struct PrintableFields;

impl<'writer> FormatFields<'writer> for PrintableFields {
    fn format_fields<R: RecordFields>(&self, mut out: Writer<'writer>, fields: R) -> fmt::Result {
        let mut text = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        out.write_str(&printable(&text, LONGEST_TEXT))
    }
}

/// Rewrites each string of a line on its own, so that the line stays JSON. The logger writes a
/// whole line at a time.
struct PrintableJson<W>(W);

impl<W: Write> Write for PrintableJson<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let (mut rewritten, mut rest) = (Vec::new(), line);
        while let Some(quote) = rest.iter().position(|&byte| byte == b'"') {
            rewritten.extend(&rest[..quote]);
            let mut strings = serde_json::Deserializer::from_slice(&rest[quote..]).into_iter();
            let text: String = strings.next().ok_or(io::ErrorKind::InvalidData)??;
            serde_json::to_writer(&mut rewritten, &printable(&text, LONGEST_TEXT))?;
            rest = &rest[quote + strings.byte_offset()..];
        }
        rewritten.extend(rest);
        self.0.write_all(&rewritten)?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::redaction::{Origin, remember};

    const SECRET: &str = "Lg5\"r8Tq\\2Wm7Xc";
    const FORGED: &str = "a\r\n INFO forged\u{1b}[2J\u{9b}\u{2028}\u{202e}";
    const SHOWN: &str = r"\r\n INFO forged";

    fn logged(format: LogFormat) -> String {
        remember(SECRET, Origin::Stored);
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = file.reopen().unwrap();
        let output = move || output.try_clone().unwrap();
        let logger = logger(format, EnvFilter::new("info"), false, output);
        tracing::dispatcher::with_default(&logger, || {
            let _span = tracing::info_span!("launch", name = %FORGED, key = SECRET).entered();
            let long = "x".repeat(1 << 20);
            error!(id = %FORGED, token = ?SECRET, count = 3, long, "{FORGED} {SECRET}");
        });
        let line = std::fs::read_to_string(file).unwrap();
        let line = line.strip_suffix('\n').unwrap();
        assert!(line.len() < 16 << 10 && !line.contains("r8Tq"), "{line}");
        assert!(line.chars().all(|c| matches!(c, ' '..='~' | '…')), "{line}");
        line.to_owned()
    }

    #[test]
    fn a_text_line_cannot_be_forged_or_show_a_secret() {
        let line = logged(LogFormat::Text);
        assert_eq!(line.matches(SHOWN).count(), 3, "{line}");
        assert!(line.contains(r#"token="[token]" count=3"#), "{line}");
    }

    #[test]
    fn a_json_line_cannot_either_and_stays_json() {
        let line: serde_json::Value = serde_json::from_str(&logged(LogFormat::Json)).unwrap();
        assert!(line["id"].as_str().unwrap().contains(SHOWN));
        assert_eq!(line["span"]["key"], "[token]");
        assert_eq!(line["count"], 3);
    }
}
