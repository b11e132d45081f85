//! A conversation, read in several time ranges at once.

use std::{
    collections::HashSet,
    task::{Context, Poll},
};

use super::{
    completeness::Completeness,
    driver::Driver,
    stream::{StreamState, list_stream},
    time::{
        ListReader, MessageQuery, Order,
        partitioner::{Partition, Partitioner},
    },
    token::hash_id,
};
use crate::{
    client::Call,
    error::{Error, Result},
    model::ChatMessage,
    retry::RetryMode,
    tools::{ListMessagesRequest, Tool, get_message_key},
};

/// How many ids are kept, in case the order changes and the read must restart.
const MAX_REMEMBERED_IDS: usize = 50_000;

/// A stream of a conversation's messages in no particular order. See [`Call::items_unordered`].
#[must_use = "a stream does nothing until it is polled"]
pub struct UnorderedItems {
    call: Call<MessageQuery>,
    max_readers: usize,
    /// A reader has run newest first for long enough to divide the list.
    is_order_trusted: bool,
    readers: Vec<PartitionReader>,
    partitioner: Partitioner,
    has_split: bool,
    /// The id hashes of the first messages, and of all that have no time and so no partition.
    yielded_ids: HashSet<u64>,
    buffer: std::vec::IntoIter<ChatMessage>,
    completeness: Completeness,
    state: StreamState,
}

struct PartitionReader {
    driver: Driver<ListReader<MessageQuery>, Result<PartitionPage>>,
    partition: Partition,
}

/// A page's new messages, and the state of its reader after it.
struct PartitionPage {
    messages: Vec<ChatMessage>,
    order: Order,
    is_withheld: bool,
    is_last: bool,
}

impl PartitionReader {
    fn new(mut call: Call<MessageQuery>, partition: Partition) -> Self {
        // A token is valid only with the caller's own bounds.
        if !call.request.has_page_token() {
            call.request = call.request.with_range(partition.range);
        }
        Self { driver: Driver::new(ListReader::new(call)), partition }
    }

    fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Result<PartitionPage>> {
        let step = self.driver.poll_step(cx, |mut reader| async move {
            let result = reader.read_page(usize::MAX).await.map(|fetched| PartitionPage {
                messages: fetched.into_new_items(),
                order: reader.order.get_order(),
                is_withheld: reader.pager.completeness.is_withheld,
                is_last: reader.pager.is_finished,
            });
            (reader, result)
        });
        step.map(|(_, result)| result)
    }
}

impl Call<ListMessagesRequest> {
    /// Streams every message exactly once, in no particular order, with up to `readers` requests in
    /// flight. Pacing still applies. It yields the messages with
    /// `start_time <= create_time < end_time`.
    ///
    /// Each page token comes from the page before, so [`items`](Self::items) makes one request at a
    /// time. This stream splits the time range as it learns where the messages are, and reads the
    /// parts concurrently. That costs a few extra requests, but none for a list of one or two
    /// pages. At 400 ms a request, eight readers use a conversation's entire quota. The stream has
    /// no cursor. See [the streams guide](crate::guide::streams).
    ///
    /// The stream splits the range only after two pages have run newest first, which is the
    /// documented order, and reads any other order in sequence. If the server breaks that order
    /// only on a page that no reader fetches, that cannot be detected.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
    /// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
    /// # for n in 0..300 { fake.post(&ops, &omar, format!("Message {n}")); }
    /// let mut messages = chat.list_messages(&ops).items_unordered(8);
    /// let mut count = 0;
    /// while messages.try_next().await?.is_some() {
    ///     count += 1;
    /// }
    /// assert_eq!(count, 300);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The same as [`items`](Self::items). It also fails with
    /// [`Protocol`](crate::ErrorKind::Protocol) if the server stops listing newest first after more
    /// than 50,000 messages of a split read. Before that point, it reads the list again and skips
    /// what it has yielded.
    pub fn items_unordered(self, readers: usize) -> UnorderedItems {
        let call = self.map(|request| MessageQuery::from(request).with_page_size());
        UnorderedItems {
            // A token belongs to one time range, so a list that starts from one cannot be divided.
            max_readers: if call.request.has_page_token() { 1 } else { readers },
            readers: vec![PartitionReader::new(
                call.clone(),
                Partition::new(call.request.get_range()),
            )],
            call: Call { answer: None, retry_mode: RetryMode::IgnoreBudget, ..call },
            partitioner: Partitioner::new(),
            has_split: false,
            is_order_trusted: false,
            yielded_ids: HashSet::default(),
            buffer: Default::default(),
            completeness: Completeness::default(),
            state: StreamState::default(),
        }
    }
}

