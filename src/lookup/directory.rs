//! [`Directory`], and the lists that it caches. Its lookups are in the sibling modules.

use std::{any::Any, collections::BTreeSet, fmt, sync::Arc, time::Duration};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use tokio::time::Instant;

use super::{
    known_users::KnownUsers,
    list::{List, MemberList, collect_list},
};
use crate::{
    approval::ApprovalAnswer,
    cache::{Cache, CachePolicy},
    client::Client,
    error::{Error, Result},
    model::{Conversation, ConversationId, User, proto_json::compute_fingerprint},
    runtime::run_callback,
    tools::{SearchConversationsRequest, Tool},
};

/// How long a cached name is used to label an id.
pub(super) const LABEL_TTL: Duration = Duration::from_secs(3600);
/// How long a result is used to resolve a name. It is short, because a write may go to the result.
pub(super) const NAME_TTL: Duration = Duration::from_secs(300);
/// How long a list proves that a space or a member is not in it. Either may have just been added.
pub(super) const MISS_TTL: Duration = Duration::from_secs(10);

/// The most members of one conversation that are read.
pub(super) const MAX_MEMBERS: usize = 1000;
const MAX_LISTED_CONVERSATIONS: usize = 20_000;
const CACHE_CAPACITY: usize = 4000;

type UserSource = dyn Fn(String) -> BoxFuture<'static, Result<Vec<User>>> + Send + Sync;

/// What a cached result is. Each variant always has the same type of value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CacheKey {
    /// By the request's fingerprint.
    Conversations(String),
    Members(ConversationId),
    /// The name and type of a conversation that the list of spaces lacks.
    Description(ConversationId),
    RecentSenders,
    /// Present for a conversation that has more than `MAX_MEMBERS`.
    #[cfg(feature = "agent")]
    TooManyMembers(ConversationId),
}

/// Names one user's conversations, and finds conversations and users by name.
///
/// Clones share one bounded cache, and concurrent lookups of one thing share one request. A name
/// for display is cached for an hour, and the meaning of a typed name for five minutes. So is an
/// error that a repeat would also return, such as a missing scope.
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
    pub(super) cache: Arc<Cache<CacheKey, Arc<dyn Any + Send + Sync>>>,
    pub(super) users: Arc<KnownUsers>,
    pub(super) user_source: Option<Arc<UserSource>>,
    /// If set, no other conversation is found, and none affects a result.
    pub(super) allowed: Option<Arc<BTreeSet<ConversationId>>>,
    /// If set, lookups use exactly the results that were fetched since then.
    pub(super) min_fetch_time: Option<Instant>,
}

impl Client {
    /// An empty [`Directory`] for this user. Keep it, or its clones, for as long as the job lasts.
    pub fn directory(&self) -> Directory {
        Directory {
            client: self.clone(),
            cache: Arc::new(Cache::new(CACHE_CAPACITY)),
            users: Arc::default(),
            user_source: None,
            allowed: None,
            min_fetch_time: None,
        }
    }
}

