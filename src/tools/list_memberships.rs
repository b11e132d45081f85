//! `list_memberships`

use serde_json::Value;

use super::{
    Effect, Paged, Quota, Tool,
    declaration::{Declaration, Declared},
    paged::{check_page_size, paging},
    request::{declared, from_id, request},
    response_checks::check_no_embedded_error,
    rules::check_conversation_and_thread,
    scope,
};
use crate::{
    error::Result,
    model::{
        ConversationId, Membership, MembershipFilter,
        proto_json::{compute_fingerprint, response},
    },
};

request! {
    /// The members of a conversation. Apps are on the last pages.
    pub struct ListMembershipsRequest {
        required {
            /// The conversation.
            pub conversation_id as "conversationId": ConversationId => public(),
        }
        optional {
            /// Which members to list. By default, those who have joined.
            pub membership_filter as "membershipFilter": Option<MembershipFilter>
                => public().unlisted(),
            /// The most members on one page.
            pub page_size as "pageSize": Option<u32> => public().set_max_count(Self::MAX_PAGE_SIZE),
            /// Which page to fetch.
            pub page_token as "pageToken": Option<String>,
        }
    }
}

response! {
    /// One page of members.
    pub struct ListMembershipsResponse {
        /// The members.
        pub memberships as "memberships": Vec<Membership>,
        /// The token of the next page. `None` on the last.
        pub next_page_token as "nextPageToken": Option<String>,
        /// The server's report of what it withheld, if it sent one.
        pub omitted_content as "omittedContent": Option<Value>,
    }
}

paging! {
    ListMembershipsRequest, default: 20, max: 50;
    // Stored cursors identify a membership by its complete value.
    ListMembershipsResponse.memberships: Membership, id: |member| compute_fingerprint(member).into()
}

impl ListMembershipsRequest {
    /// Lists the members who have joined this conversation.
    pub fn new(conversation: impl Into<ConversationId>) -> Self {
        Self::with_required(conversation.into())
    }

    /// Chooses which members to list.
    #[must_use]
    pub fn membership_filter(self, filter: MembershipFilter) -> Self {
        Self { membership_filter: Some(filter), ..self }
    }
}

from_id!(ListMembershipsRequest: ConversationId => Self::new);

impl Declared for ListMembershipsRequest {
    const TOOL: Declaration = Declaration {
        name: "list_memberships",
        about: "List a conversation's members.",
        effect: Effect::Read,
        quota: Quota::Read,
        scope: scope::MEMBERSHIPS_READONLY,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for ListMembershipsRequest {
    type Response = ListMembershipsResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_page_size(self)?;
        check_conversation_and_thread(Some(&self.conversation_id), None)?;
        self.check_extra()
    }

    fn check(&self, page: &ListMembershipsResponse) -> Result<()> {
        check_no_embedded_error(!page.memberships.is_empty(), &page.extra)
    }
}
