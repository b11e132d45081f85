//! Markdown in which `@[Name]` stands for a mention.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::mask::{mask, unmask};

pub(crate) struct Draft {
    /// Masked, so that it parses as a received body does.
    source: String,
    /// The range and the name of each mention, in order and not overlapping.
    mentions: Vec<(Range<usize>, String)>,
}

impl Draft {
    pub fn parse(markdown: &str) -> Self {
        let source = mask(markdown);
        let mut mentions = Vec::new();
        // In order, and not nested.
        let mut literal_ranges: Vec<Range<usize>> = Vec::new();
        for (event, range) in
            Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
        {
            match event {
                Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::CodeBlock(_) | Tag::Link { .. })
                    if literal_ranges.last().is_none_or(|last| last.end <= range.start) =>
                {
                    literal_ranges.push(range)
                }
                _ => {}
            }
        }

        let mut previous_end = 0;
        for (start, _) in source.match_indices("@[") {
            let name_start = start + "@[".len();
            let Some(length) = source[name_start..].find(['[', ']', '\n']) else { break };
            let range = start..name_start + length + 1;

            let bracket = start + 1;
            let index = literal_ranges.partition_point(|literal| literal.end <= bracket);
            let is_literal = start < previous_end
                || !source[range.clone()].ends_with(']')
                || source[..start].ends_with('\\')
                || literal_ranges.get(index).is_some_and(|literal| literal.contains(&bracket));
            if !is_literal {
                previous_end = range.end;
                let name = unmask(&source[name_start..name_start + length]).into_owned();
                mentions.push((range, name));
            }
        }
        Self { source, mentions }
    }

    /// The names in `@[…]`, in order.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(|(_, name)| name.as_str())
    }

    /// Whether the Markdown has a part that `shown_text`, which is what a reader sees, leaves out.
    pub fn has_hidden_content(&self, shown_text: &str) -> bool {
        let mut parser = Parser::new_ext(&self.source, Options::ENABLE_STRIKETHROUGH);
        if parser.reference_definitions().iter().next().is_some() {
            return true;
        }
        parser.any(|event| match event {
            Event::Start(Tag::Link { title, .. }) => !title.is_empty(),
            Event::Start(Tag::Image { .. }) => true,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => !language.is_empty(),
            Event::Html(html) | Event::InlineHtml(html) => !shown_text.contains(&*unmask(&html)),
            _ => false,
        })
    }

    /// Returns the Markdown to send, with `format_mention(index)` instead of each `@[…]`.
    pub fn render(&self, format_mention: impl Fn(usize) -> String) -> String {
        let mut markdown = String::new();
        let mut copied = 0;
        for (index, (range, _)) in self.mentions.iter().enumerate() {
            markdown.push_str(&unmask(&self.source[copied..range.start]));
            markdown.push_str(&format_mention(index));
            copied = range.end;
        }
        markdown + &unmask(&self.source[copied..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(markdown: &str) -> String {
        Draft::parse(markdown).render(|index| format!("<{index}>"))
    }

    #[test]
    fn code_and_links_are_unchanged() {
        for markdown in
            ["```\n@[a]\nb\n```", "    @[a]\n    b", "`@[a]`", "\\@[a]", "@[a](http://b)", "@[a"]
        {
            assert_eq!(render(markdown), markdown);
        }
    }

    #[test]
    fn mentions_are_replaced_in_order() {
        assert_eq!(render("@[a b]: hi\n@[@[c]"), "<0>: hi\n@[<1>");
    }
}
