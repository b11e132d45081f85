//! Responds to a question about Chat with a language model.

mod common;

use std::io::{self, Write};

use chatmcp::{
    agent::Toolkit,
    jiff::{ZonedDateTime, tz::TimeZone},
    serde_json::{Value, json},
};
use common::{Connection, Result, scripted_model, terminal};

/// Ask a question about your Google Chat, through any OpenAI-compatible endpoint. The key is read
/// from OPENAI_API_KEY. What the model reads is sent to that endpoint.
#[derive(clap::Parser)]
struct Args {
    /// What to ask
    #[arg(required_unless_present = "demo")]
    question: Vec<String>,
    /// The URL that ends before /chat/completions, such as http://localhost:11434/v1
    #[arg(long, value_name = "URL", required_unless_present = "demo")]
    base_url: Option<reqwest::Url>,
    /// The model's name at that endpoint
    #[arg(long, required_unless_present = "demo")]
    model: Option<String>,
    /// Let the model use this tool that writes, after asking you each time (repeatable)
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// The most times to ask the model
    #[arg(long, default_value_t = 10)]
    max_turns: u32,
    #[command(flatten)]
    connection: Connection,
}

/// Further tool calls in one turn are not executed.
const MAX_CALLS_PER_TURN: usize = 8;

fn main() -> std::process::ExitCode {
    common::run_main(run_agent)
}

async fn run_agent(args: Args) -> Result {
    let (chat, _) = args.connection.build_client()?;
    let kit = Toolkit::new(chat)
        .allow(&args.allow)?
        .time_zone(TimeZone::system())
        .confirm_writes(|write| terminal::confirm_write(write.description));
    let (model, question) = match args.base_url {
        Some(url) => (
            Model::new(&url, args.model, std::env::var("OPENAI_API_KEY").ok())?,
            args.question.join(" "),
        ),
        None => {
            terminal::print_notice(
                "This is an invented workspace and a scripted model, which always responds to one question:",
            );
            terminal::print_notice(scripted_model::QUESTION);
            (
                Model::new(&scripted_model::start_server().await?.parse()?, None, None)?,
                scripted_model::QUESTION.to_owned(),
            )
        }
    };

    let instructions = format!(
        "Answer from the user's Google Chat, using the tools. It is now {}.",
        ZonedDateTime::now().strftime("%A %F %R")
    );
    let mut messages = vec![
        json!({"role": "system", "content": instructions}),
        json!({"role": "user", "content": question}),
    ];
    for _ in 0..args.max_turns {
        let Completion { mut message, is_truncated } =
            model.request_completion(&messages, &kit).await?;
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        let Some(calls) = calls.filter(|calls| !calls.is_empty()) else {
            return print_response(message["content"].as_str().unwrap_or_default(), is_truncated);
        };
        let mut results = Vec::new();
        for (index, call) in calls.iter_mut().enumerate() {
            let text = match take_arguments(call) {
                _ if index >= MAX_CALLS_PER_TURN => "Not run: too many calls in one turn.".into(),
                Ok(arguments) => run_tool(&kit, &call["function"]["name"], arguments).await,
                Err(error) => {
                    format!("Not run: the arguments are not JSON ({error}). Call it again.")
                }
            };
            results.push(json!({"role": "tool", "tool_call_id": call["id"], "content": text}));
        }
        messages.push(message);
        messages.extend(results);
    }
    Err(format!(
        "the model gave no final response after {} turns; --max-turns allows more",
        args.max_turns
    )
    .into())
}

fn print_response(response: &str, is_truncated: bool) -> Result {
    for line in response.trim().lines() {
        writeln!(io::stdout(), "{}", terminal::escape_controls(line))?;
    }
    if is_truncated {
        return Err(
            "the model's response was truncated by a token limit or a content filter".into()
        );
    }
    if response.trim().is_empty() {
        return Err("the model gave an empty response".into());
    }
    Ok(())
}

/// Parses a call's arguments. Those that are not JSON are replaced in `call`, because some servers
/// reject a history that holds them.
fn take_arguments(call: &mut Value) -> chatmcp::serde_json::Result<Value> {
    let Some(arguments) = call.pointer_mut("/function/arguments") else { return Ok(Value::Null) };
    let Some(text) = arguments.as_str() else { return Ok(arguments.clone()) };
    let (is_blank, parsed) = (text.trim().is_empty(), text.parse());
    if parsed.is_err() {
        *arguments = json!("{}");
    }
    if is_blank { Ok(Value::Null) } else { parsed }
}

async fn run_tool(kit: &Toolkit, name: &Value, arguments: Value) -> String {
    let name = name.as_str().unwrap_or_default();
    terminal::print_notice(format!("→ {name} {arguments}"));
    let output = kit.call(name, arguments).await;
    if let Some(error) = &output.error {
        terminal::print_notice(format!("{error}. {}", error.hint().unwrap_or_default()));
    }
    output.text
}

struct Completion {
    message: Value,
    /// A token limit or a content filter ended it.
    is_truncated: bool,
}

struct Model {
    http: reqwest::Client,
    url: String,
    name: Option<String>,
    key: Option<String>,
}

impl Model {
    fn new(base: &reqwest::Url, name: Option<String>, key: Option<String>) -> Result<Self> {
        let is_local = matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if base.scheme() != "https" && !is_local {
            return Err("--base-url must use https, unless it is on this machine".into());
        }
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(std::time::Duration::from_secs(300));
        let http = if is_local { http.no_proxy() } else { http }.build()?;
        let url = format!("{}/chat/completions", base.as_str().trim_end_matches('/'));
        Ok(Self {
            http,
            url,
            name,
            key: key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()),
        })
    }

    async fn request_completion(&self, messages: &[Value], kit: &Toolkit) -> Result<Completion> {
        let tools = Vec::from_iter(
            kit.tools().iter().map(|tool| json!({"type": "function", "function": tool})),
        );
        let body = json!({"model": self.name, "messages": messages, "tools": tools});
        let request = self
            .key
            .iter()
            .fold(self.http.post(&self.url), |request, key| request.bearer_auth(key));
        let response = request.json(&body).send().await?;
        let status = response.status();
        let body = response.json::<Value>().await.unwrap_or_default();
        let choice = &body["choices"][0];
        if !choice["message"].is_object() {
            // Gemini puts its error in a list, and Ollama's can be a string.
            let error = &body.get(0).unwrap_or(&body)["error"];
            let reason = error["message"].as_str().or(error.as_str()).unwrap_or("no message");
            return Err(format!("the model's endpoint returned {status} with {reason}").into());
        }
        let is_truncated =
            matches!(choice["finish_reason"].as_str(), Some("length" | "content_filter"));
        Ok(Completion { message: choice["message"].clone(), is_truncated })
    }
}
