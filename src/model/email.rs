//! Parses an email address in the forms that users paste.

use std::{borrow::Cow, rc::Rc, sync::Arc};

use super::{Name, User, whitespace::is_whitespace_or_invisible};

/// An argument that stands for an email address: a string, a [`Name`] or a [`User`].
///
/// A string may be in any pasted form, such as `Dana Levi <dana@example.com>`. A request for a
/// `User` that has no email address, such as an app, is rejected before any I/O.
pub trait AsEmail {
    /// The text of the address, which is empty if there is none.
    fn as_email(&self) -> &str;
}

macro_rules! as_email_for_strings {
    ($($type:ty),*) => {$(
        impl AsEmail for $type {
            fn as_email(&self) -> &str {
                self
            }
        }
    )*};
}

as_email_for_strings!(str, String, Box<str>, Rc<str>, Arc<str>, Cow<'_, str>, Name);

impl AsEmail for User {
    fn as_email(&self) -> &str {
        &self.email
    }
}

impl<T: AsEmail + ?Sized> AsEmail for &T {
    fn as_email(&self) -> &str {
        T::as_email(self)
    }
}

impl<T: AsEmail + ?Sized> AsEmail for &mut T {
    fn as_email(&self) -> &str {
        T::as_email(self)
    }
}

/// Why [`parse_email`] rejects `text`, for an error message.
pub(crate) fn describe_invalid_email(text: &str) -> &'static str {
    if text.is_empty() {
        "is blank, or is a `User` that has no email address"
    } else {
        "is not one email address"
    }
}

/// Returns the bare email address in `text`, or `None` unless `text` has exactly one.
///
/// The address may follow `mailto:` or `users/`, and may be inside padding, quotes, or angle
/// brackets with an optional display name.
pub(crate) fn parse_email(text: &str) -> Option<&str> {
    let text = trim_surroundings(text);
    let Some((display_name, bracketed)) =
        text.strip_suffix('>').and_then(|text| text.rsplit_once('<'))
    else {
        return parse_unbracketed(text);
    };
    parse_unbracketed(bracketed).filter(|email| is_display_name_of(display_name, email))
}

/// Returns the bare email address in `text`. Other text is only trimmed, so that validation can
/// accept it as a user id or reject it.
pub(crate) fn normalize_email(text: &str) -> &str {
    parse_email(text).unwrap_or_else(|| text.trim_matches(is_whitespace_or_invisible))
}

/// Whether `text` is already a bare email address. For a caller's input, use [`parse_email`].
pub(crate) fn is_email(text: &str) -> bool {
    let is_made_of = |part: &str, symbols: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || symbols.contains(c))
    };
    text.split_once('@').is_some_and(|(local_part, domain)| {
        is_made_of(local_part, ".-_+'=%#") && is_made_of(domain, ".-_")
    })
}

/// Trims padding, and the separator that is copied with an entry of a recipient list.
fn trim_surroundings(text: &str) -> &str {
    text.trim_start_matches(is_whitespace_or_invisible)
        .trim_end_matches(|c| is_whitespace_or_invisible(c) || ",;.".contains(c))
}

fn parse_unbracketed(text: &str) -> Option<&str> {
    let text = trim_surroundings(text);
    let text = strip_quotes(text).unwrap_or(text);
    let email = match text.split_once(':') {
        Some((scheme, target)) if scheme.eq_ignore_ascii_case("mailto") => parse_mailto(target)?,
        _ => text.strip_prefix("users/").unwrap_or(text),
    };
    Some(email.trim_matches(is_whitespace_or_invisible)).filter(|email| is_email(email))
}

/// Returns the recipient in the text after `mailto:`, without a query such as `?subject=Hi`.
fn parse_mailto(target: &str) -> Option<&str> {
    let (recipient, query) = target.split_once('?').unwrap_or((target, ""));
    let has_other_recipients = query.contains('@') || query.contains("%40");
    // A percent-encoded recipient would be sent as a different email address.
    (!has_other_recipients && !recipient.contains('%')).then_some(recipient)
}

/// Whether `name` can be the display name of `email`, rather than earlier entries of a list.
/// Mail clients often repeat the email address as its own name.
fn is_display_name_of(name: &str, email: &str) -> bool {
    let name = name.trim_matches(is_whitespace_or_invisible);
    let has_unquoted_bracket = strip_quotes(name).is_none() && name.contains(['<', '>']);
    let is_other_email = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '_');
        word.contains('@') && !word.eq_ignore_ascii_case(email)
    };
    !has_unquoted_bracket && !name.split_whitespace().any(is_other_email)
}

/// Returns the content of `text` if it is one quoted string.
fn strip_quotes(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|content| !content.contains(quote))
    })
}
