//! Lists conversations and their members.

mod common;

use std::io::{self, Write};

use chatmcp::{Membership, Role, SearchConversationsRequest};
use common::{Connection, Result, terminal, time};

/// List your spaces, or the direct messages and group chats that you share with given users.
#[derive(clap::Parser)]
struct Args {
    /// Only conversations whose name holds this
    name: Option<String>,
    /// List chats with this email address instead of spaces (repeatable)
    #[arg(long, value_name = "EMAIL")]
    with: Vec<String>,
    /// Also list members, at a request or more for each conversation
    #[arg(long)]
    members: bool,
    #[command(flatten)]
    connection: Connection,
}

fn main() -> std::process::ExitCode {
    common::run_main(list_conversations)
}

async fn list_conversations(args: Args) -> Result {
    let (chat, _) = args.connection.build_client()?;
    let mut request = SearchConversationsRequest::new().participants(args.with);
    request.space_name_query = args.name;

    let mut conversations = chat.search_conversations(request).items();
    let mut has_results = false;
    while let Some(conversation) = conversations.try_next().await? {
        has_results = true;
        let id = terminal::sanitize_line(
            conversation.conversation_id.as_ref().map_or("", |id| id.as_str()),
        );
        let kind = terminal::format_column(
            conversation.conversation_type.as_ref().map_or("", |kind| kind.as_str()),
            14,
        );
        let (active, name) = (
            time::format_time(conversation.last_active_timestamp),
            terminal::sanitize_line(&conversation.display_name),
        );
        writeln!(io::stdout(), "{id:18}  {kind}  {active:16}  {name}")?;

        let Some(id) = conversation.conversation_id.filter(|_| args.members) else { continue };
        let mut members = chat.list_memberships(id).items();
        while let Some(member) = members.try_next().await? {
            writeln!(io::stdout(), "    {}", format_member(&member))?;
        }
    }
    if !has_results {
        terminal::print_notice("No conversations match.");
    }
    Ok(())
}

fn format_member(membership: &Membership) -> String {
    let role = match &membership.role {
        Some(Role::Manager) => "owner",
        Some(Role::AssistantManager) => "manager",
        Some(Role::Member) => "member",
        other => other.as_ref().map_or("", Role::as_str),
    };
    let member = match (&membership.member, &membership.group_id) {
        (Some(user), _) => format!("{}  {}", user.display_name, user.email),
        (None, Some(group_id)) => group_id.clone(),
        (None, None) => chatmcp::serde_json::json!(membership.extra).to_string(),
    };
    format!("{}  {}", terminal::format_column(role, 7), terminal::sanitize_line(member.trim_end()))
}
