//! One request, before it is executed.

use futures_util::{TryFutureExt, future::BoxFuture};
use serde_json::value::to_raw_value;

use super::Client;
use crate::{
    approval::ApprovalAnswer,
    error::{Error, Result},
    execution::{Operation, execute, send_ledger::SendTracker},
    retry::RetryMode,
    tools::{Effect, SendMessageRequest, Tool, catalog, declaration::Declared},
    transport::{Method, Response, ResultFormat},
};

/// One request to one tool. Await it for the response.
///
/// For a paged tool, the response is one page. [`items`](Self::items) and [`pages`](Self::pages)
/// read every page, and [`watch`](Self::watch) waits for new messages.
///
/// Dropping the future stops the call, but a write that has been sent may still be applied.
///
/// # Errors
///
/// Any call can fail with these kinds, after the client has made the retries that are safe. Each
/// tool's method lists what that tool adds.
///
/// | Kind | When |
/// |---|---|
/// | [`ErrorKind::Config`](crate::ErrorKind::Config) | The credentials are missing or unusable, there is no Tokio runtime, the endpoint's path is wrong, or its certificate is not trusted |
/// | [`ErrorKind::InvalidRequest`](crate::ErrorKind::InvalidRequest) | The request breaks one of its tool's rules, which are checked before any I/O, or the server rejects it, or the account lacks the tool |
/// | [`ErrorKind::ReadOnly`](crate::ErrorKind::ReadOnly) | The call is a write, and the client is [read-only](Client::read_only) |
/// | [`ErrorKind::Unauthenticated`](crate::ErrorKind::Unauthenticated) | The server rejects the token, or the token server rejects the credentials |
/// | [`ErrorKind::PermissionDenied`](crate::ErrorKind::PermissionDenied) | The user, the granted scopes or the Cloud project does not allow the call |
/// | [`ErrorKind::ApprovalRequired`](crate::ErrorKind::ApprovalRequired) | The server asks for the user's [approval](crate::guide::approvals), and no approver answers |
/// | [`ErrorKind::ApprovalDenied`](crate::ErrorKind::ApprovalDenied) | The user or an administrator denies the call |
/// | [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) | The server cannot find what the request names |
/// | [`ErrorKind::RateLimited`](crate::ErrorKind::RateLimited) | A quota or a [daily limit](crate::DailyLimit) is exhausted, or pacing would delay the call past its deadline |
/// | [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable) | The server cannot be reached, fails, or truncates its response |
/// | [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) | The last attempt, or the entire call, times out |
/// | [`ErrorKind::Tool`](crate::ErrorKind::Tool) | The tool fails, and gives no status |
/// | [`ErrorKind::Protocol`](crate::ErrorKind::Protocol) | The response is not valid for this tool |
/// | [`ErrorKind::TooLarge`](crate::ErrorKind::TooLarge) | The response exceeds [`max_reply_bytes`](crate::ClientBuilder::max_reply_bytes) |
///
/// A [gate](Client::with_gate) or a custom token source can return an error of any kind.
#[derive(Clone, Debug)]
#[must_use = "a call does nothing until it is awaited or made into a stream"]
pub struct Call<T> {
    pub(crate) client: Client,
    pub(crate) request: T,
    pub(crate) answer: Option<ApprovalAnswer>,
    pub(crate) retry_mode: RetryMode,
    /// The server has accepted this query before, on an earlier page.
    pub(crate) is_known_query: bool,
}

impl<T: Tool> Call<T> {
    pub(super) fn new(client: Client, request: T) -> Self {
        let retry_mode = RetryMode::Budgeted;
        Self { client, request, answer: None, retry_mode, is_known_query: false }
    }

    /// The same call, with its request in another type.
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Call<U> {
        let Self { client, request, answer, retry_mode, is_known_query } = self;
        Call { client, request: convert(request), answer, retry_mode, is_known_query }
    }

    /// Gives the user's answer to the [`ApprovalRequest`](crate::ApprovalRequest) that ended an
    /// earlier call of this same request.
    ///
    /// A denial ends the call with [`ApprovalDenied`](crate::ErrorKind::ApprovalDenied), and sends
    /// nothing. An answer to any other request is rejected before any I/O. `None` is no answer, so
    /// the server asks again. Streams that choose their own arguments, such as a watch, cannot use an answer
    /// and need an approver.
    pub fn answer(self, answer: impl Into<Option<ApprovalAnswer>>) -> Self {
        Self { answer: answer.into(), ..self }
    }

    /// Adds the call's tool and conversation to an error that arose outside its request.
    pub(crate) fn label_error(&self, error: Error) -> Error {
        error.with_tool(self.request.name()).with_conversation_id(self.request.conversation())
    }

    pub(crate) fn execute(self) -> impl Future<Output = Result<Response<T::Response>>> {
        self.execute_with_tracker(None)
    }

    /// A send is recorded in the client's ledger, through `tracker` if there is one.
    pub(crate) async fn execute_with_tracker(
        self,
        tracker: Option<&mut SendTracker>,
    ) -> Result<Response<T::Response>> {
        let Self { client, request, answer, retry_mode, is_known_query } = self;
        let name = request.name();
        // For Chat's own tools, the crate's declaration overrides a user's `Tool`.
        let declaration = catalog::find(name);
        let effect = catalog::get_effect(name, &request).unwrap_or_else(|| request.effect());
        let encode_arguments = || {
            if effect != Effect::Read {
                client.check_writable()?;
            }
            request.validate()?;
            to_raw_value(&request).map_err(|_| Error::invalid("arguments", "cannot be serialised"))
        };
        let arguments = encode_arguments().map_err(|error| error.with_tool(name))?;
        let method = Method::CallTool { name, arguments: &arguments };

        let is_send = name == SendMessageRequest::TOOL.name;
        let mut own_tracker = is_send.then(|| SendTracker::new(&client.context.shared.send_ledger));
        let mut tracker = tracker.or(own_tracker.as_mut());
        let operation = Operation {
            method,
            effect,
            quota: declaration.map_or_else(|| request.quota(), |tool| tool.quota),
            conversation: request.conversation(),
            uses_space_quota: !declaration.is_some_and(|tool| tool.is_user_state_write()),
            get_scopes: &|| match request.scopes() {
                scopes if scopes.is_empty() => {
                    catalog::list_scopes(name, &method.parse_arguments())
                }
                scopes => scopes,
            },
            retry_mode,
            is_known_query,
            send_tracker: tracker.as_deref_mut(),
        };
        let format = ResultFormat::ToolResult { from_prose: T::from_prose };
        let check = |data: &mut _| {
            request.annotate(data);
            request.check(data)
        };
        let response = execute(&client.context, operation, answer, &format, check).await?;

        if let Some(tracker) = tracker
            && let Some(message_id) = T::get_posted_id(&response.data)
        {
            tracker.settle_attempt(message_id);
        }
        if let Some(user) = T::caller_in(&response.data) {
            // `set` fails only if the user is already known.
            client.context.get_credentials()?.get_user_cell().set(user.clone()).ok();
        }
        Ok(response)
    }
}

impl<T: Tool> IntoFuture for Call<T> {
    type Output = Result<T::Response>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.execute().map_ok(|response| response.data))
    }
}
