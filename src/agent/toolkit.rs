//! [`Toolkit`]: its settings, and who may run which write.

use std::{collections::BTreeSet, fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;

use super::{
    budget::Budget,
    dispatch::PreparedCall,
    failure_text::describe_failure,
    output::{Output, PendingWrite},
    paging::PageCache,
    quoting::{format_label, truncate_text},
    request::build_rejection,
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    client::Client,
    error::{Error, ErrorKind, Result},
    execution::check_not_denied,
    lookup::Directory,
    model::{ConversationId, User},
    runtime,
    tools::{
        CreateConversationRequest, Effect, catalog,
        declaration::{Declaration, Declared},
        schema,
    },
};

const MIN_OUTPUT_BYTES: usize = 500;
const DEFAULT_MAX_REQUESTS: usize = 60;
const REQUESTS_PER_ALLOWED_CONVERSATION: usize = 3;
const DEFERRED_TEXT: &str = "[Not done yet: the user is asked to confirm it. Do not call this again, and do not say that it is done.]\n";

type Confirm = dyn Fn(PendingWrite) -> BoxFuture<'static, bool> + Send + Sync;

/// Describes Chat's tools to a language model, runs its calls, and writes the results as compact
/// text.
///
/// A toolkit acts as its client's user. It caches the names that it looks up, and the positions at
/// which its lists stopped. Clones are cheap and share those caches. The caches only save requests,
/// so any toolkit of the same user can continue a list.
///
/// ```
/// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
/// # let fake = chatmcp::testing::FakeChat::start();
/// # let (dana, omar) = (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
/// # let (ops, chat) = (fake.space("Ops", [&dana, &omar]), fake.client(&dana));
/// use chatmcp::{ErrorKind, agent::Toolkit, serde_json::json};
///
/// let kit = Toolkit::new(chat).allow(["send_message"])?.only_in([&ops]);
///
/// let output = kit.call("send_message", json!({"conversationId": "Ops", "messageText": "On it."})).await;
/// assert!(output.text.contains("[Sent to Ops (spaces/"));
///
/// let output = kit.call("list_messages", json!({"conversationId": "spaces/Other"})).await;
/// assert_eq!(output.error.unwrap().kind(), ErrorKind::PermissionDenied);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Toolkit {
    chat: Client,
    /// The cache of names, which also stores the `only_in` set.
    directory: Directory,
    pages: PageCache,
    max_output_bytes: usize,
    max_requests_per_call: Option<usize>,
    zone: TimeZone,
    allowed_writes: BTreeSet<&'static str>,
    confirm: Option<Arc<Confirm>>,
    defers_writes: bool,
}

/// A tool, as a model's API wants it described. It serialises as OpenAI's `function` object.
///
/// | API | Entry |
/// |---|---|
/// | OpenAI Chat Completions | `{"type": "function", "function": definition}` |
/// | OpenAI Responses | The four fields, and `"type": "function"` |
/// | Anthropic | `name`, `description`, and `parameters` as `input_schema` |
/// | Gemini | In `functionDeclarations`: `name`, `description`, and `parameters` as `parametersJsonSchema` |
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// Google's name for the tool.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// The tool's arguments, as JSON Schema 2020-12 with no `$ref`, `oneOf` or `allOf`.
    pub parameters: Value,
    /// Always `false`. In OpenAI's strict mode a model fills in every argument, also those that
    /// exclude one another.
    pub strict: bool,
}

impl Toolkit {
    /// Offers the five tools that read, and none that writes.
    pub fn new(chat: Client) -> Self {
        Self {
            directory: chat.directory(),
            chat,
            pages: PageCache::new(),
            max_output_bytes: 16_000,
            max_requests_per_call: None,
            zone: TimeZone::UTC,
            allowed_writes: BTreeSet::new(),
            confirm: None,
            defers_writes: false,
        }
    }

    /// Also offers and runs these tools that write, such as `send_message` or `add_reaction`.
    ///
    /// # Errors
    ///
    /// A name that is not one of Chat's tools is [`Config`](crate::ErrorKind::Config).
    pub fn allow(mut self, tools: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        for name in tools {
            self.allowed_writes.insert(catalog::get_declaration(name.as_ref())?.name);
        }
        Ok(self)
    }

    /// Restricts the model to these conversations. No other conversation is written to or affects
    /// an output, and `create_conversation` is rejected.
    ///
    /// A search then takes a request for each of them. If it is called twice, only conversations in
    /// both sets are allowed.
    ///
    /// With several conversations, hits come newest first. Users are found only among those
    /// conversations' members and senders, and the current user only from the credentials or from messages in
    /// five of them. A forward is shown without its source.
    #[must_use]
    pub fn only_in(mut self, conversations: impl IntoIterator<Item: Into<ConversationId>>) -> Self {
        let conversations = conversations.into_iter().map(Into::into);
        self.directory = self.directory.restrict_to(conversations);
        self
    }

