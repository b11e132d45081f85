//! HTTP routes for the consent page, the token endpoints and IAM's `signJwt`.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::{Path, RawQuery, State},
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{issuer::parse_form, service::Service};
use crate::runtime::lock;

type SharedService = Arc<Mutex<Service>>;

pub(super) fn build_router() -> Router<SharedService> {
    Router::new()
        .route("/auth", get(render_consent_page).post(handle_consent))
        .route("/token", post(handle_token))
        .route("/revoke", post(handle_revoke))
        .route("/v1/projects/-/serviceAccounts/{method}", post(handle_sign_jwt))
}

pub(super) fn get_bearer_token(headers: &HeaderMap) -> &str {
    headers
        .get(AUTHORIZATION)
        .and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "))
        .unwrap_or_default()
}

async fn render_consent_page(State(service): State<SharedService>) -> Html<String> {
    let service = lock(&service);
    let users =
        service.workspace.users.iter().enumerate().filter(|(_, user)| !user.email.is_empty());
    let buttons = users.map(|(index, user)| {
        let name = user.display_name.replace('&', "&amp;").replace('<', "&lt;");
        format!("<p><button name=user value={index}>Continue as {name}</button>")
    });
    Html(format!(
        "<!DOCTYPE html><meta charset=utf-8><title>FakeChat sign-in</title>\
         <body style='font: 1rem system-ui; max-width: 30rem; margin: 4rem auto'><h1>FakeChat sign-in</h1>\
         <p>This is not Google. Choose an invented user.<form method=post>{}<p><button>Decline</button></form>",
        String::from_iter(buttons)
    ))
}

async fn handle_consent(
    State(service): State<SharedService>,
    RawQuery(query): RawQuery,
    form: String,
) -> Response {
    let service = &mut *lock(&service);
    let user = parse_form(&form).get("user").and_then(|index| index.parse().ok());
    let user = user.filter(|&index| index < service.workspace.users.len());
    match service.issuer.authorize_request(&query.unwrap_or_default(), user, None) {
        Ok(url) => Redirect::to(&url).into_response(),
        Err(code) => (StatusCode::BAD_REQUEST, code).into_response(),
    }
}

async fn handle_token(State(service): State<SharedService>, form: String) -> Response {
    let service = &mut *lock(&service);
    build_oauth_response(service.issuer.issue_token(&parse_form(&form), &service.workspace))
}

async fn handle_revoke(State(service): State<SharedService>, form: String) -> Response {
    build_oauth_response(
        lock(&service).issuer.revoke_token(&parse_form(&form).remove("token").unwrap_or_default()),
    )
}

async fn handle_sign_jwt(
    State(service): State<SharedService>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let (service, body) = (&mut *lock(&service), body.parse().unwrap_or_default());
    match service.issuer.sign_jwt(get_bearer_token(&headers), &method, &body, &service.workspace) {
        Ok(signed) => build_json_response(200, &signed),
        Err((code, message)) => {
            build_json_response(code, &json!({"error": {"code": code, "message": message}}))
        }
    }
}

fn build_oauth_response(result: Result<Value, (&str, &str)>) -> Response {
    match result {
        Ok(body) => build_json_response(200, &body),
        Err((code, description)) => {
            build_json_response(400, &json!({"error": code, "error_description": description}))
        }
    }
}

fn build_json_response(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or_default();
    (status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
