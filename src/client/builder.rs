//! A client's settings.

use std::{fmt, sync::Arc, time::Duration};

use url::Url;

use super::Client;
use crate::{
    approval::{ApprovalAnswer, ApprovalRequest},
    auth::{Credentials, TokenClient, discovery, parse_quota_project},
    error::{Error, Result},
    execution::{Approver, Attempt, ExecutionContext, Observers, SharedState},
    rate_limit::Pacing,
    retry::Retry,
    runtime::MAX_DURATION,
    transport::{
        Application, ConnectionPools, NetworkSettings, Transport, VersionNegotiator,
        parse_secure_url,
    },
};

impl Client {
    /// Makes a client with the credentials that [`ClientBuilder::from_env`] finds. It uses no
    /// network.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if there are no credentials, or if they or a setting in
    /// the environment are invalid.
    pub fn from_env() -> Result<Self> {
        ClientBuilder::from_env()?.build()
    }

    /// Starts a client that looks for no credentials or settings in the environment.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }
}

/// Sets up a [`Client`]. Every default is safe; [the reliability guide](crate::guide::reliability)
/// explains them.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    endpoint: Endpoint,
    credentials: Option<Credentials>,
    needs_credentials: bool,
    quota_project: Option<String>,
    approver: Option<Approver>,
    approval_rounds: u32,
    read_only: bool,
    plain_protocol: bool,
    http2_only: bool,
    connect_timeout: Duration,
    attempt_timeout: Duration,
    deadline: Duration,
    max_reply_bytes: usize,
    retry: Retry,
    pacing: Pacing,
    network: NetworkSettings,
    observers: Observers,
}

/// A URL as it was given. It may hold a key, so `Debug` shows only its origin and path.
#[derive(Clone)]
struct Endpoint(String);

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match parse_secure_url(&self.0, "the endpoint") {
            Ok(url) => url[..url::Position::AfterPath].fmt(f),
            Err(_) => f.write_str("<not a valid endpoint>"),
        }
    }
}

impl Default for ClientBuilder {
    fn default() -> Self {
        Self {
            endpoint: Endpoint("https://chatmcp.googleapis.com/mcp/v1".to_owned()),
            credentials: None,
            needs_credentials: false,
            quota_project: None,
            approver: None,
            approval_rounds: 3,
            read_only: false,
            plain_protocol: false,
            http2_only: false,
            connect_timeout: Duration::from_secs(10),
            attempt_timeout: Duration::from_secs(30),
            deadline: Duration::from_secs(120),
            max_reply_bytes: 32 << 20,
            retry: Retry::default(),
            pacing: Pacing::default(),
            network: NetworkSettings::default(),
            observers: Observers::default(),
        }
    }
}

impl ClientBuilder {
    /// Starts from the environment. It uses no network.
    ///
    /// The credentials are the first of: `CHATMCP_ACCESS_TOKEN`; the file in
    /// `GOOGLE_APPLICATION_CREDENTIALS`; the saved browser sign-in; gcloud's default file. A broken
    /// source is an error. With none, [`build`](Self::build) fails unless you set some.
    ///
    /// This function also reads these variables. A blank one counts as unset.
    ///
    /// | Variable | Sets |
    /// |---|---|
    /// | `CHATMCP_SUBJECT` | The user that a service account acts as |
    /// | `CHATMCP_ENDPOINT` | The endpoint's URL |
    /// | `CHATMCP_CONFIG_DIR` | The directory of the saved sign-in |
    /// | `CLOUDSDK_CONFIG` | gcloud's directory |
    /// | `GOOGLE_CLOUD_QUOTA_PROJECT` | The project in `x-goog-user-project`. It overrides a file's `quota_project_id` |
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if a credentials file cannot be read or used, or a
    /// variable is not valid Unicode.
    pub fn from_env() -> Result<Self> {
        let defaults = Self::default();
        Ok(Self {
            credentials: discovery::find_credentials()?,
            needs_credentials: true,
            quota_project: discovery::read_variable("GOOGLE_CLOUD_QUOTA_PROJECT")?,
            endpoint: discovery::read_variable("CHATMCP_ENDPOINT")?
                .map_or(defaults.endpoint, Endpoint),
            ..defaults
        })
    }

