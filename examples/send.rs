//! Sends a message, asking at the terminal if Google wants an approval.

mod common;

use std::io::{self, Write};

use chatmcp::{ChatMessage, Client, MessageText, SendMessageRequest, jiff::Timestamp};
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
    let text = if args.markdown { MessageText::markdown(body) } else { MessageText::plain(body) };

    let mut request = SendMessageRequest::new(chat.find_conversation(to).await?, text);
    request.thread_id = find_thread(&chat, to).await?;

    let link = send_and_verify(&chat, request).await?.and_then(|message| message.permalink());
    Ok(writeln!(io::stdout(), "Sent {}", terminal::sanitize_line(&link.unwrap_or_default()))?)
}

/// Looks for the message if the response is lost, so that the user need not guess whether to repeat.
async fn send_and_verify(
    chat: &Client,
    request: SendMessageRequest,
) -> Result<Option<ChatMessage>> {
    // The approval is asked for here, because `sent_at` must be the time of the answer.
    let (sender, mut answer) = (chat.with_approver(|_| async { None }), None);
    loop {
        let sent_at = Timestamp::now();
        let error = match sender.send_message(request.clone()).answer(answer).await {
            Ok(response) => return Ok(response.message),
            Err(error) => error,
        };
        if error.may_have_been_applied() {
            terminal::print_notice(format!("{error}. Looking for the message for up to 30 s."));
            return match chat.find_sent_message(&request, sent_at).await {
                Ok(Some(message)) => Ok(Some(message)),
                Ok(None) => Err("the message was not sent, so it is safe to send it again".into()),
                Err(error) => Err(format!("the message may have been sent; look in Chat before you send it again ({error})").into()),
            };
        }
        let Some(question) = error.approval_request() else { return Err(error.into()) };
        answer = Some(terminal::ask_for_approval(question.clone()).await.ok_or(error)?);
    }
}
