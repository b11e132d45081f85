//! [`Directory`], and the lists that it caches. Its lookups are in the sibling modules.

use std::{collections::BTreeSet, fmt, sync::Arc, time::Duration};

use super::{
    direct_message::DirectMessageCheck,
    list::{List, collect_list, fetch_first_page},
};
use crate::{
    approval::ApprovalAnswer,
    cache::{Cache, CachePolicy},
    client::Client,
    error::Result,
    model::{
        Conversation, ConversationId, ConversationType, Membership, User, UserType,
        proto_json::compute_fingerprint,
    },
    tools::{SearchConversationsRequest, SearchParameters, Tool},
};

/// How long a list is used to give an id its name.
pub(super) const LABEL_TTL: Duration = Duration::from_secs(3600);
/// How long a list is used to resolve a name. It is short, because a write may go to the result.
pub(super) const NAME_TTL: Duration = Duration::from_secs(300);
/// How long a list of spaces proves that a space does not exist. The user may have just joined it.
pub(super) const MISS_TTL: Duration = Duration::from_secs(10);

/// The most members that a chat is named after, which is one page.
pub(super) const MAX_MEMBERS: usize = 50;
const MAX_LISTED_CONVERSATIONS: usize = 20_000;
const MAX_CACHED_SEARCHES: usize = 500;
const MAX_CACHED_CONVERSATIONS: usize = 2_000;
const MAX_CACHED_USERS: usize = 20_000;

/// Names one user's conversations, and finds conversations and users by name.
///
/// Clones share one bounded cache, and concurrent lookups of one thing share one request. A name
/// for display is cached for an hour, and the meaning of a typed name for five minutes. So is an
/// error that a repeat would give too, such as a missing scope.
///
/// ```
/// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
/// # let fake = chatmcp::testing::FakeChat::demo();
/// # let chat = fake.client(&fake.demo_user());
/// let directory = chat.directory();
/// let spaces = [directory.find("Release").await?, directory.find("incidents").await?];
///
/// let latest = &chat.list_messages(&spaces[1]).await?.messages[0];
/// assert_eq!(directory.get_conversation(latest).await?.display_name, "Incidents");
/// assert_eq!(chat.request_count(), 2);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Directory {
    pub(super) client: Client,
    pub(super) cache: Arc<DirectoryCache>,
    /// If set, no other conversation is found, and none affects a result.
    pub(super) allowed: Option<Arc<BTreeSet<ConversationId>>>,
    /// The value that `space_of` returns a reference to.
    pub(super) last_space: Option<Conversation>,
}

pub(super) struct DirectoryCache {
    /// By the request's fingerprint.
    searches: Cache<String, Arc<List<Conversation>>>,
    /// By conversation and item limit.
    members: Cache<(ConversationId, usize), Arc<List<Membership>>>,
    /// Unlisted conversations that have been checked for being a newly joined space.
    pub space_checks: Cache<ConversationId, ()>,
    pub direct_message_checks: Cache<ConversationId, DirectMessageCheck>,
    /// The senders that it finds go into `users`.
    sender_search: Cache<(), bool>,
    /// By id, or else by email address.
    pub users: Cache<String, User>,
}

impl Client {
    /// An empty [`Directory`] for this user. Keep it, or its clones, for as long as the job lasts.
    pub fn directory(&self) -> Directory {
        let cache = DirectoryCache {
            searches: Cache::new(MAX_CACHED_SEARCHES),
            members: Cache::new(MAX_CACHED_CONVERSATIONS),
            space_checks: Cache::new(MAX_CACHED_CONVERSATIONS),
            direct_message_checks: Cache::new(MAX_CACHED_CONVERSATIONS),
            sender_search: Cache::new(1),
            users: Cache::new(MAX_CACHED_USERS),
        };
        Directory { client: self.clone(), cache: Arc::new(cache), allowed: None, last_space: None }
    }
}

impl Directory {
    pub(crate) fn get_allowed(&self) -> Option<&BTreeSet<ConversationId>> {
        self.allowed.as_deref()
    }

    pub(crate) fn is_allowed(&self, id: &ConversationId) -> bool {
        self.get_allowed().is_none_or(|allowed| allowed.contains(id))
    }

