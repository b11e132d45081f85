//! The methods that start or resume a watch.

use super::{
    checkpoint::{Checkpoint, WatchState},
    entry::Entry,
    hint_search::HintSearch,
    scheduler::Scheduler,
    stream::Watch,
};
use crate::{
    client::{Call, Client},
    model::ConversationId,
    pagination::MessageQuery,
    tools::{ListMessagesRequest, SearchMessagesRequest},
};

impl Call<SearchMessagesRequest> {
    /// Watches for new messages that match, from now or from the search's start time.
    ///
    /// The watch misses what search leaves out, such as muted spaces and messages from apps.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let dana = fake.person("Dana", "dana@example.com");
    /// # let (ops, chat) = (fake.space("Ops", [&dana]), fake.client(&dana));
    /// use chatmcp::{SearchParameters, WatchEvent};
    ///
    /// let mut watch = chat.search_messages(SearchParameters::new().keywords(["outage"])).watch();
    /// fake.post(&ops, &dana, "Lunch?");
    /// let posted = fake.post(&ops, &dana, "Outage in Europe");
    /// assert!(matches!(watch.try_next().await?, Some(WatchEvent::Message(message)) if message == posted));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the search has an end time or a page
    /// token, and the other errors of [`Watch`].
    pub fn watch(self) -> Watch {
        self.client.start_watch(Some(self.request.into()), Scheduler::default())
    }
}

impl Call<ListMessagesRequest> {
    /// Watches a conversation or a thread for new messages, from now or from the request's start
    /// time.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let dana = fake.person("Dana", "dana@example.com");
    /// # let (ops, chat) = (fake.space("Ops", [&dana]), fake.client(&dana));
    /// use std::time::Duration;
    /// use chatmcp::WatchEvent;
    ///
    /// let mut watch = chat.list_messages(&ops).watch().every(Duration::from_millis(10));
    /// assert!(matches!(watch.try_next().await?, Some(WatchEvent::CaughtUp)));
    ///
    /// let posted = fake.post(&ops, &dana, "Deploy finished");
    /// assert!(matches!(watch.try_next().await?, Some(WatchEvent::Message(message)) if message == posted));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the request has an end time or a
    /// page token, [`NotFound`](crate::ErrorKind::NotFound) or
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) if the user cannot read the
    /// conversation, and the other errors of [`Watch`].
    pub fn watch(self) -> Watch {
        self.client.start_watch(Some(self.request.into()), Scheduler::default())
    }
}

impl Client {
    /// Watches the given conversations for new messages, from now on. Unlike a search, it sees muted
    /// spaces and the messages of apps.
    ///
    /// A poll makes one request to see which spaces were active, and one to list each of those. A
    /// direct message or a group chat takes one request at every poll.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, pager) = (fake.person("Dana", "dana@example.com"), fake.app("Pager"));
    /// # let (ops, alerts) = (fake.space("Ops", [&dana]), fake.space("Alerts", [&dana, &pager]));
    /// # let chat = fake.client(&dana);
    /// let mut watch = chat.watch_conversations([&ops, &alerts]);
    /// let alert = fake.post(&alerts, &pager, "Disk is full");
    /// assert!(matches!(watch.try_next().await?, Some(chatmcp::WatchEvent::Message(message)) if message == alert));
    /// assert_eq!(chat.request_count(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if `conversations` is empty, and the
    /// other errors of [`Watch`].
    pub fn watch_conversations(
        &self,
        conversations: impl IntoIterator<Item: Into<ConversationId>>,
    ) -> Watch {
        let entries = conversations.into_iter().map(|id| (id.into().to_string(), Entry::default()));
        self.start_watch(None, Scheduler { entries: entries.collect(), ..Scheduler::default() })
    }

    /// Watches every named space that the user is in or joins later, as
    /// [`watch_conversations`](Self::watch_conversations) does.
    ///
    /// When the user joins a space, the watch yields its messages from shortly before that moment,
    /// and not its whole history.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let (maya, chat) = (fake.demo_user(), fake.client(&fake.demo_user()));
    /// let mut watch = chat.watch_spaces();
    /// let first = fake.post(&fake.space("Launch", [&maya]), &maya, "Welcome");
    /// assert!(matches!(watch.try_next().await?, Some(chatmcp::WatchEvent::Message(message)) if message == first));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) if the user may not list spaces,
    /// and the other errors of [`Watch`].
    pub fn watch_spaces(&self) -> Watch {
        self.start_watch(None, Scheduler { watches_all_spaces: true, ..Scheduler::default() })
    }

    /// Watches every space, direct message and group chat, including those that the user joins later.
    ///
    /// With [`since`](Watch::since), it first yields everything from that time on, so one watch can
    /// fill an index and then keep it current.
    ///
    /// Chat cannot list direct messages and group chats, so each poll searches for new messages in
    /// them. Once a search has found such a conversation, the watch reads it like a space. The watch
    /// misses one that search never returns, because it is muted or only an app writes there.
    ///
    /// If the server truncates the list of spaces, the watch reports that with
    /// [`Withheld`](crate::WatchEvent::Withheld), and finds the other spaces by search too.
    /// [The guide](crate::guide::watching) lists all that a watch can miss.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let (maya, chat) = (fake.demo_user(), fake.client(&fake.demo_user()));
    /// # let noor = fake.person("Noor", "noor@example.com");
    /// let mut watch = chat.watch_all_conversations();
    /// let first = fake.post(&fake.direct_message(&noor, &maya), &noor, "Do you have a minute?");
    /// assert!(matches!(watch.try_next().await?, Some(chatmcp::WatchEvent::Message(message)) if message == first));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) if the user may not list spaces or
    /// search, and the other errors of [`Watch`].
    pub fn watch_all_conversations(&self) -> Watch {
        let chat_search = Some(HintSearch::default());
        self.start_watch(
            None,
            Scheduler { watches_all_spaces: true, chat_search, ..Scheduler::default() },
        )
    }

    /// Continues a watch from a [`Checkpoint`], missing and repeating nothing from that point.
    ///
    /// A checkpoint records when the next poll is due, and the resumed watch waits until then.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// use std::time::Duration;
    /// use chatmcp::{WatchEvent, serde_json};
    ///
    /// let mut watch = chat.list_messages(&ops).watch().every(Duration::from_millis(10));
    /// assert!(matches!(watch.try_next().await?, Some(WatchEvent::CaughtUp)));
    /// let saved = serde_json::to_string(&watch.checkpoint())?;
    /// drop(watch);
    ///
    /// let missed = fake.post(&ops, &omar, "Posted while the program was down");
    /// let mut watch = chat.resume_watch(serde_json::from_str(&saved)?);
    /// assert!(matches!(watch.try_next().await?, Some(WatchEvent::Message(message)) if message == missed));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The errors of [`Watch`], such as [`Unauthenticated`](crate::ErrorKind::Unauthenticated) if
    /// the sign-in has expired since the checkpoint.
    pub fn resume_watch(&self, checkpoint: Checkpoint) -> Watch {
        Watch::new(self.clone(), checkpoint.0)
    }

    fn start_watch(&self, query: Option<MessageQuery>, scheduler: Scheduler) -> Watch {
        Watch::new(self.clone(), WatchState::new(query, scheduler))
    }
}
