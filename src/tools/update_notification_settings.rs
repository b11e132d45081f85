//! `update_notification_settings`

use super::{
    Effect, Quota, Tool,
    declaration::{CONVERSATION, Declaration, Declared},
    request::{declared, getters, request},
    response_checks::check_no_embedded_error,
    rules::{check_conversation_and_thread, require, resolve_conversation},
    scope,
};
use crate::{
    error::Result,
    model::{
        ConversationId, FollowState, MuteSetting, NotificationSetting, NotificationSettings,
        ThreadId,
    },
};

request! {
    /// Changes the user's settings for a conversation or a thread.
    ///
    /// The two kinds of setting cannot be mixed, so each legal combination has its constructor.
    pub struct UpdateNotificationSettingsRequest {
        required {}
        optional {
            conversation_id as "conversationId": Option<ConversationId>
                => public().about(CONVERSATION),
            thread_id as "threadId": Option<ThreadId> => public(),
            notification_setting as "notificationSetting": Option<NotificationSetting>
                => public(),
            mute_setting as "muteSetting": Option<MuteSetting> => public(),
            follow_state as "followState": Option<FollowState> => public(),
        }
    }
}

impl UpdateNotificationSettingsRequest {
    /// Sets which messages of a conversation notify the user.
    pub fn notify(conversation: impl Into<ConversationId>, setting: NotificationSetting) -> Self {
        let conversation_id = Some(conversation.into());
        Self { conversation_id, notification_setting: Some(setting), ..Self::with_required() }
    }

    /// Mutes or unmutes a conversation.
    pub fn mute(conversation: impl Into<ConversationId>, setting: MuteSetting) -> Self {
        let conversation_id = Some(conversation.into());
        Self { conversation_id, mute_setting: Some(setting), ..Self::with_required() }
    }

    /// Does both [`notify`](Self::notify) and [`mute`](Self::mute) in one request.
    pub fn notify_and_mute(
        conversation: impl Into<ConversationId>,
        notification: NotificationSetting,
        mute: MuteSetting,
    ) -> Self {
        Self { mute_setting: Some(mute), ..Self::notify(conversation, notification) }
    }

    /// Follows a thread, or stops following it.
    pub fn follow(thread: impl Into<ThreadId>, state: FollowState) -> Self {
        Self { thread_id: Some(thread.into()), follow_state: Some(state), ..Self::with_required() }
    }

    getters! {
        /// The conversation, if the request names one.
        conversation_id: ConversationId,
        /// The thread, if the request names one.
        thread_id: ThreadId,
        /// The notification setting to change to.
        notification_setting: NotificationSetting,
        /// The mute setting to change to.
        mute_setting: MuteSetting,
        /// The follow state to change to.
        follow_state: FollowState,
    }
}

impl Declared for UpdateNotificationSettingsRequest {
    const TOOL: Declaration = Declaration {
        name: "update_notification_settings",
        about: "Change notificationSetting or muteSetting of a conversation, or followState of a \
            thread, but not both kinds at once.",
        effect: Effect::RepeatableWrite,
        quota: Quota::Write,
        scope: scope::SPACE_SETTINGS,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for UpdateNotificationSettingsRequest {
    type Response = NotificationSettings;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        resolve_conversation(self.conversation_id.as_ref(), self.thread_id.as_ref())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(self.conversation_id.as_ref(), self.thread_id.as_ref())?;
        let sets_conversation = self.notification_setting.is_some() || self.mute_setting.is_some();
        if self.thread_id.is_some() {
            require(
                !sets_conversation,
                "threadId",
                "cannot go with notificationSetting or muteSetting; a thread has only followState",
            )?;
            require(self.follow_state.is_some(), "followState", "is required with threadId")?;
        } else {
            require(self.follow_state.is_none(), "followState", "needs a threadId")?;
            require(sets_conversation, "notificationSetting", "this or muteSetting is required")?;
        }
        self.check_extra()
    }

    fn check(&self, settings: &NotificationSettings) -> Result<()> {
        check_no_embedded_error(settings.is_recognised(), &settings.extra)
    }
}
