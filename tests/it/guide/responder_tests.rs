//! The recipe for a bot.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use chatmcp::{testing::Fault, *};

use super::{
    responder::{BotState, run_bot},
    run_until,
};
use crate::support::{toolkit::*, *};

/// The bot's user is Dana. Each state that it stores is kept as JSON.
struct BotRunner {
    fixture: Fixture,
    chat: Client,
    states: RefCell<Vec<String>>,
}

impl BotRunner {
    fn new() -> Self {
        let fixture = Fixture::with_messages(0);
        let chat = build_identified_client(&fixture.fake, &fixture.dana);
        let search = chat.search_messages(SearchParameters::new().mentions_me());
        let checkpoint = search.watch().since(build_timestamp(0)).checkpoint();
        let state = BotState { checkpoint, unconfirmed: Default::default() };
        Self { fixture, chat, states: vec![serde_json::to_string(&state).unwrap()].into() }
    }

    fn post_mention(&self, sender: &User) -> ChatMessage {
        let Fixture { fake, dana, ops, .. } = &self.fixture;
        fake.post_at(ops, sender, MessageText::new().mention(dana), fake.now() - ms(60_000))
    }

    fn load_state(&self) -> BotState {
        serde_json::from_str(self.states.borrow().last().unwrap()).unwrap()
    }

    async fn run_bot(&self) -> Result<()> {
        let store =
            |state: &_| self.states.borrow_mut().push(serde_json::to_string(state).unwrap());
        run_bot(self.chat.clone(), Some(self.load_state()), store).await
    }

    /// Runs from the last stored state, until the bot has stored `store_count` more.
    async fn run_until_stored(&self, store_count: usize) {
        let total_count = self.states.borrow().len() + store_count;
        let is_done = || self.states.borrow().len() >= total_count;
        run_until(&self.fixture, self.run_bot(), is_done).await;
    }

    fn count_replies(&self, mention: &ChatMessage) -> usize {
        let messages = self.fixture.fake.messages(&self.fixture.ops);
        messages.iter().filter(|it| it.thread_id == mention.thread_id).count() - 1
    }
}

#[tokio::test]
async fn bot_replies_to_a_new_mention_in_one_request_and_never_to_itself() {
    let bot = BotRunner::new();
    let mentions = [&bot.fixture.dana, &bot.fixture.omar].map(|sender| bot.post_mention(sender));
    bot.run_until_stored(3).await;
    assert_eq!(mentions.map(|mention| bot.count_replies(&mention)), [0, 1]);
    let tools = ["send_message", "list_messages"];
    assert_eq!(tools.map(|tool| count_requests(&bot.fixture.fake, tool)), [1, 0]);
}

#[tokio::test]
async fn bot_replies_once_if_it_crashes_before_its_reply_is_stored_or_listed() {
    for fault in [Fault::None, Fault::Withhold] {
        let bot = BotRunner::new();
        bot.fixture.fake.set_index_delay(ms(25_000));
        let mention = bot.post_mention(&bot.fixture.omar);
        run_until(&bot.fixture, bot.run_bot(), || bot.count_replies(&mention) == 1).await;

        // The crash loses every state from after the send.
        while bot.load_state().unconfirmed.is_empty() {
            bot.states.borrow_mut().pop();
        }
        bot.fixture.fake.script_for("list_messages", [fault; 3]);
        run_until(&bot.fixture, bot.run_bot(), || bot.load_state().unconfirmed.is_empty()).await;
        assert_eq!(bot.count_replies(&mention), 1);
    }
}

#[tokio::test]
async fn bot_replies_once_after_an_outage_or_a_lost_response() {
    for faults in [vec![Fault::Status(500); 7], vec![Fault::AppliedThenDropped]] {
        let bot = BotRunner::new();
        bot.fixture.fake.script_for("send_message", faults);
        let mention = bot.post_mention(&bot.fixture.omar);
        bot.run_until_stored(2).await;
        assert_eq!(bot.count_replies(&mention), 1);
    }
}

#[tokio::test]
async fn bot_waits_for_an_approval() {
    let mut bot = BotRunner::new();
    bot.fixture.fake.require_approval("send_message");
    let question_count = Arc::new(AtomicUsize::new(0));
    bot.chat = bot.chat.with_approver(move |request| {
        let is_user_present = question_count.fetch_add(1, Ordering::Relaxed) >= 2;
        async move { request.choice("ALLOW_ONCE").filter(|_| is_user_present) }
    });
    let mention = bot.post_mention(&bot.fixture.omar);
    bot.run_until_stored(2).await;
    assert_eq!(bot.count_replies(&mention), 1);
}

#[tokio::test]
async fn bot_replies_if_the_quota_returns_one_request_at_a_time() {
    let mut bot = BotRunner::new();
    let request_count = Arc::new(AtomicUsize::new(0));
    bot.chat = bot.chat.with_gate(move |_| {
        let is_admitted = request_count.fetch_add(1, Ordering::Relaxed).is_multiple_of(7);
        async move { if is_admitted { Ok(()) } else { Err(Error::daily_limit(ms(20_000))) } }
    });
    let mention = bot.post_mention(&bot.fixture.omar);
    run_until(&bot.fixture, bot.run_bot(), || bot.count_replies(&mention) == 1).await;
    assert_eq!(count_requests(&bot.fixture.fake, "send_message"), 1);
}

#[tokio::test]
async fn bot_skips_a_mention_that_can_never_be_answered() {
    let bot = BotRunner::new();
    bot.fixture.fake.script_for("send_message", [Fault::Status(400)]);
    let mentions = [(); 2].map(|()| bot.post_mention(&bot.fixture.omar));
    bot.run_until_stored(4).await;
    assert_eq!(mentions.map(|mention| bot.count_replies(&mention)), [0, 1]);
}

#[tokio::test]
async fn bot_skips_a_mention_whose_outcome_stays_unknown() {
    let bot = BotRunner::new();
    bot.fixture.fake.script_for("send_message", [Fault::Dropped]);
    bot.fixture.fake.script_for("list_messages", [Fault::Withhold; 30]);
    let mentions = [(); 2].map(|()| bot.post_mention(&bot.fixture.omar));
    bot.run_until_stored(4).await;
    assert_eq!(mentions.map(|mention| bot.count_replies(&mention)), [0, 1]);
}

#[tokio::test]
async fn bot_stops_and_keeps_its_mention_if_its_set_up_is_wrong() {
    let bot = BotRunner::new();
    bot.fixture.fake.set_tool_available("send_message", false);
    let mention = bot.post_mention(&bot.fixture.omar);
    assert!(bot.run_bot().await.unwrap_err().is_setup_error());

    bot.fixture.fake.set_tool_available("send_message", true);
    bot.run_until_stored(2).await;
    assert_eq!(bot.count_replies(&mention), 1);
}

#[tokio::test]
async fn bot_replies_to_each_mention_of_one_thread() {
    let bot = BotRunner::new();
    let Fixture { fake, dana, omar, ops, .. } = &bot.fixture;
    let start = fake.post_at(ops, omar, "start", build_timestamp(0));
    for second in [1, 2] {
        reply_at(fake, &start, omar, &MessageText::new().mention(dana).to_string(), second);
    }
    bot.run_until_stored(4).await;
    assert_eq!(count_requests(fake, "send_message"), 2);
}
