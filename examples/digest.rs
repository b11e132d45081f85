//! Shows unread messages, grouped by conversation.

mod common;

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use chatmcp::{ChatMessage, Directory, LeftUnreadReason, SearchParameters, jiff::Timestamp};
use common::{Connection, Result, fetch_conversation_name, terminal, time};

/// Show unread messages by conversation.
///
/// A digest costs one request for each 100 messages, one for the names of your spaces, and two for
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
    let mut hits = chat.search_messages(query).items();
    let mut unread = Vec::new();
    // What came before a failure is still worth showing, but then nothing is marked.
    let outcome = loop {
        match hits.try_next().await {
            Ok(Some(message)) => unread.push(message),
            end => break end,
        }
    };
    if unread.is_empty() {
        outcome?;
        return Ok(writeln!(io::stdout(), "Nothing unread.")?);
    }
    unread.sort_by_key(|message| message.create_time);
    let directory = chat.directory();
    print_by_conversation(&directory, &unread).await?;
    outcome?;

    if args.mark_read {
        let mut report = chat.mark_messages_as_read(&unread).await?;
        // Search leaves out some messages, such as those of apps. Show them, and mark again.
        let mut unshown = std::mem::take(&mut report.unshown);
        if let Some(since) = args.since {
            unshown.retain(|message| message.create_time.is_some_and(|time| time >= since));
        }
        if !unshown.is_empty() {
            print_by_conversation(&directory, &unshown).await?;
            report = chat.mark_messages_as_read(unread.iter().chain(&unshown)).await?;
        }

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

async fn print_by_conversation(directory: &Directory, unread: &[ChatMessage]) -> Result {
    let mut by_conversation = BTreeMap::<_, Vec<_>>::new();
    for message in unread {
        by_conversation.entry(message.conversation()).or_default().push(message);
    }
    let mut groups = Vec::new();
    for messages in by_conversation.into_values() {
        groups.push((fetch_conversation_name(directory, messages[0]).await, messages));
    }
    groups.sort_by_cached_key(|(title, _)| title.to_lowercase());
    for (title, messages) in groups {
        writeln!(io::stdout(), "{} ({})", terminal::sanitize_line(&title), messages.len())?;
        messages.iter().try_for_each(|message| terminal::print_message(None, message))?;
    }
    Ok(())
}
