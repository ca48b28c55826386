//! Reading a section as a program's type, by the rules of the node's own keys.
//!
//! The `config` crate's reader won't do for a type that it doesn't know: it ignores unknown keys,
//! rounds a fraction that should be a count, and has no lists, durations or paths in text.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::path::PathBuf;
use std::vec;

use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StringDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Expected, MapAccess,
    SeqAccess, Unexpected, Visitor,
};

use super::Override;
use super::setting::{Entry, NESTING, Setting, Value, is_same_key};
use crate::config::keys::{self, KEYS};
use crate::config::layer::variable;
use crate::config::{ConfigError, UnknownVariable, values};

/// What reading a section shows, besides its value.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) unknown: RefCell<Vec<UnknownVariable>>,
    /// The section's own keys, if its type is a struct.
    pub(super) keys: Cell<&'static [&'static str]>,
}

pub(super) struct Reader<'a> {
    setting: Setting,
    place: Place<'a>,
    /// Only the section itself has any.
    flags: &'a [Override],
}

#[derive(Clone)]
struct Place<'a> {
    /// The section's name, and the keys that lead from there.
    keys: Vec<String>,
    /// Whether a list lies on the way, into which no variable reaches.
    is_in_list: bool,
    findings: &'a Findings,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{0} is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Problem(String),
    /// One of the others, once it has passed the setting that it is about.
    #[error(transparent)]
    Placed(#[from] ConfigError),
}

impl de::Error for Error {
    fn custom<T: Display>(problem: T) -> Self {
        Self::Problem(problem.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Missing(key)
    }

    /// Text in the wrong place may be a secret, so it isn't quoted.
    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(_) => Unexpected::Other("a string"),
            Unexpected::Seq => Unexpected::Other("a list"),
            Unexpected::Map => Unexpected::Other("a table"),
            other => other,
        };
        Self::custom(format_args!("must be {expected}, not {found}"))
    }
}

impl<'a> Place<'a> {
    fn below(&self, key: &str) -> Self {
        Self { keys: [&self.keys[..], &[key.to_owned()]].concat(), ..*self }
    }

    fn variable(&self) -> String {
        variable(&format!("{}_{}", self.keys[0], self.keys[1..].join(NESTING)))
    }

    fn reader(self, setting: Setting) -> Reader<'a> {
        Reader { setting, place: self, flags: &[] }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn of_section(
        name: &str,
        table: Setting,
        flags: &'a [Override],
        findings: &'a Findings,
    ) -> Self {
        let place = Place { keys: vec![name.to_owned()], is_in_list: false, findings };
        Self { setting: table, place, flags }
    }

    pub(super) fn read<T: DeserializeOwned>(self) -> Result<T, ConfigError> {
        self.read_with(std::marker::PhantomData)
    }

    fn read_with<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, ConfigError> {
        let (origin, place) = (self.setting.origin.clone(), self.place.clone());
        seed.deserialize(self).map_err(|error| match error {
            Error::Placed(error) => error,
            Error::Missing(key) if !place.is_in_list => {
                let (table, key) = (place.keys.join("."), place.below(key));
                let advice =
                    format!("under [{table}] in the config file, or as {}", key.variable());
                ConfigError::new(key.keys.join("."), format!("must be set, {advice}"))
            }
            problem => ConfigError::new(origin, problem),
        })
    }

