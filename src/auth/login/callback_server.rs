//! The loopback page to which the browser is redirected after sign-in.

use std::{pin::pin, time::Duration};

use axum::{
    Router,
    http::{StatusCode, Uri, header::CONNECTION},
};
use futures_util::future::{Either, select};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot, watch},
    time::timeout,
};

use crate::{
    auth::PendingSignIn,
    error::{Error, ErrorKind, Result},
};

/// Serves `path` until it receives the callback of `pending`, and returns that request's query.
pub(super) async fn wait_for_callback(
    listener: TcpListener,
    path: String,
    pending: PendingSignIn,
    deadline: Duration,
) -> Result<String> {
    let (sender, mut callbacks) = mpsc::channel(1);
    let (error_sender, last_error) = watch::channel(None);
    let handle_request = move |uri: Uri| async move {
        let query = uri.query().unwrap_or_default();
        // Anything can reach a loopback port, so an unrelated request must not end the sign-in.
        let (status, text) = match pending.parse_callback(query) {
            _ if uri.path() != path => (StatusCode::NOT_FOUND, "Not found."),
            Err(error) => {
                error_sender.send_replace(Some(error));
                (StatusCode::BAD_REQUEST, "This is not the sign-in that the program started.")
            }
            Ok(_) => {
                sender.try_send(query.to_owned()).ok();
                (StatusCode::OK, "You can close this tab and go back to the program.")
            }
        };
        (status, [(CONNECTION, "close")], text)
    };

    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, Router::new().fallback(handle_request))
        .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
    let server = pin!(server.into_future());
    let callback = pin!(timeout(deadline, callbacks.recv()));
    if let Either::Left((Ok(Some(query)), server)) = select(callback, server).await {
        // Let the page reach the browser, but do not wait for its idle connections.
        drop(stop);
        timeout(Duration::from_millis(200), server).await.ok();
        return Ok(query);
    }
    let detail =
        last_error.borrow().as_ref().map(|error| format!("; a request was rejected ({error})"));
    let detail = detail.unwrap_or_default();
    let message = format!("timed out waiting for the sign-in (deadline = {deadline:?}){detail}");
    Err(Error::new(ErrorKind::Timeout, message)
        .with_hint("Start again, and open the new URL in a browser that can reach this machine."))
}
