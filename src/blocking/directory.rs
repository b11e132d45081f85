//! The blocking form of a directory.

use super::Client;
use crate::{
    error::Result,
    lookup,
    model::{ChatMessage, Conversation, User},
};

/// A [`Directory`](crate::Directory) for synchronous programs. Clones share its cache.
#[derive(Clone, Debug)]
pub struct Directory {
    pub(super) client: Client,
    pub(super) inner: lookup::Directory,
}

impl Directory {
    /// See [`Directory::user_source`](crate::Directory::user_source). `source` may block.
    #[must_use]
    pub fn user_source(
        self,
        source: impl Fn(String) -> Result<Vec<User>> + Send + Sync + 'static,
    ) -> Self {
        let source = move |name| std::future::ready(source(name));
        Self { inner: self.inner.user_source(source), ..self }
    }

    /// See [`Directory::find`](crate::Directory::find).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find(&self, text: impl AsRef<str>) -> Result<Conversation> {
        self.client.wait(self.inner.find(text))
    }

    /// See [`Directory::get_conversation`](crate::Directory::get_conversation).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn get_conversation(&self, message: &ChatMessage) -> Result<Conversation> {
        self.client.wait(self.inner.get_conversation(message))
    }

    /// See [`Directory::describe_conversation`](crate::Directory::describe_conversation).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn describe_conversation(
        &self,
        id: impl Into<crate::ConversationId>,
    ) -> Result<Conversation> {
        self.client.wait(self.inner.describe_conversation(id))
    }

    /// See [`Directory::find_user`](crate::Directory::find_user).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_user(&self, name: impl AsRef<str>) -> Result<User> {
        self.client.wait(self.inner.find_user(name))
    }

    /// See [`Directory::find_member`](crate::Directory::find_member).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_member(
        &self,
        conversation: impl Into<crate::ConversationId>,
        name: impl AsRef<str>,
    ) -> Result<User> {
        self.client.wait(self.inner.find_member(conversation, name))
    }
}