    /// The text of a string, a number or a switch.
    fn scalar(&self, expected: &str) -> Result<String, Error> {
        match &self.setting.value {
            Value::Text(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Float(number) => Ok(format!("{number:?}")),
            Value::Bool(switch) => Ok(switch.to_string()),
            Value::List(_) => Err(Error::invalid_type(Unexpected::Seq, &expected)),
            Value::Table(_) => Err(Error::invalid_type(Unexpected::Map, &expected)),
        }
    }

    fn parse<T>(&self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, Error> {
        let text = self.scalar(expected)?;
        parse(&text).ok_or_else(|| Error::custom(values::must_be(expected, &text)))
    }

    /// Applies the flags, refuses a key of the file's that is none of `known`, and sets aside the
    /// variables that are none.
    fn keep_to(&mut self, known: &'static [&'static str]) -> Result<(), Error> {
        let is_section = self.place.keys.len() == 1;
        if is_section {
            self.place.findings.keys.set(known);
        }
        let known_as = |name: &str| known.iter().copied().find(|key| is_same_key(key, name));
        for Override { key, flag, values } in self.flags {
            if known_as(key).is_some() {
                self.setting.set(key, Setting::texts(flag, values)?);
            }
        }
        let Value::Table(entries) = &mut self.setting.value else { return Ok(()) };
        for mut entry in std::mem::take(entries) {
            match (&entry.in_file, known_as(&entry.key)) {
                (Some(_), _) if known.contains(&entry.key.as_str()) => entries.push(entry),
                (Some(origin), _) if is_section && KEYS.contains(&entry.key.as_str()) => {
                    let problem = format!("must come before [{}]", self.place.keys[0]);
                    return Err(ConfigError::new(origin, problem).into());
                }
                (Some(origin), _) => {
                    let problem = keys::unknown(&entry.key, known.iter().copied());
                    return Err(ConfigError::new(origin, problem).into());
                }
                (None, Some(key)) => {
                    key.clone_into(&mut entry.key);
                    entries.push(entry);
                }
                (None, None) => {
                    let meant = keys::closest(&entry.key, known.iter().copied(), 0.5);
                    let meant = meant.map(|key| self.place.below(key).variable());
                    let unknown = UnknownVariable { name: entry.setting.origin, meant };
                    self.place.findings.unknown.borrow_mut().push(unknown);
                }
            }
        }
        Ok(())
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let expected = format!("a whole number from {} to {}", <$type>::MIN, <$type>::MAX);
            visitor.$visit(self.parse(&expected, values::whole_number::<$type>)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self { setting, place, .. } = self;
        match setting.value {
            Value::Text(text) => visitor.visit_string(text),
            Value::Integer(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_i128(number),
            },
            Value::Float(number) => visitor.visit_f64(number),
            Value::Bool(switch) => visitor.visit_bool(switch),
            Value::List(items) => {
                let mut items = Items(items.into_iter(), Place { is_in_list: true, ..place });
                let value = visitor.visit_seq(&mut items)?;
                match items.0.len() {
                    0 => Ok(value),
                    extra => Err(Error::custom(format_args!("has {extra} too many items"))),
                }
            }
            Value::Table(entries) => visitor.visit_map(Entries::new(entries, place)),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.parse("a number", |text| text.parse().ok())?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.parse("true or false", |text| text.parse().ok())?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.setting.value {
            // serde asks for a path as for any string. Only the visitor's type tells.
            Value::Text(text) if type_name::<V::Value>() == type_name::<PathBuf>() => {
                let path = values::expand_home(text)
                    .map_err(|expected| Error::custom(values::must_be(expected, text)))?;
                visitor.visit_bytes(self.setting.folder.join(path).as_os_str().as_encoded_bytes())
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// In a text the items have commas between them.
    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        if let Value::Text(text) = &self.setting.value {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            self.setting.value = Value::List(items.map(|it| self.setting.with_text(it)).collect());
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == "Duration" && keys == ["secs", "nanos"] {
            let text = StringDeserializer::<Error>::new(self.scalar("a duration")?);
            let duration = values::duration(text)?.unwrap_or_default();
            let parts = [duration.as_secs(), duration.subsec_nanos().into()];
            return visitor.visit_seq(SeqDeserializer::new(parts.into_iter()));
        }
        if !matches!(self.setting.value, Value::Table(_)) {
            return Err(Error::custom("must be a table"));
        }
        self.keep_to(keys)?;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.setting.value {
            Value::Text(text) => visitor.visit_enum(StringDeserializer::new(text)),
            Value::Table(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(entries, self.place)))
            }
            _ => Err(Error::custom(format_args!("must be one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct tuple_struct map identifier ignored_any
    }
}

struct Items<'a>(vec::IntoIter<Setting>, Place<'a>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        Ok(self.0.next().map(|item| self.1.clone().reader(item).read_with(seed)).transpose()?)
    }
}

struct Entries<'a> {
    entries: vec::IntoIter<Entry>,
    place: Place<'a>,
    /// The value of the key that was read last.
    value: Option<Reader<'a>>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<Entry>, place: Place<'a>) -> Self {
        Self { entries: entries.into_iter(), place, value: None }
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(Entry { key, setting, .. }) = self.entries.next() else { return Ok(None) };
        let (place, key) = (self.place.below(&key), setting.with_text(&key));
        self.value = Some(place.clone().reader(setting));
        Ok(Some(place.reader(key).read_with(seed)?))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let value =
            self.value.take().ok_or_else(|| Error::custom("a value was read before its key"));
        Ok(value?.read_with(seed)?)
    }
}
