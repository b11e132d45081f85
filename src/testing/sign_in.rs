//! The methods of [`FakeChat`] that simulate Google's consent page, token server and IAM.

use serde_json::{Value, json};

use super::{
    fake_chat::FakeChat,
    issuer::{CLIENT_ID, CLIENT_SECRET, OPERATOR_REFRESH_TOKEN, SERVICE_ACCOUNT},
};
use crate::{
    auth::{Credentials, Delegation},
    model::User,
};

/// Sign-in. A token issued through these methods has only the granted scopes.
impl FakeChat {
    /// Returns the contents of a `web` client file that points to this fake, for
    /// [`OAuthClient`](crate::OAuthClient).
    pub fn web_client_file(&self, redirect_uri: &str) -> String {
        self.lock_service().issuer.redirect_uris.push(redirect_uri.to_owned());
        let mut client = self.build_oauth_client_json();
        client["redirect_uris"] = json!([redirect_uri]);
        json!({"web": client}).to_string()
    }

    /// Returns the contents of a desktop client file that points to this fake, for `Login`.
    pub fn desktop_client_file(&self) -> String {
        json!({"installed": self.build_oauth_client_json()}).to_string()
    }

    /// Simulates `user` opening the sign-in `url` and granting consent. Returns the redirect URL.
    ///
    /// A real browser can open the `url` too, and gets a page with the same choices.
    #[track_caller]
    pub fn allow_sign_in(&self, url: &str, user: &User) -> String {
        self.submit_consent(url, Some(user), None)
    }

    /// Like [`allow_sign_in`](Self::allow_sign_in), but `user` grants only `scopes`.
    #[track_caller]
    pub fn allow_sign_in_with(&self, url: &str, user: &User, scopes: &[&str]) -> String {
        self.submit_consent(url, Some(user), Some(scopes))
    }

    /// Like [`allow_sign_in`](Self::allow_sign_in), but the user denies consent.
    #[track_caller]
    pub fn decline_sign_in(&self, url: &str) -> String {
        self.submit_consent(url, None, None)
    }

    /// Returns a delegation for the fake's service account, with source credentials that may sign
    /// for it.
    pub fn delegation(&self) -> Delegation {
        let source = Credentials::from_json(&self.build_operator_json().to_string())
            .expect("the fake's own file is valid");
        Delegation::new(SERVICE_ACCOUNT, source)
            .iam_endpoint(self.get_origin())
            .token_uri(self.get_origin() + "/token")
    }

    /// Returns [`delegation`](Self::delegation) as the contents of an
    /// `impersonated_service_account` file, for `GOOGLE_APPLICATION_CREDENTIALS`.
    pub fn impersonation_file(&self) -> String {
        let url = format!(
            "{}/v1/projects/-/serviceAccounts/{SERVICE_ACCOUNT}:generateAccessToken",
            self.get_origin()
        );
        let file = json!({
            "type": "impersonated_service_account",
            "service_account_impersonation_url": url,
            "source_credentials": self.build_operator_json(),
            "delegates": [],
        });
        file.to_string()
    }

    /// Sets the scopes that the domain has delegated to the service account. The default is all
    /// scopes.
    pub fn set_delegated_scopes(&self, scopes: &[&str]) {
        self.lock_service().issuer.delegated_scopes =
            Some(scopes.iter().map(|&scope| scope.to_owned()).collect());
    }

    /// Sets whether the source credentials have the role that `signJwt` requires. The default is
    /// `true`.
    pub fn set_signing_role(&self, is_granted: bool) {
        self.lock_service().issuer.lacks_signing_role = !is_granted;
    }

    /// Makes `user` a member of a Workspace domain, which a sign-in reports as
    /// [`Grant::hosted_domain`](crate::Grant::hosted_domain). By default a user has none.
    #[track_caller]
    pub fn set_hosted_domain(&self, user: &User, domain: &str) {
        let service = &mut *self.lock_service();
        let index = service.workspace.get_user_index(user);
        service.issuer.hosted_domains.insert(index, domain.to_owned());
    }

    /// Deletes the account of `user`, so that no token is issued or accepted for it. Its messages
    /// remain.
    #[track_caller]
    pub fn delete_user(&self, user: &User) {
        let service = &mut *self.lock_service();
        service.issuer.deleted_users.insert(service.workspace.get_user_index(user));
    }

    #[track_caller]
    fn submit_consent(&self, url: &str, user: Option<&User>, scopes: Option<&[&str]>) -> String {
        let service = &mut *self.lock_service();
        let (query, user) = (
            url.split_once('?').unwrap_or_default().1,
            user.map(|user| service.workspace.get_user_index(user)),
        );
        service
            .issuer
            .authorize_request(query, user, scopes)
            .expect("Google would show an error page")
    }

    fn build_oauth_client_json(&self) -> Value {
        let (auth_uri, token_uri) = (self.get_origin() + "/auth", self.get_origin() + "/token");
        json!({"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "auth_uri": auth_uri, "token_uri": token_uri})
    }

    fn build_operator_json(&self) -> Value {
        let mut file = self.build_oauth_client_json();
        (file["type"], file["refresh_token"]) =
            (json!("authorized_user"), json!(OPERATOR_REFRESH_TOKEN));
        file
    }
}
