//! The `chatmcp` command. It uses only the library's public API.

mod connection;
mod doctor;
mod login;
mod serve;
mod terminal;

use std::{error::Error, io, process::ExitCode};

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Sign in to Google Chat, check the set-up, and serve Chat to an MCP host.
#[derive(Parser)]
#[command(name = "chatmcp", version)]
enum Command {
    Login(login::Args),
    Doctor(doctor::Args),
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let Err(error) = run_command(Command::parse()) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }

    let text = error.downcast_ref().map_or_else(|| error.to_string(), terminal::format_error);
    terminal::print_notice(format!("error: {text}"));
    ExitCode::FAILURE
}

fn run_command(command: Command) -> Result {
    // On one thread, a call cannot start a request while its cancellation is being handled.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = match command {
        Command::Login(args) => runtime.block_on(login::sign_in(args)),
        Command::Doctor(args) => runtime.block_on(doctor::diagnose_setup(args)),
        Command::Serve(args) => runtime.block_on(serve::serve_host(args)),
    };
    // A pending read of standard input would block a normal shutdown.
    runtime.shutdown_background();
    result
}