    /// Adds your own directory of people to those whom the model can name. See
    /// [`Directory::user_source`](crate::Directory::user_source).
    #[must_use]
    pub fn user_source<F>(mut self, source: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<User>>> + Send + 'static,
    {
        self.directory = self.directory.user_source(source);
        self
    }

    /// The most bytes in an output's text. The default is 16,000, and less than 500 counts as 500.
    #[must_use]
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.max_output_bytes = bytes.max(MIN_OUTPUT_BYTES);
        self
    }

    /// The most requests that one call makes, lookups and retries included. The default is 60, and 3
    /// more for each conversation of [`only_in`](Self::only_in). Less than 1 counts as 1.
    ///
    /// A call that reaches the limit tells the model so, and how to narrow it. The limit never
    /// interrupts a write: its retries and approvals do not count, and nor do the requests that keep
    /// later messages unread after `mark_as_read`.
    #[must_use]
    pub fn max_requests_per_call(self, request_count: usize) -> Self {
        Self { max_requests_per_call: Some(request_count.max(1)), ..self }
    }

    /// The zone in which times are shown, and in which a day or a time with no offset is read. The
    /// default is UTC.
    #[must_use]
    pub fn time_zone(mut self, zone: TimeZone) -> Self {
        self.zone = zone;
        self
    }

    /// Asks `confirm` before each write, which runs only if `confirm` returns `true`.
    ///
    /// Google is reported to ask before a send, but it may not before muting or marking. A call
    /// that is repeated with the user's answer is not confirmed again.
    #[must_use]
    pub fn confirm_writes<F>(
        self,
        confirm: impl Fn(PendingWrite) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { confirm: Some(Arc::new(move |write| confirm(write).boxed())), ..self }
    }

    /// Returns each write as [`Output::pending_write`], and does not execute it. It is for a web
    /// app, which cannot wait in a [`confirm_writes`](Self::confirm_writes) hook, and it replaces
    /// that hook.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{agent::Toolkit, serde_json::{self, json}};
    ///
    /// let kit = Toolkit::new(chat).allow(["send_message"])?.defer_writes();
    /// let output = kit.call("send_message", json!({"conversationId": "Release", "messageText": "Hi"})).await;
    /// let stored = serde_json::to_string(&output.pending_write.unwrap())?;
    ///
    /// // Later, in any process, once the user has agreed to its description.
    /// let output = kit.execute_write(serde_json::from_str(&stored)?).await;
    /// assert!(output.text.contains("[Sent to Release"));
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn defer_writes(self) -> Self {
        Self { defers_writes: true, ..self }
    }

    /// The tools to give the model. It uses no network.
    pub fn tools(&self) -> Vec<ToolDefinition> {
        let define = |tool: &Declaration| ToolDefinition {
            name: tool.name.to_owned(),
            description: tool.about.to_owned(),
            parameters: schema::build_object_schema(tool.arguments, true),
            strict: false,
        };
        self.list_offered_tools().map(define).collect()
    }

    /// Runs a model's call. A failure is an output too, with text that tells the model what to do.
    pub async fn call(&self, tool: &str, arguments: Value) -> Output {
        self.call_with_answer(tool, arguments, None).await
    }

    /// Repeats a call that ended in [`ApprovalRequired`](crate::ErrorKind::ApprovalRequired), with
    /// the user's answer to the question in its output's `error`.
    ///
    /// If a policy asks for approval of reads, one of several requests needs an approver instead.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # fake.require_approval("send_message");
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{agent::Toolkit, serde_json::json};
    ///
    /// let kit = Toolkit::new(chat).allow(["send_message"])?;
    /// let arguments = json!({"conversationId": "Release", "messageText": "Approved."});
    /// let error = kit.call("send_message", arguments.clone()).await.error.unwrap();
    ///
    /// let answer = error.approval_request().unwrap().choice("ALLOW_ONCE"); // As the user chose.
    /// assert!(kit.call_with_answer("send_message", arguments, answer).await.error.is_none());
    /// # Ok(()) }
    /// ```
    pub async fn call_with_answer(
        &self,
        tool: &str,
        arguments: Value,
        answer: impl Into<Option<ApprovalAnswer>>,
    ) -> Output {
        // Boxed, because the future is large and callers hold it in theirs.
        let result = self.run_call(tool, &arguments, answer.into()).boxed().await;
        self.build_output(tool, result)
    }

    /// Executes exactly this write, if this toolkit's [`allow`](Self::allow) and
    /// [`only_in`](Self::only_in) permit it, and if this toolkit's user is the write's
    /// [`user`](PendingWrite::user). It resolves no name again, and asks no hook.
    ///
    /// Each call executes it again. So remove a stored write before you pass it here.
    pub async fn execute_write(&self, write: PendingWrite) -> Output {
        self.execute_write_with_answer(write, None).await
    }

    /// Repeats an [`execute_write`](Self::execute_write) that ended in
    /// [`ApprovalRequired`](crate::ErrorKind::ApprovalRequired), with the user's answer.
    pub async fn execute_write_with_answer(
        &self,
        write: PendingWrite,
        answer: impl Into<Option<ApprovalAnswer>>,
    ) -> Output {
        let result = self.run_pending_write(&write, answer.into()).boxed().await;
        self.build_output(&write.tool, result)
    }