    /// Sets the endpoint's URL. It must use `https`, or `http` to a loopback host.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Endpoint(url.into()), ..self }
    }

    /// Changes the endpoint's path to `/mcp/v1self`, Google's path for clients that cannot ask for
    /// approval. The host stays as it is.
    ///
    /// That endpoint has no `send_message`, and its lists and searches hold only what needs no
    /// approval: **it can leave results out without saying so**. A call that still needs approval
    /// is an error whose hint says so.
    pub fn v1self(self) -> Self {
        // `build` reports an invalid URL.
        let Ok(mut url) = Url::parse(self.endpoint.0.trim()) else { return self };
        let prefix = url.path().rsplit_once("/mcp/v1").map_or("", |(prefix, _)| prefix);
        url.set_path(&format!("{prefix}/mcp/v1self"));
        self.endpoint(url)
    }

    /// Sets the user that calls act as. A client that is only a base for
    /// [`Client::with_credentials`] needs none.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Bills quota to this Cloud project, instead of any that the credentials name.
    pub fn quota_project(self, project: impl Into<String>) -> Self {
        Self { quota_project: Some(project.into()), ..self }
    }

    /// Sets how the user is asked when Google wants an approval.
    ///
    /// The approver answers with [`ApprovalRequest::choice`], or with `None`, which ends the call
    /// in [`ErrorKind::ApprovalRequired`](crate::ErrorKind::ApprovalRequired). Its time does not
    /// count against the deadline. See [the approvals guide](crate::guide::approvals).
    pub fn approver<F>(
        self,
        approver: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Option<ApprovalAnswer>> + Send + 'static,
    {
        Self { approver: Some(Approver::new(approver)), ..self }
    }

    /// How many times the server may ask for input in one call. The default is 3.
    pub fn approval_rounds(self, rounds: u32) -> Self {
        Self { approval_rounds: rounds, ..self }
    }

    /// Rejects every write, and every unknown tool, before any I/O. Derived clients do too.
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Uses only MCP versions older than 2026-07-28 (the "plain" protocol), which cannot answer
    /// approvals.
    ///
    /// By default the client uses version 2026-07-28, and falls back if the server rejects it.
    ///
    /// After JSON-RPC error -32022 it repeats in a version from `data.supported`. After -32600 or
    /// -32000 it repeats in the plain form, unless the 2026 form has already worked. It remembers
    /// the form that worked.
    pub fn plain_protocol(self) -> Self {
        Self { plain_protocol: true, ..self }
    }

    /// Uses HTTP/2 to the endpoint without negotiating it, as a plain-HTTP sidecar on loopback may
    /// need. Token servers are not affected.
    pub fn http2_only(self) -> Self {
        Self { http2_only: true, ..self }
    }

    /// Connects through this proxy to the endpoint and to every token server, instead of any in
    /// `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`. A loopback host never goes through a proxy.
    ///
    /// The scheme is `http`, `https`, `socks5` or `socks5h`. The URL may hold a user name and a
    /// password, which are never printed. See [the production guide](crate::guide::production).
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxy = Some(url.into().into());
        self
    }

    /// Trusts the certificates in `pem` as well as the system's, for the endpoint and for every
    /// token server. Each call adds to the earlier ones.
    pub fn root_certificate(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.network.root_certificates.push(pem.as_ref().to_vec());
        self
    }

    /// Names your program in `User-Agent`, as `name/version`, and in MCP's `clientInfo`. Each part
    /// must be an HTTP token, such as `acme-digest` and `2.1`.
    pub fn application(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.network.application = Some(Application { name: name.into(), version: version.into() });
        self
    }

    /// Calls `hook` once for each request that [`Client::request_count`] counts, when the request
    /// ends or is cancelled. Each call adds to the earlier observers.
    ///
    /// `hook` runs inside the call, so it must not block or panic. See
    /// [the production guide](crate::guide::production).
    pub fn observer(mut self, hook: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        self.observers.add(hook);
        self
    }

    /// The time allowed to connect. The default is 10 s.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout.min(MAX_DURATION), ..self }
    }

    /// The time allowed for one request and its complete response. The default is 30 s.
    pub fn attempt_timeout(self, timeout: Duration) -> Self {
        Self { attempt_timeout: timeout.min(MAX_DURATION), ..self }
    }

    /// The time allowed for a call, or for one page of a stream, including pacing, token refreshes
    /// and retries. The default is 120 s.
    ///
    /// The deadline starts again when a user approves the call, and from then on pacing does not
    /// count.
    ///
    /// A send does not wait into the last part of its deadline (a quarter, or one attempt if that
    /// is less), because it would have no time for its response. Keep-alive bytes extend no
    /// timeout.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: deadline.min(MAX_DURATION), ..self }
    }

    /// The largest response to accept, after decompression. The default is 32 MiB.
    ///
    /// A response that would take more than about five times this to decode is rejected too.
    ///
    /// The default admits 100 messages of 32,000 bytes, and 1,000 spaces. JSON may be nested 128
    /// levels deep.
    pub fn max_reply_bytes(self, bytes: usize) -> Self {
        Self { max_reply_bytes: bytes, ..self }
    }

    /// Sets how transient failures are retried.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Sets how fast requests may be sent.
    pub fn pacing(self, pacing: Pacing) -> Self {
        Self { pacing, ..self }
    }

    /// Checks the settings and makes the client. It uses no network.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the credentials are invalid, or
    /// [`from_env`](Self::from_env) found none and none were set; if a timeout, a pacing rate or
    /// `max_reply_bytes` is zero; or if the endpoint, the quota project, the proxy, a root
    /// certificate or the application is invalid.
    pub fn build(self) -> Result<Client> {
        match &self.credentials {
            Some(credentials) => credentials.validate()?,
            None if self.needs_credentials => return Err(discovery::build_not_found_error()),
            None => {}
        }
        for (setting, is_zero) in [
            ("connect_timeout", self.connect_timeout.is_zero()),
            ("attempt_timeout", self.attempt_timeout.is_zero()),
            ("deadline", self.deadline.is_zero()),
            ("max_reply_bytes", self.max_reply_bytes == 0),
            ("each rate of pacing", self.pacing.has_zero_rate()),
        ] {
            if is_zero {
                return Err(Error::config(format!("{setting} must be more than zero")));
            }
        }
        let endpoint = parse_secure_url(&self.endpoint.0, "the endpoint")?;
        self.network.validate()?;

        let shared = SharedState {
            pools: ConnectionPools::new(
                self.connect_timeout,
                self.http2_only,
                self.network.clone(),
            ),
            transport: Transport::new(
                endpoint,
                self.max_reply_bytes,
                self.network.application.as_ref(),
            ),
            negotiator: VersionNegotiator::new(self.plain_protocol),
            token_client: TokenClient::new(
                self.retry,
                self.connect_timeout,
                self.attempt_timeout,
                self.network,
            ),
            pacing: self.pacing,
            rate_limiter: Default::default(),
            retry: self.retry,
            outage_retry_budget: Default::default(),
            send_ledger: Default::default(),
            attempt_timeout: self.attempt_timeout,
            deadline: self.deadline,
            approval_rounds: self.approval_rounds,
            quota_project: self.quota_project.as_deref().map(parse_quota_project).transpose()?,
        };
        let context = ExecutionContext {
            shared: Arc::new(shared),
            credentials: self.credentials,
            approver: self.approver,
            observers: self.observers,
            request_limits: Arc::default(),
        };
        Ok(Client { context, is_read_only: self.read_only })
    }
}
