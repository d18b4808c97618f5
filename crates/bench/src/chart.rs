//! Draws a recorded run's table as bars: a column for each measure, and a row for each size.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use crate::compare::HEADING;

/// Each measure's title, and its column in the table.
const MEASURES: [(&str, usize); 3] = [
    ("Loop time, ms", 3),
    ("CPU per call, µs", 4),
    ("Peak memory, MiB", 5),
];
const LEFT: usize = 70;
const COLUMN: usize = 215;
const LONGEST_BAR: f64 = 155.0;
const LINE: usize = 22;
/// The picture brings its own background, so it is readable on any page.
const STYLE: &str = "\
text { font: 14px sans-serif; fill: #1f2328 } .title { font-weight: bold }
.ground { fill: #fff } .bar { fill: #848d97 } .kit { fill: #0969da }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .ground { fill: #161b22 } .kit { fill: #58a6ff }
}";

struct Row<'a> {
    nodes: &'a str,
    server: &'a str,
    /// Each measure's median, as it was printed and as a number.
    medians: Vec<(&'a str, f64)>,
}

pub fn draw(recording: &str) -> Result<String> {
    let rows = read(recording)?;
    let (mut body, mut y) = (String::new(), LINE + 4);
    for (column, (title, _)) in MEASURES.iter().enumerate() {
        text(
            &mut body,
            LEFT + column * COLUMN,
            y,
            " class=\"title\"",
            title,
        )?;
    }
    for size in rows.chunk_by(|a, b| a.nodes == b.nodes) {
        y += LINE + 8;
        let title = format!("{} nodes", size[0].nodes);
        text(&mut body, 12, y, " class=\"title\"", &title)?;
        for row in size {
            y += LINE;
            text(&mut body, 12, y, "", row.server)?;
            for (column, (label, value)) in row.medians.iter().enumerate() {
                let all = size.iter().map(|row| row.medians[column].1);
                let length = value / all.fold(f64::MIN_POSITIVE, f64::max) * LONGEST_BAR;
                let (x, top, width) = (LEFT + column * COLUMN, y - 13, length.round() as usize);
                let class = if row.server == "kit" { "kit" } else { "bar" };
                writeln!(
                    body,
                    r#"<rect class="{class}" x="{x}" y="{top}" width="{width}" height="16"/>"#
                )?;
                text(&mut body, x + width + 6, y, "", label)?;
            }
        }
    }
    let (width, height) = (LEFT + MEASURES.len() * COLUMN, y + LINE);
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<title>Loop time, CPU per call and peak memory of each server. Shorter is better.</title>
<style>
{STYLE}
</style>
<rect class="ground" width="{width}" height="{height}" rx="6"/>
{body}</svg>
"#
    ))
}

fn text(svg: &mut String, x: usize, y: usize, class: &str, words: &str) -> std::fmt::Result {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text{class} x="{x}" y="{y}">{words}</text>"#)
}

fn read(recording: &str) -> Result<Vec<Row<'_>>> {
    let table = recording.lines().map(cells);
    let table = table.skip_while(|cells| *cells != HEADING).skip(1);
    let rows = table.take_while(|cells| cells.len() == HEADING.len());
    let rows = rows.map(|cells| {
        let median = |&(title, column): &(&str, usize)| {
            let printed = cells[column].split(' ').next().unwrap_or_default();
            let value = printed.parse();
            let value = value.with_context(|| format!("{} has no figure for {title}", cells[1]))?;
            Ok((printed, value))
        };
        Ok(Row {
            nodes: cells[0],
            server: cells[1],
            medians: MEASURES.iter().map(median).collect::<Result<_>>()?,
        })
    });
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    ensure!(!rows.is_empty(), "it holds no table of loops");
    Ok(rows)
}

fn cells(line: &str) -> Vec<&str> {
    let cells = line.split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).collect()
}
