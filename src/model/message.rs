//! A message and its parts.

use jiff::Timestamp;

use super::{
    AttachmentId, ConversationId, Link, Mention, MessageId, Name, QuoteType, Source, ThreadId,
    UserId, UserType,
    body::{Body, parse_markdown},
    proto_json::response,
};

response! {
    /// One message.
    ///
    /// The server leaves out what is empty, so any field may be absent: `None`, or empty.
    ///
    /// ```
    /// use chatmcp::{ChatMessage, User};
    ///
    /// let message = ChatMessage::new().sender(User::new().display_name("Dana")).plaintext_body("Hi");
    /// assert_eq!(message.sender_name(), Some("Dana"));
    /// assert_eq!(message.create_time, None);
    /// ```
    pub struct ChatMessage {
        /// The message's id.
        pub message_id as "messageId": Option<MessageId>,
        /// The message's thread. `None` if the conversation has no threads.
        pub thread_id as "threadId": Option<ThreadId>,
        /// The message's body. Despite Google's name for the field, this is Markdown with tags,
        /// which [`text`](Self::text) turns into what a user sees.
        pub plaintext_body as "plaintextBody": String,
        /// Who wrote it.
        pub sender as "sender": Option<User>,
        /// When it was posted.
        pub create_time as "createTime": Option<Timestamp>,
        /// Whether it is a reply in a thread, and not the thread's first message.
        pub threaded_reply as "threadedReply": bool,
        /// The attached files.
        pub attachments as "attachments": Vec<ChatAttachmentMetadata>,
        /// The message's reactions, counted by emoji.
        pub reaction_summaries as "reactionSummaries": Vec<ReactionSummary>,
        /// The message that it quotes or forwards. Google marks this field as in development.
        pub quoted_message_metadata as "quotedMessageMetadata": Option<Box<QuotedMessageMetadata>>,
    }
}

/// Converts a message to its id. A request for one that has no id is rejected before any I/O.
impl From<&ChatMessage> for MessageId {
    fn from(message: &ChatMessage) -> Self {
        message.message_id.clone().unwrap_or_else(|| Self::unchecked(""))
    }
}

impl ChatMessage {
    /// The body as a user sees it.
    ///
    /// - Escapes and entities are resolved, and the marks of styles, headings and code are removed.
    /// - Wrapped lines are joined. Typed line breaks, list markers and a quote's `> ` are kept, and a
    ///   blank line separates paragraphs.
    /// - A mention is `@` and the name, else the email address, else the id. Everyone is `@all`.
    /// - A custom emoji is `:name:`, and a link or a citation is its label, without any tooltip.
    /// - Whatever is not understood, such as `Vec<String>` or an unknown tag, stays as it is.
    ///
    /// Each call parses the body again. The text is the sender's, and may hold control characters.
    ///
    /// ```
    /// let message = chatmcp::ChatMessage::new().plaintext_body(
    ///     r#"<chat-user data-user="users/1" data-display-name="Dana"/> it **failed**\! See [the log](https://example.com/7)"#,
    /// );
    /// assert_eq!(message.text(), "@Dana it failed! See the log");
    /// assert_eq!(message.text_with_urls(), "@Dana it failed! See the log (https://example.com/7)");
    /// ```
    pub fn text(&self) -> String {
        self.parse_body().text
    }

    /// The same as [`text`](Self::text), but a link whose label differs from its target reads
    /// `label (url)`. Use it for a reader that cannot click, such as a language model.
    pub fn text_with_urls(&self) -> String {
        self.parse_body().into_text_with_urls()
    }

    /// The mentions in the body, in order and with repeats. A tag inside code is not a mention.
    ///
    /// ```
    /// let message = chatmcp::ChatMessage::new().plaintext_body("<users/all>, not `<users/7>`");
    /// let mentions = message.mentions();
    /// assert!(mentions.len() == 1 && mentions[0].is_everyone());
    /// ```
    pub fn mentions(&self) -> Vec<Mention> {
        self.parse_body().mentions
    }

    /// The links in the body, in order. A bare URL counts if it has a scheme and is not inside code.
    /// It ends at whitespace or at the punctuation of any script, and keeps its letters.
    ///
    /// ```
    /// use chatmcp::{ChatMessage, Link};
    ///
    /// let message = ChatMessage::new().plaintext_body("[Plan](https://a.example) or https://b.example.");
    /// assert_eq!(
    ///     message.links(),
    ///     [Link::new("https://a.example", "Plan"), Link::new("https://b.example", "https://b.example")],
    /// );
    /// ```
    pub fn links(&self) -> Vec<Link> {
        self.parse_body().into_links()
    }

    fn parse_body(&self) -> Body {
        parse_markdown(&self.plaintext_body)
    }

    /// The id of the message's conversation, which is parsed from the message's id or its thread's.
    pub fn conversation(&self) -> Option<ConversationId> {
        let of_message = self.message_id.as_ref().and_then(MessageId::conversation);
        of_message.or_else(|| self.thread_id.as_ref()?.conversation())
    }

