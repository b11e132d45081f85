//! `get_notification_settings`

use super::{
    Effect, Quota, Tool,
    declaration::{Declaration, Declared},
    request::{declared, from_id, getters, request},
    rules::{check_conversation_and_thread, resolve_conversation},
    scope,
};
use crate::{
    error::{Error, Result},
    model::{ConversationId, NotificationSettings, ThreadId},
};

request! {
    /// Reads the user's settings for a conversation or a thread.
    ///
    /// A response with no setting that this crate recognises is an
    /// [`ErrorKind::Protocol`](crate::ErrorKind::Protocol) error.
    pub struct GetNotificationSettingsRequest {
        required {}
        optional {
            conversation_id as "conversationId": Option<ConversationId> => public(),
            thread_id as "threadId": Option<ThreadId> => public(),
        }
    }
}

impl GetNotificationSettingsRequest {
    /// Asks what notifies the user in a conversation, and whether it is muted.
    pub fn for_conversation(conversation: impl Into<ConversationId>) -> Self {
        Self { conversation_id: Some(conversation.into()), ..Self::with_required() }
    }

    /// Asks whether the user follows a thread.
    pub fn for_thread(thread: impl Into<ThreadId>) -> Self {
        Self { thread_id: Some(thread.into()), ..Self::with_required() }
    }

    getters! {
        /// The conversation, if the request names one.
        conversation_id: ConversationId,
        /// The thread, if the request names one.
        thread_id: ThreadId,
    }
}

from_id!(GetNotificationSettingsRequest: ConversationId => Self::for_conversation);
from_id!(GetNotificationSettingsRequest: ThreadId => Self::for_thread);

impl Declared for GetNotificationSettingsRequest {
    const TOOL: Declaration = Declaration {
        name: "get_notification_settings",
        about: "Show if a conversation is muted or a thread followed.",
        effect: Effect::Read,
        quota: Quota::Read,
        scope: scope::SPACE_SETTINGS,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for GetNotificationSettingsRequest {
    type Response = NotificationSettings;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        resolve_conversation(self.conversation_id.as_ref(), self.thread_id.as_ref())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(self.conversation_id.as_ref(), self.thread_id.as_ref())?;
        self.check_extra()
    }

    fn check(&self, settings: &NotificationSettings) -> Result<()> {
        if settings.is_recognised() {
            return Ok(());
        }
        Err(Error::protocol("the response holds no setting that this crate recognises")
            .with_hint("`Client::call_tool` shows the response's JSON."))
    }
}
