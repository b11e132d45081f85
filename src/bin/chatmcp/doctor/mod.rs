//! `chatmcp doctor`: checks the set-up, and says how to fix what fails.
//!
//! With `--report`, it probes what is not known about the service and prints Markdown for a bug
//! report.

mod bodies;
mod drift;
mod model;
mod names;
mod page_tokens;
mod protocol;
mod reader;
mod report;
mod shapes;
mod verdicts;

use std::io::{self, Write};

use chatmcp::{ClientBuilder, Drift, ErrorKind, Retry, SearchMessagesRequest, SearchParameters};

use crate::{Result, connection::Connection, terminal};

/// Show which credentials are found, make one read, and compare the server's tools with this crate
#[derive(clap::Args)]
pub struct Args {
    /// Make at most 21 reads, and print how the server behaves as Markdown with nothing private
    #[arg(long)]
    report: bool,
    /// Use an invented workspace instead of Google Chat
    #[arg(long)]
    demo: bool,
}

const ACCESS_CHECKLIST: [&str; 4] = [
    "chat.googleapis.com and chatmcp.googleapis.com are both enabled in the Cloud project",
    "the OAuth client is in that project, with \"Use this client for an AI-powered agent\" ticked",
    "the sign-in granted https://www.googleapis.com/auth/chat.messages.readonly",
    "any administrator's policy allows the app",
];

pub async fn diagnose_setup(args: Args) -> Result {
    let connection = Connection::new(args.demo);
    if args.report { print_report(&connection).await } else { run_checks(&connection).await }
}

async fn print_report(connection: &Connection) -> Result {
    // Retries of one failing probe would use up the requests of the others.
    let chat = connection.create_builder()?.retry(Retry::off()).build()?;
    Ok(io::stdout().write_all(report::build_report(&chat).await.as_bytes())?)
}

async fn run_checks(connection: &Connection) -> Result {
    let chat = match connection.create_builder().and_then(ClientBuilder::build) {
        Ok(chat) => chat,
        Err(error) => {
            print_failed_check("credentials", &error)?;
            return Err("no usable credentials".into());
        }
    };
    print_check(
        "ok",
        "credentials",
        chat.credentials().map(ToString::to_string).unwrap_or_default(),
    )?;
    print_check("", "endpoint", chat.endpoint())?;

    let read = chat
        .search_messages(SearchMessagesRequest::new(SearchParameters::new()).page_size(1))
        .await;
    let read = match read {
        Ok(page) => Ok(format!("asked for one message and got {}", page.messages.len())),
        Err(error) if error.approval_request().is_some() => {
            Ok("the sign-in is accepted, and a policy asks for your approval of reads".to_owned())
        }
        Err(error) => Err(error),
    };
    match &read {
        Ok(text) => print_check("ok", "search", text)?,
        Err(error) => print_failed_check("search", error)?,
    }

    let listed = chat.list_tools().await;
    if let Ok(tools) = &listed {
        print_check("", "available", drift::describe_availability(tools))?;
    }
    match listed.as_deref().map(|tools| (tools.len(), Drift::find(tools))) {
        Ok((count, drift)) if drift.is_empty() => {
            print_check("ok", "tools", format!("all {count} match this crate"))?
        }
        Ok((_, drift)) => {
            print_check(
                "note",
                "tools",
                "the server and this crate differ; please report these lines",
            )?;
            drift.iter().try_for_each(|difference| print_check("", "", difference.to_string()))?;
        }
        Err(error) => print_failed_check("tools", error)?,
    }
    if read.is_err() || listed.is_err() { Err("a check failed".into()) } else { Ok(()) }
}

fn print_check(mark: &str, check: &str, text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{mark:4}  {check:11}  {}", terminal::sanitize_line(text.as_ref()))
}

fn print_failed_check(check: &str, error: &chatmcp::Error) -> io::Result<()> {
    print_check("FAIL", check, error.to_string())?;
    terminal::format_hint(error).into_iter().try_for_each(|hint| print_check("", "", hint))?;
    if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Tool) {
        ACCESS_CHECKLIST.iter().try_for_each(|item| print_check("", "", format!("[ ] {item}")))?;
    }
    Ok(())
}
