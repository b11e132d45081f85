//! The recipe for an indexer.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use chatmcp::{jiff::Timestamp, testing::Fault, *};

use super::{
    indexer::{Index, refresh_recent_messages, run_indexer},
    run_until,
};
use crate::support::*;

#[derive(Clone, Default)]
struct MemoryIndex {
    messages: Rc<RefCell<BTreeMap<MessageId, ChatMessage>>>,
    checkpoint: Rc<RefCell<Option<String>>>,
}

impl Index for MemoryIndex {
    fn upsert(&mut self, message: ChatMessage) {
        self.messages.borrow_mut().insert(MessageId::from(&message), message);
    }

    fn remove(&mut self, id: &MessageId) {
        self.messages.borrow_mut().remove(id);
    }

    fn list_ids(&self, conversation: &ConversationId, time: Timestamp) -> Vec<MessageId> {
        let is_in_range = |message: &&ChatMessage| {
            message.conversation().as_ref() == Some(conversation)
                && message.create_time.unwrap() > time
        };
        self.messages.borrow().values().filter(is_in_range).map(MessageId::from).collect()
    }

    fn load_checkpoint(&self) -> Option<Checkpoint> {
        self.checkpoint.borrow().as_ref().map(|stored| serde_json::from_str(stored).unwrap())
    }

    fn save_checkpoint(&mut self, checkpoint: Checkpoint) {
        *self.checkpoint.borrow_mut() = Some(serde_json::to_string(&checkpoint).unwrap());
    }
}

impl MemoryIndex {
    fn list_texts(&self) -> BTreeSet<String> {
        self.messages.borrow().values().map(ChatMessage::text).collect()
    }

    /// Starts the indexer, and kills it once the index holds `count` messages.
    async fn run_until_count(&self, fixture: &Fixture, chat: &Client, count: usize) {
        let mut handle = self.clone();
        let job = run_indexer(chat, build_timestamp(0) - ms(1000), &mut handle);
        run_until(fixture, job, || self.messages.borrow().len() >= count).await;
    }
}

#[tokio::test]
async fn indexer_covers_every_conversation_across_restarts_a_quota_and_an_approval() {
    let fixture = Fixture::with_messages(160);
    let Fixture { fake, dana, omar, ops, chat } = &fixture;
    let app = fake.app("Pager");
    fake.join(ops, &app);
    fake.post(ops, &app, 160);
    fake.post(&fake.direct_message(dana, omar), omar, 161);

    let index = MemoryIndex::default();
    let (limited_chat, mut handle) = (chat.with_daily_limit(DailyLimit::new(4)), index.clone());
    let job = run_indexer(&limited_chat, build_timestamp(0) - ms(1000), &mut handle);
    run_until(&fixture, job, || fake.requests().len() == 4).await;
    assert!(index.list_texts().len() < 162);

    fake.require_approval("list_messages");
    let chat = chat.with_approver(async |request| request.choice("ALLOW_ONCE"));
    for number in 162..164 {
        fake.expire_page_tokens();
        fixture.post_message(number);
        index.run_until_count(&fixture, &chat, number + 1).await;
    }
    assert_eq!(index.list_texts(), build_ascending_bodies(164).into_iter().collect());
}

#[tokio::test]
async fn indexer_finds_a_message_that_is_not_yet_listed_at_its_first_start() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.set_index_delay(ms(6000));
    fixture.fake.post_at(&fixture.ops, &fixture.omar, 1, fixture.fake.now() - ms(3000));
    let index = MemoryIndex::default();
    index.run_until_count(&fixture, &fixture.chat, 2).await;
    assert_eq!(index.list_texts(), ["0", "1"].map(String::from).into());
}

#[tokio::test]
async fn refresh_applies_edits_and_deletions_but_removes_nothing_after_an_incomplete_list() {
    let fixture = Fixture::with_messages(4);
    let Fixture { fake, ops, chat, .. } = &fixture;
    let (mut index, messages) = (MemoryIndex::default(), fake.messages(ops));
    messages.iter().for_each(|message| index.upsert(message.clone()));
    fake.edit_message(&messages[1], "edited");
    fake.delete_message(&messages[2]);

    fake.script([Fault::Withhold]);
    refresh_recent_messages(chat, ops, build_timestamp(0), &mut index).await.unwrap_err();
    assert!(index.list_texts().contains("2"));
    refresh_recent_messages(chat, ops, build_timestamp(0), &mut index).await.unwrap();
    assert_eq!(index.list_texts(), ["0", "edited", "3"].map(String::from).into());
}
