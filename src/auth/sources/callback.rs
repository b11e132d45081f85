//! A function of the program's that returns tokens.

use futures_util::FutureExt;

use crate::{
    auth::{AccessToken, Credentials, token_source::*},
    error::{BoxError, Error, ErrorKind, Result},
    runtime::run_callback,
};

struct Callback(Box<dyn Fn() -> TokenFuture<'static> + Send + Sync>);

impl Credentials {
    /// Your own source of tokens. It is called for the first token, and again when a token expires
    /// or is rejected.
    ///
    /// A failure is [`Unauthenticated`](crate::ErrorKind::Unauthenticated), with your error as its `source`. Return this
    /// crate's [`Error`] to choose the kind; [`Unavailable`](crate::ErrorKind::Unavailable) is retried.
    ///
    /// ```
    /// use std::time::Duration;
    /// use chatmcp::{AccessToken, Credentials};
    ///
    /// let credentials = Credentials::from_fn(|| async {
    ///     let token = std::fs::read_to_string("/run/secrets/chat-token")?;
    ///     Ok::<_, std::io::Error>(AccessToken::new(token).expires_in(Duration::from_secs(300)))
    /// });
    /// ```
    pub fn from_fn<F, E>(source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<AccessToken, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let callback = Callback(Box::new(move || {
            source().map(|result| result.map_err(|error| convert_error(error.into()))).boxed()
        }));
        Self::from_source(SourceKind::FixedScopes, "a custom token source", Ok(callback))
    }
}

impl TokenSource for Callback {
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(request.client.retry_with_timeout(true, || run_callback(&self.0)))
    }
}

/// The source's own message may hold a secret, so it is kept out of the error's message.
pub(super) fn convert_error(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => *error,
        Err(source) => Error::new(ErrorKind::Unauthenticated, "the token source failed")
            .with_hint("This error's `source()` is the token source's own.")
            .with_source(source),
    }
}
