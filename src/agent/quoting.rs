//! Quotes untrusted text, so that a model cannot mistake it for the toolkit's own output. No I/O.
//!
//! The toolkit writes the start of every line. Untrusted text comes only after it, and a body
//! only after `>`.

use std::fmt::Write;

use icu_properties::{
    CodePointSetData,
    props::{DefaultIgnorableCodePoint, Emoji},
};

use crate::{
    error::redact::is_bidi_control,
    model::{User, UserType, collapse_whitespace},
};

const TRUNCATION_NOTICE: &str = "\n[Cut here: too long.]\n";
/// For a name or an id.
const MAX_LABEL_BYTES: usize = 120;
const MAX_TRAILING_LABEL_BYTES: usize = 500;
/// England, Scotland and Wales: the only flags of tag characters that are drawn. Other tag
/// characters can hide text.
const TAG_FLAGS: [&str; 3] = [
    "🏴\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Quotes a body, and begins each line but the first with `prefix`. Blank lines and direction marks
/// are dropped.
pub(super) fn quote_body(prefix: &str, text: &str) -> String {
    let text = text.replace(is_bidi_control, "");
    let lines = text.split(is_line_break).filter(|line| !line.trim().is_empty());
    let lines = Vec::from_iter(lines.map(|line| line.replace(is_control, "\u{fffd}")));
    format!("> {}\n", lines.join(&format!("\n{prefix}> ")))
}

/// Quotes text that a user must check, with every line and every invisible character.
pub(super) fn quote_exactly(text: &str) -> String {
    text.split('\n').map(|line| format!("> {}\n", reveal_invisible(line))).collect()
}

/// A name or an id, on one line and with none of the delimiters that the toolkit's own output uses.
pub(super) fn format_label(text: &str) -> String {
    let label = reveal_invisible(&collapse_whitespace(text))
        .replace('>', "›")
        .replace(['(', '['], "{")
        .replace([')', ']'], "}");
    truncate_line(label, MAX_LABEL_BYTES)
}

/// A name at the end of a line. It follows the quote mark, so its punctuation can stay.
pub(super) fn format_trailing_label(text: &str) -> String {
    let label = reveal_invisible(&collapse_whitespace(text));
    format!("> {}", truncate_line(label, MAX_TRAILING_LABEL_BYTES))
}

/// Returns `Name (identifier)`, where the identifier is an email address or an id.
pub(super) fn format_user(user: &User) -> String {
    let (name, identifier) = format_name_and_identifier(Some(user));
    format!("{name} ({identifier})")
}

pub(super) fn format_name_and_identifier(user: Option<&User>) -> (String, String) {
    let Some(user) = user else { return ("Someone".to_owned(), "unknown".to_owned()) };
    let id = user.user_id.as_ref().map_or("unknown", |id| id.as_str());
    let identifier = match user.user_type {
        Some(UserType::App) => format!("app {id}"),
        _ if user.email.is_empty() => id.to_owned(),
        _ => user.email.to_string(),
    };
    let name = Some(format_label(&user.display_name)).filter(|name| !name.is_empty());
    (name.unwrap_or_else(|| "Someone".to_owned()), format_label(&identifier))
}

/// Truncates text that is longer than `max_bytes`, and appends a line that reports the truncation.
pub(super) fn truncate_text(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        let end = find_char_boundary(&text, max_bytes.saturating_sub(TRUNCATION_NOTICE.len()));
        text.truncate(text[..end].trim_end().len());
        text.push_str(TRUNCATION_NOTICE);
    }
    text
}

pub(super) fn truncate_line(mut line: String, max_bytes: usize) -> String {
    if line.len() > max_bytes {
        line.truncate(find_char_boundary(&line, max_bytes.saturating_sub('…'.len_utf8())));
        line.push('…');
    }
    line
}

/// The last character boundary at or before `index`.
pub(super) fn find_char_boundary(text: &str, index: usize) -> usize {
    (0..=index.min(text.len())).rfind(|&index| text.is_char_boundary(index)).unwrap_or(0)
}

/// Writes each invisible character as its code point, unless it is part of an emoji or of a
/// word's spelling.
fn reveal_invisible(text: &str) -> String {
    let is_emoji = |c: char| !c.is_ascii() && CodePointSetData::new::<Emoji>().contains(c);
    let mut output = String::new();
    let mut flag_end = 0;

    for (index, c) in text.char_indices() {
        if let Some(flag) = TAG_FLAGS.iter().find(|flag| text[index..].starts_with(*flag)) {
            flag_end = index + flag.len();
        }

        let (before, after) = (&text[..index], &text[index + c.len_utf8()..]);
        let is_visible = match c {
            _ if index < flag_end => true,
            _ if is_joiner(c) && before.ends_with(is_spelled_with_joiners) => true,
            '\u{fe0f}' => before.ends_with(is_emoji) || after.starts_with('\u{20e3}'),
            '\u{200d}' => {
                before.strip_suffix('\u{fe0f}').unwrap_or(before).ends_with(is_emoji)
                    && after.starts_with(is_emoji)
            }
            // A blank Braille pattern.
            '\u{2800}' => false,
            _ => {
                !is_control(c)
                    && !is_line_break(c)
                    && (c.is_ascii()
                        || !CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c))
            }
        };

        if is_visible {
            output.push(c);
        } else {
            let _ = write!(output, "⟨U+{:04X}⟩", u32::from(c));
        }
    }
    output
}

/// Reverses [`reveal_invisible`], for a name that a model repeats.
pub(super) fn restore_invisible(text: &str) -> String {
    let mut parts = text.split("⟨U+");
    let mut restored = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let decoded = part.split_once('⟩').and_then(|(digits, rest)| {
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
        });
        let _ = match decoded {
            Some((c, rest)) => write!(restored, "{c}{rest}"),
            None => write!(restored, "⟨U+{part}"),
        };
    }
    restored
}

/// The zero-width non-joiner and joiner.
pub(super) fn is_joiner(c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}')
}

/// The blocks from Arabic to Sinhala, and Myanmar, Khmer and Mongolian.
fn is_spelled_with_joiners(c: char) -> bool {
    matches!(c, '\u{620}'..='\u{dff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{18af}')
}

fn is_control(c: char) -> bool {
    c.is_control() && c != '\t'
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{1c}'..='\u{1e}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_revealed_outside_emoji() {
        let emoji = "❤\u{fe0f} 👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3}";
        assert_eq!(reveal_invisible(emoji), emoji);
        assert_eq!(
            reveal_invisible("a\u{200d}b\u{e0041}❤\u{fe0f}\u{fe0f}\r"),
            "a⟨U+200D⟩b⟨U+E0041⟩❤\u{fe0f}⟨U+FE0F⟩⟨U+000D⟩"
        );
    }

    #[test]
    fn joiners_in_a_spelling_and_drawn_flags_are_unchanged() {
        for text in ["علی\u{200c}رضا", "ශ්\u{200d}රී", TAG_FLAGS[1]] {
            assert_eq!(reveal_invisible(text), text);
        }
        assert_eq!(reveal_invisible("ی\u{200c}\u{200c}"), "ی\u{200c}⟨U+200C⟩");
        assert_eq!(reveal_invisible("🏴\u{e0061}\u{e007f}"), "🏴⟨U+E0061⟩⟨U+E007F⟩");
    }

    #[test]
    fn revealed_name_is_restored() {
        for name in ["\u{200f}דנה", "葛\u{e0100}城", "⟨U+ a⟩ ⟨U+"] {
            assert_eq!(restore_invisible(&reveal_invisible(name)), name);
        }
    }
}
