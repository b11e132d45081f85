//! The mentions and links in a body.

use crate::model::UserId;

/// A mention of a human user, an app or everyone.
///
/// ```
/// use chatmcp::{ChatMessage, Mention, UserId};
///
/// let body = r#"<chat-user data-user="users/1" data-display-name="Dana Levi"/>"#;
/// let dana = Mention::new().user("users/1".parse::<UserId>()?).name("Dana Levi");
/// assert_eq!(ChatMessage::new().plaintext_body(body).mentions(), [dana]);
/// # Ok::<(), chatmcp::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mention {
    /// Who is mentioned. It is `users/EMAIL` if the body has an email address and no id, and `None`
    /// if the body has only a name.
    pub user: Option<UserId>,
    /// The display name, without an `@`, if the body has one.
    pub name: Option<String>,
}

impl Mention {
    /// Makes a mention with nothing set, to fill in for a test.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `user`.
    #[must_use]
    pub fn user(self, user: impl Into<UserId>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Sets `name`.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Whether it mentions everyone in the conversation, which Chat writes as `users/all`.
    pub fn is_everyone(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.as_str().eq_ignore_ascii_case("users/all"))
    }
}

/// A link in a body.
///
/// The sender chooses both fields, so a label may look like a different URL than `url`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Link {
    /// Where the link leads. It has a scheme, which need not be `https`.
    pub url: String,
    /// The text that a user sees. For a bare URL, it is the URL.
    pub label: String,
}

impl Link {
    /// Makes a link, to compare with in a test.
    pub fn new(url: impl Into<String>, label: impl Into<String>) -> Self {
        Self { url: url.into(), label: label.into() }
    }
}
