//! The ways in which a user names a conversation.

use icu_normalizer::ComposingNormalizerBorrowed;

use super::{
    ConversationId, MessageId, NameKey, ThreadId, is_whitespace_or_invisible, parse_email,
};
use crate::error::{Error, Result};

#[derive(Clone, PartialEq)]
pub(crate) enum ConversationName {
    /// From an id or a link, of the conversation or of something in it.
    Id(ConversationId),
    /// The other user in a direct message.
    Email(String),
    Space(SpaceName),
}

#[derive(Clone, PartialEq)]
pub(crate) struct SpaceName(String);

impl ConversationName {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_matches(is_whitespace_or_invisible);
        if NameKey::new(text).is_empty() {
            return Err(Error::invalid("conversation", "must not be blank"));
        }

        if let Some(email) = parse_qualified_email(text) {
            return Ok(Self::Email(email.to_owned()));
        }
        if text.split([',', ';', '\n']).filter_map(parse_qualified_email).count() > 1 {
            return Err(Error::invalid(
                "conversation",
                "has several email addresses; expected one",
            ));
        }

        let parse_as_thread = || text.parse::<ThreadId>().ok()?.conversation();
        let parse_as_message = || text.parse::<MessageId>().ok()?.conversation();
        let is_meant_as_id =
            ["spaces/", "http://", "https://"].iter().any(|start| text.starts_with(start));
        match parse_as_thread().or_else(parse_as_message).map_or_else(|| text.parse(), Ok) {
            Ok(id) if text.contains('/') => Ok(Self::Id(id)),
            Err(error) if is_meant_as_id => Err(error),
            _ => Ok(Self::Space(SpaceName(text.to_owned()))),
        }
    }

    /// The error's message if no conversation has this name.
    pub fn describe_absence(&self) -> &'static str {
        match self {
            Self::Email(_) => {
                "there is no direct message with that user; create_conversation starts one"
            }
            _ => "no space has that name",
        }
    }
}

/// Parses an email address whose domain has a dot, because `ops@scale` could be a space's name.
fn parse_qualified_email(text: &str) -> Option<&str> {
    parse_email(text)
        .filter(|email| email.rsplit_once('@').is_some_and(|(_, domain)| domain.contains('.')))
}

impl SpaceName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name as a bare conversation id, if it looks like one of Chat's ids and not like a word.
    pub fn as_bare_id(&self) -> Option<ConversationId> {
        let text = self.as_str();
        // Names rarely hold the runs of `A` that ids do, or have an id's length and a digit.
        let has_id_length = text.len() == 11;
        let is_key = text.contains("AAA")
            || (has_id_length && (text.starts_with("AA") || text.contains(char::is_numeric)));
        text.parse().ok().filter(|_| is_key)
    }

    /// Whether the name has one usual spelling: ASCII, with no quotes and single spaces.
    pub fn is_plain(&self) -> bool {
        let is_plain_char = |c: char| (c == ' ' || c.is_ascii_graphic()) && !"'\"".contains(c);
        self.0.chars().all(is_plain_char) && !self.0.contains("  ")
    }

    /// The text to send as `spaceNameQuery`. The server matches it literally, so for a name with
    /// several spellings it is only the longest word.
    pub fn build_query(&self) -> String {
        if self.is_plain() {
            return self.0.clone();
        }
        let name = ComposingNormalizerBorrowed::new_nfc().normalize(&self.0);
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.max_by_key(|word| word.len()).unwrap_or(&name).to_owned()
    }
}
