//! Repeated measurements, and the tables that show them.

use std::fmt;

pub const UNKNOWN: &str = "-";

/// One figure, measured many times.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// `None`, for what cannot be measured here, is left out.
    pub fn add(&mut self, sample: impl Into<Option<f64>>) {
        self.0.extend(sample.into());
    }

    /// The smallest sample that at least `percent` of all do not exceed.
    pub fn percentile(&self, percent: usize) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let rank = (sorted.len() * percent).div_ceil(100);
        sorted.get(rank.saturating_sub(1)).copied()
    }

    /// Each sample over the one that was taken beside it, which met the same load.
    pub fn over(&self, other: &Self) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(pairs.map(|(part, whole)| part / whole).collect())
    }

    pub fn median(&self) -> Option<f64> {
        self.percentile(50)
    }
}

impl fmt::Display for Samples {
    /// The median, then the least and the most.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(UNKNOWN);
        }
        let [median, least, most] = [50, 0, 100].map(|percent| number(self.percentile(percent)));
        write!(f, "{median} ({least}-{most})")
    }
}

/// About three significant digits.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => UNKNOWN.to_owned(),
        Some(value @ ..10.0) => format!("{value:.2}"),
        Some(value @ ..100.0) => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
    }
}

pub fn ratio(part: Option<f64>, whole: Option<f64>) -> String {
    number(part.zip(whole).map(|(part, whole)| part / whole))
}

/// Prints rows under a heading. Two spaces or more part the columns, which the chart relies on.
pub fn print_table(heading: &[&str], rows: &[Vec<String>]) {
    let heading = Vec::from_iter(heading.iter().map(|&name| name.to_owned()));
    let all = || [&heading].into_iter().chain(rows);
    let width = |column: usize| all().map(|row| row[column].chars().count()).max();
    println!();
    for row in all() {
        let pad = |(column, cell)| format!("{cell:0$}", width(column).unwrap_or_default());
        let cells = Vec::from_iter(row.iter().enumerate().map(pad));
        println!("{}", cells.join("  ").trim_end());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_rank() {
        let samples = Samples((1..=200).rev().map(f64::from).collect());
        assert_eq!(samples.percentile(99), Some(198.0));
        assert_eq!(samples.to_string(), "100 (1.00-200)");
        assert_eq!(Samples::default().to_string(), UNKNOWN);
    }
}
