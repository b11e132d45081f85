//! Gives a conversation's id its name and type.
//!
//! Only named spaces can be listed. A direct message is found by its other user, and a group chat
//! is described by its members.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    current_user::{get_sender, is_same_user},
    direct_message::DirectMessageCheck,
    directory::{Directory, LABEL_TTL, MAX_MEMBERS, MISS_TTL, is_app, iter_humans},
    list::List,
};
use crate::{
    cache::CachePolicy,
    error::{Error, ErrorKind, Result},
    model::{ChatMessage, Conversation, ConversationId, ConversationType, Membership, Role, User},
    tools::SearchConversationsRequest,
};

impl Directory {
    /// The conversation that a message is in, with its name and type.
    ///
    /// | Type | Name | Requests |
    /// |---|---|---|
    /// | `NamedSpace` | The space's | One list for all spaces, and again after the user joins one |
    /// | `DirectMessage` | The other user's | 1, or 2 if the message is the user's own |
    /// | `GroupChat` | The other members', joined by commas | 1, and 1 to rule out the direct message with the sender |
    ///
    /// The last two also need [`me`](crate::Client::me). If that is inconclusive, a group chat's name
    /// includes the user's own. A group chat lists the spaces again, unless that list is newer than
    /// the message and under ten seconds old. A repeat takes no request.
    ///
    /// No tool gives a conversation's type by its id, and only a current member with an email address
    /// can be searched for. So a chat with no such other member, and at most two human users, is
    /// reported as a direct message.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let hits = chat.search_messages(chatmcp::SearchParameters::new().keywords(["ramen"])).await?;
    /// let conversation = chat.directory().get_conversation(&hits.messages[0]).await?;
    /// assert_eq!(conversation.display_name, "Omar Haddad, Priya Nair");
    /// assert_eq!(conversation.conversation_type, Some(chatmcp::ConversationType::GroupChat));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidRequest`] if the message has no id that gives its conversation.
    /// - [`ErrorKind::Incomplete`] if the server's lists lack what identifies the conversation.
    /// - Any error of [`search_conversations`](crate::Client::search_conversations) or
    ///   [`list_memberships`](crate::Client::list_memberships), and a transient one of `me`.
    pub async fn get_conversation(&self, message: &ChatMessage) -> Result<Conversation> {
        let id = message.conversation();
        let id = id.ok_or_else(|| Error::invalid("message", "has no id of a conversation"))?;
        self.record_users(&message.sender);
        self.get_conversation_by_id(id, Some(message)).await
    }

    /// Like [`get_conversation`](Self::get_conversation), for a conversation of which only the id is
    /// known, such as from a pasted link.
    ///
    /// # Errors
    ///
    /// Those of `get_conversation`.
    pub async fn describe_conversation(
        &self,
        id: impl Into<ConversationId>,
    ) -> Result<Conversation> {
        self.get_conversation_by_id(id.into(), None).await
    }

    /// `message` is one in that conversation, if the caller has any.
    pub(crate) async fn get_conversation_by_id(
        &self,
        id: ConversationId,
        message: Option<&ChatMessage>,
    ) -> Result<Conversation> {
        let since_now = self.build_policy(Duration::ZERO);
        let policy = self.build_policy(LABEL_TTL);
        let spaces = self.list_spaces(policy).await?;
        if let Some(space) = find_by_id(&spaces, &id) {
            return Ok(space);
        }
        let sender = message.and_then(get_sender);
        let is_newer = is_newer_than_list(message, &spaces);
        let fetch = || {
            let (directory, id, sender) = (self.clone(), id.clone(), sender.cloned());
            async move {
                let check = directory.check_direct_message(&id, sender.as_ref()).await;
                let may_be_direct = match &check {
                    Ok(DirectMessageCheck::Confirmed(_)) => return check,
                    Err(error) if error.is_transient() => return check,
                    Ok(DirectMessageCheck::Inconclusive) => true,
                    _ => false,
                };
                directory.refresh_spaces(&id, may_be_direct, is_newer, since_now).await?;
                check
            }
        };
        let check = self.cache.direct_message_checks.get_or_fetch(&id, policy, fetch).await;
        let spaces = self.list_spaces(policy).await?;
        if let Some(space) = find_by_id(&spaces, &id) {
            return Ok(space);
        }
        let kind = match check? {
            DirectMessageCheck::Confirmed(chat) => return Ok(chat),
            DirectMessageCheck::Refuted => ConversationType::GroupChat,
            DirectMessageCheck::Inconclusive => ConversationType::DirectMessage,
        };
        self.describe_by_members(id, kind, sender, &spaces).await
    }

