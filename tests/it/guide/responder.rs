use std::{collections::BTreeSet, time::Duration};

use chatmcp::{jiff::Timestamp, *};

/// What the bot must remember across a restart.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct BotState {
    pub checkpoint: Checkpoint,
    /// The mentions whose reply was started and may have been posted.
    pub unconfirmed: BTreeSet<MessageId>,
}

pub async fn run_bot(
    chat: Client,
    saved: Option<BotState>,
    store: impl Fn(&BotState),
) -> Result<()> {
    let me = chat.me().await?;
    let mut state = saved.unwrap_or_else(|| {
        let search = chat.search_messages(SearchParameters::new().mentions_me());
        BotState { checkpoint: search.watch().checkpoint(), unconfirmed: BTreeSet::new() }
    });

    let mut mentions = chat.resume_watch(state.checkpoint.clone());
    while let Some(event) = mentions.try_next().await? {
        if let WatchEvent::Message(mention) = event
            && !mention.is_from(&me)
            && !mention.is_from(&me.email)
        {
            let id = MessageId::from(&mention);
            let may_have_replied = state.unconfirmed.contains(&id);
            state.unconfirmed.insert(id.clone());
            store(&state);

            answer_mention(&chat, &mention, may_have_replied).await?;
            state.unconfirmed.remove(&id);
        }
        state.checkpoint = mentions.checkpoint();
        store(&state);
    }
    Ok(())
}

/// Tries until the reply is posted, or until it is clear that it never can be.
async fn answer_mention(
    chat: &Client,
    mention: &ChatMessage,
    mut may_have_replied: bool,
) -> Result<()> {
    use ErrorKind::{ApprovalDenied, InvalidRequest, NotFound, PermissionDenied};
    const MAX_DELAY: Duration = Duration::from_secs(900);
    let mut delay = Duration::from_secs(60);
    loop {
        let Err(error) = reply_once(chat, mention, may_have_replied).await else { return Ok(()) };
        if error.is_setup_error() {
            return Err(error);
        }
        if matches!(error.kind(), ApprovalDenied | InvalidRequest | NotFound | PermissionDenied) {
            eprintln!("skipping a mention: {error}");
            return Ok(());
        }
        if error.kind() == ErrorKind::Incomplete && delay == MAX_DELAY {
            eprintln!("skipping a mention that may already have its reply: {error}");
            return Ok(());
        }

        may_have_replied |= error.may_have_been_applied();
        tokio::time::sleep(error.retry_after().unwrap_or(delay)).await;
        delay = MAX_DELAY.min(delay * 2);
    }
}

async fn reply_once(chat: &Client, mention: &ChatMessage, may_have_replied: bool) -> Result<()> {
    // The link distinguishes the replies in one thread.
    let text = format!("I am away today. Re: {}", mention.permalink().unwrap_or_default());
    let request = SendMessageRequest::reply_to(mention, text);

    if may_have_replied {
        let since = mention.create_time.unwrap_or_default().min(Timestamp::now());
        if chat.find_sent_message(&request, since).await?.is_some() {
            return Ok(());
        }
    }
    chat.ensure_message_sent(request).await?;
    Ok(())
}
