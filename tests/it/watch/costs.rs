//! A watch's delays, requests and checkpoint size with default settings, in virtual time.

use chatmcp::{DailyLimit, Watch, WatchEvent};

use crate::simulation::{
    history::{DAY, HOUR, Hint, History, MINUTE},
    runner::{Simulation, simulate},
    workday::{generate_workday, run_day},
};

type StartWatch = fn(&Simulation) -> Watch;

const WATCH_ALL: StartWatch = |simulation| simulation.chat.watch_all_conversations();
const WATCH_GIVEN: StartWatch =
    |simulation| simulation.chat.watch_conversations(simulation.get_ids());
const WATCH_SPACES: StartWatch = |simulation| simulation.chat.watch_spaces();

/// Runs a watch until `end_time`, checks its messages, and passes their sorted delays to `check`.
fn check_watch(
    history: History,
    start_watch: StartWatch,
    end_time: f64,
    check: impl FnOnce(&Simulation, &[f64]),
) {
    simulate(history, async |simulation| {
        let mut watch = start_watch(simulation);
        simulation.run_until(&mut watch, end_time).await;
        check(simulation, &simulation.check_deliveries());
    })
}

fn count_events(simulation: &Simulation, is_match: impl Fn(&WatchEvent) -> bool) -> usize {
    simulation.events.iter().filter(|(_, event)| is_match(event)).count()
}

fn count_lost_access(simulation: &Simulation) -> usize {
    count_events(simulation, |event| matches!(event, WatchEvent::LostAccess { .. }))
}

fn count_polls(simulation: &Simulation) -> usize {
    count_events(simulation, |event| matches!(event, WatchEvent::CaughtUp))
}

#[test]
fn workday_stays_within_its_budget_and_delay() {
    let with_small_budget: StartWatch = |it| WATCH_ALL(it).set_daily_request_budget(1500);
    for (start_watch, max_requests, max_minutes) in
        [(WATCH_ALL, 4200, 5.0), (WATCH_GIVEN, 4200, 12.0), (with_small_budget, 1575, 20.0)]
    {
        let day = run_day(generate_workday(1, false), start_watch);
        assert!(day.request_count <= max_requests, "{}", day.request_count);
        assert!(day.p95_delay <= max_minutes * MINUTE, "{}", day.p95_delay);
    }
}

#[test]
fn given_chat_of_an_app_is_read_within_ten_minutes_among_busy_spaces() {
    let day = run_day(generate_workday(2, true), WATCH_GIVEN);
    assert!((1.0..=10.0 * MINUTE).contains(&day.max_app_delay), "{}", day.max_app_delay);
}

#[test]
fn silent_chats_stay_within_the_budget() {
    check_watch(History::with_conversations(30, 10), WATCH_GIVEN, 6.0 * HOUR, |simulation, _| {
        assert!((900..=1020).contains(&simulation.count_requests(0.0, DAY)));
    });
}

#[test]
fn lost_access_is_one_event_and_every_message_comes_when_it_returns() {
    for start_watch in [WATCH_SPACES, WATCH_GIVEN, WATCH_ALL] {
        for outage_end in [25.0 * MINUTE, 3.0 * HOUR] {
            let mut history = History::with_conversations(5, 0);
            history.conversations[2].outages.push((610.0..outage_end, 403));
            for time in [100.0, 605.0, 900.0, outage_end + 5.0] {
                history.add_message(2, time);
            }
            check_watch(history, start_watch, outage_end + 2.0 * MINUTE, |simulation, delays| {
                assert_eq!((delays.len(), count_lost_access(simulation)), (4, 1));
            });
        }
    }
}

