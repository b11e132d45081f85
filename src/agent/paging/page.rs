//! Fits a batch into one output, with the token that continues it. No I/O.

use jiff::Timestamp;

use super::{
    batch::{Anchor, Batch},
    page_token::{PageToken, compute_checksum},
};
use crate::{
    agent::{
        output::Output,
        quoting::truncate_line,
        transcript::{Transcript, fit_prefix},
    },
    model::ChatMessage,
};

/// The longest line that contains a page token, or that ends a list.
const MAX_FOOTER_BYTES: usize = 100;
const INCOMPLETE_NOTICE: &str = "[Chat withheld some results, so this list is not complete.]\n";
const CHANGED_NOTICE: &str = "[The message has changed, so it starts again.]\n";

/// Which part of which list a call asks for.
#[derive(Default)]
pub(crate) struct PageRequest {
    pub token: Option<PageToken>,
    pub size: Option<usize>,
    pub query_hash: u32,
    pub reference_time: Option<Timestamp>,
    /// The tool and its arguments, for an empty result to repeat.
    pub query_text: String,
}

impl PageRequest {
    pub fn get_anchor(&self) -> Option<Anchor> {
        self.token.map(|token| token.anchor)
    }
}

pub(crate) struct PageWriter<'a, T> {
    request: &'a PageRequest,
    batch: &'a Batch<T>,
    /// The text before the items.
    header: String,
    max_output_bytes: usize,
    /// The start of the sentence that contains the page token.
    pub more_text: &'static str,
    /// What an empty result adds.
    pub empty_advice: &'a str,
    /// The line after the last item of a complete list.
    pub end_text: String,
}

impl<'a, T> PageWriter<'a, T> {
    pub fn new(
        request: &'a PageRequest,
        batch: &'a Batch<T>,
        header: String,
        max_output_bytes: usize,
    ) -> Self {
        let (more_text, empty_advice, end_text) = ("More remain", "", String::new());
        Self { request, batch, header, max_output_bytes, more_text, empty_advice, end_text }
    }

    /// How many bytes the items may take.
    pub fn get_free_bytes(&self) -> usize {
        let used_bytes = self.header.len() + self.get_notice().len() + MAX_FOOTER_BYTES;
        self.max_output_bytes.saturating_sub(used_bytes)
    }

    /// Writes one line for each item.
    pub fn write_lines(self, format_line: impl Fn(&T) -> String) -> Output {
        let free_bytes = self.get_free_bytes();
        let max_line_bytes = free_bytes.saturating_sub(1);
        let lines = self.batch.items.iter().map(format_line);
        let lines = Vec::from_iter(lines.map(|line| truncate_line(line, max_line_bytes) + "\n"));
        let (text, count) = fit_prefix(lines.len(), free_bytes, |count| lines[..count].concat())
            .unwrap_or_else(|| (lines[0].clone(), 1));
        self.finish(text, count, "")
    }

    fn get_notice(&self) -> &'static str {
        if self.batch.is_incomplete { INCOMPLETE_NOTICE } else { "" }
    }

    /// `text` shows the first `count` items. If it shows the last of them only in part, then
    /// `shown_content` is that item's content so far.
    fn finish(self, mut text: String, count: usize, shown_content: &str) -> Output {
        if count == 0 && self.request.token.is_some() {
            text = "[That was the end of the list.]\n".to_owned();
        } else if count == 0 {
            let start = if self.batch.is_incomplete { "Nothing to show" } else { "No results" };
            let line = format!("[{start} for {}.{}", self.request.query_text, self.empty_advice);
            text = truncate_line(line, self.get_free_bytes()) + "]\n";
        }
        let mut output = Output::from_text([&self.header, &text, self.get_notice()].concat());
        let Some(&anchor) = self.batch.anchors[..count].last() else { return output };

        let is_partial = !shown_content.is_empty();
        if is_partial || count < self.batch.items.len() || self.batch.has_more {
            let token = PageToken {
                query_hash: self.request.query_hash,
                anchor,
                offset: shown_content.len().try_into().unwrap_or(u32::MAX),
                shown_checksum: compute_checksum(shown_content.as_bytes()),
                reference_time: self.request.reference_time,
            };
            let token = token.encode();
            let reason = if is_partial { "This message goes on" } else { self.more_text };
            output.text += &format!("[{reason}. Repeat this call with pageToken \"{token}\".]\n");
            output.next_page_token = Some(token);
        } else if !self.batch.is_incomplete {
            output.text += &self.end_text;
        }
        output
    }
}

impl PageWriter<'_, ChatMessage> {
    /// `render(count)` writes the first `count` messages. A message that does not fit alone is
    /// written by `transcript`, in parts that each take an output.
    pub fn write_messages(
        mut self,
        transcript: &Transcript,
        render: impl Fn(usize) -> String,
    ) -> Output {
        let Some(first) = self.batch.items.first() else {
            return self.finish(String::new(), 0, "");
        };
        let content = transcript.format_content(first);

        let mut offset = 0;
        // The token's message may have been deleted since its last part.
        if let Some(token) = self.request.token
            && token.offset > 0
            && token.anchor.id_hash == self.batch.anchors[0].id_hash
        {
            match content.get(..token.offset as usize) {
                Some(shown) if compute_checksum(shown.as_bytes()) == token.shown_checksum => {
                    offset = shown.len();
                }
                _ => self.header += CHANGED_NOTICE,
            }
        }

        let free_bytes = self.get_free_bytes();
        if offset == 0
            && let Some((text, count)) = fit_prefix(self.batch.items.len(), free_bytes, render)
        {
            return self.finish(text, count, "");
        }
        let (text, next_offset) = transcript.render_part(first, &content, offset, free_bytes);
        self.finish(text, 1, &content[..next_offset.unwrap_or(0)])
    }
}
