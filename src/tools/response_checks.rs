//! Checks that apply to the responses of several tools.

use serde_json::{Map, Value};

use crate::{
    error::{Error, Result},
    model::Membership,
};

/// Rejects a response that holds `error` or `result` instead of data. Every field of a response is
/// optional, so such a response would otherwise decode as an empty success.
pub(super) fn check_no_embedded_error(has_data: bool, unknown: &Map<String, Value>) -> Result<()> {
    let is_filled = |key: &&str| !has_data && unknown.get(*key).is_some_and(is_non_default);
    match ["error", "result"].into_iter().find(is_filled) {
        Some(key) => {
            Err(Error::protocol(format!("the response holds `{key}` instead of the tool's data"))
                .with_hint("`Client::call_tool` shows the response's JSON."))
        }
        None => Ok(()),
    }
}

pub(super) fn check_membership(membership: &Membership) -> Result<()> {
    let has_data = membership.member.is_some() || membership.group_id.is_some();
    check_no_embedded_error(has_data, &membership.extra)
}

/// Whether `value` differs from its proto3 default: `null`, `false`, zero or empty.
pub(super) fn is_non_default(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(count) => count.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
