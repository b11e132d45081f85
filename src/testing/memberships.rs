//! The tools that create a conversation and change its members.

use serde_json::{Value, json};

use super::{tool_error::ToolError, workspace::Workspace};
use crate::{
    model::{
        ConversationId, ConversationType, Membership, MembershipState, Role, normalize_email,
        proto_json::compute_fingerprint,
    },
    tools::{
        AddMembershipRequest, CreateConversationRequest, RemoveMembershipRequest,
        UpdateMembershipRequest,
    },
};

impl Workspace {
    pub(super) fn create_conversation(
        &mut self,
        caller: usize,
        request: &CreateConversationRequest,
    ) -> Result<Value, ToolError> {
        let members = self.resolve_members(caller, request)?;
        let name = request.display_name.as_deref().unwrap_or_default();
        let kind = match members.len() {
            _ if !name.is_empty() => ConversationType::NamedSpace,
            1 => return Err(ToolError::invalid_argument("members must hold another user.")),
            2 => ConversationType::DirectMessage,
            _ => ConversationType::GroupChat,
        };
        let is_space = kind == ConversationType::NamedSpace;
        let existing = if is_space {
            self.conversations.iter().find(|other| other.kind == kind && other.name == name)
        } else {
            self.find_chat(&kind, &members)
        };
        if let Some(existing) = existing {
            if is_space {
                return Err(ToolError::already_exists(format!("A space named {name} exists.")));
            }
            if request.history_on.is_some_and(|is_on| is_on != existing.is_history_on) {
                let message = "The existing conversation has the other history setting.";
                return Err(ToolError::failed_precondition(message));
            }
            return Ok(json!(self.describe_conversation(existing, caller)));
        }

        let users = Vec::from_iter(members.iter().map(|&member| self.users[member].clone()));
        let id = self.add_conversation(name, kind, &users);
        let index = self.get_conversation_index(&id);
        // History is set after the conversation is created, so a failure does not remove it.
        if let Some(is_on) = request.history_on {
            if self.forced_history.is_some_and(|forced| forced != is_on) {
                return Err(ToolError::failed_precondition("A policy forces the history setting."));
            }
            self.conversations[index].is_history_on = is_on;
        }
        Ok(json!(self.describe_conversation(&self.conversations[index], caller)))
    }

    pub(super) fn add_membership(
        &mut self,
        caller: usize,
        request: &AddMembershipRequest,
    ) -> Result<Value, ToolError> {
        let index = self.get_editable_conversation(caller, &request.conversation_id)?;
        if let Some(group_email) = &request.group_email {
            return self.add_group(index, group_email);
        }
        let member = self.resolve_user(request.member_email.as_deref().unwrap_or_default())?;
        if self.conversations[index].member_states.contains_key(&member) {
            return Err(ToolError::already_exists("The user is already a member."));
        }
        self.add_member(&request.conversation_id, &self.users[member].clone());
        Ok(json!(self.describe_membership(&self.conversations[index], member)))
    }

    pub(super) fn update_membership(
        &mut self,
        caller: usize,
        request: &UpdateMembershipRequest,
    ) -> Result<Value, ToolError> {
        if matches!(request.role, Role::Other(_)) {
            return Err(ToolError::invalid_argument("Unknown enum value."));
        }
        let index = self.get_editable_conversation(caller, &request.conversation_id)?;
        let member = self.resolve_member(index, &request.member_email)?;
        self.get_member_state_mut(member, &request.conversation_id)?.role = request.role.clone();
        Ok(json!(self.describe_membership(&self.conversations[index], member)))
    }

    pub(super) fn remove_membership(
        &mut self,
        caller: usize,
        request: &RemoveMembershipRequest,
    ) -> Result<Value, ToolError> {
        let index = self.get_editable_conversation(caller, &request.conversation_id)?;
        let member_id = request.member_id.as_ref().map(|id| id.as_str());
        let member = match member_id.or(request.member_email.as_deref()).unwrap_or_default() {
            "users/me" => caller,
            name => self.resolve_member(index, name)?,
        };
        self.remove_member(&request.conversation_id, &self.users[member].clone());
        Ok(json!({}))
    }

    fn add_group(&mut self, conversation_index: usize, email: &str) -> Result<Value, ToolError> {
        let conversation = &mut self.conversations[conversation_index];
        if conversation.kind != ConversationType::NamedSpace {
            return Err(ToolError::invalid_argument("A group can join only a named space."));
        }
        let group_id = format!("groups/{}", compute_fingerprint(&email.to_lowercase()));
        let is_new = conversation.group_ids.insert(group_id.clone());
        if !is_new {
            return Err(ToolError::already_exists("The group is already a member."));
        }
        Ok(json!(Membership::new().group_id(group_id).state(MembershipState::Joined)))
    }

    /// Returns the user indexes of a new conversation's members, starting with `caller`.
    fn resolve_members(
        &self,
        caller: usize,
        request: &CreateConversationRequest,
    ) -> Result<Vec<usize>, ToolError> {
        let get_domain = |email: &str| email.rsplit('@').next().map(str::to_lowercase);
        let drops_external_users = request.display_name.is_some() && !request.external_user_allowed;
        let mut members = vec![caller];
        for email in &request.members {
            let is_external =
                get_domain(normalize_email(email)) != get_domain(&self.users[caller].email);
            if is_external && drops_external_users {
                continue;
            }
            let member = self.resolve_user(email)?;
            if member != caller {
                members.push(member);
            }
        }
        Ok(members)
    }

    fn resolve_user(&self, name: &str) -> Result<usize, ToolError> {
        self.find_user(name).ok_or_else(|| ToolError::new(404, format!("User {name} not found.")))
    }

    fn resolve_member(&self, conversation_index: usize, name: &str) -> Result<usize, ToolError> {
        let user = self.resolve_user(name)?;
        if !self.conversations[conversation_index].member_states.contains_key(&user) {
            return Err(ToolError::new(404, "Membership not found."));
        }
        Ok(user)
    }

    /// Returns the index of a conversation whose members `caller` can change.
    fn get_editable_conversation(
        &self,
        caller: usize,
        id: &ConversationId,
    ) -> Result<usize, ToolError> {
        let index = self.get_accessible_conversation(caller, id)?;
        if self.conversations[index].kind == ConversationType::DirectMessage {
            return Err(ToolError::invalid_argument("A direct message's members cannot change."));
        }
        Ok(index)
    }
}
