use chatmcp::{ChatMessage, Client, MarkReport, SearchParameters};

pub async fn run_digest(
    chat: &Client,
    mut show: impl FnMut(&str, &ChatMessage),
) -> chatmcp::Result<MarkReport> {
    let search = chat.search_messages(SearchParameters::new().is_unread());
    let unread: Vec<_> = search.oldest_first().allow_incomplete_results().try_collect().await?;
    let directory = chat.directory();
    for message in &unread {
        show(&directory.get_conversation(message).await?.display_name, message);
    }
    chat.mark_messages_as_read(&unread).await
}
