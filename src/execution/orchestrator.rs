//! The loops behind every call: approval rounds, and retries within each round.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, field};

use super::{
    ExecutionContext, Operation,
    admission::admit_request,
    deadline::Deadline,
    elicitation::{self, check_not_denied},
    send_ledger::SendAttempt,
};
use crate::{
    approval::ApprovalAnswer,
    auth::BearerToken,
    error::{hints::add_hint, service::BodyFormat, *},
    retry::{Retry, RetryDecision, RetryMode, RetryState, decide_retry},
    tools::{Effect, catalog},
    transport::{Continuation, Outcome, ProtocolVersion, Request, Response, ResultFormat},
};

/// Runs one call.
struct Orchestrator<'a, R> {
    context: &'a ExecutionContext,
    operation: Operation<'a>,
    format: &'a ResultFormat<R>,
    deadline: Deadline,
    version: ProtocolVersion,
    state: CallState,
}

/// What a call's attempts and approval rounds have established.
#[derive(Default)]
struct CallState {
    continuation: Option<Continuation>,
    has_changed_version: bool,
    has_refreshed_token: bool,
    may_have_run: bool,
    /// The last attempt's token and the approval texts so far, for redaction.
    token: Option<Arc<BearerToken>>,
    approval_texts: Vec<String>,
    attempt_count: u32,
    /// The HTTP status of the last attempt, if it had one.
    status: Option<u16>,
}

/// Runs `operation` to its response or its error. `check` can reject a decoded response.
pub(crate) async fn execute<R: DeserializeOwned>(
    context: &ExecutionContext,
    operation: Operation<'_>,
    answer: Option<ApprovalAnswer>,
    format: &ResultFormat<R>,
    check: impl FnOnce(&mut R) -> Result<()>,
) -> Result<Response<R>> {
    let span = tracing::info_span!(
        target: "chatmcp",
        "call",
        tool = %operation.method.get_label().escape_debug(),
        attempts = field::Empty,
        status = field::Empty,
        error = field::Empty,
        elapsed_ms = field::Empty,
    );
    let started_at = Instant::now();
    let deadline = Deadline::start(&context.shared, operation.effect);
    let version = context.shared.negotiator.select_version();
    let state = CallState::default();
    let mut call = Orchestrator { context, operation, format, deadline, version, state };

    let result = call.run_approval_rounds(answer).instrument(span.clone()).await;
    let result = result.and_then(|mut response| match check(&mut response.data) {
        Ok(()) => Ok(response),
        Err(error) => Err(call.record_attempt_error(AttemptError::CheckFailed(error)).into()),
    });
    let result = result.map_err(|error| call.build_error(error));

    if !span.is_disabled() {
        let error_kind = result.as_ref().err().map(|error| field::display(error.kind()));
        span.record("attempts", call.state.attempt_count).record("status", call.state.status);
        span.record("elapsed_ms", started_at.elapsed().as_millis()).record("error", error_kind);
    }
    result
}

