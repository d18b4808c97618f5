//! Prints the report on a provider with two common faults, for the book.

#[path = "../tests/check/provider/mod.rs"]
#[allow(dead_code)]
mod provider;

use provider::{Provider, Quirk};

#[tokio::main]
async fn main() -> Result<(), scalewright_check::Error> {
    let provider = Provider::start(&[Quirk::NewFieldsOnly, Quirk::ShrinksOnRepeat]).await;
    let check = provider.check().mutate(scalewright_check::Mutation::new());
    print!("{}", check.run().await?);
    Ok(())
}
