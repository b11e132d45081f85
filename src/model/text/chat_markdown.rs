//! Converts Markdown as it is written in a chat to the CommonMark that Chat reads.

use std::ops::Range;

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag};

use super::{code::format_block, table::format_table};
use crate::model::body::{mask, parse_markdown, unmask};

/// Replaces each table with a code block, and each soft line break with a hard one.
pub(super) fn convert_chat_markdown(markdown: &str) -> String {
    harden_line_breaks(&replace_tables(markdown))
}

fn harden_line_breaks(markdown: &str) -> String {
    let source = mask(markdown);
    let events = Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter();

    let (mut converted, mut copied) = (String::new(), 0);
    for (_, range) in events.filter(|(event, _)| *event == Event::SoftBreak) {
        converted.extend([&source[copied..range.start], "  "]);
        copied = range.start;
    }
    converted.push_str(&source[copied..]);
    unmask(&converted).into_owned()
}

struct Table {
    /// From the start of the header to the end of the last row, without its newline.
    range: Range<usize>,
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
}

fn replace_tables(markdown: &str) -> String {
    let source = mask(markdown);
    let (mut converted, mut copied) = (String::new(), 0);
    for Table { range, alignments, rows } in find_tables(&source) {
        // Inside a quote or a list, every line of the block needs that container's prefix.
        let first_prefix = source[..range.start].rsplit('\n').next().unwrap_or_default();
        let prefix = first_prefix.replace(|c| c != '>' && c != '\t', " ");
        let block = format_block(&format_table(rows, &alignments));

        converted.push_str(&source[copied..range.start]);
        converted.push_str(&block.trim().replace('\n', &format!("\n{prefix}")));
        copied = range.end;
    }
    converted.push_str(&source[copied..]);
    unmask(&converted).into_owned()
}

fn find_tables(source: &str) -> Vec<Table> {
    let mut tables = Vec::new();
    let mut has_table_ended = false;
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        match (event, tables.last_mut()) {
            (Event::Start(Tag::Table(alignments)), _) => {
                let lines = source[range.clone()].split_inclusive('\n');
                let header: &str = &source[range.start..][..lines.take(2).map(str::len).sum()];
                let range = range.start..range.start + header.trim_end().len();
                tables.push(Table { range, alignments, rows: Vec::new() });
                has_table_ended = false;
            }
            (Event::Start(Tag::TableHead | Tag::TableRow), Some(table)) => {
                let line = source[range.clone()].trim_end();
                // The parser takes a sentence directly under a table for a row of one cell.
                has_table_ended |= !table.rows.is_empty() && !line.contains('|');
                if !has_table_ended {
                    table.rows.push(split_cells(line));
                    table.range.end = table.range.end.max(range.start + line.len());
                }
            }
            _ => {}
        }
    }
    tables
}

/// Returns the readable text of each cell. The parser would drop any cell beyond the header's last.
fn split_cells(line: &str) -> Vec<String> {
    // `unmask` leaves no such character, so it can stand for an escaped pipe.
    const ESCAPED_PIPE: &str = "\u{fdd0}";
    let line = unmask(line).trim().replace("\\|", ESCAPED_PIPE);
    let line = line.strip_prefix('|').unwrap_or(&line);
    let line = line.strip_suffix('|').unwrap_or(line);

    let read_cell = |cell: &str| {
        // The prefix keeps a cell such as `# 3` or `> 5` from parsing as a block.
        let text = parse_markdown(&format!("x {}", cell.replace(ESCAPED_PIPE, "|")));
        text.into_text_with_urls().split_off(1)
    };
    line.split('|').map(read_cell).collect()
}
