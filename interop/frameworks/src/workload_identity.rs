use std::time::Duration;

use chatmcp::{AccessToken, Credentials, Delegation, scope};
use google_cloud_auth::credentials::Builder;

pub fn build_credentials(account: &str) -> Result<Credentials, Box<dyn std::error::Error>> {
    let google =
        Builder::default().with_scopes([scope::CLOUD_PLATFORM]).build_access_token_credentials()?;
    // That crate has its own cache and does not say when a token expires, so ask it often.
    let wrap_token = |token| AccessToken::new(token).expires_in(Duration::from_secs(60));
    let source = Credentials::from_fn(move || {
        let google = google.clone();
        async move { google.access_token().await.map(|it| wrap_token(it.token)) }
    });
    Ok(Credentials::delegation(Delegation::new(account, source)))
}
