//! Finds whether a tool's page tokens look like positions or offsets. It prints no token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::reader::{ReadError, Reader, Verdict, get_items, parse_time};

/// Small enough that the item count after two pages is one digit.
const PAGE_SIZE: u8 = 3;
/// A shorter id could appear in a token by chance.
const MIN_ID_BYTES: usize = 6;

/// A full page of messages that is not the last.
struct Page {
    first_message: Value,
    last_message: Value,
    token: String,
}

/// Makes at most three reads of `tool`, which lists messages.
pub async fn classify_tokens(reader: &mut Reader, tool: &'static str, query: Value) -> Verdict {
    const TOO_SHORT: &str = "could not tell: the list did not give two full pages with tokens";
    let Some(first) = read_page(reader, tool, &query, None).await? else {
        return Ok(TOO_SHORT.to_owned());
    };
    let Some(second) = read_page(reader, tool, &query, Some(&first.token)).await? else {
        return Ok(TOO_SHORT.to_owned());
    };

    if first.token == second.token {
        return Ok("could not tell: two pages had the same token".to_owned());
    }
    if contains_position(&first, &second) {
        return Ok(
            "like a position: a token holds the id or time of a message at the page boundary"
                .to_owned(),
        );
    }
    if contains_item_count(&first, &second) {
        return Ok("like an offset: each token holds the number of items so far".to_owned());
    }

    if let Some(query) = narrow_query(query, &first)
        && let Some(other) = read_page(reader, tool, &query, None).await?
        && other.token == first.token
        && other.last_message != first.last_message
    {
        return Ok("like an offset: two queries have the same token at the same depth".to_owned());
    }
    Ok("could not tell: the tokens are opaque".to_owned())
}

async fn read_page(
    reader: &mut Reader,
    tool: &'static str,
    query: &Value,
    token: Option<&str>,
) -> Result<Option<Page>, ReadError> {
    let mut arguments = query.clone();
    arguments["pageSize"] = PAGE_SIZE.into();
    if let Some(token) = token {
        arguments["pageToken"] = token.into();
    }
    let response = reader.call_tool(tool, arguments).await?;
    let token = response["nextPageToken"].as_str().unwrap_or_default().to_owned();
    let messages = get_items(&response, "messages");
    if token.is_empty() || messages.len() != usize::from(PAGE_SIZE) {
        return Ok(None);
    }
    let last_message = messages[messages.len() - 1].clone();
    Ok(Some(Page { first_message: messages[0].clone(), last_message, token }))
}

/// Returns a query whose first page ends at another message than `page` does.
fn narrow_query(mut query: Value, page: &Page) -> Option<Value> {
    let end_time = parse_time(&page.last_message["createTime"])?.to_string();
    match query.get_mut("searchParameters") {
        Some(filters) => filters["endTime"] = end_time.into(),
        None => query["endTime"] = end_time.into(),
    }
    Some(query)
}

/// A value that both tokens hold, such as the time of a snapshot, is not a position.
fn contains_position(first: &Page, second: &Page) -> bool {
    let contains = |page: &Page, value: &[u8]| {
        let decodings = list_decodings(&page.token);
        decodings.iter().any(|bytes| bytes.windows(value.len()).any(|window| window == value))
    };
    let mut values = [&first.last_message, &second.first_message].into_iter().flat_map(list_keys);
    values.any(|value| contains(first, &value) && !contains(second, &value))
}

/// Whether the tokens first differ in a number that goes from one page's size to two pages'.
fn contains_item_count(first: &Page, second: &Page) -> bool {
    // An id that equals the count would fit either kind.
    if get_message_key(&first.last_message) == PAGE_SIZE.to_string() {
        return false;
    }
    let mut pairs = list_decodings(&first.token).into_iter().zip(list_decodings(&second.token));
    pairs.any(|(one, other)| {
        let Some(index) = one.iter().zip(&other).position(|(a, b)| a != b) else { return false };
        let counts = (one[index], other[index]);
        let is_in_word = one[..index].last().is_some_and(u8::is_ascii_alphanumeric)
            || one.get(index + 1).is_some_and(u8::is_ascii_alphanumeric);
        let is_binary =
            counts == (PAGE_SIZE, 2 * PAGE_SIZE) && one[index + 1..] == other[index + 1..];
        is_binary || (counts == (b'0' + PAGE_SIZE, b'0' + 2 * PAGE_SIZE) && !is_in_word)
    })
}

/// Returns the token's own bytes and, if it is base64 in either alphabet, its content.
fn list_decodings(token: &str) -> [Vec<u8>; 2] {
    let url_safe = token.trim_end_matches('=').replace('+', "-").replace('/', "_");
    [token.into(), BASE64_URL_SAFE_NO_PAD.decode(url_safe).unwrap_or_default()]
}

/// Returns the forms in which a token could hold a message's id or time.
fn list_keys(message: &Value) -> Vec<Vec<u8>> {
    let mut keys = Vec::new();
    for id in [message["messageId"].as_str().unwrap_or_default(), get_message_key(message)] {
        if id.len() >= MIN_ID_BYTES {
            keys.push(id.into());
        }
    }
    if let Some(time) = parse_time(&message["createTime"]) {
        keys.push(time.to_string().trim_end_matches('Z').into());
        for number in [time.as_second(), time.as_millisecond(), time.as_microsecond()] {
            keys.extend([number.to_string().into(), encode_varint(number.unsigned_abs())]);
        }
    }
    keys
}

/// Returns the `M` of `spaces/S/messages/T.M`.
fn get_message_key(message: &Value) -> &str {
    message["messageId"].as_str().and_then(|id| id.rsplit(['/', '.']).next()).unwrap_or_default()
}

/// Encodes a number as Protocol Buffers does.
fn encode_varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
