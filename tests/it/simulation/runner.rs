//! Runs a watch against the server, and compares what it yields with the history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chatmcp::{Client, ConversationId, Credentials, Watch, WatchEvent};
use tokio::{sync::Notify, task::yield_now, time::timeout};

use super::{
    history::History,
    server::{Server, format_conversation_id},
};

/// How often the runtime polls its tasks and sockets after a response, before time may pass.
const IDLE_YIELD_COUNT: usize = 8;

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
///
/// Tokio advances that clock whenever every task waits, also for a socket. So a task keeps the
/// runtime busy while a request is in flight.
pub fn simulate<T>(history: History, job: impl AsyncFnOnce(&mut Simulation) -> T) -> T {
    let (client_slot, wakeup) = (Arc::new(Mutex::new(None::<Client>)), Arc::new(Notify::new()));
    let processed_count = Arc::new(AtomicU64::new(0));
    let hook_state = (Arc::clone(&client_slot), Arc::clone(&wakeup), Arc::clone(&processed_count));
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().start_paused(true).on_thread_park(move || {
        let (client, wakeup, processed_count) = &hook_state;
        let sent_count = client.lock().unwrap().as_ref().map_or(0, Client::request_count);
        if sent_count != processed_count.load(Ordering::Relaxed) {
            wakeup.notify_one();
        }
    });
    builder.build().unwrap().block_on(async {
        let (server, url) = Server::start(history).await;
        let credentials = Credentials::access_token("token");
        let chat = Client::builder().endpoint(url).credentials(credentials).build().unwrap();
        *client_slot.lock().unwrap() = Some(chat.clone());
        let (shared, client) = (Arc::clone(&server), chat.clone());
        let block_clock = async move {
            loop {
                wakeup.notified().await;
                let (mut idle_count, mut total_count) = (0, 0);
                while idle_count < IDLE_YIELD_COUNT {
                    yield_now().await;
                    let handled_count = shared.lock().unwrap().request_times.len() as u64;
                    let previous = processed_count.swap(handled_count, Ordering::Relaxed);
                    let is_idle = previous == handled_count && previous == client.request_count();
                    idle_count = if is_idle { idle_count + 1 } else { 0 };
                    total_count += 1;
                    assert!(total_count < 5_000_000, "a request never reached the server");
                }
            }
        };
        let clock_blocker = tokio::spawn(block_clock);
        let (deliveries, order, events) = Default::default();
        let mut simulation = Simulation { chat, server, deliveries, order, events };
        let output = job(&mut simulation).await;
        assert!(!clock_blocker.is_finished(), "the clock ran during a request");
        output
    })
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
