//! The lookups of the toolkit, whose directory may be restricted to some conversations.
//!
//! A restricted directory drops every result about another conversation. It sends a name to the
//! server only if a truncated list of spaces may lack an allowed one.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    current_user::get_sender,
    directory::{CacheKey, Directory, LABEL_TTL, MAX_MEMBERS, NAME_TTL},
    known_users::is_app,
    list::{MemberList, fetch_first_page},
    resolution::Resolution,
    user_by_name::clean_name,
};
use crate::{
    approval::ApprovalAnswer,
    cache::{CachePolicy, is_permanent},
    client::Client,
    error::Result,
    model::{Conversation, ConversationId, ConversationType, NameKey, User},
    tools::{SearchConversationsRequest, SearchParameters},
};

/// How many members are read in all to find a user, but at least one page of each conversation.
const MAX_SEARCHED_MEMBERS: usize = 1000;

impl Directory {
    /// A directory with its own cache, for those of `conversations` that this one allows.
    pub(crate) fn restrict_to(&self, conversations: impl Iterator<Item = ConversationId>) -> Self {
        let allowed = BTreeSet::from_iter(conversations.filter(|id| self.is_allowed(id)));
        Self {
            allowed: Some(Arc::new(allowed)),
            user_source: self.user_source.clone(),
            ..self.client.directory()
        }
    }

    /// A clone that makes its requests with `client`, which must act as the same user. With
    /// `is_fresh`, it uses nothing that was fetched before now.
    pub(crate) fn with_client(&self, client: Client, is_fresh: bool) -> Self {
        Self { client, min_fetch_time: is_fresh.then(Instant::now), ..self.clone() }
    }

    /// Drops what a new conversation or a change of members makes stale.
    pub(crate) fn invalidate(&self, changed: Option<&ConversationId>) {
        self.cache.remove_if(|key| match key {
            CacheKey::Conversations(_) | CacheKey::RecentSenders => true,
            CacheKey::Members(id) | CacheKey::Description(id) => Some(id) == changed,
            CacheKey::TooManyMembers(_) => false,
        });
    }

