//! Finds a conversation from what a user would type.

use std::time::Duration;

use super::{
    conversation_by_id::find_by_id,
    directory::{Directory, MISS_TTL, NAME_TTL},
};
use crate::{
    approval::ApprovalAnswer,
    cache::CachePolicy,
    client::Client,
    error::{Cause, Error, ErrorKind, Result},
    model::{Conversation, ConversationId, ConversationName, ConversationType, NameKey, SpaceName},
    tools::{ListMessagesRequest, SearchConversationsRequest},
};

impl Client {
    /// Finds a conversation by a space's name, a user's email address, an id or a link.
    ///
    /// A name must be complete. Letter case, Unicode form, spacing, the style of quotes and variation
    /// selectors are ignored. An email address gives the direct message with that user. Each takes
    /// one request, and a name that the server's own search misses takes one more.
    ///
    /// `spaces/ID` or a link takes no request, so the result then has only its `conversation_id`, and
    /// nothing shows that the conversation exists. A bare word is a name first. If no space has that
    /// name and it looks like an id, such as `AAAAx7Yz_9Q`, it gives that conversation if it exists.
    ///
    /// For many names, use a [`directory`](Self::directory).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let release = chat.find_conversation("release").await?;
    /// assert_eq!(release.display_name, "Release");
    /// assert!(!chat.list_messages(&release).await?.messages.is_empty());
    ///
    /// let error = chat.find_conversation("Inc").await.unwrap_err();
    /// assert_eq!(error.candidates()[0].display_name, "Incidents");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::NotFound`] if nothing matches. [`Error::candidates`] lists any partial
    ///   matches.
    /// - [`ErrorKind::InvalidRequest`] if the text is blank or is a malformed id or link, or if
    ///   several conversations match. [`Error::candidates`] lists those.
    /// - [`ErrorKind::Incomplete`] if the server's list is incomplete, so that a match may be
    ///   missing.
    /// - Any error of [`search_conversations`](Self::search_conversations).
    pub async fn find_conversation(&self, text: impl AsRef<str>) -> Result<Conversation> {
        let name = ConversationName::parse(text.as_ref())?;
        let directory = self.directory();
        // One search is enough for most names, however many spaces the user has.
        if let ConversationName::Space(space) = &name
            && space.is_plain()
            && space.as_bare_id().is_none()
        {
            let request = SearchConversationsRequest::new().space_name_query(space.build_query());
            let policy = directory.build_policy(NAME_TTL);
            let hits = directory.search_conversations(request, policy, None).await?;
            let (exact, _) = match_spaces(space, hits.items.iter());
            if hits.is_complete && !exact.is_empty() {
                return select_conversation(exact);
            }
        }
        directory.resolve_name(&name, None).await
    }
}

impl Directory {
    /// Like [`Client::find_conversation`], but any number of names take one list of spaces, and a
    /// space's id or link gives its name too.
    ///
    /// Each email address takes a request, and so does each name if the list is incomplete. A name
    /// that is missing from a list of more than ten seconds ago is looked for in a new one.
    ///
    /// # Errors
    ///
    /// The same as [`Client::find_conversation`].
    pub async fn find(&self, text: impl AsRef<str>) -> Result<Conversation> {
        let name = ConversationName::parse(text.as_ref())?;
        if let ConversationName::Id(id) = &name {
            let spaces = self.list_spaces(self.build_policy(NAME_TTL)).await?;
            if let Some(space) = find_by_id(&spaces, id) {
                return Ok(space);
            }
        }
        self.resolve_name(&name, None).await
    }

    /// `answer` is for an approval that an earlier call with this name asked for.
    pub(crate) async fn resolve_name(
        &self,
        name: &ConversationName,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Conversation> {
        let miss_ttl = match name {
            ConversationName::Space(_) => MISS_TTL,
            _ => Duration::ZERO,
        };
        let miss_policy = self.build_policy(miss_ttl);
        let find = async |policy| {
            let search = NameSearch { directory: self, policy, answer };
            match name {
                ConversationName::Id(id) => Ok(Conversation::new().conversation_id(id.clone())),
                ConversationName::Email(email) => search.find_direct_message(email).await,
                ConversationName::Space(space) => search.find_space(space).await,
            }
        };
        let error = match find(self.build_policy(NAME_TTL)).await {
            Err(error) if is_miss(&error) => match find(miss_policy).await {
                Err(error) if is_miss(&error) => error,
                result => return result,
            },
            result => return result,
        };
        if let ConversationName::Space(space) = name
            && let Some(id) = space.as_bare_id().filter(|id| self.is_allowed(id))
            && self.is_readable(&id).await?
        {
            return Ok(Conversation::new().conversation_id(id));
        }
        Err(error)
    }

    async fn is_readable(&self, id: &ConversationId) -> Result<bool> {
        use ErrorKind::{InvalidRequest, NotFound, PermissionDenied};
        let Err(error) = self.client.call(ListMessagesRequest::new(id).page_size(1)).await else {
            return Ok(true);
        };
        let is_about_id = error.is_from_endpoint()
            && matches!(error.kind(), InvalidRequest | NotFound | PermissionDenied)
            && matches!(error.cause(), None | Some(Cause::NoPermission));
        if is_about_id { Ok(false) } else { Err(error) }
    }
}

struct NameSearch<'a> {
    directory: &'a Directory,
    policy: CachePolicy,
    answer: Option<&'a ApprovalAnswer>,
}

