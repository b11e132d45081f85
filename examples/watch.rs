//! Prints messages as they come.

mod common;

use std::{path::PathBuf, time::Duration};

use chatmcp::{
    Checkpoint, Client, Conversation, DailyLimit, MessageText, SearchParameters, Watch, WatchEvent,
    jiff::{SignedDuration, Timestamp},
    testing::FakeChat,
};
use common::{Connection, Result, fetch_conversation_name, terminal, time};

/// Print new messages: those that mention you, or all in some conversations. Stopped and run again,
/// it continues where it was.
#[derive(clap::Parser)]
struct Args {
    /// Watch these instead of your mentions: spaces' names, email addresses, ids or links
    conversations: Vec<String>,
    /// Watch every space, direct message and group chat, also those that begin later
    #[arg(long, conflicts_with_all = ["conversations", "all_spaces"])]
    all: bool,
    /// Watch every space that you are in, or join later
    #[arg(long, conflicts_with = "conversations")]
    all_spaces: bool,
    /// Where to keep the checkpoint [default: mentions.checkpoint.json, or spaces.checkpoint.json;
    /// none with --demo]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The shortest delay between polls
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    every: SignedDuration,
    /// Poll less often, to make about this many requests a day. The free tier has 5,000
    #[arg(long, value_name = "REQUESTS", default_value_t = 4000, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Wait rather than make more than this many requests in 24 hours. Kept with the checkpoint
    #[arg(long, value_name = "REQUESTS")]
    daily_limit: Option<u32>,
    /// With no checkpoint yet, start here and not now: 2h, "3 days", 2026-12-01, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_time)]
    since: Option<Timestamp>,
    /// Poll once, at once, as for a cron job
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct State {
    /// A demo run must not move a real checkpoint past real messages.
    demo: bool,
    /// What is watched, as it was typed. Empty for mentions.
    #[serde(default)]
    watched: Vec<String>,
    checkpoint: Checkpoint,
    daily_limit: Option<DailyLimit>,
}

const DEMO_MENTIONS: [&str; 3] =
    [" the canary is at 5%.", " the canary is at 50%, no errors.", " 4.2.1 is fully out."];

fn main() -> std::process::ExitCode {
    common::run_main(watch_messages)
}

async fn watch_messages(args: Args) -> Result {
    let (mut chat, fake) = args.connection.build_client()?;
    let (demo, watched, every) = (args.connection.demo, args.list_watched(), args.get_interval()?);
    let default_path =
        if watched.is_empty() { "mentions.checkpoint.json" } else { "spaces.checkpoint.json" };
    let path = args.checkpoint.clone().or_else(|| (!demo).then(|| default_path.into()));
    let saved = path.as_deref().map(common::load_state::<State>).transpose()?.flatten();
    match &saved {
        Some(saved) if saved.demo != demo => {
            return Err("a checkpoint cannot serve both --demo and a real watch".into());
        }
        Some(saved)
            if saved.watched != watched && !(is_list(&saved.watched) && is_list(&watched)) =>
        {
            return Err(
                "the checkpoint is of a watch of something else; choose another --checkpoint"
                    .into(),
            );
        }
        _ => {}
    }
    let daily_limit = saved
        .as_ref()
        .and_then(|saved| saved.daily_limit.clone())
        .or(args.daily_limit.map(DailyLimit::new));
    if let Some(limit) = &daily_limit {
        limit.set_limit(args.daily_limit.unwrap_or(limit.limit()));
        chat = chat.with_daily_limit(limit.clone());
    }

    let mut watch = match saved {
        Some(saved) if saved.watched == watched => chat.resume_watch(saved.checkpoint),
        Some(saved) => chat
            .resume_watch(saved.checkpoint)
            .set_conversations(args.find_conversations(&chat).await?),
        None => args.start_watch(&chat).await?,
    }
    .every(every)
    .set_daily_request_budget(if args.once || demo { u32::MAX } else { args.budget });
    let save = |checkpoint| {
        let state =
            State { demo, watched: watched.clone(), checkpoint, daily_limit: daily_limit.clone() };
        path.as_ref().map_or(Ok(()), |path| common::save_state(path, &state))
    };
    save(watch.checkpoint())?;

    let (directory, mut demo_mentions) = (chat.directory(), DEMO_MENTIONS.into_iter());
    while let Some(event) = watch.next().await {
        if let Ok(event) = &event {
            print_event(event, &directory, args.once).await?;
        }
        // After the printing, so that a kill between the two repeats a message and never loses one.
        // Also after a failure, so that its requests are counted.
        save(watch.checkpoint())?;
        match (event?, &fake) {
            (WatchEvent::Retrying { error, .. }, _) if args.once => return Err(error.into()),
            (WatchEvent::CaughtUp, _) if args.once => break,
            (WatchEvent::CaughtUp, Some(fake)) => match demo_mentions.next() {
                Some(text) => mention_demo_user(fake, &args, text).await?,
                None => break,
            },
            _ => {}
        }
    }
    Ok(())
}

/// Whether `watched` names conversations, so that a later run may name others.
fn is_list(watched: &[String]) -> bool {
    watched.first().is_some_and(|name| !name.starts_with("--"))
}

impl Args {
    fn list_watched(&self) -> Vec<String> {
        let mut watched =
            Vec::from_iter(self.conversations.iter().map(|name| name.trim().to_lowercase()));
        watched.extend(self.all_spaces.then(|| "--all-spaces".to_owned()));
        watched.extend(self.all.then(|| "--all".to_owned()));
        watched.sort();
        watched
    }

