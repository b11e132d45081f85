//! Reads an HTTP response: its headers, and its body within a size limit.

use std::{num::NonZeroUsize, time::Duration};

use bytes::Bytes;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Response, header::*};
use sse_core::{SseDecoder, SseEvent};

use super::{density::check_density, gzip};
use crate::error::{AttemptError, ServiceError};

/// The error in the status and headers of a response that is not 2xx.
pub(crate) fn parse_error_head(response: &Response) -> Option<ServiceError> {
    (!response.status().is_success()).then(|| ServiceError {
        http_status: Some(response.status().as_u16()),
        retry_after: parse_retry_after(response.headers()),
        is_html: has_header_prefix(response, CONTENT_TYPE, "text/html"),
        ..ServiceError::default()
    })
}

/// Passes each JSON message in the body to `decode`, until that returns `Some`. `limit` applies
/// both before and after decompression.
pub(crate) async fn read_messages<T>(
    mut response: Response,
    limit: usize,
    mut decode: impl FnMut(&str) -> Result<Option<T>, AttemptError>,
) -> Result<T, AttemptError> {
    let mut decode = |text: &str| check_density(text, limit).and_then(|()| decode(text));
    if !is_event_stream(&response) {
        let mut bytes = read_to_end(&mut response, limit).await?;
        if is_gzip(&response) {
            bytes = gzip::decompress_body(&bytes, limit)?.into();
        }
        let text = match str::from_utf8(&bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}'),
            Err(error) if error.error_len().is_none() => return Err(AttemptError::TruncatedBody),
            Err(_) => return Err(AttemptError::Malformed("the response is not UTF-8")),
        };
        return decode(text)?.ok_or(AttemptError::Malformed("the body is not a JSON-RPC response"));
    }

    let mut events = SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(limit));
    let mut gzip_decoder = is_gzip(&response).then(|| gzip::StreamDecoder::new(Vec::new()));
    let (mut received_bytes, mut decoded_bytes) = (0, 0);
    while let Some(mut chunk) = response.chunk().await? {
        received_bytes += chunk.len();
        if let Some(decoder) = &mut gzip_decoder {
            chunk = gzip::decompress_chunk(decoder, &chunk, limit)?.into();
        }
        decoded_bytes += chunk.len();
        check_size(received_bytes.max(decoded_bytes), limit)?;
        while let Some(event) = events.next(&mut chunk) {
            let event = event.map_err(|_| AttemptError::BodyTooLarge { limit })?;
            if let SseEvent::Message(event) = event
                && event.event == "message"
                && !event.data.trim_start().is_empty()
                && let Some(decoded) = decode(&event.data)?
            {
                return Ok(decoded);
            }
        }
    }
    Err(AttemptError::TruncatedBody)
}

async fn read_to_end(response: &mut Response, limit: usize) -> Result<Bytes, AttemptError> {
    let length = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    check_size(length, limit)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.is_empty() && chunk.len() == length && length > 0 {
            return Ok(chunk);
        }
        check_size(bytes.len() + chunk.len(), limit)?;
        // Cap the reservation, so that a false `Content-Length` cannot exhaust memory when the
        // limit is high.
        bytes.reserve(length.min(4 << 20).saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

fn check_size(size: usize, limit: usize) -> Result<(), AttemptError> {
    if size > limit { Err(AttemptError::BodyTooLarge { limit }) } else { Ok(()) }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    has_header_prefix(response, CONTENT_TYPE, "text/event-stream")
}

pub(super) fn is_gzip(response: &Response) -> bool {
    has_header_prefix(response, CONTENT_ENCODING, "gzip")
}

fn has_header_prefix(response: &Response, name: HeaderName, prefix: &str) -> bool {
    let value = response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
    value.get(..prefix.len()).is_some_and(|value| value.eq_ignore_ascii_case(prefix.as_bytes()))
}

pub(super) fn parse_date(header: &HeaderValue) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(header).ok()
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = headers.get(RETRY_AFTER)?;
    let Some(retry_at) = parse_date(header) else {
        let seconds: f64 = header.to_str().ok()?.trim().parse().ok()?;
        return (seconds >= 0.0)
            .then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    };
    // The date is on the server's clock.
    let now = headers.get(DATE).and_then(parse_date).unwrap_or_else(Timestamp::now);
    Some(retry_at.duration_since(now).try_into().unwrap_or_default())
}
