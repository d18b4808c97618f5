//! Steps as the rows of a table. book/theme/explorer.js reads the classes and attributes.

use scalewright_lab::timeline::{Call, Event};

use crate::Note;
use crate::steps::{Kind, Step};
use crate::world::Fact;

pub fn table(steps: &[Step]) -> String {
    let head = "| Time | What happens | What changes | Why it matters |\n|--:|---|---|---|\n";
    head.to_owned() + &steps.iter().map(row).collect::<String>()
}

fn row(step: &Step) -> String {
    let (seconds, tenths) = (step.at_ms / 1000, step.at_ms % 1000 / 100);
    let title = title(step);
    // Repeats come in no order that matters, so each is listed once, with a count.
    let mut counted: Vec<(String, usize)> = Vec::new();
    for line in step.events.iter().copied().filter_map(line) {
        match counted.iter_mut().find(|(earlier, _)| *earlier == line) {
            Some((_, times)) => *times += 1,
            None => counted.push((line, 1)),
        }
    }
    let lines = counted.iter().map(|(line, times)| match times {
        1 => format!(" <span class=\"line\">{line}</span>"),
        _ => format!(" <span class=\"line\">{line} ({times}&nbsp;times)</span>"),
    });
    let lines: String = lines.collect();
    let changes: Vec<_> = step.changes.iter().map(change).collect();
    let changes = changes.join(" ");
    let note = step.note.map(note).unwrap_or_default();
    format!("| {seconds}.{tenths}&nbsp;s | **{title}**{lines} | {changes} | {note} |\n")
}

fn title(step: &Step) -> &'static str {
    match step.kind {
        Kind::Start => "At the start",
        Kind::Loop => "A loop begins",
        Kind::Call => "The autoscaler calls",
        Kind::Repeats => "The autoscaler asks again, and gets the same answers",
        Kind::Idle => "Nothing new",
        Kind::Seen => "The lab sees a change",
        Kind::Confirmed => "The lab asks the provider, and the answer agrees",
        Kind::Event => "The autoscaler posts an Event",
        Kind::Lab => "The lab reports",
    }
}

fn line(event: &Event) -> Option<String> {
    Some(match event {
        Event::Call(each) => call(each),
        Event::Idle { loops, calls, .. } => format!("Idle loops: {loops}, with {calls} calls"),
        Event::Event {
            reason, message, ..
        } => escape(&format!("{reason}: {message}")),
        Event::Lab { message, .. } => escape(message),
        Event::Machine { error, .. } => escape(error.as_ref()?),
        _ => return None,
    })
}

fn call(call: &Call) -> String {
    let code = call.error.as_ref().unwrap_or(&call.code);
    let answer = match (code == "Ok", call.answer.is_empty()) {
        (true, false) => call.answer.clone(),
        (false, false) => format!("{code}: {}", call.answer),
        (_, true) => code.clone(),
    };
    format!(
        "<code>{}({})</code> → <samp>{}</samp>",
        escape(&call.method),
        escape(&call.request),
        escape(&answer)
    )
}

fn change(Fact { part, name, state }: &Fact) -> String {
    format!(
        "<span class=\"change\" data-part=\"{part}\">{part} <code>{}</code>: <samp>{}</samp></span>",
        escape(name),
        escape(state)
    )
}

fn note(Note { why, rule, .. }: &Note) -> String {
    let why = why.trim().replace('\n', " ").replace('|', "\\|");
    match rule {
        Some(rule) => {
            let anchor = rule.to_lowercase();
            format!("{why} [Rule {rule}](../reference/rules.md#{anchor})")
        }
        None => why,
    }
}

/// A provider's text must mean nothing to HTML, to Markdown or to mdBook.
fn escape(text: &str) -> String {
    let one = |c: char| match c {
        _ if c.is_alphanumeric() || " ,.:;/=+-()".contains(c) => c.to_string(),
        _ => format!("&#{};", u32::from(c)),
    };
    text.chars().map(one).collect()
}
