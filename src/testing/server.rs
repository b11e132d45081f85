//! The HTTP server, which runs on a dedicated thread.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, Mutex},
};

use axum::{
    body::{Body, Bytes},
    extract::State,
    http::{
        HeaderMap, StatusCode, Uri,
        header::{CONTENT_TYPE, DATE},
    },
    response::{Html, IntoResponse, Response},
    routing::post,
    serve::ListenerExt,
};
use jiff::fmt::rfc2822::DateTimePrinter;
use tokio::sync::oneshot;

use super::{
    auth_routes::{self, get_bearer_token},
    fault::Fault,
    service::Service,
};
use crate::runtime::lock;

pub(super) struct Server {
    pub socket_address: SocketAddr,
    /// Dropping this sender stops the server's thread.
    _shutdown_sender: oneshot::Sender<()>,
}

impl Server {
    pub fn start(service: Arc<Mutex<Service>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let socket_address = listener.local_addr()?;
        let router = auth_routes::build_router()
            .route("/mcp/v1", post(handle_mcp_request))
            .route("/mcp/v1self", post(handle_mcp_request))
            .fallback(async || {
                (StatusCode::NOT_FOUND, Html("<!DOCTYPE html><title>Not found</title>"))
            })
            .with_state(service);
        let (shutdown_sender, shutdown_receiver) = oneshot::channel();
        std::thread::Builder::new().name("FakeChat".to_owned()).spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?
                    .tap_io(|socket| _ = socket.set_nodelay(true));
                tokio::spawn(axum::serve(listener, router).into_future());
                io::Result::Ok(shutdown_receiver.await.ok())
            })
        })?;
        Ok(Self { socket_address, _shutdown_sender: shutdown_sender })
    }
}

async fn handle_mcp_request(
    State(service): State<Arc<Mutex<Service>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let (fault, (status, response_body), latency, now) = {
        let mut service = lock(&service);
        let fault =
            service.faults.next_fault(request["params"]["name"].as_str().unwrap_or_default());
        let response = service.handle_request(
            &request,
            get_bearer_token(&headers),
            fault,
            uri.path().ends_with("self"),
        );
        (fault, response, service.latency, service.workspace.get_time())
    };

    let latency = if let Fault::Latency(extra_latency) = fault {
        latency.saturating_add(extra_latency)
    } else {
        latency
    };
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    if matches!(fault, Fault::Dropped | Fault::AppliedThenDropped) {
        let failing_stream = futures_util::stream::iter([io::Result::<Bytes>::Err(
            io::ErrorKind::ConnectionReset.into(),
        )]);
        return Body::from_stream(failing_stream).into_response();
    }

    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap_or_default();
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let body = serde_json::to_vec(&response_body).unwrap_or_default();
    (status, [(CONTENT_TYPE, "application/json; charset=UTF-8"), (DATE, &date)], body)
        .into_response()
}
