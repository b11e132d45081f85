//! `add_membership`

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
    model::{AsEmail, ConversationId, Membership, normalize_email},
};

request! {
    /// Adds one user or one Google group to a conversation.
    ///
    /// A user may be invited and not yet joined, so check the result's
    /// [`state`](field@Membership::state).
    pub struct AddMembershipRequest {
        required {
            /// The conversation.
            pub conversation_id as "conversationId": ConversationId
                => public().about(CONVERSATION),
        }
        optional {
            /// The user's email address. Set exactly one of this and `group_email`.
            #[serde(serialize_with = "serialize_emails")]
            pub member_email as "memberEmail": Option<String> => names_user(),
            /// The group's email address.
            #[serde(serialize_with = "serialize_emails")]
            pub group_email as "groupEmail": Option<String> => about("Only in a named space"),
        }
    }
}

impl AddMembershipRequest {
    /// Adds the user with this email address.
    pub fn for_user(conversation: impl Into<ConversationId>, email: impl AsEmail) -> Self {
        let member_email = Some(normalize_email(email.as_email()).to_owned());
        Self { member_email, ..Self::with_required(conversation.into()) }
    }

    /// Adds the group with this email address. Only a named space accepts a group.
    pub fn for_group(space: impl Into<ConversationId>, email: impl AsEmail) -> Self {
        let group_email = Some(normalize_email(email.as_email()).to_owned());
        Self { group_email, ..Self::with_required(space.into()) }
    }
}

impl Declared for AddMembershipRequest {
    const TOOL: Declaration = Declaration {
        name: "add_membership",
        about: "Add one person or one group to a conversation.",
        effect: Effect::Write,
        quota: Quota::MembershipWrite,
        scope: scope::MEMBERSHIPS,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for AddMembershipRequest {
    type Response = Membership;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        Some(self.conversation_id.clone())
    }

    fn validate(&self) -> Result<()> {
        check_conversation_and_thread(Some(&self.conversation_id), None)?;
        let has_one = self.member_email.is_some() != self.group_email.is_some();
        require(has_one, "memberEmail", "exactly one of this and groupEmail is required")?;
        check_email(self.member_email.as_deref(), "memberEmail")?;
        check_email(self.group_email.as_deref(), "groupEmail")?;
        self.check_extra()
    }

    fn check(&self, membership: &Membership) -> Result<()> {
        check_membership(membership)
    }
}
