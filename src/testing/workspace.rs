//! Users, conversations and messages.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};

use super::{reported_form, tool_error::ToolError};
use crate::model::{
    ChatMessage, Conversation, ConversationId, ConversationType, FollowState, Membership,
    MembershipState, MessageId, MuteSetting, NotificationSetting, Role, ThreadId, User, UserId,
    UserType, normalize_email,
};

/// Indexes into [`Workspace::messages`], ordered by creation time.
pub(super) type Timeline = BTreeSet<(Timestamp, usize)>;

/// Users, conversations and messages refer to one another by index.
#[derive(Default)]
pub(super) struct Workspace {
    pub users: Vec<User>,
    pub conversations: Vec<ConversationState>,
    pub messages: Vec<StoredMessage>,
    pub timeline: Timeline,
    pub clock_offset: SignedDuration,
    pub index_delay: Duration,
    pub uses_reported_form: bool,
    /// The history setting that a policy forces on new conversations.
    pub forced_history: Option<bool>,
    is_activity_frozen: bool,
    user_indexes: HashMap<UserId, usize>,
    conversation_indexes: HashMap<ConversationId, usize>,
    threads: HashMap<ThreadId, ThreadState>,
    last_timestamp: Timestamp,
}

pub(super) struct ConversationState {
    pub id: ConversationId,
    pub name: String,
    pub kind: ConversationType,
    /// User indexes, in the order in which the users joined.
    pub members: Vec<usize>,
    pub member_states: HashMap<usize, MemberState>,
    pub group_ids: HashSet<String>,
    pub is_history_on: bool,
    pub timeline: Timeline,
    /// The `lastActiveTimestamp` that `search_conversations` returns.
    pub last_active_time: Option<Timestamp>,
}

/// One member's role, read state and settings in a conversation.
pub(super) struct MemberState {
    pub role: Role,
    pub last_read_time: Option<Timestamp>,
    pub notification: NotificationSetting,
    pub mute: MuteSetting,
}

pub(super) struct ThreadState {
    conversation_index: usize,
    pub last_read_time: HashMap<usize, Timestamp>,
    pub follows: HashMap<usize, FollowState>,
}

pub(super) struct StoredMessage {
    pub message: ChatMessage,
    pub conversation_index: usize,
    pub sender: usize,
    /// The readable text that keywords are matched against.
    pub lowercase_text: String,
    pub hidden_until: Option<Timestamp>,
    /// The user index and the emoji of each reaction that `add_reaction` added.
    pub reactions: BTreeSet<(usize, String)>,
}

impl Workspace {
    pub fn get_time(&self) -> Timestamp {
        Timestamp::now() + self.clock_offset
    }

    /// Returns the time in whole microseconds. It is strictly increasing unless the clock is set
    /// back.
    pub fn next_timestamp(&mut self) -> Timestamp {
        let now = self.get_time();
        let now =
            now + SignedDuration::from_nanos(1000 - i64::from(now.subsec_nanosecond() % 1000));
        let next = self.last_timestamp + SignedDuration::from_micros(1);
        self.last_timestamp =
            if next > now && next.duration_since(now).as_secs() == 0 { next } else { now };
        self.last_timestamp
    }

    pub fn add_user(&mut self, name: &str, email: &str, kind: UserType) -> User {
        let id = UserId::unchecked(&format!("users/1{:020}", self.users.len() + 1));
        self.user_indexes.insert(id.clone(), self.users.len());
        let user = User::new()
            .user_id(id)
            .display_name(name)
            .email(normalize_email(email))
            .user_type(kind);
        self.users.push(user.clone());
        user
    }

    /// The direct message or the group chat that has exactly these members.
    pub fn find_chat(
        &self,
        kind: &ConversationType,
        members: &[usize],
    ) -> Option<&ConversationState> {
        let has_same_members = |other: &[usize]| {
            other.iter().all(|user| members.contains(user))
                && members.iter().all(|user| other.contains(user))
        };
        self.conversations
            .iter()
            .find(|other| other.kind == *kind && has_same_members(&other.members))
    }

