//! Turns the Markdown parser's events into text, mentions and links.

use std::{mem, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{
    layout::Layout,
    mask::{MARKER, mask, unmask},
    parsed::Body,
    parts::Mention,
    tag::{ChatTag, Kind, format_mention},
    urls::{is_url, is_url_terminator},
};
use crate::model::UserId;

pub(in crate::model) fn parse_markdown(markdown: &str) -> Body {
    if is_one_plain_line(markdown) {
        return Body::plain(markdown);
    }
    let source = mask(markdown);
    let mut reader = Reader { source: &source, ..Reader::default() };
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        reader.handle_event(event, range);
    }
    reader.out.finish()
}

/// Whether the parser would return the body unchanged, as it would for most short messages.
fn is_one_plain_line(markdown: &str) -> bool {
    let may_be_markup =
        |byte| matches!(byte, b'\\' | b'`' | b'*' | b'_' | b'~' | b'[' | b'<' | b'&' | ..b' ');
    let may_start_block = |c: char| c.is_ascii() && !c.is_ascii_alphabetic();
    !markdown.starts_with(may_start_block)
        && !markdown.ends_with(' ')
        && !markdown.bytes().any(may_be_markup)
}

#[derive(Default)]
struct Reader<'a> {
    source: &'a str,
    out: Layout<'a>,
    /// What to write at the end of each open link or style, innermost last.
    endings: Vec<Ending>,
    /// Chat's tags that await their closing tag, innermost last.
    open_tags: Vec<Kind>,
    pending_replacement: Option<PendingReplacement>,
    is_after_block: bool,
    is_in_code_block: bool,
    /// Whether the last line of code was complete.
    has_unwritten_newline: bool,
    is_in_link: bool,
    is_in_bare_url: bool,
}

enum Ending {
    Style,
    Link {
        label_start: usize,
        url: String,
    },
    /// The closing marks of something that only looked like markup.
    Literal(String),
}

/// Text at the end of the current line that a later event may replace.
enum PendingReplacement {
    /// An unescaped `<` at this offset, which may begin `<users/ID>` or `<url|label>`.
    Angle(usize),
    /// The text shown for an opening tag. What the tag encloses follows it.
    Tag(Range<usize>),
}