    /// With `is_fresh`, the call uses no cached lookup.
    fn build_view(&self, tool: &Declaration, is_fresh: bool) -> View {
        let allowed = self.directory.get_allowed();
        let default_max_requests = DEFAULT_MAX_REQUESTS
            + REQUESTS_PER_ALLOWED_CONVERSATION * allowed.map_or(0, BTreeSet::len);
        let budget = Budget::new(
            self.max_requests_per_call.unwrap_or(default_max_requests),
            usize::from(tool.effect != Effect::Read),
        );
        let chat = budget.limit_client(&self.chat);
        View {
            directory: self.directory.with_client(chat.clone(), is_fresh),
            chat,
            unlimited_chat: self.chat.clone(),
            budget,
            user_scope: allowed.cloned(),
            notes: Vec::new(),
            pages: self.pages.clone(),
            max_output_bytes: self.max_output_bytes,
            zone: self.zone.clone(),
        }
    }

    async fn run_call(
        &self,
        name: &str,
        arguments: &Value,
        answer: Option<ApprovalAnswer>,
    ) -> Result<Output> {
        let tool = self.get_offered_tool(name)?;
        check_not_denied(answer.as_ref())?;
        // An answer is valid only for the exact request that asked, which was resolved and confirmed
        // before that. An answer for another tool is for a lookup.
        let own_answer = answer.clone().filter(|answer| answer.tool == tool.name);
        let is_new_write = tool.effect != Effect::Read && own_answer.is_none();

        let mut view = self.build_view(tool, is_new_write);
        let mut call = PreparedCall::prepare(&mut view, tool, arguments, answer.as_ref()).await?;
        if is_new_write && (self.defers_writes || self.confirm.is_some()) {
            let write = call.describe(&view, tool).await?;
            let Some(confirm) = self.confirm.as_ref().filter(|_| !self.defers_writes) else {
                let text = view.fetch_header().await + DEFERRED_TEXT;
                return Ok(Output { text, pending_write: Some(write), ..Output::default() });
            };
            let is_confirmed = runtime::run_callback(|| confirm(write)).await;
            if !is_confirmed {
                return Err(Error::new(ErrorKind::ApprovalDenied, "the write was not confirmed"));
            }
        }
        call.execute(&view, own_answer).await
    }

    async fn run_pending_write(
        &self,
        write: &PendingWrite,
        answer: Option<ApprovalAnswer>,
    ) -> Result<Output> {
        let tool = self.get_offered_tool(&write.tool)?;
        check_not_denied(answer.as_ref())?;
        let mut view = self.build_view(tool, true);
        let call = PreparedCall::restore(&mut view, tool, write).await?;
        call.execute(&view, answer).await
    }

    fn build_output(&self, tool: &str, result: Result<Output>) -> Output {
        let mut output = result.unwrap_or_else(|error| Output {
            text: describe_failure(tool, &error, &self.zone),
            error: Some(error),
            ..Output::default()
        });
        output.text = truncate_text(output.text, self.max_output_bytes);
        output
    }

    fn list_offered_tools(&self) -> impl Iterator<Item = &'static Declaration> {
        catalog::TOOLS.iter().filter(|tool| self.check_offered(tool).is_ok())
    }

    fn get_offered_tool(&self, name: &str) -> Result<&'static Declaration> {
        let Some(tool) = catalog::find(name) else {
            let names = Vec::from_iter(self.list_offered_tools().map(|tool| tool.name)).join(", ");
            let problem = format!("there is no `{}`; use one of {names}", format_label(name));
            return Err(Error::invalid("tool", problem));
        };
        self.check_offered(tool)?;
        if tool.effect != Effect::Read {
            // Nobody should be asked to confirm a write that the client will reject.
            self.chat.check_writable()?;
        }
        Ok(tool)
    }

    fn check_offered(&self, tool: &Declaration) -> Result<()> {
        if tool.effect != Effect::Read && !self.allowed_writes.contains(tool.name) {
            return Err(Error::new(ErrorKind::ReadOnly, "this toolkit does not allow this write")
                .with_tool(tool.name)
                .with_hint("Name it in `Toolkit::allow`."));
        }
        if tool.name == CreateConversationRequest::TOOL.name
            && self.directory.get_allowed().is_some()
        {
            let message = "only some conversations are open to you, so you cannot create one";
            return Err(build_rejection(message));
        }
        Ok(())
    }
}

impl fmt::Debug for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolkit")
            .field("allowed_writes", &self.allowed_writes)
            .field("only_in", &self.directory.get_allowed())
            .field("max_output_bytes", &self.max_output_bytes)
            .field("max_requests_per_call", &self.max_requests_per_call)
            .field("defers_writes", &self.defers_writes)
            .finish_non_exhaustive()
    }
}
