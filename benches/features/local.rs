//! Functions that do no I/O, and so are the same for every interface.

use std::{hint::black_box, time::Duration};

use chatmcp::{jiff::Timestamp, *};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    common::{self, data},
    measurement::{build_operation, measure_operations},
    workspace::Workspace,
};

pub fn measure_local_functions() {
    println!("\nmedian CPU time for a small and a large input; 1x per unit is linear growth");
    compare_sizes("FakeChat: seed messages", [2_000, 20_000], |size| {
        move || _ = Workspace::build(size)
    });
    measure_stored_state();
    measure_toolkit_text();
    measure_body_parsing();
    measure_text_building();
    measure_constructors();
}

/// `set_up` takes a size, and returns the iteration to measure.
fn compare_sizes<F: FnMut()>(name: &str, sizes: [usize; 2], set_up: impl Fn(usize) -> F) {
    if !common::is_selected(name) {
        return;
    }
    let times = measure_operations(&mut sizes.map(|size| build_operation(set_up(size))));
    let ([small_size, large_size], small_time, large_time) = (sizes, times[0], times[1]);
    let growth = large_time.div_duration_f64(small_time) * small_size as f64 / large_size as f64;
    println!(
        "  {name:44} {small_size:>6}: {small_time:>9.1?} {large_size:>7}: {large_time:>9.1?}   \
        {growth:.2}x per unit"
    );
}

fn round_trip_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn measure_stored_state() {
    let start_watch = |space_count| {
        let Workspace { blocking, .. } = Workspace::build_with_spaces(space_count);
        let mut watch = blocking.inner().watch_spaces().since(Timestamp::UNIX_EPOCH);
        let mut events = blocking.iter(&mut watch).map(Result::unwrap);
        assert!(events.any(|event| matches!(event, WatchEvent::CaughtUp)));
        watch
    };
    compare_sizes("checkpoint, clone: spaces", [10, 990], |size| {
        let watch = start_watch(size);
        move || _ = black_box(watch.checkpoint())
    });
    compare_sizes("checkpoint, JSON round trip: spaces", [10, 990], |size| {
        let watch = start_watch(size);
        move || _ = black_box(round_trip_json(&watch.checkpoint()))
    });
    compare_sizes("checkpoint, JSON round trip: ids", [10, 900], |size| {
        let Workspace { blocking, space, .. } = Workspace::build(size);
        let request = ListMessagesRequest::new(space).start_time(Timestamp::UNIX_EPOCH);
        let watch = blocking.inner().list_messages(request).watch().overlap(Duration::MAX);
        let mut events = blocking.iter(watch);
        events.nth(size - 1);
        move || _ = black_box(round_trip_json(&events.stream().checkpoint()))
    });
    compare_sizes("cursor, JSON round trip: ids", [1, 99], |size| {
        let mut items = Workspace::build(100).blocking.items(SearchParameters::new());
        items.nth(size - 1);
        move || _ = black_box(round_trip_json(&items.stream().cursor()))
    });
}

fn measure_toolkit_text() {
    compare_sizes("Transcript: messages", [100, 10_000], |size| {
        let page: ListMessagesResponse =
            serde_json::from_value(data::generate_page("typical", size)).unwrap();
        move || _ = black_box(agent::Transcript::new().render(&page.messages))
    });
    compare_sizes("Toolkit::tools: calls", [1, 10], |size| {
        let toolkit = agent::Toolkit::new(common::build_client("http://127.0.0.1:1/"));
        move || (0..size).for_each(|_| _ = black_box(toolkit.tools()))
    });
}

fn measure_body_parsing() {
    for (name, unit) in [
        ("Latin", "Ship **v2\\.1** to <chat-user data-email=\"dana@example.com\"/>, then rest.\n"),
        ("Hebrew", "הגרסה **מוכנה** לבדיקה, אפשר להעלות מחר בבוקר.\n"),
        ("emoji", "🎉 🚀 👍🏽 "),
        ("links", "https://example.com/a\\_b [log](https://example.com/7) "),
        ("brackets", "[[<(!"),
    ] {
        compare_sizes(&format!("text(): bytes of {name}"), [160, 32_000], |size| {
            let message = ChatMessage::new().plaintext_body(unit.repeat(size / unit.len()));
            move || _ = black_box(message.text())
        });
    }
    for (name, open, close) in [
        ("nested *", "*", "*"),
        ("nested styles", "*a ~~b ", " b~~ a*"),
        ("nested images", "![", "](a://b)"),
        ("adjacent URLs", "https://a.example/東京|([)", ""),
    ] {
        compare_sizes(&format!("links(): bytes of {name}"), [32_000, 320_000], |size| {
            let repeat_count = size / (open.len() + close.len());
            let body = format!("{}a{}", open.repeat(repeat_count), close.repeat(repeat_count));
            let message = ChatMessage::new().plaintext_body(body);
            move || _ = black_box(message.links())
        });
    }
}

fn measure_text_building() {
    for (name, unit) in [
        ("prose", "Ship it, then rest. "),
        ("markup", "*_`[<&#a;~\\\n"),
        ("ampersands", "&aaaaaaaaa"),
        ("spaces", " "),
    ] {
        compare_sizes(&format!("MessageText::plain: bytes of {name}"), [320, 32_000], |size| {
            let text = unit.repeat(size / unit.len());
            move || _ = black_box(MessageText::plain(&text).to_string())
        });
    }
    compare_sizes("MessageText::table: rows", [10, 1000], |size| {
        let rows = vec![["checkout", "4.2.1", "נועה", "ok"]; size];
        move || _ = black_box(MessageText::new().table(rows.iter().copied()).to_string())
    });
    compare_sizes("MessageText::chat_markdown: tables", [1, 100], |size| {
        let markdown =
            "**Status**\nAll up.\n\n| App | State |\n|---|---|\n| api | ok |\n\n".repeat(size);
        move || _ = black_box(MessageText::chat_markdown(&markdown).to_string())
    });
    compare_sizes("MessageText: segments", [10, 10_000], |size| {
        move || {
            _ = black_box(
                (0..size)
                    .fold(MessageText::new(), |text, _| {
                        text.bold("a:").text("b\n").custom_emoji("c")
                    })
                    .to_string(),
            )
        }
    });
}

fn measure_constructors() {
    compare_sizes("ConversationId: links", [1, 1000], |size| {
        move || {
            (0..size).for_each(|_| {
                _ = black_box("https://chat.google.com/room/AAAA?cls=7")
                    .parse::<ConversationId>()
                    .unwrap()
            })
        }
    });
    // Building a client makes no request.
    for (name, url) in [
        ("Client: build, loopback", "http://127.0.0.1:1/"),
        ("Client: build, TLS", "https://127.0.0.1:1/"),
    ] {
        compare_sizes(name, [1, 10], |size| {
            move || (0..size).for_each(|_| _ = black_box(common::build_client(url)))
        });
    }
    compare_sizes("Client: with_credentials", [1, 1000], |size| {
        let base = common::build_client("http://127.0.0.1:1/");
        move || {
            (0..size).for_each(|_| {
                _ = black_box(base.with_credentials(Credentials::access_token("token")))
            })
        }
    });
}
