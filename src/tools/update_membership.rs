//! `update_membership`

use super::{
    Effect, Quota, Tool,
    declaration::{CONVERSATION, Declaration, Declared},
    request::{declared, request, serialize_emails},
    response_checks::check_membership,
    rules::{check_conversation_and_thread, check_email, require},
    scope,
};
use crate::{
    error::Result,
    model::{AsEmail, ConversationId, Membership, Role, normalize_email},
};

request! {
    /// Changes a member's role. It cannot name a member who has no visible email address.
    pub struct UpdateMembershipRequest {
        required {
            /// The conversation.
            pub conversation_id as "conversationId": ConversationId
                => public().about(CONVERSATION),
            /// The member's email address.
            #[serde(serialize_with = "serialize_emails")]
            pub member_email as "memberEmail": String => names_user(),
            /// The new role.
            pub role as "role": Role
                => public().about("MANAGER is an owner, who can delete the space"),
        }
        optional {}
    }
}

impl UpdateMembershipRequest {
    /// Gives a member this role. [`Role::Manager`] is an **owner**, who can delete the space. What
    /// Chat shows as a manager is [`Role::AssistantManager`].
    pub fn new(conversation: impl Into<ConversationId>, email: impl AsEmail, role: Role) -> Self {
        Self::with_required(conversation.into(), normalize_email(email.as_email()).to_owned(), role)
    }
}

impl Declared for UpdateMembershipRequest {
    const TOOL: Declaration = Declaration {
        name: "update_membership",
        about: "Change a member's role in a space.",
        effect: Effect::Write,
        quota: Quota::MembershipWrite,
        scope: scope::MEMBERSHIPS,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for UpdateMembershipRequest {
    type Response = Membership;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(Some(&self.conversation_id), None)?;
        check_email(Some(&self.member_email), "memberEmail")?;
        let has_role = self.role != Role::Unspecified && !self.role.as_str().trim().is_empty();
        require(has_role, "role", "is required: MEMBER, ASSISTANT_MANAGER or MANAGER")?;
        self.check_extra()
    }

    fn check(&self, membership: &Membership) -> Result<()> {
        check_membership(membership)
    }
}
