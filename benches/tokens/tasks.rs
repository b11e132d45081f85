//! Typical tasks, as scripts. A script takes ids only from the outputs that it has read, and its
//! task counts as finished if those outputs, or the workspace, contain the result.
//!
//! This measures the toolkit's token cost for a correct sequence of calls, and not any model's
//! accuracy.

use chatmcp::{ChatMessage, Client, agent::Toolkit};
use serde_json::{Value, json};

use crate::{
    fixtures::{add_context_fixtures, add_fixtures},
    workspace::Workspace,
};

const INSTRUCTIONS: &str = "Answer from the user's Google Chat, using the tools.";
const WRITES: [&str; 3] = ["send_message", "mark_as_read", "add_reaction"];
const QUESTIONS: [&str; 15] = [
    "Which database did we choose for the ledger, who decided, and what is the link?",
    "What is waiting for my answer, and where?",
    "Reply in the thread about the certificate that I will renew it, and mention Omar Haddad.",
    "What happened in Incidents yesterday?",
    "When is the code freeze?",
    "Did Priya Nair answer my question about the laptop?",
    "Get me the link to the threat model that Wei Zhang shared.",
    "Tell Dana Levi that I will be ten minutes late.",
    "Who owns the Security space, and what was last said there?",
    "What did Tomasz Kowalski say about the Kafka migration in the last two weeks?",
    "Which of my promises of the last two weeks are still open?",
    "What caused the EU outage, and how long did it last?",
    "What is the message at this link about, and how did it end?",
    "Summarise what is new in Design, and mark it as read.",
    "Put a party emoji on the last reply in Hiring.",
];

/// The state of one task.
struct TaskRun<'a> {
    toolkit: Toolkit,
    count_tokens: &'a dyn Fn(&str) -> usize,
    /// The size of the context: definitions, instructions, question, and each call and output so far.
    context_tokens: usize,
    /// The sum of the context's sizes after each call.
    billed_tokens: usize,
    call_count: usize,
}

impl TaskRun<'_> {
    async fn call_tool(&mut self, tool: &str, arguments: Value) -> String {
        let text = self.toolkit.call(tool, arguments.clone()).await.text;
        self.context_tokens += (self.count_tokens)(&format!("{tool} {arguments}\n{text}"));
        self.billed_tokens += self.context_tokens;
        self.call_count += 1;
        text
    }

    async fn search_messages(&mut self, filters: Value) -> String {
        self.call_tool("search_messages", json!({"searchParameters": filters})).await
    }
}

