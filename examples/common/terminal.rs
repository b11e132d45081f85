//! Prints untrusted text without letting it control the terminal.

use std::io::{self, Write};

use chatmcp::{ApprovalAnswer, ApprovalRequest, ChatAttachmentMetadata, ChatMessage};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{format_quote_title, time};

/// Replaces control characters, and those that reorder the text around them.
pub fn escape_controls(line: &str) -> String {
    let replace = |c| match c {
        '\t' => ' ',
        c if is_unsafe(c) => '\u{fffd}',
        c => c,
    };
    line.chars().map(replace).collect()
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn sanitize_line(text: &str) -> String {
    escape_controls(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Pads or truncates text to a width in terminal cells.
pub fn format_column(text: &str, width: usize) -> String {
    let mut text = sanitize_line(text);
    if text.width() > width {
        let mut used = 0;
        text.retain(|c| {
            used += c.width().unwrap_or(0);
            used < width
        });
        text.push('…');
    }
    let padding = " ".repeat(width.saturating_sub(text.width()));
    text + &padding
}

/// Writes one line to standard error.
pub fn print_notice(text: impl AsRef<str>) {
    writeln!(io::stderr(), "{}", sanitize_line(text.as_ref())).ok();
}

/// Prints a message: its time, conversation and sender in columns, then its text, files, quote and link.
///
/// The text is a fourth column where the terminal is wide enough for a link, and goes below if not.
pub fn print_message(conversation: Option<&str>, message: &ChatMessage) -> io::Result<()> {
    const LINK_WIDTH: usize = 72;
    let conversation = conversation.map_or(String::new(), |name| format_column(name, 18) + "  ");
    let sender = format_column(message.sender_name().unwrap_or("(unknown)"), 18);
    let mut head =
        format!("{:16}  {conversation}{sender}  ", time::format_time(message.create_time));
    let (mut out, width) = (io::stdout().lock(), get_terminal_width());
    if width < head.width() + LINK_WIDTH {
        writeln!(out, "{}", head.trim_end())?;
        head = "    ".to_owned();
    }
    let mut lines = format_content(&message.text(), &message.attachments);
    if let Some(quoted) = &message.quoted_message_metadata {
        lines.push(sanitize_line(&format_quote_title(quoted)));
        let quoted_lines = format_content(&quoted.text(), &quoted.attachments);
        lines.extend(quoted_lines.iter().map(|line| format!("| {line}")));
    }

    let text_width = width.saturating_sub(head.width()).max(20);
    // A link that is broken in two cannot be opened.
    let wrapping =
        textwrap::Options::new(text_width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrap =
        |line| textwrap::wrap(line, wrapping.clone().break_words(!str::contains(line, "://")));
    let link = message.permalink().map(|link| sanitize_line(&link).into());
    for line in lines.iter().flat_map(|line| wrap(line)).chain(link) {
        writeln!(out, "{}", format!("{head}{line}").trim_end())?;
        head = " ".repeat(head.width());
    }
    writeln!(out, "{}", head.trim_end())
}

fn format_content(text: &str, files: &[ChatAttachmentMetadata]) -> Vec<String> {
    let files = files.iter().map(|file| format!("[file: {}]", sanitize_line(&file.filename)));
    text.lines().map(escape_controls).chain(files).collect()
}

/// Returns the width in cells. Output that goes to a file or a pipe is not wrapped, unless
/// `COLUMNS` is set.
fn get_terminal_width() -> usize {
    let terminal_width =
        terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    terminal_width.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()).unwrap_or(1 << 20)
}

/// One line of JSON. serde_json leaves some characters raw that a terminal would act on.
pub fn format_json_line(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if is_unsafe(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    Ok(line + "\n")
}

/// Prompts at the terminal for Google's approval. Only a choice's number or label answers
/// it.
pub async fn ask_for_approval(request: ApprovalRequest) -> Option<ApprovalAnswer> {
    let prompt = move || {
        // Holding standard input keeps concurrent questions apart.
        let mut lines = io::stdin().lines();
        let mut out = io::stderr();
        writeln!(
            out,
            "{} asks: {}",
            sanitize_line(&request.server),
            sanitize_line(&request.question)
        )
        .ok()?;
        request
            .message
            .lines()
            .try_for_each(|line| writeln!(out, "  | {}", escape_controls(line)))
            .ok()?;
        let numbered = || (1..).zip(&request.choices);
        numbered()
            .try_for_each(|(n, choice)| writeln!(out, "{n}. {}", sanitize_line(&choice.label)))
            .ok()?;
        loop {
            write!(out, "Type a number from 1 to {}: ", request.choices.len()).ok()?;
            let Some(Ok(line)) = lines.next() else {
                writeln!(out).ok();
                return None;
            };
            let is_typed = |name: &str| name.eq_ignore_ascii_case(line.trim());
            let typed = numbered().find(|(n, choice)| {
                [&n.to_string(), &choice.label, &choice.value].iter().any(|name| is_typed(name))
            });
            if let Some((_, choice)) = typed {
                return request.choice(&choice.value);
            }
        }
    };
    tokio::task::spawn_blocking(prompt).await.ok()?
}

/// Shows what is about to be done, and prompts at the terminal. Only `y` or `yes` allows it.
pub async fn confirm_write(description: String) -> bool {
    let prompt = move || {
        let mut lines = io::stdin().lines();
        write!(io::stderr(), "{description}\nGo ahead? [y/N] ").ok()?;
        Some(matches!(lines.next()?.ok()?.trim().to_lowercase().as_str(), "y" | "yes"))
    };
    matches!(tokio::task::spawn_blocking(prompt).await, Ok(Some(true)))
}