impl<R: DeserializeOwned> Orchestrator<'_, R> {
    /// Repeats the call until the server stops asking for input.
    async fn run_approval_rounds(&mut self, answer: Option<ApprovalAnswer>) -> Result<Response<R>> {
        if let Some(answer) = answer {
            self.apply_answer(&answer)?;
        }
        let max_rounds = self.context.shared.approval_rounds;
        for round in 0..=max_rounds {
            let Response { data, status, timing } = self.send_with_retries().await?;
            match data {
                Outcome::Complete(data) => return Ok(Response { data, status, timing }),
                _ if round == max_rounds => break,
                // Boxed to keep this rare path out of every call's future.
                Outcome::InputRequired { requests, state } => {
                    Box::pin(self.provide_input(requests, state)).await?
                }
            }
        }
        Err(Error::protocol(format!("input is still required (approval_rounds = {max_rounds})")))
    }

    async fn provide_input(
        &mut self,
        requests: Option<Value>,
        state: Option<String>,
    ) -> Result<()> {
        if self.version != ProtocolVersion::CURRENT {
            let message = format!("MCP {} cannot carry an approval", self.version.as_str());
            return Err(Error::new(ErrorKind::ApprovalRequired, message));
        }
        let host = self.context.shared.transport.endpoint.host_str().unwrap_or_default();
        let request = elicitation::parse_request(requests, &state, host, self.operation.method)?;
        self.state.continuation = Some(Continuation { request_state: state, ..Default::default() });
        let Some(request) = request else { return Ok(()) };
        self.state.approval_texts.push(request.message.clone());
        if let Some(approver) = &self.context.approver
            && let Some(answer) = approver.request_approval(request.clone()).await
            && answer.binding == request.binding
        {
            return self.apply_answer(&answer);
        }
        Err(elicitation::build_approval_required_error(request))
    }

    fn apply_answer(&mut self, answer: &ApprovalAnswer) -> Result<()> {
        check_not_denied(Some(answer))?;
        if self.context.shared.negotiator.is_legacy_only {
            return Err(Error::config("the plain protocol cannot answer approvals"));
        }
        self.state.continuation = Some(elicitation::encode_answer(answer, self.operation.method)?);
        self.version = ProtocolVersion::CURRENT;
        // The deadline and the retry budget must not discard an answer that a user has just given.
        self.deadline.restart_after_answer();
        self.operation.retry_mode = RetryMode::IgnoreBudget;
        Ok(())
    }

    /// Sends one request, and retries it while that is safe and useful.
    async fn send_with_retries(&mut self) -> Result<Response<Outcome<R>>> {
        let shared = &*self.context.shared;
        let credentials = self.context.get_credentials()?;
        // Quota errors may be specific to one user, so they never use the budget that all share.
        let mut outage_budget = (&shared.outage_retry_budget, 0);
        let mut quota_budget = (credentials.get_quota_retry_budget(), 0);
        let mut retry_count = 0;
        let earlier_attempt_count = self.state.attempt_count;

        loop {
            let is_retry = self.state.attempt_count > earlier_attempt_count;
            let classified = match self.try_attempt(is_retry).await? {
                Ok(response) => {
                    for (budget, permit_count) in [outage_budget, quota_budget] {
                        budget.record_success(permit_count);
                    }
                    return Ok(response);
                }
                Err(classified) => classified,
            };

            let is_disabled = self.operation.retry_mode == RetryMode::Disabled;
            let fallback = shared.negotiator.select_fallback(self.version, &classified);
            let retry_state = RetryState {
                retry: if is_disabled { Retry::off() } else { shared.retry },
                retry_count,
                can_refresh: credentials.can_refresh() && !self.state.has_refreshed_token,
                fallback_version: if self.state.has_changed_version { None } else { fallback },
                is_continuation: self.state.continuation.is_some(),
                remaining_time: self.deadline.get_latest_send_time() - Instant::now(),
                jitter: fastrand::f64(),
            };
            let is_service_error = classified.service_error.is_some();
            let error = Error::from(classified).with_endpoint_origin(is_service_error);

            match decide_retry(self.operation.effect, &error, retry_state) {
                RetryDecision::Fail => return Err(error),
                RetryDecision::RefreshToken => self.state.has_refreshed_token = true,
                RetryDecision::ChangeVersion(version) => {
                    self.version = version;
                    self.state.has_changed_version = true;
                }
                RetryDecision::RetryAfter(delay) => {
                    let (budget, permit_count) = match error.kind() {
                        ErrorKind::RateLimited => &mut quota_budget,
                        _ => &mut outage_budget,
                    };
                    if budget.try_acquire(shared.retry.budget) {
                        *permit_count += 1;
                    } else if self.operation.retry_mode != RetryMode::IgnoreBudget {
                        return Err(error);
                    }
                    retry_count += 1;
                    tracing::debug!(target: "chatmcp", kind = %error.kind(), status = error.status(), wait = ?delay, "retrying");
                    if !delay.is_zero() {
                        sleep(delay).await;
                    }
                }
            }
        }
    }

    /// Admits and sends one request. The outer error is from admission, and is not retried.
    async fn try_attempt(
        &mut self,
        is_retry: bool,
    ) -> Result<Result<Response<Outcome<R>>, ClassifiedError>> {
        let Self { context, operation, format, deadline, version, state } = self;
        let shared = &*context.shared;
        state.status = None;
        let client = shared.pools.get_client(&shared.transport.endpoint)?;
        let (admission, headers) = admit_request(context, operation, deadline).await?;
        state.token = Some(Arc::clone(&admission.token));
        state.attempt_count += 1;
        let continuation = state.continuation.as_ref();
        let request = Request { method: operation.method, continuation, version: *version };
        let timeout_at = deadline.expires_at.min(Instant::now() + shared.attempt_timeout);
        if let Some(tracker) = &mut operation.send_tracker {
            tracker.begin_attempt(SendAttempt {
                credentials: context.get_credentials()?.clone(),
                conversation: operation.conversation.clone(),
                arguments: operation.method.parse_arguments(),
                started_at: Instant::now(),
                ended_at: None,
                has_owner: false,
            });
        }

        let mut guard = context.observers.start_attempt(operation.method.get_label(), is_retry);
        let on_status = |status| guard.iter_mut().for_each(|guard| guard.set_status(status));
        let result = match shared
            .transport
            .send(&client, request, headers, format, timeout_at, on_status)
            .await
        {
            Ok(response) => {
                state.status = Some(response.status);
                shared.negotiator.confirm_version(*version);
                Ok(response)
            }
            Err(attempt_error) => {
                if attempt_error.is_unsent() {
                    admission.refund(&shared.rate_limiter);
                }
                Err(self.record_attempt_error(attempt_error))
            }
        };

        let is_complete = matches!(result, Ok(Response { data: Outcome::Complete(_), .. }));
        if let Some(tracker) = &mut self.operation.send_tracker
            && !is_complete
            && !self.state.may_have_run
        {
            tracker.discard_attempt();
        }
        if let Some(guard) = guard {
            let error_kind = result.as_ref().err().map(|error| error.kind());
            guard.finish(error_kind, result.is_ok() && !is_complete);
        }
        Ok(result)
    }

    /// Classifies and redacts an attempt's error, and records what it shows.
    fn record_attempt_error(&mut self, attempt_error: AttemptError) -> ClassifiedError {
        let Self { context, state, .. } = self;
        let private_values = self.operation.list_private_values();
        let texts = private_values.iter().chain(&state.approval_texts).map(String::as_str);
        let token = state.token.as_deref().map(BearerToken::expose_secret);
        let error = classify_error(attempt_error, &texts.chain(token).collect());

        if let Some(ServiceError { body_format, http_status, .. }) = error.service_error {
            state.status = error.status();
            if body_format == BodyFormat::ToolResult && http_status.is_none() {
                // The server dispatched to the tool, so it accepted the version.
                context.shared.negotiator.confirm_version(self.version);
            }
        }
        if error.kind() == ErrorKind::Unauthenticated
            && let (Some(credentials), Some(token)) = (&context.credentials, &state.token)
        {
            credentials.invalidate_token(token);
        }

        state.may_have_run |= error.execution_status() == ExecutionStatus::Unknown;
        if error.execution_status() == ExecutionStatus::Failed {
            let method = self.operation.method;
            state.may_have_run |= catalog::may_be_partly_applied(
                method.get_label(),
                &method.parse_arguments(),
                &error,
            );
        }
        error
    }

    /// Adds the call's context to its last error: the tool, hint, conversation and write outcome.
    fn build_error(&self, error: Error) -> Error {
        let Operation { method, effect, get_scopes, ref conversation, .. } = self.operation;
        let has_token = !method.parse_arguments()["pageToken"].is_null();
        let is_bad_argument = error.is_from_endpoint() && error.kind() == ErrorKind::InvalidRequest;
        let cause = match error.cause() {
            Some(Cause::PageToken) if !has_token => None,
            None if has_token && is_bad_argument && self.operation.is_known_query => {
                Some(Cause::PageToken)
            }
            cause => cause,
        };
        let error = error
            .with_cause(cause)
            .with_tool(method.get_label())
            .with_conversation_id(conversation.as_ref())
            .with_may_have_been_applied(self.state.may_have_run && effect != Effect::Read);

        let is_outcome_unknown = self.state.may_have_run && effect == Effect::Write;
        let is_v1self = self.context.shared.transport.endpoint.path().ends_with("/v1self");
        add_hint(error, &get_scopes(), is_outcome_unknown, is_v1self)
    }
}
