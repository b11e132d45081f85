//! Reads the user from an OpenID Connect ID token.
//!
//! The signature is not checked. The token comes straight from the token server, over TLS, in the
//! response to this client's own request, so no other party can have supplied it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::model::{User, UserId, UserType, parse_email};

/// The user that a token server's response names. `None` if it has no usable `id_token`.
pub(super) fn parse_user(response: &Value) -> Option<User> {
    let claims = decode_claims(response)?;
    let user_id: UserId = format!("users/{}", claims["sub"].as_str()?).parse().ok()?;
    let mut user = User::new().user_id(user_id).user_type(UserType::Human);
    user.display_name = claims["name"].as_str().unwrap_or_default().into();
    // An email address that Google has not verified may be someone else's.
    if claims["email_verified"] == true || claims["email_verified"] == "true" {
        user.email = claims["email"].as_str().and_then(parse_email).unwrap_or_default().into();
    }
    Some(user)
}

/// The Workspace domain of the user that a token server's response names.
#[cfg(feature = "oauth")]
pub(super) fn parse_hosted_domain(response: &Value) -> Option<String> {
    decode_claims(response)?["hd"].as_str().filter(|domain| !domain.is_empty()).map(str::to_owned)
}

fn decode_claims(response: &Value) -> Option<Value> {
    let payload = response["id_token"].as_str()?.split('.').nth(1)?;
    let payload = BASE64_URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?;
    serde_json::from_slice(&payload).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_claims(claims: Value) -> Option<User> {
        let payload = BASE64_URL_SAFE_NO_PAD.encode(claims.to_string());
        parse_user(&json!({"id_token": format!("header.{payload}.signature")}))
    }

    #[test]
    fn unverified_email_is_dropped() {
        for (is_verified, expected) in [(true, "a@example.com"), (false, "")] {
            let claims =
                json!({"sub": "7", "email": "a@example.com", "email_verified": is_verified});
            let user = parse_claims(claims).unwrap();
            assert_eq!((user.as_ref(), user.email.as_str()), ("users/7", expected));
        }
    }

    #[test]
    fn malformed_token_names_no_user() {
        for claims in [json!([]), json!({"email": "a@example.com"}), json!({"sub": ""})] {
            assert_eq!(parse_claims(claims), None);
        }
        for token in ["", "a.!.c", "a.YQ.c"] {
            assert_eq!(parse_user(&json!({"id_token": token})), None);
        }
    }
}
