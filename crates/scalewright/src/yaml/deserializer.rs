//! Feeds a part of the file to any serde type, such as a provider's settings.
//!
//! The type decides how a scalar is read, so `1.10` stays `1.10` as text and `"20"` is a number
//! where one is wanted. A struct refuses unknown keys whether or not it asks to.

use std::{rc::Rc, vec};

use serde::de::{self, DeserializeSeed, Deserializer, Error, Visitor, value::StrDeserializer};

use super::{error::Mistake, field::Field, tree::Value};

/// A newtype of this name is handed a scalar's text, so that no digit passes through a float.
pub(crate) const AS_WRITTEN: &str = "scalewright::AsWritten";

type Visited<'de, V> = Result<<V as Visitor<'de>>::Value, Mistake>;

impl Field {
    fn scalar(&self, expected: &str) -> Result<&str, Mistake> {
        match &self.value {
            Value::Scalar { text, .. } if !self.value.is_null() => Ok(text),
            _ => Err(self.expected(expected)),
        }
    }

    pub fn integer<T: TryFrom<i128>>(&self, expected: &str) -> Result<T, Mistake> {
        let text = self.scalar(expected)?.trim();
        if has_leading_zero(text) {
            return Err(self.mistake("remove the leading zero, which some tools read as octal"));
        }
        // Tools that hold all numbers as floats write 20 as `20.0`, and a million as `1e+06`.
        let from_float = || float(text).filter(|n| n.fract() == 0.0 && n.abs() < 1e15);
        let number = text
            .parse::<i128>()
            .ok()
            .or_else(|| from_float().map(|n| n as i128));
        number
            .and_then(|number| number.try_into().ok())
            .ok_or_else(|| self.expected(expected))
    }
}

fn has_leading_zero(text: &str) -> bool {
    matches!(
        text.trim_start_matches(['+', '-']).as_bytes(),
        [b'0', b'0'..=b'9', ..]
    )
}

fn float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
            let expected = format!("a whole number from {} to {}", <$type>::MIN, <$type>::MAX);
            visitor.$visit(self.integer(&expected)?)
        }
    )*};
}

macro_rules! same_as {
    ($target:ident: $($method:ident($($ignored:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> Visited<'de, V> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Field {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        let text = match &self.value {
            Value::List(_) => return self.deserialize_seq(visitor),
            Value::Map(_) => return self.deserialize_map(visitor),
            value if value.is_null() => return visitor.visit_unit(),
            Value::Scalar { text, plain } if !plain || has_leading_zero(text) => {
                return visitor.visit_str(text);
            }
            Value::Scalar { text, .. } => text,
        };
        if let Ok(truth) = text.to_ascii_lowercase().parse() {
            visitor.visit_bool(truth)
        } else if let Ok(number) = text.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = text.parse() {
            visitor.visit_i64(number)
        } else if let Some(number) = float(text) {
            visitor.visit_f64(number)
        } else {
            visitor.visit_str(text)
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        const EXPECTED: &str = "`true` or `false`";
        match self.scalar(EXPECTED)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.expected(EXPECTED)),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_u128 visit_u128 u128,
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        const EXPECTED: &str = "a plain number, such as `0.5`";
        let number = float(self.scalar(EXPECTED)?.trim());
        visitor.visit_f64(number.ok_or_else(|| self.expected(EXPECTED))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_str(self.scalar("text, in quotes if need be")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        if self.value.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        self.known_entries(&[])?;
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Visited<'de, V> {
        match self.value.plain() {
            Some(text) if name == AS_WRITTEN && !self.value.is_null() => visitor.visit_str(text),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        let mut items = Items(self.items()?.into_iter());
        let value = visitor.visit_seq(&mut items)?;
        items.0.next().map_or(Ok(value), |extra| {
            Err(extra.mistake("too many items; remove this"))
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_map(Pairs {
            rest: self.entries()?.into_iter(),
            value: None,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Visited<'de, V> {
        if !matches!(self.value, Value::Map(_)) && !self.value.is_null() {
            // Serde's default, `struct Settings`, means nothing to whoever writes the file.
            let expected = (&visitor as &dyn de::Expected).to_string();
            if !expected.starts_with("struct ") {
                return Err(self.expected(&expected));
            }
        }
        visitor.visit_map(Pairs {
            rest: self.known_entries(known)?.into_iter(),
            value: None,
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Visited<'de, V> {
        if let Ok([(name, contents)]) = self.entries().as_deref() {
            return visitor.visit_enum(Variant { name, contents });
        }
        let text = self.scalar(&format!("one of `{}`", known.join("`, `")))?;
        visitor.visit_enum(StrDeserializer::new(text))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_unit()
    }

    same_as!(deserialize_f64: deserialize_f32());
    same_as!(deserialize_str: deserialize_char(), deserialize_string(), deserialize_identifier());
    same_as!(deserialize_any: deserialize_bytes(), deserialize_byte_buf());
    same_as!(deserialize_unit: deserialize_unit_struct(&'static str));
    same_as!(deserialize_seq: deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize));
}

struct Items(vec::IntoIter<Field>);

impl<'de> de::SeqAccess<'de> for Items {
    type Error = Mistake;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mistake> {
        self.0.next().map(|item| read(seed, &item)).transpose()
    }
}

struct Pairs {
    rest: vec::IntoIter<(Rc<str>, Field)>,
    value: Option<Field>,
}

impl<'de> de::MapAccess<'de> for Pairs {
    type Error = Mistake;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mistake> {
        let Some((text, field)) = self.rest.next() else {
            return Ok(None);
        };
        let key = Field {
            value: Value::Scalar { text, plain: false },
            ..field.clone()
        };
        self.value = Some(field);
        read(seed, &key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mistake> {
        let field = self
            .value
            .take()
            .ok_or_else(|| Mistake::custom("a value has no key"))?;
        read(seed, &field)
    }
}

/// An enum's variant, written as `{name: contents}`.
struct Variant<'a> {
    name: &'a str,
    contents: &'a Field,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Mistake;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Mistake> {
        Ok((
            seed.deserialize(StrDeserializer::<Mistake>::new(self.name))?,
            self,
        ))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Mistake;

    fn unit_variant(self) -> Result<(), Mistake> {
        self.contents.read()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Mistake> {
        read(seed, self.contents)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Visited<'de, V> {
        let value = self.contents.deserialize_seq(visitor);
        value.map_err(|mistake| self.contents.locate(mistake))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        known: &'static [&'static str],
        visitor: V,
    ) -> Visited<'de, V> {
        let value = self.contents.deserialize_struct("", known, visitor);
        value.map_err(|mistake| self.contents.locate(mistake))
    }
}

fn read<'de, S: DeserializeSeed<'de>>(seed: S, field: &Field) -> Result<S::Value, Mistake> {
    seed.deserialize(field)
        .map_err(|mistake| field.locate(mistake))
}
