//! The causes of a failed token request, and the hint for each.

use super::token_source::TokenRequest;
use crate::error::{
    Error, ErrorKind,
    patterns::{TokenErrorCause, find_token_error_cause},
};

/// Why a sign-in or a token was rejected. See [`Error::sign_in_problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SignInProblem {
    /// The user declined on Google's consent page.
    Declined,
    /// The user's sign-in has expired or been revoked. Have them sign in again.
    Expired,
    /// The administrator's session policy requires the user to sign in again.
    SessionPolicy,
    /// The OAuth client no longer exists, or has another secret.
    BadClient,
    /// The source credentials may not sign for the service account. This stops every user.
    MissingRole,
    /// The user's domain has not delegated these scopes to the service account.
    MissingDelegation,
    /// The user has left the domain, or never was in it. A job can skip them.
    UserGone,
    /// The service account or its key no longer exists, or is disabled.
    BadServiceAccount,
    /// This machine's clock is too far off to sign a grant.
    WrongClock,
    /// The administrator's policy blocks the app or its scopes. Signing in again does not help.
    AdminPolicy,
}

impl Error {
    /// Why a sign-in or a token was rejected, if that is what happened and the cause is known.
    pub fn sign_in_problem(&self) -> Option<SignInProblem> {
        self.get_attachment().copied()
    }
}

/// A service account's request to act as a user.
pub(super) struct Impersonation<'a> {
    pub service_account: &'a str,
    pub request: &'a TokenRequest,
}

impl SignInProblem {
    /// Sets the kind, message and hint of `error` for this problem. The server's message is kept.
    pub(super) fn apply_to(self, error: Error, grant: Option<&Impersonation<'_>>) -> Error {
        use SignInProblem::*;
        let account = grant.map_or("", |grant| grant.service_account);
        let scopes = grant.map(|grant| grant.request.scopes.join(",")).unwrap_or_default();
        let user = match grant.and_then(|grant| grant.request.subject.as_deref()) {
            Some(subject) => &format!("{subject} cannot be impersonated"),
            None => "cannot act as the user",
        };

        let kind = match self {
            MissingRole => ErrorKind::Config,
            Declined | AdminPolicy | MissingDelegation | UserGone => ErrorKind::PermissionDenied,
            _ => ErrorKind::Unauthenticated,
        };

        let message = match self {
            Declined => "the user declined to sign in",
            Expired => "the sign-in has expired or been revoked",
            SessionPolicy => "the sign-in must be renewed",
            AdminPolicy => "an administrator's policy blocks this app",
            BadClient => "the OAuth client was rejected",
            MissingRole => &format!("the source credentials may not sign for {account}"),
            MissingDelegation => &format!("{user}: their domain has not delegated these scopes"),
            UserGone => &format!("{user}: there is no such user"),
            BadServiceAccount => {
                "the service account is deleted or disabled, or its key is invalid"
            }
            WrongClock => "the signed grant is out of date",
        };

        let hint = match self {
            Declined => "Start the sign-in again if they want to allow access.",
            Expired => {
                "Sign in again (`chatmcp login`). An app in testing mode ends each sign-in after seven days."
            }
            SessionPolicy => {
                "Sign in again (`chatmcp login`). The administrator's session policy requires it."
            }
            AdminPolicy => "Only the Workspace administrator can allow the app and its scopes.",
            BadClient => "Check that the client still exists and has this secret.",
            MissingRole => "Grant them the role Service Account Token Creator on that account.",
            MissingDelegation => &format!(
                "In that user's Admin console, under domain-wide delegation, authorise the service account's numeric client ID for: {scopes}"
            ),
            UserGone => "Skip this user, whose account is deleted or is not in the domain.",
            BadServiceAccount => "Check that the account and its key exist and are enabled.",
            WrongClock => "Set this machine's clock.",
        };
        error.with_kind(kind, message).with_hint(hint).with_attachment(self)
    }
}

/// Explains the token server's rejection of a user's grant or, with `grant`, of a signed one.
pub(super) fn diagnose_token_error(error: Error, grant: Option<&Impersonation<'_>>) -> Error {
    use SignInProblem::*;
    let cause = find_token_error_cause(error.server_message().unwrap_or_default());
    let code = error.reason().unwrap_or_default();
    let is_client_error = matches!(code, "invalid_client" | "deleted_client" | "disabled_client");
    let problem = match (code, cause, grant) {
        _ if error.kind() != ErrorKind::Unauthenticated => return error,
        (_, Some(TokenErrorCause::SessionPolicy), _) => SessionPolicy,
        ("invalid_grant" | "invalid_request", Some(TokenErrorCause::NoSuchUser), _) => UserGone,
        ("invalid_grant", _, None) => Expired,
        ("admin_policy_enforced", _, None) => AdminPolicy,
        (.., None) if is_client_error || code == "unauthorized_client" => BadClient,
        ("unauthorized_client" | "access_denied" | "admin_policy_enforced", _, Some(_)) => {
            MissingDelegation
        }
        ("invalid_grant", Some(TokenErrorCause::ClockSkew), Some(_)) => WrongClock,
        (.., Some(_)) if is_client_error || code == "invalid_grant" => BadServiceAccount,
        _ => return error,
    };
    problem.apply_to(error, grant)
}
