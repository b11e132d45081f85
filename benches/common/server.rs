//! A server of canned pages. It runs in a child process, so that its CPU time is not counted.
//!
//! The server has one port for each [`Transport`]. The request's path selects the response.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::SocketAddr,
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock, Mutex},
};

use axum::{
    Router,
    extract::{Path, State},
    http::{
        HeaderMap, Version,
        header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT},
    },
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::{Listener, ListenerExt},
};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs},
    server::TlsStream,
};

use super::data;

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// HTTP/1.1 with no TLS and no compression.
    Plain,
    /// TLS, HTTP/1.1 and gzip.
    TlsHttp1,
    /// TLS, HTTP/2 and gzip, as Google serves. ALPN also offers HTTP/1.1, for the REST client.
    TlsHttp2,
}

/// The content of an MCP response.
#[derive(Clone, Copy)]
pub struct PageSpec {
    /// `json`, `sse`, or `text` for JSON with no `structuredContent`.
    pub format: &'static str,
    /// A style of [`data::generate_page`].
    pub style: &'static str,
    pub message_count: usize,
}

impl PageSpec {
    pub const TYPICAL: Self = Self { format: "json", style: "typical", message_count: 100 };
    pub const ONE_MESSAGE: Self = Self { message_count: 1, ..Self::TYPICAL };
}

pub struct Server {
    child: Child,
    /// Indexed by `Transport`.
    origins: [String; 3],
    /// The certificate that a client must trust.
    pub certificate: tempfile::NamedTempFile,
}

