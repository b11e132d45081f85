//! The description of one call.

use super::send_ledger::SendTracker;
use crate::{
    model::{ChatMessage, ConversationId, parse_email},
    retry::RetryMode,
    tools::{Effect, Quota, catalog, declaration::collect_private_values},
    transport::Method,
};

/// What the orchestrator needs to know about a call.
pub(crate) struct Operation<'a> {
    pub method: Method<'a>,
    pub effect: Effect,
    pub quota: Quota,
    pub conversation: Option<ConversationId>,
    /// Whether the call counts against the rate of `conversation`.
    pub uses_space_quota: bool,
    /// Lazy, because only service accounts and hints need the scopes.
    pub get_scopes: &'a (dyn Fn() -> Vec<&'static str> + Sync),
    pub retry_mode: RetryMode,
    /// The server has accepted this query before, on an earlier page.
    pub is_known_query: bool,
    /// Set for a `send_message`.
    pub send_tracker: Option<&'a mut SendTracker>,
}

impl Operation<'_> {
    /// The argument values that an error must not echo.
    pub(super) fn list_private_values(&self) -> Vec<String> {
        let declared =
            catalog::find(self.method.get_label()).map_or(&[][..], |tool| tool.arguments);
        let mut values = Vec::new();
        for value in collect_private_values(declared, &self.method.parse_arguments()) {
            // A server may echo Markdown as rendered text, or a single word of a short phrase.
            let rendered = ChatMessage::new().plaintext_body(&value).text();
            if rendered.split_whitespace().nth(3).is_none() {
                values.extend(
                    rendered.split_whitespace().filter(|word| word.len() > 3).map(String::from),
                );
            }
            // The server may also echo only the email address in a pasted form, or quote it in a
            // URL.
            if let Some(email) = parse_email(&value) {
                values.extend([email.to_owned(), email.replace('@', "%40")]);
            }
            values.extend([value, rendered]);
        }
        values
    }
}
