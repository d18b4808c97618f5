//! Prints the book's table of metrics.

fn main() {
    print!("{}", scalewright::metrics_table());
}
