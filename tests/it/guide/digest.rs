use chatmcp::{ChatMessage, Client, Directory, MarkReport, Result, SearchParameters};

pub async fn run_digest(
    chat: &Client,
    mut show: impl FnMut(&str, &ChatMessage),
) -> Result<MarkReport> {
    let directory = chat.directory();
    let search = chat.search_messages(SearchParameters::new().is_unread());
    let mut shown: Vec<_> = search.oldest_first().allow_incomplete_results().try_collect().await?;
    for message in &shown {
        show(&fetch_conversation_name(&directory, message).await, message);
    }
    let report = chat.mark_messages_as_read(&shown).await?;
    if report.unshown.is_empty() {
        return Ok(report);
    }

    // Search leaves out some messages, such as those of apps. Show them, and mark again.
    for message in &report.unshown {
        show(&fetch_conversation_name(&directory, message).await, message);
    }
    shown.extend(report.unshown);
    chat.mark_messages_as_read(&shown).await
}

/// Returns the conversation's id if its name cannot be looked up.
async fn fetch_conversation_name(directory: &Directory, message: &ChatMessage) -> String {
    match directory.get_conversation(message).await {
        Ok(conversation) => conversation.display_name,
        Err(_) => message.conversation().map(|id| id.to_string()).unwrap_or_default(),
    }
}
