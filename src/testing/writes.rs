//! The tools that write messages, reactions, read state and notification settings.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{tool_error::ToolError, workspace::Workspace};
use crate::{
    model::{
        ChatMessage, ConversationId, ConversationType, FollowState, MuteSetting,
        NotificationSetting, ReactionSummary, ThreadId,
    },
    tools::{
        AddReactionRequest, MarkAsReadRequest, MarkAsReadResponse, MarkAsUnreadRequest,
        SendMessageRequest, UpdateNotificationSettingsRequest,
    },
};

impl Workspace {
    pub(super) fn send_message(
        &mut self,
        caller: usize,
        request: SendMessageRequest,
    ) -> Result<Value, ToolError> {
        let conversation_index =
            self.get_accessible_conversation(caller, &request.conversation_id)?;
        if let Some(thread) = &request.thread_id {
            self.check_thread_access(caller, thread)?;
        }
        let message = ChatMessage::new()
            .plaintext_body(request.message_text.to_string())
            .thread_id(request.thread_id);
        Ok(json!({"message": self.insert_message(conversation_index, caller, message)}))
    }

    pub(super) fn add_reaction(
        &mut self,
        caller: usize,
        request: &AddReactionRequest,
    ) -> Result<Value, ToolError> {
        let index = self.find_message_index(&request.message_id);
        let index = index.ok_or_else(|| ToolError::new(404, "Message not found."))?;
        self.check_membership(caller, self.messages[index].conversation_index)?;
        let stored = &mut self.messages[index];
        let is_new = stored.reactions.insert((caller, request.emoji.clone()));
        if is_new {
            let summaries = &mut stored.message.reaction_summaries;
            match summaries.iter_mut().find(|summary| summary.emoji == request.emoji) {
                Some(summary) => summary.count = summary.count.saturating_add(1),
                None => summaries.push(ReactionSummary::new().emoji(&*request.emoji).count(1)),
            }
        }
        Ok(json!({}))
    }

    pub(super) fn mark_as_read(
        &mut self,
        caller: usize,
        request: &MarkAsReadRequest,
        now: Timestamp,
    ) -> Value {
        fn collect_errors<T>(
            ids: &[T],
            mut mark: impl FnMut(&T) -> Result<(), ToolError>,
        ) -> Map<String, Value> {
            let get_error =
                |(index, id): (usize, &T)| Some((index.to_string(), mark(id).err()?.into_status()));
            ids.iter().enumerate().filter_map(get_error).collect()
        }
        let conversations = collect_errors(&request.conversation_ids, |id| {
            self.get_member_state_mut(caller, id)
                .map(|member_state| member_state.last_read_time = Some(now))
        });
        let threads = collect_errors(&request.thread_ids, |id| {
            self.get_thread_mut(caller, id)
                .map(|thread| _ = thread.last_read_time.insert(caller, now))
        });
        json!(
            MarkAsReadResponse::new()
                .failed_conversation_read_states(conversations)
                .failed_thread_read_states(threads)
        )
    }

    pub(super) fn mark_as_unread(
        &mut self,
        caller: usize,
        request: &MarkAsUnreadRequest,
    ) -> Result<Value, ToolError> {
        let last_read_time = match (request.conversation_id(), request.thread_id()) {
            (Some(conversation), _) => {
                self.get_member_state_mut(caller, conversation)?.last_read_time.as_mut()
            }
            (_, Some(thread)) => {
                self.get_thread_mut(caller, thread)?.last_read_time.get_mut(&caller)
            }
            _ => None,
        };
        if let Some(last_read_time) = last_read_time {
            *last_read_time = request.last_read_time.min(*last_read_time);
        }
        Ok(json!({}))
    }

    pub(super) fn update_settings(
        &mut self,
        caller: usize,
        request: &UpdateNotificationSettingsRequest,
    ) -> Result<Value, ToolError> {
        let (conversation_id, thread_id) = (request.conversation_id(), request.thread_id());
        let notification_setting = request.notification_setting().cloned();
        let (mute_setting, follow_state) =
            (request.mute_setting().cloned(), request.follow_state().cloned());
        if matches!(notification_setting, Some(NotificationSetting::Other(_)))
            || matches!(mute_setting, Some(MuteSetting::Other(_)))
            || matches!(follow_state, Some(FollowState::Other(_)))
        {
            return Err(ToolError::invalid_argument("Unknown enum value."));
        }

        if let Some((thread, state)) = thread_id.zip(follow_state) {
            self.get_thread_mut(caller, thread)?.follows.insert(caller, state);
        } else if let Some(conversation) = conversation_id {
            let is_direct =
                self.conversations[self.get_accessible_conversation(caller, conversation)?].kind
                    == ConversationType::DirectMessage;
            if is_direct && notification_setting == Some(NotificationSetting::ForYou) {
                return Err(ToolError::invalid_argument(
                    "FOR_YOU is not available in a direct message.",
                ));
            }
            let member_state = self.get_member_state_mut(caller, conversation)?;
            member_state.notification =
                notification_setting.unwrap_or(member_state.notification.clone());
            member_state.mute = mute_setting.unwrap_or(member_state.mute.clone());
        }
        self.get_settings(caller, conversation_id, thread_id)
    }

    pub(super) fn get_settings(
        &mut self,
        caller: usize,
        conversation: Option<&ConversationId>,
        thread: Option<&ThreadId>,
    ) -> Result<Value, ToolError> {
        if let Some(thread) = thread {
            let state = self
                .get_thread_mut(caller, thread)?
                .follows
                .get(&caller)
                .unwrap_or(&FollowState::NotFollowed);
            // The location of this field in Google's response is unknown.
            return Ok(json!({"fakeThread": {"followState": state}}));
        }
        let member_state = self.get_member_state_mut(
            caller,
            conversation.ok_or_else(|| ToolError::invalid_argument("An id is required."))?,
        )?;
        Ok(
            json!({"notificationSetting": member_state.notification, "muteSetting": member_state.mute}),
        )
    }
}
