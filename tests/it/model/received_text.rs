//! A received body, as a user reads it.

use chatmcp::{
    ChatMessage, Link, Mention, MessageText, QuoteType, QuotedMessageMetadata, User, UserId,
};
use proptest::prelude::*;

use crate::support::build_proptest_config;

const DANA: &str = r#"<chat-user data-user="users/1" data-display-name="Dana Levi"></chat-user>"#;

fn build_message(body: &str) -> ChatMessage {
    ChatMessage::new().plaintext_body(body)
}

fn build_mention(user: &str) -> Mention {
    Mention::new().user(user.parse::<UserId>().unwrap())
}

#[track_caller]
fn assert_texts(cases: &[(&str, &str)]) {
    for (body, text) in cases {
        assert_eq!(build_message(body).text(), *text, "{body:?}");
    }
}

#[test]
fn escapes_styles_and_wraps_are_resolved() {
    assert_texts(&[
        ("", ""),
        (r"Done\! 1\. a\_b &amp; &lt;c> &#x1F389;", "Done! 1. a_b & <c> 🎉"),
        ("**bold** _italic_ ~~gone~~ `a  *b*`", "bold italic gone a  *b*"),
        ("wrapped\nline  \ntyped\\\nagain\r\n\r\n\r\nnext", "wrapped line\ntyped\nagain\n\nnext"),
        ("# Title\ntext\n\n---\nmore", "Title\ntext\n\n---\nmore"),
    ]);
}

#[test]
fn lists_and_quotes_keep_their_marks() {
    assert_texts(&[
        ("- a\n\t- b\n- c", "- a\n  - b\n- c"),
        ("> a\nwrapped  \n> b\n>\n> > c\n\nafter", "> a wrapped\n> b\n>\n> > c\n\nafter"),
        ("- ```\n  a\n\n  b\n  ```\n  c", "- a\n  \n  b\n  c"),
    ]);
    for body in
        ["Steps:\n1. a\n1. b\n007. c\n\n3) d", "* a\n\n* b\n+ c", "-", "2024.", "> - a\n> - b"]
    {
        assert_eq!(build_message(body).text(), body);
    }
}

#[test]
fn code_is_preserved_and_has_no_mentions_or_links() {
    let code = format!("{DANA} <users/2> https://a.example [x]: <b> \\! &amp;");
    for body in [
        format!("`{code}`"),
        format!("```\n{code}\n```"),
        format!("    {code}"),
        format!("```{code}\n```"),
    ] {
        let message = build_message(&body);
        assert_eq!(message.text(), code);
        assert_eq!((message.mentions(), message.links()), (vec![], vec![]));
    }
    assert_texts(&[("a\n```let x = 1;\n  y \n\nz\n```\nb", "a\nlet x = 1;\n  y \n\nz\nb")]);
}

#[test]
fn unrecognised_markup_is_preserved() {
    for body in [
        "Vec<String> and Box<std::io::Error>",
        "[note]: remember",
        "#",
        "```",
        "[1]: https://a.example\n\nSee [1].",
        "<!-- comment --> <?php ?> <script>",
        r#"<chat-poll data-id="1">Lunch?</chat-poll>"#,
        "<chat-user/> </chat-emoji> <users/> <users/a b> <a|b>",
        "handlers[0](event) and ![x](y \"z\")",
        "a | b < c > d & e ~5",
    ] {
        assert_eq!(build_message(body).text(), body);
        assert_eq!(build_message(body).mentions(), []);
    }
}

#[test]
fn lines_after_a_lone_tag_are_still_markdown() {
    assert_texts(&[
        ("<chat-user data-user=\"users/1\"/>\n**hi**\\!", "@users/1 hi!"),
        ("> <chat-emoji data-emoji-name=\":ok:\"/>  \n> *hi*", "> :ok:\n> hi"),
        ("<div>\n**hi**\\! <users/2>", "<div> hi! @users/2"),
    ]);
}

