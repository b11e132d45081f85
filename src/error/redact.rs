//! Makes untrusted text safe to show and to log.

use std::collections::HashSet;

/// The maximum length of untrusted text in an error.
const MAX_QUOTE_CHARS: usize = 500;
/// Any run of this many bytes that also appears in a secret is treated as an echo of it.
const MIN_MATCH_BYTES: usize = 12;
/// How many characters are searched for secrets. Whatever follows is dropped.
const MAX_SEARCH_CHARS: usize = 64 * 1024;

/// Whether `c` has Unicode's `Bidi_Control` property. Such a character can make a line read as
/// something else.
pub(crate) fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Truncates text to one line with no control characters.
pub(crate) fn sanitize_line(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || is_bidi_control(c);
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut line: String = chars.by_ref().take(MAX_QUOTE_CHARS).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

/// Case-folds text in any script.
pub(crate) fn fold_case(text: &str) -> String {
    text.chars().flat_map(fold_char).collect()
}

/// Going through upper case makes `ς` equal to `σ`, and `ß` to `ss`.
fn fold_char(c: char) -> impl Iterator<Item = char> {
    c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

/// Removes one request's private values from text. It holds each in every encoding that a server
/// might echo.
#[derive(Default)]
pub(crate) struct Redactor(Vec<String>);

impl<T: AsRef<str>> FromIterator<T> for Redactor {
    fn from_iter<I: IntoIterator<Item = T>>(secrets: I) -> Self {
        let mut encodings: Vec<_> =
            secrets.into_iter().flat_map(|secret| list_encodings(secret.as_ref())).collect();
        encodings.sort_unstable();
        encodings.dedup();
        Self(encodings)
    }
}

impl Redactor {
    /// Whether a secret holds this phrase, which is in lower case.
    pub fn contains(&self, phrase: &str) -> bool {
        self.0.iter().any(|secret| secret.contains(phrase))
    }

    /// Like [`sanitize_line`], with each match of a secret replaced by `***`.
    pub fn redact(&self, text: &str) -> String {
        let text: String = text.chars().take(MAX_SEARCH_CHARS).collect();
        let mut mask = self.find_matches(&fold_case(&text)).into_iter();
        let mut output = String::new();
        for c in text.chars() {
            let folded_bytes = fold_char(c).map(char::len_utf8).sum();
            match mask.by_ref().take(folded_bytes).filter(|&is_match| is_match).count() {
                0 => output.push(c),
                _ if output.ends_with("***") => {}
                _ => output.push_str("***"),
            }
        }
        sanitize_line(&output)
    }

    /// Returns, for each byte of `text`, whether it is part of a match.
    ///
    /// Servers shorten and escape what they quote, so a long secret is matched by its parts. A
    /// short one could be part of any word, so it must match a complete word.
    fn find_matches(&self, text: &str) -> Vec<bool> {
        let mut mask = vec![false; text.len()];
        let runs: HashSet<_> =
            self.0.iter().flat_map(|secret| secret.as_bytes().windows(MIN_MATCH_BYTES)).collect();
        for (start, run) in text.as_bytes().windows(MIN_MATCH_BYTES).enumerate() {
            if runs.contains(run) {
                mask[start..start + MIN_MATCH_BYTES].fill(true);
            }
        }
        for secret in self.0.iter().filter(|secret| (2..MIN_MATCH_BYTES).contains(&secret.len())) {
            for (start, _) in text.match_indices(secret) {
                let end = start + secret.len();
                let is_letter = |c: char| c.is_ascii_alphanumeric();
                if !text[..start].ends_with(is_letter) && !text[end..].starts_with(is_letter) {
                    mask[start..end].fill(true);
                }
            }
        }
        mask
    }
}

/// The case-folded encodings of a secret: raw, JSON-escaped, and JSON-escaped to ASCII.
fn list_encodings(secret: &str) -> [String; 5] {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    // Folding cannot see the case of an escaped letter, so each case is escaped.
    let escaped = [json, &json.to_lowercase(), &json.to_uppercase()].map(escape_non_ascii);
    [secret, json, &escaped[0], &escaped[1], &escaped[2]].map(fold_case)
}

fn escape_non_ascii(json: &str) -> String {
    let escape_unit = |unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape_unit).collect()
}