impl<'a> Reader<'a> {
    fn handle_event(&mut self, event: Event<'a>, range: Range<usize>) {
        // The text of a tight list's item has no paragraph around it, so any event can follow a block.
        if !matches!(event, Event::End(_))
            && (mem::take(&mut self.is_after_block) || starts_block(&event))
        {
            self.separate_blocks(range.start);
        }

        let typed = self.source.get(range).unwrap_or_default();
        match event {
            Event::Start(tag) => self.handle_start_tag(tag, typed),
            Event::End(tag) => self.handle_end_tag(tag, typed),
            Event::Text(code) if self.is_in_code_block => self.push_code_lines(&code),
            // A marker written as an entity came from the sender and not from `mask`, so it is
            // replaced.
            Event::Text(text) if typed.starts_with('&') && text.chars().eq([MARKER]) => {
                self.out.push("\u{fffd}");
            }
            Event::Text(text) => {
                self.push_text(&text);
                // `MessageText` ends a URL with an entity when italics follow it directly.
                self.is_in_bare_url &= !(typed.starts_with("&#") || typed == "&lt;");
            }
            Event::Code(code) => self.push_inline_span(&unmask(&code)),
            Event::InlineHtml(html) | Event::Html(html) => self.handle_html(&unmask(&html)),
            Event::SoftBreak => self.push_text(" "),
            Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.out.push(typed.trim());
                self.is_after_block = true;
            }
            // The parser's other events need options that are off.
            _ => self.out.push(&unmask(typed)),
        }
    }

    fn handle_start_tag(&mut self, tag: Tag<'a>, typed: &'a str) {
        match tag {
            Tag::BlockQuote(_) => self.out.open_container(">"),
            Tag::Item => self.out.open_container(parse_list_marker(typed)),
            Tag::CodeBlock(kind) => {
                self.is_in_code_block = true;
                // Users start their code on the fence's line, where Markdown expects a language.
                if matches!(kind, CodeBlockKind::Fenced(info) if !info.is_empty()) {
                    let line = typed.lines().next().unwrap_or_default().trim();
                    let fence = if line.starts_with('~') { '~' } else { '`' };
                    self.push_code_lines(line.trim_start_matches(fence).trim_start());
                    self.has_unwritten_newline = true;
                }
            }
            Tag::Emphasis | Tag::Strong | Tag::Strikethrough
                if self.is_in_bare_url && find_url_marks(&tag, typed).is_some() =>
            {
                let marks = find_url_marks(&tag, typed).unwrap_or_default();
                self.out.push(marks);
                self.endings.push(Ending::Literal(marks.to_owned()));
            }
            Tag::Emphasis | Tag::Strong | Tag::Strikethrough => {
                self.change_style();
                self.endings.push(Ending::Style);
            }
            Tag::Link { link_type, dest_url, title, .. }
            | Tag::Image { link_type, dest_url, title, .. } => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                self.start_link(format!("{scheme}{}", unmask(&dest_url)), &unmask(&title), typed);
            }
            _ => {}
        }
    }

    fn handle_end_tag(&mut self, tag: TagEnd, typed: &str) {
        // Users draw a line under a row of text, which Markdown takes for the mark of a heading.
        // The tag is tested first, because scanning `typed` for each nested style is quadratic.
        if let TagEnd::Heading(_) = tag
            && let Some((_, rule)) = typed.trim_end().rsplit_once('\n')
        {
            self.end_line();
            self.out.push(rule.trim_start_matches([' ', '\t', '>']));
        }
        // A heading or a code block with nothing in it, such as a lone `#`, shows as it was typed.
        if matches!(tag, TagEnd::Heading(_) | TagEnd::CodeBlock) && !self.out.is_inside_line() {
            self.out.push(&unmask(typed.lines().next().unwrap_or_default()));
        }

        match tag {
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::Link
            | TagEnd::Image => {
                match self.endings.pop() {
                    Some(Ending::Link { label_start, url }) => self.end_link(label_start, url),
                    Some(Ending::Literal(marks)) => self.out.push(&marks),
                    Some(Ending::Style) | None => self.change_style(),
                }
                return;
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => self.out.close_container(),
            TagEnd::CodeBlock => {
                (self.is_in_code_block, self.has_unwritten_newline) = (false, false)
            }
            _ => {}
        }
        self.is_after_block = true;
    }

    /// Ends the line before a block, and keeps a blank line if the source has one there.
    fn separate_blocks(&mut self, block_start: usize) {
        if !self.out.is_inside_line() {
            return;
        }
        self.end_line();
        // After a tab, the parser can put a list item's start at the end of the line before.
        let through_start = &self.source.as_bytes()[..self.source.len().min(block_start + 1)];
        let previous_line = through_start.rsplit(|&byte| byte == b'\n').nth(1);
        if previous_line.is_some_and(|line| line.iter().all(|byte| b" \t>".contains(byte))) {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.out.end_line();
        self.pending_replacement = None;
        self.is_in_bare_url = false;
    }

    fn change_style(&mut self) {
        self.push_inline_span("");
    }

    fn push_inline_span(&mut self, text: &str) {
        self.out.push_span(text);
        self.is_in_bare_url = false;
    }

    fn push_code_lines(&mut self, code: &str) {
        for line in unmask(code).split_inclusive('\n') {
            // A line is ended only when another follows, so that a block ends as a paragraph does.
            if mem::take(&mut self.has_unwritten_newline) {
                self.end_line();
            }
            self.has_unwritten_newline = line.ends_with('\n');
            self.out.push_span(line.trim_end_matches('\n'));
        }
    }

    fn push_text(&mut self, text: &str) {
        let last_word = text.rsplit(is_url_terminator).next().unwrap_or_default();
        self.is_in_bare_url =
            last_word.contains("://") || (self.is_in_bare_url && last_word.len() == text.len());
        for part in text.split_inclusive([MARKER, '>']) {
            let unmarked = part.trim_end_matches(MARKER);
            self.out.push(unmarked);
            if part.ends_with('>') {
                self.close_angle();
            } else if part.ends_with(MARKER)
                && self.out.get_text().ends_with('<')
                && !self.is_in_link
            {
                // `mask` puts a marker after a `<` only if the `<` is not escaped.
                self.pending_replacement =
                    Some(PendingReplacement::Angle(self.out.get_text().len() - 1));
            }
        }
    }

    /// Replaces the older forms, `<users/ID>` and `<url|label>`, once their `>` has been written.
    fn close_angle(&mut self) {
        let Some(PendingReplacement::Angle(start)) =
            self.pending_replacement.take_if(|pending_replacement| {
                matches!(pending_replacement, PendingReplacement::Angle(_))
            })
        else {
            return;
        };

        let text = self.out.get_text();
        let inside = text[start + 1..text.len() - 1].to_owned();
        if let Some(user) = inside.parse::<UserId>().ok().filter(|user| *user == inside) {
            let mention = Mention::new().user(user);
            self.out.split_off(start);
            self.out.push_span(&format_mention(&mention, None).unwrap_or_default());
            self.out.get_mentions_mut().push(mention);
        } else if let Some((url, label)) = inside.split_once('|')
            && is_url(url)
            && !url.contains(char::is_whitespace)
        {
            self.out.split_off(start);
            self.out.push(label);
            self.end_link(start, url.to_owned());
        }
    }

    fn start_link(&mut self, url: String, title: &str, typed: &str) {
        self.pending_replacement = None;
        let ending = if is_url(&url) && !self.is_in_link {
            self.is_in_link = true;
            Ending::Link { label_start: self.out.pin_position(), url }
        } else if typed.starts_with('<') {
            self.out.push("<");
            Ending::Literal(">".to_owned())
        } else {
            self.out.push(if typed.starts_with('!') { "![" } else { "[" });
            let title = if title.is_empty() { String::new() } else { format!(" \"{title}\"") };
            Ending::Literal(format!("]({url}{title})"))
        };
        self.endings.push(ending);
    }

    fn end_link(&mut self, label_start: usize, url: String) {
        if self.out.get_text()[label_start..].trim().is_empty() {
            self.out.push(&url);
        }
        self.out.end_span(label_start, Some(url));
        (self.pending_replacement, self.is_in_link, self.is_in_bare_url) = (None, false, false);
    }

    fn handle_html(&mut self, html: &str) {
        let pending_replacement = self.pending_replacement.take();
        let parse_result = ChatTag::parse(html).and_then(|tag| match tag.is_closing {
            true => self.close_tag(tag.kind, pending_replacement),
            false => self.open_tag(&tag),
        });
        if parse_result.is_none() {
            self.out.push(&html.replace('\n', " "));
        }
    }

    /// `None` if the tag does not say whom or what it stands for.
    fn open_tag(&mut self, tag: &ChatTag<'_>) -> Option<()> {
        let shown = match tag.kind {
            Kind::User => {
                let (mention, shown) = tag.parse_mention()?;
                self.out.get_mentions_mut().push(mention);
                shown
            }
            Kind::Emoji => tag.parse_emoji()?,
            Kind::Citation => {
                self.out.add_citation_id(tag.get_attribute("data-id").unwrap_or_default());
                String::new()
            }
        };
        let start = self.out.pin_position();
        self.push_inline_span(&shown);
        if !tag.is_self_closing {
            self.open_tags.push(tag.kind);
            self.pending_replacement = Some(PendingReplacement::Tag(start..start + shown.len()));
        }
        Some(())
    }

    /// `None` if no such tag is open.
    fn close_tag(
        &mut self,
        kind: Kind,
        pending_replacement: Option<PendingReplacement>,
    ) -> Option<()> {
        self.open_tags.pop_if(|open| *open == kind)?;
        match pending_replacement {
            Some(PendingReplacement::Tag(shown)) if kind != Kind::Citation => {
                self.merge_enclosed(kind, shown)
            }
            _ => self.change_style(),
        }
        Some(())
    }

    /// Avoids showing a name twice when a tag also encloses it. Other enclosed text stays.
    fn merge_enclosed(&mut self, kind: Kind, shown: Range<usize>) {
        let bare = |text: &str| text.trim().trim_matches(['@', ':']).to_owned();
        let enclosed = self.out.split_off(shown.end);
        let name = bare(&enclosed);
        if enclosed.trim().is_empty() || name == bare(&self.out.get_text()[shown.clone()]) {
            return;
        }
        match self.out.get_mentions_mut().last_mut() {
            Some(mention) if kind == Kind::User && mention.name.is_none() && !name.is_empty() => {
                let name = enclosed.trim().trim_start_matches('@');
                mention.name = Some(name.to_owned());
                self.out.split_off(shown.start);
                self.out.push_span(&format!("@{name}"));
            }
            _ => self.out.push(&format!(" {}", enclosed.trim_start())),
        }
    }
}

fn starts_block(event: &Event<'_>) -> bool {
    use Tag::{BlockQuote, CodeBlock, Heading, Item, List, Paragraph};
    matches!(
        event,
        Event::Rule
            | Event::Start(
                Paragraph | Heading { .. } | BlockQuote(_) | CodeBlock(_) | List(_) | Item
            )
    )
}

/// The bullet or number that an item was typed with. The parser reports only a list's first number.
fn parse_list_marker(item: &str) -> &str {
    let item = item.trim_start_matches([' ', '\t', '\n', '>']);
    let digits = item.bytes().take_while(u8::is_ascii_digit).count();
    item.get(..=digits).unwrap_or("-")
}

/// The marks of a style that are more likely part of the URL that they follow, as in
/// `/__init__.py`, `/web/*/` and `#:~:text=`.
fn find_url_marks<'a>(style: &Tag<'_>, typed: &'a str) -> Option<&'a str> {
    let is_double = *style == Tag::Strong || typed.starts_with("~~");
    typed.get(..1 + usize::from(is_double)).filter(|marks| !matches!(*marks, "**" | "~~"))
}
