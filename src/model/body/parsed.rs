//! A parsed body: its text, and the mentions and links in it.

use std::ops::Range;

use super::{
    parts::{Link, Mention},
    urls::find_bare_urls,
};

/// A body that has been read.
#[derive(Default)]
pub(in crate::model) struct Body {
    pub text: String,
    pub mentions: Vec<Mention>,
    /// The `data-id` of each citation tag, in order. It is empty for a tag that has none.
    pub citation_ids: Vec<String>,
    /// In order, and not overlapping.
    pub(super) spans: Vec<Span>,
}

/// A part of the text where bare URLs are not looked for: a link, code, a mention or an emoji. An
/// empty span marks a change of style, which ends a bare URL.
pub(super) struct Span {
    pub range: Range<usize>,
    /// The target, if the span is a link's label.
    pub url: Option<String>,
}

impl Body {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn into_links(self) -> Vec<Link> {
        let bare_links = |prose| find_bare_urls(prose).into_iter().map(|url| Link::new(url, url));

        let (mut links, mut prose_start) = (Vec::new(), 0);
        for Span { range, url } in self.spans {
            links.extend(bare_links(&self.text[prose_start..range.start]));
            prose_start = range.end;
            links.extend(url.map(|url| Link::new(url, &self.text[range])));
        }
        links.extend(bare_links(&self.text[prose_start..]));
        links
    }

    pub fn into_text_with_urls(self) -> String {
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        for Span { range, url } in &self.spans {
            let label = &self.text[range.clone()];
            if let Some(url) = url
                && url != label
                && url.strip_prefix("mailto:") != Some(label)
            {
                text.extend([&self.text[copied..range.end], " (", url, ")"]);
                copied = range.end;
            }
        }
        text + &self.text[copied..]
    }
}
