//! Turns off the parts of Markdown that would hide text: raw HTML and link definitions.
//!
//! The parser has no option for either, so a marker is put where it breaks their syntax, and is
//! removed from the parser's output. A backslash would not do, as it shows inside code.

use std::borrow::Cow;

use super::urls::is_url;
use crate::model::{is_email, whitespace::normalize_newlines};

/// A noncharacter, which Unicode reserves for a program's internal use.
pub(super) const MARKER: char = '\u{fdd0}';

/// Quote and list marks past this many bytes of a line stay text. Every later line costs time and
/// output for each open quote or list, so unlimited nesting would be quadratic.
const MAX_NESTING_BYTES: usize = 64;

/// Adds the markers, and makes every line end with `\n`.
pub(in crate::model) fn mask(markdown: &str) -> String {
    let markdown = normalize_newlines(markdown).replace(MARKER, "\u{fffd}");
    let mut masked = String::with_capacity(markdown.len());
    for line in markdown.split_inclusive('\n') {
        let mut copied = 0;
        for at in find_nesting_limit(line).into_iter().chain(find_syntax_breaks(line)) {
            masked.push_str(&line[copied..at]);
            masked.push(MARKER);
            copied = at;
        }
        masked.push_str(&line[copied..]);
    }
    masked
}

pub(in crate::model) fn unmask(text: &str) -> Cow<'_, str> {
    if text.contains(MARKER) { text.replace(MARKER, "").into() } else { text.into() }
}

fn find_nesting_limit(line: &str) -> Option<usize> {
    let marks = line.bytes().take_while(|b| b.is_ascii_digit() || b" \t>-+*.)".contains(b));
    let mut past_limit = marks.enumerate().skip(MAX_NESTING_BYTES);
    past_limit.find(|(_, byte)| !byte.is_ascii_whitespace()).map(|(at, _)| at)
}

/// The offsets where a marker stops HTML or a link definition from forming.
fn find_syntax_breaks(line: &str) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'<', b']', line.as_bytes()).filter_map(|at| {
        let (before, after) = (&line[..at], &line[at + 1..]);
        if line.as_bytes()[at] == b']' {
            after.starts_with(':').then_some(at + 1)
        } else if after.starts_with("chat-") || after.starts_with("/chat-") {
            // Chat's tags stay HTML, but one that began a line could start an HTML block.
            (before.is_empty() || before.ends_with([' ', '\t', '>'])).then_some(at)
        } else {
            let is_escaped = (before.len() - before.trim_end_matches('\\').len()) % 2 == 1;
            let may_be_html =
                after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c));
            (may_be_html && !is_escaped && !is_autolink(after)).then_some(at + 1)
        }
    })
}

/// Whether the text after a `<` is a URL or an email address, and not the older `url|label`.
fn is_autolink(after: &str) -> bool {
    after.find(['<', '>', '|', ' ']).is_some_and(|end| {
        let (target, rest) = after.split_at(end);
        rest.starts_with('>') && (is_url(target) || is_email(target))
    })
}
