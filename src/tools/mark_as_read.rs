//! `mark_as_read`

use serde_json::{Map, Value};

use super::{
    Effect, Quota, Tool,
    declaration::{Declaration, Declared},
    request::{declared, from_id, request},
    response_checks::check_no_embedded_error,
    rules::{check_conversation_and_thread, check_count, require},
    scope,
};
use crate::{
    error::{
        Error, ErrorKind, ExecutionStatus, Result, ServiceError, redact::sanitize_line, status,
    },
    model::{ConversationId, ThreadId, proto_json::response},
};

request! {
    /// Marks conversations and threads as read: at least one id, and at most 10 of each kind.
    ///
    /// Marking a conversation also covers messages that your program never showed. Going by the
    /// Chat REST API, it does not cover replies in threads. To mark only what you showed, use
    /// [`Client::mark_messages_as_read`](crate::Client::mark_messages_as_read).
    ///
    /// The call is not atomic. If some ids fail, the error's [`failed_ids`](Error::failed_ids)
    /// returns them, and the others are marked.
    #[derive(Default)]
    pub struct MarkAsReadRequest {
        required {}
        optional {
            /// The conversations to mark.
            pub conversation_ids as "conversationIds": Vec<ConversationId> => public(),
            /// The threads to mark.
            pub thread_ids as "threadIds": Vec<ThreadId> => public(),
        }
    }
}

response! {
    /// The outcome of marking. A call that has failures returns an error instead.
    pub struct MarkAsReadResponse {
        /// A status for each conversation that failed, by its index in the request.
        pub failed_conversation_read_states as "failedConversationReadStates": Map<String, Value>,
        /// A status for each thread that failed, by its index in the request.
        pub failed_thread_read_states as "failedThreadReadStates": Map<String, Value>,
    }
}

impl MarkAsReadRequest {
    /// The most conversations, and the most threads, in one request.
    pub(crate) const MAX_IDS: usize = 10;

    /// Starts with nothing to mark.
    pub fn new() -> Self {
        Self::with_required()
    }

    /// Adds conversations, up to 10.
    #[must_use]
    pub fn conversation_ids(mut self, ids: impl IntoIterator<Item: Into<ConversationId>>) -> Self {
        self.conversation_ids.extend(ids.into_iter().map(Into::into));
        self
    }

    /// Adds threads, up to 10.
    #[must_use]
    pub fn thread_ids(mut self, ids: impl IntoIterator<Item: Into<ThreadId>>) -> Self {
        self.thread_ids.extend(ids.into_iter().map(Into::into));
        self
    }
}

from_id!(MarkAsReadRequest: ConversationId => |id| Self::new().conversation_ids([id]));
from_id!(MarkAsReadRequest: ThreadId => |id| Self::new().thread_ids([id]));

impl Declared for MarkAsReadRequest {
    const TOOL: Declaration = Declaration {
        name: "mark_as_read",
        about: "Mark whole conversations and threads as read, up to 10 of each. A conversation does \
            not cover replies in its threads. Give a thread as its link or id. Given a thread \
            and its conversation, it marks only the thread.",
        effect: Effect::RepeatableWrite,
        quota: Quota::Write,
        scope: scope::READ_STATE,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for MarkAsReadRequest {
    type Response = MarkAsReadResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        let of_threads = self.thread_ids.iter().filter_map(ThreadId::conversation);
        let mut all = self.conversation_ids.iter().cloned().chain(of_threads);
        all.next().filter(|first| all.all(|other| other == *first))
    }

    fn validate(&self) -> Result<()> {
        let has_ids = !self.conversation_ids.is_empty() || !self.thread_ids.is_empty();
        require(has_ids, "conversationIds", "this or threadIds must hold an id")?;
        check_count(&self.conversation_ids, Self::MAX_IDS, "conversationIds")?;
        check_count(&self.thread_ids, Self::MAX_IDS, "threadIds")?;
        self.conversation_ids
            .iter()
            .try_for_each(|id| check_conversation_and_thread(Some(id), None))?;
        self.check_extra()
    }

    fn check(&self, response: &MarkAsReadResponse) -> Result<()> {
        let mut failures =
            list_failures(&self.conversation_ids, &response.failed_conversation_read_states)?;
        failures.extend(list_failures(&self.thread_ids, &response.failed_thread_read_states)?);
        let Some(&(_, first)) = failures.first() else {
            return check_no_embedded_error(false, &response.extra);
        };

        // The statuses are presumably `google.rpc.Status`.
        let statuses = Vec::from_iter(
            failures.iter().map(|(_, status)| ServiceError::from_object(status).body_status),
        );
        let kind = match statuses[0] {
            Some(first) if statuses.iter().all(|&other| other == Some(first)) => {
                status::get_kind_and_message(first).0
            }
            _ => ErrorKind::Tool,
        };

        let failed_ids: Vec<_> = failures.iter().map(|(id, _)| (*id).to_owned()).collect();
        let message = format!("could not mark {}", sanitize_line(&failed_ids.join(", ")));
        let mut error = Error::new(kind, message)
            .with_unredacted_server_message(first["message"].as_str().map(str::to_owned))
            .with_hint("`Error::failed_ids` gives the ids that failed. Any others were marked.");

        // After a status such as `DEADLINE_EXCEEDED`, an id may have been marked.
        let is_rejection = |status: &Option<u16>| {
            status.map(status::get_execution_status) == Some(ExecutionStatus::Failed)
        };
        let id_count = self.conversation_ids.len() + self.thread_ids.len();
        if failed_ids.len() == id_count && statuses.iter().all(is_rejection) {
            error = error.with_execution_status(ExecutionStatus::Failed);
        }
        Err(error.with_failed_ids(failed_ids))
    }
}

fn list_failures<'a>(
    ids: &'a [impl AsRef<str>],
    statuses: &'a Map<String, Value>,
) -> Result<Vec<(&'a str, &'a Value)>> {
    let id_at = |index: &str| Some(ids.get(index.parse::<usize>().ok()?)?.as_ref());
    let failures: Option<_> =
        statuses.iter().map(|(index, status)| Some((id_at(index)?, status))).collect();
    failures
        .ok_or_else(|| Error::protocol("the server reports a failure for an id that was not sent"))
}
