//! The lookups of the toolkit, whose directory may be restricted to some conversations.
//!
//! A restricted directory never sends a name to the server, because the response would depend on
//! the other conversations that match it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    current_user::is_same_user,
    directory::{Directory, LABEL_TTL, NAME_TTL},
    known_users::is_app,
    list::MemberList,
    resolution::Resolution,
    user_by_name::clean_name,
};
use crate::{
    approval::ApprovalAnswer,
    cache::is_permanent,
    error::Result,
    model::{Conversation, ConversationId, NameKey, User},
    tools::SearchConversationsRequest,
};

impl Directory {
    /// An empty directory for those of `conversations` that this one allows.
    pub(crate) fn restrict_to(&self, conversations: impl Iterator<Item = ConversationId>) -> Self {
        let allowed = BTreeSet::from_iter(conversations.filter(|id| self.is_allowed(id)));
        Self {
            allowed: Some(Arc::new(allowed)),
            user_source: self.user_source.clone(),
            ..self.client.directory()
        }
    }

    /// Returns the current results of `request` by name, and whether the list is complete.
    pub(crate) async fn list_conversations(
        &self,
        request: SearchConversationsRequest,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<(Vec<Conversation>, bool)> {
        let mut query = SearchConversationsRequest::new().participants(&request.participants);
        let mut local_filter = None;
        if self.allowed.is_some() {
            local_filter = request.space_name_query.as_deref().map(NameKey::new);
        } else {
            query.space_name_query = request.space_name_query;
        }
        let policy = self.build_policy(Duration::ZERO);
        let (mut conversations, is_complete) =
            self.search_allowed_conversations(query, policy, answer).await?;
        if let Some(name) = local_filter {
            conversations.retain(|it| name.is_part_of(&NameKey::new(&it.display_name)));
        }
        // The server's order may follow activity, which would change between two reads.
        conversations
            .sort_by_cached_key(|it| (it.display_name.clone(), it.conversation_id.clone()));
        Ok((conversations, is_complete))
    }

    /// Like [`find_user`](Self::find_user), but a restricted directory has only the members of its
    /// conversations as candidates.
    pub(crate) async fn resolve_allowed_user(&self, name: &str) -> Result<Resolution<User>> {
        let policy = self.build_policy(NAME_TTL);
        let Some(allowed) = self.get_allowed() else {
            return self.resolve_user(name, policy).await;
        };
        let name = clean_name(name)?;
        let mut candidates: Vec<User> = Vec::new();
        for id in allowed {
            match self.list_members_until(id, policy, |_| false).await {
                Ok(members) => {
                    candidates.extend(members.iter_users().filter(|it| !is_app(it)).cloned())
                }
                Err(error) if is_permanent(&error) => {}
                Err(error) => return Err(error),
            }
        }
        candidates.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        candidates.dedup_by(|a, b| is_same_user(a, b));
        self.select_with_source(name, candidates).await
    }

    /// Lists the members of a conversation, with no cache.
    pub(crate) async fn list_current_members(
        &self,
        id: &ConversationId,
    ) -> Result<Arc<MemberList>> {
        self.list_members_until(id, self.build_policy(Duration::ZERO), |_| false).await
    }

    /// The members that a direct message or a group chat is named after.
    pub(crate) async fn list_chat_members(&self, id: &ConversationId) -> Result<Vec<User>> {
        let members = self.list_members_until(id, self.build_policy(LABEL_TTL), |_| true).await?;
        Ok(members.iter_users().cloned().collect())
    }

    /// Adds the fields that credentials lack, if this directory has seen the user. No I/O.
    pub(crate) fn complete_user(&self, user: &User) -> User {
        self.users.complete_user(user)
    }
}