pub async fn run_tasks(count_tokens: &dyn Fn(&str) -> usize) {
    let mut workspace = Workspace::build();
    let decision = add_fixtures(&mut workspace);
    let proposal = add_context_fixtures(&mut workspace);
    for is_shared in [true, false] {
        let title = if is_shared { "one toolkit" } else { "a new client and toolkit for each" };
        println!("\nscripted tasks on 40,000 messages, with {title}");
        let build_client = || workspace.fake.client(workspace.get_user("Maya Chen"));
        let build_toolkit = |chat: Client| Toolkit::new(chat).allow(WRITES).unwrap();
        let shared = build_toolkit(build_client());
        workspace.mark_recent_as_unread("Design").await;
        let mut totals = [0; 5];
        for (index, question) in QUESTIONS.into_iter().enumerate() {
            let toolkit = if is_shared { shared.clone() } else { build_toolkit(build_client()) };
            let first_turn_tokens =
                count_tokens(&format!("{}{INSTRUCTIONS}\n{question}", json!(toolkit.tools())));
            let mut run = TaskRun {
                toolkit,
                count_tokens,
                context_tokens: first_turn_tokens,
                billed_tokens: 0,
                call_count: 0,
            };
            let previous_request_count = workspace.fake.requests().len();
            let is_finished = match index {
                0..10 => run_script(index, &mut run, &workspace, &decision).await,
                _ => run_context_script(index, &mut run, &proposal).await,
            };
            let request_count = workspace.fake.requests().len() - previous_request_count;
            assert!(is_finished, "not finished: {question}");
            println!(
                "  {} calls {:5} tokens {request_count:2} requests  {question}",
                run.call_count, run.billed_tokens
            );
            let counts = [1, run.call_count, run.billed_tokens, first_turn_tokens, request_count];
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        let [task_count, call_count, billed_tokens, first_turn_tokens, request_count] = totals;
        println!(
            "  {task_count} finished, {call_count} calls, {request_count} requests, {billed_tokens} billed tokens ({} with each task's turn before its first call)",
            billed_tokens + first_turn_tokens
        );
    }
}

/// Returns whether the task was finished.
async fn run_script(
    index: usize,
    run: &mut TaskRun<'_>,
    workspace: &Workspace,
    decision: &ChatMessage,
) -> bool {
    match index {
        0 => {
            let text = run.search_messages(json!({"keywords": ["ledger", "database"]})).await;
            let link = build_link(&text, "Decision: CockroachDB").map(|link| link + "?cls=10");
            link == decision.permalink() && text.contains("Lena Fischer")
        }
        1 => {
            let mentions =
                run.search_messages(json!({"mentionsMe": true, "startTime": "7d ago"})).await;
            let direct = run
                .search_messages(
                    json!({"conversationTypes": ["DIRECT_MESSAGE"], "startTime": "yesterday"}),
                )
                .await;
            contains_all(mentions, &["# Release", "approve 4.2.1", "You #", "Signed off."])
                && contains_all(direct, &["# Direct message with Omar Haddad", "cover my on-call"])
        }
        2 => {
            let link = build_link(
                &run.search_messages(json!({"keywords": ["certificate"]})).await,
                "certificate expires",
            );
            let arguments =
                json!({"conversationId": link, "messageText": "@[Omar Haddad] I will renew it."});
            let text = run.call_tool("send_message", arguments).await;
            let sent = workspace.fake.messages(&decision.conversation().unwrap()).pop().unwrap();
            text.contains("as a reply")
                && sent.threaded_reply
                && sent.text() == "@Omar Haddad I will renew it."
        }
        3 => {
            let arguments = json!({"conversationId": "Incidents", "startTime": "yesterday", "endTime": "today"});
            contains_all(
                run.call_tool("list_messages", arguments).await,
                &["Checkout errors", "back to normal", "pager test"],
            )
        }
        4 => run
            .search_messages(json!({"keywords": ["freeze"]}))
            .await
            .contains("Make that Thursday"),
        5 => contains_all(
            run.search_messages(json!({"keywords": ["laptop"], "sender": "me"})).await,
            &["with Priya Nair", "ships on Friday"],
        ),
        6 => {
            let text = run
                .search_messages(json!({"keywords": ["threat", "model"], "sender": "Wei Zhang"}))
                .await;
            text.contains("https://drive.google.com/file/d/1Fq7")
        }
        7 => {
            let mut arguments = json!({"conversationId": "Dana Levi", "messageText": "I will be ten minutes late."});
            let text = run.call_tool("send_message", arguments.clone()).await;
            let email =
                text.split_once("person: Dana Levi (").and_then(|(_, rest)| rest.split(')').next());
            arguments["conversationId"] = json!(email);
            run.call_tool("send_message", arguments)
                .await
                .contains("[Sent to Direct message with Dana Levi")
        }
        8 => {
            let members =
                run.call_tool("list_memberships", json!({"conversationId": "Security"})).await;
            let latest = run
                .call_tool("list_messages", json!({"conversationId": "Security", "pageSize": 5}))
                .await;
            members.contains("(maya.chen@example.com) MANAGER (owner)")
                && latest.contains("Rotation is complete")
        }
        _ => {
            let filters =
                json!({"keywords": ["Kafka"], "sender": "Tomasz Kowalski", "startTime": "14d ago"});
            contains_all(
                run.search_messages(filters).await,
                &["half of the topics", "slips to March"],
            )
        }
    }
}

/// The tasks that depend on a hit's context, or on what a write reports.
async fn run_context_script(index: usize, run: &mut TaskRun<'_>, proposal: &ChatMessage) -> bool {
    match index {
        10 => {
            let filters = json!({"keywords": ["will do"], "sender": "me", "startTime": "14d ago"});
            let parts = ["refund figures", "Never mind", "candidate", "Reviewed, looks good"];
            contains_all(run.search_messages(filters).await, &parts)
        }
        11 => contains_all(
            run.search_messages(json!({"keywords": ["outage"]})).await,
            &["expired on the edge proxy", "omitted here", "94 minutes"],
        ),
        12 => contains_all(
            run.call_tool("list_messages", json!({"conversationId": proposal.permalink()})).await,
            &["* > Proposal", "payroll", "February 10"],
        ),
        13 => contains_all(
            run.call_tool("mark_as_read", json!({"conversationIds": ["Design"]})).await,
            &["2 unread messages", "icon set", "font licence"],
        ),
        _ => {
            let arguments = json!({"conversationId": "Hiring", "pageSize": 2});
            let link = build_link(&run.call_tool("list_messages", arguments).await, "She accepted");
            let arguments = json!({"messageId": link, "emoji": "🎉"});
            run.call_tool("add_reaction", arguments).await.contains("Reacted with 🎉 in Hiring")
        }
    }
}

fn contains_all(text: String, parts: &[&str]) -> bool {
    parts.iter().all(|part| text.contains(part))
}

/// Builds the link of the message that contains `phrase`, as the tool descriptions specify.
fn build_link(output: &str, phrase: &str) -> Option<String> {
    let (before, _) = output.split_once(phrase)?;
    let find_last =
        |text: &str, prefix| Some(text.rsplit_once(prefix)?.1.split([' ', ')']).next()?.to_owned());
    let (space, thread) = (find_last(before, "(spaces/")?, find_last(before, "\nthread ")?);
    let key = find_last(before.lines().last()?, " #").unwrap_or(thread.clone());
    Some(format!("https://chat.google.com/room/{space}/{thread}/{key}"))
}
