//! Lays out a table for a monospaced font.

use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

use crate::model::collapse_whitespace;

/// A wider cell overflows its column. Otherwise one long cell would pad every row to its length.
const MAX_COLUMN_WIDTH: usize = 100;

/// Returns one line for each row, with a rule under the first. A column with no entry in
/// `alignments` is aligned left.
pub(super) fn format_table(
    rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
    alignments: &[Alignment],
) -> String {
    let mut rows =
        Vec::from_iter(rows.into_iter().map(|row| {
            Vec::from_iter(row.into_iter().map(|cell| collapse_whitespace(cell.as_ref())))
        }));

    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    if rows.len() > 1 {
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    }

    let lines = rows.iter().map(|row| format_row(row, &widths, alignments));
    Vec::from_iter(lines).join("\n")
}

fn format_row(cells: &[String], widths: &[usize], alignments: &[Alignment]) -> String {
    let mut line = String::new();
    for (index, cell) in cells.iter().enumerate() {
        let padding = widths[index].saturating_sub(cell.width());
        let left_padding = match alignments.get(index) {
            Some(Alignment::Right) => padding,
            Some(Alignment::Center) => padding / 2,
            _ => 0,
        };
        line.extend(
            [&" ".repeat(left_padding), cell, &" ".repeat(padding - left_padding + 2)]
                .map(String::as_str),
        );
    }
    line.trim_end().to_owned()
}
