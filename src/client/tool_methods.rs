//! The client's method for each tool.

use serde_json::Value;

use super::{Call, Client};
use crate::{
    model::{ChatMessage, MessageText},
    tools::*,
};

impl Client {
    /// Calls any [`Tool`]: one of this crate's requests, or a type of your own.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let page = chat.call(chatmcp::SearchConversationsRequest::new()).await?;
    /// assert_eq!(page.conversations.len(), 3);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Any error from the request's [`validate`](Tool::validate) or [`check`](Tool::check), and
    /// [the errors of every call](crate::Call#errors).
    pub fn call<T: Tool>(&self, request: T) -> Call<T> {
        Call::new(self.clone(), request)
    }

    /// Calls a tool by name, with JSON in and out and none of the typed checks.
    ///
    /// A result that is only text is returned as a JSON string. A result with mixed content blocks
    /// is returned as an array of the blocks. A tool that is not one of Chat's fourteen counts as a
    /// write that may not be repeated.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::serde_json::json;
    ///
    /// let result = chat.call_tool("search_conversations", json!({"spaceNameQuery": "Design"})).await?;
    /// assert_eq!(result["conversations"][0]["displayName"], "Design");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the name is blank, or the arguments
    /// are neither a JSON object nor `null`. See also
    /// [the errors of every call](crate::Call#errors).
    pub fn call_tool(&self, name: impl Into<String>, arguments: Value) -> Call<RawRequest> {
        self.call(RawRequest::new(name, arguments))
    }

