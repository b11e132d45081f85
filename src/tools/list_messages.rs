//! `list_messages`

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Effect, Paged, Quota, Tool,
    declaration::{CONVERSATION, Declaration, Declared, TIME},
    paged::{check_page_size, get_message_key, paging},
    request::{declared, from_id, request},
    response_checks::check_no_embedded_error,
    rules::{
        check_conversation_and_thread, check_time_range, lower_end, normalize_end_time,
        normalize_start_time, unwrap_or_empty_id,
    },
    scope,
};
use crate::{
    error::Result,
    model::{ChatMessage, ConversationId, ThreadId, proto_json::response},
};

request! {
    /// The messages of one conversation or thread, newest first.
    ///
    /// Going by the Chat REST API, it leaves out only private messages and system notices.
    pub struct ListMessagesRequest {
        required {
            /// The conversation.
            pub conversation_id as "conversationId": ConversationId
                => public().about(CONVERSATION),
        }
        optional {
            /// Only this thread.
            pub thread_id as "threadId": Option<ThreadId> => public(),
            /// Only messages created after this.
            pub start_time as "startTime": Option<Timestamp> => public().about(TIME),
            /// Only messages created before this.
            pub end_time as "endTime": Option<Timestamp> => public(),
            /// The most messages on one page.
            pub page_size as "pageSize": Option<u32> => public().set_max_count(Self::MAX_PAGE_SIZE),
            /// Which page to fetch.
            pub page_token as "pageToken": Option<String>,
        }
    }
}

response! {
    /// One page of a conversation.
    pub struct ListMessagesResponse {
        /// The messages, newest first.
        pub messages as "messages": Vec<ChatMessage>,
        /// The token of the next page. `None` on the last.
        pub next_page_token as "nextPageToken": Option<String>,
        /// The server's report of what it withheld, if it sent one.
        pub omitted_content as "omittedContent": Option<Value>,
    }
}

paging! {
    ListMessagesRequest, default: 20, max: 50;
    ListMessagesResponse.messages: ChatMessage, id: get_message_key, time: create_time;

    fn is_newest_first(&self) -> bool {
        true
    }

    fn lower_end_time(&mut self, end: Timestamp) {
        self.end_time = lower_end(self.start_time, self.end_time, end);
    }
}

impl ListMessagesRequest {
    /// Lists an entire conversation.
    pub fn new(conversation: impl Into<ConversationId>) -> Self {
        Self::with_required(conversation.into())
    }

    /// Lists only this thread, which must belong to the conversation.
    #[must_use]
    pub fn thread_id(mut self, thread: impl Into<ThreadId>) -> Self {
        self.thread_id = Some(thread.into());
        self
    }

    /// Lists only messages created from this time on. The ordered and concurrent reads include
    /// it, and whether the server does is not known. `Timestamp::MIN` is no bound.
    #[must_use]
    pub fn start_time(self, time: Timestamp) -> Self {
        Self { start_time: normalize_start_time(time), ..self }
    }

    /// Lists only messages created before this time. The ordered and concurrent reads exclude it,
    /// and whether the server does is not known. `Timestamp::MAX` is no bound.
    #[must_use]
    pub fn end_time(self, time: Timestamp) -> Self {
        Self { end_time: normalize_end_time(time), ..self }
    }
}

from_id!(ListMessagesRequest: ConversationId => Self::new);
from_id!(ListMessagesRequest: ThreadId => |thread: ThreadId| {
    Self::new(unwrap_or_empty_id(thread.conversation())).thread_id(thread)
});

impl Declared for ListMessagesRequest {
    const TOOL: Declaration = Declaration {
        name: "list_messages",
        about: "Read a conversation's or a thread's newest messages, or those around a message's link.",
        effect: Effect::Read,
        quota: Quota::Read,
        scope: scope::MESSAGES_READONLY,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for ListMessagesRequest {
    type Response = ListMessagesResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_page_size(self)?;
        check_conversation_and_thread(Some(&self.conversation_id), self.thread_id.as_ref())?;
        check_time_range(self.start_time, self.end_time)?;
        self.check_extra()
    }

    fn check(&self, page: &ListMessagesResponse) -> Result<()> {
        check_no_embedded_error(!page.messages.is_empty(), &page.extra)
    }
}
