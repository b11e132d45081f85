//! HTTP clients for requests that carry a secret. They follow no redirects.

use std::{sync::Mutex, time::Duration};

use tokio::runtime;
use url::{Host, Url};

use crate::{
    error::{Error, Result},
    runtime::{Task, get_runtime_handle, lock},
};

/// Connection pools, each created on first use.
///
/// A connection makes progress only while the runtime that opened it runs. So each runtime has its
/// own pools, and an idle runtime cannot stall a call on another.
pub(crate) struct ConnectionPools {
    connect_timeout: Duration,
    http2_only: bool,
    pools: Mutex<Vec<Pool>>,
}

struct Pool {
    key: (runtime::Id, Route),
    client: reqwest::Client,
    /// A pending task, which finishes only when its runtime shuts down.
    runtime_sentinel: Task<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Remote,
    LoopbackTls,
    LoopbackPlain,
}

impl ConnectionPools {
    pub fn new(connect_timeout: Duration, http2_only: bool) -> Self {
        Self { connect_timeout, http2_only, pools: Mutex::default() }
    }

    /// Returns the current runtime's client for a URL that [`parse_secure_url`] accepted.
    pub fn get_client(&self, url: &Url) -> Result<reqwest::Client> {
        let route = match (is_loopback(url), url.scheme()) {
            (false, _) => Route::Remote,
            (true, "https") => Route::LoopbackTls,
            (true, _) => Route::LoopbackPlain,
        };
        let runtime = get_runtime_handle()?;
        let key = (runtime.id(), route);
        let mut pools = lock(&self.pools);
        pools.retain(|pool| !pool.runtime_sentinel.is_finished());
        if let Some(pool) = pools.iter().find(|pool| pool.key == key) {
            return Ok(pool.client.clone());
        }
        let client = self.build_client(route)?;
        let runtime_sentinel = Task::spawn_sentinel(&runtime);
        pools.push(Pool { key, client: client.clone(), runtime_sentinel });
        Ok(client)
    }

    fn build_client(&self, route: Route) -> Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            // Google compresses a response only for a user agent that holds the word `gzip`.
            .user_agent(concat!("chatmcp/", env!("CARGO_PKG_VERSION"), " (gzip)"))
            // `gzip.rs` decompresses, even if another crate turns on reqwest's feature.
            .no_gzip()
            .connect_timeout(self.connect_timeout)
            .redirect(reqwest::redirect::Policy::none())
            // Pings detect a dead HTTP/2 connection, which every retry would otherwise reuse.
            .http2_keep_alive_interval(Duration::from_secs(10))
            .http2_keep_alive_timeout(Duration::from_secs(10));
        if self.http2_only {
            builder = builder.http2_prior_knowledge();
        }
        builder = match route {
            Route::Remote => builder,
            Route::LoopbackTls => builder.no_proxy(),
            // Loading the system's certificates is most of the cost of a client.
            Route::LoopbackPlain => builder.no_proxy().tls_certs_only([]),
        };
        let build_error = |error| Error::config("cannot build the HTTP client").with_source(error);
        builder.build().map_err(build_error)
    }
}

/// Parses a URL that a secret will be sent to. `setting` names it in errors.
pub(crate) fn parse_secure_url(text: &str, setting: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .map_err(|error| Error::config(format!("{setting} is not a URL: {error}")))?;
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
        return Err(Error::config(format!("{setting} must use https, or http to a loopback host")));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::config(format!("{setting} must not hold a user name or password")));
    }
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}
