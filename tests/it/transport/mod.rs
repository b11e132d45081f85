//! One HTTP request and its response.

mod formats;
mod limits;
mod network;
mod rmcp_server;
