//! Resolves the names of conversations and users to ids and email addresses.
//!
//! A user's name is enough for a read. A write gets an error with the matching addresses.

use super::{
    budget::require_approver,
    parsed_call::UserName,
    quoting::{format_label, format_user},
    request::check_allowed,
    target::{NamedTarget, Target},
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    error::{Context, Error, ErrorKind, Result},
    lookup::Resolution,
    model::{ConversationId, ConversationName, NameKey, User, parse_email},
    tools::{
        Effect, SendMessageRequest,
        declaration::{Declaration, Declared},
    },
};

pub(super) struct NameResolver<'a> {
    pub view: &'a mut View,
    pub tool: &'a Declaration,
    /// The user's answer to an approval, which one of the lookups may have asked for.
    pub answer: Option<&'a ApprovalAnswer>,
}

impl NameResolver<'_> {
    pub async fn resolve_target(&mut self, target: NamedTarget) -> Result<Target> {
        // What is not found may exist outside `only_in`.
        let scope = if self.view.is_restricted() { ", among those open to you" } else { "" };
        let id = self.resolve_conversation(&target.conversation).await;
        let id = id.context(format!("{}{scope}", target.argument))?;
        check_allowed(&self.view.directory, &id)?;
        target.resolve(id)
    }

    /// Returns an email address if there is one, because search is reported not to match a sender
    /// by id.
    pub async fn resolve_user(&mut self, name: UserName) -> Result<String> {
        let name = match name {
            UserName::Identifier(identifier) => return Ok(identifier),
            UserName::Name(name) => name,
        };
        let resolution = self.view.directory.resolve_allowed_user(&name).await;
        let resolution = resolution.map_err(require_approver)?;
        if self.tool.effect != Effect::Read {
            return Err(build_email_required_error(vec![resolution.into_result()?]));
        }
        let user = self.accept_first_name(&name, resolution).into_result()?;
        Ok(if user.email.is_empty() { user.as_ref() } else { &user.email }.to_owned())
    }

    async fn resolve_conversation(&mut self, name: &ConversationName) -> Result<ConversationId> {
        let resolution = self.view.directory.resolve_cached_name(name, self.answer).await?;
        let is_missing = matches!(resolution, Resolution::Missing(_));
        let result = resolution.into_result(name.describe_absence()).map(ConversationId::from);
        match (name, result) {
            (ConversationName::Space(name), Ok(id)) => {
                self.check_not_named_after_user(name.as_str(), &id).await?;
                Ok(id)
            }
            (ConversationName::Space(name), Err(error)) if is_missing => {
                self.resolve_direct_message(name.as_str(), error).await
            }
            (_, result) => result,
        }
    }

    /// Anyone can give a space a colleague's name. Under `only_in`, the program chose the spaces.
    async fn check_not_named_after_user(&self, name: &str, id: &ConversationId) -> Result<()> {
        if self.tool.name != SendMessageRequest::TOOL.name || self.view.is_restricted() {
            return Ok(());
        }
        let mut users = match self.view.directory.resolve_allowed_user(name).await {
            Ok(resolution) => resolution.into_candidates(),
            Err(error) if error.is_transient() || self.view.budget.is_exceeded() => {
                return Err(error);
            }
            // A sign-in that can only send cannot search.
            Err(_) => Vec::new(),
        };
        users.retain(|user| has_full_name(user, name));
        if users.is_empty() {
            return Ok(());
        }
        let problem = format!(
            "is a person's name and also that of the space {id}; give the person's email address \
            or the space's id"
        );
        Err(Error::new(ErrorKind::InvalidRequest, problem).with_attachment(users))
    }

    /// Takes `name`, which no space has, for a user's. `space_error` is the result if it is not.
    async fn resolve_direct_message(
        &mut self,
        name: &str,
        space_error: Error,
    ) -> Result<ConversationId> {
        let Ok(mut resolution) = self.view.directory.resolve_direct_message_user(name).await else {
            self.view.budget.check_limit()?;
            return Err(space_error);
        };
        if self.tool.effect == Effect::Read {
            resolution = self.accept_first_name(name, resolution);
            if let Resolution::Found(user) = &resolution {
                let email = parse_email(&user.email).ok_or(space_error)?;
                let name = ConversationName::Email(email.to_owned());
                let resolution =
                    self.view.directory.resolve_cached_name(&name, self.answer).await?;
                return resolution.into_result(name.describe_absence()).map(ConversationId::from);
            }
        }

        let users = resolution.into_candidates();
        let is_more_likely_user = users.iter().any(|user| has_full_name(user, name))
            || (!users.is_empty() && space_error.candidates().is_empty());
        Err(if is_more_likely_user { build_email_required_error(users) } else { space_error })
    }

    /// Finds the only near match whose first name is `name`, and notes that for the output.
    fn accept_first_name(&mut self, name: &str, resolution: Resolution<User>) -> Resolution<User> {
        let (Resolution::Missing(near) | Resolution::Inconclusive(near)) = &resolution else {
            return resolution;
        };
        let key = NameKey::new(name.trim_start_matches('@'));
        let mut matches = near.clone();
        matches.retain(|user| key.is_first_word_of(&NameKey::new(&user.display_name)));

        match matches.as_slice() {
            [] => resolution,
            [user] => {
                let note = format!("Took {} to be {}.", format_label(name), format_user(user));
                self.view.notes.push(note);
                Resolution::Found(user.clone())
            }
            _ => Resolution::Ambiguous(matches),
        }
    }
}

fn has_full_name(user: &User, name: &str) -> bool {
    NameKey::new(&user.display_name) == NameKey::new(name)
}

fn build_email_required_error(candidates: Vec<User>) -> Error {
    let message = "a person's name is not enough; give their email address";
    Error::new(ErrorKind::InvalidRequest, message).with_attachment(candidates)
}
