//! Text that is usually short, kept without an allocation.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
};

use arrayvec::ArrayString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::proto_json::{Field, read_text};

/// Enough for a message id, which is usually 51 bytes, while a `Name` stays at 64 bytes.
const INLINE_BYTES: usize = 56;

/// A name or an email address in a response. It derefs to `str`, and compares equal to one.
///
/// A short name is stored inline, because allocations are much of the cost of decoding a page.
///
/// ```
/// let user = chatmcp::User::new().display_name("Dana Levi");
/// assert!(user.display_name == "Dana Levi" && user.display_name.starts_with("Dana"));
/// let owned: String = user.display_name.into();
/// ```
#[derive(Clone)]
pub struct Name(Storage);

#[derive(Clone)]
enum Storage {
    Inline(ArrayString<INLINE_BYTES>),
    Heap(Box<str>),
}

impl Name {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Storage::Inline(text) => text,
            Storage::Heap(text) => text,
        }
    }

    /// Replaces the text in place, which is cheaper than building a new `Name` and moving it here.
    #[inline]
    pub(crate) fn set(&mut self, text: &str) {
        match &mut self.0 {
            Storage::Inline(inline) if text.len() <= INLINE_BYTES => {
                inline.clear();
                inline.push_str(text);
            }
            storage => *storage = Storage::Heap(text.into()),
        }
    }
}

impl Default for Name {
    #[inline]
    fn default() -> Self {
        Self(Storage::Inline(ArrayString::new()))
    }
}

impl From<&str> for Name {
    #[inline]
    fn from(text: &str) -> Self {
        let mut name = Self::default();
        name.set(text);
        name
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Name {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().into()
    }
}

impl From<&Name> for String {
    fn from(name: &Name) -> Self {
        name.as_str().into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Name {
    fn eq(&self, other: &T) -> bool {
        self.as_str() == other.as_ref()
    }
}

/// Lets `str`, `&str` and `String` stand on the left of `==` with a type that has `as_str`.
macro_rules! strings_compare_with {
    ($name:ty) => {
        strings_compare_with!($name: str, &str, String);
    };
    ($name:ty: $($string:ty),*) => {$(
        impl PartialEq<$name> for $string {
            fn eq(&self, other: &$name) -> bool {
                self[..] == *other.as_str()
            }
        }
    )*};
}
pub(super) use strings_compare_with;

strings_compare_with!(Name);

impl Eq for Name {}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        String::deserialize(json).map(Self::from)
    }
}

impl Field for Name {
    #[inline]
    fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
        read_text(json, "a string", |text| {
            self.set(text);
            true
        })
    }
}
