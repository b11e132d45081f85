//! Writes a conversation as JSON Lines, and survives being killed.
//!
//! The output itself records which messages are done. The state file beside it marks the output as
//! this program's, and holds a cursor that never expires, so an export finishes at any daily limit.

mod common;

use std::{
    collections::HashSet,
    fs::File,
    hash::Hasher,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use chatmcp::{
    ChatMessage, Client, ConversationId, Cursor, ListMessagesRequest, ListMessagesResponse,
    OrderedCursor, OrderedItems, Page, jiff::Timestamp, testing::FakeChat,
};
use common::{Connection, Result, terminal};
use fnv::FnvHasher;
use indicatif::{ProgressBar, ProgressStyle};

/// How far before the newest exported message a later run begins, because a message can be listed
/// after a newer one.
const OVERLAP: Duration = Duration::from_secs(300);

/// Export a conversation as JSON Lines, newest first. If it is stopped, run it again to finish.
/// A run after that appends the messages that have been posted since.
///
/// Google's terms for AI tools restrict keeping and bulk collecting data that is read this way,
/// reportedly from February 2027. Read the terms that apply to your project at
/// developers.google.com/workspace first.
#[derive(clap::Parser)]
#[command(after_help = "Google's terms restrict keeping data read this way: check them first.")]
struct Args {
    /// A conversation's id or link, a space's name, or an email address
    #[arg(required_unless_present = "demo")]
    conversation: Option<String>,
    /// The file to create. Its progress is kept in FILE.state
    #[arg(long, short, value_name = "FILE", default_value = "export.jsonl")]
    output: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    cursor: SavedCursor,
    /// The output's length and hash when the cursor was taken.
    bytes: u64,
    hash: u64,
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
enum SavedCursor {
    Ordered(OrderedCursor),
    /// What releases before 0.3.0 saved. Its page token may have expired.
    Paged(Box<Cursor<ListMessagesRequest>>),
}

struct Output {
    path: PathBuf,
    file: File,
    bytes: u64,
    hasher: FnvHasher,
    ids: HashSet<String>,
    /// The time of the last line, and whether any line is newer than the one before it.
    last_time: Option<Timestamp>,
    has_inversion: bool,
    newest_time: Option<Timestamp>,
}

fn main() -> std::process::ExitCode {
    common::run_main(export_conversation)
}

async fn export_conversation(args: Args) -> Result {
    let (chat, fake) = args.connection.build_client()?;
    fake.iter().for_each(add_demo_archive);
    let conversation: ConversationId =
        chat.find_conversation(args.conversation.as_deref().unwrap_or("Archive")).await?.into();

    let (path, mut state_path) = (args.output.display(), args.output.clone());
    state_path.as_mut_os_string().push(".state");
    let format_conflict =
        |reason: &str| format!("{path} {reason}, so it is left as it is; choose another --output");
    let size = args.output.symlink_metadata().ok().map(|file| file.len());
    let state = match (common::load_state::<State>(&state_path)?, size) {
        (None, Some(_)) => return Err(format_conflict("exists and is not this program's").into()),
        (Some(state), Some(1..))
            if state.cursor.get_conversation() == Some(conversation.clone()) =>
        {
            state
        }
        (Some(_), Some(1..)) => {
            return Err(format_conflict("is the export of another conversation").into());
        }
        _ => {
            let cursor =
                SavedCursor::Ordered(chat.list_messages(&conversation).newest_first().cursor());
            let state = State { cursor, bytes: 0, hash: FnvHasher::default().finish() };
            common::save_state(&state_path, &state)?;
            state
        }
    };
    let mut output = Output::open(&args.output).map_err(|error| format!("{path}: {error}"))?;
    output.file.try_lock().map_err(|_| format_conflict("is being written by another run"))?;
    if !output.recover_lines(&state, &conversation)? {
        return Err(format_conflict("has been changed since this program wrote it").into());
    }

    if matches!(&state.cursor, SavedCursor::Paged(cursor) if cursor.is_incomplete()) {
        return Err(format!("the server withheld results from {path}; start a new export").into());
    }
    let is_rerun = output.bytes > 0;
    if matches!(state.cursor, SavedCursor::Ordered(_)) || !state.cursor.is_finished() {
        let messages = resume_export(&chat, &conversation, state.cursor, &output);
        output.append_all(messages, &state_path).await?;
    }
    if is_rerun {
        let mut request = ListMessagesRequest::new(&conversation);
        request.start_time = output.newest_time.map(|time| time - OVERLAP);
        let messages = chat.list_messages(request).newest_first();
        // Lines may follow only a cursor that is not finished.
        output.commit_state(&state_path, messages.cursor())?;
        output.append_all(messages, &state_path).await?;
    }

    terminal::print_notice(format!("{path} is complete: {} messages.", output.ids.len()));
    Ok(())
}

fn resume_export(
    chat: &Client,
    conversation: &ConversationId,
    cursor: SavedCursor,
    output: &Output,
) -> OrderedItems {
    let mut request = ListMessagesRequest::new(conversation);
    match (cursor, output.last_time) {
        (SavedCursor::Ordered(cursor), _) => return chat.resume_ordered_items(cursor),
        // Every message newer than the last line is already in the output.
        (_, Some(time)) if !output.has_inversion => {
            request = request.end_time(time + Duration::from_secs(1))
        }
        _ => {}
    }
    chat.list_messages(request).newest_first()
}

impl SavedCursor {
    fn get_conversation(&self) -> Option<ConversationId> {
        match self {
            Self::Ordered(cursor) => cursor.conversation_id(),
            Self::Paged(cursor) => Some(cursor.request().conversation_id.clone()),
        }
    }

    fn is_finished(&self) -> bool {
        match self {
            Self::Ordered(cursor) => cursor.is_finished(),
            Self::Paged(cursor) => cursor.is_finished(),
        }
    }
}

impl Output {
    fn open(path: &Path) -> std::io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).append(true).create(true).open(path)?;
        Ok(Self {
            path: path.to_owned(),
            file,
            bytes: 0,
            hasher: FnvHasher::default(),
            ids: HashSet::new(),
            last_time: None,
            has_inversion: false,
            newest_time: None,
        })
    }

    /// Reads the lines of earlier runs, and truncates a partly written last line. Returns false
    /// if the file holds anything that they could not have written.
    fn recover_lines(&mut self, state: &State, conversation: &ConversationId) -> Result<bool> {
        let start = format!(r#"{{"messageId":"{conversation}/"#);
        let (mut reader, mut line) = (BufReader::new(self.file.try_clone()?), Vec::new());
        let mut matches_state = false;

        loop {
            matches_state |= (self.bytes, self.hasher.finish()) == (state.bytes, state.hash);
            line.clear();
            if reader.read_until(b'\n', &mut line)? == 0 {
                return Ok(matches_state);
            }

            if matches_state
                && (state.cursor.is_finished()
                    || line.iter().zip(start.bytes()).any(|(&a, b)| a != b))
            {
                return Ok(false);
            }
            match serde_json::from_slice::<ChatMessage>(&line) {
                _ if matches_state && !line.ends_with(b"\n") => {
                    return Ok(self.file.set_len(self.bytes).map(|()| true)?);
                }
                Ok(message) => self.record_line(&message, &line),
                Err(_) => return Ok(false),
            }
        }
    }

    async fn append_all(&mut self, mut messages: OrderedItems, state_path: &Path) -> Result {
        let style = ProgressStyle::with_template("{spinner} {human_pos} messages")?;
        let progress = ProgressBar::no_length().with_style(style);

        let result = loop {
            let message = match messages.try_next().await {
                Ok(Some(message)) => message,
                end => break end,
            };
            // A run that was killed can have written lines after its last commit.
            if self.ids.contains(&*ListMessagesResponse::item_id(&message)) {
                continue;
            }
            let line = terminal::format_json_line(&message)?;
            self.file.write_all(line.as_bytes()).map_err(|error| self.format_write_error(error))?;
            self.record_line(&message, line.as_bytes());
            if self.ids.len().is_multiple_of(50) {
                self.commit_state(state_path, messages.cursor())?;
                progress.set_position(self.ids.len() as u64);
            }
        };

        progress.finish_and_clear();
        self.commit_state(state_path, messages.cursor())?;
        Ok(result.map(drop)?)
    }

    fn format_write_error(&self, error: std::io::Error) -> String {
        format!("cannot write {}: {error}. Run this again to resume", self.path.display())
    }

    fn record_line(&mut self, message: &ChatMessage, line: &[u8]) {
        self.ids.insert(ListMessagesResponse::item_id(message).into_owned());
        self.has_inversion |= self.last_time.is_some() && message.create_time > self.last_time;
        self.last_time = message.create_time;
        self.newest_time = self.newest_time.into_iter().chain(message.create_time).max();
        self.bytes += line.len() as u64;
        self.hasher.write(line);
    }

    /// The lines reach the disk before the state that counts them.
    fn commit_state(&self, state_path: &Path, cursor: OrderedCursor) -> Result {
        self.file.sync_data().map_err(|error| self.format_write_error(error))?;
        let cursor = SavedCursor::Ordered(cursor);
        common::save_state(
            state_path,
            &State { cursor, bytes: self.bytes, hash: self.hasher.finish() },
        )
    }
}

/// Long and slow enough to stop half way.
fn add_demo_archive(fake: &FakeChat) {
    let (me, start) = (fake.demo_user(), fake.now() - Duration::from_secs(2000 * 3600));
    // An export that is resumed must meet the ids that it was begun with.
    fake.set_reported_form(false);
    let archive = fake.space("Archive", [&me]);
    for hour in 0..2000 {
        fake.post_at(
            &archive,
            &me,
            format!("Hourly status report {hour}"),
            start + Duration::from_secs(hour * 3600),
        );
    }
    fake.set_latency(Duration::from_millis(25));
}