impl UnorderedItems {
    /// Ends after `n` more messages, which may be any of the conversation's. A stream that has
    /// ended on an earlier limit continues.
    pub fn limit(mut self, n: usize) -> Self {
        self.state.set_limit(n);
        self
    }

    fn poll_item(
        &mut self,
        cx: &mut Context<'_>,
        max_items: usize,
    ) -> Poll<Option<Result<ChatMessage>>> {
        while self.buffer.len() == 0 && !self.readers.is_empty() {
            // A limit needs no more readers than it has pages.
            let page_count = max_items.div_ceil(self.call.request.get_page_size().max(1) as usize);
            self.add_readers(self.max_readers.min(page_count));
            let mut readers = self.readers.iter_mut().take(page_count).enumerate();
            let next = readers.find_map(|(index, reader)| match reader.poll_page(cx) {
                Poll::Ready(result) => Some((index, result)),
                Poll::Pending => None,
            });
            let Some((index, result)) = next else { return Poll::Pending };
            let reader = self.readers.remove(index);
            if let Err(error) = result.and_then(|page| self.accept_page(reader, page)) {
                self.readers.clear();
                return Poll::Ready(Some(Err(error)));
            }
        }
        Poll::Ready(self.buffer.next().map(Ok))
    }

    fn get_status(&self) -> (Completeness, &str) {
        (self.completeness, self.call.request.name())
    }

    fn add_readers(&mut self, max_readers: usize) {
        while self.is_order_trusted
            && self.readers.len() < max_readers
            && let Some((index, split_point)) =
                self.partitioner.select_split(self.readers.iter().map(|reader| &reader.partition))
        {
            let partition = self.readers[index].partition.split_off(split_point);
            self.readers.push(PartitionReader::new(self.call.clone(), partition));
            self.has_split = true;
        }
    }

    fn accept_page(&mut self, mut reader: PartitionReader, page: PartitionPage) -> Result<()> {
        let PartitionPage { mut messages, order, is_withheld, is_last } = page;
        self.completeness.is_withheld |= is_withheld;
        let times = Vec::from_iter(messages.iter().filter_map(|message| message.create_time));
        self.partitioner.observe_page(&mut reader.partition, &times);

        self.is_order_trusted |= order == Order::NewestFirst;
        if order == Order::Unordered {
            self.max_readers = 1;
            if std::mem::take(&mut self.has_split) {
                return self.restart().map_err(|error| self.call.label_error(error));
            }
        }

        messages.retain(|message| {
            let id_hash = hash_id(&get_message_key(message));
            match message.create_time {
                Some(time) if !reader.partition.range.contains(time) => false,
                Some(_) if self.yielded_ids.len() > MAX_REMEMBERED_IDS => {
                    !self.yielded_ids.contains(&id_hash)
                }
                _ => self.yielded_ids.insert(id_hash),
            }
        });
        self.buffer = messages.into_iter();

        if !is_last && !reader.partition.is_exhausted() {
            self.readers.push(reader);
        }
        Ok(())
    }

    /// Restarts with a single reader. Stopping a reader at the start of its partition is correct
    /// only for newest-first order, so messages may have been missed.
    fn restart(&mut self) -> Result<()> {
        if self.yielded_ids.len() > MAX_REMEMBERED_IDS {
            let message =
                "the server stopped listing newest first, so messages may have been missed";
            return Err(
                Error::protocol(message).with_hint("Read this conversation with `items()`.")
            );
        }
        let partition = Partition::new(self.call.request.get_range());
        self.readers = vec![PartitionReader::new(self.call.clone(), partition)];
        Ok(())
    }
}

list_stream!(impl[] UnorderedItems => ChatMessage);

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        client::Client,
        model::{ConversationId, MessageId},
    };

    #[test]
    fn remembered_ids_are_bounded() {
        let chat = Client::builder().endpoint("http://127.0.0.1:1/").build().unwrap();
        let mut stream =
            chat.list_messages(ConversationId::unchecked("spaces/A")).items_unordered(1);
        let message_count = MAX_REMEMBERED_IDS + 10;
        let messages = (0..message_count).map(|index| {
            let id = MessageId::unchecked(&index.to_string());
            ChatMessage::new().message_id(id).create_time(Timestamp::UNIX_EPOCH)
        });
        let reader = stream.readers.remove(0);
        let page = PartitionPage {
            messages: messages.collect(),
            order: Order::Unknown,
            is_withheld: false,
            is_last: false,
        };
        stream.accept_page(reader, page).unwrap();
        assert_eq!(
            (stream.buffer.len(), stream.yielded_ids.len()),
            (message_count, MAX_REMEMBERED_IDS + 1)
        );
    }
}
