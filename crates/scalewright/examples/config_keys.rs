//! Prints one of the tables on the book's configuration page, such as `top-level` or `limits`.

fn main() -> Result<(), String> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let table = scalewright::configuration_table(&name);
    print!(
        "{}",
        table.ok_or(format!("there is no table named `{name}`"))?
    );
    Ok(())
}