    #[track_caller]
    pub fn add_conversation<'a>(
        &mut self,
        name: &str,
        kind: ConversationType,
        users: impl IntoIterator<Item = &'a User>,
    ) -> ConversationId {
        let id =
            ConversationId::unchecked(&format!("spaces/AAAA{:07}", self.conversations.len() + 1));
        self.conversation_indexes.insert(id.clone(), self.conversations.len());
        self.conversations.push(ConversationState {
            id: id.clone(),
            name: name.to_owned(),
            kind,
            members: Vec::new(),
            member_states: HashMap::new(),
            group_ids: HashSet::new(),
            is_history_on: self.forced_history.unwrap_or(true),
            timeline: Timeline::new(),
            last_active_time: None,
        });
        for user in users {
            self.add_member(&id, user);
        }
        id
    }

    #[track_caller]
    pub fn add_member(&mut self, conversation: &ConversationId, user: &User) {
        let (conversation_index, member) =
            (self.get_conversation_index(conversation), self.get_user_index(user));
        let state = &mut self.conversations[conversation_index];
        state.member_states.entry(member).or_insert_with(|| {
            let is_owner = state.kind == ConversationType::NamedSpace && state.members.is_empty();
            state.members.push(member);
            MemberState {
                role: if is_owner { Role::Manager } else { Role::Member },
                last_read_time: None,
                notification: NotificationSetting::All,
                mute: MuteSetting::Unmuted,
            }
        });
    }

    #[track_caller]
    pub fn remove_member(&mut self, conversation: &ConversationId, user: &User) {
        let (conversation_index, member) =
            (self.get_conversation_index(conversation), self.get_user_index(user));
        self.conversations[conversation_index].member_states.remove(&member);
        self.conversations[conversation_index].members.retain(|&other| other != member);
    }

    /// Returns the name of a named space, or otherwise the names of the members other than
    /// `caller`.
    pub fn get_display_name(&self, conversation: &ConversationState, caller: usize) -> String {
        if conversation.kind == ConversationType::NamedSpace {
            return conversation.name.clone();
        }
        let others = conversation.members.iter().filter(|&&member| member != caller);
        Vec::from_iter(others.map(|&member| self.users[member].display_name.as_str())).join(", ")
    }

    pub fn describe_conversation(
        &self,
        conversation: &ConversationState,
        caller: usize,
    ) -> Conversation {
        Conversation::new()
            .conversation_id(conversation.id.clone())
            .display_name(self.get_display_name(conversation, caller))
            .conversation_type(conversation.kind.clone())
            .last_active_timestamp(conversation.last_active_time)
    }

    pub fn describe_membership(
        &self,
        conversation: &ConversationState,
        member: usize,
    ) -> Membership {
        let membership = Membership::new().member(self.users[member].clone());
        match conversation.member_states.get(&member) {
            Some(state) => membership.role(state.role.clone()).state(MembershipState::Joined),
            // The member left after the list's first page.
            None => membership.state(MembershipState::NotAMember),
        }
    }

    #[track_caller]
    pub fn insert_message(
        &mut self,
        conversation_index: usize,
        sender: usize,
        mut message: ChatMessage,
    ) -> ChatMessage {
        assert!(
            self.conversations[conversation_index].member_states.contains_key(&sender),
            "the sender is not a member of the conversation"
        );
        let (index, now) = (self.messages.len(), self.next_timestamp());
        let space = &self.conversations[conversation_index].id;
        // Messages with an explicit `create_time` get deterministic ids. Other ids are derived from
        // the clock, so they differ between runs.
        let serial = match message.create_time {
            Some(_) => format!("{index:010}"),
            None => format!("{:010x}", now.as_microsecond() % (1 << 40)),
        };
        let thread = message
            .thread_id
            .get_or_insert_with(|| ThreadId::unchecked(&format!("{space}/threads/t{serial}")));
        message.threaded_reply = self.threads.contains_key(thread);
        // Google's message keys are `T.M`, and `T.T` for the first message of thread `T`. Stored
        // checkpoints hold deterministic ids, so those of first messages must not change.
        let has_stable_key = message.create_time.is_some() && !self.uses_reported_form;
        let key = match thread.get_key() {
            thread_key if message.threaded_reply => format!("{thread_key}.m{serial}"),
            _ if has_stable_key => format!("m{serial}"),
            thread_key => format!("{thread_key}.{thread_key}"),
        };
        let new_thread = || ThreadState {
            conversation_index,
            last_read_time: HashMap::new(),
            follows: HashMap::new(),
        };
        let thread = self.threads.entry(thread.clone()).or_insert_with(new_thread);
        assert!(
            thread.conversation_index == conversation_index,
            "the thread belongs to another conversation"
        );
        thread.follows.entry(sender).or_insert(FollowState::Followed);

        message.message_id = Some(MessageId::unchecked(&format!("{space}/messages/{key}")));
        message.sender = Some(self.users[sender].clone());
        let time = *message.create_time.get_or_insert(now);
        self.timeline.insert((time, index));
        self.conversations[conversation_index].timeline.insert((time, index));
        let hidden_until = (!self.index_delay.is_zero())
            .then(|| now.checked_add(self.index_delay).unwrap_or(Timestamp::MAX));
        if !self.is_activity_frozen {
            let active_time = &mut self.conversations[conversation_index].last_active_time;
            *active_time = Some(active_time.map_or(time, |previous| previous.max(time)));
        }
        message.plaintext_body = self.format_body(message.plaintext_body);
        self.messages.push(StoredMessage {
            message: message.clone(),
            conversation_index,
            sender,
            lowercase_text: message.text().to_lowercase(),
            hidden_until,
            reactions: BTreeSet::new(),
        });
        message
    }

    fn format_body(&self, body: String) -> String {
        let get_user = |name: &str| self.find_user(name).map(|user| &self.users[user]);
        if self.uses_reported_form { reported_form::rewrite_body(&body, get_user) } else { body }
    }

    pub fn edit_message(&mut self, index: usize, body: String) -> ChatMessage {
        let body = self.format_body(body);
        let stored = &mut self.messages[index];
        stored.message.plaintext_body = body;
        stored.lowercase_text = stored.message.text().to_lowercase();
        stored.message.clone()
    }

    pub fn delete_message(&mut self, index: usize) {
        let stored = &self.messages[index];
        let key = (stored.message.create_time.unwrap_or_default(), index);
        self.timeline.remove(&key);
        self.conversations[stored.conversation_index].timeline.remove(&key);
    }

    /// `None` if there is no such message, or it has been deleted.
    pub fn find_message_index(&self, id: &MessageId) -> Option<usize> {
        let mut indexes = self.timeline.iter().rev().map(|&(_, index)| index);
        indexes.find(|&index| self.messages[index].message.message_id.as_ref() == Some(id))
    }

    #[track_caller]
    pub fn get_message_index(&self, message: &ChatMessage) -> usize {
        let index = message.message_id.as_ref().and_then(|id| self.find_message_index(id));
        index.expect("the message is not in this FakeChat")
    }

    #[track_caller]
    pub fn get_user_index(&self, user: &User) -> usize {
        let index = user.user_id.as_ref().and_then(|id| self.user_indexes.get(id));
        *index
            .filter(|&&index| self.users[index] == *user)
            .expect("the user is not from this FakeChat")
    }

    #[track_caller]
    pub fn get_conversation_index(&self, id: &ConversationId) -> usize {
        *self.conversation_indexes.get(id).expect("the conversation is not from this FakeChat")
    }

    /// Returns the index of the user whose email or id is `name`, with or without `users/`.
    pub fn find_user(&self, name: &str) -> Option<usize> {
        let name = normalize_email(name).trim_start_matches("users/");
        let by_id = self.user_indexes.get(&UserId::unchecked(&format!("users/{name}"))).copied();
        by_id.or_else(|| self.users.iter().position(|user| user.email.eq_ignore_ascii_case(name)))
    }

    pub fn freeze_activity(&mut self, is_frozen: bool) {
        self.is_activity_frozen = is_frozen;
        for conversation in self.conversations.iter_mut().filter(|_| !is_frozen) {
            conversation.last_active_time = conversation.timeline.last().map(|&(time, _)| time);
        }
    }

    /// Returns the conversation's index. Fails with 404 if it does not exist, or 403 if `caller` is
    /// not a member.
    pub fn get_accessible_conversation(
        &self,
        caller: usize,
        id: &ConversationId,
    ) -> Result<usize, ToolError> {
        let conversation_index = *self
            .conversation_indexes
            .get(id)
            .ok_or_else(|| ToolError::new(404, "Conversation not found."))?;
        self.check_membership(caller, conversation_index)
    }

    /// Fails with 404 if the thread does not exist, or 403 if `caller` is not in its conversation.
    pub fn check_thread_access(&self, caller: usize, id: &ThreadId) -> Result<(), ToolError> {
        self.check_membership(
            caller,
            self.threads.get(id).ok_or_else(build_thread_not_found_error)?.conversation_index,
        )
        .map(drop)
    }

    /// Returns the thread's state after checking that `caller` has access.
    pub fn get_thread_mut(
        &mut self,
        caller: usize,
        id: &ThreadId,
    ) -> Result<&mut ThreadState, ToolError> {
        self.check_thread_access(caller, id)?;
        self.threads.get_mut(id).ok_or_else(build_thread_not_found_error)
    }

    /// Returns the read state and settings of `caller` in a conversation.
    pub fn get_member_state_mut(
        &mut self,
        caller: usize,
        id: &ConversationId,
    ) -> Result<&mut MemberState, ToolError> {
        let conversation_index = self.get_accessible_conversation(caller, id)?;
        self.conversations[conversation_index]
            .member_states
            .get_mut(&caller)
            .ok_or_else(build_permission_error)
    }

    pub fn check_membership(
        &self,
        caller: usize,
        conversation_index: usize,
    ) -> Result<usize, ToolError> {
        self.conversations[conversation_index]
            .member_states
            .contains_key(&caller)
            .then_some(conversation_index)
            .ok_or_else(build_permission_error)
    }

    /// A thread reply is read only if its thread is marked as read. Marking its conversation has no
    /// effect on it.
    pub fn is_unread(&self, stored: &StoredMessage, reader: usize) -> bool {
        let last_read_time =
            match stored.message.thread_id.as_ref().filter(|_| stored.message.threaded_reply) {
                Some(thread) => self.threads[thread].last_read_time.get(&reader).copied(),
                None => self.conversations[stored.conversation_index]
                    .member_states
                    .get(&reader)
                    .and_then(|state| state.last_read_time),
            };
        let is_after_last_read = |time| last_read_time.is_none_or(|read_time| time > read_time);
        stored.sender != reader && stored.message.create_time.is_some_and(is_after_last_read)
    }
}

fn build_permission_error() -> ToolError {
    ToolError::new(403, "The caller does not have permission")
}

fn build_thread_not_found_error() -> ToolError {
    ToolError::new(404, "Thread not found.")
}
