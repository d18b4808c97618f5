//! Text from outside, made fit for a message: excerpts, suggestions and hidden secrets.

pub(crate) mod redaction;

/// A sentence that names what `wrong` probably stands for, or else what there is to choose from.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 15;

    let known: Vec<_> = known.into_iter().collect();
    if let Some(meant) = closest(wrong, known.iter().copied()) {
        return format!("did you mean `{}`?", excerpt(meant));
    }
    let quote = |name: &&str| format!("`{}`", excerpt(name));
    let listed = known
        .iter()
        .take(MOST_LISTED)
        .map(quote)
        .collect::<Vec<_>>()
        .join(", ");
    match known.len() {
        0 => "there are none to choose from".to_owned(),
        1 => format!("the only choice is {listed}"),
        2..=MOST_LISTED => format!("the choices are {listed}"),
        all => format!("the choices are {listed} and {} more", all - MOST_LISTED),
    }
}

/// A price without the error of its arithmetic, which would print as 0.07600000000000001.
pub(crate) fn rounded(price: f64) -> f64 {
    (price * 1e6).round() / 1e6
}

/// The name that is a slip of the hand from `wrong`, or that begins with it.
pub(crate) fn closest<'a>(
    wrong: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let fold = |name: &str| -> String {
        let letters = name
            .chars()
            .take(LONGEST_EXCERPT)
            .filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let wrong = fold(wrong);
    let near = known.into_iter().filter_map(|name| {
        let folded = fold(name);
        let distance = strsim::osa_distance(&wrong, &folded);
        let is_start = wrong.len() >= 3 && folded.starts_with(&wrong);
        (is_start || distance <= (wrong.len() / 3).min(3)).then_some((distance, name))
    });
    near.min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

const LONGEST_EXCERPT: usize = 80;

/// The text, fit for a message: short, on one line, with invisible characters spelt out.
pub(crate) fn excerpt(text: &str) -> String {
    let mut shown: String = text.chars().take(LONGEST_EXCERPT).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    shown.escape_debug().to_string()
}
