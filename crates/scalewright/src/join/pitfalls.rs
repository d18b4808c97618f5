//! Templates that Jinja takes, but reads otherwise than their authors meant.

use minijinja::{
    machinery::{Token, tokenize},
    syntax::SyntaxConfig,
};

use super::fault::Fault;

pub(super) fn check(source: &str, syntax: SyntaxConfig) -> Result<(), Fault> {
    let (mut opened_on, mut printed_on, mut is_tag_start) = (None, None, false);
    let mut has_seen = Vec::new();
    for (token, span) in tokenize(source, false, syntax).map_while(Result::ok) {
        let (line, after) = (
            Some(span.end_line),
            source.get(span.end_offset as usize..).unwrap_or_default(),
        );
        let refuse = |problem: &str| Err(Fault::new(line.map(u64::from), problem));
        match token {
            Token::TemplateData(text) if text.ends_with('$') && after.starts_with("{#") => {
                return refuse(
                    "Jinja reads `{#` as a comment: put `${#...}` between `{% raw %}` and `{% endraw %}`",
                );
            }
            Token::TemplateData(text)
                if !text
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .is_empty() =>
            {
                printed_on = line
            }
            Token::VariableEnd => printed_on = line,
            Token::Ident("if" | "for") if is_tag_start => opened_on = line,
            Token::Ident("endif" | "endfor")
                if opened_on == line && printed_on == line && swallows_line(after) =>
            {
                return refuse(
                    "a tag removes the line break after it, so the next line would become part of this one: end the tag with `+%}`",
                );
            }
            Token::Ident("set_kubelet_config") if has_seen.len() < 2 => {
                return refuse(
                    "`set_kubelet_config` must come after `set_provider_id` and `set_kube_reserved`",
                );
            }
            Token::Ident(name @ ("set_provider_id" | "set_kube_reserved"))
                if !has_seen.contains(&name) =>
            {
                has_seen.push(name)
            }
            _ => {}
        }
        is_tag_start = matches!(token, Token::BlockStart);
    }
    Ok(())
}

fn swallows_line(after_keyword: &str) -> bool {
    let rest = after_keyword.trim_start_matches(' ').strip_prefix("%}\n");
    rest.is_some_and(|rest| {
        rest.lines()
            .next()
            .is_some_and(|line| !line.trim().is_empty())
    })
}