    /// The space that a message is in. `None` if the list of spaces does not hold its conversation:
    /// a direct message, a group chat, or a space that the server left out.
    /// [`get_conversation`](Self::get_conversation) names those too.
    ///
    /// A message that is newer than the list may be in a space joined since. So the members of its
    /// conversation are read, once, and the spaces are listed again unless those are the members of
    /// a direct message: at most two human users, and no manager.
    ///
    /// # Errors
    ///
    /// Any error of [`search_conversations`](crate::Client::search_conversations).
    pub async fn space_of(&mut self, message: &ChatMessage) -> Result<Option<&Conversation>> {
        let Some(id) = message.conversation() else { return Ok(None) };
        self.record_users(&message.sender);
        let since_now = self.build_policy(Duration::ZERO);
        let policy = self.build_policy(LABEL_TTL);
        let started_at = Timestamp::now();
        let mut spaces = self.list_spaces(policy).await?;
        if find_by_id(&spaces, &id).is_none() && is_newer_than_list(Some(message), &spaces) {
            let has_new_list = spaces.requested_at >= started_at;
            let check = || {
                let (directory, id) = (self.clone(), id.clone());
                async move {
                    if has_new_list {
                        return Ok(());
                    }
                    directory.refresh_spaces(&id, true, true, since_now).await
                }
            };
            self.cache.space_checks.get_or_fetch(&id, policy, check).await?;
            spaces = self.list_spaces(policy).await?;
        }
        self.last_space = find_by_id(&spaces, &id);
        Ok(self.last_space.as_ref())
    }

    /// Lists the spaces again if `id`, which the cached list lacks, may have been joined since.
    /// `is_newer` is whether its message is newer than that list.
    async fn refresh_spaces(
        &self,
        id: &ConversationId,
        may_be_direct: bool,
        is_newer: bool,
        since_now: CachePolicy,
    ) -> Result<()> {
        let policy = match self.list_members(id, MAX_MEMBERS, LABEL_TTL).await {
            Ok(members) if may_be_space(&members, is_newer) => since_now,
            Ok(members) if may_be_direct && iter_humans(&members).count() <= 2 => return Ok(()),
            // It may be a space with no manager.
            Ok(_) if !is_newer => self.build_policy(MISS_TTL),
            Err(error) if error.is_transient() => return Err(error),
            _ => since_now,
        };
        self.list_spaces(policy).await.map(drop)
    }

    /// Names a conversation that `spaces` lacks after its other members.
    async fn describe_by_members(
        &self,
        id: ConversationId,
        kind: ConversationType,
        sender: Option<&User>,
        spaces: &List<Conversation>,
    ) -> Result<Conversation> {
        let members = self.list_members(&id, MAX_MEMBERS, LABEL_TTL).await?;
        if !members.is_complete && members.items.len() < MAX_MEMBERS {
            return Err(Error::new(ErrorKind::Incomplete, "the server withheld some members"));
        }
        let mut users = Vec::from_iter(members.iter_users());
        // The other user of a direct message may have left.
        if let (Some(sender), [only_member]) = (sender, users.as_slice())
            && !is_same_user(sender, only_member)
        {
            users.push(sender);
        }
        let (apps, mut others): (Vec<_>, Vec<_>) = users.into_iter().partition(|it| is_app(it));
        if others.len() <= 1 && !apps.is_empty() {
            others = apps;
        } else if let Some(me) = self.try_identify_user().await? {
            others.retain(|user| !is_same_user(user, &me));
        }
        // Whether the list was truncated depends on the conversations that are not allowed.
        let is_space_possible = match self.allowed {
            Some(_) => may_be_space(&members, false),
            None => !spaces.is_complete,
        };
        let is_direct = kind == ConversationType::DirectMessage;
        if is_space_possible && !is_direct {
            return self.find_group_chat(&id, &others).await;
        }
        let mut names = Vec::from_iter(others.iter().filter_map(|user| user.name()));
        if names.is_empty() || is_space_possible || (is_direct && names.len() > 1) {
            return Err(build_unidentified_error());
        }
        if !members.is_complete {
            names.push("…");
        }
        let conversation = Conversation::new().conversation_id(id).conversation_type(kind);
        Ok(conversation.display_name(names.join(", ")))
    }

    /// Has the server describe a group chat, which proves that it is not a space.
    async fn find_group_chat(&self, id: &ConversationId, others: &[&User]) -> Result<Conversation> {
        let emails = others.iter().map(|user| user.email.as_str()).filter(|it| !it.is_empty());
        let request = SearchConversationsRequest::new().participants(emails);
        let hit = match self.search_conversations(request, self.build_policy(LABEL_TTL), None).await
        {
            Ok(hits) => find_by_id(&hits, id),
            // `others` includes an unidentified caller, who is not a valid participant.
            Err(error) if error.kind() == ErrorKind::InvalidRequest => None,
            Err(error) => return Err(error),
        };
        hit.filter(|chat| !chat.display_name.is_empty()).ok_or_else(build_unidentified_error)
    }
}

fn is_newer_than_list(message: Option<&ChatMessage>, spaces: &List<Conversation>) -> bool {
    message.and_then(|message| message.create_time).is_none_or(|time| time > spaces.requested_at)
}

pub(super) fn find_by_id(list: &List<Conversation>, id: &ConversationId) -> Option<Conversation> {
    list.items.iter().find(|it| it.conversation_id.as_ref() == Some(id)).cloned()
}

/// Only a space has owners, managers or groups. A member with no role is no evidence either way,
/// and counts if `is_newer`.
fn may_be_space(members: &List<Membership>, is_newer: bool) -> bool {
    let suggests_space = |membership: &Membership| match &membership.role {
        _ if membership.group_id.is_some() => true,
        Some(Role::Manager | Role::AssistantManager) => true,
        Some(Role::Member) => false,
        _ => is_newer,
    };
    !members.is_complete || members.items.iter().any(suggests_space)
}

fn build_unidentified_error() -> Error {
    let message = "neither the list of spaces nor its members identify the conversation";
    Error::new(ErrorKind::Incomplete, message)
}
