//! Pagination and page tokens.
//!
//! Every page comes from a snapshot taken at the first page. A token contains enough to rebuild
//! that snapshot, so the cache is only an optimization, and a token is valid in another fake with
//! the same data.

use std::{collections::VecDeque, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};

use super::{fault::Fault, tool_error::ToolError};
use crate::{model::proto_json::compute_fingerprint, tools::Paged};

const MAX_CACHED_LISTS: usize = 64;
const LOOPING_TOKEN: &str = "looping";

#[derive(Default)]
pub(super) struct PagingState {
    /// Tokens of an earlier generation are rejected.
    pub generation: u64,
    issued_token_count: usize,
    cached_lists: VecDeque<(String, Arc<[usize]>)>,
}

/// The caller, the injected fault and the workspace snapshot of one request.
#[derive(Clone, Copy)]
pub(super) struct RequestContext {
    pub caller: usize,
    pub fault: Fault,
    /// The number of messages in the workspace, which identifies the snapshot.
    pub message_count: usize,
}

pub(super) struct Page {
    indexes: Vec<usize>,
    pub next_token: Option<String>,
    has_omitted_content: bool,
}

impl PagingState {
    /// Returns one page of the indexes from `find_results`, which receives the snapshot's message
    /// count.
    pub fn get_page<T: Paged>(
        &mut self,
        context: RequestContext,
        request: &T,
        default_size: u32,
        find_results: impl FnOnce(usize) -> Vec<usize>,
    ) -> Result<Page, ToolError> {
        let (size, token) = request.paging();
        let token = token.filter(|token| !token.is_empty());
        if context.fault == Fault::LoopingToken || token == Some(LOOPING_TOKEN) {
            let next_token = Some(token.unwrap_or(LOOPING_TOKEN).to_owned());
            return Ok(Page { indexes: Vec::new(), next_token, has_omitted_content: false });
        }
        let mut query = request.clone();
        query.set_paging(None, None);
        let query = compute_fingerprint(&(request.name(), query, context.caller, self.generation));
        self.issued_token_count += 1;
        let (message_count, list_id, offset) = match token {
            None => (context.message_count, self.issued_token_count, 0),
            Some(token) => parse_token(token, &query)
                .ok_or_else(|| ToolError::invalid_argument("Invalid page token."))?,
        };

        let key = format!("{query}.{message_count}.{list_id}");
        let cached = self
            .cached_lists
            .iter()
            .position(|(cached, _)| *cached == key)
            .and_then(|index| self.cached_lists.remove(index));
        let results =
            cached.map_or_else(|| find_results(message_count).into(), |(_, results)| results);
        let size = if context.fault == Fault::EmptyPage {
            0
        } else {
            size.unwrap_or(default_size) as usize
        };
        let indexes: Vec<_> = results.iter().skip(offset).take(size).copied().collect();
        let next_offset = offset + indexes.len();
        let has_next_page = next_offset < results.len() || size == 0;
        let next_token =
            has_next_page.then(|| format!("{key}.{next_offset}.{}", self.issued_token_count));
        if has_next_page {
            self.cached_lists.push_front((key, results));
            self.cached_lists.truncate(MAX_CACHED_LISTS);
        }
        Ok(Page { indexes, next_token, has_omitted_content: context.fault == Fault::Withhold })
    }
}

fn parse_token(token: &str, query: &str) -> Option<(usize, usize, usize)> {
    let mut numbers =
        token.strip_prefix(query)?.split('.').skip(1).map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??, numbers.next()??))
}

impl Page {
    /// Serializes the page as proto3 JSON, with its items under `key`.
    pub fn into_json<T: Serialize>(self, key: &str, get_item: impl Fn(usize) -> T) -> Value {
        let mut page = json!({});
        if !self.indexes.is_empty() {
            page[key] = self.indexes.into_iter().map(|index| json!(get_item(index))).collect();
        }
        if let Some(token) = self.next_token {
            page["nextPageToken"] = token.into();
        }
        if self.has_omitted_content {
            page["omittedContent"] = json!([{"fakeReason": "scripted"}]);
        }
        page
    }
}
