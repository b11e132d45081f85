//! Formats errors and notices for a person who runs the command.

use std::io::{self, Write};

use icu_properties::{CodePointSetData, props::BidiControl};

/// Returns one line with no character that could control a terminal or reorder the text.
pub fn sanitize_line(text: &str) -> String {
    let bidi_controls = CodePointSetData::new::<BidiControl>();
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || bidi_controls.contains(c);
    Vec::from_iter(text.split(is_separator).filter(|word| !word.is_empty())).join(" ")
}

/// Writes one line to standard error.
pub fn print_notice(text: impl AsRef<str>) {
    writeln!(io::stderr(), "{}", sanitize_line(text.as_ref())).ok();
}

/// Returns the error's hint without its sentences about the Rust API, which a user of the command
/// cannot act on.
pub fn format_hint(error: &chatmcp::Error) -> Option<String> {
    let names_rust_api = |sentence: &str| {
        ["::", "()`", "`list_tools`", "`plain_protocol`"].iter().any(|it| sentence.contains(it))
    };
    let sentences = error.hint()?.split_inclusive(". ");
    let hint = String::from_iter(sentences.filter(|sentence| !names_rust_api(sentence)));
    (!hint.is_empty()).then(|| hint.trim_end().to_owned())
}

/// Returns the error, followed by its hint.
pub fn format_error(error: &chatmcp::Error) -> String {
    let text = error.to_string();
    match format_hint(error) {
        Some(hint) => format!("{}. {hint}", text.trim_end_matches('.')),
        None => text,
    }
}
