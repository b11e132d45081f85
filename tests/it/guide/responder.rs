use std::time::Duration;

use chatmcp::{jiff::Timestamp, *};
use tokio::time::sleep;

pub async fn run_bot(
    chat: Client,
    saved: Option<Checkpoint>,
    store: impl Fn(Checkpoint),
) -> Result<()> {
    let me = chat.me().await?;
    let start_watch = || chat.search_messages(SearchParameters::new().mentions_me()).watch();
    let mut mentions = saved.map_or_else(start_watch, |checkpoint| chat.resume_watch(checkpoint));
    sleep(Duration::from_secs(30)).await; // Until a reply from before a crash is listed.
    while let Some(event) = mentions.try_next().await? {
        let mut send_count = 0;
        while let WatchEvent::Message(mention) = &event
            && !(mention.is_from(&me) || mention.is_from(&me.email))
            && let Err(error) = reply_once(&chat, mention).await
        {
            send_count += u32::from(error.tool() == Some("send_message"));
            if error.kind() == ErrorKind::Unauthenticated {
                return Err(error);
            } else if send_count == 5 || !(error.is_transient() || error.may_have_been_applied()) {
                eprintln!("skipping a mention: {error}");
                break;
            }
            sleep(Duration::from_secs(60)).await;
        }
        store(mentions.checkpoint());
    }
    Ok(())
}

/// Looks before it sends, because a crash or a lost response may have hidden an earlier reply.
async fn reply_once(chat: &Client, mention: &ChatMessage) -> Result<()> {
    // The link distinguishes the replies in one thread.
    let text = format!("I am away today. Re: {}", mention.permalink().unwrap_or_default());
    let request = SendMessageRequest::reply_to(mention, MessageText::plain(text));
    let since = mention.create_time.unwrap_or_default().min(Timestamp::now());
    if chat.find_sent_message(&request, since).await?.is_none() {
        chat.send_message(request).await?;
    }
    Ok(())
}
