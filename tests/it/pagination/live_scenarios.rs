//! Every kind of stream, with interruptions, on generated data that changes during the read.

use std::{cell::RefCell, collections::HashSet, time::Duration};

use chatmcp::{jiff::Timestamp, testing::ListOrder, *};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use proptest::{prelude::*, sample::select};

use super::live_data::{TOKEN_KINDS, parse_indexes};
use crate::support::{
    live_server::{Behavior, LiveServer},
    *,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum StreamKind {
    Items,
    Pages,
    NewestFirst,
    OldestFirst,
    Unordered,
}

#[derive(Clone, Debug)]
struct Scenario {
    kind: StreamKind,
    is_search: bool,
    behavior: Behavior,
    /// The sizes of the groups of messages that share a time, oldest first.
    tie_sizes: Vec<usize>,
    /// The gap between groups.
    spacing: Duration,
    /// `None` is the largest.
    page_size: Option<u32>,
    /// After each count of items, the stream is stored and resumed, or a `next` is cancelled.
    interruptions: Vec<(usize, Interruption)>,
}

#[derive(Clone, Copy, Debug)]
enum Interruption {
    Cancel,
    Resume,
    ResumeAfterLimit,
}

/// Reads to the end, with the scenario's interruptions. Returns the messages and the last error.
async fn read_with_interruptions<S: Stream<Item = Result<ChatMessage>> + Unpin>(
    scenario: &Scenario,
    mut stream: S,
    set_limit: impl Fn(S, usize) -> S,
    resume: impl Fn(S) -> S,
) -> (Vec<String>, Option<Error>) {
    let mut bodies = Vec::new();
    for &(count, interruption) in &scenario.interruptions {
        if matches!(interruption, Interruption::ResumeAfterLimit) {
            stream = set_limit(stream, count);
        }
        for _ in 0..count {
            match stream.next().await {
                Some(Ok(message)) => bodies.push(message.plaintext_body),
                Some(Err(error)) => return (bodies, Some(error)),
                None => return (bodies, None),
            }
        }
        if !matches!(interruption, Interruption::Cancel) {
            stream = set_limit(resume(stream), usize::MAX);
        } else if let Some(Some(result)) = stream.next().now_or_never() {
            bodies.push(result.unwrap().plaintext_body);
        }
    }
    let (rest, error) = drain_stream(stream).await;
    ([bodies, rest].concat(), error)
}

async fn read_in_server_order<T>(
    scenario: &Scenario,
    chat: &Client,
    on_resume: impl Fn(),
    mut request: T,
) -> (Vec<String>, Option<Error>)
where
    T: Paged<Response: Page<Item = ChatMessage>> + serde::de::DeserializeOwned,
{
    request.set_paging(scenario.page_size, None);
    if scenario.kind == StreamKind::Pages {
        let pages = chat
            .call(request)
            .pages()
            .map_ok(|page| futures_util::stream::iter(page.into_items()).map(Ok));
        // Pages are as the server sent them, so they may repeat a message.
        let (mut bodies, error) = drain_stream(pages.try_flatten()).await;
        let mut seen = HashSet::new();
        bodies.retain(|body| seen.insert(body.clone()));
        return (bodies, error);
    }
    let resume = |items: Items<T>| {
        on_resume();
        chat.resume(round_trip_json(&items.cursor()))
    };
    read_with_interruptions(scenario, chat.call(request).items(), Items::limit, resume).await
}

async fn read_scenario(
    scenario: &Scenario,
    chat: &Client,
    on_resume: impl Fn(),
) -> (Vec<String>, Option<Error>) {
    let mut search = SearchMessagesRequest::new(build_empty_query());
    let mut list = ListMessagesRequest::new(build_space_id());
    search.page_size = scenario.page_size;
    list.page_size = scenario.page_size;
    let ordered = match (scenario.kind, scenario.is_search) {
        (StreamKind::Items | StreamKind::Pages, true) => {
            return read_in_server_order(scenario, chat, on_resume, search).await;
        }
        (StreamKind::Items | StreamKind::Pages, false) => {
            return read_in_server_order(scenario, chat, on_resume, list).await;
        }
        (StreamKind::Unordered, _) => {
            let stream = chat.call(list).items_unordered(4);
            return read_with_interruptions(scenario, stream, UnorderedItems::limit, |it| it).await;
        }
        (StreamKind::NewestFirst, true) => chat.call(search).newest_first(),
        (StreamKind::NewestFirst, false) => chat.call(list).newest_first(),
        (StreamKind::OldestFirst, true) => chat.call(search).oldest_first(),
        (StreamKind::OldestFirst, false) => chat.call(list).oldest_first(),
    };
    let resume = |items: OrderedItems| {
        on_resume();
        chat.resume_ordered_items(round_trip_json(&items.cursor()))
    };
    read_with_interruptions(scenario, ordered, OrderedItems::limit, resume).await
}

async fn check_scenario(scenario: Scenario) {
    let Scenario { kind, behavior, ref tie_sizes, spacing, .. } = scenario;
    let get_time = |index: usize| build_timestamp(0) + spacing * index as u32;
    let times = tie_sizes.iter().enumerate().flat_map(|(index, &size)| vec![get_time(index); size]);
    let live = LiveServer::start(behavior, times).await;
    let initial_count = live.get_times().len();
    // How many messages exist at the start, and at each resume.
    let start_counts = RefCell::new(vec![initial_count]);
    let on_resume = || start_counts.borrow_mut().push(live.get_times().len());
    let (bodies, error) = read_scenario(&scenario, &live.chat, on_resume).await;
    let (indexes, times) = (parse_indexes(bodies), live.get_times());

    assert_eq!(HashSet::<&usize>::from_iter(&indexes).len(), indexes.len(), "a message repeats");
    let yielded_times: Vec<Timestamp> = indexes.iter().map(|&index| times[index]).collect();
    assert!(kind != StreamKind::OldestFirst || yielded_times.is_sorted());
    assert!(kind != StreamKind::NewestFirst || yielded_times.iter().rev().is_sorted());

    let is_list = !scenario.is_search || kind == StreamKind::Unordered;
    let page_size = scenario.page_size.unwrap_or(if is_list { 50 } else { 100 }) as usize;
    let max_tie_size = tie_sizes.iter().copied().max().unwrap_or(0);
    let is_documented_order = is_list && behavior.order == ListOrder::NewestFirst;
    match error {
        // Only a list in its documented order can continue by time, and only if a token outlasts
        // the messages that it has to read again.
        Some(error) if error.is_page_token_refused() => {
            let replay_count = (2 * max_tie_size + 48 + behavior.arrival_count) / page_size;
            assert!(
                !is_documented_order || replay_count + 2 >= behavior.expiry_interval,
                "{error}"
            );
        }
        // Each resume begins with all earlier arrivals, which can pass the documented limit on ids.
        Some(error)
            if !is_documented_order
                && start_counts.borrow().iter().any(|&count| count > 50_000) =>
        {
            assert_contains(error, "nothing new but later arrivals");
        }
        // A shuffled list can begin in order by chance, which is reported and not hidden.
        Some(error) => {
            assert!(kind == StreamKind::NewestFirst && is_list && !is_documented_order, "{error}");
            assert_contains(error, "stopped listing newest first");
        }
        None => assert_eq!(
            indexes.iter().filter(|&&index| index < initial_count).count(),
            initial_count
        ),
    }

    // Each run between two resumes reads at most: the pages before it stalls, at half speed; all
    // pages again after its restart; and once more for the windows that overflowed.
    let count_pages = |count: usize| (count + 2 * behavior.arrival_count).div_ceil(page_size) + 2;
    let max_requests: usize =
        start_counts.take().into_iter().map(|count| 4 * count_pages(count)).sum();
    // A read in time order also narrows its window after a rejected token, and reads it again.
    let is_ordered = matches!(kind, StreamKind::NewestFirst | StreamKind::OldestFirst);
    let messages_per_token = behavior.expiry_interval.saturating_mul(page_size);
    let max_requests =
        if is_ordered && messages_per_token <= 700 { 3 * max_requests } else { max_requests };
    // An inclusive bound returns a tie again to the window on each side of it.
    let max_requests = max_requests + if is_ordered { 2 * count_pages(max_tie_size) } else { 0 };
    assert!(
        live.chat.request_count() as usize <= max_requests,
        "{} > {max_requests}: {scenario:?}",
        live.chat.request_count()
    );
}

#[tokio::test]
async fn long_search_that_runs_oldest_first_ends_while_messages_arrive() {
    let behavior =
        Behavior { order: ListOrder::OldestFirst, arrival_count: 110, ..Behavior::default() };
    check_scenario(Scenario {
        kind: StreamKind::Items,
        is_search: true,
        behavior,
        tie_sizes: vec![1; 6000],
        spacing: Duration::from_secs(1),
        page_size: None,
        interruptions: Vec::new(),
    })
    .await;
}

#[tokio::test]
async fn resumed_read_with_small_windows_ends_while_messages_arrive() {
    for arrival_count in [3, 8, 12, 26] {
        let behavior =
            Behavior { order: ListOrder::OldestFirst, arrival_count, ..Behavior::default() };
        check_scenario(Scenario {
            kind: StreamKind::OldestFirst,
            is_search: false,
            behavior,
            tie_sizes: vec![1; 115],
            spacing: Duration::from_secs(3600),
            page_size: Some(7),
            interruptions: vec![(87, Interruption::Resume)],
        })
        .await;
    }
}

prop_compose! {
    fn generate_scenario(tie_sizes: BoxedStrategy<Vec<usize>>, page_sizes: Vec<Option<u32>>, arrival_counts: Vec<usize>)(
        kind in select(&[StreamKind::Items, StreamKind::Pages, StreamKind::NewestFirst, StreamKind::OldestFirst, StreamKind::Unordered]),
        is_search in any::<bool>(),
        order in select(&[ListOrder::NewestFirst, ListOrder::NewestFirst, ListOrder::OldestFirst, ListOrder::Shuffled]),
        token_kind in select(&TOKEN_KINDS),
        inclusive_bounds in any::<(bool, bool)>(),
        arrival_count in select(arrival_counts),
        expiry_interval in select(&[usize::MAX, usize::MAX, usize::MAX, 3, 7, 30]),
        tie_sizes in tie_sizes,
        spacing in select(&[1, 1000, 1_000_000, 3_600_000_000]).prop_map(Duration::from_micros),
        page_size in select(page_sizes),
        interruptions in prop::collection::vec((0..150usize, select(&[Interruption::Cancel, Interruption::Resume, Interruption::ResumeAfterLimit])), 0..4),
    ) -> Scenario {
        // A resumed read also covers what arrived before it, so each resume multiplies the data by the
        // pages that arrive for each request. The cap keeps that within the server's request limit.
        let resume_count = interruptions.iter().filter(|(_, it)| !matches!(it, Interruption::Cancel)).count();
        let max_arrivals = if resume_count > 1 { 2 * page_size.unwrap_or(100) as usize } else { usize::MAX };
        let arrival_count = arrival_count.min(max_arrivals);
        let behavior = Behavior { order, token_kind, inclusive_bounds, arrival_count, expiry_interval, ..Behavior::default() };
        Scenario { kind, is_search, behavior, tie_sizes, spacing, page_size, interruptions }
    }
}

fn generate_small_scenario() -> impl Strategy<Value = Scenario> {
    let tie_sizes = prop::collection::vec(
        prop_oneof![30 => Just(1), 3 => 2..8usize, 1 => 40..130usize],
        0..150,
    );
    generate_scenario(
        tie_sizes.boxed(),
        vec![None, None, Some(20), Some(7)],
        vec![0, 0, 1, 3, 26, 50, 100, 170],
    )
}

fn generate_large_tie_scenario() -> impl Strategy<Value = Scenario> {
    let tie_sizes = (0..120usize, 5000..=11_000usize, 0..120usize)
        .prop_map(|(before, size, after)| [vec![1; before], vec![size], vec![1; after]].concat());
    generate_scenario(tie_sizes.boxed(), vec![None], vec![0, 3, 110])
}

proptest! {
    #![proptest_config(build_proptest_config(200))]

    #[test]
    fn every_stream_yields_each_initial_message_once_in_bounded_requests(scenario in generate_small_scenario()) {
        block_on(check_scenario(scenario));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: build_proptest_config(200).cases / 40, max_shrink_iters: 0, ..build_proptest_config(200) })]

    #[test]
    fn ties_of_up_to_11_000_lose_and_repeat_nothing(scenario in generate_large_tie_scenario()) {
        block_on(check_scenario(scenario));
    }
}
