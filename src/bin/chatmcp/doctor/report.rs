//! Runs the probes in sequence, and writes what they found as Markdown.

use std::{cmp::Reverse, collections::BTreeSet};

use chatmcp::{Client, ConversationId, MessageId};
use serde_json::{Value, json};
use tracing::instrument::WithSubscriber;
use tracing_subscriber::layer::SubscriberExt;

use super::{
    bodies, drift, model,
    names::{Names, WITHHELD},
    page_tokens::classify_tokens,
    protocol::Forms,
    reader::{Read, Reader, Verdict, get_data, get_items, list_times, parse_time},
    shapes::Shape,
    verdicts::{self, Window},
};

/// The probes take at most 18. The rest are for a rejected protocol version and further pages of
/// tools.
const MAX_REQUESTS: u32 = 21;
const MAX_CONVERSATIONS: usize = 2;

struct Report {
    reader: Reader,
    text: String,
}

/// A conversation's id and the first page of its messages.
type Listing = (ConversationId, Read);

pub async fn build_report(chat: &Client) -> String {
    let forms = Forms::default();
    run_probes(chat, &forms)
        .with_subscriber(tracing_subscriber::registry().with(forms.clone()))
        .await
}

async fn run_probes(chat: &Client, forms: &Forms) -> String {
    let mut report = Report {
        reader: Reader::new(chat, MAX_REQUESTS),
        text: format!(
            "## chatmcp {} report\n\nShapes and counts only. `{WITHHELD}` stands for a name that \
             could be private.\n\n",
            env!("CARGO_PKG_VERSION")
        ),
    };
    report.add_line("Endpoint", Ok(describe_endpoint(chat.endpoint()).to_owned()));

    let names = report.probe_tools().await;
    let hits = report.probe_searches().await;
    let listings = report.probe_conversations(&hits).await;
    report.probe_bounds(&hits, &listings).await;
    report.probe_membership(&listings, &names).await;
    report.probe_thread_settings(&names).await;
    report.probe_page_tokens(&listings).await;

    report.summarize_responses(&names);
    report.summarize_approvals();
    report.add_line("Protocol", Ok(forms.describe_forms()));
    let requests = chat.request_count();
    report.add_line("Requests", Ok(format!("{requests} of at most {MAX_REQUESTS}, and no write")));
    report.text
}

/// Any other URL could name a private host.
fn describe_endpoint(url: &str) -> &'static str {
    match url.strip_prefix("https://chatmcp.googleapis.com/mcp/") {
        Some("v1") => "Google's `v1`",
        Some("v1self") => "Google's `v1self`, which leaves out whatever needs approval",
        _ => "not one of Google's two",
    }
}

fn build_unknown_verdict(reason: &str) -> Verdict {
    Ok(format!("could not tell: {reason}"))
}

impl Report {
    fn add_line(&mut self, subject: &str, verdict: Verdict) {
        let verdict = verdict.unwrap_or_else(|error| error.to_string());
        self.text += &format!("- {subject}: {verdict}\n");
    }

    async fn probe_tools(&mut self) -> Names {
        let listed = self.reader.list_tools().await;
        let tools = listed.as_deref().map_err(|error| *error);
        self.add_line("Available tools", tools.map(drift::describe_availability));
        self.add_line("Drift in tools and arguments", tools.map(drift::describe_input_drift));
        self.add_line("Drift in outputs", tools.map(drift::describe_output_drift));
        Names::new(tools.unwrap_or_default())
    }

    async fn search_messages(&mut self, filters: Value, order: Option<&str>) -> Read {
        let mut arguments = json!({"searchParameters": filters, "pageSize": 50});
        if let Some(order) = order {
            arguments["orderBy"] = order.into();
        }
        self.reader.call_tool("search_messages", arguments).await
    }

    /// Gives the plain search that the others were compared with.
    async fn probe_searches(&mut self) -> Read {
        let plain = self.search_messages(json!({}), None).await;
        for (order, oldest_first) in [("CREATE_TIME_ASC", true), ("CREATE_TIME_DESC", false)] {
            let ordered = self.search_messages(json!({}), Some(order)).await;
            let verdict = verdicts::evaluate_order_by(&plain, &ordered, oldest_first);
            self.add_line(&format!("`orderBy` `{order}`"), verdict);
        }
        let filtered = self.search_messages(json!({"sender": "users/me"}), None).await;
        self.add_line("`users/me`", verdicts::evaluate_users_me(&plain, &filtered));
        plain
    }

    /// Lists the most recently active spaces. A user with too few may have direct messages.
    async fn probe_conversations(&mut self, hits: &Read) -> Vec<Listing> {
        let found = self.reader.call_tool("search_conversations", json!({"pageSize": 100})).await;
        let mut spaces =
            Vec::from_iter(found.iter().flat_map(|page| get_items(page, "conversations")));
        spaces.sort_by_key(|space| Reverse(parse_time(&space["lastActiveTimestamp"])));
        let spaces = spaces.into_iter().filter_map(|space| {
            Some((space["conversationId"].as_str()?.parse().ok()?, Some(space)))
        });
        let others = hits.iter().flat_map(|page| get_items(page, "messages")).filter_map(|hit| {
            Some((hit["messageId"].as_str()?.parse::<MessageId>().ok()?.conversation()?, None))
        });

        let (mut listings, mut compared) = (Vec::<Listing>::new(), 0);
        for (id, space) in Vec::from_iter(spaces.chain(others)) {
            if listings.len() == MAX_CONVERSATIONS || listings.iter().any(|listing| listing.0 == id)
            {
                continue;
            }
            let arguments = json!({"conversationId": id, "pageSize": 50});
            let page = self.reader.call_tool("list_messages", arguments).await;
            if let Some(space) = space {
                compared += 1;
                let subject = format!("`lastActiveTimestamp` of space {compared}");
                self.add_line(&subject, verdicts::evaluate_activity(space, &page));
            }
            listings.push((id, page));
        }
        if compared == 0 {
            self.add_line(
                "`lastActiveTimestamp`",
                get_data(&found).and(build_unknown_verdict("no space was found")),
            );
        }
        listings
    }

