//! Turns plain text into Markdown that reads as that same text.
//!
//! A character is escaped only where it could have a meaning, so ordinary prose passes unchanged.

use std::fmt::Write;

use crate::model::whitespace::normalize_newlines;

/// What stands beside a piece of plain text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Neighbour {
    /// The edge of the message or of a block.
    Nothing,
    Markup,
    /// A style's delimiter that Markdown honours only beside punctuation or a space.
    FlankingDelimiter,
}

/// How far back [`is_at_line_start`] looks, so that rendering many pieces takes linear time.
const MAX_MARKS: usize = 64;

/// Appends `text` to the Markdown in `out`.
pub(super) fn escape(out: &mut String, text: &str, before: Neighbour, after: Neighbour) {
    let text = &normalize_newlines(text);
    // Inline markup needs an opening and a closing mark. If the text has no neighbours, a mark
    // with no partner in it needs no escape.
    let is_standalone = before == Neighbour::Nothing && after == Neighbour::Nothing;
    let is_lone = |mark: char| is_standalone && text.matches(mark).nth(1).is_none();
    let (lone_star, lone_tilde) = (is_lone('*'), is_lone('~'));
    let underscores_may_pair = !is_standalone || underscores_may_pair(text);
    let may_link =
        !is_standalone || ["](", "]:", "[[", "[^"].iter().any(|sign| text.contains(sign));
    let has_url = after == Neighbour::FlankingDelimiter && text.contains("://");
    let last_closing_angle = if is_standalone { text.rfind('>') } else { Some(text.len()) };
    // Blank lines are kept between content only. A backslash that ends a paragraph is literal.
    let content_start =
        if out.is_empty() { text.len() - text.trim_start_matches('\n').len() } else { 0 };
    let content_end =
        if after == Neighbour::Nothing { text.trim_end_matches('\n').len() } else { text.len() };

    let mut line_start = is_at_line_start(out);
    let mut only_digits_so_far = false;
    let mut previous = None;
    out.reserve(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let next = rest.chars().next();
        let spaced = previous == Some(' ') && next == Some(' ');
        let ends_word = next.is_none_or(char::is_whitespace);
        let touches_delimiter = (at == 0 && before == Neighbour::FlankingDelimiter)
            || (next.is_none() && after == Neighbour::FlankingDelimiter);

        // A letter beside a fragile delimiter is written as an entity, which counts as punctuation.
        let next_touches_delimiter =
            after == Neighbour::FlankingDelimiter && rest.chars().nth(1).is_none();

        let as_entity = match c {
            // A backslash is not enough: a server that looks for tags before parsing would find one.
            '<' => {
                next.is_some_and(|c| c.is_ascii_alphabetic() || "/!?".contains(c))
                    || (!next.is_some_and(char::is_whitespace)
                        && last_closing_angle.is_some_and(|index| index > at))
            }
            '\n' => false,
            // An indent would be dropped, or make a code block.
            ' ' | '\t' | '\u{b}' | '\u{c}' => line_start,
            // At the end of a URL, punctuation also becomes an entity. Otherwise the `_` that
            // follows would read as part of the URL.
            _ => touches_delimiter && (!c.is_ascii_punctuation() || (next.is_none() && has_url)),
        };
        let with_backslash = match c {
            // Markdown collapses blank lines, so each after the first is written as a hard break.
            '\n' => text[..at].ends_with("\n\n") && (content_start..content_end).contains(&at),
            '`' => true,
            '\\' => !next.is_some_and(char::is_alphanumeric) || next_touches_delimiter,
            '*' => line_start || !(spaced || lone_star),
            '~' => line_start || !(spaced || lone_tilde),
            '_' => {
                let in_word = [previous, next].iter().all(|c| c.is_some_and(is_letter));
                let by_entity = next_touches_delimiter
                    || (before == Neighbour::FlankingDelimiter
                        && text[..at].chars().nth(1).is_none());
                line_start || by_entity || (underscores_may_pair && !in_word && !spaced)
            }
            '(' | ':' if at == 0 && out.ends_with(']') => true,
            '[' | ']' => may_link,
            '&' => starts_entity(rest),
            '!' => next.is_none() && after != Neighbour::Nothing,
            '>' | '|' => line_start,
            '#' => line_start && (ends_word || next == Some('#')),
            '-' | '+' | '=' => line_start && !next.is_some_and(char::is_alphanumeric),
            ':' => line_start && (ends_word || next == Some('-')),
            '.' | ')' => only_digits_so_far && ends_word,
            _ => false,
        };

        // A single newline shows as a space, unless two spaces come before it.
        let line_follows = next.map_or(after != Neighbour::Nothing, |next| next != '\n');
        if c == '\n' && line_follows && !out.is_empty() && !out.ends_with('\n') {
            out.push_str("  ");
        }
        match (as_entity, c) {
            (true, '<') => out.push_str("&lt;"),
            (true, _) => _ = write!(out, "&#{};", u32::from(c)),
            (false, _) => {
                out.extend(with_backslash.then_some('\\'));
                out.push(c);
            }
        }
        only_digits_so_far = c.is_ascii_digit() && (line_start || only_digits_so_far);
        line_start = c == '\n';
        previous = Some(c);
    }
}

/// Escapes text that stands inside other markup, on one line.
pub(super) fn escape_inline(text: &str) -> String {
    // The placeholder tells `escape` that this is not the start of a line.
    let mut out = String::from("x");
    escape(&mut out, &join_lines(text), Neighbour::Markup, Neighbour::Markup);
    out.split_off(1)
}

pub(super) fn join_lines(text: &str) -> String {
    text.replace("\r\n", " ").replace(['\n', '\r'], " ")
}

/// Whether a block can begin here: at the start of a line, or after the marks of a quote or a list.
///
/// After a very long run of marks the result is `true`, which at worst costs a needless escape.
pub(super) fn is_at_line_start(markdown: &str) -> bool {
    let is_mark = |byte: &u8| byte.is_ascii_digit() || b" \t>-+*.)".contains(byte);
    let before_marks = markdown.bytes().rev().take(MAX_MARKS).find(|byte| !is_mark(byte));
    (markdown.is_empty() || markdown.ends_with(['\n', '\r', ' ', '\t', '>']))
        && matches!(before_marks, None | Some(b'\n' | b'\r'))
}

/// Whether one run of `_` could open emphasis and a later one close it. The underscores in a URL
/// seldom can, so most URLs need no escapes.
fn underscores_may_pair(text: &str) -> bool {
    let parts: Vec<_> = text.split('_').collect();
    let mut around_runs = parts
        .iter()
        .enumerate()
        .filter(|(n, part)| !part.is_empty() || *n == 0 || n + 1 == parts.len());
    let mut before = around_runs.next().map_or("", |(_, part)| part);
    let mut is_open = false;
    around_runs.any(|(_, after)| {
        let closes = is_open && !after.starts_with(is_letter);
        is_open |= !std::mem::replace(&mut before, after).ends_with(is_letter);
        closes
    })
}

/// Whether Markdown counts `c` as part of a word. It counts circled letters as punctuation.
pub(super) fn is_letter(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{24b6}'..='\u{24e9}' | '\u{1f130}'..='\u{1f189}')
}

/// Whether an `&` before this text could be read as a character reference.
pub(super) fn starts_entity(rest: &str) -> bool {
    let name = rest.strip_prefix('#').unwrap_or(rest);
    name.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).starts_with(';')
}
