//! Shows unread messages, grouped by conversation.

mod common;

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use chatmcp::{ChatMessage, Client, LeftUnreadReason, SearchParameters, jiff::Timestamp};
use common::{Connection, Result, format_name, terminal, time};
use futures_util::TryStreamExt;

/// Show unread messages by conversation.
///
/// It costs one request for each 100 messages, one for the names of your spaces, and one or two for
/// each direct message or group chat.
#[derive(clap::Parser)]
struct Args {
    /// Only after this: 2h, "3 days", yesterday, 2026-12-01 (local time), or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_time)]
    since: Option<Timestamp>,
    /// Afterwards mark them read, except where that would clear a message that was not shown
    #[arg(long)]
    mark_read: bool,
    #[command(flatten)]
    connection: Connection,
}

fn main() -> std::process::ExitCode {
    common::run_main(print_digest)
}

async fn print_digest(args: Args) -> Result {
    let (chat, _) = args.connection.build_client()?;
    let mut query = SearchParameters::new().is_unread();
    query.start_time = args.since;
    let mut unread = Vec::new();
    let collect = |message| {
        unread.push(message);
        std::future::ready(Ok(()))
    };
    // What came before a failure is still worth showing, but then nothing is marked.
    let outcome = chat.search_messages(query).items().try_for_each(collect).await;
    if unread.is_empty() {
        outcome?;
        return Ok(writeln!(io::stdout(), "Nothing unread.")?);
    }
    unread.sort_by_key(|message| message.create_time);
    print_by_conversation(&chat, &unread).await?;
    outcome?;
    if args.mark_read {
        let report = chat.mark_messages_as_read(&unread).await?;
        terminal::print_notice(format!("Marked {} messages read.", report.marked.len()));
        let mut counts = BTreeMap::<_, usize>::new();
        for (_, reason) in report.left_unread {
            let reason = match reason {
                LeftUnreadReason::UnshownMessage(other) => {
                    format!("that would clear {}", other.permalink().unwrap_or_default())
                }
                LeftUnreadReason::Failed(error) => error.to_string(),
                _ => "their conversation could not be checked".to_owned(),
            };
            *counts.entry(reason).or_default() += 1;
        }
        for (reason, count) in counts {
            terminal::print_notice(format!("Left {count} unread: {reason}"));
        }
    }
    Ok(())
}

async fn print_by_conversation(chat: &Client, unread: &[ChatMessage]) -> Result {
    let mut by_conversation = BTreeMap::<_, Vec<_>>::new();
    for message in unread {
        by_conversation.entry(message.conversation()).or_default().push(message);
    }
    let (directory, mut groups) = (chat.directory(), Vec::new());
    for messages in by_conversation.into_values() {
        groups.push((format_name(directory.get_conversation(messages[0]).await), messages));
    }
    groups.sort_by_cached_key(|(title, _)| title.to_lowercase());
    for (title, messages) in groups {
        writeln!(io::stdout(), "{} ({})", terminal::sanitize_line(&title), messages.len())?;
        messages.iter().try_for_each(|message| terminal::print_message(None, message))?;
    }
    Ok(())
}
