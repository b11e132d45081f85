//! Reads Google's JSON credential files. No error quotes a value that might be a secret.

use std::{fs::File, io::Read, path::Path};

use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use super::token_client::GOOGLE_TOKEN_URI;
use crate::{
    error::{Context, Error, Result, redact::sanitize_line},
    transport::parse_secure_url,
};

const MAX_BYTES: u64 = 1 << 20;

/// Reads and parses a file, and names it in any error.
pub(super) fn load_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = path.to_string_lossy();
    let text = text.trim_start_matches([' ', '\n', '"', '\'']);
    if ["{", "ya29.", "1//"].iter().any(|prefix| text.starts_with(prefix)) {
        let hint = "Pass JSON to `Credentials::from_json`. An access token belongs in CHATMCP_ACCESS_TOKEN.";
        return Err(Error::config("the value is JSON or a token, not a path").with_hint(hint));
    }
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let result = match size {
        Err(error) => Err(Error::config(format!("cannot read the credentials file: {error}"))
            .with_hint("Check the path. A `~` or quotes in it are not expanded or removed.")),
        Ok(size) if size as u64 > MAX_BYTES => Err(Error::config("the file exceeds 1 MiB")),
        // PowerShell's `>` writes UTF-16.
        Ok(_) => parse(&encoding_rs::UTF_8.decode(&bytes).0),
    };
    result.context(format_path(path))
}

/// A path as errors show it. Unless it exists or names a JSON file, it might be a secret that was
/// given by mistake.
pub(super) fn format_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_json_path = text.ends_with(".json") && !text.contains('"');
    sanitize_line(if is_json_path || path.symlink_metadata().is_ok() { &text } else { "<path>" })
}

/// A file's fields. They are read by hand because serde's errors quote values.
pub(super) struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn parse(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}').trim_start();
        let message = match serde_json::from_str(json) {
            Ok(Value::Object(fields)) => return Ok(Self(fields)),
            // A second encoding adds quotes around the object, and escapes those inside it.
            _ if json.starts_with("\"{") || json.starts_with("{\\") => {
                "the text is JSON-encoded twice: the object is quoted or escaped".to_owned()
            }
            Ok(_) => "not a JSON object".to_owned(),
            // Parsing into a `Value` fails only on syntax, and that error quotes nothing.
            Err(error) => format!("not valid JSON: {error}"),
        };
        Err(Error::config(message).with_hint("Download the file again, and store it unchanged."))
    }

    pub fn get_optional(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn get_required(&self, key: &str) -> Result<&str> {
        self.get_optional(key).ok_or_else(|| build_missing_field_error(key))
    }

    pub fn get_token_uri(&self) -> Result<Url> {
        // A value of the wrong type must not send the secret to the default URL.
        if self.0.get("token_uri").is_some_and(|uri| !uri.is_null() && uri != "") {
            return parse_secure_url(self.get_required("token_uri")?, "`token_uri`");
        }
        if self.get_optional("universe_domain").is_some_and(|domain| domain != "googleapis.com") {
            return Err(Error::config(
                "a `universe_domain` that is not Google's needs a `token_uri`",
            ));
        }
        parse_secure_url(GOOGLE_TOKEN_URI, "`token_uri`")
    }

    pub fn get_list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// A nested object. It inherits the file's `universe_domain`.
    pub fn get_section(&self, key: &str) -> Option<Self> {
        let mut section = self.0.get(key)?.as_object()?.clone();
        section.entry("universe_domain").or_insert(self.get_optional("universe_domain").into());
        Some(Self(section))
    }

    /// The settings inside an OAuth client file, if this is one.
    pub fn get_oauth_client(&self) -> Option<Self> {
        self.get_section("installed").or_else(|| self.get_section("web"))
    }
}

pub(super) fn parse_secret(key: &str, text: &str) -> Result<SecretString> {
    check_not_masked(&format!("`{key}`"), text)?;
    check_expanded(&format!("`{key}`"), text)?;
    match text.trim() {
        "" => Err(build_missing_field_error(key)),
        text => Ok(text.into()),
    }
}

/// Tools that display credentials often mask the middle of each secret.
pub(super) fn check_not_masked(name: &str, secret: &str) -> Result<()> {
    if ["...", "…", "***", "•"].iter().any(|mask| secret.contains(mask)) {
        return Err(Error::config(format!("{name} is masked, so it is not the secret itself"))
            .with_hint("Export it again without masking, or sign in again (`chatmcp login`)."));
    }
    Ok(())
}

/// MCP hosts and service managers may pass `${NAME}`, `$NAME` or `%NAME%` on without expanding it.
pub(super) fn check_expanded(name: &str, value: &str) -> Result<()> {
    let is_identifier = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    // In a path, the variable is the first component.
    let head = value.trim().split(['/', '\\']).next().unwrap_or_default();
    let variable = (head.strip_prefix("$env:").or(head.strip_prefix('$')))
        .or_else(|| head.strip_prefix('%')?.strip_suffix('%'));

    if value.contains("${") || head.starts_with("$(") || variable.is_some_and(is_identifier) {
        return Err(Error::config(format!("{name} holds an unexpanded variable, not its value"))
            .with_hint(
                "The program that set it does not expand variables. Give the value itself.",
            ));
    }
    Ok(())
}

fn build_missing_field_error(key: &str) -> Error {
    Error::config(format!("`{key}` is missing, empty or not a string"))
}