    fn get_interval(&self) -> Result<Duration> {
        let every = Duration::try_from(self.every).ok().filter(|every| !every.is_zero());
        Ok(match every.ok_or("--every must be more than zero")? {
            _ if self.once => Duration::ZERO,
            every if self.connection.demo => every.min(Duration::from_millis(300)),
            every => every,
        })
    }

    async fn find_conversations(&self, chat: &Client) -> Result<Vec<Conversation>> {
        let (directory, mut conversations) = (chat.directory(), Vec::new());
        for name in &self.conversations {
            conversations.push(directory.find(name).await?);
        }
        Ok(conversations)
    }

    async fn start_watch(&self, chat: &Client) -> Result<Watch> {
        let watch = match self.conversations.is_empty() {
            false => chat.watch_conversations(self.find_conversations(chat).await?),
            true if self.all => chat.watch_all_conversations(),
            true if self.all_spaces => chat.watch_spaces(),
            true => chat.search_messages(SearchParameters::new().mentions_me()).watch(),
        };
        Ok(self.since.into_iter().fold(watch, Watch::since))
    }
}

async fn print_event(event: &WatchEvent, directory: &chatmcp::Directory, is_once: bool) -> Result {
    match event {
        WatchEvent::Message(message) => terminal::print_message(
            Some(&fetch_conversation_name(directory, message).await),
            message,
        )?,
        WatchEvent::Retrying { error, delay } if !is_once => {
            terminal::print_notice(format!("{error}; trying again in {delay:.0?}"))
        }
        WatchEvent::Withheld { .. } => terminal::print_notice("Chat withheld some results."),
        WatchEvent::LostAccess { conversation, .. } => {
            terminal::print_notice(format!("{conversation} can no longer be read."))
        }
        _ => {}
    }
    Ok(())
}

async fn mention_demo_user(fake: &FakeChat, args: &Args, text: &str) -> Result {
    let (me, dana) = (fake.demo_user(), fake.user("dana@example.com"));
    let conversation = fake
        .client(&me)
        .find_conversation(args.conversations.first().map_or("Release", String::as_str))
        .await?
        .into();
    fake.join(&conversation, &dana);
    fake.post(&conversation, &dana, MessageText::new().mention(&me).text(text));
    Ok(())
}