#[test]
fn mention_shows_its_name_else_its_email_else_its_id() {
    let dana = || build_mention("users/1").name("Dana Levi");
    for (body, text, mention) in [
        (DANA, "@Dana Levi", dana()),
        (
            "<chat-user\ndata-display-name='Dana\nLevi' new data-user=users/1 />",
            "@Dana Levi",
            dana(),
        ),
        (r#"<chat-user data-user="users/1">@Dana Levi</chat-user>"#, "@Dana Levi", dana()),
        (&DANA.replace("><", ">@Dana Levi<"), "@Dana Levi", dana()),
        (&DANA.replace("><", ">please<"), "@Dana Levi please", dana()),
        (
            r#"<chat-user data-email="d@example.com"/>"#,
            "@d@example.com",
            build_mention("d@example.com"),
        ),
        (
            r#"<chat-user data-user="users/1" data-email="d@example.com"/>"#,
            "@d@example.com",
            build_mention("1"),
        ),
        (
            r#"<chat-user data-display-name="R&amp;D *&#39;x* >"/>"#,
            "@R&D *'x* >",
            Mention::new().name("R&D *'x* >"),
        ),
        ("<users/12>", "@users/12", build_mention("12")),
        (r"\\<users/12>", r"\@users/12", build_mention("12")),
        ("<users/all>", "@all", build_mention("users/all")),
        (
            r#"<chat-user data-user="users/all" data-display-name="@alle"/>"#,
            "@alle",
            build_mention("users/all").name("alle"),
        ),
    ] {
        assert_eq!(mention.is_everyone(), body.contains("users/all"));
        assert_eq!(
            (build_message(body).text().as_str(), build_message(body).mentions()),
            (text, vec![mention])
        );
    }
    assert_texts(&[("> <chat-user\n> data-user=\"users/1\"/> hi", "> @users/1 hi")]);
}

#[test]
fn an_escaped_mention_is_text() {
    for body in [
        r"\<users/12>",
        "&lt;users/12>",
        r#"\<chat-user data-user="users/12"/>"#,
        "&lt;&#xfdd0;users/12>",
        "&lt;\u{fdd0}users/12>",
    ] {
        assert_eq!(build_message(body).mentions(), [], "{body}");
        assert!(build_message(body).text().starts_with('<'));
    }
}

#[test]
fn emoji_show_their_name_and_citations_their_text() {
    assert_texts(&[
        (r#"<chat-emoji data-emoji-name=":ok:"></chat-emoji>!"#, ":ok:!"),
        (r#"<chat-emoji data-emoji-name="ok">:ok:</chat-emoji>"#, ":ok:"),
        (r#"<chat-emoji data-custom-emoji="customEmojis/7"/>"#, ":customEmojis/7:"),
        (r#"See <chat-citation data-id="c">the *plan*</chat-citation>."#, "See the plan."),
    ]);
}

#[test]
fn a_link_is_found_in_every_form() {
    const URL: &str = "https://a.example/__x__/b_c?d=1&e";
    for (body, label) in [
        (format!("[the *new*\nplan]({URL})"), "the new plan"),
        (format!("[https://b.example]({URL})"), "https://b.example"),
        (format!("![chart]({URL})"), "chart"),
        (format!("<{URL}|plan>"), "plan"),
        (format!("<{URL}|the *new*\nplan\\!>"), "the new plan!"),
        (format!("[]({URL})"), URL),
        (format!("<{URL}>"), URL),
        (format!("**{URL}**"), URL),
        (URL.replace('_', r"\_").replace('&', "&amp;"), URL),
        (URL.to_owned(), URL),
    ] {
        let message = build_message(&format!("See {body}."));
        assert_eq!(message.links(), [Link::new(URL, label)], "{body}");
        assert_eq!(message.text(), format!("See {label}."));
        let target = if label == URL { String::new() } else { format!(" ({URL})") };
        assert_eq!(message.text_with_urls(), format!("See {label}{target}."));
    }
    let mixed =
        build_message("http://a.example <d@example.com> [c](http://c.example)http://d.example");
    let urls: Vec<_> = mixed.links().into_iter().map(|link| link.url).collect();
    assert_eq!(
        urls,
        ["http://a.example", "mailto:d@example.com", "http://c.example", "http://d.example"]
    );
}

#[test]
fn a_link_label_may_start_with_a_line_break() {
    assert_texts(&[("a    [  \nb](https://a.example)", "a    \nb")]);
}

#[test]
fn the_quote_in_a_reply_is_plain_and_a_forwarded_one_is_markdown() {
    let body = "<users/1> *a*\n[b](https://b.example)";
    let quote = |kind| QuotedMessageMetadata::new().quote_type(kind).plaintext_body(body);
    let (reply, forward) = (quote(QuoteType::Reply), quote(QuoteType::Forward));
    assert_eq!([reply.text(), reply.text_with_urls()], [body; 2]);
    assert_eq!(reply.mentions(), []);
    assert_eq!(reply.links(), [Link::new("https://b.example", "https://b.example")]);
    assert_eq!(forward.text(), "@users/1 a b");
    assert_eq!(forward.text_with_urls(), "@users/1 a b (https://b.example)");
    assert_eq!(forward.mentions(), [build_mention("1")]);
    assert_eq!(forward.links(), [Link::new("https://b.example", "b")]);
}

#[test]
fn sender_is_matched_by_id_else_by_email() {
    let by_id = |id: &str| User::new().user_id(id.parse::<UserId>().unwrap());
    let message = ChatMessage::new().sender(by_id("1").email("dana@example.com"));
    assert!(message.is_from(by_id("1")) && message.is_from(User::new().email("Dana@example.com")));
    assert!(!message.is_from(by_id("2")) && !message.is_from(User::new()));
}

#[test]
fn deep_nesting_neither_overflows_the_stack_nor_inflates_the_text() {
    for (open, close) in
        [(">", "a  \n"), ("- ", "a  \n"), ("[", "]"), ("![", "](a://b)"), ("*_", "_*")]
    {
        let body = format!("{}word{}", open.repeat(4000), close.repeat(4000));
        let text = build_message(&body).text_with_urls();
        assert!(text.contains("word") && text.len() < 40 * body.len(), "{open}: {}", text.len());
    }
}

proptest! {
    #![proptest_config(build_proptest_config(10_000))]

    #[test]
    fn no_markup_loses_or_repeats_a_word(parts in prop::collection::vec(prop::sample::select(vec![
        "ש", "ש", " ", "\t", "\n", "\n\n", "  \n", "\r", "    ", "> ", ">", "- ", "1. ", "# ", "---", "*", "_", "~~",
        "`", "```", "\\", "[", "![", "]", "]: ", "](", ")", "](a://b)", "<", "<b", "<!--", "&", "&#10;", "|", "a://b/",
        "<a://b|", "<users/1>", "<chat-user data-user='users/1'>", "</chat-user>", "<chat-citation>",
        "</chat-citation>", "<chat-emoji data-emoji-name='e'>", "</chat-emoji>",
    ]), 0..16)) {
        let message = build_message(&parts.concat());
        let count = |text: &str| text.matches('ש').count();
        let (typed, with_urls) = (count(&message.plaintext_body), message.text_with_urls());
        prop_assert!(count(&message.text()) <= typed && typed <= count(&with_urls), "{:?}", with_urls);
        prop_assert!(!with_urls.contains('\u{fdd0}'), "{:?}", with_urls);
        prop_assert!(message.links().iter().all(|link| message.text().contains(&link.label)));
    }
}

#[test]
fn marks_inside_bare_urls_and_a_line_under_a_row_are_kept() {
    let read = |body: &str| chatmcp::ChatMessage::new().plaintext_body(body);
    for urls in [
        ["https://a.example/#:~:text=one", "https://b.example/#:~:text=two"],
        ["https://web.archive.org/web/*/a.example", "https://web.archive.org/web/*/b.example"],
    ] {
        let message = read(&urls.join(" and "));
        assert_eq!(message.text(), urls.join(" and "));
        assert_eq!(Vec::from_iter(message.links().into_iter().map(|link| link.url)), urls);
    }
    assert_eq!(read("Total\n---\n5").text(), "Total\n---\n5");
}

fn find_urls(text: &str) -> Vec<String> {
    let urls = |links: Vec<Link>| Vec::from_iter(links.into_iter().map(|link| link.url));
    let in_body = urls(build_message(&MessageText::plain(text).to_string()).links());
    let quote = QuotedMessageMetadata::new().quote_type(QuoteType::Reply).plaintext_body(text);
    assert_eq!(urls(quote.links()), in_body, "{text}");
    in_body
}

const BARE_URLS: [&str; 18] = [
    "https://example.com",
    "https://example.com:8080#top",
    "https://example.com/guide",
    "https://example.com?next=https://b.example/",
    "file:///tmp/a|b",
    "https://ja.example.org/wiki/東京",
    "https://ja.example.org/wiki/ドナルド・トランプ",
    "https://he.example.org/wiki/צה״ל",
    "https://hi.example.org/wiki/हिन्दी",
    "https://fa.example.org/wiki/می\u{200c}خواهم",
    "https://пример.рф/путь",
    "https://example.com/wiki/Rust_(language)",
    "https://example.com/css?family=Roboto|Lato",
    r#"https://example.com/explore?left={"range":["now-1h","now"],"q":"a|b)"}&id=1"#,
    r#"https://example.com/?q={"a":1}"#,
    r#"https://example.com/?q="exact""#,
    "https://example.com/?filter='a'",
    "https://example.com/app#/?_g=(time:(from:'now-1h'))",
];

#[test]
fn bare_url_ends_at_punctuation_of_any_script_and_keeps_its_letters() {
    for url in BARE_URLS {
        assert_eq!(find_urls(url), [url]);
        for mark in "。、，！？：；）」』】｜،؛؟۔।॥።։…—»”\u{3000}\u{2069}\u{200f}".chars()
        {
            let text = format!("見て{url}{mark}確認してください{mark}{url}{mark}");
            assert_eq!(find_urls(&text), [url; 2], "{text}");
        }
    }
}

#[test]
fn bare_url_excludes_the_delimiters_around_it() {
    const URL: &str = "https://example.com/a?b=";
    for template in
        ["({}).", "[{}]", "'{}'s", r#"{"url":"{}","b":"c"}"#, "|{}|b|", "<{}|b>", "{}| b", "{}・b"]
    {
        assert_eq!(find_urls(&template.replace("{}", URL)), [URL], "{template}");
    }
}

#[test]
fn style_after_the_punctuation_that_ends_a_url_is_resolved() {
    assert_texts(&[("https://example.com/a。*確認*", "https://example.com/a。確認")]);
}

proptest! {
    #![proptest_config(build_proptest_config(5000))]

    #[test]
    fn bare_urls_are_ordered_substrings_without_terminators(parts in prop::collection::vec(prop::sample::select(vec![
        "https://", "a://", "a.example", "é", "東", "。", "・", "/", "?", "#", ":", "@", ".", "|", "\"", "'", "=",
        "(", ")", "{", "}", "[", "]", "::1", " ", "\u{200c}", "🎉",
    ]), 0..14)) {
        let text = parts.concat();
        let mut rest = text.as_str();
        for url in find_urls(&text) {
            prop_assert!(url.contains("://") && !url.contains(['。', ' ']), "{:?}", url);
            rest = rest.split_once(&url).unwrap().1;
        }
    }
}
