//! Decides which names are safe to print.
//!
//! A key in a response can be an id, an email or a user's name, and its spelling does not show
//! which. So a key is printed only if the server's public schemas declare it, or if it is made of
//! words from a fixed list.

use std::collections::HashSet;

use chatmcp::ToolInfo;
use serde_json::Value;

pub const WITHHELD: &str = "*";

const ALLOWED_WORDS: &str = "\
    access active affiliation annotation app at attachment avatar body bot by card citation code \
    content conversation count create created creator custom data delete deleted description \
    detail display domain drive edited email emoji error external fake file filename follow \
    followed format formatted forwarded group has history id info invite invited is join joined \
    kind label last link manager member membership mention message metadata mime mute muted name \
    next notification omitted owner page parent photo pinned plaintext quote quoted reaction read \
    reason reply resource result role sender setting size source space state status summaries \
    summary text thread threaded time timestamp title token total type unread update updated uri \
    url user value";

pub struct Names {
    declared: HashSet<String>,
}

impl Names {
    pub fn new(tools: &[ToolInfo]) -> Self {
        let mut declared = HashSet::new();
        let schemas = tools.iter().flat_map(|tool| [&tool.input_schema, &tool.output_schema]);
        let mut pending = Vec::from_iter(schemas.flatten());
        while let Some(schema) = pending.pop() {
            let properties = schema["properties"].as_object();
            declared.extend(properties.into_iter().flat_map(|fields| fields.keys().cloned()));
            match schema {
                Value::Object(fields) => pending.extend(fields.values()),
                Value::Array(items) => pending.extend(items),
                _ => {}
            }
        }
        Self { declared }
    }

    /// A key from a response, or its placeholder.
    pub fn redact_key<'a>(&self, key: &'a str) -> &'a str {
        if self.declared.contains(key) || has_only_allowed_words(key) {
            sanitize_name(key)
        } else {
            WITHHELD
        }
    }
}

/// A name from `tools/list`. That list is public, so this only keeps the Markdown intact.
pub fn sanitize_name(name: &str) -> &str {
    let is_identifier = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_identifier && (1..=100).contains(&name.len()) { name } else { WITHHELD }
}

fn has_only_allowed_words(key: &str) -> bool {
    let mut snake_case = String::new();
    for c in key.chars() {
        if c.is_ascii_uppercase() {
            snake_case.push('_');
        }
        snake_case.push(c.to_ascii_lowercase());
    }
    snake_case.split('_').all(|word| {
        ALLOWED_WORDS.split(' ').any(|known| word == known || word.strip_suffix('s') == Some(known))
    })
}
