//! Runs a client with default settings against a simulated server, on Tokio's paused clock.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use chatmcp::{
    Client, Credentials,
    jiff::{Timestamp, fmt::rfc2822::DateTimePrinter},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::yield_now,
};

use super::http_request::read_http_request;

/// How often the runtime polls its tasks and sockets after a response, before time may pass.
const IDLE_YIELD_COUNT: usize = 8;

pub trait SimulatedServer: Send + 'static {
    /// The HTTP response, or `None` to close the connection.
    fn handle_request(&mut self, request: &Value) -> Option<String>;
}

/// The HTTP response with the JSON-RPC `result` of `request`.
pub fn format_response(request: &Value, status: u16, date: Timestamp, result: Value) -> String {
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
    let body = json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string();
    format!(
        "HTTP/1.1 {status} X\r\nDate: {date}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Tokio advances a paused clock whenever every task waits, also for a socket. So a task keeps the
/// runtime busy while a request is in flight.
pub fn run_on_paused_clock<S: SimulatedServer, T>(
    create_server: impl FnOnce() -> S,
    job: impl AsyncFnOnce(Client, Arc<Mutex<S>>) -> T,
) -> T {
    let (client_slot, wakeup) = (Arc::new(Mutex::new(None::<Client>)), Arc::new(Notify::new()));
    let processed_count = Arc::new(AtomicU64::new(0));
    let hook_state = (Arc::clone(&client_slot), Arc::clone(&wakeup), Arc::clone(&processed_count));
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().start_paused(true).on_thread_park(move || {
        let (client, wakeup, processed_count) = &hook_state;
        let sent_count = client.lock().unwrap().as_ref().map_or(0, Client::request_count);
        if sent_count != processed_count.load(Ordering::Relaxed) {
            wakeup.notify_one();
        }
    });

    builder.build().unwrap().block_on(async {
        let server = Arc::new(Mutex::new(create_server()));
        let handled_count = Arc::new(AtomicU64::new(0));
        let url = start_listener(Arc::clone(&server), Arc::clone(&handled_count)).await;
        let credentials = Credentials::access_token("token");
        let chat = Client::builder().endpoint(url).credentials(credentials).build().unwrap();
        *client_slot.lock().unwrap() = Some(chat.clone());

        let client = chat.clone();
        let block_clock = async move {
            loop {
                wakeup.notified().await;
                let (mut idle_count, mut total_count) = (0, 0);
                while idle_count < IDLE_YIELD_COUNT {
                    yield_now().await;
                    let handled_count = handled_count.load(Ordering::Relaxed);
                    let previous = processed_count.swap(handled_count, Ordering::Relaxed);
                    let is_idle = previous == handled_count && previous == client.request_count();
                    idle_count = if is_idle { idle_count + 1 } else { 0 };
                    total_count += 1;
                    assert!(total_count < 5_000_000, "a request never reached the server");
                }
            }
        };
        let clock_blocker = tokio::spawn(block_clock);
        let output = job(chat, server).await;
        assert!(!clock_blocker.is_finished(), "the clock ran during a request");
        output
    })
}

/// Returns the endpoint's URL.
async fn start_listener(
    server: Arc<Mutex<impl SimulatedServer>>,
    handled_count: Arc<AtomicU64>,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_connection(socket, Arc::clone(&server), Arc::clone(&handled_count)));
        }
    });
    url
}

async fn serve_connection(
    socket: TcpStream,
    server: Arc<Mutex<impl SimulatedServer>>,
    handled_count: Arc<AtomicU64>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    loop {
        let (_, body) = read_http_request(&mut socket).await?;
        let response = server.lock().unwrap().handle_request(&serde_json::from_str(&body)?);
        handled_count.fetch_add(1, Ordering::Relaxed);
        socket.write_all(response.ok_or(io::ErrorKind::ConnectionAborted)?.as_bytes()).await?;
    }
}
