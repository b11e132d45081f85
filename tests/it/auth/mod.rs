//! Credentials, tokens and sign-in.

mod delegation;
mod discovery;
mod identity;
mod login;
mod oauth;
mod tokens;
