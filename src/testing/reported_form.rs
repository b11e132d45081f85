//! Converts a message body to the format that Google is reported to return.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::model::User;

const MAX_COLUMNS: usize = 80;

/// Wraps lines, escapes punctuation, and adds ids and names to mentions. The rendered text is
/// unchanged.
pub(super) fn rewrite_body<'a>(
    markdown: &str,
    find_user: impl Fn(&str) -> Option<&'a User>,
) -> String {
    let mut output = Output::default();
    // A heading cannot be wrapped, and an escape would be rendered literally in code or an
    // autolink.
    let (mut copied_offset, mut verbatim_depth) = (0, 0);
    for (event, range) in
        Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Link { .. } | Tag::Heading { .. }) => {
                verbatim_depth += 1
            }
            Event::End(TagEnd::CodeBlock | TagEnd::Link | TagEnd::Heading(_)) => {
                verbatim_depth -= 1
            }
            Event::Text(text) if verbatim_depth == 0 && *text == markdown[range.clone()] => {
                output.push_verbatim(&markdown[copied_offset..range.start]);
                output.push_text(&text);
                copied_offset = range.end;
            }
            Event::InlineHtml(_) | Event::Html(_) => {
                let tag = markdown[range.clone()].trim();
                if let Some(expanded) = expand_tag(tag, &find_user) {
                    output.push_verbatim(&markdown[copied_offset..range.start]);
                    output.push_verbatim(&markdown[range.clone()].replace(tag, &expanded));
                    copied_offset = range.end;
                }
            }
            _ => {}
        }
    }

    output.push_verbatim(&markdown[copied_offset..]);
    output.text
}

fn expand_tag<'a>(tag: &str, find_user: impl Fn(&str) -> Option<&'a User>) -> Option<String> {
    let opening_tag = tag.strip_suffix("/>")?;
    if opening_tag.starts_with("<chat-emoji ") {
        return Some(format!("{opening_tag}></chat-emoji>"));
    }
    let user = find_user(opening_tag.strip_prefix("<chat-user ")?.split('"').nth(1)?)?;
    let name = user.display_name.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;");
    let id = user.user_id.as_ref()?;
    Some(format!(r#"<chat-user data-user="{id}" data-display-name="{name}"></chat-user>"#))
}

#[derive(Default)]
struct Output {
    text: String,
    column: usize,
}

impl Output {
    fn push_verbatim(&mut self, markdown: &str) {
        markdown.chars().for_each(|c| self.push_char(c));
    }

    fn push_text(&mut self, text: &str) {
        for (index, c) in text.char_indices() {
            let after_digit = self.text.ends_with(|c: char| c.is_ascii_digit());
            let is_escaped = index == 0 && self.text.ends_with('\\');
            if !is_escaped && ("!#_".contains(c) || (c == '.' && after_digit)) {
                self.push_char('\\');
            }
            let wraps = c == ' ' && self.should_wrap_before(&text[index + 1..]);
            self.push_char(if wraps { '\n' } else { c });
        }
    }

    /// Wraps only before a letter, since another character could start a Markdown block.
    fn should_wrap_before(&self, rest: &str) -> bool {
        let word_length = rest.chars().take_while(|&c| c != ' ').count();
        self.column + 1 + word_length > MAX_COLUMNS
            && rest.starts_with(char::is_alphabetic)
            && self.text.ends_with(|c: char| c.is_alphanumeric() || ".,?!".contains(c))
    }

    fn push_char(&mut self, c: char) {
        self.text.push(c);
        self.column = if c == '\n' { 0 } else { self.column + 1 };
    }
}