impl NameSearch<'_> {
    /// Returns the allowed results, and whether the list is complete.
    async fn search(
        &self,
        request: SearchConversationsRequest,
    ) -> Result<(Vec<Conversation>, bool)> {
        self.directory.search_allowed_conversations(request, self.policy, self.answer).await
    }

    async fn find_direct_message(&self, email: &str) -> Result<Conversation> {
        use ConversationType::{GroupChat, NamedSpace};
        let request = SearchConversationsRequest::new().participants([email]);
        let (hits, is_complete) = self.search(request).await?;
        let (direct, others): (Vec<_>, Vec<_>) = hits
            .into_iter()
            .partition(|hit| !matches!(hit.conversation_type, Some(GroupChat | NamedSpace)));
        // There is only one direct message with a user, so an incomplete list cannot hide another.
        if !direct.is_empty() {
            return select_conversation(direct);
        }
        let message = "there is no direct message with that user; create_conversation starts one";
        Err(build_miss_error(message, is_complete, others))
    }

    async fn find_space(&self, name: &SpaceName) -> Result<Conversation> {
        let (mut spaces, is_complete) = self.search(SearchConversationsRequest::new()).await?;
        let mut has_all_exact_matches = is_complete;
        if !is_complete {
            let request = SearchConversationsRequest::new().space_name_query(name.build_query());
            let (hits, are_hits_complete) = self.search(request).await?;
            has_all_exact_matches = are_hits_complete;
            spaces.extend(hits);
            spaces.sort_by(|a, b| a.conversation_id.cmp(&b.conversation_id));
            spaces.dedup_by(|a, b| a.conversation_id == b.conversation_id);
        }
        let (exact, partial) = match_spaces(name, spaces.iter());
        if exact.len() > 1 || (exact.len() == 1 && has_all_exact_matches) {
            return select_conversation(exact);
        }
        let has_id = |space: &&Conversation| {
            space.conversation_id.as_ref().is_some_and(|id| id.get_key() == name.as_str())
        };
        match spaces.iter().find(has_id) {
            Some(space) if exact.is_empty() => Ok(space.clone()),
            _ => Err(build_miss_error(
                "no space has that name",
                is_complete,
                [exact, partial].concat(),
            )),
        }
    }
}

/// Returns the spaces that have `name`, and those that match it partly, sorted by name.
fn match_spaces<'a>(
    name: &SpaceName,
    spaces: impl Iterator<Item = &'a Conversation>,
) -> (Vec<Conversation>, Vec<Conversation>) {
    let name = NameKey::new(name.as_str());
    let (mut exact, mut partial) = (Vec::new(), Vec::new());
    for space in spaces.filter(|space| space.conversation_id.is_some()) {
        let key = NameKey::new(&space.display_name);
        if key == name {
            exact.push(space.clone());
        } else if name.is_part_of(&key) {
            partial.push(space.clone());
        }
    }
    partial.sort_by(|a, b| a.display_name.cmp(&b.display_name));
    (exact, partial)
}

/// `matches` must not be empty.
fn select_conversation(matches: Vec<Conversation>) -> Result<Conversation> {
    match <[Conversation; 1]>::try_from(matches) {
        Ok([conversation]) => Ok(conversation),
        Err(matches) => {
            Err(build_error(ErrorKind::InvalidRequest, "several conversations match", matches))
        }
    }
}

fn is_miss(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Incomplete) && error.tool().is_none()
}

fn build_miss_error(message: &str, is_complete: bool, candidates: Vec<Conversation>) -> Error {
    if is_complete {
        build_error(ErrorKind::NotFound, message, candidates)
    } else {
        build_error(ErrorKind::Incomplete, "the list is incomplete", candidates)
    }
}

fn build_error(kind: ErrorKind, message: &str, candidates: Vec<Conversation>) -> Error {
    Error::new(kind, message)
        .with_attachment(candidates)
        .with_hint("Give the space's full name, or the conversation's id or link.")
}

impl Error {
    /// The conversations that [`Client::find_conversation`] could not choose between, or whose names
    /// hold the text that it was given. `Display` and `Debug` do not show them.
    pub fn candidates(&self) -> &[Conversation] {
        self.get_attachment::<Vec<Conversation>>().map_or(&[], Vec::as_slice)
    }
}
