//! Amounts in Kubernetes' notation, near enough to size and compare pods by.

const SUFFIXES: [(&str, f64); 15] = [
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
];

/// Thousandths of the unit, which is as fine as the scheduler counts.
pub fn thousandths(quantity: &str) -> Option<u128> {
    let (number, scale) = SUFFIXES
        .iter()
        .find_map(|(suffix, scale)| Some((quantity.strip_suffix(suffix)?, *scale)))
        .unwrap_or((quantity, 1.0));
    let amount = (number.parse::<f64>().ok()? * scale * 1e3).round();
    (amount.is_finite() && amount >= 0.0).then_some(amount as u128)
}
