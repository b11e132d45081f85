//! A request as stored data.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::Tool;
use crate::version::Version;

/// A request to store, such as one that waits for an approval.
///
/// A request's own JSON is what goes to Google, and does not deserialise if it has an
/// `extra_argument`, because a stray key is usually a mistake. This form is versioned, and keeps
/// those arguments.
///
/// ```
/// use chatmcp::{SavedRequest, SearchMessagesRequest, SearchParameters, serde_json};
///
/// let request = SearchMessagesRequest::new(SearchParameters::new().extra_argument("hasAttachment", true));
/// let stored = serde_json::to_string(&SavedRequest::new(request.clone()))?;
/// let saved: SavedRequest<SearchMessagesRequest> = serde_json::from_str(&stored)?;
/// assert_eq!(saved.request, request);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SavedRequest<T> {
    /// The request.
    pub request: T,
}

impl<T> SavedRequest<T> {
    /// Wraps a request for storing.
    pub fn new(request: T) -> Self {
        Self { request }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: Version<1>,
    query: SavedQuery,
}

impl<T: Tool + Clone> Serialize for SavedRequest<T> {
    fn serialize<S: Serializer>(&self, format: S) -> Result<S::Ok, S::Error> {
        Stored { version: Version, query: SavedQuery::save(&self.request)? }.serialize(format)
    }
}

impl<'de, T: Tool + DeserializeOwned> Deserialize<'de> for SavedRequest<T> {
    fn deserialize<D: Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
        Stored::deserialize(format)?.query.restore().map(Self::new)
    }
}

/// A stored request. Its extra arguments are kept separately, because the request's `Deserialize`
/// rejects them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedQuery {
    pub tool: String,
    arguments: Value,
    extra_arguments: Vec<Map<String, Value>>,
}

impl SavedQuery {
    pub fn save<T: Tool + Clone, E: serde::ser::Error>(request: &T) -> Result<Self, E> {
        let mut request = request.clone();
        let extra_arguments =
            request.extra_arguments_mut().into_iter().map(std::mem::take).collect();
        let arguments = serde_json::to_value(&request).map_err(E::custom)?;
        Ok(Self { tool: request.name().to_owned(), arguments, extra_arguments })
    }

    pub fn restore<T: Tool + DeserializeOwned, E: serde::de::Error>(self) -> Result<T, E> {
        let build_mismatch_error =
            |detail| E::custom(format!("this was saved from `{}`{detail}", self.tool));
        let mut request = T::deserialize(&self.arguments)
            .map_err(|error| build_mismatch_error(format!(": {error}")))?;
        if request.name() != self.tool {
            return Err(build_mismatch_error(format!(", not from `{}`", request.name())));
        }
        for (destination, extra) in
            request.extra_arguments_mut().into_iter().zip(self.extra_arguments)
        {
            *destination = extra;
        }
        Ok(request)
    }
}
