//! How the server's proto3 JSON is read and written back.
//!
//! A response starts out empty and is filled in place. A derived `Deserialize` would move each
//! message several times, and buffer its unknown fields before keeping them.

use std::{fmt, hash::Hasher};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Unexpected, Visitor},
};
use serde_json::{Map, Value};

/// Declares a struct that the server sends, with each field's name in JSON.
///
/// Every field may be absent or `null`, unset fields are not written, unknown fields are kept in
/// `extra`, and each field has a setter so that users can build the type in their tests.
macro_rules! response {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident as $key:literal: $type:ty,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[$field_meta])*
                #[serde(rename = $key, skip_serializing_if = "crate::model::proto_json::is_unset")]
                pub $field: $type,
            )*
            /// Fields that this crate does not model, as the server sent them.
            #[serde(flatten)]
            pub extra: serde_json::Map<String, serde_json::Value>,
        }

        impl $name {
            /// Makes a value with nothing set, to fill in for a test.
            pub fn new() -> Self {
                Self::default()
            }

            $(
                #[doc = concat!("Sets `", stringify!($field), "`.")]
                #[must_use]
                pub fn $field(mut self, value: impl Into<$type>) -> Self {
                    self.$field = value.into();
                    self
                }
            )*
        }

        const _: () = {
            use serde::de::{Deserialize, Deserializer, MapAccess};
            use crate::model::proto_json::{Field, Record};

            #[derive(serde::Deserialize)]
            #[serde(field_identifier)]
            #[allow(non_camel_case_types)]
            enum Key {
                $(#[serde(rename = $key)] $field,)*
                Unknown(String),
            }

            impl Record for $name {
                #[inline]
                fn read_fields<'de, M: MapAccess<'de>>(&mut self, mut object: M) -> Result<(), M::Error> {
                    while let Some(key) = object.next_key()? {
                        match key {
                            $(Key::$field => object.next_value_seed(crate::model::proto_json::Fill(&mut self.$field))?,)*
                            Key::Unknown(key) => _ = self.extra.insert(key, object.next_value()?),
                        }
                    }
                    Ok(())
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                    let mut value = Self::default();
                    value.fill(json).map(|()| value)
                }
            }
        };
    };
}
pub(crate) use response;

/// A struct declared with [`response`].
pub(crate) trait Record: Default {
    fn read_fields<'de, M: MapAccess<'de>>(&mut self, object: M) -> Result<(), M::Error>;
}

/// A type that can be a field of a [`response`]. `null` leaves it unset.
pub(crate) trait Field: Default {
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error>;
}

/// Implements `Field` through a type's own `Deserialize`, reading `null` as the default.
macro_rules! nullable {
    ($($type:ty),*) => {$(
        impl crate::model::proto_json::Field for $type {
            #[inline]
            fn fill<'de, D: serde::Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
                *self = <Option<Self> as serde::Deserialize>::deserialize(json)?.unwrap_or_default();
                Ok(())
            }
        }
    )*};
}
pub(crate) use nullable;

nullable!(String, bool, Option<Value>, Map<String, Value>);

pub(crate) struct Fill<'a, T>(pub &'a mut T);

impl<'de, T: Field> DeserializeSeed<'de> for Fill<'_, T> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        self.0.fill(json)
    }
}

/// Reads an object into the record that `get_record` returns. `get_record` is called only if there
/// is an object.
struct Object<F> {
    get_record: F,
    may_be_null: bool,
}

impl<'a, T: 'a, F: FnOnce() -> &'a mut T> Object<F> {
    fn new(get_record: F, may_be_null: bool) -> Self {
        Self { get_record, may_be_null }
    }
}

impl<'a, 'de, T: Record + 'a, F: FnOnce() -> &'a mut T> Visitor<'de> for Object<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        if self.may_be_null { Ok(()) } else { Err(E::invalid_type(Unexpected::Unit, &self)) }
    }

    #[inline]
    fn visit_map<M: MapAccess<'de>>(self, object: M) -> Result<(), M::Error> {
        (self.get_record)().read_fields(object)
    }
}

impl<T: Record> Field for T {
    #[inline]
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(Object::new(|| self, false))
    }
}

impl<T: Record> Field for Option<T> {
    #[inline]
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(Object::new(|| self.insert(T::default()), true))
    }
}

impl<T: Record> Record for Box<T> {
    fn read_fields<'de, M: MapAccess<'de>>(&mut self, object: M) -> Result<(), M::Error> {
        (**self).read_fields(object)
    }
}

impl<T: Field> Field for Vec<T> {
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        struct List<'a, T>(&'a mut Vec<T>);

        impl<'de, T: Field> Visitor<'de> for List<'_, T> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_unit<E>(self) -> Result<(), E> {
                Ok(())
            }

            fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
                while items.next_element_seed(List(&mut *self.0))?.is_some() {}
                Ok(())
            }
        }

        /// Reads one more item.
        impl<'de, T: Field> DeserializeSeed<'de> for List<'_, T> {
            type Value = ();

            #[inline]
            fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
                let index = self.0.len();
                if index == self.0.capacity() {
                    // Most lists hold one item, and most others are full pages. Plain growth
                    // costs 3 to 10% more CPU.
                    self.0.reserve_exact(match index {
                        0 => 1,
                        1 => 11,
                        12 => 88,
                        _ => index,
                    });
                }
                self.0.resize_with(index + 1, T::default);
                self.0[index].fill(json)
            }
        }

        json.deserialize_any(List(self))
    }
}

impl Field for Option<String> {
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        *self = Self::deserialize(json)?.filter(|text| !text.is_empty());
        Ok(())
    }
}

impl Field for Option<Timestamp> {
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        read_text(json, "an RFC 3339 time", |text| {
            *self = text.parse().ok();
            self.is_some()
        })
    }
}

impl Field for i32 {
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        // proto3 JSON allows an integer in quotes.
        let number = match Value::deserialize(json)? {
            Value::Null => Some(0),
            Value::String(digits) => digits.parse().ok(),
            other => other.as_i64().and_then(|number| number.try_into().ok()),
        };
        *self = number
            .ok_or_else(|| de::Error::invalid_value(Unexpected::Other("value"), &"an int32"))?;
        Ok(())
    }
}

/// Gives a string to `accept` without copying it, unless it is `null` or `""`, which both mean
/// absent.
#[inline]
pub(crate) fn read_text<'de, D: Deserializer<'de>>(
    json: D,
    expected: &'static str,
    accept: impl FnOnce(&str) -> bool,
) -> Result<(), D::Error> {
    struct Text<F>(&'static str, F);

    impl<'de, F: FnOnce(&str) -> bool> Visitor<'de> for Text<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_none<E>(self) -> Result<(), E> {
            Ok(())
        }

        #[inline]
        fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
            json.deserialize_str(self)
        }

        #[inline]
        fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
            let Self(expected, accept) = self;
            if text.is_empty() || accept(text) {
                return Ok(());
            }
            Err(E::invalid_value(Unexpected::Other("text"), &expected))
        }
    }

    json.deserialize_option(Text(expected, accept))
}

pub(crate) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A hash of a value's JSON that is the same in every process and release. It guards against
/// mistakes, not attackers.
pub(crate) fn compute_fingerprint(value: &impl Serialize) -> String {
    let mut json = serde_json::to_value(value).unwrap_or_default();
    json.sort_all_objects();
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(json.to_string().as_bytes());
    format!("{:016x}", hasher.finish())
}