    /// Searches the user's conversations for messages. It takes a [`SearchMessagesRequest`], or
    /// just the [`SearchParameters`](crate::SearchParameters).
    ///
    /// The order of the results is not documented, and is probably newest first. If the order
    /// matters, use [`newest_first`](Call::newest_first) or [`oldest_first`](Call::oldest_first).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let query = chatmcp::SearchParameters::new().keywords(["staging"]).sender("maya@example.com");
    /// let page = chat.search_messages(query).await?;
    /// assert_eq!(page.messages[0].text(), "Staging deploy looks healthy after a night of load tests.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if a keyword or a space name is
    ///   blank, there are over five space names, a user is not an email address or an id, the start time is after the end time, the
    ///   page size is not from 1 to 100, or a search for unread messages asks for relevance order.
    /// - [`Protocol`](crate::ErrorKind::Protocol) if the page is clearly not in the time order that
    ///   [`order_by`](SearchMessagesRequest::order_by) asked for.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn search_messages(
        &self,
        request: impl Into<SearchMessagesRequest>,
    ) -> Call<SearchMessagesRequest> {
        self.call(request.into())
    }

    /// Lists the messages of a conversation or a thread, newest first. It takes a
    /// [`ListMessagesRequest`], or just the conversation's or the thread's id.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let incidents = chat.find_conversation("Incidents").await?;
    /// let page = chat.list_messages(&incidents).await?;
    /// assert!(page.messages[0].text().starts_with("Postmortem draft"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the thread belongs to another
    /// conversation, the start time is after the end time, or the page size is not from 1 to 50.
    /// See also [the errors of every call](crate::Call#errors).
    pub fn list_messages(
        &self,
        request: impl Into<ListMessagesRequest>,
    ) -> Call<ListMessagesRequest> {
        self.call(request.into())
    }

    /// Finds spaces by name, or direct messages and group chats by who is in them.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{ConversationType, SearchConversationsRequest};
    ///
    /// let by_name = SearchConversationsRequest::new().space_name_query("inc");
    /// let page = chat.search_conversations(by_name).await?;
    /// assert_eq!(page.conversations[0].display_name, "Incidents");
    ///
    /// let with_dana = SearchConversationsRequest::new().participants(["dana@example.com"]);
    /// let page = chat.search_conversations(with_dana).await?;
    /// assert_eq!(page.conversations[0].conversation_type, Some(ConversationType::DirectMessage));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the name is blank, a participant
    ///   is not an email address, or the page size is not from 1 to 1,000.
    /// - [`Incomplete`](crate::ErrorKind::Incomplete) if the request has no page size, and the list
    ///   of spaces fills the server's default page with no next-page token.
    ///   [`SearchConversationsRequest::new`] sets a page size.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn search_conversations(
        &self,
        request: impl Into<SearchConversationsRequest>,
    ) -> Call<SearchConversationsRequest> {
        self.call(request.into())
    }

    /// Lists a conversation's members. It takes a [`ListMembershipsRequest`], or just the
    /// conversation's id.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let design = chat.find_conversation("Design").await?;
    /// assert_eq!(chat.list_memberships(&design).await?.memberships.len(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the page size is not from 1 to 50.
    /// See also [the errors of every call](crate::Call#errors).
    pub fn list_memberships(
        &self,
        request: impl Into<ListMembershipsRequest>,
    ) -> Call<ListMembershipsRequest> {
        self.call(request.into())
    }

    /// Posts a message. Expect Google to ask for [approval](crate::guide::approvals).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// use chatmcp::{MessageText, SendMessageRequest};
    ///
    /// let text = MessageText::plain("Deploy ").bold("finished");
    /// let sent = chat.send_message(SendMessageRequest::new(&ops, text)).await?;
    /// assert_eq!(sent.message.unwrap().text(), "Deploy finished");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the text is blank, exceeds 32,000
    ///   bytes, has more than 10 mentions, mentions everyone or has an invalid piece; if the thread
    ///   belongs to another conversation; or if a card or a citation breaks its rules.
    /// - [`ApprovalRequired`](crate::ErrorKind::ApprovalRequired) if the server asks for approval
    ///   and no approver answers.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors). The client never repeats a send
    /// that may have run, and reports one with
    /// [`may_have_been_applied`](crate::Error::may_have_been_applied).
    /// [`ensure_message_sent`](Self::ensure_message_sent) finds out what happened to such a send.
    pub fn send_message(&self, request: impl Into<SendMessageRequest>) -> Call<SendMessageRequest> {
        self.call(request.into())
    }

    /// Posts `text` in a conversation, as a new thread, or in a thread. A string is plain text, and
    /// a [`MessageText`] can have formatting and mentions.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let release = chat.find_conversation("Release").await?;
    /// let sent = chat.send(&release, "Deploy at 5?").await?;
    /// assert_eq!(sent.message.unwrap().text(), "Deploy at 5?");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`send_message`](Self::send_message).
    pub fn send(
        &self,
        destination: impl Into<Destination>,
        text: impl Into<MessageText>,
    ) -> Call<SendMessageRequest> {
        self.call(destination.into().build_request(text.into()))
    }

    /// Replies to a message in its thread. A string is plain text.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// # let question = fake.post(&ops, &omar, "Is it done?");
    /// let sent = chat.reply(&question, "Yes.").await?;
    /// assert_eq!(sent.message.unwrap().thread_id, question.thread_id);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the message's ids do not name its
    /// conversation, and any error of [`send_message`](Self::send_message).
    pub fn reply(
        &self,
        message: &ChatMessage,
        text: impl Into<MessageText>,
    ) -> Call<SendMessageRequest> {
        self.call(SendMessageRequest::reply_to(message, text))
    }

    /// Marks conversations and threads as read. It takes a [`MarkAsReadRequest`], or just one id.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// # fake.post(&ops, &omar, "Deploy finished");
    /// let unread = chatmcp::SearchParameters::new().is_unread();
    /// assert_eq!(chat.search_messages(unread.clone()).await?.messages.len(), 1);
    ///
    /// chat.mark_as_read(&ops).await?;
    /// assert!(chat.search_messages(unread).await?.messages.is_empty());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if there are no ids, or more than 10
    ///   of either kind.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    /// - If the server fails to mark some ids, [`failed_ids`](crate::Error::failed_ids) lists
    ///   them and the others are marked.
    ///   The kind follows their status, such as [`NotFound`](crate::ErrorKind::NotFound),
    ///   or is [`Tool`](crate::ErrorKind::Tool) if they do not share a known status.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn mark_as_read(&self, request: impl Into<MarkAsReadRequest>) -> Call<MarkAsReadRequest> {
        self.call(request.into())
    }

    /// Marks the messages after a given time as unread, in a conversation or a thread.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// # let message = fake.post(&ops, &omar, "Deploy finished");
    /// # chat.mark_as_read(&ops).await?;
    /// use chatmcp::{MarkAsUnreadRequest, SearchParameters, jiff::SignedDuration};
    ///
    /// let just_before = message.create_time.unwrap() - SignedDuration::from_secs(1);
    /// chat.mark_as_unread(MarkAsUnreadRequest::for_conversation(&ops, just_before)).await?;
    ///
    /// let unread = chat.search_messages(SearchParameters::new().is_unread()).await?;
    /// assert_eq!(unread.messages, [message]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if a deserialised request does not
    ///   name exactly one conversation or thread.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn mark_as_unread(
        &self,
        request: impl Into<MarkAsUnreadRequest>,
    ) -> Call<MarkAsUnreadRequest> {
        self.call(request.into())
    }

    /// Reads the user's settings for a conversation or a thread. It takes a
    /// [`GetNotificationSettingsRequest`], or just the conversation's or the thread's id.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// let settings = chat.get_notification_settings(&ops).await?;
    /// assert_eq!(settings.mute_setting, Some(chatmcp::MuteSetting::Unmuted));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Protocol`](crate::ErrorKind::Protocol) if the response holds no setting that this crate
    /// recognises. See also [the errors of every call](crate::Call#errors).
    pub fn get_notification_settings(
        &self,
        request: impl Into<GetNotificationSettingsRequest>,
    ) -> Call<GetNotificationSettingsRequest> {
        self.call(request.into())
    }

    /// Changes the user's settings for a conversation or a thread.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// use chatmcp::{MuteSetting, UpdateNotificationSettingsRequest};
    ///
    /// let mute = UpdateNotificationSettingsRequest::mute(&ops, MuteSetting::Muted);
    /// let settings = chat.update_notification_settings(mute).await?;
    /// assert_eq!(settings.mute_setting, Some(MuteSetting::Muted));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if a deserialised request changes
    ///   nothing, or mixes a conversation's settings with a thread's.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn update_notification_settings(
        &self,
        request: impl Into<UpdateNotificationSettingsRequest>,
    ) -> Call<UpdateNotificationSettingsRequest> {
        self.call(request.into())
    }

    /// Reacts to a message with a Unicode emoji.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let design = chat.find_conversation("Design").await?;
    /// let page = chat.list_messages(&design).await?;
    /// chat.add_reaction(chatmcp::AddReactionRequest::new(&page.messages[0], "👍")).await?;
    /// assert_eq!(chat.list_messages(&design).await?.messages[0].reaction_summaries[0].count, 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the message has no id, or the
    ///   emoji is not exactly one Unicode emoji.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors).
    pub fn add_reaction(&self, request: impl Into<AddReactionRequest>) -> Call<AddReactionRequest> {
        self.call(request.into())
    }

    /// Creates a named space, or creates or finds a direct message or a group chat.
    ///
    /// An organisation's space **drops outside members, with no error**, unless the request sets
    /// [`externalUserAllowed`](CreateConversationRequest::external_user_allowed()).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::CreateConversationRequest;
    ///
    /// let request = CreateConversationRequest::named_space("INC-212").members(["dana@example.com"]);
    /// assert_eq!(chat.create_conversation(request).await?.display_name, "INC-212");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if there is neither a name nor a
    ///   member; the name is blank or exceeds 128 characters; the description exceeds 4,096; the
    ///   members are not at most 20 distinct email addresses; `description` or
    ///   `externalUserAllowed` is set without a name; or the server says that the name is taken.
    /// - [`Protocol`](crate::ErrorKind::Protocol) if the response has no conversation id.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors). A request for a named space is never
    /// retried if it [may have been applied](crate::Error::may_have_been_applied).
    pub fn create_conversation(
        &self,
        request: impl Into<CreateConversationRequest>,
    ) -> Call<CreateConversationRequest> {
        self.call(request.into())
    }

    /// Adds a user or a group to a conversation.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let design = chat.find_conversation("Design").await?;
    /// let request = chatmcp::AddMembershipRequest::for_user(&design, "omar@example.com");
    /// assert_eq!(chat.add_membership(request).await?.state, Some(chatmcp::MembershipState::Joined));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the request does not have
    ///   exactly one email address, of a user or of a group.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors). Like a send, it is never retried if
    /// it [may have been applied](crate::Error::may_have_been_applied).
    pub fn add_membership(
        &self,
        request: impl Into<AddMembershipRequest>,
    ) -> Call<AddMembershipRequest> {
        self.call(request.into())
    }

    /// Changes a member's [`Role`](crate::Role).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{Role, UpdateMembershipRequest};
    ///
    /// let release = chat.find_conversation("Release").await?;
    /// let request = UpdateMembershipRequest::new(&release, "omar@example.com", Role::AssistantManager);
    /// assert_eq!(chat.update_membership(request).await?.role, Some(Role::AssistantManager));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the member is not an email
    ///   address, or the role is unspecified.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors). Like a send, it is never retried if
    /// it [may have been applied](crate::Error::may_have_been_applied).
    pub fn update_membership(
        &self,
        request: impl Into<UpdateMembershipRequest>,
    ) -> Call<UpdateMembershipRequest> {
        self.call(request.into())
    }

    /// Removes a member from a conversation, or leaves it.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let design = chat.find_conversation("Design").await?;
    /// chat.remove_membership(chatmcp::RemoveMembershipRequest::leave(&design)).await?;
    /// assert!(chat.list_messages(&design).await.is_err());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the request does not have
    ///   exactly one email address or id, or the id is `users/app`.
    /// - [`ReadOnly`](crate::ErrorKind::ReadOnly) if the client is read-only.
    ///
    /// See also [the errors of every call](crate::Call#errors). Like a send, it is never retried if
    /// it [may have been applied](crate::Error::may_have_been_applied).
    pub fn remove_membership(
        &self,
        request: impl Into<RemoveMembershipRequest>,
    ) -> Call<RemoveMembershipRequest> {
        self.call(request.into())
    }
}
