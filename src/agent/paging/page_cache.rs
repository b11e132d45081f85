//! Remembers the page at which a list with no time order last stopped.
//!
//! Such a list can otherwise reach its anchor only from its start, which makes a read of all of it
//! quadratic. A miss costs requests and changes no result.

use std::{sync::Arc, time::Duration};

use crate::{
    cache::Cache, model::proto_json::compute_fingerprint, pagination::Position, tools::Tool,
};

const MAX_CACHED_LISTS: usize = 16;

/// One user's, by the request's fingerprint. It holds page tokens and hashes, and no item.
#[derive(Clone)]
pub(crate) struct PageCache(Arc<Cache<String, Arc<CachedPage>>>);

struct CachedPage {
    start: Position,
    /// The `id_hash` of each item's anchor.
    id_hashes: Vec<u32>,
}

impl PageCache {
    pub fn new() -> Self {
        Self(Arc::new(Cache::new(MAX_CACHED_LISTS)))
    }

    /// The start of the page that held this item, if it was the last page read for `request`.
    pub(super) fn find_page(&self, request: &impl Tool, id_hash: u32) -> Option<Position> {
        let page = self.0.get(&compute_key(request), Duration::MAX)?;
        page.id_hashes.contains(&id_hash).then(|| page.start.clone())
    }

    pub(super) fn record_page(&self, request: &impl Tool, start: Position, id_hashes: Vec<u32>) {
        // The first page needs no token.
        if !start.page.page_token.is_empty() {
            self.0.insert(compute_key(request), Arc::new(CachedPage { start, id_hashes }));
        }
    }
}

fn compute_key(request: &impl Tool) -> String {
    compute_fingerprint(&(request.name(), request))
}
