//! Google's statuses, and what each means for a call.

use super::{ErrorKind, ExecutionStatus};

/// Each failing `google.rpc.Code`: its number, its name and its HTTP status.
const CODES: [(i64, &str, u16); 16] = [
    (1, "CANCELLED", 499),
    (2, "UNKNOWN", 500),
    (3, "INVALID_ARGUMENT", 400),
    (4, "DEADLINE_EXCEEDED", 504),
    (5, "NOT_FOUND", 404),
    (6, "ALREADY_EXISTS", 409),
    (7, "PERMISSION_DENIED", 403),
    (8, "RESOURCE_EXHAUSTED", 429),
    (9, "FAILED_PRECONDITION", 400),
    (10, "ABORTED", 409),
    (11, "OUT_OF_RANGE", 400),
    (12, "UNIMPLEMENTED", 501),
    (13, "INTERNAL", 500),
    (14, "UNAVAILABLE", 503),
    (15, "DATA_LOSS", 500),
    (16, "UNAUTHENTICATED", 401),
];

/// The HTTP status of the code with this name.
pub(crate) fn find_by_name(name: &str) -> Option<u16> {
    CODES.iter().find(|(_, known, _)| *known == name).map(|&(.., http_status)| http_status)
}

/// The HTTP status of the code with this number.
pub(crate) fn find_by_code(number: i64) -> Option<u16> {
    CODES.iter().find(|(known, ..)| *known == number).map(|&(.., http_status)| http_status)
}

/// The number of the first code with this HTTP status.
#[cfg(feature = "testing")]
pub(crate) fn find_code(http_status: u16) -> Option<i64> {
    CODES.iter().find(|(.., known)| *known == http_status).map(|&(number, ..)| number)
}

pub(crate) fn get_kind_and_message(http_status: u16) -> (ErrorKind, &'static str) {
    use ErrorKind::*;
    match http_status {
        300..=399 => (Protocol, "the response is a redirect, which is not followed"),
        401 => (Unauthenticated, "the credentials were rejected"),
        403 => (PermissionDenied, "permission was denied"),
        404 => (NotFound, "not found"),
        408 | 504 => (Timeout, "the server timed out"),
        429 => (RateLimited, "a quota is exhausted"),
        499..=599 => (Unavailable, "the server failed"),
        400..=498 => (InvalidRequest, "the server rejected the request"),
        _ => (Protocol, "the response has an unexpected status"),
    }
}

pub(crate) fn get_execution_status(http_status: u16) -> ExecutionStatus {
    // A server may respond with 302 or 303 after it has processed the request.
    match http_status {
        302 | 303 | 408 | 499.. => ExecutionStatus::Unknown,
        _ => ExecutionStatus::Failed,
    }
}
