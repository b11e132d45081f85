//! Runs a sign-in through the browser, and saves it.

use std::{
    fmt, fs,
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use secrecy::ExposeSecret;
use serde_json::json;
use tokio::net::TcpListener;
use url::{Host, Url};

use super::callback_server::wait_for_callback;
use crate::{
    auth::{
        Credentials, OAuthClient, PendingSignIn,
        discovery::get_saved_sign_in_path,
        file::{format_path, load_file},
    },
    error::{Error, Result},
    model::User,
    runtime::get_runtime_handle,
    scope,
};

/// Signs a user in through their browser, and saves the sign-in where
/// [`Client::from_env`](crate::Client::from_env) finds it.
///
/// ```no_run
/// # async fn sign_in() -> chatmcp::Result<()> {
/// let signed_in = chatmcp::Login::from_file("client_secret.json")?.run().await?;
/// for scope in &signed_in.missing_scopes {
///     eprintln!("not granted: {scope}");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Login {
    client: OAuthClient,
    scopes: Vec<String>,
    deadline: Duration,
    port: u16,
    path: Option<PathBuf>,
}

/// A sign-in that waits for the user to open [`url`](Self::url).
pub struct PendingLogin {
    login: Login,
    path: PathBuf,
    listener: TcpListener,
    /// The path of the redirect URI.
    callback_path: String,
    url: String,
    pending: PendingSignIn,
}

/// A finished sign-in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignIn {
    /// The user's credentials.
    pub credentials: Credentials,
    /// The `authorized_user` file that they were saved in.
    pub path: PathBuf,
    /// The scopes that were requested but not granted.
    pub missing_scopes: Vec<String>,
    /// Who signed in. See [`Grant::user`](crate::Grant::user).
    pub user: Option<User>,
}

impl Login {
    /// Reads an OAuth client file, as downloaded from the Cloud console.
    ///
    /// A desktop client can use any port. A web client needs a loopback URL among its
    /// `redirect_uris`.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the file cannot be read, and any error of
    /// [`from_json`](Self::from_json).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        load_file(path.as_ref(), Self::from_json)
    }

    /// Parses the contents of an OAuth client file.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the text is not an OAuth client file, or has a
    /// missing or invalid field.
    pub fn from_json(json: &str) -> Result<Self> {
        Ok(Self {
            client: OAuthClient::from_json(json)?,
            scopes: scope::READ_ONLY.map(str::to_owned).into(),
            deadline: Duration::from_secs(300),
            port: 0,
            path: None,
        })
    }

    /// Requests these scopes instead of [`scope::READ_ONLY`]. It always asks for
    /// [`scope::IDENTITY`] too, so that [`Client::me`](crate::Client::me) knows the user.
    #[must_use]
    pub fn scopes(self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// How long the user has to finish. The default is five minutes.
    #[must_use]
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Listens on this port of 127.0.0.1 instead of any free one, so that it can be forwarded over
    /// SSH.
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Saves to this file instead of the crate's own, replacing what is there.
    #[must_use]
    pub fn save_to(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Reaches the token server through this proxy. See [`OAuthClient::proxy`].
    #[must_use]
    pub fn proxy(self, url: impl Into<String>) -> Self {
        Self { client: self.client.proxy(url), ..self }
    }

    /// Trusts the certificates in `pem` as well as the system's, for the token server.
    #[must_use]
    pub fn root_certificate(self, pem: impl AsRef<[u8]>) -> Self {
        Self { client: self.client.root_certificate(pem), ..self }
    }

    /// Prints the URL on standard error, tries to open a browser, and waits for the user.
    ///
    /// # Errors
    ///
    /// Any error of [`start`](Self::start) or [`PendingLogin::finish`].
    pub async fn run(self) -> Result<SignIn> {
        let pending = self.start().await?;
        let url = pending.url();
        writeln!(io::stderr(), "To sign in, open this URL in a browser:\n\n{url}\n").ok();
        // If no browser opens, the user can use the printed URL.
        open::that_detached(url).ok();
        pending.finish().await
    }

    /// Starts listening, and leaves it to you to show the URL.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the sign-in's directory is not writable, the port
    /// cannot be opened, a web client has no loopback redirect URI, there are no scopes, or the
    /// proxy or the certificates are unusable.
    pub async fn start(self) -> Result<PendingLogin> {
        get_runtime_handle()?;
        let path = self.path.clone().or_else(get_saved_sign_in_path);
        let path = path
            .ok_or_else(|| Error::config("no home directory to save in: set CHATMCP_CONFIG_DIR"))?;
        // Fail now, not after the user has signed in.
        create_temporary_file(&path).map_err(|error| build_save_error(&path, &error))?;
        self.client.check_http_client()?;

        let registered = self.find_loopback_uri()?;
        let socket_address = registered
            .as_ref()
            .map_or((Ipv4Addr::LOCALHOST, self.port).into(), |found| found.socket_address);
        let build_listen_error =
            |error| Error::config(format!("cannot listen on {socket_address}: {error}"));
        let listener = TcpListener::bind(socket_address).await.map_err(build_listen_error)?;
        let (redirect_uri, callback_path) = match registered {
            Some(LoopbackUri { uri, path, .. }) => (uri, path),
            None => (
                format!("http://{}", listener.local_addr().map_err(build_listen_error)?),
                "/".to_owned(),
            ),
        };
        let mut scopes = self.scopes.clone();
        // An empty list stays an error.
        if !scopes.is_empty() {
            let identity = scope::IDENTITY.map(str::to_owned).into_iter();
            scopes.extend(identity.filter(|scope| !self.scopes.contains(scope)));
        }
        let (url, pending) = self.client.clone().redirect_uri(redirect_uri).start(scopes)?;
        Ok(PendingLogin { login: self, path, listener, callback_path, url, pending })
    }

    /// For a web client, the first of its redirect URIs that this machine can listen on.
    fn find_loopback_uri(&self) -> Result<Option<LoopbackUri>> {
        let Some(registered) = &self.client.registered_uris else { return Ok(None) };
        let mut loopbacks = registered.iter().filter_map(|uri| LoopbackUri::parse(uri));
        loopbacks.find(|found| [0, found.socket_address.port()].contains(&self.port)).map(Some).ok_or_else(|| {
            let on_port = if self.port == 0 { String::new() } else { format!(" on port {}", self.port) };
            Error::config(format!("this is a web client, and none of its `redirect_uris` is a loopback URL{on_port}"))
                .with_hint("Create a desktop client, or register a URI such as http://localhost:8085 and download the file again.")
        })
    }
}

struct LoopbackUri {
    /// Exactly as it is registered.
    uri: String,
    socket_address: SocketAddr,
    path: String,
}

impl LoopbackUri {
    fn parse(uri: &str) -> Option<Self> {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "http")?;
        let ip: IpAddr = match url.host()? {
            Host::Domain(name) => (name == "localhost").then_some(Ipv4Addr::LOCALHOST)?.into(),
            Host::Ipv4(ip) => ip.into(),
            Host::Ipv6(ip) => ip.into(),
        };
        let socket_address = (ip, url.port_or_known_default()?).into();
        ip.is_loopback().then(|| Self {
            uri: uri.to_owned(),
            socket_address,
            path: url.path().to_owned(),
        })
    }
}

