//! Counts a protobuf message's length-prefixed fields as its bytes go by, without a schema.
//!
//! Each such field is tried as a message, which also covers a Pod that travels as bytes. Text
//! may add a few to the count.

#[derive(Default)]
pub(super) struct FieldCounter {
    pub count: usize,
    /// Fields at this depth are counted, and their contents are not.
    depth: usize,
    offset: usize,
    skip_to: usize,
    /// Where each enclosing field ends, the innermost last.
    ends: Vec<usize>,
    varint: Varint,
}

#[derive(Default)]
struct Varint {
    role: Role,
    value: u64,
    shift: u32,
}

#[derive(Default)]
enum Role {
    #[default]
    Key,
    Value,
    Length,
}

impl FieldCounter {
    pub fn to_depth(depth: usize) -> Self {
        Self {
            depth,
            ..Self::default()
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = self.skip_to.saturating_sub(self.offset).min(bytes.len());
            self.offset += skipped;
            let Some((byte, rest)) = bytes[skipped..].split_first() else {
                return;
            };
            bytes = rest;
            while self.ends.pop_if(|end| *end <= self.offset).is_some() {
                self.varint = Varint::default();
            }
            self.offset += 1;
            let bits = u64::from(byte & 0x7f).unbounded_shl(self.varint.shift);
            self.varint.value |= bits;
            self.varint.shift = self.varint.shift.saturating_add(7);
            if *byte < 0x80 {
                self.finish_varint();
            }
        }
    }

    fn finish_varint(&mut self) {
        let Varint { role, value, .. } = std::mem::take(&mut self.varint);
        let end = self.ends.last().copied().unwrap_or(usize::MAX);
        let after = |length: usize| self.offset.saturating_add(length).min(end);
        match (role, value & 7) {
            (Role::Key, 0) => self.varint.role = Role::Value,
            (Role::Key, 1) => self.skip_to = after(8),
            (Role::Key, 2) => self.varint.role = Role::Length,
            (Role::Key, 3 | 4) | (Role::Value, _) => {}
            (Role::Key, 5) => self.skip_to = after(4),
            (Role::Key, _) => self.skip_to = end,
            (Role::Length, _) => match usize::try_from(value) {
                Ok(length) if length <= end - self.offset => {
                    self.count += 1;
                    if self.ends.len() + 1 < self.depth {
                        self.ends.push(self.offset + length);
                    } else {
                        self.skip_to = self.offset + length;
                    }
                }
                _ => self.skip_to = end,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn count(bytes: &[u8], piece: usize) -> usize {
        let mut counter = FieldCounter::to_depth(100);
        bytes.chunks(piece).for_each(|piece| counter.feed(piece));
        counter.count
    }

    #[test]
    fn fields_are_found_at_depth_after_text_and_behind_what_a_decoder_skips() {
        let text = [0x0a, 3, 0xff, 0xff, 0xff];
        let unknown_group = [0x7b, 0x78, 1, 0x7d, 0, 0, 0, 0, 0x7c];
        let nested = [0x0a, 4, 0x0a, 0, 0x0a, 0];
        assert_eq!(count(&[&text[..], &unknown_group, &nested].concat(), 1), 4);
    }

    #[test]
    fn nothing_below_the_depth_is_counted_and_nothing_after_it_is_missed() {
        let three_deep = [0x0a, 6, 0x0a, 4, 0x0a, 0, 0x0a, 0];
        for (depth, expected) in [(1, 2), (2, 4), (3, 8)] {
            let mut counter = FieldCounter::to_depth(depth);
            counter.feed(&three_deep.repeat(2));
            assert_eq!(counter.count, expected);
        }
    }

    proptest! {
        #[test]
        fn any_bytes_give_the_same_count_however_they_are_cut(
            bytes in prop::collection::vec(prop_oneof![0..20u8, any::<u8>()], 0..200),
            piece in 1..20usize,
        ) {
            prop_assert_eq!(count(&bytes, piece), count(&bytes, 200));
            prop_assert!(count(&bytes, piece) <= bytes.len() / 2);
        }
    }
}
