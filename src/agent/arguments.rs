//! Gives a model's arguments their declared types. No I/O.
//!
//! The result is flat: the fields of `searchParameters` are beside the other arguments. Ids and
//! names stay text, which `parsed_call` reads.

use serde_json::{Map, Value};

use super::{quoting::format_label, time::TimeParser};
use crate::{
    error::{Error, Result},
    model::is_whitespace_or_invisible,
    tools::declaration::{Argument, Declaration, Kind},
};

pub(super) type Arguments = Map<String, Value>;

pub(super) const PAGE_SIZE: &str = "pageSize";
pub(super) const PAGE_TOKEN: &str = "pageToken";
const UNSET_WORDS: [&str; 6] = ["null", "none", "nil", "undefined", "n/a", "unset"];

/// A tool's arguments, with an object replaced by its fields.
pub(super) fn list_flat_arguments(tool: &Declaration) -> Vec<Argument> {
    let flatten = |argument: &'static Argument| match argument.kind {
        Kind::Object(fields) => fields,
        _ => std::slice::from_ref(argument),
    };
    tool.arguments.iter().flat_map(flatten).copied().collect()
}

/// Moves the fields of a nested object to the top level, and drops what is unset.
pub(super) fn flatten_arguments(tool: &Declaration, given: &Value) -> Result<Arguments> {
    let mut arguments = parse_object("arguments", given)?;
    for object in tool.arguments.iter().filter(|it| matches!(it.kind, Kind::Object(_))) {
        let nested = arguments.remove(object.name).unwrap_or_default();
        for (name, value) in parse_object(object.name, &nested)? {
            if *arguments.entry(&name).or_insert(value.clone()) != value {
                let problem = format!("has another value in {}; give it once", object.name);
                return Err(Error::invalid(&format_label(&name), problem));
            }
        }
    }
    Ok(arguments)
}

/// Removes `pageToken`. It is read first, because it fixes the meaning of relative times.
pub(super) fn take_page_token(tool: &Declaration, arguments: &mut Arguments) -> Option<String> {
    tool.arguments.iter().find(|argument| argument.name == PAGE_TOKEN)?;
    let token = arguments.remove(PAGE_TOKEN).filter(|token| !is_unset_word(token))?;
    Some(token.as_str().map_or_else(|| token.to_string(), str::to_owned))
}

/// Converts each field to its declared type. It does not check that required fields are present.
pub(super) fn normalize_fields(
    declared: &[Argument],
    given: &Arguments,
    times: &TimeParser,
) -> Result<Arguments> {
    let mut fields = Arguments::new();
    for (name, value) in given {
        let Some(argument) = declared.iter().find(|argument| argument.name == name) else {
            let listed = declared.iter().filter(|argument| argument.is_listed);
            let names = Vec::from_iter(listed.map(|argument| argument.name)).join(", ");
            let problem = format!("is not an argument; use {names}");
            return Err(Error::invalid(&format_label(name), problem));
        };
        if let Some(value) = normalize_value(name, argument.kind, value, times)? {
            fields.insert(name.clone(), value);
        }
    }
    Ok(fields)
}

