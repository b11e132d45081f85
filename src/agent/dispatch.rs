//! Turns a model's call into a request, and runs a request of any tool.

use serde_json::Value;

use super::{
    arguments::{Arguments, PAGE_TOKEN},
    mentions::ResolvedDraft,
    names::NameResolver,
    output::{Output, PendingWrite},
    paging::{PageRequest, compute_hash},
    parsed_call::{MESSAGE_TEXT, ParsedCall},
    read,
    request::{build_request, insert_targets},
    search::search_messages,
    target::Target,
    view::View,
    write::{self, UnreadMessages, describe_write},
};
use crate::{
    approval::ApprovalAnswer,
    error::{Context, Error, Result},
    tools::{
        Effect,
        catalog::AnyRequest,
        declaration::{Declaration, Kind},
    },
};

/// A request that is valid and allowed, with what its output needs.
pub(super) struct PreparedCall {
    request: AnyRequest,
    draft: Option<ResolvedDraft>,
    /// What `mark_as_read` would clear, once the write has been described.
    unread: Option<UnreadMessages>,
    /// What the model named. This may be a thread or a message for which the request has no
    /// argument.
    target: Option<Target>,
    page: PageRequest,
}

impl PreparedCall {
    /// Parses a model's arguments, resolves their names, and builds the request.
    pub async fn prepare(
        view: &mut View,
        tool: &Declaration,
        given: &Value,
        answer: Option<&ApprovalAnswer>,
    ) -> Result<Self> {
        let ParsedCall { mut values, targets: named_targets, users, draft, page } =
            ParsedCall::parse(tool, given, &view.zone)?;

        let mut resolver = NameResolver { view, tool, answer };
        let mut targets = Vec::new();
        for target in named_targets {
            targets.push(resolver.resolve_target(target).await?);
        }
        insert_targets(tool, &targets, &mut values);
        for (argument, names) in users {
            let mut identifiers = Vec::new();
            for name in names {
                identifiers.push(resolver.resolve_user(name).await.context(argument.name)?);
            }
            let value = match argument.kind {
                Kind::List(_) => Some(identifiers.into()),
                _ => identifiers.pop().map(Value::from),
            };
            values.extend(value.map(|value| (argument.name.to_owned(), value)));
        }
        let draft = match draft.zip(targets.first()) {
            Some((draft, target)) => {
                let draft = ResolvedDraft::resolve(view, &target.conversation, draft).await?;
                values.insert(MESSAGE_TEXT.to_owned(), draft.render().into());
                Some(draft)
            }
            None => None,
        };

        let mut call =
            Self { draft, target: targets.pop(), page, ..Self::build(view, tool, values)? };
        let thread = call.target.as_ref().and_then(|target| target.thread.as_ref());
        call.page.query_hash = compute_hash(&(tool.name, &call.request, thread));
        if call.page.token.is_some_and(|token| token.query_hash != call.page.query_hash) {
            let problem =
                "belongs to a call with other arguments; repeat all of those, or leave it out";
            return Err(Error::invalid(PAGE_TOKEN, problem));
        }
        Ok(call)
    }

    /// Restores a write that was described in an earlier call.
    pub async fn restore(
        view: &mut View,
        tool: &Declaration,
        write: &PendingWrite,
    ) -> Result<Self> {
        let arguments = write.arguments.as_object().filter(|_| tool.effect != Effect::Read);
        let arguments = arguments.ok_or_else(|| Error::invalid("write", "is not a write"))?;
        let mut call = Self::build(view, tool, arguments.clone())?;
        if let Some(user) = &write.user {
            view.check_is_current_user(user).await?;
        }
        if let AnyRequest::MarkAsRead(request) = &call.request {
            call.unread = Some(UnreadMessages::fetch(view, request, write.read_until).await?);
        }
        Ok(call)
    }

    /// Builds the request from `values` that hold no names.
    fn build(view: &mut View, tool: &Declaration, values: Arguments) -> Result<Self> {
        let (request, conversations) = build_request(tool, values, &view.directory)?;
        // A search for the user in each allowed conversation would cost more than the write.
        if tool.effect != Effect::Read && view.is_restricted() {
            view.user_scope = Some(conversations);
        }
        let page = PageRequest::default();
        Ok(Self { request, draft: None, unread: None, target: None, page })
    }

    pub async fn describe(&mut self, view: &View, tool: &Declaration) -> Result<PendingWrite> {
        if let AnyRequest::MarkAsRead(request) = &self.request {
            self.unread = Some(UnreadMessages::fetch(view, request, None).await?);
        }
        describe_write(view, tool, &self.request, self.draft.as_ref(), self.unread.as_ref()).await
    }

    pub async fn execute(self, view: &View, answer: Option<ApprovalAnswer>) -> Result<Output> {
        let page = &self.page;
        let (thread, message) = self.target.map_or((None, None), |it| (it.thread, it.message));

        match self.request {
            AnyRequest::SearchMessages(request) => {
                search_messages(view, request, thread, page, answer).await
            }
            AnyRequest::ListMessages(request) => {
                read::list_messages(view, request, message, page, answer).await
            }
            AnyRequest::SearchConversations(request) => {
                read::search_conversations(view, request, page, answer).await
            }
            AnyRequest::ListMemberships(request) => {
                read::list_memberships(view, request, page, answer).await
            }
            AnyRequest::GetNotificationSettings(request) => {
                read::get_notification_settings(view, request, answer).await
            }
            AnyRequest::SendMessage(request) => write::send_message(view, request, answer).await,
            AnyRequest::MarkAsRead(request) => {
                let unread = match self.unread {
                    Some(unread) => unread,
                    None => UnreadMessages::fetch(view, &request, None).await?,
                };
                write::mark_as_read(view, request, unread, answer).await
            }
            AnyRequest::MarkAsUnread(request) => write::mark_as_unread(view, request, answer).await,
            AnyRequest::UpdateNotificationSettings(request) => {
                write::update_notification_settings(view, request, answer).await
            }
            AnyRequest::AddReaction(request) => write::add_reaction(view, request, answer).await,
            AnyRequest::CreateConversation(request) => {
                write::create_conversation(view, request, answer).await
            }
            AnyRequest::AddMembership(request) => {
                write::change_membership(view, request, "Added to", answer).await
            }
            AnyRequest::UpdateMembership(request) => {
                write::change_membership(view, request, "Changed a role in", answer).await
            }
            AnyRequest::RemoveMembership(request) => {
                write::remove_membership(view, request, answer).await
            }
        }
    }
}
