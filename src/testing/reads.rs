//! The four paginated read tools.

use std::{cmp::Reverse, collections::HashSet, ops::Bound};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    behavior::{ListOrder, ServerBehavior},
    fault::Fault,
    keywords::Keywords,
    paging::{PagingState, RequestContext},
    tool_error::ToolError,
    workspace::{ConversationState, StoredMessage, Timeline, Workspace},
};
use crate::{
    model::{ConversationType, Link, MembershipFilter, Mention, MuteSetting, OrderBy, UserType},
    tools::{
        ListMembershipsRequest, ListMessagesRequest, SearchConversationsRequest,
        SearchMessagesRequest, SearchParameters,
    },
};

/// The read tools, with the service state that they use.
pub(super) struct ReadTools<'a> {
    pub workspace: &'a Workspace,
    pub paging: &'a mut PagingState,
    pub behavior: ServerBehavior,
}

impl ReadTools<'_> {
    pub fn search_messages(
        &mut self,
        context: RequestContext,
        request: &SearchMessagesRequest,
        has_attachment: bool,
    ) -> Result<Value, ToolError> {
        let (workspace, filters) = (self.workspace, &request.search_parameters);
        let timeline = match &filters.conversation_id {
            Some(id) => {
                &workspace.conversations
                    [workspace.get_accessible_conversation(context.caller, id)?]
                .timeline
            }
            None => &workspace.timeline,
        };
        let has_unknown_type = filters
            .conversation_types
            .iter()
            .any(|kind| matches!(kind, ConversationType::Other(_)));
        if has_unknown_type || matches!(request.order_by, Some(OrderBy::Other(_))) {
            return Err(ToolError::invalid_argument("Unknown enum value."));
        }

        let behavior = self.behavior;
        let inclusive = behavior.inclusive_bounds.unwrap_or((true, false));
        let order_by = behavior.order_by.filter_argument(request.order_by.as_ref(), "orderBy")?;
        let sender = match filters.sender.as_deref() {
            Some("users/me") => {
                behavior.users_me.filter_argument(Some(Some(context.caller)), "sender")?
            }
            sender => sender.map(|sender| workspace.find_user(sender)),
        };

        let find_results = |message_count| {
            let keywords = Keywords::new(&filters.keywords);
            let matches_filters = build_search_filter(workspace, context.caller, sender, filters);
            let mut indexes = list_newest_first(
                workspace,
                timeline,
                (filters.start_time, filters.end_time),
                inclusive,
                message_count,
            );
            indexes.retain(|&index| {
                let stored = &workspace.messages[index];
                matches_filters(stored)
                    && keywords.are_all_in(&stored.lowercase_text)
                    && !(has_attachment && stored.message.attachments.is_empty())
            });
            match (order_by, behavior.search_order) {
                (Some(OrderBy::CreateTimeAsc), _) => indexes.reverse(),
                (Some(OrderBy::CreateTimeDesc), _) => {}
                (_, Some(order)) if order != ListOrder::Relevance => {
                    order.reorder_indexes(&mut indexes)
                }
                _ if filters.is_unread => {}
                _ => indexes.sort_by_cached_key(|&index| {
                    Reverse(keywords.count_matches(&workspace.messages[index].lowercase_text))
                }),
            }
            indexes
        };

        let page = self.paging.get_page(context, request, 25, find_results)?;
        Ok(page.into_json("messages", |index| &workspace.messages[index].message))
    }

    pub fn list_messages(
        &mut self,
        context: RequestContext,
        request: &ListMessagesRequest,
    ) -> Result<Value, ToolError> {
        if let Some(thread) = &request.thread_id {
            self.workspace.check_thread_access(context.caller, thread)?;
        }
        let (workspace, behavior) = (self.workspace, self.behavior);
        let timeline = &workspace.conversations
            [workspace.get_accessible_conversation(context.caller, &request.conversation_id)?]
        .timeline;

        let find_results = |message_count| {
            let inclusive = behavior.inclusive_bounds.unwrap_or_default();
            let mut indexes = list_newest_first(
                workspace,
                timeline,
                (request.start_time, request.end_time),
                inclusive,
                message_count,
            );
            if request.thread_id.is_some() {
                indexes.retain(|&index| {
                    workspace.messages[index].message.thread_id == request.thread_id
                });
            }
            behavior.list_order.reorder_indexes(&mut indexes);
            indexes
        };

        let page = self.paging.get_page(context, request, 20, find_results)?;
        Ok(page.into_json("messages", |index| &workspace.messages[index].message))
    }

    pub fn search_conversations(
        &mut self,
        context: RequestContext,
        request: &SearchConversationsRequest,
    ) -> Result<Value, ToolError> {
        let workspace = self.workspace;
        let kind = match request.participants.len() {
            0 => ConversationType::NamedSpace,
            1 => ConversationType::DirectMessage,
            _ => ConversationType::GroupChat,
        };
        let participants: Vec<_> =
            request.participants.iter().map(|email| workspace.find_user(email)).collect();
        if participants.contains(&Some(context.caller)) {
            return Err(ToolError::invalid_argument("participants must not hold the caller."));
        }

        let name = request.space_name_query.as_deref().unwrap_or_default().to_lowercase();
        let is_match = |conversation: &ConversationState| {
            let is_member = |user: &Option<usize>| {
                user.is_some_and(|user| conversation.member_states.contains_key(&user))
            };
            conversation.kind == kind
                && is_member(&Some(context.caller))
                && participants.iter().all(is_member)
                && workspace
                    .get_display_name(conversation, context.caller)
                    .to_lowercase()
                    .contains(&name)
        };
        let find_results = |_| {
            (0..workspace.conversations.len())
                .filter(|&index| is_match(&workspace.conversations[index]))
                .collect()
        };

        let mut page = self.paging.get_page(context, request, 20, find_results)?;
        // According to the recorded schema, a list of spaces has no page token.
        page.next_token.take_if(|_| participants.is_empty() && context.fault != Fault::EmptyPage);
        Ok(page.into_json("conversations", |index| {
            workspace.describe_conversation(&workspace.conversations[index], context.caller)
        }))
    }

    pub fn list_memberships(
        &mut self,
        context: RequestContext,
        request: &ListMembershipsRequest,
    ) -> Result<Value, ToolError> {
        if matches!(request.membership_filter, Some(MembershipFilter::Other(_))) {
            return Err(ToolError::invalid_argument("Unknown enum value."));
        }
        let Workspace { users, conversations, .. } = self.workspace;
        let conversation = &conversations[self
            .workspace
            .get_accessible_conversation(context.caller, &request.conversation_id)?];
        let list_members_apps_last = |_| {
            let mut members = conversation.members.clone();
            members.sort_by_key(|&member| users[member].user_type == Some(UserType::App));
            members
        };
        let page = self.paging.get_page(context, request, 20, list_members_apps_last)?;
        Ok(page.into_json("memberships", |member| {
            self.workspace.describe_membership(conversation, member)
        }))
    }
}

