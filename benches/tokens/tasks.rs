//! Ten typical tasks, as scripts. A script takes ids only from the outputs that it has read, and its
//! task counts as finished if those outputs, or the workspace, contain the result.
//!
//! It measures the toolkit's token cost for a correct sequence of calls, and not any model's accuracy.

use chatmcp::{ChatMessage, Client, agent::Toolkit};
use serde_json::{Value, json};

use crate::workspace::{DAY, HOUR, Workspace};

const INSTRUCTIONS: &str = "Answer from the user's Google Chat, using the tools.";
const QUESTIONS: [&str; 10] = [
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
    for is_shared in [true, false] {
        let title = if is_shared { "one toolkit" } else { "a new client and toolkit for each" };
        println!("\nten scripted tasks on 40,000 messages, with {title}");
        let build_client = || workspace.fake.client(workspace.get_user("Maya Chen"));
        let build_toolkit = |chat: Client| Toolkit::new(chat).allow(["send_message"]).unwrap();
        let shared = build_toolkit(build_client());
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
            let is_finished = run_script(index, &mut run, &workspace, &decision).await;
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
    let contains_all = |text: String, parts: &[&str]| parts.iter().all(|part| text.contains(part));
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

/// Builds the link of the message that contains `phrase`, as the tool descriptions specify.
fn build_link(output: &str, phrase: &str) -> Option<String> {
    let (before, _) = output.split_once(phrase)?;
    let find_last =
        |text: &str, prefix| Some(text.rsplit_once(prefix)?.1.split([' ', ')']).next()?.to_owned());
    let (space, thread) = (find_last(before, "(spaces/")?, find_last(before, "\nthread ")?);
    let key = find_last(before.lines().last()?, " #").unwrap_or(thread.clone());
    Some(format!("https://chat.google.com/room/{space}/{thread}/{key}"))
}

/// Returns the message with the decision.
fn add_fixtures(workspace: &mut Workspace) -> ChatMessage {
    let (maya, dana, omar, priya) = ("Maya Chen", "Dana Levi", "Omar Haddad", "Priya Nair");
    let (tomasz, wei, lena) = ("Tomasz Kowalski", "Wei Zhang", "Lena Fischer");
    let mut add_thread = |conversation, minutes, messages: &[(&str, &str)]| {
        workspace.add_thread(conversation, minutes, messages)
    };
    let mut ledger = add_thread(
        "Platform",
        40 * DAY,
        &[
            (
                omar,
                "Which database should the ledger use? I see Postgres, Spanner and CockroachDB.",
            ),
            (wei, "Postgres would need manual sharding within a year."),
            (lena, "Decision: CockroachDB. It runs in both regions and we can host it ourselves."),
            (omar, "Good, I will update the design doc."),
        ],
    );
    add_thread(
        "Data",
        70 * DAY,
        &[
            (priya, "The ledger export still reads from the old database."),
            (tomasz, "Known, it moves later."),
        ],
    );
    add_thread(
        "Release",
        3 * DAY,
        &[(dana, "@Maya can you sign off on the release notes?"), (maya, "Signed off.")],
    );
    add_thread(
        "Release",
        9 * HOUR,
        &[(dana, "@Maya can you approve 4.2.1? It has the retry fix."), (priya, "QA passed.")],
    );
    add_thread(omar, 5 * HOUR, &[(omar, "Could you cover my on-call shift on Saturday?")]);
    add_thread(
        "Platform",
        30 * HOUR,
        &[
            (wei, "The API certificate expires in six days. Who can renew it?"),
            (omar, "I have no access."),
        ],
    );
    add_thread(
        "Incidents",
        14 * HOUR,
        &[
            (omar, "Checkout errors are at 4% since the last deploy. Looking."),
            (dana, "Starting the rollback to 4.1.3 now."),
            (dana, "Rollback is done and errors are back to normal."),
        ],
    );
    add_thread("Incidents", 8 * HOUR, &[(tomasz, "Ignore the next alert, it is a pager test.")]);
    add_thread(
        "Release",
        6 * DAY,
        &[
            (dana, "Code freeze is on Tuesday the 19th."),
            (omar, "That is the offsite."),
            (dana, "Right. Make that Thursday the 21st."),
        ],
    );
    add_thread(priya, 45 * DAY, &[(maya, "Any news about my new laptop?")]);
    add_thread(priya, 45 * DAY - 20, &[(priya, "Yes, it ships on Friday.")]);
    add_thread(
        "Security",
        20 * DAY,
        &[(wei, "Here is the threat model for payments: threat-model-v2.pdf")],
    );
    add_thread("Security", 20 * HOUR, &[(lena, "Rotation is complete for all signing keys.")]);
    add_thread("Data", 60 * DAY, &[(tomasz, "The Kafka migration starts next month.")]);
    add_thread(
        "Data",
        10 * DAY,
        &[(tomasz, "Kafka migration: half of the topics have moved."), (priya, "Nice.")],
    );
    add_thread(
        "Platform",
        4 * DAY,
        &[
            (omar, "Is the migration on track?"),
            (tomasz, "No, Kafka slips to March because of the audit."),
        ],
    );
    ledger.remove(2)
}
