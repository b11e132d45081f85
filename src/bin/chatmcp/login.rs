//! `chatmcp login`: signs in through the browser, for the other commands and `Client::from_env`.

use std::path::PathBuf;

use chatmcp::{Client, Login, SignIn, scope, testing::FakeChat};

use crate::{Result, terminal};

/// Sign in to Google Chat and save the sign-in
#[derive(clap::Args)]
pub struct Args {
    /// The OAuth client file from the Cloud console
    #[arg(required_unless_present = "demo", conflicts_with = "demo")]
    client_file: Option<PathBuf>,
    /// Also ask to send, mark as read and change settings
    #[arg(long)]
    write: bool,
    /// Also ask for the scope of this tool, such as add_reaction (repeatable)
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Listen on this port, to forward it from a machine that has a browser
    #[arg(long)]
    port: Option<u16>,
    /// Only print the URL to open
    #[arg(long)]
    no_browser: bool,
    /// Go through the entire flow with an invented workspace, and keep nothing
    #[arg(long)]
    demo: bool,
}

pub async fn sign_in(args: Args) -> Result {
    let mut scopes = if args.write { scope::ALL.to_vec() } else { scope::READ_ONLY.to_vec() };
    for required in scope::get_required_scopes(&args.allow)? {
        if !scopes.contains(&required) {
            scopes.push(required);
        }
    }
    let configure =
        |login: Login| login.scopes(scopes.iter().copied()).port(args.port.unwrap_or(0));
    let Some(client_file) = &args.client_file else { return run_demo(configure).await };
    let login = configure(Login::from_file(client_file)?);
    let signed_in = if args.no_browser {
        let pending = login.start().await?;
        terminal::print_notice(format!("To sign in, open {}", pending.url()));
        pending.finish().await?
    } else {
        login.run().await?
    };
    print_sign_in(&signed_in);
    Ok(())
}

fn print_sign_in(signed_in: &SignIn) {
    let user = signed_in.user.as_ref().map_or(String::new(), |user| format!(" as {}", user.email));
    terminal::print_notice(format!("Signed in{user}. Saved in {}", signed_in.path.display()));
    for scope in &signed_in.missing_scopes {
        terminal::print_notice(format!("Not granted, so calls that need it will fail: {scope}"));
    }
}

/// Simulates the user and their browser.
async fn run_demo(configure: impl Fn(Login) -> Login) -> Result {
    let (fake, directory) = (FakeChat::demo(), tempfile::tempdir()?);
    let login = configure(Login::from_json(&fake.desktop_client_file())?);
    let pending = login.save_to(directory.path().join("credentials.json")).start().await?;
    let callback = fake.allow_sign_in(pending.url(), &fake.demo_user());
    let browser = reqwest::Client::builder().no_proxy().build()?.get(callback).send();
    let signed_in = tokio::join!(browser, pending.finish()).1?;
    print_sign_in(&signed_in);
    let chat =
        Client::builder().endpoint(fake.endpoint()).credentials(signed_in.credentials).build()?;
    terminal::print_notice(format!(
        "The invented user is {}. That file is now deleted.",
        chat.me().await?.email
    ));
    Ok(())
}
