//! The ground truth: what happens in Chat, and when. Times are seconds since the watch's start.

use std::ops::Range;

pub const MINUTE: f64 = 60.0;
pub const HOUR: f64 = 3600.0;
pub const DAY: f64 = 86_400.0;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub conversations: Vec<Conversation>,
    /// How far the local clock is ahead of the server's.
    pub local_clock_error: f64,
    /// When `Date` is wrong, and how far it is ahead.
    pub date_errors: Vec<(Range<f64>, f64)>,
    /// When the list of spaces holds only every second one, and says that it withheld results.
    pub withheld_lists: Vec<Range<f64>>,
    /// The list of spaces ends after one page, with no token.
    pub is_list_truncated: bool,
    /// The share of requests that get a 503 or a closed connection.
    pub failure_rate: f64,
    pub page_token_lifetime: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// A direct message or group chat, which the list of spaces never holds.
    pub is_chat: bool,
    pub joined_at: Option<f64>,
    /// When its listings fail, and their HTTP status. With 403 or 404, lists and searches omit it.
    pub outages: Vec<(Range<f64>, u16)>,
    pub hint: Hint,
    /// In time order.
    pub messages: Vec<Message>,
}

/// A space's `lastActiveTimestamp`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hint {
    /// The time of the newest message, also before that is visible.
    #[default]
    Exact,
    /// Messages after this time are ignored.
    FrozenAt(f64),
    Constant(f64),
    Absent,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Message {
    pub time: f64,
    /// How long after `time` it becomes visible.
    pub lag: f64,
    /// Search omits it.
    pub is_from_app: bool,
}

impl History {
    /// Each conversation has one old message.
    pub fn with_conversations(space_count: usize, chat_count: usize) -> Self {
        let build_conversation = |index| Conversation {
            is_chat: index >= space_count,
            messages: vec![Message { time: -DAY - index as f64, ..Message::default() }],
            ..Conversation::default()
        };
        let conversations = (0..space_count + chat_count).map(build_conversation).collect();
        Self { conversations, ..Self::default() }
    }

    pub fn add_message(&mut self, conversation: usize, time: f64) -> &mut Message {
        let messages = &mut self.conversations[conversation].messages;
        let index = messages.partition_point(|message| message.time <= time);
        messages.insert(index, Message { time, ..Message::default() });
        &mut messages[index]
    }
}

impl Conversation {
    pub fn get_error_status(&self, now: f64) -> Option<u16> {
        if self.joined_at.is_some_and(|time| now < time) {
            return Some(403);
        }
        self.outages.iter().find(|(range, _)| range.contains(&now)).map(|&(_, status)| status)
    }

    pub fn is_accessible(&self, now: f64) -> bool {
        !matches!(self.get_error_status(now), Some(403 | 404))
    }

    /// How many messages have been created by `time`.
    pub fn count_messages(&self, time: f64) -> usize {
        self.messages.partition_point(|message| message.time <= time)
    }

    pub fn get_hint(&self, now: f64) -> Option<f64> {
        let get_newest = |time| Some(self.messages[..self.count_messages(time)].last()?.time);
        match self.hint {
            Hint::Exact => get_newest(now),
            Hint::FrozenAt(time) => get_newest(now.min(time)),
            Hint::Constant(time) => Some(time),
            Hint::Absent => None,
        }
    }
}
