//! `tools/list`

use std::collections::HashSet;

use serde::Deserialize;

use super::Client;
use crate::{
    error::{Error, Result},
    execution::{Operation, execute},
    retry::RetryMode::{Budgeted, IgnoreBudget},
    tools::{Effect, Quota, ToolInfo},
    transport::{Method, ResultFormat},
};

const MAX_PAGES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage {
    tools: Vec<ToolInfo>,
    /// Unlike an empty page token, an empty cursor still means that there is another page.
    next_cursor: Option<String>,
}

impl Client {
    /// Lists the server's tools. [`Drift::find`](crate::Drift::find) compares them with this crate.
    ///
    /// Success proves nothing about the user's access: Google lists its tools to anyone.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let tools = chat.list_tools().await?;
    /// assert!(tools.iter().any(|tool| tool.name == "search_messages"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Protocol`](crate::ErrorKind::Protocol) if the server repeats a cursor, or the list has
    /// more than 100 pages. See also [the errors of every call](crate::Call#errors).
    pub async fn list_tools(&self) -> Result<Vec<ToolInfo>> {
        let mut tools = Vec::new();
        let mut cursor = None;
        let mut seen_cursors = HashSet::new();
        loop {
            let operation = Operation {
                method: Method::ListTools { cursor: cursor.as_deref() },
                effect: Effect::Read,
                quota: Quota::Read,
                conversation: None,
                uses_space_quota: false,
                get_scopes: &Vec::new,
                retry_mode: if cursor.is_some() { IgnoreBudget } else { Budgeted },
                is_known_query: false,
                send_tracker: None,
            };

            let check = |page: &mut ToolPage| match &page.next_cursor {
                Some(next) if seen_cursors.contains(next) => {
                    Err(Error::protocol("the server repeated a cursor"))
                }
                Some(_) if seen_cursors.len() + 1 >= MAX_PAGES => {
                    Err(Error::protocol(format!("the list has more than {MAX_PAGES} pages")))
                }
                _ => Ok(()),
            };
            let page = execute(&self.context, operation, None, &ResultFormat::Bare, check).await?;

            tools.extend(page.data.tools);
            cursor = page.data.next_cursor;
            seen_cursors.extend(cursor.clone());
            if cursor.is_none() {
                return Ok(tools);
            }
        }
    }
}
