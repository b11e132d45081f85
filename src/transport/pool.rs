//! HTTP clients for requests that carry a secret. They follow no redirects.

use std::{env, sync::Mutex, time::Duration};

use tokio::runtime;
use url::{Host, Url};

use super::NetworkSettings;
use crate::{
    error::{Error, Result, describe_root_cause},
    runtime::{Task, get_runtime_handle, lock},
};

/// Connection pools, each created on first use.
///
/// A connection makes progress only while the runtime that opened it runs. So each runtime has its
/// own pools, and an idle runtime cannot stall a call on another.
pub(crate) struct ConnectionPools {
    connect_timeout: Duration,
    http2_only: bool,
    pub network: NetworkSettings,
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
    pub fn new(connect_timeout: Duration, http2_only: bool, network: NetworkSettings) -> Self {
        Self { connect_timeout, http2_only, network, pools: Mutex::default() }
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
            .user_agent(self.network.build_user_agent())
            .tls_certs_merge(self.network.parse_root_certificates()?)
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
            Route::Remote => match self.network.select_proxy()? {
                Some(proxy) => builder.proxy(proxy),
                None => builder,
            },
            Route::LoopbackTls => builder.no_proxy(),
            // Loading the system's certificates is most of the cost of a client.
            Route::LoopbackPlain => builder.no_proxy().tls_certs_only([]),
        };
        builder.build().map_err(convert_build_error)
    }
}

/// Every other setting is validated first, so only loading the system's certificates can fail.
fn convert_build_error(error: reqwest::Error) -> Error {
    let message = format!("cannot set up TLS: {}", describe_root_cause(&error));
    let hint = if ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| env::var_os(name).is_some()) {
        "SSL_CERT_FILE and SSL_CERT_DIR replace the system's certificates, and must name readable \
         PEM files. Convert a DER file with `openssl x509 -inform der -in FILE`."
    } else {
        "Install the system's certificates (the package `ca-certificates`), or set SSL_CERT_FILE \
         to a PEM file."
    };
    Error::config(message).with_hint(hint).with_source(error)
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
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback(),
        None => false,
    }
}
