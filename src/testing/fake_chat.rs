//! [`FakeChat`] and its methods for seeding, inspecting and configuring the service.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};

use super::{
    behavior::{ListOrder, Support},
    fault::Fault,
    server::Server,
    service::{RecordedRequest, Service},
};
use crate::{
    auth::{AccessToken, Credentials},
    client::{Client, ClientBuilder},
    error::Error,
    model::{ChatMessage, ConversationId, ConversationType, User, UserType},
    rate_limit::Pacing,
    retry::Retry,
    runtime::lock,
    tools::catalog,
};

/// A Chat service that runs until its last clone is dropped.
///
/// The service runs on a dedicated thread, so synchronous tests can use it too.
///
/// # Panics
///
/// The methods panic on misuse, such as an unknown tool's name, or a user or a conversation from
/// another fake.
#[derive(Clone)]
pub struct FakeChat {
    service: Arc<Mutex<Service>>,
    server: Arc<Server>,
}

/// Adding users, conversations and messages.
impl FakeChat {
    /// Starts an empty workspace on a free port.
    pub fn start() -> Self {
        let service = Arc::<Mutex<Service>>::default();
        let server =
            Server::start(Arc::clone(&service)).expect("FakeChat cannot listen on loopback");
        Self { service, server: Arc::new(server) }
    }

    /// Adds a human user.
    pub fn person(&self, name: &str, email: &str) -> User {
        self.lock_service().workspace.add_user(name, email, UserType::Human)
    }

    /// Returns the user that was added with `email`.
    #[track_caller]
    pub fn user(&self, email: &str) -> User {
        let workspace = &self.lock_service().workspace;
        workspace.users
            [workspace.find_user(email).expect("no user in this FakeChat has that email")]
        .clone()
    }

    /// Adds a Chat app. Its messages appear in lists but not in search results.
    pub fn app(&self, name: &str) -> User {
        self.lock_service().workspace.add_user(name, "", UserType::App)
    }

    /// Adds a named space. Its first member owns it.
    #[track_caller]
    pub fn space<'a>(
        &self,
        name: &str,
        members: impl IntoIterator<Item = &'a User>,
    ) -> ConversationId {
        self.lock_service().workspace.add_conversation(name, ConversationType::NamedSpace, members)
    }

    /// Adds a group chat.
    #[track_caller]
    pub fn group_chat<'a>(&self, members: impl IntoIterator<Item = &'a User>) -> ConversationId {
        self.lock_service().workspace.add_conversation("", ConversationType::GroupChat, members)
    }

    /// Returns the direct message between two users, and adds it if they have none.
    #[track_caller]
    pub fn direct_message(&self, one: &User, other: &User) -> ConversationId {
        let workspace = &mut self.lock_service().workspace;
        let kind = ConversationType::DirectMessage;
        let members = [one, other].map(|user| workspace.get_user_index(user));
        match workspace.find_chat(&kind, &members) {
            Some(existing) => existing.id.clone(),
            None => workspace.add_conversation("", kind, [one, other]),
        }
    }

    /// Adds a member to a conversation.
    #[track_caller]
    pub fn join(&self, conversation: &ConversationId, user: &User) {
        self.lock_service().workspace.add_member(conversation, user);
    }

    /// Removes a member from a conversation.
    #[track_caller]
    pub fn leave(&self, conversation: &ConversationId, user: &User) {
        self.lock_service().workspace.remove_member(conversation, user);
    }

    /// Posts Markdown `text` at the current time, in a new thread. For mentions, pass a
    /// [`MessageText`](crate::MessageText).
    #[track_caller]
    pub fn post(
        &self,
        conversation: &ConversationId,
        sender: &User,
        text: impl ToString,
    ) -> ChatMessage {
        self.insert(conversation, sender, ChatMessage::new().plaintext_body(text.to_string()))
    }

    /// Replaces a message's Markdown text. Its id and time stay the same.
    #[track_caller]
    pub fn edit_message(&self, message: &ChatMessage, text: impl ToString) -> ChatMessage {
        let workspace = &mut self.lock_service().workspace;
        workspace.edit_message(workspace.get_message_index(message), text.to_string())
    }

    /// Deletes a message. Its replies remain.
    #[track_caller]
    pub fn delete_message(&self, message: &ChatMessage) {
        let workspace = &mut self.lock_service().workspace;
        workspace.delete_message(workspace.get_message_index(message));
    }

    /// Gives a space another name.
    #[track_caller]
    pub fn rename_space(&self, space: &ConversationId, name: &str) {
        let workspace = &mut self.lock_service().workspace;
        let index = workspace.get_conversation_index(space);
        workspace.conversations[index].name = name.to_owned();
    }

    /// Posts a message whose creation time is `time`.
    #[track_caller]
    pub fn post_at(
        &self,
        conversation: &ConversationId,
        sender: &User,
        text: impl ToString,
        time: Timestamp,
    ) -> ChatMessage {
        self.insert(
            conversation,
            sender,
            ChatMessage::new().plaintext_body(text.to_string()).create_time(time),
        )
    }

    /// Posts a reply at the current time, in the thread of `to`.
    #[track_caller]
    pub fn reply(&self, to: &ChatMessage, sender: &User, text: impl ToString) -> ChatMessage {
        let conversation = to.conversation().expect("the message is not from this FakeChat");
        let reply =
            ChatMessage::new().plaintext_body(text.to_string()).thread_id(to.thread_id.clone());
        self.insert(&conversation, sender, reply)
    }

    /// Posts a prebuilt `message`, such as one with attachments. The fake sets its id and sender,
    /// and also its time and thread if they are unset.
    #[track_caller]
    pub fn insert(
        &self,
        conversation: &ConversationId,
        sender: &User,
        message: ChatMessage,
    ) -> ChatMessage {
        let workspace = &mut self.lock_service().workspace;
        workspace.insert_message(
            workspace.get_conversation_index(conversation),
            workspace.get_user_index(sender),
            message,
        )
    }

    pub(super) fn lock_service(&self) -> MutexGuard<'_, Service> {
        lock(&self.service)
    }
}

