//! Prints the book's generated text: `rules` or `sample-report`.

#[path = "../../tests/check/provider/mod.rs"]
#[allow(dead_code)]
mod provider;
mod rules;

use std::error::Error;

use provider::{Provider, Quirk};
use scalewright_check::{Mutation, Report};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    match std::env::args().nth(1).as_deref() {
        Some("rules") => rules::print(),
        Some("sample-report") => print!("{}", sample_report().await?),
        _ => return Err("give `rules` or `sample-report`".into()),
    }
    Ok(())
}

/// The report on a provider with two common faults.
async fn sample_report() -> Result<Report, scalewright_check::Error> {
    let provider = Provider::start(&[Quirk::NewFieldsOnly, Quirk::ShrinksOnRepeat]).await;
    provider.check().mutate(Mutation::new()).run().await
}
