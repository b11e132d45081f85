//! `mark_as_unread`

use jiff::Timestamp;

use super::{
    Effect, Quota, Tool,
    declaration::{CONVERSATION, Declaration, Declared, TIME},
    request::{declared, getters, request},
    response_checks::check_no_embedded_error,
    rules::{MIN_TIME, check_conversation_and_thread, check_time, require, resolve_conversation},
    scope,
};
use crate::{
    error::Result,
    model::{ConversationId, ThreadId, proto_json::response},
};

request! {
    /// Moves the user's read position in a conversation or a thread back to an earlier time.
    ///
    /// A time at or after the current position changes nothing, and is no error.
    pub struct MarkAsUnreadRequest {
        required {
            /// The new read position. Later messages become unread.
            pub last_read_time as "lastReadTime": Timestamp => public().about(TIME),
        }
        optional {
            conversation_id as "conversationId": Option<ConversationId>
                => public().about(CONVERSATION),
            thread_id as "threadId": Option<ThreadId> => public(),
        }
    }
}

response! {
    /// The server's confirmation that the read position is set. It has no documented fields.
    pub struct MarkAsUnreadResponse {}
}

impl MarkAsUnreadRequest {
    /// Marks a conversation's messages after this time as unread. The replies in its threads are
    /// expected to need [`for_thread`](Self::for_thread).
    pub fn for_conversation(
        conversation: impl Into<ConversationId>,
        last_read_time: Timestamp,
    ) -> Self {
        Self {
            conversation_id: Some(conversation.into()),
            ..Self::with_required(last_read_time.max(MIN_TIME))
        }
    }

    /// Marks a thread's messages after this time as unread.
    pub fn for_thread(thread: impl Into<ThreadId>, last_read_time: Timestamp) -> Self {
        Self { thread_id: Some(thread.into()), ..Self::with_required(last_read_time.max(MIN_TIME)) }
    }

    getters! {
        /// The conversation, if the request names one.
        conversation_id: ConversationId,
        /// The thread, if the request names one.
        thread_id: ThreadId,
    }
}

impl Declared for MarkAsUnreadRequest {
    const TOOL: Declaration = Declaration {
        name: "mark_as_unread",
        about: "Mark what came after lastReadTime as unread, in one conversation or one thread.",
        effect: Effect::RepeatableWrite,
        quota: Quota::Write,
        scope: scope::READ_STATE,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for MarkAsUnreadRequest {
    type Response = MarkAsUnreadResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        resolve_conversation(self.conversation_id.as_ref(), self.thread_id.as_ref())
    }

    fn validate(&self) -> Result<()> {
        let exactly_one = self.conversation_id.is_some() != self.thread_id.is_some();
        require(exactly_one, "conversationId", "exactly one of this and threadId is required")?;
        check_conversation_and_thread(self.conversation_id.as_ref(), self.thread_id.as_ref())?;
        check_time(Some(self.last_read_time), "lastReadTime")?;
        self.check_extra()
    }

    fn check(&self, response: &MarkAsUnreadResponse) -> Result<()> {
        check_no_embedded_error(false, &response.extra)
    }
}
