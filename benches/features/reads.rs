//! Lists, searches and watches.

use std::{hint::black_box, time::Duration};

use chatmcp::{jiff::Timestamp, *};
use futures_util::{Stream, TryStreamExt, stream::FusedStream};
use serde_json::json;

use crate::{
    table::{Feature, Table},
    workspace::Workspace,
};

/// Occurs once for each message in the toolkit's output.
const MESSAGE_MARKER: &str = " > ";

pub fn measure_reads(table: &mut Table) {
    measure_searches(table);
    measure_lists(table);
    measure_watches(table);
}

async fn count_items<T>(items: impl Stream<Item = Result<T>>) -> usize {
    items.try_fold(0, async |item_count, _| Ok(item_count + 1)).await.unwrap()
}

/// Reads the stream that `build_stream` returns, through the async and blocking interfaces.
fn build_stream_feature<'a, T, S: FusedStream<Item = Result<T>> + Unpin>(
    workspace: &'a Workspace,
    expected_count: usize,
    build_stream: impl Fn(&Client) -> S + Copy + 'a,
) -> Feature<'a> {
    let Workspace { chat, blocking, .. } = workspace;
    Feature::new(
        workspace,
        async move || assert_eq!(count_items(build_stream(chat)).await, expected_count),
        move || {
            let items = blocking.iter(build_stream(blocking.inner()));
            assert_eq!(items.map(Result::unwrap).count(), expected_count);
        },
    )
}

fn measure_searches(table: &mut Table) {
    let build_search = |chat: &Client| chat.search_messages(SearchParameters::new());
    let check_toolkit_search = async |workspace: &Workspace, order: Option<OrderBy>, size| {
        let arguments = json!({"orderBy": order, "pageSize": 100});
        let count = workspace.count_in_pages("search_messages", arguments, MESSAGE_MARKER).await;
        // The first output also has messages that are the context of hits.
        assert!(count >= size, "expected at least {size} messages, got {count}");
    };
    table.add_feature("search_messages, by relevance: messages", 200, |size| {
        let workspace = Workspace::build(size);
        build_stream_feature(&workspace, size, |chat| build_search(chat).items())
            .add_toolkit(async || check_toolkit_search(&workspace, None, size).await)
            .measure_costs()
    });
    type SortSearch = fn(Call<SearchMessagesRequest>) -> OrderedItems;
    let orders: [(_, SortSearch, _); 2] = [
        ("newest_first", |search| search.newest_first(), OrderBy::CreateTimeDesc),
        ("oldest_first", |search| search.oldest_first(), OrderBy::CreateTimeAsc),
    ];
    for (name, sort_search, order) in orders {
        table.add_feature(&format!("search_messages, {name}: messages"), 200, |size| {
            let workspace = Workspace::build(size);
            build_stream_feature(&workspace, size, |chat| sort_search(build_search(chat)))
                .add_toolkit(async || {
                    check_toolkit_search(&workspace, Some(order.clone()), size).await
                })
                .measure_costs()
        });
    }
}

fn measure_lists(table: &mut Table) {
    table.add_feature("list_messages, items: messages", 2_000, |size| {
        let workspace = Workspace::build(size);
        let arguments = json!({"conversationId": workspace.space, "pageSize": 50});
        build_stream_feature(&workspace, size, |chat| chat.list_messages(&workspace.space).items())
            .add_toolkit(async || {
                let count =
                    workspace.count_in_pages("list_messages", arguments.clone(), MESSAGE_MARKER);
                assert_eq!(count.await, size);
            })
            .measure_costs()
    });
    table.add_feature("list_messages, oldest_first: messages", 2_000, |size| {
        let workspace = Workspace::build(size);
        let build_stream = |chat: &Client| chat.list_messages(&workspace.space).oldest_first();
        build_stream_feature(&workspace, size, build_stream).measure_costs()
    });
    table.add_feature("list_messages, items_unordered(8): messages", 2_000, |size| {
        let workspace = Workspace::build(size);
        let build_stream = |chat: &Client| chat.list_messages(&workspace.space).items_unordered(8);
        build_stream_feature(&workspace, size, build_stream).measure_costs()
    });
    table.add_feature("search_conversations: spaces", 90, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let build_stream = |chat: &Client| chat.call(SearchConversationsRequest::new()).items();
        build_stream_feature(&workspace, size, build_stream)
            .add_toolkit(async || {
                let count = workspace.count_in_pages("search_conversations", json!({}), " active ");
                assert_eq!(count.await, size);
            })
            .measure_costs()
    });
    table.add_feature("list_memberships: members", 50, |size| {
        let workspace = Workspace::build(2);
        let users = workspace.add_users(size - 1);
        let space = workspace.fake.space("All", users.iter().chain([&workspace.caller]));
        build_stream_feature(&workspace, size, |chat| chat.list_memberships(&space).items())
            .add_toolkit(async || {
                let arguments = json!({"conversationId": space});
                let count = workspace.count_in_pages("list_memberships", arguments, "\nmember ");
                assert_eq!(count.await, size);
            })
            .measure_costs()
    });
}

/// Runs one poll of `watch`, and asserts its message count.
async fn run_poll(watch: &mut Watch, expected_count: usize) {
    let mut message_count = 0;
    while is_message(&watch.try_next().await.unwrap().unwrap()) {
        message_count += 1;
    }
    assert_eq!(message_count, expected_count);
}

fn run_blocking_poll(client: &blocking::Client, watch: &mut Watch, expected_count: usize) {
    let events = client.iter(watch).map(Result::unwrap);
    assert_eq!(events.take_while(is_message).count(), expected_count);
}

fn is_message(event: &WatchEvent) -> bool {
    matches!(black_box(event), WatchEvent::Message(_))
}

fn measure_watches(table: &mut Table) {
    table.add_feature("watch, backlog: messages", 2_000, |size| {
        let workspace = Workspace::build(size);
        let Workspace { chat, blocking, .. } = &workspace;
        let start_watch = |chat: &Client| {
            chat.search_messages(SearchParameters::new().start_time(Timestamp::UNIX_EPOCH)).watch()
        };
        Feature::new(
            &workspace,
            async || run_poll(&mut start_watch(chat), size).await,
            || run_blocking_poll(blocking, &mut start_watch(blocking.inner()), size),
        )
        .measure_costs()
    });
    table.add_feature("watch_spaces, idle poll: spaces", 30, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let Workspace { chat, blocking, .. } = &workspace;
        let [mut async_watch, mut blocking_watch] = [chat, blocking.inner()]
            .map(|chat| chat.watch_spaces().every(Duration::from_micros(1)));
        Feature::new(
            &workspace,
            async || run_poll(&mut async_watch, 0).await,
            || run_blocking_poll(blocking, &mut blocking_watch, 0),
        )
        .measure_costs()
    });
}
