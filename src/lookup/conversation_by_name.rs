//! Finds a conversation from what a user would type.

use std::time::Duration;

use super::{
    directory::{Directory, MISS_TTL, NAME_TTL},
    resolution::Resolution,
};
use crate::{
    approval::ApprovalAnswer,
    cache::CachePolicy,
    client::Client,
    error::{Cause, ErrorKind, Result},
    model::{Conversation, ConversationId, ConversationName, ConversationType, NameKey, SpaceName},
    tools::{ListMessagesRequest, SearchConversationsRequest},
};

impl Client {
    /// Finds a conversation by a space's name, a user's email address, an id or a link.
    ///
    /// A name must be complete. Letter case, Unicode form, spacing, the style of quotes and
    /// variation selectors are ignored. An email address finds the direct message with that user.
    /// Each takes one request, and a name that the server's own search misses takes one more.
    ///
    /// `spaces/ID` or a link takes no request, so the result then has only its `conversation_id`,
    /// and nothing shows that the conversation exists. A bare word is a name first. If no space has
    /// that name and it looks like an id, such as `AAAAx7Yz_9Q`, the result is the conversation
    /// with that id, if one exists.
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
    /// - [`ErrorKind::NotFound`] if nothing matches. [`Error::candidates`](crate::Error::candidates) lists any partial
    ///   matches.
    /// - [`ErrorKind::InvalidRequest`] if the text is blank or is a malformed id or link, or if
    ///   several conversations match. [`Error::candidates`](crate::Error::candidates) lists those.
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
                return Resolution::select(exact, Vec::new(), true)
                    .into_result(name.describe_absence());
            }
        }
        directory.resolve_cached_name(&name, None).await?.into_result(name.describe_absence())
    }
}

impl Directory {
    /// Like [`Client::find_conversation`], but one list of spaces serves any number of names. For a
    /// space's id or link, the result has its name too.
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
            if let Some(space) = spaces.find_by_id(id) {
                return Ok(space);
            }
        }
        self.resolve_cached_name(&name, None).await?.into_result(name.describe_absence())
    }

    /// Resolves `name` from the cache, and after a miss from newer data.
    pub(crate) async fn resolve_cached_name(
        &self,
        name: &ConversationName,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Resolution<Conversation>> {
        // A direct message that did not exist a moment ago may have just been created.
        let miss_ttl =
            if matches!(name, ConversationName::Space(_)) { MISS_TTL } else { Duration::ZERO };
        let miss_policy = self.build_policy(miss_ttl);
        let search = NameSearch { directory: self, policy: self.build_policy(NAME_TTL), answer };
        let resolution = search.find(name).await?;
        if resolution.is_miss() {
            self.resolve_name(name, miss_policy, answer).await
        } else {
            Ok(resolution)
        }
    }

    /// Resolves `name` from lists that `policy` accepts. `answer` is for an approval that an earlier
    /// call with this name asked for.
    pub(crate) async fn resolve_name(
        &self,
        name: &ConversationName,
        policy: CachePolicy,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Resolution<Conversation>> {
        let resolution = NameSearch { directory: self, policy, answer }.find(name).await?;
        let bare_id = match name {
            ConversationName::Space(space) if resolution.is_miss() => space.as_bare_id(),
            _ => None,
        };
        let Some(id) = bare_id.filter(|id| self.is_allowed(id)) else { return Ok(resolution) };
        let is_readable = self.is_readable(&id).await?;
        Ok(if is_readable {
            Resolution::Found(Conversation::new().conversation_id(id))
        } else {
            resolution
        })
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
    async fn find(&self, name: &ConversationName) -> Result<Resolution<Conversation>> {
        match name {
            ConversationName::Id(id) => {
                Ok(Resolution::Found(Conversation::new().conversation_id(id.clone())))
            }
            ConversationName::Email(email) => self.find_direct_message(email).await,
            ConversationName::Space(space) => self.find_space(space).await,
        }
    }

    /// Returns the allowed results, and whether the list is complete.
    async fn search(
        &self,
        request: SearchConversationsRequest,
    ) -> Result<(Vec<Conversation>, bool)> {
        self.directory.search_allowed_conversations(request, self.policy, self.answer).await
    }

    async fn find_direct_message(&self, email: &str) -> Result<Resolution<Conversation>> {
        use ConversationType::{GroupChat, NamedSpace};
        let request = SearchConversationsRequest::new().participants([email]);
        let (hits, is_complete) = self.search(request).await?;
        let (direct, others): (Vec<_>, Vec<_>) = hits
            .into_iter()
            .partition(|hit| !matches!(hit.conversation_type, Some(GroupChat | NamedSpace)));
        // There is only one direct message with a user, so an incomplete list cannot hide another.
        let is_complete = is_complete || !direct.is_empty();
        Ok(Resolution::select(direct, others, is_complete))
    }

    async fn find_space(&self, name: &SpaceName) -> Result<Resolution<Conversation>> {
        let (mut spaces, is_complete) = self.search(SearchConversationsRequest::new()).await?;
        let mut has_all_exact_matches = is_complete;
        if !is_complete || self.directory.may_lack_allowed_space(self.policy).await? {
            let request = SearchConversationsRequest::new().space_name_query(name.build_query());
            let (hits, are_hits_complete) = self.search(request).await?;
            has_all_exact_matches = are_hits_complete;
            spaces.extend(hits);
            spaces.sort_by(|a, b| a.conversation_id.cmp(&b.conversation_id));
            spaces.dedup_by(|a, b| a.conversation_id == b.conversation_id);
        }
        let (exact, partial) = match_spaces(name, spaces.iter());
        if !exact.is_empty() {
            return Ok(Resolution::select(exact, partial, has_all_exact_matches));
        }
        let has_id = |space: &&Conversation| {
            space.conversation_id.as_ref().is_some_and(|id| id.get_key() == name.as_str())
        };
        Ok(match spaces.iter().find(has_id) {
            Some(space) => Resolution::Found(space.clone()),
            None => Resolution::select(exact, partial, is_complete),
        })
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
