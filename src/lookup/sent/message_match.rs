//! Whether a listed message has the content that was sent. No I/O.
//!
//! The server rewrites a body: it wraps and escapes text, and adds an id and a name to a mention.

use std::collections::HashSet;

use crate::model::{ChatMessage, Link, User, UserId, collapse_whitespace, is_email};

/// Replaces a tag in masked text.
const PLACEHOLDER: char = '\u{fffc}';
const MENTION_TAGS: [&str; 2] = ["<chat-user ", "<users/"];
/// Tags whose text after the server's rewriting cannot be predicted.
const REWRITTEN_TAGS: [&str; 3] = ["<chat-user ", "<users/", "<chat-emoji data-custom-emoji"];

/// In descending order of similarity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    Same,
    Unknown,
    Different,
}

/// Compares all but whom the mentions name.
pub(super) fn compare_text(sent: &ChatMessage, listed: &ChatMessage) -> Match {
    if mask_tags(sent, &MENTION_TAGS) == mask_tags(listed, &MENTION_TAGS) {
        return compare_links(&sent.links(), &listed.links());
    }
    // A mention of an unknown email address, for one, is posted as literal text.
    let pattern = mask_tags(sent, &REWRITTEN_TAGS);
    let text = mask_tags(listed, &[]);
    if matches_pattern(&pattern, &text) { Match::Unknown } else { Match::Different }
}

fn compare_links(sent: &[Link], listed: &[Link]) -> Match {
    if sent.len() != listed.len() {
        return Match::Unknown;
    }
    let results = sent.iter().zip(listed).map(|(one, other)| compare_urls(&one.url, &other.url));
    results.max().unwrap_or(Match::Same)
}

/// The server may encode a URL or wrap it in a redirect. Both keep its letters and digits in order.
fn compare_urls(sent: &str, listed: &str) -> Match {
    if sent == listed {
        return Match::Same;
    }
    let mut listed_bytes = listed.bytes();
    for byte in sent.bytes().filter(u8::is_ascii_alphanumeric) {
        let is_kept = listed_bytes.any(|other| other.eq_ignore_ascii_case(&byte));
        if !is_kept {
            return Match::Different;
        }
    }
    Match::Unknown
}

/// Whether `listed` has every ordinary word of `sent`. A rewrite of markup, list numbers or emoji
/// codes keeps those.
pub(super) fn may_be_rewritten(sent: &ChatMessage, listed: &ChatMessage) -> bool {
    let (sent, listed) = (mask_tags(sent, &REWRITTEN_TAGS), listed.text());
    let listed_words = HashSet::<&str>::from_iter(listed.split(|c: char| !c.is_alphabetic()));
    let mut words = sent.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic));
    words.all(|word| listed_words.contains(word))
}

/// Compares whom the mentions name. `members` relate email addresses to ids.
pub(super) fn compare_mentions(
    sent: &ChatMessage,
    listed: &ChatMessage,
    members: &[&User],
) -> Match {
    let (sent, listed) = (sent.mentions(), listed.mentions());
    if sent.len() != listed.len() {
        return Match::Unknown;
    }
    let results = sent.iter().zip(&listed).map(|pair| match (&pair.0.user, &pair.1.user) {
        (Some(one), Some(other)) => compare_users(one, other, members),
        _ => Match::Unknown,
    });
    results.max().unwrap_or(Match::Same)
}

fn compare_users(one: &UserId, other: &UserId, members: &[&User]) -> Match {
    let [one, other] = [one, other].map(|id| id.as_str().trim_start_matches("users/"));
    let from_bool = |is_same| if is_same { Match::Same } else { Match::Different };
    let (email, id) = match (is_email(one), is_email(other)) {
        (true, false) => (one, other),
        (false, true) => (other, one),
        _ => return from_bool(one.eq_ignore_ascii_case(other)),
    };
    for member in members.iter().filter(|it| it.user_id.is_some() && !it.email.is_empty()) {
        let has_id = member.as_ref().strip_prefix("users/") == Some(id);
        // An id with another email address proves nothing, because `email` may be an alias.
        if member.email.eq_ignore_ascii_case(email) {
            return from_bool(has_id);
        }
    }
    Match::Unknown
}

/// The readable text, with single spaces, and a placeholder for each tag that has one of `prefixes`.
fn mask_tags(message: &ChatMessage, prefixes: &[&str]) -> String {
    let mut markdown = String::new();
    let body = message.plaintext_body.as_str();
    let body = if prefixes.is_empty() { body.to_owned() } else { body.replace("</chat-user>", "") };
    for part in body.split_inclusive('>') {
        match prefixes.iter().filter_map(|prefix| part.find(prefix)).min() {
            Some(start) if part.ends_with('>') => {
                markdown.push_str(&part[..start]);
                markdown.push(PLACEHOLDER);
            }
            _ => markdown.push_str(part),
        }
    }
    let text = ChatMessage::new().plaintext_body(markdown).text();
    collapse_whitespace(&text)
}

/// Whether `text` is `pattern` with any text instead of each placeholder.
fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((head, last)) = pattern.rsplit_once(PLACEHOLDER) else { return pattern == text };
    let mut parts = head.split(PLACEHOLDER);
    let middle = text.strip_prefix(parts.next().unwrap_or_default());
    let middle = middle.and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|it| parts.try_fold(it, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::{Match::*, *};

    #[test]
    fn rewritten_body_is_the_same_or_unknown() {
        let mention = r#"<chat-user data-email="a@example.com"/> hi"#;
        for (sent, listed, expected) in [
            ("Ship 4.2 now!", "Ship 4\\.2\nnow\\!", Same),
            ("Ship 4.2", "Ship 4.2 now", Different),
            (
                mention,
                r#"<chat-user data-user="users/1" data-display-name="A"></chat-user> hi"#,
                Same,
            ),
            (mention, r#"\<chat-user data-email="a@example.com"/\> hi"#, Unknown),
            (mention, r#"<chat-user data-user="users/1"></chat-user> bye"#, Different),
            ("[log](https://a.example/1)", "[log](https://a.example/2)", Different),
            ("[log](https://A.example/é)", "[log](https://a.example/%C3%A9)", Unknown),
            (
                "[log](https://a.example/1)",
                "[log](https://b.example/?q=https%3A%2F%2Fa.example%2F1)",
                Unknown,
            ),
            (r#"<chat-emoji data-custom-emoji="customEmojis/1"/>!"#, ":ok:!", Unknown),
        ] {
            let [sent, listed] = [sent, listed].map(|body| ChatMessage::new().plaintext_body(body));
            assert_eq!(compare_text(&sent, &listed), expected, "{}", listed.plaintext_body);
        }
    }
}