    /// The current allowed results of `request` by name, and whether they are complete.
    pub(crate) async fn list_conversations(
        &self,
        request: SearchConversationsRequest,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<(Vec<Conversation>, bool)> {
        let policy = self.build_policy(Duration::ZERO);
        let name = request.space_name_query;
        let mut query = SearchConversationsRequest::new().participants(&request.participants);
        if self.allowed.is_none() {
            query.space_name_query = name.clone();
        }
        let (mut conversations, is_complete) =
            self.search_allowed_conversations(query, policy, answer).await?;

        if self.allowed.is_some() {
            let name_key = name.as_deref().map(NameKey::new);
            conversations.retain(|it| {
                name_key.as_ref().is_none_or(|key| key.is_part_of(&NameKey::new(&it.display_name)))
            });
            if request.participants.is_empty() && self.may_lack_allowed_space(policy).await? {
                conversations.extend(self.find_unlisted_spaces(name, policy).await?);
            }
        }
        // The server's order may follow activity, which would change between two reads.
        conversations
            .sort_by_cached_key(|it| (it.display_name.clone(), it.conversation_id.clone()));
        Ok((conversations, is_complete))
    }

    /// The allowed spaces that the list of spaces lacks, and that may match `name`. One that no
    /// search returns has only its id.
    async fn find_unlisted_spaces(
        &self,
        name: Option<String>,
        policy: CachePolicy,
    ) -> Result<Vec<Conversation>> {
        let mut query = SearchConversationsRequest::new();
        query.space_name_query = name;
        let hits = self.search_conversations(query, policy, None).await?;

        let mut spaces = Vec::new();
        for id in self.list_unlisted_ids(policy).await? {
            if let Some(space) = hits.find_by_id(&id) {
                spaces.push(space);
            } else if !hits.is_complete {
                match self.identify_conversation(id.clone(), None, policy).await {
                    Ok(Some(_direct_message_or_group_chat)) => {}
                    Ok(None) => spaces.push(
                        Conversation::new()
                            .conversation_id(id)
                            .conversation_type(ConversationType::NamedSpace),
                    ),
                    Err(error) if is_permanent(&error) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(spaces)
    }

    /// The allowed conversations that the list of spaces lacks.
    async fn list_unlisted_ids(&self, policy: CachePolicy) -> Result<Vec<ConversationId>> {
        let spaces = self.list_spaces(policy).await?;
        let allowed = self.get_allowed().into_iter().flatten();
        Ok(allowed.filter(|id| spaces.find_by_id(id).is_none()).cloned().collect())
    }

    /// Like `find_user`. If the directory is restricted, the candidates are the first members of
    /// each allowed conversation, and the recent senders in each that has more.
    pub(crate) async fn resolve_allowed_user(&self, name: &str) -> Result<Resolution<User>> {
        let policy = self.build_policy(NAME_TTL);
        if self.allowed.is_none() {
            return self.resolve_user(name, policy).await;
        }
        let name = clean_name(name)?;
        let fetch = || self.clone().record_allowed_users(policy);
        self.get_or_fetch(CacheKey::RecentSenders, policy, fetch).await?;
        self.select_with_source(name, self.users.list_recent(NAME_TTL)).await
    }

    /// Returns `true`, as the value of [`CacheKey::RecentSenders`] for a complete list.
    async fn record_allowed_users(self, policy: CachePolicy) -> Result<bool> {
        let allowed = self.allowed.clone().unwrap_or_default();
        let max_count = MAX_SEARCHED_MEMBERS / allowed.len().max(1);
        let is_enough = |members: &MemberList| members.items.len() >= max_count;
        for id in allowed.iter() {
            match self.list_members_until(id, policy, is_enough).await {
                Ok(members) if members.is_complete() => {}
                Ok(_) => {
                    let query = SearchParameters::new().conversation_id(id);
                    let page = fetch_first_page(self.client.search_messages(query)).await?;
                    self.record_users(page.messages.iter().filter_map(get_sender));
                }
                Err(error) if is_permanent(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Resolves a user's name that was given in place of a conversation. If the directory is
    /// restricted, the candidates are only those of its direct messages.
    pub(crate) async fn resolve_direct_message_user(&self, name: &str) -> Result<Resolution<User>> {
        let policy = self.build_policy(NAME_TTL);
        if self.allowed.is_none() {
            return self.resolve_user(name, policy).await;
        }
        let mut candidates = Vec::new();
        for id in self.list_unlisted_ids(policy).await? {
            match self.list_members_until(&id, policy, |_| true).await {
                Ok(members) if members.items.len() <= 2 => {
                    candidates.extend(members.iter_users().filter(|it| !is_app(it)).cloned());
                }
                Err(error) if !is_permanent(&error) => return Err(error),
                _ => {}
            }
        }
        // The current user is a member of each.
        candidates.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        candidates.dedup_by(|a, b| a.as_ref() == b.as_ref());
        self.select_with_source(clean_name(name)?, candidates).await
    }

    /// Like `find_member`. It takes no request for a conversation that was recently too large to
    /// check.
    pub(crate) async fn resolve_mention(
        &self,
        id: &ConversationId,
        name: &str,
    ) -> Result<Resolution<User>> {
        let key = CacheKey::TooManyMembers(id.clone());
        if self.cache.get(&key, LABEL_TTL).is_some() {
            return Ok(Resolution::Inconclusive(Vec::new()));
        }
        let policy = self.build_policy(Duration::ZERO);
        let resolution = self.resolve_member(id, name, policy).await?;
        if matches!(resolution, Resolution::Inconclusive(_))
            && self.list_members_until(id, policy, |_| true).await?.items.len() >= MAX_MEMBERS
        {
            self.cache.insert(key, Arc::new(()));
        }
        Ok(resolution)
    }

    /// Lists up to 1,000 members as they are now.
    pub(crate) async fn list_current_members(
        &self,
        id: &ConversationId,
    ) -> Result<Arc<MemberList>> {
        self.list_members_until(id, self.build_policy(Duration::ZERO), |_| false).await
    }

    /// Adds the name of a user who has none, if it is known.
    pub(crate) fn complete_user(&self, user: &User) -> User {
        self.users.complete_user(user)
    }
}
