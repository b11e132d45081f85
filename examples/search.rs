//! Searches Google Chat from the terminal.

mod common;

use std::io::{self, Write};

use chatmcp::{ChatMessage, ConversationType, Directory, SearchParameters, jiff::Timestamp};
use common::{Connection, Result, fetch_conversation_name, terminal, time};
use futures_util::{Stream, TryStreamExt};

/// Search Google Chat. With no words or filters, show recent messages.
#[derive(clap::Parser)]
struct Args {
    /// Words that must all match
    keywords: Vec<String>,
    /// Only this conversation: an id, a link, a space's name, or an email address
    #[arg(long, visible_alias = "in")]
    conversation: Option<String>,
    /// Only from this email address or users/ID
    #[arg(long, visible_alias = "from")]
    sender: Option<String>,
    /// Only direct messages and group chats with this email address or id
    #[arg(long, value_name = "USER")]
    with: Option<String>,
    /// Only spaces whose name holds this (repeatable; the best five are searched)
    #[arg(long, value_name = "NAME")]
    space: Vec<String>,
    /// Only this kind of conversation (repeatable)
    #[arg(long = "type", value_name = "KIND", ignore_case = true)]
    kinds: Vec<Kind>,
    /// Only unread messages
    #[arg(long)]
    unread: bool,
    /// Only messages that hold a link
    #[arg(long)]
    has_link: bool,
    /// Only messages that mention you
    #[arg(long)]
    mentions_me: bool,
    /// Only after this: 2h, "3 days", yesterday, 2026-12-01 (local time), or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_time)]
    since: Option<Timestamp>,
    /// Only before this, in the same forms. A date includes its entire day
    #[arg(long, value_name = "TIME", value_parser = time::parse_end_time)]
    until: Option<Timestamp>,
    /// The order of the results. With --unread, `relevance` is the server's newest first
    #[arg(long, ignore_case = true, default_value = "relevance")]
    order: Order,
    /// The most messages to show
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    /// Print each message as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, clap::ValueEnum)]
enum Kind {
    Space,
    Group,
    Dm,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Order {
    Newest,
    Oldest,
    Relevance,
}

fn main() -> std::process::ExitCode {
    common::run_main(search_messages)
}

async fn search_messages(args: Args) -> Result {
    let (chat, _) = args.connection.build_client()?;
    let kinds = args.kinds.iter().map(|kind| match kind {
        Kind::Space => ConversationType::NamedSpace,
        Kind::Group => ConversationType::GroupChat,
        Kind::Dm => ConversationType::DirectMessage,
    });
    let mut query = SearchParameters::new()
        .keywords(args.keywords)
        .space_display_names(args.space)
        .conversation_types(kinds);
    query = args.sender.into_iter().fold(query, SearchParameters::sender);
    query = args.with.into_iter().fold(query, SearchParameters::conversation_includes_user);
    (query.is_unread, query.has_link, query.mentions_me) =
        (args.unread, args.has_link, args.mentions_me);
    (query.start_time, query.end_time) = (args.since, args.until);
    if let Some(conversation) = &args.conversation {
        query = query.conversation_id(chat.find_conversation(conversation).await?);
    }

    let (search, directory) = (chat.search_messages(query), chat.directory());
    let (shown_count, is_finished) = if args.order == Order::Relevance {
        let mut hits = search.items().limit(args.limit);
        (print_hits(&mut hits, args.json, &directory).await?, hits.cursor().is_finished())
    } else {
        let hits =
            if args.order == Order::Newest { search.newest_first() } else { search.oldest_first() };
        let mut hits = hits.limit(args.limit);
        (print_hits(&mut hits, args.json, &directory).await?, hits.is_finished())
    };
    if !is_finished {
        terminal::print_notice(format!("Stopped at {shown_count} messages; --limit shows more."));
    } else if shown_count == 0 {
        terminal::print_notice("No messages match.");
    }
    Ok(())
}

/// Prints the hits, and gives their number.
async fn print_hits(
    mut hits: impl Stream<Item = chatmcp::Result<ChatMessage>> + Unpin,
    as_json: bool,
    directory: &Directory,
) -> Result<usize> {
    let mut shown_count = 0;
    while let Some(message) = hits.try_next().await? {
        shown_count += 1;
        if as_json {
            io::stdout().write_all(terminal::format_json_line(&message)?.as_bytes())?;
        } else {
            let name = fetch_conversation_name(directory, &message).await;
            terminal::print_message(Some(&name), &message)?;
        }
    }
    Ok(shown_count)
}
