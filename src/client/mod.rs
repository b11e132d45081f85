//! The public facade: `Client`, its builder, `Call`, and one method for each tool.

mod builder;
mod call;
mod handle;
mod list_tools;
mod tool_methods;

pub use self::{builder::ClientBuilder, call::Call, handle::Client};
