//! Chat's tags: `chat-user`, `chat-emoji` and `chat-citation`.

use pulldown_cmark::{Event, Parser};

use super::parts::Mention;
use crate::model::UserId;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    User,
    Emoji,
    Citation,
}

/// One opening, closing or self-closing tag.
pub(super) struct ChatTag<'a> {
    pub kind: Kind,
    pub is_closing: bool,
    pub is_self_closing: bool,
    attributes: &'a str,
}

impl<'a> ChatTag<'a> {
    /// Reads a tag that the Markdown parser has already found to be well formed.
    pub fn parse(html: &'a str) -> Option<Self> {
        let inside = html.strip_prefix('<')?.strip_suffix('>')?;
        let (is_closing, is_self_closing) = (inside.starts_with('/'), inside.ends_with('/'));
        let inside = inside.trim_matches('/');
        let (name, attributes) = inside.split_once(char::is_whitespace).unwrap_or((inside, ""));
        let kind = match name {
            "chat-user" => Kind::User,
            "chat-emoji" => Kind::Emoji,
            "chat-citation" => Kind::Citation,
            _ => return None,
        };
        Some(Self { kind, is_closing, is_self_closing, attributes })
    }

    /// The mention and how it is shown. `None` if the tag names nobody.
    pub fn parse_mention(&self) -> Option<(Mention, String)> {
        let email = self.get_attribute("data-email").filter(|email| email.contains('@'));
        let id = self.get_attribute("data-user");
        let user = id.or_else(|| Some(format!("users/{}", email.as_ref()?)));
        let name = self.get_attribute("data-display-name");
        let mention = Mention {
            user: user.map(|user| user.parse().unwrap_or_else(|_| UserId::unchecked(&user))),
            name: name.map(|name| name.trim_start_matches('@').to_owned()),
        };
        let shown = format_mention(&mention, email.as_deref())?;
        Some((mention, shown))
    }

    /// The emoji as `:name:`, or with its id for a name. `None` if the tag has neither.
    pub fn parse_emoji(&self) -> Option<String> {
        let name = self
            .get_attribute("data-emoji-name")
            .or_else(|| self.get_attribute("data-custom-emoji"))?;
        Some(format!(":{}:", name.trim_matches(':')))
    }

    /// An attribute's value, on one line. `None` if it is absent or blank.
    pub fn get_attribute(&self, name: &str) -> Option<String> {
        let mut rest = self.attributes;
        loop {
            let (names, after) = rest.split_once('=')?;
            let after = after.trim_start();
            let value;
            (value, rest) = match after.chars().next()? {
                quote @ ('"' | '\'') => after[1..].split_once(quote)?,
                _ => after.split_once(char::is_whitespace).unwrap_or((after, "")),
            };
            // Attributes with no value may come before the one that has this value.
            if names.split_whitespace().next_back() == Some(name) {
                let value = decode_entities(value);
                let words: Vec<_> = value.split_ascii_whitespace().collect();
                return (!words.is_empty()).then(|| words.join(" "));
            }
        }
    }
}

/// `@` and the name, else the email address, else the id.
pub(super) fn format_mention(mention: &Mention, email: Option<&str>) -> Option<String> {
    let user = mention.user.as_ref().map(|user| match user.as_str().strip_prefix("users/") {
        Some(key) if mention.is_everyone() || key.contains('@') => key,
        _ => user.as_str(),
    });
    Some(format!("@{}", mention.name.as_deref().or(email).or(user)?))
}

/// Decodes HTML entities such as `&amp;`. It uses the Markdown parser, which has the table of their
/// names.
fn decode_entities(value: &str) -> String {
    let mut decoded = String::with_capacity(value.len());
    for part in value.split_inclusive(';') {
        let (text, entity) = part.split_at(part.rfind('&').unwrap_or(part.len()));
        decoded.push_str(text);
        let name = entity.strip_prefix('&').and_then(|rest| rest.strip_suffix(';'));
        if name.is_some_and(|name| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'#')) {
            decoded.extend(Parser::new(entity).filter_map(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            }));
        } else {
            decoded.push_str(entity);
        }
    }
    decoded
}
