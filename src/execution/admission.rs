//! What a request needs before it is sent: an access token, the consent of the daily limits and
//! gates, a rate-limit slot, and time for its response.
//!
//! The slot comes last, because all users share the rate limiter's queue. A request that is slow or
//! rejected for one user's reasons never holds a position in it.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use tokio::time::{Instant, timeout_at};

use super::{ExecutionContext, Operation, deadline::Deadline};
use crate::{
    auth::{BearerToken, parse_quota_project},
    error::{Context, Result},
    model::User,
    rate_limit::{DailyPermit, RateLimiter, Slot},
    scope::READ_ONLY,
    tools::Effect,
};

const USER_PROJECT: HeaderName = HeaderName::from_static("x-goog-user-project");

/// An admitted request. It counts against every limit unless it is refunded.
pub(super) struct Admission {
    pub token: Arc<BearerToken>,
    slot: Slot,
    permits: Vec<DailyPermit>,
}

impl Admission {
    pub fn refund(mut self, rate_limiter: &RateLimiter) {
        rate_limiter.refund_slot(&self.slot);
        for permit in &mut self.permits {
            permit.is_sent = false;
        }
    }
}

/// Waits until a request may be sent, and returns the headers that authorise it.
pub(super) async fn admit_request(
    context: &ExecutionContext,
    operation: &Operation<'_>,
    deadline: &mut Deadline,
) -> Result<(Admission, HeaderMap)> {
    let ExecutionContext { shared, request_limits, .. } = context;
    let mut headers = HeaderMap::with_capacity(12);
    if let Some(project) = &shared.quota_project {
        headers.insert(USER_PROJECT, project.clone());
    } else if let Some(project) = context.get_credentials()?.get_quota_project() {
        headers.insert(USER_PROJECT, parse_quota_project(project)?);
    }
    request_limits.check_capacity()?;
    context.get_credentials()?.validate()?;
    let mut token = acquire_token(context, operation.get_scopes, deadline).await?;
    let mut was_usable = token.is_usable();

    let space = if operation.uses_space_quota { operation.conversation.as_ref() } else { None };
    let get_limits = || shared.pacing.get_limits(operation.quota, space);
    let latest_slot_time = (!deadline.is_answered).then(|| deadline.get_latest_send_time());
    let mut permits = Vec::new();
    if !request_limits.is_empty() {
        // A gate cannot refund its count, so it is not asked about a request that cannot be sent.
        shared.rate_limiter.check_capacity(&get_limits(), latest_slot_time)?;
        let acquire = Box::pin(request_limits.acquire(operation.method.get_label()));
        let result = timeout_at(deadline.get_latest_send_time(), acquire).await;
        permits = result.map_err(|_| deadline.build_timeout_error("waiting for a gate"))??;
    }

    loop {
        let queued_at = Instant::now();
        let slot = shared.rate_limiter.acquire(get_limits(), latest_slot_time).await?;
        if deadline.is_answered {
            deadline.expires_at += queued_at.elapsed();
        }
        if Instant::now() >= deadline.get_latest_send_time() {
            shared.rate_limiter.refund_slot(&slot);
            return Err(deadline.build_timeout_error("before the request was sent"));
        }
        if token.is_usable() || !was_usable {
            permits.iter_mut().for_each(DailyPermit::mark_sent);
            headers.insert(AUTHORIZATION, token.header.clone());
            return Ok((Admission { token, slot, permits }, headers));
        }
        // The token expired during the wait. Others use the slot while it is refreshed.
        shared.rate_limiter.refund_slot(&slot);
        token = acquire_token(context, operation.get_scopes, deadline).await?;
        was_usable = token.is_usable();
    }
}

/// The user that the token server names with an access token, which is fetched if none is cached.
pub(crate) async fn get_token_user(context: &ExecutionContext) -> Result<Option<User>> {
    let deadline = Deadline::start(&context.shared, Effect::Read);
    Ok(acquire_token(context, &Vec::new, &deadline).await?.user.clone())
}

async fn acquire_token(
    context: &ExecutionContext,
    get_call_scopes: &(dyn Fn() -> Vec<&'static str> + Sync),
    deadline: &Deadline,
) -> Result<Arc<BearerToken>> {
    let latest = deadline.get_latest_send_time();
    let client = &context.shared.token_client;
    // One token serves all reads, and each other scope gets its own.
    let get_scopes = || {
        let others = get_call_scopes().into_iter().filter(|it| !READ_ONLY.contains(it));
        READ_ONLY.into_iter().chain(others).collect()
    };
    let token = context.get_credentials()?.get_token(client, get_scopes, latest);
    let result = timeout_at(latest, token).await;
    let result = result.map_err(|_| deadline.build_timeout_error("acquiring an access token"))?;
    result.context("cannot get an access token")
}
