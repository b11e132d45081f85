//! Joins the pieces of a text into Markdown, so that none changes how its neighbours read.

use std::fmt::Write;

use super::{
    code,
    escape::{Neighbour, escape, escape_inline, is_at_line_start, is_letter},
};
use crate::model::whitespace::normalize_newlines;

#[derive(Clone, Debug)]
pub(super) enum Piece {
    /// The caller's own Markdown. It can only come first.
    Markdown(String),
    Plain(String),
    /// One line of plain text, with no whitespace at either end.
    Styled(Style, String),
    Code(String),
    /// A quote or a list. Each item is the result of [`render_item`].
    Block {
        kind: Block,
        items: Vec<String>,
        is_blank: bool,
    },
    /// A fenced code block, already written as Markdown.
    CodeBlock(String),
    /// A link or a tag, already written as Markdown.
    Markup(String),
}

impl Piece {
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Block { is_blank, .. } => *is_blank,
            Self::Markdown(text)
            | Self::Plain(text)
            | Self::Styled(_, text)
            | Self::Code(text)
            | Self::CodeBlock(text)
            | Self::Markup(text) => text.trim().is_empty(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Bold,
    Italic,
    Strikethrough,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Block {
    Quote,
    BulletList,
    NumberedList,
}

impl Style {
    /// Each style has a character of its own, so that adjacent delimiters never merge into one run.
    fn get_delimiter(self) -> &'static str {
        match self {
            Self::Bold => "**",
            Self::Italic => "_",
            Self::Strikethrough => "~~",
        }
    }

    /// Whether a letter outside the delimiter would disable it, given the character inside it.
    fn is_fragile(self, inside: Option<char>) -> bool {
        self == Self::Italic || !inside.is_some_and(is_letter)
    }
}

impl Block {
    fn format_marker(self, index: usize, is_alternate: bool) -> String {
        match (self, is_alternate) {
            (Self::Quote, _) => ">".to_owned(),
            (Self::BulletList, false) => "-".to_owned(),
            (Self::BulletList, true) => "*".to_owned(),
            (Self::NumberedList, false) => format!("{}.", index + 1),
            (Self::NumberedList, true) => format!("{})", index + 1),
        }
    }
}

pub(super) fn render(pieces: &[Piece]) -> String {
    render_between(Neighbour::Nothing, pieces, "")
}

/// Renders the content of a quote or of a list item, without its marks and indentation.
pub(super) fn render_item(pieces: &[Piece]) -> String {
    // The mark counts as markup, or an item that starts with `[x]` could become a checkbox. The
    // newline lets `pad_lone_tags` see that another line may follow.
    let markdown = normalize_newlines(&render_between(Neighbour::Markup, pieces, "\n"));
    let markdown = markdown.trim_matches('\n');
    // Up to three leading spaces would widen the item's indentation, and so end it early.
    let is_indented_code = markdown.starts_with("    ");
    if is_indented_code { markdown } else { markdown.trim_start_matches(' ') }.to_owned()
}

fn render_between(first_neighbour: Neighbour, pieces: &[Piece], suffix: &str) -> String {
    let mut out = String::new();
    let mut leading_tag_ends = Vec::new();
    let (mut last_block, mut is_alternate) = (None, false);

    for (index, piece) in pieces.iter().enumerate() {
        let (previous, next) = (pieces[..index].last(), pieces.get(index + 1));
        if matches!(previous, Some(Piece::Block { .. })) || matches!(piece, Piece::Block { .. }) {
            start_paragraph(&mut out);
        }
        match piece {
            Piece::Markdown(markdown) | Piece::CodeBlock(markdown) => out.push_str(markdown),
            Piece::Markup(markup) => {
                if markup.ends_with("/>") && is_at_line_start(&out) {
                    leading_tag_ends.push(out.len() + markup.len());
                }
                out.push_str(markup);
            }
            Piece::Plain(text) => {
                let before = match previous {
                    None => first_neighbour,
                    Some(_) => classify_neighbour(previous, |text| text.chars().next_back()),
                };
                escape(
                    &mut out,
                    text,
                    before,
                    classify_neighbour(next, |text| text.chars().next()),
                );
            }
            Piece::Styled(style, text) => write_styled(&mut out, *style, text),
            Piece::Code(text) => out.push_str(&code::format_span(text)),
            Piece::Block { kind: block, items, .. } => {
                // Markdown joins two lists in a row into one, unless their marks differ.
                let follows_its_kind = last_block.is_some_and(|(kind, end): (Block, usize)| {
                    kind == *block && out[end..].trim().is_empty()
                });
                is_alternate = follows_its_kind && !is_alternate;
                write_block(&mut out, *block, items, is_alternate);
                last_block = Some((*block, out.len()));
            }
        }
    }

    out.push_str(suffix);
    pad_lone_tags(&out, &leading_tag_ends)
}

fn classify_neighbour(piece: Option<&Piece>, near_end: fn(&str) -> Option<char>) -> Neighbour {
    match piece {
        None | Some(Piece::Block { .. } | Piece::CodeBlock(_)) => Neighbour::Nothing,
        Some(Piece::Styled(style, text)) if style.is_fragile(near_end(text)) => {
            Neighbour::FlankingDelimiter
        }
        Some(_) => Neighbour::Markup,
    }
}

fn start_paragraph(out: &mut String) {
    while !out.is_empty() && !out.ends_with("\n\n") {
        out.push('\n');
    }
}

fn write_styled(out: &mut String, style: Style, text: &str) {
    // Only the caller's Markdown can end in a letter here. An invisible word joiner, written as an
    // entity, is the punctuation that the delimiter needs.
    if style.is_fragile(text.chars().next()) && out.ends_with(is_letter) {
        out.push_str("&#8288;");
    }
    _ = write!(out, "{0}{1}{0}", style.get_delimiter(), escape_inline(text));
}

fn write_block(out: &mut String, block: Block, items: &[String], is_alternate: bool) {
    let mut lines = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let mark = block.format_marker(index, is_alternate);
        let indent = if block == Block::Quote { mark.clone() } else { " ".repeat(mark.len()) };
        for (number, line) in item.split('\n').enumerate() {
            lines.push(format!("{} {line}", if number == 0 { &mark } else { &indent }));
        }
    }
    out.push_str(&lines.join("\n"));
}

/// Adds a space, as an entity, after each tag that is alone on its line. Such a tag would start an
/// HTML block, and escapes do not work in the lines of one.
fn pad_lone_tags(markdown: &str, leading_tag_ends: &[usize]) -> String {
    let (mut padded, mut copied) = (String::with_capacity(markdown.len()), 0);
    for &end in leading_tag_ends {
        if markdown[end..].trim_start_matches([' ', '\t', '\u{b}', '\u{c}']).starts_with('\n') {
            padded.extend([&markdown[copied..end], "&#32;"]);
            copied = end;
        }
    }
    padded + &markdown[copied..]
}
