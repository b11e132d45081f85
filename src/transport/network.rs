//! The settings that every HTTP client shares: the proxy, extra root certificates, and the
//! program's name.

use std::{env, fmt};

use reqwest::{Certificate, NoProxy, Proxy};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::error::{Error, Result};

/// In order of precedence. `HTTP_PROXY` never applies, because every remote URL is `https`.
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const PROXY_SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// The settings as they were given. [`validate`](Self::validate) reports a mistake in any of them.
#[derive(Clone, Default)]
pub(crate) struct NetworkSettings {
    /// A secret, because the URL may hold a password.
    pub proxy: Option<SecretString>,
    /// Each entry is the contents of a PEM file.
    pub root_certificates: Vec<Vec<u8>>,
    pub application: Option<Application>,
}

/// The program that uses this crate.
#[derive(Clone, Debug)]
pub(crate) struct Application {
    pub name: String,
    pub version: String,
}

impl NetworkSettings {
    pub fn validate(&self) -> Result<()> {
        if let Some(url) = &self.proxy {
            parse_proxy(url.expose_secret(), "the proxy")?;
        }
        self.parse_root_certificates()?;
        self.application.iter().try_for_each(Application::validate)
    }

    /// The proxy for remote hosts. `None` leaves the choice to the operating system's settings.
    ///
    /// The variables are parsed here because reqwest ignores one that it cannot parse, and then
    /// connects directly.
    pub(super) fn select_proxy(&self) -> Result<Option<Proxy>> {
        if let Some(url) = &self.proxy {
            return parse_proxy(url.expose_secret(), "the proxy").map(Some);
        }

        for name in PROXY_VARIABLES {
            let value = env::var_os(name).unwrap_or_default();
            let url = value.to_str().ok_or_else(|| build_proxy_error(name))?;
            if !url.trim().is_empty() {
                return Ok(Some(parse_proxy(url, name)?.no_proxy(NoProxy::from_env())));
            }
        }
        Ok(None)
    }

    pub(super) fn parse_root_certificates(&self) -> Result<Vec<Certificate>> {
        let mut certificates = Vec::new();
        for pem in &self.root_certificates {
            certificates.extend(parse_certificates(pem).ok_or_else(|| {
                Error::config("root_certificate is not one or more PEM certificates").with_hint(
                    "Give the file's contents, not its path. Convert a DER file with \
                     `openssl x509 -inform der -in FILE`.",
                )
            })?);
        }
        Ok(certificates)
    }

    pub(super) fn build_user_agent(&self) -> String {
        // Google compresses a response only for a user agent that holds the word `gzip`.
        const LIBRARY: &str = concat!("chatmcp/", env!("CARGO_PKG_VERSION"), " (gzip)");
        match &self.application {
            Some(Application { name, version }) => format!("{name}/{version} {LIBRARY}"),
            None => LIBRARY.to_owned(),
        }
    }
}

impl Application {
    /// A product in `User-Agent` consists of two HTTP tokens (RFC 9110, section 10.1.5).
    fn validate(&self) -> Result<()> {
        let is_token_char = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        for (part, text) in [("name", &self.name), ("version", &self.version)] {
            if text.is_empty() || !text.chars().all(is_token_char) {
                return Err(Error::config(format!(
                    "the application's {part} is not an HTTP token"
                ))
                .with_hint("Use ASCII letters, digits, `-`, `_` and `.`, with no spaces."));
            }
        }
        Ok(())
    }
}

/// `None` if `pem` holds no certificate, or one that cannot be a root.
fn parse_certificates(pem: &[u8]) -> Option<Vec<Certificate>> {
    let mut certificates = Vec::new();
    for der in CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem)) {
        let der = der.ok()?;
        certificates.push(Certificate::from_der(&der).ok()?);
        rustls::RootCertStore::empty().add(der).ok()?;
    }
    (!certificates.is_empty()).then_some(certificates)
}

/// `setting` names the URL in the error, which never quotes it.
fn parse_proxy(text: &str, setting: &str) -> Result<Proxy> {
    let proxy = parse_proxy_url(text.trim()).and_then(|url| Proxy::all(url).ok());
    proxy.ok_or_else(|| build_proxy_error(setting))
}

/// The user name and password are split off before parsing, because they are often not
/// percent-encoded. A URL parser would take `CORP` in `http://CORP\user:pass@host` for the host.
fn parse_proxy_url(text: &str) -> Option<Url> {
    let (scheme, authority) = text.split_once("://").unwrap_or(("http", text));
    let (user_info, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let mut url = Url::parse(&format!("{scheme}://{address}")).ok()?;

    let is_host_char = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
    if !PROXY_SCHEMES.contains(&url.scheme()) || !url.host_str()?.chars().all(is_host_char) {
        return None;
    }

    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    url.set_username(user).ok()?;
    url.set_password(Some(password)).ok()?;
    url.set_path("");
    Some(url)
}

fn build_proxy_error(setting: &str) -> Error {
    Error::config(format!("{setting} is not a valid proxy URL")).with_hint(
        "Use the form http://USER:PASSWORD@HOST:PORT, where the user and password are optional. \
         The scheme may also be https, socks5 or socks5h.",
    )
}

impl fmt::Debug for NetworkSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NetworkSettings")
            .field("has_proxy", &self.proxy.is_some())
            .field("root_certificate_count", &self.root_certificates.len())
            .field("application", &self.application)
            .finish()
    }
}
