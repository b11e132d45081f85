//! Whitespace, line endings, and the invisible characters that surround pasted text.

/// Whether `c` is whitespace, or an invisible character that often comes with pasted text: a
/// direction mark, a zero-width character or a byte order mark.
pub(crate) fn is_whitespace_or_invisible(c: char) -> bool {
    let is_direction_control =
        matches!(c, '\u{61c}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_zero_width = matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    c.is_whitespace() || is_direction_control || is_zero_width
}

/// Trims `text`, and replaces each run of whitespace with one space.
pub(crate) fn collapse_whitespace(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Replaces each `\r\n` and `\r` with `\n`.
pub(super) fn normalize_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
