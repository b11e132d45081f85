//! Gives a conversation's id its name and type.
//!
//! No tool describes a conversation by its id, and only named spaces can be listed. So it is a
//! sequence of three questions: whether the list of spaces has the id, who the members are, and, if
//! they are two humans, whether a search for the other one returns this conversation.

use std::time::Duration;

use super::{
    current_user::{get_sender, is_same_user},
    directory::{CacheKey, Directory, LABEL_TTL},
    known_users::is_app,
    list::{MemberList, fetch_first_page},
};
use crate::{
    cache::{CachePolicy, is_permanent},
    error::{Error, ErrorKind, Result},
    model::{ChatMessage, Conversation, ConversationId, ConversationType, Role, User},
    tools::SearchConversationsRequest,
};

/// Whether a conversation is a direct message. Its members cannot show that, because a group chat or
/// a space can have two as well.
enum DirectMessageCheck {
    Confirmed(Conversation),
    Refuted,
    /// No other member can be searched for.
    Unsearchable,
    Withheld,
}

impl Directory {
    /// The conversation that a message is in, with its name and type.
    ///
    /// | Type | Name | Requests |
    /// |---|---|---|
    /// | `NamedSpace` | The space's | One list for all spaces, and again after the user joins one |
    /// | `DirectMessage` | The other user's | 2: its members, and a search for the other user |
    /// | `GroupChat` | The other members', joined by commas | 2: its members, and the list of spaces again |
    ///
    /// The last two also need [`me`](crate::Client::me). If that is inconclusive, a group chat's name
    /// includes the user's own. A member who is listed with no name takes one more request, for the
    /// name in their messages. A repeat within an hour takes no request.
    ///
    /// No tool returns a conversation's type by its id, and only a current member with an email
    /// address can be searched for. So a chat with no such other member, and at most two human
    /// users, is reported as a direct message.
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
        self.identify_conversation(id, get_sender(message), self.build_policy(Duration::ZERO))
            .await?
            .ok_or_else(build_unidentified_error)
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
        self.identify_conversation(id.into(), None, self.build_policy(Duration::ZERO))
            .await?
            .ok_or_else(build_unidentified_error)
    }

    /// Returns `None` if the server's lists do not identify the conversation. `sender` has posted in
    /// it. A list that `fresh` accepts is recent enough to prove that it lacks the conversation.
    pub(crate) async fn identify_conversation(
        &self,
        id: ConversationId,
        sender: Option<&User>,
        fresh: CachePolicy,
    ) -> Result<Option<Conversation>> {
        let policy = self.build_policy(LABEL_TTL);
        if let Some(space) = self.list_spaces(policy).await?.find_by_id(&id) {
            return Ok(Some(space));
        }
        let fetch = || self.clone().identify_unlisted(id.clone(), sender.cloned(), fresh);
        let conversation =
            self.get_or_fetch(CacheKey::Description(id.clone()), policy, fetch).await?;
        Ok(Option::clone(&conversation))
    }

    async fn identify_unlisted(
        self,
        id: ConversationId,
        sender: Option<User>,
        fresh: CachePolicy,
    ) -> Result<Option<Conversation>> {
        let members = self.list_members_until(&id, fresh, |_| true).await;
        let check = match &members {
            Ok(members) => self.check_direct_message(&id, members, sender.as_ref(), fresh).await?,
            // A space can be named without its members.
            Err(error) if is_permanent(error) => DirectMessageCheck::Unsearchable,
            Err(error) => return Err(error.clone()),
        };
        if let DirectMessageCheck::Confirmed(chat) = check {
            return Ok(Some(chat));
        }

        // The user may have joined a space since the cached list.
        let spaces = self.list_spaces(fresh).await?;
        if let Some(space) = spaces.find_by_id(&id) {
            return Ok(Some(space));
        }

        let members = members?;
        if members.is_withheld {
            return Ok(None);
        }
        let others = self.select_other_members(&id, &members, sender).await?;
        // Whether the list was truncated depends on the conversations that are not allowed.
        let may_be_space =
            if self.allowed.is_some() { suggests_space(&members) } else { !spaces.is_complete };
        let kind = match check {
            DirectMessageCheck::Refuted if may_be_space => {
                return self.find_group_chat(&id, &others, fresh).await;
            }
            DirectMessageCheck::Refuted => ConversationType::GroupChat,
            DirectMessageCheck::Unsearchable if !may_be_space && others.len() == 1 => {
                ConversationType::DirectMessage
            }
            _ => return Ok(None),
        };

        let mut names = Vec::from_iter(others.iter().filter_map(User::name));
        if names.is_empty() {
            return Ok(None);
        }
        if !members.is_complete() {
            names.push("…");
        }
        Ok(Some(
            Conversation::new()
                .conversation_id(id)
                .conversation_type(kind)
                .display_name(names.join(", ")),
        ))
    }

    /// A search for one participant returns only the direct message with that user.
    async fn check_direct_message(
        &self,
        id: &ConversationId,
        members: &MemberList,
        sender: Option<&User>,
        fresh: CachePolicy,
    ) -> Result<DirectMessageCheck> {
        use DirectMessageCheck::*;
        let mut humans = Vec::from_iter(members.iter_users().filter(|user| !is_app(user)));
        if humans.len() != 2 {
            return Ok(if humans.len() > 2 { Refuted } else { Unsearchable });
        }
        let me = self.try_identify_user().await?;
        humans.retain(|user| !me.as_ref().is_some_and(|me| is_same_user(user, me)));
        // If the user is not known, the sender is more likely to be the other one.
        humans.sort_by_key(|user| !sender.is_some_and(|sender| is_same_user(user, sender)));

        let mut check = Unsearchable;
        for user in humans.into_iter().filter(|user| !user.email.is_empty()) {
            let request = SearchConversationsRequest::new().participants([user]);
            let (hits, is_complete) =
                match self.search_allowed_conversations(request, fresh, None).await {
                    // An unidentified caller is not a valid participant.
                    Err(error) if error.kind() == ErrorKind::InvalidRequest => continue,
                    result => result?,
                };
            if let Some(mut chat) =
                hits.into_iter().find(|hit| hit.conversation_id.as_ref() == Some(id))
            {
                chat.conversation_type.get_or_insert(ConversationType::DirectMessage);
                if chat.display_name.is_empty() {
                    let users = self.complete_names(id, vec![user.clone()]).await?;
                    chat.display_name = users.iter().filter_map(User::name).collect();
                }
                return Ok(Confirmed(chat));
            }
            check = if is_complete { Refuted } else { Withheld };
        }
        Ok(check)
    }

    /// The members that a chat is named after.
    async fn select_other_members(
        &self,
        id: &ConversationId,
        members: &MemberList,
        sender: Option<User>,
    ) -> Result<Vec<User>> {
        let mut users = Vec::from_iter(members.iter_users().take(MemberList::PAGE_SIZE).cloned());
        // The other user of a direct message may have left.
        if let (Some(sender), [only_member]) = (sender, users.as_slice())
            && !is_same_user(&sender, only_member)
        {
            users.push(sender);
        }

        let (apps, mut humans): (Vec<_>, Vec<_>) = users.into_iter().partition(is_app);
        if humans.len() <= 1 && !apps.is_empty() {
            return Ok(apps);
        }
        if let Some(me) = self.try_identify_user().await? {
            humans.retain(|user| !is_same_user(user, &me));
        }
        self.complete_names(id, humans).await
    }

    /// An outside user's membership may lack the name that their messages have.
    async fn complete_names(&self, id: &ConversationId, users: Vec<User>) -> Result<Vec<User>> {
        let complete_all =
            || Vec::from_iter(users.iter().map(|user| self.users.complete_user(user)));
        if complete_all().iter().any(|user| user.display_name.is_empty()) {
            match fetch_first_page(self.client.list_messages(id)).await {
                Ok(page) => self.record_users(page.messages.iter().filter_map(get_sender)),
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(complete_all())
    }

    /// Has the server describe a group chat, which proves that it is not a space.
    async fn find_group_chat(
        &self,
        id: &ConversationId,
        others: &[User],
        fresh: CachePolicy,
    ) -> Result<Option<Conversation>> {
        let participants = others.iter().filter(|user| !user.email.is_empty());
        let request = SearchConversationsRequest::new().participants(participants);
        match self.search_conversations(request, fresh, None).await {
            Ok(hits) => Ok(hits.find_by_id(id).filter(|chat| !chat.display_name.is_empty())),
            // `others` includes an unidentified caller, who is not a valid participant.
            Err(error) if error.kind() == ErrorKind::InvalidRequest => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Only a space has owners, managers or groups.
fn suggests_space(members: &MemberList) -> bool {
    let has_space_role = members.items.iter().any(|membership| {
        membership.group_id.is_some()
            || matches!(membership.role, Some(Role::Manager | Role::AssistantManager))
    });
    has_space_role || !members.is_complete()
}

fn build_unidentified_error() -> Error {
    let message = "neither the list of spaces nor its members identify the conversation";
    Error::new(ErrorKind::Incomplete, message)
}