/// Creating clients and inspecting state.
impl FakeChat {
    /// Returns a client authenticated as `user`, with no rate limiting and no retry backoff.
    #[track_caller]
    pub fn client(&self, user: &User) -> Client {
        self.builder(user).build().expect("the fake's own settings are valid")
    }

    /// Returns the builder that [`client`](Self::client) uses, for adding an approver or changing a
    /// setting.
    #[track_caller]
    pub fn builder(&self, user: &User) -> ClientBuilder {
        let retry = Retry::default().backoff(Duration::ZERO, Duration::ZERO);
        Client::builder()
            .endpoint(self.endpoint())
            .credentials(self.credentials(user))
            .pacing(Pacing::off())
            .retry(retry)
    }

    /// Returns credentials for `user` that refresh an expired token. They keep the fake running.
    #[track_caller]
    pub fn credentials(&self, user: &User) -> Credentials {
        let (fake, user) = (self.clone(), self.lock_service().workspace.get_user_index(user));
        Credentials::from_fn(move || {
            std::future::ready(Ok::<_, Error>(AccessToken::new(
                fake.lock_service().issuer.get_static_token(user),
            )))
        })
    }

    /// Returns an access token for `user`, for `CHATMCP_ACCESS_TOKEN` in another process.
    #[track_caller]
    pub fn access_token(&self, user: &User) -> String {
        let service = self.lock_service();
        service.issuer.get_static_token(service.workspace.get_user_index(user))
    }

    /// Returns the endpoint URL, for `CHATMCP_ENDPOINT` in another process. With `self` appended it
    /// acts as `v1self`.
    pub fn endpoint(&self) -> String {
        self.get_origin() + "/mcp/v1"
    }

    pub(super) fn get_origin(&self) -> String {
        format!("http://{}", self.server.socket_address)
    }

    /// Returns every request received, including failed ones, in order of arrival.
    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.lock_service().requests.clone()
    }

    /// Returns the messages of `conversation`, oldest first.
    #[track_caller]
    pub fn messages(&self, conversation: &ConversationId) -> Vec<ChatMessage> {
        let workspace = &self.lock_service().workspace;
        let timeline =
            &workspace.conversations[workspace.get_conversation_index(conversation)].timeline;
        timeline.iter().map(|&(_, index)| workspace.messages[index].message.clone()).collect()
    }

    /// Returns the current time of the fake's clock.
    pub fn now(&self) -> Timestamp {
        self.lock_service().workspace.get_time()
    }
}

/// Faults, quotas and server behaviour.
impl FakeChat {
    /// Requires approval for every call of `tool`, offering `ALLOW_ONCE` and `DENY_ONCE`.
    #[track_caller]
    pub fn require_approval(&self, tool: &str) {
        assert_known_tool(tool);
        self.lock_service().approvals.required_tools.insert(tool.to_owned());
    }

    /// Also offers `ALLOW_TOOL_ALWAYS` for `tool`. A user who chooses it needs no further approval
    /// for that tool.
    #[track_caller]
    pub fn offer_allow_always(&self, tool: &str) {
        assert_known_tool(tool);
        self.lock_service().approvals.allow_always_tools.insert(tool.to_owned());
    }

    /// Sets whether the server has `tool`, as during a rollout. An unavailable tool is not listed,
    /// and a call of it gets JSON-RPC error -32602.
    #[track_caller]
    pub fn set_tool_available(&self, tool: &str, is_available: bool) {
        assert_known_tool(tool);
        let unavailable_tools = &mut self.lock_service().unavailable_tools;
        if is_available {
            unavailable_tools.remove(tool);
        } else {
            unavailable_tools.insert(tool.to_owned());
        }
    }

