//! What the model sees of one user's Chat: which conversations, in which zone and at what size.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    quoting::{format_label, format_user, truncate_line},
    request_counter::RequestCounter,
    transcript::Transcript,
};
use crate::{
    client::Client,
    error::Result,
    lookup::{Directory, is_same_user},
    model::{ChatMessage, Conversation, ConversationId, ConversationType, NameKey, User},
    pagination::PageCache,
    runtime::get_runtime_handle,
};

/// How long an output waits for something that it can do without, such as a name.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONCURRENT_LOOKUPS: usize = 8;

#[derive(Clone)]
pub(super) struct View {
    pub chat: Client,
    /// It holds the `only_in` set.
    pub directory: Directory,
    pub pages: PageCache,
    pub max_output_bytes: usize,
    pub zone: TimeZone,
}

/// What an output's header and headings need.
pub(super) struct Labels {
    pub user: Option<User>,
    /// How many requests it took to identify the user.
    pub user_request_count: usize,
    /// Only those whose lookup succeeded.
    pub conversations: HashMap<ConversationId, Conversation>,
}

impl View {
    pub fn is_restricted(&self) -> bool {
        self.directory.get_allowed().is_some()
    }

    /// Looks up the user, and the conversations of `messages`.
    pub async fn fetch_labels(&self, messages: &[ChatMessage]) -> Labels {
        let counter = RequestCounter::new(&self.chat);
        let user = try_lookup(counter.chat.try_identify_user(self.directory.get_allowed(), &[]))
            .await
            .flatten();
        self.directory.record_users(messages.iter().filter_map(|it| it.sender.as_ref()));
        // Another user's message names a direct message in fewer requests than the user's own.
        let mut by_id = HashMap::new();
        for message in messages {
            let Some(id) = message.conversation() else { continue };
            let users = message.sender.as_ref().zip(user.as_ref());
            let is_own = users.is_some_and(|(sender, user)| is_same_user(sender, user));
            if !is_own || !by_id.contains_key(&id) {
                by_id.insert(id, message);
            }
        }
        let by_id = Vec::from_iter(by_id.into_iter().map(|(id, message)| (id, message.clone())));
        let conversations = stream::iter(by_id)
            .map(|(id, message)| async move {
                Some((id, try_lookup(self.directory.get_conversation(&message)).await?))
            })
            .buffer_unordered(MAX_CONCURRENT_LOOKUPS)
            .filter_map(std::future::ready)
            .collect()
            .await;
        let user = user.map(|user| self.directory.complete_user(&user));
        Labels { user, user_request_count: counter.get_count(), conversations }
    }

    pub async fn find_conversation(&self, id: &ConversationId) -> Option<Conversation> {
        try_lookup(self.directory.describe_conversation(id)).await
    }

    /// Returns `Name (spaces/ID)`.
    pub async fn describe_conversation(&self, id: &ConversationId) -> String {
        let title = format_title(self.find_conversation(id).await.as_ref());
        format!("{} ({})", format_label(&title), format_label(id.as_str()))
    }

    pub async fn fetch_header(&self) -> String {
        self.format_header(&self.fetch_labels(&[]).await)
    }

    pub fn format_header(&self, labels: &Labels) -> String {
        let now = Timestamp::now().to_zoned_datetime(self.zone.clone());
        let zone =
            self.zone.iana_name().map_or_else(|| now.strftime("UTC%:z").to_string(), format_label);
        let user = match &labels.user {
            Some(user) if user.display_name.is_empty() => {
                format_label(user.name().unwrap_or_default())
            }
            Some(user) => format_user(user),
            None => "unknown".to_owned(),
        };
        let header = format!("[Now {} {zone}. The user is {user}", now.strftime("%a %F %R"));
        // Even the smallest output must have space for a part of a message.
        truncate_line(header, self.max_output_bytes / 3) + ".]\n"
    }

    pub fn build_transcript(&self, labels: &Labels, messages: &[ChatMessage]) -> Transcript {
        let titles = messages.iter().filter_map(ChatMessage::conversation).map(|id| {
            let title = format_title(labels.conversations.get(&id));
            (id, title)
        });
        let mut transcript = Transcript::new().time_zone(self.zone.clone()).names(titles);
        transcript.user = labels.user.clone();
        transcript.shows_sources = !self.is_restricted();
        transcript.complete_threads = Some(Default::default());
        transcript
    }
}

/// Returns `None` if the lookup fails or times out.
pub(super) async fn try_lookup<T>(lookup: impl Future<Output = Result<T>>) -> Option<T> {
    get_runtime_handle().ok()?;
    tokio::time::timeout(OPTIONAL_LOOKUP_TIMEOUT, lookup).await.ok()?.ok()
}

pub(super) fn is_chat(conversation: &Conversation) -> bool {
    use ConversationType::{DirectMessage, GroupChat};
    matches!(conversation.conversation_type, Some(DirectMessage | GroupChat))
}

pub(super) fn format_title(conversation: Option<&Conversation>) -> String {
    let Some(Conversation { display_name: name, conversation_type, .. }) = conversation else {
        return "Unknown conversation".to_owned();
    };
    let imitates = |title| NameKey::new(title).is_part_of(&NameKey::new(name));
    match conversation_type {
        Some(ConversationType::DirectMessage) => format!("Direct message with {name}"),
        Some(ConversationType::GroupChat) => format!("Group chat with {name}"),
        _ if name.is_empty() => "Space with no name".to_owned(),
        _ if imitates("Direct message") || imitates("Group chat") => format!("Space named {name}"),
        _ => name.clone(),
    }
}