    /// The best name that the server gave for the sender. See [`User::name`].
    pub fn sender_name(&self) -> Option<&str> {
        self.sender.as_ref()?.name()
    }

    /// Whether the sender is this user: an email address (in any letter case, and in any form that
    /// [`UserId`] parses), a `users/ID` or a [`User`]. It is false if the server named no sender.
    ///
    /// `Client::me` returns the signed-in user, so that a program can avoid answering itself.
    pub fn is_from(&self, user: impl AsRef<str>) -> bool {
        let Ok(id) = user.as_ref().parse() else { return false };
        self.sender.as_ref().is_some_and(|sender| sender.has_identifier(&id))
    }
}

response! {
    /// A human user or an app.
    pub struct User {
        /// The user's id.
        pub user_id as "userId": Option<UserId>,
        /// The name that Chat shows.
        pub display_name as "displayName": Name,
        /// The email address. Empty for an app.
        pub email as "email": Name,
        /// Whether it is a human or an app.
        pub user_type as "userType": Option<UserType>,
    }
}

impl User {
    /// Whether `id` holds this user's email address or id.
    pub(crate) fn has_identifier(&self, id: &UserId) -> bool {
        let email = id.as_str().trim_start_matches("users/");
        self.email.eq_ignore_ascii_case(email) || self.user_id.as_ref() == Some(id)
    }

    /// The display name, else the email address, else the id.
    pub fn name(&self) -> Option<&str> {
        let id = self.user_id.as_ref().map_or("", UserId::as_str);
        [self.display_name.as_str(), &self.email, id].into_iter().find(|name| !name.is_empty())
    }
}

/// Gives the user's id, else the email address, else an empty string. That lets a `&User` be passed
/// to [`ChatMessage::is_from`] and [`MessageText::mention`](crate::MessageText::mention).
impl AsRef<str> for User {
    fn as_ref(&self) -> &str {
        self.user_id.as_ref().map_or(&self.email, UserId::as_str)
    }
}

response! {
    /// A file attached to a message. The endpoint does not serve the file itself.
    pub struct ChatAttachmentMetadata {
        /// The attachment's id.
        pub attachment_id as "attachmentId": Option<AttachmentId>,
        /// The file's name, as the sender chose it.
        pub filename as "filename": Name,
        /// The file's media type.
        pub mime_type as "mimeType": Name,
        /// Where it is stored.
        pub source as "source": Option<Source>,
        /// The file's id in Google Drive, if it is stored there.
        pub drive_file_id as "driveFileId": String,
    }
}

response! {
    /// How many users reacted with one emoji.
    pub struct ReactionSummary {
        /// The emoji itself, or a custom emoji's name.
        pub emoji as "emoji": Name,
        /// The number of reactions.
        pub count as "count": i32,
    }
}

response! {
    /// A message as another message quotes or forwards it.
    pub struct QuotedMessageMetadata {
        /// The quoted message's id.
        pub message_id as "messageId": Option<MessageId>,
        /// Whether it is replied to or forwarded.
        pub quote_type as "quoteType": Option<QuoteType>,
        /// The quoted message's body: plain text in a reply, and Markdown otherwise.
        pub plaintext_body as "plaintextBody": String,
        /// The display name of the quoted message's sender.
        pub sender as "sender": String,
        /// When it last changed.
        pub last_update_time as "lastUpdateTime": Option<Timestamp>,
        /// The quoted message's files.
        pub attachments as "attachments": Vec<ChatAttachmentMetadata>,
        /// Where it was forwarded from.
        pub forwarded_metadata as "forwardedMetadata": Option<ForwardedMetadata>,
    }
}

impl QuotedMessageMetadata {
    /// The quoted body as a user sees it. See [`ChatMessage::text`].
    ///
    /// The quote in a reply is already plain text, and is given unchanged.
    pub fn text(&self) -> String {
        self.parse_body().text
    }

    /// The text with the targets of its links. See [`ChatMessage::text_with_urls`].
    pub fn text_with_urls(&self) -> String {
        self.parse_body().into_text_with_urls()
    }

    /// The mentions in the quoted body. The quote in a reply is plain text, and has none.
    pub fn mentions(&self) -> Vec<Mention> {
        self.parse_body().mentions
    }

    /// The links in the quoted body. The quote in a reply is plain text, and has only bare URLs.
    pub fn links(&self) -> Vec<Link> {
        self.parse_body().into_links()
    }

    fn parse_body(&self) -> Body {
        match self.quote_type {
            Some(QuoteType::Reply) => Body::plain(&self.plaintext_body),
            _ => parse_markdown(&self.plaintext_body),
        }
    }
}

impl From<QuotedMessageMetadata> for Option<Box<QuotedMessageMetadata>> {
    fn from(quoted: QuotedMessageMetadata) -> Self {
        Some(Box::new(quoted))
    }
}

response! {
    /// The conversation that a message was forwarded from.
    pub struct ForwardedMetadata {
        /// The id of the conversation that the message was forwarded from.
        pub conversation_id as "conversationId": Option<ConversationId>,
        /// The name of that conversation.
        pub conversation_display_name as "conversationDisplayName": String,
    }
}