#[test]
fn failing_conversation_delays_no_other_by_more_than_three_polls() {
    for status in [400, 403, 404, 500] {
        let mut history = History::with_conversations(4, 1);
        history.conversations[4].outages.push((0.0..DAY, status));
        for minute in 0..100 {
            history.add_message(minute % 4, minute as f64 * MINUTE + 7.0);
        }
        check_watch(history, WATCH_GIVEN, 2.0 * HOUR, |simulation, delays| {
            assert!(delays[99] <= 3.0 * MINUTE, "{status}: {}", delays[99]);
            assert_eq!(count_lost_access(simulation), usize::from(status != 500));
            assert_eq!(count_polls(simulation) > 0, status != 500);
        });
    }
}

#[test]
fn chat_that_is_rejected_once_is_read_again_within_a_few_polls() {
    let mut history = History::with_conversations(99, 1);
    history.conversations[99].outages.push((100.0..170.0, 403));
    history.add_message(99, 100.0);
    check_watch(history, WATCH_GIVEN, 7.0 * MINUTE, |simulation, _| {
        assert_eq!(count_lost_access(simulation), 1);
    });
}

#[test]
fn late_message_behind_a_newer_one_comes_within_the_overlap_and_six_polls() {
    for minute in 1..=4 {
        let mut history = History::with_conversations(100, 0);
        history.add_message(70, f64::from(minute) * MINUTE - 5.0).lag = 10.0;
        history.add_message(70, f64::from(minute) * MINUTE - 3.0);
        check_watch(history, WATCH_SPACES, 20.0 * MINUTE, |_, delays| {
            assert!((MINUTE..=11.0 * MINUTE).contains(&delays[1]), "{delays:?}");
        });
    }
}

#[test]
fn app_message_in_a_known_chat_is_delivered() {
    let mut history = History::with_conversations(30, 10);
    history.add_message(35, 100.0);
    history.add_message(35, 130.0).is_from_app = true;
    check_watch(history, WATCH_ALL, 15.0 * MINUTE, |_, delays| assert_eq!(delays.len(), 2));
}

#[test]
fn space_that_is_joined_under_a_wrong_clock_has_its_messages_and_no_history() {
    for (local_clock_error, date_error) in
        [(0.0, 0.0), (-3.0 * DAY, 0.0), (3.0 * DAY, 0.0), (0.0, HOUR), (0.0, -HOUR)]
    {
        let mut history = History { local_clock_error, ..History::with_conversations(3, 0) };
        history.date_errors.push((2.0 * HOUR..2.0 * HOUR + 3.0 * MINUTE, date_error));
        history.conversations[2].joined_at = Some(2.0 * HOUR + 90.0);
        history.add_message(2, 30.0 * MINUTE);
        history.add_message(0, MINUTE);
        history.add_message(2, 2.0 * HOUR + 95.0);
        history.add_message(2, 2.0 * HOUR + 500.0);
        check_watch(history, WATCH_SPACES, 2.2 * HOUR, |_, delays| assert_eq!(delays.len(), 3));
    }
}

#[test]
fn one_constantly_wrong_clock_loses_nothing_and_yields_no_history() {
    let watch_list: StartWatch = |it| it.chat.watch_conversations(&it.get_ids()[..1]);
    for (start_watch, conversation_count) in [(WATCH_ALL, 4), (WATCH_GIVEN, 4), (watch_list, 1)] {
        for (local_clock_error, date_error) in
            [(-HOUR, 0.0), (2.0 * HOUR, 0.0), (0.0, HOUR), (0.0, -2.0 * HOUR)]
        {
            let mut history = History { local_clock_error, ..History::with_conversations(3, 1) };
            history.date_errors.push((0.0..DAY, date_error));
            for index in 0..conversation_count {
                for time in [-600.0, -20.0, 100.0, 110.0, 900.0] {
                    history.add_message(index, time + index as f64);
                }
            }
            check_watch(history, start_watch, HOUR / 2.0, |_, delays| {
                assert_eq!(delays.len(), 3 * conversation_count)
            });
        }
    }
}

