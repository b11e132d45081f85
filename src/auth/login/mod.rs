//! Browser sign-in on the user's own machine.

mod callback_server;
mod flow;

pub use self::flow::{Login, PendingLogin, SignIn};
