//! `remove_membership`

use super::{
    Effect, Quota, Tool,
    declaration::{CONVERSATION, Declaration, Declared},
    request::{declared, request, serialize_emails},
    response_checks::check_no_embedded_error,
    rules::{check_conversation_and_thread, check_email, require},
    scope,
};
use crate::{
    error::Result,
    model::{AsEmail, ConversationId, UserId, normalize_email, proto_json::response},
};

request! {
    /// Removes one user or app from a conversation. It cannot remove a group.
    pub struct RemoveMembershipRequest {
        required {
            /// The conversation.
            pub conversation_id as "conversationId": ConversationId
                => public().about(CONVERSATION),
        }
        optional {
            /// The member's email address. Set exactly one of this and `member_id`.
            #[serde(serialize_with = "serialize_emails")]
            pub member_email as "memberEmail": Option<String> => names_user(),
            /// The member's id, or `users/me` for the caller. `users/app` is not supported.
            pub member_id as "memberId": Option<UserId> => about("users/ID, or users/me to leave"),
        }
    }
}

response! {
    /// The server's confirmation that the member is removed. It has no documented fields.
    pub struct RemoveMembershipResponse {}
}

impl RemoveMembershipRequest {
    /// Removes the member with this email address.
    pub fn by_email(conversation: impl Into<ConversationId>, email: impl AsEmail) -> Self {
        let member_email = Some(normalize_email(email.as_email()).to_owned());
        Self { member_email, ..Self::with_required(conversation.into()) }
    }

    /// Removes the member with this id. It is the only way to name an app, or a user who has no
    /// visible email address.
    pub fn by_id(conversation: impl Into<ConversationId>, member: impl Into<UserId>) -> Self {
        Self { member_id: Some(member.into()), ..Self::with_required(conversation.into()) }
    }

    /// Removes the caller from a space, or from a group chat that is backed by one.
    pub fn leave(conversation: impl Into<ConversationId>) -> Self {
        Self::by_id(conversation, UserId::unchecked("users/me"))
    }
}

impl Declared for RemoveMembershipRequest {
    const TOOL: Declaration = Declaration {
        name: "remove_membership",
        about: "Remove one person or app from a conversation, or leave it.",
        effect: Effect::Write,
        quota: Quota::MembershipWrite,
        scope: scope::MEMBERSHIPS,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for RemoveMembershipRequest {
    type Response = RemoveMembershipResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(Some(&self.conversation_id), None)?;
        let has_one = self.member_email.is_some() != self.member_id.is_some();
        require(has_one, "memberEmail", "exactly one of this and memberId is required")?;
        check_email(self.member_email.as_deref(), "memberEmail")?;
        if let Some(id) = &self.member_id {
            // An id from a response has not been parsed, so it can have any form.
            let is_supported = id.as_str().starts_with("users/") && id != "users/app";
            let problem = "expected `users/ID`; `users/app` and `groups/ID` are not supported";
            require(is_supported, "memberId", problem)?;
        }
        self.check_extra()
    }

    fn check(&self, response: &RemoveMembershipResponse) -> Result<()> {
        check_no_embedded_error(false, &response.extra)
    }
}