/// Returns the indexes of the searchable messages within the time bounds, newest first. Only the
/// first `message_count` messages of the workspace are considered.
fn list_newest_first(
    workspace: &Workspace,
    timeline: &Timeline,
    (start, end): (Option<Timestamp>, Option<Timestamp>),
    (start_inclusive, end_inclusive): (bool, bool),
    message_count: usize,
) -> Vec<usize> {
    let lower_bound = start.map_or(Bound::Unbounded, |time| Bound::Included((time, 0)));
    let upper_bound = end.map_or(Bound::Unbounded, |time| Bound::Included((time, usize::MAX)));
    let now = workspace.get_time();
    let is_visible = |&&(time, index): &&(Timestamp, usize)| {
        (start_inclusive || Some(time) != start)
            && (end_inclusive || Some(time) != end)
            && index < message_count
            && workspace.messages[index].hidden_until.is_none_or(|time| time <= now)
    };
    timeline
        .range((lower_bound, upper_bound))
        .rev()
        .filter(is_visible)
        .map(|&(_, index)| index)
        .collect()
}

/// Returns a predicate for every search filter except keywords and times. A `sender` of
/// `Some(None)` matches no user.
fn build_search_filter<'a>(
    workspace: &'a Workspace,
    caller: usize,
    sender: Option<Option<usize>>,
    filters: &'a SearchParameters,
) -> impl Fn(&StoredMessage) -> bool {
    let conversations = select_searched_conversations(workspace, caller, filters);
    let is_url = |link: &Link| link.url.contains("://");
    let is_caller = move |mention: &Mention| {
        mention.user.as_ref().and_then(|user| workspace.find_user(user.as_str())) == Some(caller)
    };
    move |stored| {
        conversations.contains(&stored.conversation_index)
            && workspace.users[stored.sender].user_type != Some(UserType::App)
            && sender.is_none_or(|sender| sender == Some(stored.sender))
            && (!filters.is_unread || workspace.is_unread(stored, caller))
            && (!filters.has_link || stored.message.links().iter().any(is_url))
            && (!filters.mentions_me || stored.message.mentions().iter().any(is_caller))
    }
}

fn select_searched_conversations(
    workspace: &Workspace,
    caller: usize,
    filters: &SearchParameters,
) -> HashSet<usize> {
    let required_member =
        filters.conversation_includes_user.as_deref().map(|user| workspace.find_user(user));
    let names: Vec<_> =
        filters.space_display_names.iter().map(|name| name.to_lowercase()).collect();

    let is_match = |conversation: &ConversationState| {
        let is_space = conversation.kind == ConversationType::NamedSpace;
        conversation
            .member_states
            .get(&caller)
            .is_some_and(|state| state.mute != MuteSetting::Muted)
            && required_member.is_none_or(|user| {
                !is_space && user.is_some_and(|user| conversation.member_states.contains_key(&user))
            })
            && (filters.conversation_types.is_empty()
                || filters.conversation_types.contains(&conversation.kind))
            && (names.is_empty()
                || names.iter().any(|name| conversation.name.to_lowercase().contains(name)))
    };

    let mut conversations: Vec<_> = (0..workspace.conversations.len())
        .filter(|&index| is_match(&workspace.conversations[index]))
        .collect();
    if !names.is_empty() {
        // Only the five best-matching spaces are searched. A shorter name is a closer match.
        conversations.sort_by_key(|&index| workspace.conversations[index].name.len());
        conversations.truncate(5);
    }
    conversations.into_iter().collect()
}
