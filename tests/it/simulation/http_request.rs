//! Reads HTTP/1.1 requests for the test servers that write their responses byte by byte.

use std::{collections::HashMap, io};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// Returns the next request's headers, with lowercase names, and its body.
pub async fn read_http_request(
    socket: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<(HashMap<String, String>, String)> {
    let (mut line, mut headers) = (String::new(), HashMap::new());
    loop {
        line.clear();
        socket.read_line(&mut line).await?;
        if line.trim().is_empty() {
            break;
        }
        if let Some((name, value)) = line.split_once(": ") {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
    }

    let length = headers.get("content-length").ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await?;
    Ok((headers, String::from_utf8(body).unwrap()))
}
