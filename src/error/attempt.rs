//! The ways in which one HTTP attempt can fail.

use std::{io, iter::successors, time::Duration};

use super::{
    Error, ServiceError, patterns::is_proxy_authentication_failure, redact::sanitize_line,
};

pub(super) const PROXY_CREDENTIALS_HINT: &str = "Check the user name and password in the proxy's URL \
    (HTTPS_PROXY). Basic authentication is supported, and NTLM and Kerberos are not.";

/// Why an attempt gave no result. It may hold private text, so it does not convert to [`Error`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum AttemptError {
    #[error("cannot connect: {}", describe_root_cause(.0))]
    Connect(reqwest::Error),
    /// The client rejected the handshake, for example because of an untrusted certificate.
    #[error("TLS handshake failed: {}", describe_root_cause(.0))]
    Tls(reqwest::Error),
    #[error("the proxy rejected its credentials, or requires some")]
    ProxyAuthentication(reqwest::Error),
    #[error("the connection failed before the response was complete: {}", describe_root_cause(.0))]
    Io(reqwest::Error),
    #[error("timed out after {0:.1?} waiting for the response (see attempt_timeout and deadline)")]
    Timeout(Duration),
    #[error("the response body is truncated")]
    TruncatedBody,
    #[error("the response body is not valid gzip: {0}")]
    InvalidGzip(io::Error),
    #[error("the response body exceeds max_reply_bytes = {limit}")]
    BodyTooLarge { limit: usize },
    #[error("the response has too many JSON values to decode within max_reply_bytes = {limit}")]
    TooManyValues { limit: usize },
    #[error("the response is an HTML web page, not JSON-RPC")]
    HtmlResponse,
    #[error("the result holds no JSON data")]
    MissingData,
    /// Holds the value, which `classify_error` redacts and appends.
    #[error("unknown resultType")]
    UnknownResultType(String),
    #[error("{0}")]
    Malformed(&'static str),
    /// `problem` never quotes a value.
    #[error("cannot decode {subject}: {problem}")]
    Decode { subject: String, problem: String },
    #[error("the service returned an error")]
    Service(Box<ServiceError>),
    /// The server reported success, and `Tool::check` rejected the response.
    #[error("the response failed its tool's check")]
    CheckFailed(Error),
}

impl AttemptError {
    /// Whether no connection was made, so that the request counts against no limit.
    pub fn is_unsent(&self) -> bool {
        matches!(self, Self::Connect(_) | Self::Tls(_) | Self::ProxyAuthentication(_))
    }

    pub(super) fn get_hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Connect(_) => "Check the network, the URL and any proxy (HTTPS_PROXY).",
            Self::Tls(_) => {
                "Check the URL and the clock. Trust a proxy's CA by naming its PEM file in \
                 SSL_CERT_FILE. A program can also use `ClientBuilder::root_certificate`."
            }
            Self::ProxyAuthentication(_) => PROXY_CREDENTIALS_HINT,
            Self::BodyTooLarge { .. } | Self::TooManyValues { .. } => {
                "Request smaller pages, or raise `ClientBuilder::max_reply_bytes`."
            }
            Self::HtmlResponse => "Check the URL, and whether a proxy or a sign-in page responds.",
            Self::MissingData => "`Client::call_tool` returns a result that is only text.",
            _ => return None,
        })
    }
}

impl From<ServiceError> for AttemptError {
    fn from(error: ServiceError) -> Self {
        Self::Service(Box::new(error))
    }
}

impl From<reqwest::Error> for AttemptError {
    fn from(error: reqwest::Error) -> Self {
        // The URL's query may hold a key.
        let error = error.without_url();
        if !error.is_connect() {
            return Self::Io(error);
        }
        if is_proxy_authentication_failure(&describe_root_cause(&error)) {
            return Self::ProxyAuthentication(error);
        }
        match find_root_cause(&error).downcast_ref() {
            // An alert can report a temporary fault of the server.
            None | Some(rustls::Error::AlertReceived(_)) => Self::Connect(error),
            Some(_) => Self::Tls(error),
        }
    }
}

type DynError = dyn std::error::Error + 'static;

fn find_root_cause(error: &DynError) -> &DynError {
    // `io::Error::source` skips the error that it wraps.
    let chain = successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    });
    chain.last().unwrap_or(error)
}

pub(crate) fn describe_root_cause(error: &DynError) -> String {
    sanitize_line(&find_root_cause(error).to_string())
}