/// Returns `None` for a value that means "unset".
fn normalize_value(
    name: &str,
    kind: Kind,
    given: &Value,
    times: &TimeParser,
) -> Result<Option<Value>> {
    // "none" can be a keyword, and as an enum value it is more likely a guess at `OFF`.
    let takes_words = matches!(kind, Kind::Text | Kind::List(_) | Kind::Choice(_));
    if is_blank(given) || (is_unset_word(given) && !takes_words) {
        return Ok(None);
    }

    let scalar_text = match given {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) if matches!(kind, Kind::Flag) => Some(flag.to_string()),
        _ => None,
    };
    let value = match (
        kind,
        scalar_text.as_deref().map(|text| text.trim_matches(is_whitespace_or_invisible)),
    ) {
        (Kind::List(item), _) => return normalize_list(name, *item, given, times),
        (Kind::Object(fields), _) => {
            Some(normalize_fields(fields, &parse_object(name, given)?, times)?.into())
        }
        (Kind::Json, _) => Some(decode_json_text(given)).filter(Value::is_object),
        (_, None) => None,
        (Kind::Text, _) => scalar_text.clone().map(Value::from),
        (Kind::Conversation | Kind::Thread | Kind::Message | Kind::User, Some(text)) => {
            Some(text.into())
        }
        (Kind::Flag, Some(text)) => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        (Kind::Time, Some(text)) => times.parse(text).map(|time| time.to_string().into()),
        (Kind::Count(max), Some(text)) => match text.parse::<f64>() {
            Ok(0.0) => return Ok(None),
            Ok(count) if count.fract() == 0.0 && (1.0..=max.into()).contains(&count) => {
                Some((count as u32).into())
            }
            _ => None,
        },
        (Kind::Choice(_), Some("null")) => return Ok(None),
        (Kind::Choice(names), Some(text)) => {
            match names.iter().find(|name| name.eq_ignore_ascii_case(text)) {
                Some(name) if name.ends_with("_UNSPECIFIED") => return Ok(None),
                name => name.map(|&name| name.into()),
            }
        }
    };
    value.map(Some).ok_or_else(|| build_type_error(name, kind))
}

fn normalize_list(
    name: &str,
    item_kind: Kind,
    given: &Value,
    times: &TimeParser,
) -> Result<Option<Value>> {
    let given_items = match decode_json_text(given) {
        Value::Array(items) => items,
        _ => vec![given.clone()],
    };
    let mut items = Vec::new();
    for item in &given_items {
        items.extend(normalize_value(name, item_kind, item, times)?);
    }
    Ok((!items.is_empty()).then(|| items.into()))
}

/// Returns the object's fields that are not blank.
fn parse_object(name: &str, given: &Value) -> Result<Arguments> {
    match decode_json_text(given) {
        Value::Object(mut fields) => {
            fields.retain(|_, value| !is_blank(value));
            Ok(fields)
        }
        _ if is_blank(given) || is_unset_word(given) => Ok(Arguments::new()),
        _ => Err(build_type_error(name, Kind::Json)),
    }
}

/// Hosts and models sometimes send an object or a list as JSON text.
fn decode_json_text(given: &Value) -> Value {
    let decoded = given.as_str().and_then(|text| serde_json::from_str(text).ok());
    decoded.unwrap_or_else(|| given.clone())
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim_matches(is_whitespace_or_invisible).is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

fn is_unset_word(value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default().trim();
    UNSET_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn build_type_error(name: &str, kind: Kind) -> Error {
    Error::invalid(name, format!("takes {}", describe_kind(kind)))
}

pub(super) fn describe_kind(kind: Kind) -> String {
    let text = match kind {
        Kind::Text => "text",
        Kind::Flag => "true or false",
        Kind::Time => "a date or a time, such as 2026-12-01, 2026-12-01T14:30, yesterday or 3d ago",
        Kind::Conversation => {
            "`spaces/ID`, a link to Chat, a space's whole name, or a person's email address"
        }
        Kind::Thread => {
            "`spaces/ID/threads/ID`, a link to the thread, or the id after `thread` beside its one conversation"
        }
        Kind::Message => {
            "`https://chat.google.com/room/SPACE/THREAD/KEY` or `spaces/ID/messages/ID`"
        }
        Kind::User => "one email address",
        Kind::Object(_) | Kind::Json => "a JSON object",
        Kind::Count(max) => return format!("a whole number from 1 to {max}"),
        Kind::Choice(names) => return format!("one of {}", names.join(", ")),
        Kind::List(item) => return format!("a list, each {}", describe_kind(*item)),
    };
    text.to_owned()
}

/// The items of a list, or else the value itself.
pub(super) fn list_values(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The kind of each of [`list_values`].
pub(super) fn get_item_kind(kind: Kind) -> Kind {
    if let Kind::List(item) = kind { *item } else { kind }
}