    /// Returns the allowed results of `request`, and whether the list is complete.
    pub(super) async fn search_allowed_conversations(
        &self,
        request: SearchConversationsRequest,
        policy: CachePolicy,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<(Vec<Conversation>, bool)> {
        let list = self.search_conversations(request, policy, answer).await?;
        let allowed = list.items.iter().filter(|conversation| {
            conversation.conversation_id.as_ref().is_some_and(|id| self.is_allowed(id))
        });
        // Whether the server truncated or withheld results depends on the other conversations.
        Ok((allowed.cloned().collect(), list.is_complete || self.allowed.is_some()))
    }

    /// Accepts what was fetched in the last `max_age`.
    pub(super) fn build_policy(&self, max_age: Duration) -> CachePolicy {
        CachePolicy::new(max_age, self.client.context.shared.deadline)
    }

    pub(super) async fn search_conversations(
        &self,
        request: SearchConversationsRequest,
        policy: CachePolicy,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Arc<List<Conversation>>> {
        let key = compute_fingerprint(&(request.name(), &request));
        // A lookup may make several requests, and an answer is for only one of them.
        let answer = answer.filter(|answer| answer.ticket.call == key);
        let fetch = || {
            let call = self.client.call(request.clone()).answer(answer.cloned());
            async { collect_list(call, MAX_LISTED_CONVERSATIONS).await.map(Arc::new) }
        };
        self.cache.searches.get_or_fetch(&key, policy, fetch).await
    }

    pub(super) async fn list_spaces(&self, policy: CachePolicy) -> Result<Arc<List<Conversation>>> {
        self.search_conversations(SearchConversationsRequest::new(), policy, None).await
    }

    /// Returns `None` if the user cannot be identified, and an error if a repeat might succeed.
    pub(super) async fn try_identify_user(&self) -> Result<Option<User>> {
        self.client.try_identify_user(self.get_allowed(), &[]).await
    }

    /// Lists up to `max_count` members, who then are candidates for `find_user`.
    pub(crate) async fn list_members(
        &self,
        id: &ConversationId,
        max_count: usize,
        max_age: Duration,
    ) -> Result<Arc<List<Membership>>> {
        let fetch = || {
            let (directory, call) = (self.clone(), self.client.list_memberships(id));
            async move {
                let members = collect_list(call, max_count).await?;
                directory.record_users(members.iter_users());
                Ok(Arc::new(members))
            }
        };
        let key = (id.clone(), max_count);
        self.cache.members.get_or_fetch(&key, self.build_policy(max_age), fetch).await
    }

    /// Records the senders of a page of recent direct and group messages, and of a page of all.
    /// Returns whether the server withheld messages.
    pub(super) async fn record_recent_senders(&self) -> Result<bool> {
        let fetch = || {
            let directory = self.clone();
            async move {
                let types = [ConversationType::DirectMessage, ConversationType::GroupChat];
                let all = SearchParameters::new();
                let mut has_withheld = false;
                for query in [all.clone().conversation_types(types), all] {
                    let page = fetch_first_page(directory.client.search_messages(query)).await?;
                    directory
                        .record_users(page.messages.iter().filter_map(|it| it.sender.as_ref()));
                    has_withheld |= page.is_incomplete();
                }
                Ok(has_withheld)
            }
        };
        self.cache.sender_search.get_or_fetch(&(), self.build_policy(NAME_TTL), fetch).await
    }

    pub(crate) fn record_users<'a>(&self, users: impl IntoIterator<Item = &'a User>) {
        for user in users {
            let key = user.as_ref();
            if !is_app(user) && !key.is_empty() && !user.display_name.is_empty() {
                self.cache.users.insert(key.to_owned(), user.clone());
            }
        }
    }
}

/// The members that are neither apps nor groups.
pub(super) fn iter_humans(members: &List<Membership>) -> impl Iterator<Item = &User> {
    members.iter_users().filter(|user| !is_app(user))
}

pub(super) fn is_app(user: &User) -> bool {
    user.user_type == Some(UserType::App)
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").field("client", &self.client).finish_non_exhaustive()
    }
}
