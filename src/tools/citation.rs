//! The sources that a sent message cites.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    declaration::{Argument, Kind},
    request::ArgumentType,
    rules::{check_count, require},
};
use crate::{
    error::{Error, Result},
    model::{check_citation_id, parse_web_url},
};

/// The sources behind the text that [`MessageText::citation`](crate::MessageText::citation) marks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Citation {
    /// The id that the text refers to.
    pub id: String,
    /// The sources.
    pub cited_sources: Vec<CitedSource>,
}

impl ArgumentType for Citation {
    const KIND: Kind = Kind::Object(&[
        Argument::required("id", Kind::Text),
        Argument::required("citedSources", Vec::<CitedSource>::KIND),
    ]);
}

impl Citation {
    /// The id is 1 to 63 ASCII letters, digits, `_` or `-`, unique in the message. At least one
    /// source is required.
    pub fn new(id: impl Into<String>, sources: impl IntoIterator<Item = CitedSource>) -> Self {
        Self { id: id.into(), cited_sources: sources.into_iter().collect() }
    }
}

/// A page that a message cites.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CitedSource {
    /// The source's title.
    pub title: String,
    /// The source's URL.
    pub url: String,
    /// An excerpt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// Footer text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footer: Option<String>,
    /// A picture's URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
}

impl ArgumentType for CitedSource {
    const KIND: Kind = Kind::Object(&[
        Argument::required("title", Kind::Text),
        Argument::required("url", Kind::Text),
        Argument::optional("snippet", Kind::Text),
        Argument::optional("footer", Kind::Text),
        Argument::optional("imageUrl", Kind::Text),
    ]);
}

impl CitedSource {
    /// The title must not be blank, and the URL must be `http` or `https`.
    pub fn new(title: impl Into<String>, url: impl AsRef<str>) -> Self {
        let url = url.as_ref().trim().to_owned();
        Self { title: title.into(), url, snippet: None, footer: None, image_url: None }
    }

    /// Adds an excerpt of at most 1,000 characters.
    #[must_use]
    pub fn snippet(self, snippet: impl Into<String>) -> Self {
        Self { snippet: Some(snippet.into()), ..self }
    }

    /// Adds footer text.
    #[must_use]
    pub fn footer(self, footer: impl Into<String>) -> Self {
        Self { footer: Some(footer.into()), ..self }
    }

    /// Adds a picture, by its `https` URL.
    #[must_use]
    pub fn image_url(self, url: impl AsRef<str>) -> Self {
        Self { image_url: Some(url.as_ref().trim().to_owned()), ..self }
    }

    fn validate(&self) -> Result<()> {
        require(!self.title.trim().is_empty(), "title", "must not be blank")?;
        require(parse_web_url(&self.url).is_some(), "url", "must be an http or https URL")?;
        let is_short = |snippet: &str| snippet.chars().nth(1000).is_none();
        require(
            self.snippet.as_deref().is_none_or(is_short),
            "snippet",
            "is over 1000 characters",
        )?;
        let is_https = |url: &str| parse_web_url(url).is_some_and(|url| url.scheme() == "https");
        require(self.image_url.as_deref().is_none_or(is_https), "imageUrl", "must be an https URL")
    }
}

pub(super) fn check_citations(inline: &[Citation], footer: &[CitedSource]) -> Result<()> {
    check_count(inline, 20, "inlineCitations")?;
    let mut ids = HashSet::new();
    for citation in inline {
        check_citation_id(&citation.id)
            .map_err(|problem| Error::invalid("inlineCitations.id", problem))?;
        require(ids.insert(&citation.id), "inlineCitations.id", "must be unique")?;
        require(
            !citation.cited_sources.is_empty(),
            "inlineCitations.citedSources",
            "must not be empty",
        )?;
    }
    let cited = inline.iter().flat_map(|citation| &citation.cited_sources);
    let sources: Vec<_> = cited
        .map(|source| ("inlineCitations.citedSources", source))
        .chain(footer.iter().map(|source| ("footerCitedSources", source)))
        .collect();
    check_count(&sources, 50, "citedSources with footerCitedSources")?;
    sources
        .iter()
        .try_for_each(|(list, source)| source.validate().map_err(|error| error.with_context(list)))
}
