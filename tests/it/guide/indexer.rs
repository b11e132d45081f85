use std::collections::HashSet;

use chatmcp::{jiff::Timestamp, *};

pub trait Index {
    fn upsert(&mut self, message: ChatMessage);
    fn remove(&mut self, id: &MessageId);
    /// The ids of the indexed messages of `conversation` that were posted after `time`.
    fn list_ids(&self, conversation: &ConversationId, time: Timestamp) -> Vec<MessageId>;
    fn load_checkpoint(&self) -> Option<Checkpoint>;
    /// Commits the checkpoint together with the changes that came before it.
    fn save_checkpoint(&mut self, checkpoint: Checkpoint);
}

/// Indexes every message from `since` on, and then each new one.
pub async fn run_indexer(chat: &Client, since: Timestamp, index: &mut impl Index) -> Result<()> {
    let mut watch = match index.load_checkpoint() {
        Some(checkpoint) => chat.resume_watch(checkpoint),
        None => chat.watch_all_conversations().since(since),
    };
    while let Some(event) = watch.try_next().await? {
        if let WatchEvent::Message(message) = event {
            index.upsert(message);
        }
        index.save_checkpoint(watch.checkpoint());
    }
    Ok(())
}

/// Applies the edits and deletions of the messages that were posted after `time`.
pub async fn refresh_recent_messages(
    chat: &Client,
    conversation: &ConversationId,
    time: Timestamp,
    index: &mut impl Index,
) -> Result<()> {
    // This comes first, so that a message that arrives during the list is not taken for deleted.
    let mut deleted_ids: HashSet<_> = index.list_ids(conversation, time).into_iter().collect();

    let request = ListMessagesRequest::new(conversation).start_time(time);
    let mut messages = chat.list_messages(request).items();
    while let Some(message) = messages.try_next().await? {
        deleted_ids.remove(&MessageId::from(&message));
        index.upsert(message);
    }

    // An incomplete list ends in an error, so these are certainly gone.
    for id in &deleted_ids {
        index.remove(id);
    }
    Ok(())
}
