//! A small sample workspace for examples and doctests.

use jiff::SignedDuration;

use super::fake_chat::FakeChat;
use crate::{
    model::{
        ChatAttachmentMetadata, ChatMessage, ConversationId, MessageText, ReactionSummary, Source,
        User,
    },
    tools::MarkAsReadRequest,
};

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

impl FakeChat {
    /// Starts a small team's workspace, with messages from the last ten days.
    ///
    /// The workspace has the spaces "Release", "Incidents" and "Design", a group chat and a direct
    /// message. Its users are `maya`, `dana`, `omar` and `priya`, at `example.com`. See
    /// [`demo_user`](Self::demo_user). Its messages are in the [reported
    /// form](Self::set_reported_form).
    pub fn demo() -> Self {
        let fake = Self::start();
        fake.set_reported_form(true);
        let [maya, dana, omar, priya] = ["Maya Chen", "Dana Levi", "Omar Haddad", "Priya Nair"]
            .map(|name| {
                let first = name.split(' ').next().unwrap_or(name).to_lowercase();
                fake.person(name, &format!("{first}@example.com"))
            });
        let bot = fake.app("Build Bot");
        let release = fake.space("Release", [&dana, &maya, &omar, &priya, &bot]);
        let incidents = fake.space("Incidents", [&omar, &maya, &dana]);
        let design = fake.space("Design", [&priya, &maya]);
        let lunch = fake.group_chat([&maya, &omar, &priya]);
        let direct = fake.direct_message(&maya, &dana);

        let now = fake.now();
        let minutes_ago = |minutes| now - SignedDuration::from_mins(minutes);
        let build_message = |minutes, text: &str| {
            ChatMessage::new().create_time(minutes_ago(minutes)).plaintext_body(text)
        };
        let post_message = |conversation: &ConversationId, sender: &User, minutes, text: &str| {
            fake.insert(conversation, sender, build_message(minutes, text))
        };
        let post_reply = |conversation: &ConversationId,
                          to: &ChatMessage,
                          sender: &User,
                          minutes,
                          text: &str| {
            fake.insert(
                conversation,
                sender,
                build_message(minutes, text).thread_id(to.thread_id.clone()),
            )
        };
        let mention_maya = |text| MessageText::new().mention(&maya.email).text(text).to_string();

        let plan = post_message(
            &release,
            &dana,
            9 * DAY,
            "The 4.2 deploy plan is up: https://wiki.example.com/release/4.2",
        );
        post_reply(
            &release,
            &plan,
            &omar,
            9 * DAY - 25,
            "Can the schema migration go a day earlier? It locks the orders table.",
        );
        post_reply(
            &release,
            &plan,
            &dana,
            9 * DAY - 40,
            "Yes. Migration on Monday, code on Tuesday.",
        );
        post_message(&release, &bot, 6 * DAY, "Build 1874 passed. Ready to deploy to staging.");
        post_message(
            &release,
            &maya,
            5 * DAY,
            "Staging deploy looks healthy after a night of load tests.",
        );

        let outage = post_message(
            &incidents,
            &omar,
            3 * DAY,
            "Checkout errors are at 4% since the 14:05 deploy. Looking.",
        );
        post_reply(&incidents, &outage, &dana, 3 * DAY - 9, "Starting the rollback to 4.1.3 now.");
        let done = build_message(3 * DAY - 21, "Rollback is done and errors are back to normal.");
        let thanks = ReactionSummary::new().emoji("🎉").count(2);
        fake.insert(
            &incidents,
            &dana,
            done.thread_id(outage.thread_id.clone()).reaction_summaries([thanks]),
        );
        post_message(&lunch, &priya, 2 * DAY, "Ramen on Thursday? 🍜");

        let read_request =
            MarkAsReadRequest::new().conversation_ids([&release, &incidents, &lunch]);
        let threads = [&plan, &outage].into_iter().filter_map(|first| first.thread_id.clone());
        fake.lock_service().workspace.mark_as_read(
            0,
            &read_request.thread_ids(threads),
            minutes_ago(DAY + 6 * HOUR),
        );

        let file =
            ChatAttachmentMetadata::new().filename("checkout-v3.pdf").mime_type("application/pdf");
        let mocks = build_message(DAY, "New checkout mocks. The error states are on page 4.");
        fake.insert(&design, &priya, mocks.attachments([file.source(Source::UploadedContent)]));
        post_reply(
            &incidents,
            &outage,
            &omar,
            5 * HOUR,
            "Postmortem draft: https://wiki.example.com/incidents/212",
        );
        let retry = post_message(
            &release,
            &dana,
            95,
            &mention_maya(" can you approve the 4.2.1 deploy? It has the retry fix."),
        );
        post_reply(&release, &retry, &priya, 70, "Release notes are ready too.");
        post_message(&direct, &dana, 12, "Do you have ten minutes before the deploy window?");
        fake
    }

    /// Returns Maya Chen, the [`demo`](Self::demo) user who has unread messages and a mention.
    #[track_caller]
    pub fn demo_user(&self) -> User {
        self.user("maya@example.com")
    }
}
