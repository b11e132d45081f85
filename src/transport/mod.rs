//! One HTTP attempt: a JSON-RPC request in, and a response or an `AttemptError` out. It knows
//! nothing of Chat.

mod decode;
mod density;
mod endpoint;
mod gzip;
mod network;
mod pool;
mod protocol_version;
mod request;
mod response;

pub(crate) use self::{
    decode::{Outcome, ResultFormat},
    endpoint::{Response, Timing, Transport},
    network::{Application, NetworkSettings},
    pool::{ConnectionPools, parse_secure_url},
    protocol_version::{ProtocolVersion, VersionNegotiator},
    request::{Continuation, Method, Request},
    response::{parse_error_head, read_messages},
};
