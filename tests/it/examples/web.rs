//! The `web` example over HTTP, with faults. `interop/browser.cjs` tests it in a real browser.

use chatmcp::{testing::Fault, *};
use reqwest::{StatusCode, redirect::Policy};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::support::*;

#[derive(Clone)]
struct Browser {
    http: reqwest::Client,
    origin: String,
    cookies: Vec<String>,
}

struct Page {
    status: StatusCode,
    html: String,
    url: String,
}

/// The app, on the fixture's fake. Sends need approval.
async fn start_app(fixture: &Fixture) -> (Child, Browser) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let origin = format!("http://localhost:{port}");
    let home = tempfile::tempdir().unwrap();
    let client_file = fixture.fake.web_client_file(&format!("{origin}/callback"));
    std::fs::write(home.path().join("client.json"), client_file).unwrap();
    fixture.fake.require_approval("send_message");
    let mut command = tokio::process::Command::from(build_example_command("web", home.path()));
    command.args([
        "client.json",
        "--port",
        &port.to_string(),
        "--endpoint",
        &fixture.fake.endpoint(),
    ]);
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    assert_eq!(line.trim(), format!("Open {origin}"));
    let http = reqwest::Client::builder().no_proxy().redirect(Policy::none()).timeout(ms(20_000));
    (child, Browser { http: http.build().unwrap(), origin, cookies: Vec::new() })
}

impl Browser {
    async fn get(&mut self, url: &str) -> Page {
        self.post(url, &[]).await
    }

    /// Follows redirects. An empty `form` is a GET.
    async fn post(&mut self, url: &str, mut form: &[(&str, &str)]) -> Page {
        let mut url = url.to_owned();
        for _ in 0..5 {
            url = if url.starts_with('/') { format!("{}{url}", self.origin) } else { url };
            let request =
                if form.is_empty() { self.http.get(&url) } else { self.http.post(&url).form(form) };
            let response = request.header("cookie", self.cookies.join("; ")).send().await.unwrap();
            let get_header =
                |name| Some(response.headers().get(name)?.to_str().unwrap().to_owned());
            self.cookies.splice(..0, get_header("set-cookie"));
            let Some(next_url) = get_header("location") else {
                return Page {
                    status: response.status(),
                    html: response.text().await.unwrap(),
                    url,
                };
            };
            url = next_url;
            form = &[];
        }
        panic!("too many redirects");
    }

    /// `user` is an index on the fake's consent page, or empty to decline.
    async fn sign_in(&mut self, user: &str) -> Page {
        let consent_page = self.get("/sign-in").await;
        self.post(&consent_page.url, &[("user", user)]).await
    }

    async fn submit_message(&mut self, to: &str, text: &str) -> Page {
        let home = self.get("/").await;
        self.post("/messages", &[("token", home.find_token("Send")), ("to", to), ("text", text)])
            .await
    }

    async fn answer_question(&mut self, page: &Page, choice: &str) -> Page {
        self.post(&page.url, &[("token", page.find_token("Allow once")), ("choice", choice)]).await
    }
}