#[test]
fn backfill_of_4300_messages_finishes_at_50_requests_a_day_with_a_restart_each_day() {
    let mut history =
        History { page_token_lifetime: Some(HOUR), ..History::with_conversations(1, 1) };
    let times = crate::simulation::activity::generate_times(7, 4300);
    for (number, time) in times.iter().enumerate() {
        history.add_message(number % 3 % 2, 1.0 + time.duration_since(times[0]).as_secs_f64());
    }
    let history_end = times[4299].duration_since(times[0]).as_secs_f64() + HOUR;
    simulate(history, async |simulation| {
        tokio::time::sleep(std::time::Duration::from_secs_f64(history_end)).await;
        simulation.chat = simulation.chat.with_daily_limit(DailyLimit::new(50));
        let mut watch = WATCH_ALL(simulation).since(simulation.get_server().to_timestamp(0.0));
        for day in 1..=12 {
            simulation.run_until(&mut watch, history_end + f64::from(day) * DAY - MINUTE).await;
            assert!(!simulation.deliveries.is_empty(), "the first day yielded nothing");
            assert!(count_polls(simulation) == 0 || simulation.deliveries.len() == 4300);
            watch = simulation.restart_watch(watch, 2.0 * MINUTE).await;
        }
        assert_eq!(simulation.check_deliveries().len(), 4300);
    });
}

#[test]
fn given_chat_is_read_at_once_although_the_list_of_spaces_is_truncated() {
    let mut history = History { is_list_truncated: true, ..History::with_conversations(5000, 1) };
    history.add_message(5000, 70.0).is_from_app = true;
    let start_watch: StartWatch = |it| it.chat.watch_conversations(&it.get_ids()[4991..]);
    check_watch(history, start_watch, 10.0 * MINUTE, |simulation, _| {
        let delivered_at = simulation.deliveries[&(5000, 1)];
        assert_eq!(simulation.events.iter().filter(|(time, _)| *time < delivered_at).count(), 1);
    });
}

#[test]
fn search_covers_the_spaces_beyond_a_truncated_list() {
    for start_watch in [WATCH_ALL, WATCH_GIVEN] {
        let mut history =
            History { is_list_truncated: true, ..History::with_conversations(5000, 0) };
        for number in 0..50 {
            history.add_message(number * 100, 70.0 + number as f64);
        }
        check_watch(history, start_watch, 3.0 * MINUTE, |_, delays| assert_eq!(delays.len(), 50));
    }
}

#[test]
fn quiet_poll_costs_at_most_two_and_a_half_requests_with_any_list_of_spaces() {
    let paged = History::with_conversations(1100, 0);
    let truncated = History { is_list_truncated: true, ..paged.clone() };
    let mut withheld = History::with_conversations(300, 0);
    withheld.withheld_lists.push(5.0 * MINUTE..DAY);
    for history in [paged, truncated, withheld] {
        for start_watch in [WATCH_SPACES, WATCH_GIVEN] {
            check_watch(history.clone(), start_watch, 12.0 * MINUTE - 30.0, |simulation, _| {
                assert_eq!(count_polls(simulation), 12);
                assert!(simulation.count_requests(0.0, DAY) <= 30);
            });
        }
    }
}

#[test]
fn spaces_without_hints_are_read_within_the_budget() {
    for (space_count, max_delay) in [(30, 12.0 * MINUTE), (300, 2.0 * HOUR)] {
        let mut history = History::with_conversations(space_count, 0);
        for index in 0..space_count {
            history.conversations[index].hint = Hint::Absent;
            history.add_message(index, 10.0 + index as f64 * 11.0);
        }
        check_watch(history, WATCH_SPACES, 6.0 * HOUR, |simulation, delays| {
            assert!(delays[space_count - 1] <= max_delay, "{}", delays[space_count - 1]);
            assert!(simulation.count_requests(0.0, DAY) <= 1050);
        });
    }
}

