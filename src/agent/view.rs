//! What one call sees of a user's Chat: which conversations, in which zone and at what size.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    budget::{Budget, NARROWING_ADVICE, require_approver},
    paging::PageCache,
    quoting::{format_label, format_user, truncate_line},
    request::build_rejection,
    transcript::Transcript,
};
use crate::{
    client::Client,
    error::Result,
    lookup::{Directory, is_same_user},
    model::{ChatMessage, Conversation, ConversationId, ConversationType, NameKey, User},
};

const MAX_CONCURRENT_LOOKUPS: usize = 8;

pub(super) struct View {
    /// The client whose requests count against `budget`, as do those of `directory`.
    pub chat: Client,
    /// For a write, which the limit must not interrupt.
    pub unlimited_chat: Client,
    /// The cache of names, which also stores the `only_in` set.
    pub directory: Directory,
    pub budget: Arc<Budget>,
    /// Under `only_in`, the conversations whose messages may identify the user.
    pub user_scope: Option<BTreeSet<ConversationId>>,
    /// Sentences for the header, about how the arguments were interpreted.
    pub notes: Vec<String>,
    pub pages: PageCache,
    pub max_output_bytes: usize,
    pub zone: TimeZone,
}

/// What an output's header and headings need.
pub(super) struct Labels {
    pub user: Option<User>,
    /// Only those whose lookup succeeded.
    pub conversations: HashMap<ConversationId, Conversation>,
}

impl Labels {
    pub fn is_chat(&self, id: &ConversationId) -> bool {
        self.conversations.get(id).is_some_and(is_chat)
    }
}

impl View {
    pub fn is_restricted(&self) -> bool {
        self.directory.get_allowed().is_some()
    }

    pub async fn find_user(&self) -> Option<User> {
        let lookup = self.chat.try_identify_user(self.user_scope.as_ref(), &[]);
        let user = self.budget.try_lookup(lookup).await.flatten()?;
        Some(self.directory.complete_user(&user))
    }

    pub async fn check_is_current_user(&self, expected: &User) -> Result<()> {
        let mut user = self.chat.try_identify_user(self.user_scope.as_ref(), &[]).await;
        // A read may have identified `expected`, in another allowed conversation.
        if matches!(user, Ok(None)) {
            user = self.chat.try_identify_user(self.directory.get_allowed(), &[]).await;
        }
        match user.map_err(require_approver)? {
            Some(user) if is_same_user(&user, expected) => Ok(()),
            Some(_) => Err(build_rejection("this write was described to another user")),
            None => Err(build_rejection("this write may have been described to another user")
                .with_hint("The client cannot identify its user. `Client::me` gives the reason.")),
        }
    }

    /// Looks up the user, and the conversations of `messages`.
    pub async fn fetch_labels(&self, messages: &[ChatMessage]) -> Labels {
        let user = self.find_user().await;
        self.directory.record_users(messages.iter().filter_map(|it| it.sender.as_ref()));
        // Another user's message can name a direct message that they have left.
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
                Some((id, self.budget.try_lookup(self.directory.get_conversation(&message)).await?))
            })
            .buffer_unordered(MAX_CONCURRENT_LOOKUPS)
            .filter_map(std::future::ready)
            .collect()
            .await;
        Labels { user: user.map(|user| self.directory.complete_user(&user)), conversations }
    }

    pub async fn find_conversation(&self, id: &ConversationId) -> Option<Conversation> {
        self.budget.try_lookup(self.directory.describe_conversation(id)).await
    }

    /// Returns `Name (spaces/ID)`.
    pub async fn describe_conversation(&self, id: &ConversationId) -> String {
        let title = format_title(self.find_conversation(id).await.as_ref());
        format!("{} ({})", format_label(&title), format_label(id.as_str()))
    }

    pub async fn fetch_header(&self) -> String {
        self.format_header(self.find_user().await.as_ref())
    }

    /// The header reports whether the limit of requests was reached, so call this after the last
    /// request.
    pub fn format_header(&self, user: Option<&User>) -> String {
        let now = Timestamp::now().to_zoned_datetime(self.zone.clone());
        let zone =
            self.zone.iana_name().map_or_else(|| now.strftime("UTC%:z").to_string(), format_label);
        let user = match user {
            Some(user) if user.display_name.is_empty() => {
                format_label(user.name().unwrap_or_default())
            }
            Some(user) => format_user(user),
            None => "unknown".to_owned(),
        };
        let first_line = format!("[Now {} {zone}. The user is {user}", now.strftime("%a %F %R"));
        // Even the smallest output must have space for a part of a message.
        let mut header = truncate_line(first_line, self.max_output_bytes / 3) + ".]\n";

        let mut notes = self.notes.clone();
        if self.budget.is_exceeded() {
            let limit = self.budget.max_requests;
            notes.push(format!(
                "This call reached its limit of {limit} requests, so names or context are missing; {NARROWING_ADVICE}."
            ));
        }
        if !notes.is_empty() {
            header += &format!("[{}]\n", truncate_line(notes.join(" "), self.max_output_bytes / 6));
        }
        header
    }

    pub fn build_transcript(&self, labels: &Labels, messages: &[ChatMessage]) -> Transcript {
        let titles = messages.iter().filter_map(ChatMessage::conversation).map(|id| {
            let title = format_title(labels.conversations.get(&id));
            (id, title)
        });
        let mut transcript = Transcript::new().time_zone(self.zone.clone()).names(titles);
        transcript.user = labels.user.clone();
        transcript.shows_sources = !self.is_restricted();
        transcript.shows_keys = true;
        transcript
    }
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
        _ if name.is_empty() => "Space whose name is unknown".to_owned(),
        _ if imitates("Direct message") || imitates("Group chat") => format!("Space named {name}"),
        _ => name.clone(),
    }
}
