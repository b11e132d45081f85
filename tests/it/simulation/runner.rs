//! Runs a watch against the server, and compares what it yields with the history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use chatmcp::{Client, ConversationId, Watch, WatchEvent};
use tokio::time::timeout;

use super::{
    history::History,
    paused_clock::run_on_paused_clock,
    server::{Server, format_conversation_id},
};

pub struct Simulation {
    pub chat: Client,
    server: Arc<Mutex<Server>>,
    /// When each message was yielded, by its conversation's index and its own.
    pub deliveries: BTreeMap<(usize, usize), f64>,
    /// The keys of `deliveries`, in the order in which they were yielded.
    pub order: Vec<(usize, usize)>,
    /// Each other event, and its time.
    pub events: Vec<(f64, WatchEvent)>,
}

/// Runs `job` on a paused clock.
pub fn simulate<T>(history: History, job: impl AsyncFnOnce(&mut Simulation) -> T) -> T {
    run_on_paused_clock(
        || Server::new(history),
        async |chat, server| {
            let (deliveries, order, events) = Default::default();
            job(&mut Simulation { chat, server, deliveries, order, events }).await
        },
    )
}

impl Simulation {
    pub fn get_server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap()
    }

    pub fn get_time(&self) -> f64 {
        self.get_server().get_time()
    }

    pub fn get_ids(&self) -> Vec<ConversationId> {
        let count = self.get_server().history.conversations.len();
        (0..count).map(|index| format_conversation_id(index).parse().unwrap()).collect()
    }

    /// Records one event. Returns false if `end_time` comes first.
    pub async fn run_event(&mut self, watch: &mut Watch, end_time: f64) -> bool {
        let remaining = end_time - self.get_time();
        let Ok(remaining) = Duration::try_from_secs_f64(remaining) else { return false };
        let Ok(event) = timeout(remaining, watch.try_next()).await else { return false };
        let now = self.get_time();
        match event.unwrap().unwrap() {
            WatchEvent::Message(message) => {
                let key = serde_json::from_str(&message.plaintext_body).unwrap();
                assert_eq!(self.deliveries.insert(key, now), None, "{key:?} repeated at {now}");
                self.order.push(key);
            }
            event => self.events.push((now, event)),
        }
        true
    }

    pub async fn run_until(&mut self, watch: &mut Watch, end_time: f64) {
        while self.run_event(watch, end_time).await {}
    }

    /// Stores the checkpoint as JSON, stays down for `downtime` seconds, and resumes.
    pub async fn restart_watch(&self, watch: Watch, downtime: f64) -> Watch {
        let stored = serde_json::to_string(&watch.checkpoint()).unwrap();
        drop(watch);
        tokio::time::sleep(Duration::from_secs_f64(downtime)).await;
        self.chat.resume_watch(serde_json::from_str(&stored).unwrap())
    }

    /// The messages since the start, or since their conversation was joined, with their times.
    pub fn list_expected(&self) -> Vec<((usize, usize), f64)> {
        let mut expected = Vec::new();
        for (index, conversation) in self.get_server().history.conversations.iter().enumerate() {
            for (number, message) in conversation.messages.iter().enumerate() {
                if message.time >= conversation.joined_at.unwrap_or(0.0) {
                    expected.push(((index, number), message.time));
                }
            }
        }
        expected
    }

    /// Asserts that exactly the expected messages came. Returns their delays, in ascending order.
    pub fn check_deliveries(&self) -> Vec<f64> {
        let get_delay = |&(key, time): &((usize, usize), f64)| match self.deliveries.get(&key) {
            Some(delivered_at) => delivered_at - time,
            None => panic!("{key:?} of time {time} is missing"),
        };
        let expected = self.list_expected();
        let keys = BTreeSet::from_iter(expected.iter().map(|(key, _)| key));
        let mut delays = Vec::from_iter(expected.iter().map(get_delay));
        assert_eq!(
            Vec::from_iter(self.deliveries.keys().filter(|key| !keys.contains(key))),
            [&(0, 0); 0],
            "these are old"
        );
        delays.sort_by(f64::total_cmp);
        delays
    }

    pub fn count_requests(&self, start_time: f64, end_time: f64) -> usize {
        let range = start_time..end_time;
        self.get_server().request_times.iter().filter(|time| range.contains(time)).count()
    }
}
