//! Sends a message, asking at the terminal if Google wants an approval.
//!
//! If a response is lost, it looks for the message for up to 30 s, and never posts it twice.

mod common;

use std::io::{self, Write};

use chatmcp::{MessageText, SendMessageRequest};
use common::{Connection, Result, find_thread, terminal};

/// Send a message, or reply in a thread.
#[derive(clap::Parser)]
struct Args {
    /// Where: a conversation's id or link, a space's name, an email address, or the id or link of a
    /// thread or of a message to reply to
    #[arg(required_unless_present = "demo")]
    to: Option<String>,
    /// The message text
    #[arg(required_unless_present = "demo")]
    text: Vec<String>,
    /// Read the text as Markdown, not as plain text
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    connection: Connection,
}

fn main() -> std::process::ExitCode {
    common::run_main(send_message)
}

async fn send_message(args: Args) -> Result {
    let (chat, fake) = args.connection.build_client()?;
    fake.iter().for_each(|fake| fake.require_approval("send_message"));
    let to = args.to.as_deref().unwrap_or("Release");
    let body =
        if args.text.is_empty() { "Hello from chatmcp".to_owned() } else { args.text.join(" ") };
    let text =
        if args.markdown { MessageText::chat_markdown(body) } else { MessageText::plain(body) };

    let mut request = SendMessageRequest::new(chat.find_conversation(to).await?, text);
    request.thread_id = find_thread(&chat, to).await?;

    let link = chat.ensure_message_sent(request).await?.permalink().unwrap_or_default();
    Ok(writeln!(io::stdout(), "Sent {}", terminal::sanitize_line(&link))?)
}
