//! Reads a body as a user sees it.
//!
//! `mask` turns off the parts of Markdown that would hide text, `reader` follows the parser's
//! events, `tag` decodes Chat's tags, and `layout` writes the lines of the `parsed` body.

#[cfg(feature = "agent")]
mod draft;
mod layout;
mod mask;
mod parsed;
mod parts;
mod reader;
mod tag;
mod urls;

#[cfg(feature = "agent")]
pub(crate) use draft::Draft;
pub(super) use mask::{mask, unmask};
pub(super) use parsed::Body;
pub use parts::{Link, Mention};
pub(super) use reader::parse_markdown;
