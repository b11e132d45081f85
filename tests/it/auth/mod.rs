//! Credentials, tokens and sign-in.

mod delegation;
mod discovery;
mod files;
mod identity;
mod login;
mod oauth;
mod service_account;
mod tokens;