    async fn probe_bounds(&mut self, hits: &Read, listings: &[Listing]) {
        let verdict = self.probe_search_bounds(hits).await;
        self.add_line("Time bounds of `search_messages`", verdict);
        let verdict = self.probe_list_bounds(listings).await;
        self.add_line("Time bounds of `list_messages`", verdict);
    }

    async fn probe_search_bounds(&mut self, hits: &Read) -> Verdict {
        let Some(window) = Window::from_page(get_data(hits)?) else {
            return build_unknown_verdict("it found fewer than 3 distinct times");
        };
        let filters = json!({"startTime": window.start, "endTime": window.end});
        Ok(window.evaluate_bounds(&self.search_messages(filters, None).await?))
    }

    async fn probe_list_bounds(&mut self, listings: &[Listing]) -> Verdict {
        let Some((id, page)) = find_largest_listing(listings) else {
            return build_unknown_verdict("no conversation was found");
        };
        let Some(window) = Window::from_page(get_data(page)?) else {
            return build_unknown_verdict("it found fewer than 3 distinct times");
        };
        let arguments = json!({
            "conversationId": id, "startTime": window.start, "endTime": window.end, "pageSize": 50,
        });
        Ok(window.evaluate_bounds(&self.reader.call_tool("list_messages", arguments).await?))
    }

    async fn probe_membership(&mut self, listings: &[Listing], names: &Names) {
        let Some((id, _)) = find_largest_listing(listings) else {
            return self
                .add_line("A membership", build_unknown_verdict("no conversation was found"));
        };
        let arguments = json!({"conversationId": id, "pageSize": 50});
        let page = self.reader.call_tool("list_memberships", arguments).await;
        let verdict = page.and_then(|page| match get_items(&page, "memberships") {
            [] => build_unknown_verdict("the page had no `memberships`"),
            members => Ok(Shape::from_values(members, names).describe_fields()),
        });
        self.add_line("A membership", verdict);
    }

    async fn probe_thread_settings(&mut self, names: &Names) {
        let thread = self.reader.iter_messages().find_map(|message| {
            message["threadId"].as_str().filter(|id| !id.is_empty()).map(str::to_owned)
        });
        let Some(thread) = thread else {
            return self
                .add_line("A thread's settings", build_unknown_verdict("no thread was found"));
        };
        let response =
            self.reader.call_tool("get_notification_settings", json!({"threadId": thread})).await;
        self.add_line(
            "A thread's settings",
            response.map(|response| Shape::from_values([&response], names).describe_fields()),
        );
    }

    async fn probe_page_tokens(&mut self, listings: &[Listing]) {
        let query = json!({"searchParameters": {}});
        let verdict = classify_tokens(&mut self.reader, "search_messages", query).await;
        self.add_line("Page tokens of `search_messages`", verdict);
        let verdict = match find_largest_listing(listings) {
            Some((id, _)) => {
                classify_tokens(&mut self.reader, "list_messages", json!({"conversationId": id}))
                    .await
            }
            None => build_unknown_verdict("no conversation was found"),
        };
        self.add_line("Page tokens of `list_messages`", verdict);
    }

    /// What all the responses show together.
    fn summarize_responses(&mut self, names: &Names) {
        let responses = &self.reader.responses;
        let count = responses.len();
        let decoded =
            responses.iter().filter(|(tool, response)| model::can_decode(tool, response)).count();
        let omitting = responses.iter().filter(|(_, it)| !it["omittedContent"].is_null()).count();
        let texts =
            self.reader.iter_messages().filter_map(|message| message["plaintextBody"].as_str());
        for (subject, finding) in [
            ("Responses that the crate decodes", format!("{decoded} of {count}")),
            ("Responses with `omittedContent`", format!("{omitting} of {count}")),
            ("Unknown fields", Shape::from_unknown_fields(responses, names).describe_fields()),
            ("Tags and breaks", bodies::describe_bodies(&BTreeSet::from_iter(texts))),
        ] {
            self.add_line(
                subject,
                if count == 0 { build_unknown_verdict("no read gave data") } else { Ok(finding) },
            );
        }
    }

    fn summarize_approvals(&mut self) {
        let asking = Vec::from_iter(self.reader.asked_for_approval.iter().copied());
        let verdict = match self.reader.responses.len() {
            _ if !asking.is_empty() => {
                Ok(format!("asked for by `{}`, and not given", asking.join("`, `")))
            }
            0 => build_unknown_verdict("no read gave data"),
            count => Ok(format!("not asked for; reads that gave data: {count}")),
        };
        self.add_line("Approval", verdict);
    }
}

/// The listing with the most messages.
fn find_largest_listing(listings: &[Listing]) -> Option<&Listing> {
    listings.iter().max_by_key(|(_, page)| page.as_ref().ok().map(|page| list_times(page).len()))
}
