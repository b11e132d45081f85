//! Describes JSON by its field names and types, and never by its values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    model::{self, Field},
    names::Names,
};

/// Keeps the report short enough to paste.
const MAX_PATHS: usize = 60;

/// The types that were seen at each path.
pub struct Shape<'a> {
    names: &'a Names,
    paths: BTreeMap<String, BTreeSet<&'static str>>,
}

impl<'a> Shape<'a> {
    /// Every field of these values.
    pub fn from_values<'v>(values: impl IntoIterator<Item = &'v Value>, names: &'a Names) -> Self {
        let mut shape = Self { names, paths: BTreeMap::new() };
        values.into_iter().for_each(|value| shape.add_value("", value));
        shape
    }

    /// The fields of these responses that the crate does not model.
    pub fn from_unknown_fields(responses: &[(&str, Value)], names: &'a Names) -> Self {
        let mut shape = Self { names, paths: BTreeMap::new() };
        for (tool, response) in responses {
            shape.add_unknown(tool, model::get_output_fields(tool).unwrap_or_default(), response);
        }
        shape
    }

    fn add_value(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_value(&format!("{path}[]"), item));
                "array"
            }
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(key, value)| self.add_value(&self.join_path(path, key), value));
                "object"
            }
        };
        if !(path.is_empty() && value.is_object()) {
            self.paths.entry(path.to_owned()).or_default().insert(kind);
        }
    }

    fn add_unknown(&mut self, path: &str, modelled: &[Field], value: &Value) {
        for item in value.as_array().into_iter().flatten() {
            self.add_unknown(&format!("{path}[]"), modelled, item);
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            match modelled.iter().find(|field| field.0 == key) {
                None => self.add_value(&self.join_path(path, key), value),
                Some(Field(_, [])) => {}
                Some(Field(name, inner)) => {
                    self.add_unknown(&format!("{path}.{name}"), inner, value)
                }
            }
        }
    }

    fn join_path(&self, path: &str, key: &str) -> String {
        let key = self.names.redact_key(key);
        if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
    }

    /// A count, and then a nested Markdown list.
    pub fn describe_fields(&self) -> String {
        let mut text = format!("fields seen: {}", self.paths.len());
        for (path, kinds) in self.paths.iter().take(MAX_PATHS) {
            let path = if path.is_empty() { "(itself)" } else { path };
            text += &format!("\n  - `{path}`: {}", Vec::from_iter(kinds.clone()).join(" or "));
        }
        if self.paths.len() > MAX_PATHS {
            text += &format!("\n  - and {} more", self.paths.len() - MAX_PATHS);
        }
        text
    }
}
