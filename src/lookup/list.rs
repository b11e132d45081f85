//! Bounded reads of a list.

use futures_util::TryStreamExt;

use crate::{
    client::Call,
    error::Result,
    model::{Conversation, ConversationId, Membership, User},
    pagination::{Cursor, Items},
    tools::{ListMembershipsRequest, Page, Paged},
};

pub(crate) struct List<T> {
    pub items: Vec<T>,
    /// Nothing was withheld, truncated or beyond the limit.
    pub is_complete: bool,
}

impl List<Conversation> {
    pub fn find_by_id(&self, id: &ConversationId) -> Option<Conversation> {
        self.items.iter().find(|it| it.conversation_id.as_ref() == Some(id)).cloned()
    }
}

/// The first members of a conversation.
#[derive(Clone, Default)]
pub(crate) struct MemberList {
    pub items: Vec<Membership>,
    pub is_withheld: bool,
    /// Set if more members follow.
    pub(super) cursor: Option<Cursor<ListMembershipsRequest>>,
}

impl MemberList {
    pub(super) const PAGE_SIZE: usize = ListMembershipsRequest::MAX_PAGE_SIZE as usize;

    /// Appends the next page of `stream`.
    pub(super) async fn append_page(
        mut self,
        stream: Items<ListMembershipsRequest>,
    ) -> Result<Self> {
        let mut stream = stream.allow_incomplete_results().limit(Self::PAGE_SIZE);
        while let Some(membership) = stream.try_next().await? {
            self.items.push(membership);
        }
        self.is_withheld = stream.is_incomplete();
        self.cursor = Some(stream.cursor()).filter(|cursor| !cursor.is_finished());
        Ok(self)
    }

    pub fn is_complete(&self) -> bool {
        !self.is_withheld && self.cursor.is_none()
    }

    /// The members, without groups.
    pub fn iter_users(&self) -> impl Iterator<Item = &User> {
        self.items.iter().filter_map(|membership| membership.member.as_ref())
    }
}

/// Reads up to `max_count` items.
pub(crate) async fn collect_list<T: Paged>(
    call: Call<T>,
    max_count: usize,
) -> Result<List<<T::Response as Page>::Item>> {
    let mut stream = call.items().allow_incomplete_results().limit(max_count);
    let items = (&mut stream).try_collect().await?;
    let is_complete = !stream.is_incomplete() && stream.cursor().is_finished();
    Ok(List { items, is_complete })
}

/// Returns the first page that has items, or else the last.
pub(crate) async fn fetch_first_page<T: Paged<Response: Default>>(
    call: Call<T>,
) -> Result<T::Response> {
    let mut pages = call.pages();
    let mut page = T::Response::default();
    while page.items().is_empty()
        && let Some(next_page) = pages.try_next().await?
    {
        page = next_page;
    }
    Ok(page)
}