    /// Forces history on or off in new conversations, as a policy does. A `create_conversation`
    /// with the other `historyOn` then creates the conversation and fails. `None` ends the policy.
    pub fn set_forced_history(&self, is_on: impl Into<Option<bool>>) {
        self.lock_service().workspace.forced_history = is_on.into();
    }

    /// Sets whether subsequent messages use the format that Google is reported to return.
    ///
    /// Bodies are wrapped at 80 columns, punctuation is escaped, mentions have ids and names, and
    /// every message id contains the thread id. Compare [`ChatMessage::text`], not the body.
    pub fn set_reported_form(&self, is_enabled: bool) {
        self.lock_service().workspace.uses_reported_form = is_enabled;
    }

    /// Rejects requests in excess of `requests` in any 24 hours of the fake's clock. `None`
    /// disables the quota.
    pub fn set_daily_quota(&self, requests: impl Into<Option<usize>>) {
        self.lock_service().quotas.per_day = requests.into();
    }

    /// Rejects requests in excess of `requests` in any minute of the fake's clock. `None` disables
    /// the quota.
    pub fn set_minute_quota(&self, requests: impl Into<Option<usize>>) {
        self.lock_service().quotas.per_minute = requests.into();
    }

    /// Suspends or resumes updates of each conversation's `lastActiveTimestamp`.
    pub fn freeze_activity(&self, is_frozen: bool) {
        self.lock_service().workspace.freeze_activity(is_frozen);
    }

    /// Sets how a search handles `orderBy`.
    pub fn set_order_by_support(&self, support: Support) {
        self.lock_service().behavior.order_by = support;
    }

    /// Sets how a search handles the sender `users/me`.
    pub fn set_users_me_support(&self, support: Support) {
        self.lock_service().behavior.users_me = support;
    }

    /// Sets the result order of a search that requests no time order. The default is
    /// [`ListOrder::Relevance`]. Google's is not known, and is probably newest first, so test both.
    pub fn set_search_order(&self, order: ListOrder) {
        self.lock_service().behavior.search_order = Some(order);
    }

    /// Queues faults, one for each of the next requests.
    pub fn script(&self, faults: impl IntoIterator<Item = Fault>) {
        self.lock_service().faults.script.extend(faults);
    }

    /// Queues faults, one for each of the next calls of `tool`.
    #[track_caller]
    pub fn script_for(&self, tool: &str, faults: impl IntoIterator<Item = Fault>) {
        assert_known_tool(tool);
        self.lock_service()
            .faults
            .scripts_by_tool
            .entry(tool.to_owned())
            .or_default()
            .extend(faults);
    }

    /// Injects one of `faults` into each unscripted request with `probability`, from 0 to 1. The
    /// same `seed` produces the same sequence.
    pub fn fail_randomly(
        &self,
        probability: f64,
        seed: u64,
        faults: impl IntoIterator<Item = Fault>,
    ) {
        self.lock_service().faults.random =
            Some((probability, fastrand::Rng::with_seed(seed), faults.into_iter().collect()));
    }

    /// Delays every response by `latency`.
    pub fn set_latency(&self, latency: Duration) {
        self.lock_service().latency = latency;
    }

    /// Hides each subsequent message from searches and lists for `delay`.
    pub fn set_index_delay(&self, delay: Duration) {
        self.lock_service().workspace.index_delay = delay;
    }

    /// Sets the offset of the fake's clock, and of its `Date` header, from the system clock.
    pub fn set_clock_offset(&self, offset: SignedDuration) {
        self.lock_service().workspace.clock_offset = offset;
    }

    /// Sets whether `startTime` and `endTime` are inclusive, which Google does not document. By
    /// default only a search's `startTime` is, as in the REST API.
    pub fn set_inclusive_bounds(&self, start: bool, end: bool) {
        self.lock_service().behavior.inclusive_bounds = Some((start, end));
    }

    /// Sets the order of `list_messages`.
    pub fn set_list_order(&self, order: ListOrder) {
        self.lock_service().behavior.list_order = order;
    }

    /// Invalidates every page token issued so far.
    pub fn expire_page_tokens(&self) {
        self.lock_service().paging.generation += 1;
    }
}

/// A setting for a misspelt tool would have no effect, so a test of it would pass untested.
#[track_caller]
fn assert_known_tool(tool: &str) {
    let names = Vec::from_iter(catalog::TOOLS.iter().map(|tool| tool.name));
    assert!(
        names.contains(&tool),
        "there is no tool `{tool}`; expected one of {}",
        names.join(", ")
    );
}

impl std::fmt::Debug for FakeChat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FakeChat").field("endpoint", &self.endpoint()).finish_non_exhaustive()
    }
}
