//! The client of the current sign-in, and its toolkits.

use std::sync::{
    Arc, Mutex, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use chatmcp::{
    ApprovalRequest, Attempt, Client, ConversationId,
    agent::{Output, Toolkit},
    jiff::tz::TimeZone,
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    Args,
    question::{Question, QuestionSender, Subject},
    tools::Catalog,
};
use crate::connection::Connection;

/// What lasts for as long as one sign-in does.
pub struct Session {
    chat: Client,
    args: Arc<Args>,
    catalog: Arc<Catalog>,
    /// The conversations of `--only-in`, once a call has looked them up.
    allowed_conversations: OnceLock<Vec<ConversationId>>,
    idle_workers: Mutex<Vec<(Worker, Monitor)>>,
}

/// Runs one call at a time. A toolkit has one approver and one observer, so each concurrent call
/// needs its own toolkit for its questions to reach the right request.
pub struct Worker {
    chat: Client,
    /// Built by the first call, and kept for its cache of names.
    kit: Option<Toolkit>,
    questions: QuestionSender,
}

/// What a [`Worker`] reports while it runs a call.
pub struct Monitor {
    pub questions: mpsc::UnboundedReceiver<Question>,
    has_sent_write: Arc<AtomicBool>,
}

/// The conversation of an `--only-in` flag could not be looked up.
pub struct LookupError {
    pub name: String,
    pub error: chatmcp::Error,
}

/// Keeps the session of the latest sign-in.
pub struct SessionCache {
    pub args: Arc<Args>,
    pub catalog: Arc<Catalog>,
    connection: Connection,
    current: Mutex<Option<Arc<Session>>>,
}

impl SessionCache {
    pub fn new(args: Args, catalog: Catalog, connection: Connection) -> Self {
        Self { args: args.into(), catalog: catalog.into(), connection, current: Mutex::default() }
    }

    /// Reads the credentials again, and starts a new session if they have changed.
    pub fn get_session(&self) -> chatmcp::Result<Arc<Session>> {
        // The client's deadline comes first, because its error is more specific than `--timeout`.
        let deadline = self.args.timeout * 4 / 5;
        let chat = self.connection.create_builder()?.deadline(deadline).build()?;

        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |session: &&Arc<Session>| {
            let credentials = session.chat.credentials().zip(chat.credentials());
            self.args.demo || credentials.is_some_and(|(old, new)| old.has_same_source(new))
        };
        if let Some(session) = current.as_ref().filter(is_current) {
            return Ok(Arc::clone(session));
        }

        let session = Arc::new(Session {
            chat,
            args: Arc::clone(&self.args),
            catalog: Arc::clone(&self.catalog),
            allowed_conversations: OnceLock::new(),
            idle_workers: Mutex::default(),
        });
        *current = Some(Arc::clone(&session));
        Ok(session)
    }
}

impl Session {
    pub fn acquire_worker(&self) -> (Worker, Monitor) {
        let idle = self.idle_workers.lock().unwrap_or_else(PoisonError::into_inner).pop();
        idle.unwrap_or_else(|| self.create_worker())
    }

    pub fn release_worker(&self, worker: Worker, monitor: Monitor) {
        monitor.has_sent_write.store(false, Ordering::SeqCst);
        self.idle_workers.lock().unwrap_or_else(PoisonError::into_inner).push((worker, monitor));
    }

    fn create_worker(&self) -> (Worker, Monitor) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let questions = QuestionSender(sender);
        let approver_questions = questions.clone();
        let chat = self.chat.with_approver(move |request: ApprovalRequest| {
            let questions = approver_questions.clone();
            async move {
                let value = questions.ask_user(Subject::Approval(request.clone().into())).await?;
                request.choice(&value)
            }
        });

        let has_sent_write = Arc::new(AtomicBool::new(false));
        let (flag, catalog) = (Arc::clone(&has_sent_write), Arc::clone(&self.catalog));
        let chat = chat.with_observer(move |attempt: &Attempt| {
            if catalog.is_write(&attempt.tool) && !attempt.is_rejected() {
                flag.store(true, Ordering::SeqCst);
            }
        });
        (Worker { chat, kit: None, questions }, Monitor { questions: receiver, has_sent_write })
    }

    async fn build_toolkit(&self, chat: &Client) -> Result<Toolkit, LookupError> {
        let mut kit = Toolkit::new(chat.clone()).time_zone(TimeZone::system());
        if !self.args.no_confirm {
            kit = kit.defer_writes();
        }
        if !self.args.only_in.is_empty() {
            kit = kit.only_in(self.find_allowed_conversations(chat).await?);
        }
        Ok(kit.allow(&self.args.allow).expect("Catalog::new has validated --allow"))
    }

    async fn find_allowed_conversations(
        &self,
        chat: &Client,
    ) -> Result<Vec<ConversationId>, LookupError> {
        if let Some(ids) = self.allowed_conversations.get() {
            return Ok(ids.clone());
        }

        let mut ids = Vec::new();
        for name in &self.args.only_in {
            let result = chat.find_conversation(name).await;
            ids.push(result.map_err(|error| LookupError { name: name.clone(), error })?.into());
        }
        Ok(self.allowed_conversations.get_or_init(|| ids).clone())
    }
}

impl Worker {
    /// A write that the user does not confirm stays in the output's `pending_write`.
    pub async fn run_tool(
        &mut self,
        session: &Session,
        tool: &str,
        arguments: Value,
    ) -> Result<Output, LookupError> {
        let kit = match &self.kit {
            Some(kit) => kit,
            None => self.kit.insert(session.build_toolkit(&self.chat).await?),
        };

        let output = kit.call(tool, arguments).await;
        let Some(write) = &output.pending_write else { return Ok(output) };
        let is_confirmed = self.questions.confirm_write(&write.description).await;
        Ok(if is_confirmed { kit.execute_write(write.clone()).await } else { output })
    }
}

impl Monitor {
    /// Whether a write was sent that the server may have executed.
    pub fn has_sent_write(&self) -> bool {
        self.has_sent_write.load(Ordering::SeqCst)
    }
}
