//! The messages that the tasks ask about.

use chatmcp::ChatMessage;

use crate::workspace::{DAY, HOUR, Workspace};

/// Returns the message with the decision.
pub fn add_fixtures(workspace: &mut Workspace) -> ChatMessage {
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

/// Returns the message whose link a task is given.
pub fn add_context_fixtures(workspace: &mut Workspace) -> ChatMessage {
    let (maya, omar, ana, lena) = ("Maya Chen", "Omar Haddad", "Ana Souza", "Lena Fischer");
    let mut add_thread = |conversation, minutes, messages: &[(&str, &str)]| {
        workspace.add_thread(conversation, minutes, messages)
    };
    for (space, day_count, request, outcome) in [
        (
            "Support",
            12,
            "Can you send the refund figures?",
            Some((ana, "Never mind, I have them.")),
        ),
        ("Hiring", 10, "Could you write up the candidate?", None),
        ("Mobile", 9, "Can you review the push spec?", Some((maya, "Reviewed, looks good."))),
    ] {
        let messages = [(ana, request), (maya, "Will do.")].into_iter().chain(outcome);
        add_thread(space, day_count * DAY, &Vec::from_iter(messages));
    }
    add_thread("Design", 20 * HOUR, &[(ana, "The new icon set is ready.")]);
    add_thread("Design", 5 * HOUR, &[(ana, "The font licence expires on the 31st.")]);
    add_thread("Hiring", 6 * HOUR, &[(ana, "The offer is out."), (lena, "She accepted!")]);

    let updates = [(omar, "I am still checking the graphs."); 60];
    let start = [(omar, "The EU region returns 502s.")];
    let cause = [(lena, "The outage began when a key expired on the edge proxy.")];
    let end = [(omar, "Resolved after 94 minutes.")];
    add_thread("Incidents", 12 * DAY, &[&start, &updates[..25], &cause, &updates, &end].concat());

    let start = [(lena, "We need a date for the queue cutover.")];
    let proposal = [(lena, "Proposal: February 3."), (ana, "That clashes with payroll.")];
    let end = [(lena, "Final: February 10.")];
    let messages = [&start, &updates[..9], &proposal, &updates, &end].concat();
    add_thread("Platform", 8 * DAY, &messages).remove(10)
}