impl Page {
    /// The token of the form that contains `text`.
    #[track_caller]
    fn find_token(&self, text: &str) -> &str {
        let mut forms = self.html.split(r#"name="token" value=""#).skip(1);
        let form = forms.find(|form| form.split("</form>").next().unwrap().contains(text));
        form.unwrap_or_else(|| panic!("no {text} in {}", self.html)).split('"').next().unwrap()
    }
}

/// The first URL in `html` that begins with `prefix`.
fn find_link(html: &str, prefix: &str) -> String {
    html[html.find(prefix).unwrap()..].split('"').next().unwrap().replace("&amp;", "&")
}

#[tokio::test]
async fn user_signs_in_pages_through_a_search_and_signs_out() {
    let fixture = Fixture::with_messages(13);
    let (_app, mut browser) = start_app(&fixture).await;
    let mut other = browser.clone();
    assert_eq!(browser.get("/search").await.status, StatusCode::UNAUTHORIZED);
    assert_contains(browser.sign_in("").await.html, "You chose not to sign in");
    let home = browser.sign_in("0").await;

    let first = browser.get("/search?words=").await.html;
    for expected in ["dana@example.com", "<bdi>Ops</bdi>", "2026-01-01 00:00 UTC"] {
        assert_contains(&first, expected);
    }
    let next_url = find_link(&first, "/search?after=");
    let second = browser.get(&next_url).await.html;
    let summarize = |html: &String| (html.matches("<article>").count(), html.contains("Next page"));
    assert_eq!([&first, &second].map(summarize), [(10, true), (3, false)]);

    other.sign_in("1").await;
    let foreign = other.get(&next_url).await;
    assert_eq!(foreign.status, StatusCode::GONE);
    assert_contains(foreign.html, "omar@example.com");
    assert_contains(
        browser.post("/sign-out", &[("token", home.find_token("Sign out"))]).await.html,
        "Sign in",
    );
    assert_eq!(browser.get(&next_url).await.status, StatusCode::UNAUTHORIZED);
}

#[tokio::test]
async fn only_disconnect_ends_the_other_sessions_of_a_user() {
    for (disconnect, expected) in [("false", StatusCode::OK), ("true", StatusCode::UNAUTHORIZED)] {
        let fixture = Fixture::with_messages(0);
        let (_app, mut laptop) = start_app(&fixture).await;
        let mut phone = laptop.clone();
        phone.sign_in("0").await;
        let home = laptop.sign_in("0").await;
        laptop
            .post(
                "/sign-out",
                &[("token", home.find_token("Disconnect")), ("disconnect", disconnect)],
            )
            .await;
        assert_eq!(phone.get("/search?words=").await.status, expected);
    }
}

#[tokio::test]
async fn callback_from_another_browser_signs_nobody_in() {
    let fixture = Fixture::with_messages(0);
    let (_app, mut browser) = start_app(&fixture).await;
    let mut other = browser.clone();
    let consent_page = browser.get("/sign-in").await;
    other.get("/sign-in").await;
    assert_eq!(other.post(&consent_page.url, &[("user", "0")]).await.status, StatusCode::GONE);
}

#[tokio::test]
async fn send_is_approved_later_posted_once_and_shown_escaped() {
    let fixture = Fixture::with_messages(0);
    let (_app, mut browser) = start_app(&fixture).await;
    let mut other = browser.clone();
    let (home, other_home) = (browser.sign_in("0").await, other.sign_in("1").await);
    let build_form = |token| [("token", token), ("to", "ops"), ("text", "<script>marker</script>")];
    for forged in ["", other_home.find_token("Send")] {
        assert_eq!(browser.post("/messages", &build_form(forged)).await.status, StatusCode::GONE);
    }
    let question = browser.post("/messages", &build_form(home.find_token("Send"))).await;
    assert_eq!(other.answer_question(&question, "ALLOW_ONCE").await.status, StatusCode::GONE);
    assert!(fixture.fake.messages(&fixture.ops).is_empty());

    let mut tab = browser.clone();
    let (first, second) = tokio::join!(
        browser.answer_question(&question, "ALLOW_ONCE"),
        tab.answer_question(&question, "ALLOW_ONCE")
    );
    let resubmitted = browser.post("/messages", &build_form(home.find_token("Send"))).await;
    for page in [first, second, resubmitted] {
        assert_contains(page.html, ">Sent.<");
    }
    let hits = browser.get("/search?words=marker").await.html;
    assert_eq!(hits.matches("&lt;script&gt;marker").count(), 1);
    let echoed = browser.get("/search?words=%22%3E%3Cscript%3E").await.html;
    assert!([question.html, hits, echoed].iter().all(|html| !html.contains("<script")));
}

#[tokio::test]
async fn question_names_its_conversation_and_survives_page_views() {
    let fixture = Fixture::with_messages(0);
    let link = fixture.post_message("Ready?").permalink().unwrap();
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    browser.submit_message(&link, "1. Yes *really*").await;
    for _ in 0..300 {
        browser.get("/").await;
    }
    let home = browser.get("/").await.html;
    assert_contains(&home, "A reply in a thread of <strong><bdi>Ops</bdi>");
    assert_contains(&home, ">1. Yes *really*<");
}

#[tokio::test]
async fn message_id_as_the_target_gives_a_reply_in_its_thread() {
    let fixture = Fixture::with_messages(0);
    let message = fixture.post_message("Ready?");
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    let question = browser.submit_message(message.message_id.unwrap().as_str(), "Yes").await;
    browser.answer_question(&question, "ALLOW_ONCE").await;
    assert_eq!(fixture.fake.messages(&fixture.ops)[1].thread_id, message.thread_id);
}

#[tokio::test]
async fn status_is_true_after_a_denial_in_an_outage_or_a_lost_response() {
    for (choice, fault, expected, expected_count) in [
        ("DENY_ONCE", Fault::Status(503), ">Not sent.", 0),
        ("ALLOW_ONCE", Fault::AppliedThenDropped, ">Sent.", 1),
    ] {
        let fixture = Fixture::with_messages(0);
        let (_app, mut browser) = start_app(&fixture).await;
        browser.sign_in("0").await;
        let question = browser.submit_message("Ops", "Hello").await;
        fixture.fake.script_for("send_message", [fault]);
        assert_contains(browser.answer_question(&question, choice).await.html, expected);
        assert_eq!(fixture.fake.messages(&fixture.ops).len(), expected_count);
    }
}

#[tokio::test]
async fn hits_show_files_and_links_despite_withheld_results_and_a_failed_name_lookup() {
    let fixture = Fixture::with_messages(0);
    let message = ChatMessage::new()
        .plaintext_body("See [the plan](https://example.com/plan)")
        .attachments([ChatAttachmentMetadata::new().filename("plan.pdf")]);
    fixture.fake.insert(&fixture.ops, &fixture.omar, message);
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    fixture.fake.script_for("search_messages", [Fault::Withhold]);
    fixture.fake.script_for("search_conversations", [Fault::Status(403)]);
    let html = browser.get("/search").await.html;
    for expected in
        ["withheld some results", "https://example.com/plan", "plan.pdf", fixture.ops.as_str()]
    {
        assert_contains(&html, expected);
    }
}

#[tokio::test]
async fn hit_shows_its_forward_and_can_be_replied_to() {
    let fixture = Fixture::with_messages(0);
    let hit = fixture.fake.insert(&fixture.ops, &fixture.omar, build_forward());
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    let html = browser.get("/search").await.html;
    for expected in ["Forwarded from Priya:", "The plan", "plan.pdf"] {
        assert_contains(&html, expected);
    }
    let form = browser.get(&find_link(&html, "/reply?")).await.html;
    assert_contains(form, &format!(r#"name="to" value="{}""#, hit.thread_id.unwrap()));
}

#[tokio::test]
async fn users_name_gives_the_addresses_to_choose_from() {
    let fixture = Fixture::with_messages(1);
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    let page = browser.submit_message("Omar", "Hello").await;
    assert_contains(&page.html, "Not sent. Choose who");
    assert_contains(page.html, r#"name="to" value="omar@example.com""#);
    assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
}

#[tokio::test]
async fn send_after_the_session_has_ended_returns_the_text() {
    let fixture = Fixture::with_messages(0);
    let (_app, mut browser) = start_app(&fixture).await;
    let home = browser.sign_in("0").await;
    browser.post("/sign-out", &[("token", home.find_token("Sign out"))]).await;
    let form = [("token", home.find_token("Send")), ("to", "Ops"), ("text", "My long text")];
    let html = browser.post("/messages", &form).await.html;
    assert!(html.contains("Nothing was sent") && html.contains("My long text"), "{html}");
}

#[tokio::test]
async fn back_through_thirty_pages_shows_the_same_pages() {
    let fixture = Fixture::with_messages(310);
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    let get_results = |page: &Page| {
        let html = &page.html;
        html[html.find("<article>").unwrap()..html.rfind("</article>").unwrap()].to_owned()
    };
    let mut pages = vec![browser.get("/search").await];
    for index in 0..29 {
        pages.push(browser.get(&find_link(&pages[index].html, "/search?after=")).await);
    }
    for page in pages.iter().rev() {
        assert_eq!(get_results(&browser.get(&page.url).await), get_results(page));
    }
}

#[tokio::test]
async fn error_and_unknown_path_are_pages_in_plain_words() {
    let fixture = Fixture::with_messages(0);
    let (_app, mut browser) = start_app(&fixture).await;
    browser.sign_in("0").await;
    fixture.fake.script([Fault::Status(403)]);
    let html = browser.get("/search").await.html;
    assert!(html.contains("does not allow") && !html.contains("search_messages"), "{html}");

    let page = browser.get("/unknown").await;
    assert_eq!(page.status, StatusCode::NOT_FOUND);
    assert_contains(page.html, "There is no such page");
}
