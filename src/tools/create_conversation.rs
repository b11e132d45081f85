//! `create_conversation`

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Effect, Quota, Tool,
    declaration::{Declaration, Declared},
    request::{declared, request, serialize_emails, trim_text},
    response_checks::is_non_default,
    rules::{check_count, check_not_blank, parse_emails, require},
    scope,
};
use crate::{
    error::{Error, Result},
    model::{AsEmail, Conversation, normalize_email},
};

const MAX_NAME_CHARS: usize = 128;
const MAX_DESCRIPTION_CHARS: usize = 4096;
const MAX_MEMBERS: usize = 20;

request! {
    /// A new named space or, without a name, a direct message or a group chat.
    ///
    /// A repeated request for a named space can create a second one, so the client never retries
    /// one that may have run. A request with only `members` returns the conversation of exactly
    /// those users if it exists, so the client does retry it.
    ///
    /// An organisation's space **drops outside members, with no error**, unless
    /// [`external_user_allowed`](Self::external_user_allowed()) is set.
    pub struct CreateConversationRequest {
        required {}
        optional {
            /// The name of the space, of at most 128 characters.
            pub display_name as "displayName": Option<String> => about("Makes it a named space"),
            /// At most 20 distinct email addresses, without the caller's.
            #[serde(serialize_with = "serialize_emails")]
            pub members as "members": Vec<String>
                => names_user().about("Email addresses, not the user's own"),
            /// The description of a named space, of at most 4,096 characters.
            pub description as "description": Option<String>,
            /// Whether a named space admits members from outside the organisation.
            pub external_user_allowed as "externalUserAllowed": bool,
            /// Whether history is on. `None` leaves the choice to the server.
            pub history_on as "historyOn": Option<bool>,
        }
    }
}

impl CreateConversationRequest {
    /// Creates a space with this name, of at most 128 characters. Add others to it with
    /// [`members`](Self::members()).
    pub fn named_space(display_name: impl AsRef<str>) -> Self {
        Self { display_name: Some(trim_text(display_name)), ..Self::with_required() }
    }

    /// Creates the direct message with this user, or returns the existing one.
    pub fn direct_message(email: impl AsEmail) -> Self {
        Self::with_required().members([email])
    }

    /// Creates the group chat with these 2 to 20 other users, or returns the existing one. One
    /// email address creates a direct message.
    pub fn group_chat(emails: impl IntoIterator<Item: AsEmail>) -> Self {
        Self::with_required().members(emails)
    }

    /// Adds members by email address: at most 20, all distinct, and without the caller.
    #[must_use]
    pub fn members(mut self, emails: impl IntoIterator<Item: AsEmail>) -> Self {
        for email in emails {
            self.members.push(normalize_email(email.as_email()).to_owned());
        }
        self
    }

    /// Describes a named space, in at most 4,096 characters.
    #[must_use]
    pub fn description(self, text: impl AsRef<str>) -> Self {
        Self { description: Some(trim_text(text)), ..self }
    }

    /// Sets whether a named space admits members from outside the organisation. Otherwise the
    /// server drops them, with no error.
    #[must_use]
    pub fn external_user_allowed(self, is_allowed: bool) -> Self {
        Self { external_user_allowed: is_allowed, ..self }
    }

    /// Turns history on or off. Either value needs [`scope::SPACES`].
    ///
    /// The server applies it after it creates the conversation. So if the tool fails, as it does
    /// when a policy forces the other setting,
    /// [`may_have_been_applied`](crate::Error::may_have_been_applied) is true. The call also fails
    /// if an existing conversation has the other setting.
    #[must_use]
    pub fn history_on(self, is_on: bool) -> Self {
        Self { history_on: Some(is_on), ..self }
    }

    fn check_members(&self) -> Result<()> {
        check_count(&self.members, MAX_MEMBERS, "members")?;
        let mut emails = HashSet::new();
        for (index, email) in parse_emails(&self.members, "members")?.iter().enumerate() {
            let is_unique = emails.insert(email.to_lowercase());
            let problem =
                format_args!("index {index} repeats an earlier email address; each must be unique");
            require(is_unique, "members", problem)?;
        }
        Ok(())
    }
}

impl Declared for CreateConversationRequest {
    const TOOL: Declaration = Declaration {
        name: "create_conversation",
        about: "Create a named space. Without displayName, one member gives a direct message and \
            several a group chat; an existing one is returned.",
        effect: Effect::Write,
        quota: Quota::SpaceCreation,
        scope: scope::SPACES_CREATE,
        arguments: Self::ARGUMENTS,
    };

    fn get_effect(request: &impl Serialize) -> Effect {
        // Any other argument, modelled or not, could make a repeat differ from the first call.
        match serde_json::to_value(request) {
            Ok(Value::Object(arguments)) if arguments.keys().eq(["members"]) => {
                Effect::RepeatableWrite
            }
            _ => Effect::Write,
        }
    }

    fn list_scopes(arguments: &Value) -> Vec<&'static str> {
        let mut scopes = vec![Self::TOOL.scope];
        let member_count = arguments["members"].as_array().map_or(0, Vec::len);
        if member_count > 1 && !is_non_default(&arguments["displayName"]) {
            scopes.push(scope::MEMBERSHIPS_READONLY);
        }
        if sets_history(arguments) {
            scopes.push(scope::SPACES);
        }
        scopes
    }

    fn may_be_partly_applied(arguments: &Value, error: &Error) -> bool {
        // History is set after the conversation is created, and a taken name fails before that.
        sets_history(arguments) && !error.is_already_exists()
    }
}

impl Tool for CreateConversationRequest {
    type Response = Conversation;

    declared!();

    fn validate(&self) -> Result<()> {
        check_not_blank(self.display_name.as_slice(), "displayName")?;
        check_length(self.display_name.as_deref(), MAX_NAME_CHARS, "displayName")?;
        check_length(self.description.as_deref(), MAX_DESCRIPTION_CHARS, "description")?;
        self.check_members()?;
        if self.display_name.is_none() {
            require(!self.members.is_empty(), "displayName", "this or members is required")?;
            require(self.description.is_none(), "description", "requires displayName")?;
            require(!self.external_user_allowed, "externalUserAllowed", "requires displayName")?;
        }
        self.check_extra()
    }

    /// Unwraps `{"conversation": …}`, because the bare form of the response is only inferred.
    fn annotate(&self, response: &mut Conversation) {
        if response.conversation_id.is_none()
            && let Some(json) = response.extra.remove("conversation")
            && let Ok(mut conversation) = Conversation::deserialize(json)
        {
            for (key, value) in std::mem::take(&mut response.extra) {
                conversation.extra.entry(key).or_insert(value);
            }
            *response = conversation;
        }
    }

    fn check(&self, conversation: &Conversation) -> Result<()> {
        match conversation.conversation_id {
            Some(_) => Ok(()),
            None => Err(Error::protocol("the response has no conversation with a conversationId")),
        }
    }
}

fn sets_history(arguments: &Value) -> bool {
    !arguments["historyOn"].is_null()
}

fn check_length(text: Option<&str>, max_chars: usize, field: &str) -> Result<()> {
    let count = text.map_or(0, |text| text.chars().count());
    require(count <= max_chars, field, format!("has {count} characters; the limit is {max_chars}"))
}
