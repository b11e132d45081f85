//! `send_message`

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Citation, CitedSource, Effect, Quota, Tool,
    citation::check_citations,
    declaration::{CONVERSATION, Declaration, Declared},
    request::{declared, from_id, request},
    response_checks::check_no_embedded_error,
    rules::{check_conversation_and_thread, require, unwrap_or_empty_id},
    scope,
};
use crate::{
    error::Result,
    model::{
        ChatMessage, ConversationId, MessageId, MessageText, ThreadId, User, UserType,
        proto_json::response,
    },
};

const MAX_CARD_BYTES: usize = 32 * 1024;

request! {
    /// A message to send as the user.
    ///
    /// The server cannot distinguish a repeat from a new message, so the client never repeats a
    /// send that may have run. See
    /// [`Error::may_have_been_applied`](crate::Error::may_have_been_applied).
    pub struct SendMessageRequest {
        required {
            /// The conversation to send to.
            pub conversation_id as "conversationId": ConversationId
                => public().about(CONVERSATION),
            /// The message's body.
            pub message_text as "messageText": MessageText
                => about("Markdown. Mention with @[Whole Name]"),
        }
        optional {
            /// The thread to reply in. Without one, the message starts a new thread.
            pub thread_id as "threadId": Option<ThreadId> => public(),
            /// Cards v2 objects.
            pub cards as "cards": Vec<Value> => unlisted(),
            /// The sources behind citations in the text.
            pub inline_citations as "inlineCitations": Vec<Citation> => unlisted(),
            /// Sources listed under the message.
            pub footer_cited_sources as "footerCitedSources": Vec<CitedSource> => unlisted(),
        }
    }
}

response! {
    /// The server's confirmation that a message was posted.
    pub struct SendMessageResponse {
        /// The message as posted.
        pub message as "message": Option<ChatMessage>,
    }
}

/// Where [`Client::send`](crate::Client::send) posts: a conversation, or a thread in one.
///
/// A destination converts from a [`Conversation`](crate::Conversation), a [`ConversationId`] or a
/// [`ThreadId`], owned or borrowed.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    conversation_id: ConversationId,
    thread_id: Option<ThreadId>,
}

from_id!(Destination: ConversationId => |id| Self { conversation_id: id, thread_id: None });
from_id!(Destination: ThreadId => |id: ThreadId| Self {
    conversation_id: unwrap_or_empty_id(id.conversation()),
    thread_id: Some(id),
});

impl Destination {
    pub(crate) fn build_request(self, text: MessageText) -> SendMessageRequest {
        let request = SendMessageRequest::new(self.conversation_id, text);
        SendMessageRequest { thread_id: self.thread_id, ..request }
    }
}

impl SendMessageRequest {
    /// Starts a new thread. A string is plain text. The text must not be blank, and may be 32,000
    /// bytes as Markdown.
    pub fn new(conversation: impl Into<ConversationId>, text: impl Into<MessageText>) -> Self {
        Self::with_required(conversation.into(), text.into())
    }

    /// Replies to a message in its thread or, if it has none, in its conversation.
    pub fn reply_to(message: &ChatMessage, text: impl Into<MessageText>) -> Self {
        let request = Self::new(unwrap_or_empty_id(message.conversation()), text);
        Self { thread_id: message.thread_id.clone(), ..request }
    }

    /// Replies in this thread, which must belong to the conversation.
    #[must_use]
    pub fn thread_id(self, thread: impl Into<ThreadId>) -> Self {
        Self { thread_id: Some(thread.into()), ..self }
    }

    /// Adds Cards v2 objects of at most 32 KB each, with no images. Several cards need distinct
    /// `name`s. The Cloud project's Chat app must be a member of the space.
    #[must_use]
    pub fn cards(mut self, cards: impl IntoIterator<Item = Value>) -> Self {
        self.cards.extend(cards);
        self
    }

    /// Adds citations, at most 20. Each id that the text cites must be among them.
    #[must_use]
    pub fn inline_citations(mut self, citations: impl IntoIterator<Item = Citation>) -> Self {
        self.inline_citations.extend(citations);
        self
    }

    /// Adds sources under the message. With those of its citations, a message may have 50.
    #[must_use]
    pub fn footer_cited_sources(mut self, sources: impl IntoIterator<Item = CitedSource>) -> Self {
        self.footer_cited_sources.extend(sources);
        self
    }

    /// Whether the message has content that a list does not return, such as cards.
    pub(crate) fn has_unlisted_content(&self) -> bool {
        !(self.cards.is_empty()
            && self.inline_citations.is_empty()
            && self.footer_cited_sources.is_empty()
            && self.extra.is_empty())
    }
}

impl Declared for SendMessageRequest {
    const TOOL: Declaration = Declaration {
        name: "send_message",
        about: "Post as the user. With threadId or a message's link, it replies in that thread.",
        effect: Effect::Write,
        quota: Quota::Write,
        scope: scope::MESSAGES_CREATE,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for SendMessageRequest {
    type Response = SendMessageResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(Some(&self.conversation_id), self.thread_id.as_ref())?;
        check_cards(&self.cards)?;
        check_citations(&self.inline_citations, &self.footer_cited_sources)?;
        let citation_ids = self.inline_citations.iter().map(|citation| citation.id.as_str());
        self.message_text.validate(&citation_ids.collect())?;
        self.check_extra()
    }

    fn check(&self, response: &SendMessageResponse) -> Result<()> {
        check_no_embedded_error(response.message.is_some(), &response.extra)
    }

    fn get_posted_id(response: &SendMessageResponse) -> Option<MessageId> {
        response.message.as_ref()?.message_id.clone()
    }

    fn caller_in(response: &SendMessageResponse) -> Option<&User> {
        let sender = response.message.as_ref()?.sender.as_ref()?;
        (sender.user_id.is_some() && sender.user_type == Some(UserType::Human)).then_some(sender)
    }
}

fn check_cards(cards: &[Value]) -> Result<()> {
    let mut names = HashSet::new();
    for card in cards {
        require(card.is_object(), "cards", "each must be a JSON object")?;
        require(card.to_string().len() <= MAX_CARD_BYTES, "cards", "each may be at most 32 KB")?;
        require(!has_image(card), "cards", "images are not allowed")?;
        let is_distinct = card["name"].as_str().is_some_and(|name| names.insert(name));
        require(is_distinct || cards.len() == 1, "cards", "several cards need distinct `name`s")?;
    }
    Ok(())
}

fn has_image(json: &Value) -> bool {
    match json {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| key == "image" || key == "imageUrl" || has_image(value)),
        Value::Array(items) => items.iter().any(has_image),
        _ => false,
    }
}