impl Directory {
    /// Adds your own directory of people to the candidates of [`find_user`](Self::find_user), which
    /// otherwise knows only recent senders.
    ///
    /// `source` is called for each lookup, with the text that was typed. It returns the users who may
    /// be meant, each with a display name and an email address. It may return too many, because only
    /// a user with the whole name is chosen. Its error is the lookup's error.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let directory = chat.directory().user_source(|_name| async {
    ///     Ok(vec![chatmcp::User::new().display_name("Lee Kim").email("lee@example.com")])
    /// });
    /// assert_eq!(directory.find_user("lee kim").await?.email, "lee@example.com");
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn user_source<F>(self, source: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<User>>> + Send + 'static,
    {
        Self { user_source: Some(Arc::new(move |name| source(name).boxed())), ..self }
    }

    /// Returns the users that the program's own directory has for `name`.
    pub(super) async fn query_user_source(&self, name: &str) -> Result<Vec<User>> {
        match &self.user_source {
            Some(source) => run_callback(|| source(name.to_owned())).await,
            None => Ok(Vec::new()),
        }
    }

    /// Returns the cached value for `key`, or that of a running or new `fetch`.
    pub(super) async fn get_or_fetch<
        V: Any + Send + Sync,
        F: Future<Output = Result<V>> + Send + 'static,
    >(
        &self,
        key: CacheKey,
        policy: CachePolicy,
        fetch: impl Fn() -> F,
    ) -> Result<Arc<V>> {
        let fetch = || fetch().map_ok(|value| Arc::new(value) as _);
        let value = self.cache.get_or_fetch(&key, policy, fetch).await?;
        value.downcast().map_err(|_| Error::config("a cached value has another type than its key"))
    }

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
    pub(crate) fn build_policy(&self, max_age: Duration) -> CachePolicy {
        let policy = CachePolicy::new(max_age, self.client.context.shared.deadline);
        CachePolicy { min_fetch_time: self.min_fetch_time.or(policy.min_fetch_time), ..policy }
    }

    pub(super) async fn search_conversations(
        &self,
        request: SearchConversationsRequest,
        policy: CachePolicy,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Arc<List<Conversation>>> {
        let key = compute_fingerprint(&(request.name(), &request));
        // A lookup may make several requests, and an answer is for only one of them.
        let answer = answer.filter(|answer| answer.binding.request_fingerprint == key);
        let fetch = || {
            let call = self.client.call(request.clone()).answer(answer.cloned());
            collect_list(call, MAX_LISTED_CONVERSATIONS)
        };
        self.get_or_fetch(CacheKey::Conversations(key), policy, fetch).await
    }

    pub(super) async fn list_spaces(&self, policy: CachePolicy) -> Result<Arc<List<Conversation>>> {
        self.search_conversations(SearchConversationsRequest::new(), policy, None).await
    }

    /// Whether the directory is restricted, and a truncated list of spaces lacks an allowed
    /// conversation.
    pub(super) async fn may_lack_allowed_space(&self, policy: CachePolicy) -> Result<bool> {
        let Some(allowed) = self.get_allowed() else { return Ok(false) };
        let spaces = self.list_spaces(policy).await?;
        Ok(!spaces.is_complete && allowed.iter().any(|id| spaces.find_by_id(id).is_none()))
    }

    /// Returns `None` if the user cannot be identified, and an error if a repeat might succeed.
    pub(super) async fn try_identify_user(&self) -> Result<Option<User>> {
        self.client.try_identify_user(self.get_allowed(), &[]).await
    }

    /// Lists members until `is_enough` accepts the list, up to 1,000. They then are candidates for
    /// `find_user`.
    pub(crate) async fn list_members_until(
        &self,
        id: &ConversationId,
        policy: CachePolicy,
        is_enough: impl Fn(&MemberList) -> bool,
    ) -> Result<Arc<MemberList>> {
        let key = CacheKey::Members(id.clone());
        let fetch_first_page =
            || MemberList::default().append_page(self.client.list_memberships(id).items());
        let mut members = self.get_or_fetch(key.clone(), policy, fetch_first_page).await?;

        while members.items.len() < MAX_MEMBERS && !is_enough(&members) {
            let Some(cursor) = members.cursor.clone() else { break };
            let longer = Arc::new(
                MemberList::clone(&members).append_page(self.client.resume(cursor)).await?,
            );
            let is_current =
                |cached: &Arc<_>| std::ptr::addr_eq(Arc::as_ptr(cached), Arc::as_ptr(&members));
            self.cache.replace(&key, is_current, Arc::clone(&longer) as _);
            members = longer;
        }
        self.record_users(members.iter_users());
        Ok(members)
    }

    pub(crate) fn record_users<'a>(&self, users: impl IntoIterator<Item = &'a User>) {
        self.users.record(users);
    }
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").field("client", &self.client).finish_non_exhaustive()
    }
}
