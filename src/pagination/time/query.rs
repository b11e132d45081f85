//! A search or a list of messages, as one type.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::range::TimeRange;
use crate::{
    error::{Error, Result},
    model::ConversationId,
    tools::{
        ListMessagesRequest, Paged, SavedQuery, SearchMessagesRequest, SearchMessagesResponse,
        Tool, declaration::Declared, normalize_start_time,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum MessageQuery {
    Search(Box<SearchMessagesRequest>),
    List(Box<ListMessagesRequest>),
}

macro_rules! either {
    ($query:expr, $request:ident => $value:expr) => {
        match $query {
            MessageQuery::Search($request) => $value,
            MessageQuery::List($request) => $value,
        }
    };
}

impl From<SearchMessagesRequest> for MessageQuery {
    /// The server may reject or ignore `orderBy`, so it is never sent.
    fn from(mut request: SearchMessagesRequest) -> Self {
        request.order_by = None;
        Self::Search(Box::new(request))
    }
}

impl From<ListMessagesRequest> for MessageQuery {
    fn from(request: ListMessagesRequest) -> Self {
        Self::List(Box::new(request))
    }
}

impl MessageQuery {
    pub fn get_range(&self) -> TimeRange {
        let (start, end) = match self {
            Self::Search(request) => {
                (request.search_parameters.start_time, request.search_parameters.end_time)
            }
            Self::List(request) => (request.start_time, request.end_time),
        };
        TimeRange { start, end }
    }

    pub fn set_bounds(&mut self, start: Option<Timestamp>, end: Option<Timestamp>) {
        let start = start.and_then(normalize_start_time);
        match self {
            Self::Search(request) => {
                request.search_parameters.start_time = start;
                request.search_parameters.end_time = end;
            }
            Self::List(request) => {
                request.start_time = start;
                request.end_time = end;
            }
        }
    }

    /// The same query, with the bounds that return all of `range`.
    pub fn with_range(mut self, range: TimeRange) -> Self {
        let (start, end) = range.to_request_bounds();
        self.set_bounds(start, end);
        self
    }

    /// The caller's page size, or else the largest.
    pub fn get_page_size(&self) -> u32 {
        self.paging().0.unwrap_or(match self {
            Self::Search(_) => SearchMessagesRequest::MAX_PAGE_SIZE,
            Self::List(_) => ListMessagesRequest::MAX_PAGE_SIZE,
        })
    }

    /// Sets the request's page size explicitly, because `MAX_PAGE_SIZE` is too large for
    /// `list_messages`.
    pub fn with_page_size(mut self) -> Self {
        self.set_paging(Some(self.get_page_size()), self.paging().1.map(str::to_owned));
        self
    }

    pub fn has_page_token(&self) -> bool {
        self.paging().1.is_some_and(|token| !token.is_empty())
    }

    /// Validates the caller's own bounds, and rejects a page token. A token belongs to one time
    /// range, so a read that chooses its own ranges cannot take one.
    pub fn validate_for_ranges(&self) -> Result<()> {
        if self.has_page_token() {
            let problem = "cannot be set in a watch or a read in time order";
            return Err(Error::invalid("pageToken", problem).with_tool(self.name()));
        }
        self.validate()
    }

    pub fn serialize_saved<S: Serializer>(&self, format: S) -> Result<S::Ok, S::Error> {
        either!(self, request => SavedQuery::save::<_, S::Error>(&**request))?.serialize(format)
    }

    pub fn deserialize_saved<'de, D: Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
        let saved = SavedQuery::deserialize(format)?;
        if saved.tool == SearchMessagesRequest::TOOL.name {
            saved.restore::<SearchMessagesRequest, _>().map(Self::from)
        } else {
            saved.restore::<ListMessagesRequest, _>().map(Self::from)
        }
    }
}

impl Tool for MessageQuery {
    /// A `list_messages` response has the same fields, so one type decodes both.
    type Response = SearchMessagesResponse;

    fn name(&self) -> &str {
        either!(self, request => request.name())
    }

    fn conversation(&self) -> Option<ConversationId> {
        either!(self, request => request.conversation())
    }

    fn validate(&self) -> Result<()> {
        either!(self, request => request.validate())
    }

    fn check(&self, page: &SearchMessagesResponse) -> Result<()> {
        page.check_no_embedded_error()
    }
}

impl Paged for MessageQuery {
    const MAX_PAGE_SIZE: u32 = SearchMessagesRequest::MAX_PAGE_SIZE;

    fn paging(&self) -> (Option<u32>, Option<&str>) {
        either!(self, request => request.paging())
    }

    fn set_paging(&mut self, size: Option<u32>, token: Option<String>) {
        either!(self, request => request.set_paging(size, token));
    }

    fn is_newest_first(&self) -> bool {
        either!(self, request => request.is_newest_first())
    }

    fn lower_end_time(&mut self, end: Timestamp) {
        either!(self, request => request.lower_end_time(end));
    }
}
