//! Bounds on a template's size and output.
//!
//! MiniJinja's parser recurses once for each operator and each `elif`. So a template must have few
//! enough tokens to fit the stack that it is given.

use std::thread;

use minijinja::{
    machinery::{Token, tokenize},
    syntax::SyntaxConfig,
};

use super::fault::Fault;

const MOST_TOKENS: usize = 20_000;
const MOST_TOKENS_IN_A_TAG: usize = 1_000;
/// Beyond the template's own text. Clouds take 16 KiB to 256 KiB of user data.
const MOST_OUTPUT: usize = 1 << 20;
/// Only the part that is used takes memory.
const STACK: usize = 64 << 20;

pub(super) fn check_size(source: &str, syntax: SyntaxConfig) -> Result<(), Fault> {
    let mut in_tag = 0;
    // They stop at a syntax error, which the parser then reports.
    let tokens = tokenize(source, false, syntax).map_while(Result::ok);
    for (count, (token, span)) in tokens.enumerate() {
        match token {
            Token::VariableStart | Token::BlockStart => in_tag = 0,
            // A long list is not a deep one.
            Token::Comma | Token::Colon | Token::Str(_) | Token::String(_) | Token::Int(_) => {}
            _ => in_tag += 1,
        }
        let problem = if in_tag > MOST_TOKENS_IN_A_TAG {
            format!("the expression is too long: use under {MOST_TOKENS_IN_A_TAG} operators")
        } else if count > MOST_TOKENS {
            format!("the template is too long: use under {MOST_TOKENS} names, values and operators")
        } else {
            continue;
        };
        return Err(Fault::new(Some(span.start_line.into()), problem));
    }
    Ok(())
}

pub(super) fn check_output(printed: usize) -> Result<(), Fault> {
    if printed <= MOST_OUTPUT {
        return Ok(());
    }
    let problem = format!("it prints more than {} MiB", MOST_OUTPUT >> 20);
    Err(Fault::new(None, problem))
}

/// Runs work on a template where there is room for its recursion.
pub(super) fn on_a_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Fault> + Send,
) -> Result<T, Fault> {
    let failed = |problem: String| Fault::new(None, problem);
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK);
        let started = builder.spawn_scoped(scope, work);
        let thread = started.map_err(|error| failed(format!("cannot start a thread: {error}")))?;
        let ended = thread.join();
        ended.map_err(|_| failed("the template engine failed".to_owned()))?
    })
}
