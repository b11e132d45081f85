//! What Chat rejects in a message's text.

use std::collections::HashSet;

use crate::{
    error::{Error, Result},
    model::body::{Mention, parse_markdown},
};

const MAX_BYTES: usize = 32_000;
pub(crate) const MAX_MENTIONS: usize = 10;
pub(super) const EVERYONE_IS_FORBIDDEN: &str = "mentioning everyone is forbidden";

pub(super) fn check_size(markdown: &str) -> Result<()> {
    let byte_count = markdown.len();
    if byte_count <= MAX_BYTES {
        return Ok(());
    }
    let problem = format!("is {byte_count} bytes as Markdown; the limit is {MAX_BYTES}");
    let hint = format!(
        "A message may have {MAX_BYTES} bytes, with its escapes. Send the text in parts, such as a \
         first message and replies in its thread."
    );
    Err(Error::invalid("messageText", problem).with_hint(hint))
}

/// Checks `markdown` with the parser of received bodies, so that sending and reading agree on what
/// is a mention or a citation.
pub(super) fn check_markdown(markdown: &str, citation_ids: &HashSet<&str>) -> Result<(), String> {
    let body = parse_markdown(markdown);
    if body.mentions.len() > MAX_MENTIONS {
        return Err(format!("has more than {MAX_MENTIONS} mentions"));
    }
    if body.mentions.iter().any(Mention::is_everyone) {
        return Err(EVERYONE_IS_FORBIDDEN.to_owned());
    }
    match body.citation_ids.iter().position(|id| !citation_ids.contains(id.as_str())) {
        Some(index) => {
            Err(format!("the id of the citation at index {index} is not in inlineCitations"))
        }
        None => Ok(()),
    }
}
