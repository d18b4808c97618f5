//! Reads text through its escapes: those of JSON, Go, Rust, URLs and HTML.

use std::ops::Range;

/// A provider may quote, in JSON, a cloud that quoted a URL.
const DEEPEST: usize = 4;

const NAMED: [(&str, char); 12] = [
    (r"\n", '\n'),
    (r"\r", '\r'),
    (r"\t", '\t'),
    (r"\\", '\\'),
    (r"\/", '/'),
    (r"\'", '\''),
    ("\\\"", '"'),
    ("&amp;", '&'),
    ("&apos;", '\''),
    ("&gt;", '>'),
    ("&lt;", '<'),
    ("&quot;", '"'),
];

/// How an escape gives a number, which is a character unless it is said to be a byte.
enum Digits {
    HexByte,
    FourHex,
    Until(u8, u32),
}

const NUMBERED: [(&str, Digits); 6] = [
    ("%", Digits::HexByte),
    (r"\x", Digits::HexByte),
    (r"\u{", Digits::Until(b'}', 16)),
    (r"\u", Digits::FourHex),
    ("&#x", Digits::Until(b';', 16)),
    ("&#", Digits::Until(b';', 10)),
];

/// A text with some layers of escapes undone.
pub struct Reading {
    pub bytes: Vec<u8>,
    /// Where each byte is in the original.
    sources: Vec<Range<usize>>,
}

/// The text as it is, and then with one more layer undone each time.
pub fn readings(text: &str) -> impl Iterator<Item = Reading> {
    let plain = Reading {
        bytes: text.into(),
        sources: (0..text.len()).map(|at| at..at + 1).collect(),
    };
    std::iter::successors(Some(plain), Reading::unescaped).take(1 + DEEPEST)
}

impl Reading {
    /// The part of the original behind `length` bytes, which must be one or more.
    pub fn source(&self, start: usize, length: usize) -> Range<usize> {
        self.sources[start].start..self.sources[start + length - 1].end
    }

    fn unescaped(&self) -> Option<Self> {
        let (mut bytes, mut sources, mut at) = (Vec::new(), Vec::new(), 0);
        while let Some(byte) = self.bytes.get(at) {
            let length = match escape(&self.bytes[at..]) {
                Some((meaning, length)) => {
                    bytes.extend(meaning);
                    length
                }
                None => {
                    bytes.push(*byte);
                    1
                }
            };
            sources.resize(bytes.len(), self.source(at, length));
            at += length;
        }
        (bytes != self.bytes).then_some(Self { bytes, sources })
    }
}

/// The meaning and the length of the escape with which `text` begins.
fn escape(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let encoded = |character: char| character.to_string().into_bytes();
    let begins = |start: &str| text.starts_with(start.as_bytes());
    if let Some((name, character)) = NAMED.iter().find(|(name, _)| begins(name)) {
        return Some((encoded(*character), name.len()));
    }
    let (start, form) = NUMBERED.iter().find(|(start, _)| begins(start))?;
    let rest = &text[start.len()..];
    let (count, radix, ending) = match form {
        Digits::HexByte => (2, 16, 0),
        Digits::FourHex => (4, 16, 0),
        Digits::Until(end, radix) => (rest.iter().take(8).position(|it| it == end)?, *radix, 1),
    };
    let number = u32::from_str_radix(str::from_utf8(rest.get(..count)?).ok()?, radix).ok()?;
    let meaning = match form {
        Digits::HexByte => vec![number.try_into().ok()?],
        _ => encoded(char::from_u32(number)?),
    };
    Some((meaning, start.len() + count + ending))
}
