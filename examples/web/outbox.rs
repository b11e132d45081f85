//! Sends each submitted form once, and remembers the outcome for every later request.

use std::sync::Arc;

use chatmcp::{
    ApprovalAnswer, ApprovalRequest, ChatMessage, Client, Directory, Error, ErrorKind,
    SendMessageRequest, User,
};
use futures_util::future::{BoxFuture, FutureExt, Shared};

use crate::{
    common::find_thread,
    store::{Store, generate_key},
};

#[derive(Clone, Default, PartialEq, serde::Deserialize)]
pub struct Draft {
    pub to: String,
    pub text: String,
}

#[derive(Clone)]
pub enum Outcome {
    Sent,
    NotSent(Error),
    /// The recipient is not a space's name, and may be one of these users.
    Recipients(Vec<User>),
    Unknown,
    Question(Arc<Question>),
}

/// Google's request for approval of one send.
pub struct Question {
    /// The one-time token of its form.
    pub token: String,
    pub conversation_name: String,
    pub request: SendMessageRequest,
    pub approval: ApprovalRequest,
}

#[derive(Clone)]
struct Submission {
    token: String,
    draft: Draft,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

pub struct Outbox {
    chat: Client,
    directory: Directory,
    submissions: Store<Submission, 1000>,
}

impl Outbox {
    pub fn new(chat: Client, directory: Directory) -> Self {
        Self { chat, directory, submissions: Store::default() }
    }

    /// Returns the submission's key. A repeat of the same form sends nothing, and has the same key.
    pub fn submit_draft(&self, token: String, draft: Draft) -> String {
        let create = || {
            let job = send_draft(self.chat.clone(), self.directory.clone(), draft.clone());
            Submission { token: token.clone(), draft: draft.clone(), outcome: spawn_job(job) }
        };
        self.submissions.find_or_add(|it| it.token == token && it.draft == draft, create)
    }

    /// Only a question's first answer counts. Returns `None` if `key` is unknown.
    pub fn answer_question(&self, key: &str, token: &str, choice: &str) -> Option<()> {
        self.submissions.update(key, |submission| {
            if let Some(Outcome::Question(question)) = submission.outcome.peek().cloned()
                && question.token == token
                && let Some(answer) = question.approval.choice(choice)
            {
                let (name, request) =
                    (question.conversation_name.clone(), question.request.clone());
                submission.outcome =
                    spawn_job(send_request(self.chat.clone(), name, request, Some(answer)));
            }
        })
    }

    pub async fn wait_for_outcome(&self, key: &str) -> Option<(Draft, Outcome)> {
        let Submission { draft, outcome, .. } = self.submissions.get(key)?;
        Some((draft, outcome.await))
    }

    /// The unanswered questions, each with its submission's key.
    pub fn list_questions(&self) -> Vec<(String, Arc<Question>)> {
        let get_question =
            |(key, submission): (String, Submission)| match submission.outcome.now_or_never() {
                Some(Outcome::Question(question)) => Some((key, question)),
                _ => None,
            };
        self.submissions.list_entries().into_iter().filter_map(get_question).collect()
    }
}

/// A task, so that a send finishes even if the browser goes away.
fn spawn_job(
    job: impl Future<Output = Outcome> + Send + 'static,
) -> Shared<BoxFuture<'static, Outcome>> {
    tokio::spawn(job).map(|result| result.unwrap_or(Outcome::Unknown)).boxed().shared()
}

async fn send_draft(chat: Client, directory: Directory, draft: Draft) -> Outcome {
    let (conversation, thread) =
        match tokio::try_join!(directory.find(&draft.to), find_thread(&chat, &draft.to)) {
            Ok(target) => target,
            Err(error) => return suggest_recipients(&directory, &draft.to, error).await,
        };
    let mut request = SendMessageRequest::new(&conversation, draft.text);
    request.thread_id = thread;
    let name = match conversation.display_name.is_empty() {
        true => match directory.describe_conversation(&request.conversation_id).await {
            Ok(conversation) => conversation.display_name,
            Err(_) => request.conversation_id.to_string(),
        },
        false => conversation.display_name,
    };
    send_request(chat, name, request, None).await
}

/// Names are not unique, so a name never picks a user. `error` is that of the conversation's lookup.
async fn suggest_recipients(directory: &Directory, name: &str, error: Error) -> Outcome {
    if error.kind() != ErrorKind::NotFound || name.contains(['@', '/']) {
        return Outcome::NotSent(error);
    }
    let mut users = match directory.find_user(name).await {
        Ok(user) => vec![user],
        Err(_) if !error.candidates().is_empty() => Vec::new(),
        Err(user_error) => user_error.user_candidates().to_vec(),
    };
    users.retain(|user| !user.email.is_empty());
    if users.is_empty() { Outcome::NotSent(error) } else { Outcome::Recipients(users) }
}

async fn send_request(
    chat: Client,
    conversation_name: String,
    request: SendMessageRequest,
    answer: Option<ApprovalAnswer>,
) -> Outcome {
    let Err(error) = chat.send_message(request.clone()).answer(answer).ensure_sent().await else {
        return Outcome::Sent;
    };
    if let Some(approval) = error.approval_request().cloned() {
        let question = Question { token: generate_key(), conversation_name, request, approval };
        return Outcome::Question(Arc::new(question));
    }
    if error.may_have_been_applied() { Outcome::Unknown } else { Outcome::NotSent(error) }
}

impl Question {
    /// The message as it will read in Chat.
    pub fn format_text(&self) -> String {
        ChatMessage::new().plaintext_body(self.request.message_text.to_string()).text()
    }
}