impl PendingLogin {
    /// The URL for the user to open.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits for the browser, then saves the sign-in atomically, readable only by its owner.
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout) if the user does not finish before the
    /// [deadline](Login::deadline), [`Config`](crate::ErrorKind::Config) if the file cannot be
    /// saved, and any error of [`OAuthClient::finish`].
    pub async fn finish(self) -> Result<SignIn> {
        let Self { login, path, listener, callback_path, pending, .. } = self;
        let query =
            wait_for_callback(listener, callback_path, pending.clone(), login.deadline).await?;
        let grant = login.client.finish(pending, &query).await?;
        let app = &login.client.app;
        let saved = json!({
            "type": "authorized_user",
            "client_id": app.id,
            "client_secret": app.secret.expose_secret(),
            "refresh_token": grant.refresh_token(),
            "token_uri": app.token_uri.as_str(),
        });
        save_file(&path, &format!("{saved:#}\n"))
            .map_err(|error| build_save_error(&path, &error))?;
        let credentials = grant.credentials.with_origin(format_path(&path));
        let mut missing_scopes = grant.missing_scopes;
        missing_scopes.retain(|scope| login.scopes.contains(scope));
        Ok(SignIn { credentials, path, missing_scopes, user: grant.user })
    }
}

/// Creates a temporary file in the same directory as `path`. It has mode 0600 from the start.
fn create_temporary_file(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let path = std::path::absolute(path)?;
    let (Some(directory), false) = (path.parent(), path.is_dir()) else {
        return Err(io::ErrorKind::IsADirectory.into());
    };
    fs::create_dir_all(directory)?;
    tempfile::NamedTempFile::new_in(directory)
}

fn save_file(path: &Path, contents: &str) -> io::Result<()> {
    let mut file = create_temporary_file(path)?;
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn build_save_error(path: &Path, error: &io::Error) -> Error {
    Error::config(format!("cannot save the sign-in in {}: {error}", format_path(path)))
}

impl fmt::Debug for PendingLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingLogin").field("pending", &self.pending).finish_non_exhaustive()
    }
}
