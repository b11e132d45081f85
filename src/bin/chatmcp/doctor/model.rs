//! The output fields that the crate models. It has no public list of them.

use chatmcp::{
    ListMembershipsResponse, ListMessagesResponse, NotificationSettings,
    SearchConversationsResponse, SearchMessagesResponse,
};
use serde::Deserialize;
use serde_json::Value;

/// A field's name and the fields inside it. A scalar has none, and nor has JSON that is kept raw.
pub struct Field(pub &'static str, pub &'static [Field]);

const fn build_leaf(name: &'static str) -> Field {
    Field(name, &[])
}

const USER: &[Field] =
    &[build_leaf("userId"), build_leaf("displayName"), build_leaf("email"), build_leaf("userType")];
const ATTACHMENT: &[Field] = &[
    build_leaf("attachmentId"),
    build_leaf("filename"),
    build_leaf("mimeType"),
    build_leaf("source"),
    build_leaf("driveFileId"),
];
const QUOTE: &[Field] = &[
    build_leaf("messageId"),
    build_leaf("quoteType"),
    build_leaf("plaintextBody"),
    build_leaf("sender"),
    build_leaf("lastUpdateTime"),
    Field("attachments", ATTACHMENT),
    Field(
        "forwardedMetadata",
        &[build_leaf("conversationId"), build_leaf("conversationDisplayName")],
    ),
];
const MESSAGE: &[Field] = &[
    build_leaf("messageId"),
    build_leaf("threadId"),
    build_leaf("plaintextBody"),
    Field("sender", USER),
    build_leaf("createTime"),
    build_leaf("threadedReply"),
    Field("attachments", ATTACHMENT),
    Field("reactionSummaries", &[build_leaf("emoji"), build_leaf("count")]),
    Field("quotedMessageMetadata", QUOTE),
];
const CONVERSATION: &[Field] = &[
    build_leaf("conversationId"),
    build_leaf("displayName"),
    build_leaf("conversationType"),
    build_leaf("lastActiveTimestamp"),
];
const MEMBERSHIP: &[Field] =
    &[Field("member", USER), build_leaf("role"), build_leaf("state"), build_leaf("groupId")];

/// The fields of a tool's response. `None` for a tool that the crate does not model.
pub fn get_output_fields(tool: &str) -> Option<&'static [Field]> {
    const TOKEN: Field = build_leaf("nextPageToken");
    Some(match tool {
        "search_messages" | "list_messages" => &[Field("messages", MESSAGE), TOKEN],
        "search_conversations" => &[Field("conversations", CONVERSATION), TOKEN],
        "list_memberships" => &[Field("memberships", MEMBERSHIP), TOKEN],
        "get_notification_settings" | "update_notification_settings" => {
            const { &[build_leaf("notificationSetting"), build_leaf("muteSetting")] }
        }
        "send_message" => &[Field("message", MESSAGE)],
        "mark_as_read" => {
            const { &[build_leaf("failedConversationReadStates"), build_leaf("failedThreadReadStates")] }
        }
        "create_conversation" => CONVERSATION,
        "add_membership" | "update_membership" => MEMBERSHIP,
        "mark_as_unread" | "add_reaction" | "remove_membership" => &[],
        _ => return None,
    })
}

/// Whether the crate's response type accepts a read's response.
pub fn can_decode(tool: &str, response: &Value) -> bool {
    match tool {
        "search_messages" => SearchMessagesResponse::deserialize(response).is_ok(),
        "list_messages" => ListMessagesResponse::deserialize(response).is_ok(),
        "search_conversations" => SearchConversationsResponse::deserialize(response).is_ok(),
        "list_memberships" => ListMembershipsResponse::deserialize(response).is_ok(),
        _ => NotificationSettings::deserialize(response).is_ok(),
    }
}
