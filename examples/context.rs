//! Collects the threads about a subject, as text for a language model.

mod common;

use std::io::{self, Write};

use chatmcp::{
    ChatMessage, Client, SearchParameters,
    agent::Transcript,
    jiff::{Timestamp, tz::TimeZone},
};
use common::{Connection, Result, fetch_conversation_name, terminal, time};
use futures_util::{StreamExt, TryStreamExt, stream};

/// Search, fetch the thread around each hit, and print the threads within a size budget.
#[derive(clap::Parser)]
struct Args {
    /// Words that must all match
    #[arg(required_unless_present = "demo")]
    keywords: Vec<String>,
    /// The most bytes to print
    #[arg(long, default_value_t = 16_000, value_parser = clap::value_parser!(u32).range(300..))]
    budget: u32,
    /// The most search hits to start from. Each thread costs a request
    #[arg(long, default_value_t = 20)]
    hits: usize,
    /// Only hits after this: 2h, "3 days", yesterday, 2026-12-01 (local time), or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_time)]
    since: Option<Timestamp>,
    #[command(flatten)]
    connection: Connection,
}

const MAX_CONCURRENT_THREADS: usize = 4;
/// One page.
const MESSAGES_PER_THREAD: usize = 50;
/// In fewer bytes than this, a thread would be only its headings.
const MIN_THREAD_BYTES: usize = 200;
const TRUNCATION_NOTICE: &str = "[Some of this thread is left out.]\n";
const OVER_BUDGET_NOTICE: &str = "[More threads match, but do not fit.]\n";

struct Thread {
    /// The hit, and then the others from the nearest in time to the farthest.
    messages: Vec<ChatMessage>,
    is_complete: bool,
}

fn main() -> std::process::ExitCode {
    common::run_main(print_context)
}

async fn print_context(args: Args) -> Result {
    let (chat, _) = args.connection.build_client()?;
    let keywords =
        if args.keywords.is_empty() { vec!["rollback".to_owned()] } else { args.keywords };
    let mut query = SearchParameters::new().keywords(keywords);
    query.start_time = args.since;
    let mut search =
        chat.search_messages(query).items().limit(args.hits).allow_incomplete_results();
    let mut hits: Vec<_> = search.by_ref().try_collect().await?;
    if search.is_incomplete() {
        terminal::print_notice("Chat withheld some results.");
    } else if hits.is_empty() {
        terminal::print_notice("No messages match.");
    }
    let mut thread_ids = std::collections::HashSet::new();
    hits.retain(|hit| hit.thread_id.clone().is_none_or(|thread| thread_ids.insert(thread)));

    let directory = chat.directory();
    let mut remaining_bytes = args.budget as usize - OVER_BUDGET_NOTICE.len();
    let mut threads =
        stream::iter(hits).map(|hit| fetch_thread(&chat, hit)).buffered(MAX_CONCURRENT_THREADS);
    while let Some(Thread { messages, is_complete }) = threads.try_next().await? {
        if remaining_bytes < MIN_THREAD_BYTES {
            return Ok(io::stdout().write_all(OVER_BUDGET_NOTICE.as_bytes())?);
        }
        let name = fetch_conversation_name(&directory, &messages[0]).await;
        let name = messages[0].conversation().zip(Some(name));
        let transcript = Transcript::new().time_zone(TimeZone::system()).names(name);
        let (mut text, shown_count) =
            transcript.render_within(&messages, remaining_bytes - TRUNCATION_NOTICE.len());
        if shown_count < messages.len() || !is_complete {
            text.push_str(TRUNCATION_NOTICE);
        }
        remaining_bytes -= text.len();
        io::stdout().write_all(text.as_bytes())?;
    }
    Ok(())
}

async fn fetch_thread(chat: &Client, hit: ChatMessage) -> chatmcp::Result<Thread> {
    let Some(id) = &hit.thread_id else {
        return Ok(Thread { messages: vec![hit], is_complete: true });
    };
    let mut thread =
        chat.list_messages(id).items().limit(MESSAGES_PER_THREAD).allow_incomplete_results();
    let mut messages: Vec<_> = thread.by_ref().try_collect().await?;
    messages.retain(|message| message.message_id != hit.message_id);
    messages.sort_by_key(|message| {
        message.create_time.zip(hit.create_time).map(|(a, b)| a.duration_since(b).abs())
    });
    messages.insert(0, hit);
    Ok(Thread { messages, is_complete: thread.cursor().is_finished() && !thread.is_incomplete() })
}
