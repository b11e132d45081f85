//! One file for each `TokenSource`, with its `Credentials` constructor.

mod callback;
mod delegation;
#[cfg(feature = "gcp-auth")]
mod provider;
mod refresh_token;
mod service_account;
mod static_token;

pub(super) use self::refresh_token::OAuthApp;
pub use self::{delegation::Delegation, service_account::ServiceAccountKey};
