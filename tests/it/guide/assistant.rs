use std::time::Duration;

use chatmcp::{agent::*, serde_json::Value, *};

pub type Pending = (PendingWrite, Option<ApprovalRequest>);

/// One user's handle on a shared database. Each method is atomic.
pub trait Store: Clone + Send + Sync + 'static {
    /// Increments and returns today's count for all users.
    fn count_request(self) -> impl Future<Output = u32> + Send;
    /// Stores a write under a new id, for the user's page to show.
    async fn insert(&self, pending: Pending);
    async fn remove(&self, id: u64) -> Option<Pending>;
}

pub fn build_toolkit(base: &Client, user: Credentials, store: impl Store) -> Result<Toolkit> {
    let chat = base.with_credentials(user).with_gate(move |_tool| {
        let count = store.clone().count_request();
        let error = Error::daily_limit(Duration::from_secs(900));
        async { if count.await <= 4_000 { Ok(()) } else { Err(error) } }
    });
    Ok(Toolkit::new(chat).allow(["send_message"])?.defer_writes())
}

pub async fn run_call(kit: &Toolkit, store: &impl Store, tool: &str, arguments: Value) -> String {
    let output = kit.call(tool, arguments).await;
    if let Some(write) = output.pending_write {
        store.insert((write, None)).await;
    }
    output.text
}

/// `choice` is the user's: `CONFIRM`, or one that the stored question offers. Any other choice
/// discards the write. That returns `None`, as does a form that was already submitted.
pub async fn run_write(kit: &Toolkit, store: &impl Store, id: u64, choice: &str) -> Option<Output> {
    let (write, question) = store.remove(id).await?;
    let answer = match question {
        Some(question) => Some(question.choice(choice)?),
        None if choice == "CONFIRM" => None,
        None => return None,
    };

    let output = kit.execute_write_with_answer(write.clone(), answer).await;
    if let Some(error) = &output.error
        && !error.may_have_been_applied()
        && (error.is_transient() || error.approval_request().is_some())
    {
        store.insert((write, error.approval_request().cloned())).await;
    }
    Some(output)
}
