//! Synthetic messages, with ids as long as Chat's.

use std::sync::LazyLock;

use chatmcp::jiff::{SignedDuration, Timestamp};
use fastrand::Rng;
use serde_json::{Value, json};

/// Words drawn from real prose, so that a page does not compress better than chat would.
static ENGLISH: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let word_count = include_str!("../../LICENSE-APACHE").split_whitespace();
    word_count.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase())).collect()
});
const HEBREW: &str = "הגרסה מוכנה לבדיקה אפשר להעלות מחר בבוקר תודה רבה לכולם 🎉 🚀 👍🏽 נראה מצוין";

/// Returns a page of messages. `style` is `typical`, `long`, `hebrew`, `attachments` or `unknown`.
pub fn generate_page(style: &str, message_count: usize) -> Value {
    let mut rng = Rng::with_seed(7);
    let messages = (0..message_count).map(|n| generate_message(style, n, &mut rng));
    json!({"messages": Vec::from_iter(messages)})
}

/// Returns the `typical` page as the REST API's `ListMessagesResponse`, with the same information.
///
/// Enums are integers, because Google's client sends `$alt=json;enum-encoding=int`.
pub fn generate_rest_page(message_count: usize) -> Value {
    let page = generate_page("typical", message_count);
    let messages = page["messages"].as_array().unwrap().iter().map(convert_to_rest);
    json!({"messages": Vec::from_iter(messages), "nextPageToken": ""})
}

fn convert_to_rest(message: &Value) -> Value {
    const HUMAN: u8 = 1;
    const UPLOADED_CONTENT: u8 = 2;
    let sender = &message["sender"];
    let mut converted = json!({
        "name": message["messageId"],
        "thread": {"name": message["threadId"]},
        "text": message["plaintextBody"],
        "sender": {
            "name": sender["userId"],
            "displayName": sender["displayName"],
            "email": sender["email"],
            "type": HUMAN,
        },
        "createTime": message["createTime"],
    });
    if let Some(is_reply) = message.get("threadedReply") {
        converted["threadReply"] = is_reply.clone();
    }
    if let Some(reactions) = message["reactionSummaries"].as_array() {
        let convert_reaction =
            |it: &Value| json!({"emoji": {"unicode": it["emoji"]}, "reactionCount": it["count"]});
        converted["emojiReactionSummaries"] = reactions.iter().map(convert_reaction).collect();
    }
    if let Some(attachments) = message["attachments"].as_array() {
        let convert_attachment = |it: &Value| {
            json!({
                "name": it["attachmentId"],
                "contentName": it["filename"],
                "contentType": it["mimeType"],
                "source": UPLOADED_CONTENT,
            })
        };
        converted["attachment"] = attachments.iter().map(convert_attachment).collect();
    }
    converted
}

pub fn generate_text(style: &str, word_count: usize, rng: &mut Rng) -> String {
    let hebrew: Vec<_> = HEBREW.split(' ').collect();
    let vocabulary = if style == "hebrew" { &hebrew } else { &*ENGLISH };
    let pick_word = |n| [*rng.choice(vocabulary).unwrap(), if n % 14 == 13 { ".\n" } else { " " }];
    (0..word_count).flat_map(pick_word).collect()
}

/// Returns the last segment of an id.
pub fn generate_key(rng: &mut Rng) -> String {
    (0..11).map(|_| rng.alphanumeric()).collect()
}

fn generate_message(style: &str, n: usize, rng: &mut Rng) -> Value {
    let (space, thread, message_key) =
        (format!("spaces/AAAA{:07}", n % 5), generate_key(rng), generate_key(rng));
    let (id, user_index) = (format!("{space}/messages/{thread}.{message_key}"), rng.u64(..25));
    let time = "2026-12-01T12:00:00Z".parse::<Timestamp>().unwrap()
        - SignedDuration::from_micros(n as i64 * 61_234_567);
    let word_count = if style == "long" { rng.usize(500..1500) } else { rng.usize(3..36) };
    let mut message = json!({
        "messageId": id,
        "threadId": format!("{space}/threads/{thread}"),
        "plaintextBody": generate_text(style, word_count, rng),
        "sender": {
            "userId": format!("users/1{:020}", user_index * 7_919_000_003),
            "displayName": format!("Person Number{user_index}"),
            "email": format!("person.number{user_index}@example.com"),
            "userType": "HUMAN",
        },
        "createTime": time,
    });
    if n.is_multiple_of(3) {
        message["threadedReply"] = json!(true);
    }
    if n.is_multiple_of(5) {
        message["reactionSummaries"] = json!([{"emoji": "👍", "count": rng.u8(1..9)}]);
    }
    let attachment_count =
        if style == "attachments" { 10 } else { usize::from(n.is_multiple_of(10)) };
    let build_attachment = |index| json!({"attachmentId": format!("{id}/attachments/{message_key}{index}"), "filename": "report.pdf", "mimeType": "application/pdf", "source": "UPLOADED_CONTENT"});
    if attachment_count > 0 {
        message["attachments"] = (0..attachment_count).map(build_attachment).collect();
    }
    if style == "unknown" {
        message["annotations"] = json!([{"type": "LINK", "start": n, "length": 12}]);
        message["sender"]["domainId"] = json!("C01abcde");
    }
    message
}
