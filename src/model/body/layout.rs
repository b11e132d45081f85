//! Writes text line by line, prefixing each line with the marks of its enclosing quotes and lists.

use std::iter;

use super::{
    parsed::{Body, Span},
    parts::Mention,
};

#[derive(Default)]
pub(super) struct Layout<'a> {
    body: Body,
    /// The open quotes and list items, outermost first.
    containers: Vec<Container<'a>>,
    /// Whether the current line's marks have been written.
    is_inside_line: bool,
    /// Trimming stops here, so that spans and the offsets from `pin_position` stay inside the text.
    fixed_len: usize,
}

struct Container<'a> {
    /// `>`, or a list item's marker as it was typed.
    mark: &'a str,
    is_shown: bool,
}

impl<'a> Layout<'a> {
    pub fn get_text(&self) -> &str {
        &self.body.text
    }

    pub fn open_container(&mut self, mark: &'a str) {
        self.containers.push(Container { mark, is_shown: false });
    }

    pub fn close_container(&mut self) {
        // An empty quote or list item still shows its mark.
        if self.containers.last().is_some_and(|container| !container.is_shown) {
            self.start_line();
        }
        self.containers.pop();
    }

    pub fn is_inside_line(&self) -> bool {
        self.is_inside_line
    }

    /// The offset at which the next text will stand.
    pub fn pin_position(&mut self) -> usize {
        self.start_line();
        self.fixed_len = self.body.text.len();
        self.fixed_len
    }

    pub fn push(&mut self, text: &str) {
        if !text.is_empty() {
            self.start_line();
            self.body.text.push_str(text);
        }
    }

    /// Appends text that is not prose, such as code or a mention.
    pub fn push_span(&mut self, text: &str) {
        let start = self.pin_position();
        self.push(text);
        self.end_span(start, None);
    }

    /// Makes one span of everything written since `start`.
    pub fn end_span(&mut self, start: usize, url: Option<String>) {
        self.drop_spans_after(start);
        self.fixed_len = self.body.text.len();
        self.body.spans.push(Span { range: start..self.fixed_len, url });
    }

    /// Removes and returns what was written since `start`, which must be on the current line.
    pub fn split_off(&mut self, start: usize) -> String {
        self.drop_spans_after(start);
        self.fixed_len = start;
        self.body.text.split_off(start)
    }

    pub fn get_mentions_mut(&mut self) -> &mut Vec<Mention> {
        &mut self.body.mentions
    }

    pub fn add_citation_id(&mut self, id: String) {
        self.body.citation_ids.push(id);
    }

    pub fn end_line(&mut self) {
        self.start_line();
        self.trim_line();
        self.body.text.push('\n');
        self.is_inside_line = false;
    }

    pub fn finish(mut self) -> Body {
        self.trim_line();
        self.body
    }

    fn start_line(&mut self) {
        if self.is_inside_line {
            return;
        }
        for Container { mark, is_shown } in &mut self.containers {
            if *is_shown && *mark != ">" {
                self.body.text.extend(iter::repeat_n(' ', mark.len() + 1));
            } else {
                self.body.text.extend([*mark, " "]);
            }
            *is_shown = true;
        }
        self.is_inside_line = true;
    }

    fn trim_line(&mut self) {
        let kept = self.body.text[self.fixed_len..].trim_end_matches(' ').len();
        self.body.text.truncate(self.fixed_len + kept);
    }

    fn drop_spans_after(&mut self, start: usize) {
        while self.body.spans.pop_if(|span| span.range.end > start).is_some() {}
    }
}