impl Server {
    /// In the child process, this serves and never returns.
    pub fn start() -> Self {
        if let Some(path) = std::env::args().skip_while(|arg| arg != "--serve").nth(1) {
            super::build_runtime().block_on(run_server(&path));
        }
        let certificate = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("--serve").arg(certificate.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let origins = [(); 3].map(|()| lines.next().unwrap().unwrap());
        Self { child, origins, certificate }
    }

    pub fn build_mcp_url(&self, transport: Transport, page: PageSpec, page_count: usize) -> String {
        let PageSpec { format, style, message_count } = page;
        let origin = &self.origins[transport as usize];
        format!("{origin}/mcp/{format}/{style}/{message_count}/{page_count}")
    }

    /// Returns an endpoint of the REST API that lists the messages of [`PageSpec::TYPICAL`]. A
    /// request fails unless it negotiates gzip exactly if `is_compressed`.
    pub fn build_rest_url(&self, transport: Transport, is_compressed: bool) -> String {
        format!("{}/rest/{is_compressed}", self.origins[transport as usize])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` closes the child's stdin, and the child exits at EOF.
        self.child.wait().unwrap();
    }
}

async fn run_server(certificate_path: &str) {
    std::thread::spawn(|| {
        std::process::exit(std::io::stdin().read_to_end(&mut Vec::new()).is_err().into())
    });
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(certificate_path, identity.cert.pem()).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();

    let plain = bind_listener("http").tap_io(|socket| socket.set_nodelay(true).unwrap());
    for (transport, protocols) in
        [(Transport::TlsHttp1, &["http/1.1"][..]), (Transport::TlsHttp2, &["h2", "http/1.1"])]
    {
        let mut config = config.clone();
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        let listener = TlsListener(bind_listener("https"), Arc::new(config).into());
        tokio::spawn(axum::serve(listener, build_router(transport)).into_future());
    }
    axum::serve(plain, build_router(Transport::Plain)).await.unwrap();
}

fn build_router(transport: Transport) -> Router {
    Router::new()
        .route("/mcp/{format}/{style}/{message_count}/{page_count}", post(handle_mcp_request))
        .route("/rest/{is_compressed}/v1/spaces/AAAA/messages", get(handle_rest_request))
        .with_state((transport, Arc::default()))
}

/// Binds a loopback port, and prints its origin for the parent process.
fn bind_listener(scheme: &str) -> TcpListener {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    println!("{scheme}://{}", socket.local_addr().unwrap());
    socket.listen(4096).unwrap()
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, socket_address) = self.0.accept().await.unwrap();
            socket.set_nodelay(true).unwrap();
            // A client may close a connection during the handshake.
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, socket_address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// Serialised results, by format, style and message count.
type ResultCache = Arc<Mutex<HashMap<(String, String, usize), String>>>;

async fn handle_mcp_request(
    Path((format, style, message_count, page_count)): Path<(String, String, usize, usize)>,
    State((transport, cache)): State<(Transport, ResultCache)>,
    version: Version,
    headers: HeaderMap,
    body: String,
) -> Response {
    assert_eq!(version == Version::HTTP_2, transport == Transport::TlsHttp2, "got {version:?}");
    let request: Value = body.parse().unwrap();
    let page_number = request["params"]["arguments"]["pageToken"]
        .as_str()
        .map_or(1, |token| token.parse().unwrap());
    let next_page_token =
        if page_number < page_count { format!("{:040}", page_number + 1) } else { String::new() };
    let result = if request["method"] == "server/discover" {
        let versions = ["2026-07-28"];
        json!({"resultType": "complete", "supportedVersions": versions, "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "private"}).to_string()
    } else {
        let mut cache = cache.lock().unwrap();
        cache
            .entry((format.clone(), style.clone(), message_count))
            .or_insert_with(|| build_tool_result(&format, &style, message_count))
            .replace("$NEXT", &next_page_token)
            // A stream deduplicates messages by id, so each page needs distinct ids.
            .replace("spaces/AAAA", &format!("spaces/{:04X}", 0xAAA9 + page_number))
    };
    let message = format!(r#"{{"id":{},"jsonrpc":"2.0","result":{result}}}"#, request["id"]);
    let (media_type, body) = match format.as_str() {
        "sse" => ("text/event-stream", format!("event: message\ndata: {message}\n\n")),
        _ => ("application/json", message),
    };
    if transport == Transport::Plain {
        return ([(CONTENT_TYPE, media_type)], body).into_response();
    }
    assert!(negotiates_gzip(&headers), "expected gzip in Accept-Encoding and User-Agent");
    build_gzip_response(media_type, &body)
}

async fn handle_rest_request(
    Path(is_compressed): Path<bool>,
    version: Version,
    headers: HeaderMap,
) -> Response {
    static BODY: LazyLock<String> =
        LazyLock::new(|| data::generate_rest_page(PageSpec::TYPICAL.message_count).to_string());
    assert_eq!(version, Version::HTTP_11, "REST results are labelled as HTTP/1.1");
    assert_eq!(negotiates_gzip(&headers), is_compressed, "headers = {headers:?}");
    if is_compressed {
        build_gzip_response("application/json", &BODY)
    } else {
        ([(CONTENT_TYPE, "application/json")], BODY.as_str()).into_response()
    }
}

/// Google compresses a response only if both of these headers contain `gzip`.
fn negotiates_gzip(headers: &HeaderMap) -> bool {
    [ACCEPT_ENCODING, USER_AGENT]
        .iter()
        .all(|name| headers.get(name).is_some_and(|value| value.to_str().unwrap().contains("gzip")))
}

fn build_gzip_response(media_type: &str, body: &str) -> Response {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(body.as_bytes()).unwrap();
    ([(CONTENT_TYPE, media_type), (CONTENT_ENCODING, "gzip")], encoder.finish().unwrap())
        .into_response()
}

fn build_tool_result(format: &str, style: &str, message_count: usize) -> String {
    let mut page = data::generate_page(style, message_count);
    page["nextPageToken"] = json!("$NEXT");
    let mut result =
        json!({"resultType": "complete", "content": [{"type": "text", "text": page.to_string()}]});
    if format != "text" {
        result["structuredContent"] = page;
    }
    result.to_string()
}
