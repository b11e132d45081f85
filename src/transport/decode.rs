//! Turns one JSON-RPC message into a result or an error.
//!
//! A successful `structuredContent` is decoded into its type in one pass. Anything else takes a
//! second, slower pass.

use memchr::memmem;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::density::check_density;
use crate::error::{
    AttemptError::{self, *},
    ServiceError,
    redact::sanitize_line,
};

type Result<T> = std::result::Result<T, AttemptError>;

/// Where a result holds its data.
pub(crate) enum ResultFormat<R> {
    /// In `structuredContent`, else as JSON in a text block, else as prose that `from_prose` may
    /// take.
    ToolResult { from_prose: fn(Value) -> Option<R> },
    /// The result is the data.
    Bare,
}

pub(crate) enum Outcome<R> {
    Complete(R),
    InputRequired { requests: Option<Value>, state: Option<String> },
}

#[derive(Deserialize)]
struct Envelope<Body> {
    id: Option<Value>,
    method: Option<serde::de::IgnoredAny>,
    result: Option<Body>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    /// Left undecoded until the other fields show a success, because an error's data need not fit
    /// the type.
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    #[serde(default)]
    content: Value,
    is_error: Option<bool>,
    result_type: Option<String>,
    input_requests: Option<Value>,
    request_state: Option<String>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

/// A [`ToolResult`] whose text is skipped. Keeping it as a `RawValue` would scan it twice.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StructuredResult<R> {
    structured_content: Option<R>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

/// Decodes the response to the request with this `id`.
pub(super) struct Decoder<'a, R> {
    pub id: u64,
    pub format: &'a ResultFormat<R>,
    pub max_body_bytes: usize,
}

impl<R: DeserializeOwned> Decoder<'_, R> {
    /// Returns `None` for a message that is not the response, such as a notification.
    pub fn decode_message(&self, text: &str) -> Result<Option<Outcome<R>>> {
        // The search saves a wasted pass over a result that has its data only as text.
        if memmem::find(text.as_bytes(), b"structuredContent").is_some()
            && let Ok(envelope) = serde_json::from_str::<Envelope<StructuredResult<R>>>(text)
            && let Some(result) = envelope.into_result(self.id)?
            && let (ResultFormat::ToolResult { .. }, Some(data)) =
                (self.format, result.structured_content)
            && result.is_error != Some(true)
            && matches!(result.result_type.as_deref(), None | Some("complete"))
        {
            return Ok(Some(Outcome::Complete(data)));
        }
        let envelope = serde_json::from_str::<Envelope<ToolResult<'_>>>(text);
        let envelope = envelope.map_err(|error| convert_envelope_error(text, &error))?;
        envelope.into_result(self.id)?.map(|result| self.decode_result(result, text)).transpose()
    }

    fn decode_result(&self, result: ToolResult<'_>, text: &str) -> Result<Outcome<R>> {
        let ToolResult { content, input_requests: requests, request_state: state, .. } = result;
        if result.is_error == Some(true) {
            return Err(ServiceError::from_tool_result(&content, &result.meta).into());
        }
        match result.result_type.as_deref() {
            None | Some("complete") => {}
            Some("input_required") => return Ok(Outcome::InputRequired { requests, state }),
            Some(other) => return Err(UnknownResultType(other.to_owned())),
        }
        let data = match (self.format, result.structured_content) {
            (ResultFormat::Bare, _) => decode_json::<Envelope<R>>(text)?.result,
            (_, Some(data)) => Some(decode_json(data.get())?),
            (ResultFormat::ToolResult { from_prose }, None) => {
                self.decode_content(content, *from_prose)?
            }
        };
        data.map(Outcome::Complete).ok_or(MissingData)
    }

    fn decode_content(
        &self,
        content: Value,
        from_prose: fn(Value) -> Option<R>,
    ) -> Result<Option<R>> {
        let blocks = content.as_array().map_or(&[][..], Vec::as_slice);
        let texts = || blocks.iter().filter_map(|block| block["text"].as_str());
        let objects = || texts().filter(|text| text.trim_start().starts_with('{'));
        let count = objects().count();
        // The enclosing response is in memory too, so the inner JSON gets only half the limit.
        let limit = self.max_body_bytes / 2;
        let decode = |text| check_density(text, limit).and_then(|()| decode_json(text));
        let data = if count == 1 { objects().next().map(decode) } else { None };
        if blocks.len() == 1 && matches!(data, Some(Ok(_) | Err(TooManyValues { .. }))) {
            return data.transpose();
        }
        // A caller that takes prose gets every block. Any other needs exactly one that is JSON.
        let is_prose = texts().count() == blocks.len() && (count == 0 || blocks.len() == 1);
        let prose = if is_prose { texts().collect::<Vec<_>>().join("\n").into() } else { content };
        match from_prose(prose) {
            Some(data) => Ok(Some(data)),
            None if count > 1 => Err(Malformed("the result's data is in several text blocks")),
            None => data.transpose(),
        }
    }
}

impl<Body> Envelope<Body> {
    fn into_result(self, id: u64) -> Result<Option<Body>> {
        let is_request_id = |value: Value| {
            value == id || value.as_str().is_some_and(|value| value == id.to_string())
        };
        match (self.error, self.result) {
            (Some(error), _) => Err(ServiceError::from_object(&error).into()),
            (None, Some(result)) if self.id.is_some_and(is_request_id) => Ok(Some(result)),
            (None, Some(_)) => Err(Malformed("the response's id is not the request's")),
            (None, None) if self.method.is_some() => Ok(None),
            (None, None) => Err(Malformed("the response has neither a result nor an error")),
        }
    }
}

/// Decodes JSON. An error names the field but never quotes the value, which serde's own message
/// would.
fn decode_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let located = serde_path_to_error::deserialize::<_, T>(&mut deserializer);
        let path = located.err().map(|located| located.path().to_string()).unwrap_or_default();
        Decode { subject: format!("`{}`", sanitize_line(&path)), problem: describe_error(&error) }
    })
}

fn convert_envelope_error(text: &str, error: &serde_json::Error) -> AttemptError {
    if error.is_eof() {
        TruncatedBody
    } else if text.trim_start().starts_with('<') {
        HtmlResponse
    } else {
        Decode { subject: "the JSON-RPC response".to_owned(), problem: describe_error(error) }
    }
}

fn describe_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(text, _)| text);
    match text.rsplit_once(", expected ") {
        _ if text == "recursion limit exceeded" => "it is nested too deeply".to_owned(),
        _ if !error.is_data() || text.starts_with("missing field") => text.to_owned(),
        Some((found, expected)) if found.starts_with("invalid ") => format!("expected {expected}"),
        _ => "the value is not valid there".to_owned(),
    }
}