#[test]
fn checkpoint_is_under_150_bytes_a_space_after_a_day_of_silence() {
    let mut history = History::with_conversations(300, 0);
    for number in 0..3000 {
        history.add_message(number % 300, 1.0 + number as f64 / 100.0);
    }
    simulate(history, async |simulation| {
        let mut watch = WATCH_SPACES(simulation);
        let mut sizes = Vec::new();
        for end_time in [5.0 * MINUTE, DAY] {
            simulation.run_until(&mut watch, end_time).await;
            sizes.push(serde_json::to_string(&watch.checkpoint()).unwrap().len() / 300);
        }
        assert!(sizes[0] > 500 && sizes[1] < 150, "{sizes:?}");
    });
}

fn build_backlog() -> History {
    let mut history = History::with_conversations(2, 0);
    for number in 0..6000 {
        history.add_message(1, 1.0 + f64::from(number));
    }
    history
}

#[test]
fn backlog_arrives_in_order_within_three_days_under_a_daily_limit_and_expiring_tokens() {
    let watch_list: StartWatch = |it| it.chat.list_messages(&it.get_ids()[1]).watch();
    for start_watch in [watch_list, WATCH_SPACES] {
        let history = History { page_token_lifetime: Some(6.0 * HOUR), ..build_backlog() };
        simulate(history, async |simulation| {
            simulation.chat = simulation.chat.with_daily_limit(DailyLimit::new(100));
            let mut watch = simulation.restart_watch(start_watch(simulation), 2.0 * HOUR).await;
            simulation.run_until(&mut watch, 3.0 * DAY).await;
            assert_eq!(simulation.check_deliveries().len(), 6000);
            assert!(simulation.order.is_sorted());
        });
    }
}

#[test]
fn backlog_delays_the_next_poll_by_at_most_15_minutes() {
    let mut history = build_backlog();
    history.add_message(0, 2.0 * HOUR + 60.0);
    simulate(history, async |simulation| {
        let mut watch = simulation.restart_watch(WATCH_SPACES(simulation), 2.0 * HOUR).await;
        simulation.run_until(&mut watch, 2.0 * HOUR + 16.0 * MINUTE).await;
        simulation.check_deliveries();
        assert_eq!(count_polls(simulation), 2);
    });
}

#[test]
fn budget_holds_across_a_restart_after_every_event() {
    simulate(History::with_conversations(3, 10), async |simulation| {
        let mut watch = WATCH_GIVEN(simulation).set_daily_request_budget(2000);
        while simulation.run_event(&mut watch, 3.0 * HOUR).await {
            watch = simulation.restart_watch(watch, 1.0).await;
        }
        assert!((240..=262).contains(&simulation.count_requests(0.0, DAY)));
    });
}

#[test]
fn every_disables_the_default_budget() {
    let start_watch: StartWatch = |it| WATCH_GIVEN(it).every(std::time::Duration::from_secs(60));
    check_watch(History::with_conversations(3, 10), start_watch, 10.0 * MINUTE - 30.0, |it, _| {
        assert_eq!(count_polls(it), 10);
    });
}

#[test]
fn set_conversations_keeps_positions_starts_new_ones_at_the_resume_and_drops_the_rest() {
    for local_clock_error in [0.0, -HOUR, HOUR] {
        let mut history = History { local_clock_error, ..History::with_conversations(3, 0) };
        for index in 0..3 {
            for time in [30.0, 400.0, 1000.0, 2000.0] {
                history.add_message(index, time);
            }
        }
        simulate(history, async |simulation| {
            let ids = simulation.get_ids();
            let mut watch = simulation.chat.watch_conversations(&ids[..2]);
            simulation.run_until(&mut watch, 100.0).await;
            watch = simulation.restart_watch(watch, 800.0).await.set_conversations(&ids[1..]);
            simulation.run_until(&mut watch, 1500.0).await;
            watch = simulation.restart_watch(watch, 0.0).await;
            simulation.run_until(&mut watch, 2100.0).await;
            let expected = [(0, 1), (1, 1), (1, 2), (1, 3), (1, 4), (2, 3), (2, 4)];
            assert_eq!(Vec::from_iter(simulation.deliveries.keys().copied()), expected);
        });
    }
}
