//! The OAuth scopes that Chat's tools use.
//!
//! Which tool needs which scope is taken from the Chat REST API and Google's MCP reference.

pub use crate::tools::scope::*;
use crate::{error::Result, tools::catalog};

/// Returns the smallest set of scopes that these tools require, in order of first use.
///
/// A few optional arguments need a further scope, such as `isUnread` and `historyOn`. Those scopes
/// are left out. [`Tool::scopes`](crate::Tool::scopes) returns all that one request needs.
///
/// ```
/// use chatmcp::scope;
///
/// let scopes = scope::get_required_scopes(["search_messages", "list_messages", "add_reaction"])?;
/// assert_eq!(scopes, [scope::MESSAGES_READONLY, scope::REACTIONS_CREATE]);
/// # Ok::<(), chatmcp::Error>(())
/// ```
///
/// # Errors
///
/// [`Config`](crate::ErrorKind::Config) if a name is not one of Chat's tools.
pub fn get_required_scopes(
    tool_names: impl IntoIterator<Item: AsRef<str>>,
) -> Result<Vec<&'static str>> {
    let mut scopes = Vec::new();
    for name in tool_names {
        let scope = catalog::get_declaration(name.as_ref())?.scope;
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    Ok(scopes)
}
