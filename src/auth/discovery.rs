//! Finds credentials in the environment. It never probes a metadata server or runs a program.

use std::{
    env,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use super::{
    Credentials,
    file::{check_expanded, format_path},
};
use crate::error::{Context, Error, Result};

const FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";

/// Returns the first credentials found. If those are invalid it fails, and does not fall back to a
/// later source.
pub(crate) fn find_credentials() -> Result<Option<Credentials>> {
    // An unexpanded directory does not exist, so its sign-in would be skipped for another identity.
    for name in [FILE_VARIABLE, "CHATMCP_CONFIG_DIR", "CLOUDSDK_CONFIG"] {
        if let Some(path) = read_path_variable(name).filter(|path| !is_present(path)) {
            check_expanded(name, &path.to_string_lossy())?;
        }
    }

    let default_paths = [get_saved_sign_in_path(), get_gcloud_path()];
    let credentials = if let Some(token) = read_variable("CHATMCP_ACCESS_TOKEN")? {
        Credentials::access_token(token).with_origin("CHATMCP_ACCESS_TOKEN".to_owned())
    } else if let Some(path) = read_path_variable(FILE_VARIABLE) {
        let origin = format!("{FILE_VARIABLE} ({})", format_path(&path));
        Credentials::from_file(&path).context(FILE_VARIABLE)?.with_origin(origin)
    } else if let Some(path) = default_paths.into_iter().flatten().find(|path| is_present(path)) {
        Credentials::from_file(path)?
    } else {
        return Ok(None);
    };
    Ok(Some(read_variable("CHATMCP_SUBJECT")?.into_iter().fold(credentials, Credentials::subject)))
}

pub(crate) fn build_not_found_error() -> Error {
    Error::config("no credentials found: set CHATMCP_ACCESS_TOKEN or GOOGLE_APPLICATION_CREDENTIALS, or sign in")
        .with_hint(
            "Sign in with `chatmcp login CLIENT_FILE` or `gcloud auth application-default login`. \
             A program can use `chatmcp::Login` (feature `login`). \
             The steps are at https://docs.rs/chatmcp/latest/chatmcp/guide/authentication/",
        )
}

pub(super) fn get_saved_sign_in_path() -> Option<PathBuf> {
    let get_default = || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("chatmcp"));
    Some(read_path_variable("CHATMCP_CONFIG_DIR").or_else(get_default)?.join("credentials.json"))
}

fn get_gcloud_path() -> Option<PathBuf> {
    // gcloud ignores XDG_CONFIG_HOME.
    let home_config = env::home_dir().map(|home| home.join(".config"));
    let parent = if cfg!(windows) { read_path_variable("APPDATA") } else { home_config };
    let directory = read_path_variable("CLOUDSDK_CONFIG").or(parent.map(|it| it.join("gcloud")))?;
    Some(directory.join("application_default_credentials.json"))
}

/// A dangling link or an unreadable directory counts as present, so that it is reported.
fn is_present(path: &Path) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// A blank variable counts as unset.
pub(crate) fn read_variable(name: &str) -> Result<Option<String>> {
    let Some(value) = env::var_os(name) else { return Ok(None) };
    let text = value.to_str().ok_or_else(|| Error::config(format!("{name} is not Unicode")))?;
    check_expanded(name, text)?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

fn read_path_variable(name: &str) -> Option<PathBuf> {
    read_variable(name)
        .map_or_else(|_| env::var_os(name).map(PathBuf::from), |text| text.map(PathBuf::from))
}
