//! Counts the kinds of tag and break in message bodies.
//!
//! Every label is fixed here, because an unknown tag can be something that a user typed.

use std::collections::{BTreeMap, BTreeSet};

use pulldown_cmark::{Event, LinkType, Parser, Tag};

const TAGS: [&str; 3] = ["chat-user", "chat-emoji", "chat-citation"];
const ATTRIBUTES: [&str; 6] = [
    "data-user",
    "data-email",
    "data-display-name",
    "data-emoji-name",
    "data-custom-emoji",
    "data-id",
];

/// A nested Markdown list of each kind, with the number of bodies that have it.
pub fn describe_bodies(bodies: &BTreeSet<&str>) -> String {
    if bodies.is_empty() {
        return "could not tell: no body was read".to_owned();
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for kind in bodies.iter().flat_map(|body| list_kinds(body)) {
        *counts.entry(kind).or_default() += 1;
    }
    let lines = String::from_iter(counts.iter().map(|(kind, n)| format!("\n  - {kind}: in {n}")));
    format!("distinct bodies: {}; kinds seen: {}{lines}", bodies.len(), counts.len())
}

fn list_kinds(body: &str) -> BTreeSet<String> {
    let (mut found, mut paragraphs, mut is_in_code) = (BTreeSet::new(), 0, false);
    for (event, range) in Parser::new(body).into_offset_iter() {
        let (before, source) = (&body[..range.start], &body[range.clone()]);
        let rest = &body[range.start..];
        let kind = match event {
            Event::SoftBreak => "soft break",
            Event::HardBreak if source.starts_with('\\') => "hard break, as a backslash",
            Event::HardBreak => "hard break, as two spaces",
            Event::Start(Tag::Paragraph) => {
                paragraphs += 1;
                continue;
            }
            Event::Start(Tag::CodeBlock(_)) => {
                is_in_code = true;
                "code block"
            }
            Event::End(_) => {
                is_in_code = false;
                continue;
            }
            Event::Start(Tag::Link { link_type: LinkType::Autolink, .. }) => {
                if source.contains('|') { "`<url|label>` link" } else { "`<url>` link" }
            }
            Event::Start(Tag::Link { link_type: LinkType::Inline, .. }) => "`[text](url)` link",
            Event::Html(html) | Event::InlineHtml(html) => {
                found.extend(html.split('<').skip(1).filter_map(classify_tag));
                continue;
            }
            Event::Text(_) if is_in_code => continue,
            Event::Text(_) if before.ends_with('\\') => "backslash escape",
            // These two older forms are not Markdown, so the parser emits them as text.
            Event::Text(_) if rest.starts_with("<users/") => "`<users/ID>` mention",
            Event::Text(_) if is_labelled_link(rest) => "`<url|label>` link",
            _ => continue,
        };
        found.insert(kind.to_owned());
    }

    found.extend((paragraphs > 1).then(|| "paragraph break".to_owned()));
    found
}

fn is_labelled_link(text: &str) -> bool {
    text.starts_with("<http") && text.split_once('>').is_some_and(|(link, _)| link.contains('|'))
}

/// The label of the tag that starts this text, which has lost its `<`. A closing tag has none.
fn classify_tag(text: &str) -> Option<String> {
    let inside = text.split('>').next().filter(|inside| !inside.starts_with('/'))?;
    let name = inside.split(|c: char| c.is_whitespace() || c == '/').next()?;
    if name == "br" {
        return Some("`<br>`".to_owned());
    }
    let Some(name) = TAGS.into_iter().find(|known| *known == name) else {
        return Some("another tag".to_owned());
    };
    let present = ATTRIBUTES.iter().filter(|known| inside.contains(&format!("{known}=")));
    let attributes = String::from_iter(present.map(|known| format!(" {known}")));
    Some(format!("`<{name}{attributes}{}>`", if inside.ends_with('/') { "/" } else { "" }))
}
