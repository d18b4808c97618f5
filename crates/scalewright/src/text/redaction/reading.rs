//! Reads text so that every spelling of a secret looks the same.
//!
//! Escaping changes punctuation and leaves letters and digits alone. So escapes are undone, and
//! punctuation is then dropped, which also takes care of a shell's backslashes and quotes.

/// A byte, and the part of the text that spells it.
#[derive(Clone, Copy)]
pub(super) struct Letter {
    pub byte: u8,
    pub start: usize,
    pub end: usize,
    /// A name such as `web-1` or `not_found` is one word.
    pub starts_word: bool,
}

/// More than any escape takes, even one that has been escaped again.
const LONGEST_ESCAPE: usize = 24;

/// The text's letters, digits and spaces.
pub(super) fn plain(text: &str) -> Vec<Letter> {
    without_punctuation(&unescaped(&bytes_of(text)))
}

/// The plain reading, and four of the text as base64, since a quotation may start anywhere.
pub(super) fn all(text: &str) -> impl Iterator<Item = Vec<Letter>> {
    let bytes = unescaped(&bytes_of(text));
    let plain = without_punctuation(&bytes);
    let digits: Vec<_> = bytes.into_iter().filter_map(base64_digit).collect();
    let decoded = (0..4).map(move |skipped| {
        let bytes = from_base64(digits.get(skipped..).unwrap_or_default());
        without_punctuation(&unescaped(&bytes))
    });
    [plain].into_iter().chain(decoded)
}

fn bytes_of(text: &str) -> Vec<Letter> {
    let mut bytes = Vec::with_capacity(text.len());
    for (start, c) in text.char_indices() {
        push(&mut bytes, c, start, start + c.len_utf8());
    }
    bytes
}

fn push(bytes: &mut Vec<Letter>, c: char, start: usize, end: usize) {
    for byte in c.encode_utf8(&mut [0; 4]).bytes() {
        bytes.push(Letter {
            byte,
            start,
            end,
            starts_word: false,
        });
    }
}

fn without_punctuation(bytes: &[Letter]) -> Vec<Letter> {
    let mut letters = Vec::with_capacity(bytes.len());
    let mut starts_word = true;
    for letter in bytes {
        // A form writes a space as `+`.
        let is_space = matches!(letter.byte, b' ' | b'+');
        let is_letter = letter.byte.is_ascii_alphanumeric() || !letter.byte.is_ascii();
        if is_letter || is_space {
            letters.push(Letter {
                byte: if is_space { b' ' } else { letter.byte },
                starts_word: starts_word || is_space,
                ..*letter
            });
        }
        if !matches!(letter.byte, b'-' | b'_') {
            starts_word = !is_letter;
        }
    }
    letters
}

enum Escaped {
    Byte(u8),
    Char(char),
}

fn unescaped(mut rest: &[Letter]) -> Vec<Letter> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let (meaning, length) = escape_at(rest).unwrap_or((Escaped::Byte(first.byte), 1));
        let end = rest[length - 1].end;
        match meaning {
            Escaped::Byte(byte) => bytes.push(Letter { byte, end, ..first }),
            Escaped::Char(c) => push(&mut bytes, c, first.start, end),
        }
        rest = &rest[length..];
    }
    bytes
}

/// The meaning and the length of the escape that these bytes start with.
fn escape_at(bytes: &[Letter]) -> Option<(Escaped, usize)> {
    let read = match bytes.first()?.byte {
        b'%' => url_escape,
        b'&' => html_escape,
        b'\\' => backslash_escape,
        _ => return None,
    };
    let after = bytes.iter().skip(1).take(LONGEST_ESCAPE);
    let after: String = after
        .take_while(|letter| letter.byte.is_ascii())
        .map(|letter| char::from(letter.byte))
        .collect();
    let (meaning, rest) = read(&after)?;
    Some((meaning, 1 + after.len() - rest.len()))
}

fn url_escape(text: &str) -> Option<(Escaped, &str)> {
    // `%2521` is `%21`, escaped again.
    let escaped_again = text.strip_prefix("25").and_then(url_escape);
    escaped_again.or_else(|| hex_byte(text))
}

fn html_escape(text: &str) -> Option<(Escaped, &str)> {
    if let Some(escaped_again) = text.strip_prefix("amp;").and_then(html_escape) {
        return Some(escaped_again);
    }
    let (name, rest) = text.split_once(';')?;
    let meaning = match name {
        "amp" | "lt" | "gt" | "quot" | "apos" => Escaped::Byte(b'&'),
        _ => match name.strip_prefix("#x") {
            Some(digits) => character(digits, 16)?,
            None => character(name.strip_prefix('#')?, 10)?,
        },
    };
    Some((meaning, rest))
}

fn backslash_escape(text: &str) -> Option<(Escaped, &str)> {
    match text.split_at_checked(1)? {
        ("n" | "r" | "t", rest) => Some((Escaped::Byte(b'\n'), rest)),
        ("x", rest) => hex_byte(rest),
        ("u", rest) => {
            let (digits, rest) = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}')?,
                None => rest.split_at_checked(4)?,
            };
            Some((character(digits, 16)?, rest))
        }
        _ => None,
    }
}

fn hex_byte(text: &str) -> Option<(Escaped, &str)> {
    let (digits, rest) = text.split_at_checked(2)?;
    Some((Escaped::Byte(u8::from_str_radix(digits, 16).ok()?), rest))
}

fn character(digits: &str, radix: u32) -> Option<Escaped> {
    char::from_u32(u32::from_str_radix(digits, radix).ok()?).map(Escaped::Char)
}

/// Takes both alphabets, the usual one and that for URLs.
fn base64_digit(letter: Letter) -> Option<Letter> {
    let byte = match letter.byte {
        byte @ b'A'..=b'Z' => byte - b'A',
        byte @ b'a'..=b'z' => byte - b'a' + 26,
        byte @ b'0'..=b'9' => byte - b'0' + 52,
        b'+' | b'-' => 62,
        b'/' | b'_' => 63,
        _ => return None,
    };
    Some(Letter { byte, ..letter })
}

/// A library would not say which digits each byte came from.
fn from_base64(digits: &[Letter]) -> Vec<Letter> {
    let pairs = digits.chunks(4).flat_map(|four| four.windows(2).zip(1..));
    let bytes = pairs.map(|(pair, number)| Letter {
        byte: (pair[0].byte << (2 * number)) | (pair[1].byte >> (6 - 2 * number)),
        end: pair[1].end,
        ..pair[0]
    });
    bytes.collect()
}
