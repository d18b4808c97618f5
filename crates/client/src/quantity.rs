//! Kubernetes quantities, precise enough to compare.

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// The amount, or `None` for text that Kubernetes would refuse.
pub fn parse(text: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || "+-.".contains(c);
    let end = text.find(|c| !is_numeric(c)).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let scale = match SUFFIXES.iter().find(|(name, _)| *name == suffix) {
        Some((_, scale)) => *scale,
        None if suffix.is_empty() => 1.0,
        None => 10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    Some(number.parse::<f64>().ok()? * scale)
}

/// Thousandths of the unit, which is as fine as the scheduler counts. It is `None` below zero too.
pub fn thousandths(text: &str) -> Option<u128> {
    let amount = (parse(text)? * 1e3).round();
    (amount.is_finite() && amount >= 0.0).then_some(amount as u128)
}

/// Whether `amount` is above `limit` by more than rounding explains.
pub fn exceeds(amount: f64, limit: f64) -> bool {
    amount > limit * (1.0 + 1e-12)
}

/// The largest whole number of thousandths that does not exceed `amount`, as a quantity.
pub fn just_within(amount: f64) -> String {
    match amount.fract() {
        0.0 => amount.to_string(),
        _ => format!("{}m", (amount * 1000.0 + 1e-6).floor()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_and_refuses_the_rest() {
        let forms = [
            ("2", 2.0),
            ("1500m", 1.5),
            ("1.5Ki", 1536.0),
            ("12e3", 12e3),
            ("1E", 1e18),
        ];
        for (text, amount) in forms {
            assert_eq!(parse(text), Some(amount), "{text}");
        }
        for text in ["", "4GB", "4 Gi", "1K", "Gi", "NaN", "1e", "1e1.5", "é"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn thousandths_are_whole_and_never_negative() {
        assert_eq!(thousandths("1.9"), Some(1900));
        assert_eq!(thousandths("1900m"), Some(1900));
        for text in ["-1", "1e999", "1e3m"] {
            assert_eq!(thousandths(text), None, "{text}");
        }
    }
}
