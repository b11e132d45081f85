//! What the examples share: connecting, reporting errors, and talking to a terminal.

#![allow(dead_code, reason = "each example uses a part")]

pub mod scripted_model;
pub mod terminal;
pub mod time;

use std::{
    error::Error,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use chatmcp::{
    ChatMessage, Client, ClientBuilder, Directory, MessageId, QuoteType, QuotedMessageMetadata,
    ThreadId, testing::FakeChat,
};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
pub struct Connection {
    /// Use an invented workspace instead of Google Chat
    #[arg(long)]
    pub demo: bool,
}

impl Connection {
    /// Returns a client that asks for approvals on the terminal, and its fake under `--demo`.
    pub fn build_client(&self) -> Result<(Client, Option<FakeChat>)> {
        let (builder, fake) = self.create_builder()?;
        Ok((builder.approver(terminal::ask_for_approval).build()?, fake))
    }

    /// Returns a builder with no approver, and its fake under `--demo`.
    pub fn create_builder(&self) -> Result<(ClientBuilder, Option<FakeChat>)> {
        let fake = self.demo.then(FakeChat::demo);
        let builder = match &fake {
            Some(fake) => fake.builder(&fake.demo_user()),
            None => ClientBuilder::from_env()?,
        };
        Ok((builder, fake))
    }
}

/// Parses the arguments and runs the program. Any failure is one line on standard error.
pub fn run_main<Args: clap::Parser>(program: impl AsyncFnOnce(Args) -> Result) -> ExitCode {
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(usage) if usage.use_stderr() => {
            let text = usage.to_string();
            terminal::print_notice(text.split("\n\n").next().unwrap_or(&text));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };

    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(program(args));
        // A prompt may still be waiting for input.
        runtime.shutdown_background();
        outcome
    });

    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    terminal::print_notice(format!("error: {}", format_error(&*error)));
    ExitCode::FAILURE
}

fn format_error(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    let Some(error) = error.downcast_ref::<chatmcp::Error>() else { return text };
    let similar =
        Vec::from_iter(error.candidates().iter().take(5).map(|found| &*found.display_name));
    if !similar.is_empty() {
        text += &format!("; similar: {}", similar.join(", "));
    }
    error.hint().map_or(text.clone(), |hint| format!("{}. {hint}", text.trim_end_matches('.')))
}

/// The name of a message's conversation, or its id if the lookup fails.
pub async fn fetch_conversation_name(directory: &Directory, message: &ChatMessage) -> String {
    match directory.get_conversation(message).await {
        Ok(conversation) => conversation.display_name,
        Err(_) => message.conversation().map(|id| id.to_string()).unwrap_or_default(),
    }
}

/// Such as `Forwarded from Dana Levi:`.
pub fn format_quote_title(quoted: &QuotedMessageMetadata) -> String {
    let is_forward = quoted.quote_type == Some(QuoteType::Forward);
    let sender = if quoted.sender.is_empty() { "someone" } else { &quoted.sender };
    format!("{} {sender}:", if is_forward { "Forwarded from" } else { "Quoting" })
}

/// The thread that `target` names, if it is the id or link of a thread or of a message.
pub async fn find_thread(chat: &Client, target: &str) -> chatmcp::Result<Option<ThreadId>> {
    match (target.parse(), target.parse::<MessageId>()) {
        (Ok(thread), _) => Ok(Some(thread)),
        (_, Ok(message)) => Ok(chat.get_message(message).await?.thread_id),
        _ => Ok(None),
    }
}

/// Reads state that [`save_state`] wrote. `None` if there is no such file.
pub fn load_state<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|error| format!("{}: {error}", path.display()))?,
    };
    let state = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0);
    Ok(Some(
        state
            .map_err(|error| format!("{} is not this program's state: {error}", path.display()))?,
    ))
}

/// Replaces a file in one step, so that a kill leaves the old state or the new.
pub fn save_state(path: &Path, state: &impl serde::Serialize) -> Result {
    let write = || -> Result {
        let path = std::path::absolute(path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().ok_or("not a file's path")?)?;
        file.write_all(&serde_json::to_vec(state)?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| format!("cannot save {}: {error}", path.display()).into())
}
