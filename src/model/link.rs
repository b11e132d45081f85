//! Parses web URLs, and the links that users copy from Chat.

use url::Url;

/// The keys in a link: the `S`, `T` and `M` of `spaces/S/messages/T.M`.
pub(super) struct ChatLink {
    pub space: String,
    pub thread: Option<String>,
    pub message: Option<String>,
}

impl ChatLink {
    /// Also takes a link in `<…>`, or without its `https://`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or(text);
        // A second link could pass for part of the first one's query.
        if text.contains(char::is_whitespace) || text.matches(".google.com/").count() > 1 {
            return None;
        }

        let lacks_scheme =
            text.starts_with("chat.google.com/") || text.starts_with("mail.google.com/");
        let url = if lacks_scheme {
            parse_web_url(&format!("https://{text}"))
        } else {
            parse_web_url(text)
        }?;
        let route = match url.host_str()? {
            "chat.google.com" => url.path(),
            "mail.google.com" => url.fragment()?.split('?').next()?,
            _ => return None,
        };

        let segments: Vec<_> = route.split('/').filter(|segment| !segment.is_empty()).collect();
        let segments = match segments.as_slice() {
            ["u", _account, rest @ ..] => rest,
            all => all,
        };
        let (["room" | "dm", keys @ ..]
        | ["app", "chat", keys @ ..]
        | ["chat", "space" | "dm", keys @ ..]) = segments
        else {
            return None;
        };
        let (space, thread, message) = match *keys {
            [space] => (space, None, None),
            [_, "topic"] | [_, "threads" | "messages", ..] => return None,
            [space, "topic", thread] | [space, thread] => (space, Some(thread), None),
            [space, thread, message] => (space, Some(thread), Some(message)),
            _ => return None,
        };

        keys.iter().all(|key| is_key(key)).then(|| Self {
            space: space.to_owned(),
            thread: thread.map(str::to_owned),
            message: message.map(str::to_owned),
        })
    }
}

/// Whether `text` is made of ASCII letters, digits, `-` and `_`, and so needs no escape in a link
/// or a tag.
pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
}

/// Parses an `http` or `https` URL.
pub(crate) fn parse_web_url(text: &str) -> Option<Url> {
    // The URL parser deletes tabs and newlines, which would join two lines into one URL.
    if text.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
