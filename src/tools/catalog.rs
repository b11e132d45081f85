//! The list of Chat's tools.

use serde::Serialize;
use serde_json::Value;

use super::{
    Effect,
    declaration::{Declaration, Declared},
};
use crate::error::{Error, Result, redact::sanitize_line};

macro_rules! catalog {
    ($($variant:ident($request:ident),)*) => {
        pub(crate) static TOOLS: &[Declaration] = &[$(super::$request::TOOL),*];

        /// Calls [`Declared::get_effect`]. `None` if `tool` is not one of Chat's.
        pub(crate) fn get_effect(tool: &str, request: &impl Serialize) -> Option<Effect> {
            $(if tool == super::$request::TOOL.name {
                return Some(super::$request::get_effect(request));
            })*
            None
        }

        /// Calls [`Declared::list_scopes`]. Empty if `tool` is not one of Chat's.
        pub(crate) fn list_scopes(tool: &str, arguments: &Value) -> Vec<&'static str> {
            $(if tool == super::$request::TOOL.name {
                return super::$request::list_scopes(arguments);
            })*
            Vec::new()
        }

        /// Calls [`Declared::may_be_partly_applied`]. `false` if `tool` is not one of Chat's.
        pub(crate) fn may_be_partly_applied(tool: &str, arguments: &Value, error: &Error) -> bool {
            $(if tool == super::$request::TOOL.name {
                return super::$request::may_be_partly_applied(arguments, error);
            })*
            false
        }

        /// A typed request to any of Chat's tools.
        #[cfg(any(feature = "agent", feature = "testing"))]
        #[derive(Clone, Serialize)]
        #[serde(untagged)]
        pub(crate) enum AnyRequest {
            $($variant(super::$request),)*
        }

        #[cfg(any(feature = "agent", feature = "testing"))]
        impl AnyRequest {
            /// Reads a tool's arguments, and checks them against its rules.
            pub fn parse(tool: &str, arguments: &Value) -> Result<Self> {
                $(if tool == super::$request::TOOL.name {
                    return super::request::parse(arguments).map(Self::$variant);
                })*
                Err(Error::invalid("name", "is not one of Chat's tools"))
            }
        }
    };
}

catalog! {
    SearchMessages(SearchMessagesRequest),
    ListMessages(ListMessagesRequest),
    SearchConversations(SearchConversationsRequest),
    ListMemberships(ListMembershipsRequest),
    GetNotificationSettings(GetNotificationSettingsRequest),
    SendMessage(SendMessageRequest),
    MarkAsRead(MarkAsReadRequest),
    MarkAsUnread(MarkAsUnreadRequest),
    UpdateNotificationSettings(UpdateNotificationSettingsRequest),
    AddReaction(AddReactionRequest),
    CreateConversation(CreateConversationRequest),
    AddMembership(AddMembershipRequest),
    UpdateMembership(UpdateMembershipRequest),
    RemoveMembership(RemoveMembershipRequest),
}

pub(crate) fn find(name: &str) -> Option<&'static Declaration> {
    TOOLS.iter().find(|tool| tool.name == name)
}

/// Like [`find`], for a name in a program's configuration.
pub(crate) fn get_declaration(name: &str) -> Result<&'static Declaration> {
    find(name).ok_or_else(|| {
        let names = Vec::from_iter(TOOLS.iter().map(|tool| tool.name)).join(", ");
        Error::config(format!("`{}` is not one of Chat's tools", sanitize_line(name)))
            .with_hint(format!("The tools are {names}."))
    })
}
