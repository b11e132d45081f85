//! `chatmcp serve`: the toolkit as an MCP server, over standard input and output.
//!
//! ```text
//! handler (MCP) -> call (time limit, questions) -> session (sign-in, toolkits)
//! ```
//!
//! Every question, the server's own confirmation or Google's approval, goes to the host as an
//! elicitation, so the model neither sees nor answers it.

mod call;
mod handler;
mod outcome;
mod question;
mod session;
mod suspended;
mod tools;

use std::{
    env,
    io::{self, Write},
    time::Duration,
};

use rmcp::{ServiceExt, service::ServerInitializeError};
use serde_json::json;

use self::{handler::Server, tools::Catalog};
use crate::{Result, connection::Connection};

/// Serve your Google Chat to an MCP host. It only reads, unless you allow a write
#[derive(clap::Args)]
pub struct Args {
    /// Also offer this tool, such as send_message. You confirm each write (repeatable)
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Offer only this conversation: a space's name, an email address, an id or a link (repeatable)
    #[arg(long, value_name = "CONVERSATION")]
    only_in: Vec<String>,
    /// Leave the confirmation of writes to the host's own prompt
    #[arg(long)]
    no_confirm: bool,
    /// End a call after this time, not counting your time to answer
    #[arg(long, value_name = "SECONDS", default_value = "50", value_parser = parse_seconds)]
    timeout: Duration,
    /// End a call if you have not answered its question after this time
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = parse_seconds)]
    answer_timeout: Duration,
    /// Print the JSON that makes a host start this server with the other flags, and exit
    #[arg(long)]
    print_config: bool,
    /// Use an invented workspace instead of Google Chat
    #[arg(long)]
    demo: bool,
}

fn parse_seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1..=86_400).contains(seconds));
    seconds.map(Duration::from_secs).ok_or("expected a whole number from 1 to 86400")
}

pub async fn serve_host(args: Args) -> Result {
    let catalog = Catalog::new(&args)?;
    if args.print_config {
        return print_config();
    }

    let connection = Connection::new(args.demo);
    if let Some(fake) = &connection.fake {
        fake.require_approval("send_message");
    }
    match Server::new(args, catalog, connection).serve(rmcp::transport::stdio()).await {
        Ok(service) => Ok(service.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {
            Err("standard input closed before an MCP handshake. An MCP host starts this command; \
                 `chatmcp serve --print-config` prints the host's settings"
                .into())
        }
        Err(error) => Err(error.into()),
    }
}

/// The path is absolute, because hosts often lack the user's `PATH`.
fn print_config() -> Result {
    let path = env::current_exe()?;
    let command = path.to_str().ok_or("the path of this program is not Unicode")?;
    let args = Vec::from_iter(env::args_os().skip(1).filter(|arg| arg != "--print-config"));
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy()));

    let config = json!({"mcpServers": {"google-chat": {"command": command, "args": args}}});
    Ok(writeln!(io::stdout(), "{config:#}")?)
}
