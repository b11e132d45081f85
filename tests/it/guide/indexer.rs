use chatmcp::{ChatMessage, Checkpoint, Client, ConversationId, OrderedCursor, WatchEvent};

/// `save` commits the state together with the messages that were upserted before it.
pub trait Index {
    fn upsert(&mut self, message: ChatMessage);
    fn load(&self) -> Option<(OrderedCursor, Checkpoint)>;
    fn save(&mut self, backfill: OrderedCursor, watch: Checkpoint);
}

pub async fn run_indexer(
    chat: &Client,
    space: &ConversationId,
    index: &mut impl Index,
) -> chatmcp::Result<()> {
    let list = || chat.list_messages(space);
    let (cursor, checkpoint) = index
        .load()
        .unwrap_or_else(|| (list().newest_first().cursor(), list().watch().checkpoint()));

    // A withheld message must not stop the job at every restart.
    let mut backfill = chat.resume_ordered_items(cursor).allow_incomplete_results();
    while let Some(message) = backfill.try_next().await? {
        index.upsert(message);
        index.save(backfill.cursor(), checkpoint.clone());
    }
    let mut watch = chat.resume_watch(checkpoint);
    while let Some(event) = watch.try_next().await? {
        if let WatchEvent::Message(message) = event {
            index.upsert(message);
        }
        index.save(backfill.cursor(), watch.checkpoint());
    }
    Ok(())
}
