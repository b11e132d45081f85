//! The user that a call acts as: credentials, their sources, and their cached access tokens.

mod cache;
mod credentials;
pub(crate) mod discovery;
mod file;
mod id_token;
mod jwt_grant;
mod loader;
#[cfg(feature = "login")]
mod login;
#[cfg(feature = "oauth")]
mod oauth;
mod problem;
mod sources;
mod token;
mod token_client;
mod token_source;

pub(crate) use self::credentials::Identification;
#[cfg(feature = "login")]
pub use self::login::{Login, PendingLogin, SignIn};
#[cfg(feature = "oauth")]
pub use self::oauth::{Grant, OAuthClient, PendingSignIn};
pub use self::{
    credentials::Credentials,
    problem::SignInProblem,
    sources::{Delegation, ServiceAccountKey},
    token::AccessToken,
};
pub(crate) use self::{
    credentials::parse_quota_project, token::BearerToken, token_client::TokenClient,
};
