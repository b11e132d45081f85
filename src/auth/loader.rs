//! Chooses the token source for a credentials file.

use std::path::Path;

use super::{
    Credentials, Delegation, ServiceAccountKey,
    file::{Fields, format_path, load_file},
    sources::OAuthApp,
};
use crate::{
    error::{Error, Result},
    model::is_email,
};

impl Credentials {
    /// Reads an `authorized_user` file, as gcloud and the browser sign-in save them, an
    /// `impersonated_service_account` file, or a service-account key.
    ///
    /// # Errors
    ///
    /// A file that cannot be read or used is [`Config`](crate::ErrorKind::Config), and the error
    /// names the file's kind.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ok(load_file(path.as_ref(), Self::from_json)?.with_origin(format_path(path.as_ref())))
    }

    /// Parses the contents of a file that [`from_file`](Self::from_file) reads.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the text is not JSON, is an unsupported kind of
    /// file, or has a missing or invalid field.
    pub fn from_json(json: &str) -> Result<Self> {
        Ok(parse_credentials(&Fields::parse(json)?)?.with_source_text(json))
    }
}

fn parse_credentials(fields: &Fields) -> Result<Credentials> {
    let credentials = match fields.get_optional("type") {
        Some("service_account") => {
            ServiceAccountKey::from_fields(fields).map(Credentials::service_account)?
        }
        Some("impersonated_service_account") => {
            Credentials::delegation(Delegation::from_fields(fields, parse_credentials)?)
        }
        Some("authorized_user") => parse_authorized_user(fields)?,
        // Google's Python library saves a user's credentials with no `type`.
        None if ["client_id", "refresh_token"].iter().all(|key| fields.0.contains_key(*key)) => {
            parse_authorized_user(fields)?
        }
        _ => return Err(build_unsupported_file_error(fields)),
    };
    let quota_project = fields.get_optional("quota_project_id").map(str::to_owned);
    Ok(credentials.with_settings(|settings| settings.quota_project = quota_project))
}

fn parse_authorized_user(fields: &Fields) -> Result<Credentials> {
    let token = fields.get_optional("refresh_token").unwrap_or_default();
    let credentials = Credentials::from_refresh_token(OAuthApp::from_fields(fields), token);
    credentials.validate()?;
    let email = fields.get_optional("account").filter(|account| is_email(account));
    Ok(email.into_iter().fold(credentials, Credentials::set_user_email))
}

fn build_unsupported_file_error(fields: &Fields) -> Error {
    let has_token =
        ["refresh_token", "access_token", "token"].iter().any(|key| fields.0.contains_key(*key));
    let (message, hint) = match fields.get_optional("type") {
        None if fields.get_oauth_client().is_some() => (
            "this is an OAuth client file, which names an app but no user",
            "Sign in with it first: `chatmcp login FILE`. A program can use `chatmcp::Login` or `chatmcp::OAuthClient`.",
        ),
        None if has_token => (
            "this is another library's token file, with no `client_id` or no `refresh_token`",
            "Add the `client_id` and `client_secret` of its OAuth client, or sign in again (`chatmcp login`).",
        ),
        Some("external_account" | "external_account_authorized_user") => (
            "the type `external_account` is not supported directly: it is for workload identity",
            "Get its tokens from the `google-cloud-auth` crate through `Credentials::from_fn`, and make that the \
             source of a `Delegation`. See https://docs.rs/chatmcp/latest/chatmcp/guide/authentication/",
        ),
        // The value is not quoted, because it might be a secret in the wrong field.
        _ => (
            "not a supported credentials file: its `type` is missing or unknown",
            "Use the type `authorized_user`, `impersonated_service_account` or `service_account`.",
        ),
    };
    Error::config(message).with_hint(hint)
}
