//! Plain text stays text, as a real Markdown parser reads it.

use crate::support::Fixture;
use chatmcp::{
    ChatMessage, Citation, CitedSource, Link, Mention, MessageText, SendMessageRequest, Tool,
};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::{assert_contains, build_proptest_config, build_space_id};

/// Each visible character with how it is shown, and each tag.
fn parse_rendering(markdown: &str) -> Vec<(String, String)> {
    let options = Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES;
    let (mut read, mut style) = (Vec::new(), String::new());
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Text(text) => read.extend(build_styled(&style, &text)),
            Event::Code(code) => read.extend(build_styled("code", &code)),
            Event::InlineHtml(tag) | Event::Html(tag) => {
                read.push(("tag".to_owned(), tag.trim().to_owned()))
            }
            Event::Start(Tag::Strong) => style = "bold".to_owned(),
            Event::Start(Tag::Emphasis) => style = "italic".to_owned(),
            Event::Start(Tag::Strikethrough) => style = "struck".to_owned(),
            Event::Start(Tag::BlockQuote(_)) => style = "quote".to_owned(),
            Event::Start(Tag::List(first)) => style = format!("list from {first:?}"),
            Event::Start(Tag::Item) => read.push((style.clone(), "item".to_owned())),
            Event::Start(Tag::CodeBlock(_)) => style = "block".to_owned(),
            Event::Start(Tag::Link { dest_url, .. }) => style = dest_url.to_string(),
            Event::Start(Tag::Paragraph | Tag::HtmlBlock)
            | Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock | TagEnd::Item)
            | Event::HardBreak => {}
            Event::End(_) => style.clear(),
            other => panic!("{markdown:?} has {other:?}"),
        }
    }
    read
}

fn build_styled(style: &str, text: &str) -> Vec<(String, String)> {
    let visible = text.chars().filter(|&c| !c.is_whitespace() && c != '\u{2060}');
    visible.map(|c| (style.to_owned(), c.to_string())).collect()
}

fn generate_markup() -> impl Strategy<Value = String> {
    let fragments = vec![
        "*",
        "**",
        "_",
        "__",
        "`",
        "```",
        "~",
        "~~",
        "\\",
        "[",
        "]",
        "(",
        ")",
        "!",
        "<",
        ">",
        "&",
        "#",
        "-",
        "+",
        "=",
        "|",
        ":",
        ";",
        ".",
        "/",
        "^",
        "\"",
        " ",
        "  ",
        "    ",
        "\t",
        "\n",
        "\n\n",
        "\n\n\n",
        "\r",
        "\r\n",
        "\u{a0}",
        "\u{c}",
        "1",
        "1.",
        "a",
        "b",
        "é",
        "ש",
        "🎉",
        "Ⓐ",
        "\u{301}",
        "&amp;",
        "&#42;",
        "---",
        "[a](b)",
        "[a]: b",
        "<users/all>",
        "<3@a.b>",
        "<!--",
        "<div",
        "http://a.b",
        r#"<chat-user data-user="users/1"/>"#,
        "</chat-citation>",
    ];
    prop::collection::vec(prop::sample::select(fragments), 0..7).prop_map(|parts| parts.concat())
}

fn build_list_rendering(first: Option<u64>, items: [&String; 2]) -> Vec<(String, String)> {
    let style = format!("list from {first:?}");
    items
        .map(|item| [vec![(style.clone(), "item".to_owned())], build_styled(&style, item)].concat())
        .concat()
}

fn render_received(text: &MessageText) -> String {
    ChatMessage::new().plaintext_body(text.to_string()).text()
}

/// The words of each line, without the blank lines at either end.
fn normalize_lines(text: &str) -> Vec<String> {
    let text = text.trim().replace("\r\n", "\n");
    let collapse_whitespace = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.split(['\n', '\r']).map(collapse_whitespace).collect()
}

fn has_tag(markdown: &str) -> bool {
    ["<chat-", "</chat-", "<users/"].iter().any(|tag| markdown.contains(tag))
}

proptest! {
    #![proptest_config(build_proptest_config(5000))]

    #[test]
    fn plain_text_reads_as_itself(parts in prop::collection::vec(generate_markup(), 1..4)) {
        let markdown = parts.iter().fold(MessageText::new(), MessageText::text).to_string();
        prop_assert_eq!(parse_rendering(&markdown), build_styled("", &parts.concat()), "{:?}", markdown);
        prop_assert!(!has_tag(&markdown));
    }

    #[test]
    fn plain_and_styled_text_keep_their_words_and_line_breaks(pieces in prop::collection::vec((0..6, generate_markup()), 1..4)) {
        let typed: String = pieces.iter().map(|(_, text)| text.as_str()).collect();
        let styled = pieces.iter().fold(MessageText::new(), |message, (kind, text)| match kind {
            0 => message.bold(text),
            1 => message.italic(text),
            2 => message.strikethrough(text),
            _ => message.text(text),
        });
        for text in [MessageText::plain(&typed), styled] {
            prop_assert_eq!(normalize_lines(&render_received(&text)), normalize_lines(&typed), "{:?}", text.to_string());
        }
    }

    #[test]
    fn each_piece_of_a_composition_reads_as_asked(pieces in prop::collection::vec((0..13, generate_markup()), 1..5)) {
        const URL: &str = "https://example.com/a_(b)?c=`&amp;d";
        let tag = |tag: &str| vec![("tag".to_owned(), tag.to_owned())];
        let (mut message, mut expected) = (MessageText::new(), Vec::new());
        for (kind, text) in &pieces {
            let read;
            (message, read) = match kind {
                0 => (message.bold(text), build_styled("bold", text)),
                1 => (message.code(text), build_styled("code", text)),
                2 => (message.code_block(text), build_styled("block", text)),
                3 => (message.link(text, URL), build_styled(URL, if text.trim().is_empty() { URL } else { text })),
                4 => (message.mention("users/7"), tag(r#"<chat-user data-user="users/7"/>"#)),
                5 => {
                    let cited = [tag(r#"<chat-citation data-id="c">"#), build_styled("", text), tag("</chat-citation>")];
                    (message.citation("c", text), cited.concat())
                }
                6 => (message.italic(text), build_styled("italic", text)),
                7 => (message.strikethrough(text), build_styled("struck", text)),
                8 => (message.quote(text), build_styled("quote", text)),
                9 => (message.bullet_list([text; 2]), build_list_rendering(None, [text; 2])),
                10 => (message.numbered_list([text; 2]), build_list_rendering(Some(1), [text; 2])),
                _ => (message.text(text), build_styled("", text)),
            };
            expected.extend(read);
        }
        let markdown = message.to_string();
        prop_assert_eq!(parse_rendering(&markdown), expected, "{:?}", markdown);
        prop_assert!(has_tag(&markdown) == pieces.iter().any(|(kind, _)| matches!(kind, 4 | 5)));
    }
}

#[test]
fn ordinary_prose_is_not_changed() {
    for prose in [
        "Hello, world! It's 5 o'clock (or so) - isn't it?",
        "snake_case_name and a_b@example.com",
        "2 * 3 < 7 & 8 > 1, Q&A at 10:30, #42, C# and C++",
        "https://docs.example.com/d/1a-_b__c/edit",
        "See https://example.com/a_b?x=1&y=2#top.",
        "[WIP] done in ~5 min, costs $3.50 <3",
        "-5 degrees",
        "+1 from me",
        "3.14 is close",
        ":)",
        r"C:\Users\dana",
        "שלום 🎉\n\nSecond paragraph.",
    ] {
        assert_eq!(MessageText::plain(prose).to_string(), prose);
    }
}

#[test]
fn indentation_and_spaces_in_code_are_kept() {
    let markdown = MessageText::plain("    indented ").code(" `a` ").to_string();
    let texts = Parser::new(&markdown).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.to_string()),
        _ => None,
    });
    assert_eq!(texts.collect::<String>(), "    indented  `a` ");
}

#[test]
fn tags_have_googles_documented_form() {
    let text = MessageText::markdown("*Hi* ")
        .mention("a@example.com")
        .custom_emoji(":party:")
        .custom_emoji("customEmojis/7");
    let expected = r#"*Hi* <chat-user data-email="a@example.com"/><chat-emoji data-emoji-name=":party:"/><chat-emoji data-custom-emoji="customEmojis/7"/>"#;
    assert_eq!(text.to_string(), expected);
}

#[test]
fn plain_text_cannot_continue_the_callers_markdown() {
    for (markdown, plain, expected) in [
        ("> ", "# big", r"> \# big"),
        ("Steps:\n1. ", "- nested", "Steps:\n1. \\- nested"),
        ("[prod]", "(https://example.com)", r"[prod]\(https://example.com)"),
        ("[prod]", ":https://example.com", r"[prod]\:https://example.com"),
    ] {
        assert_eq!(MessageText::markdown(markdown).text(plain).to_string(), expected);
    }
}

#[test]
fn a_line_break_is_sent_as_a_hard_break() {
    let text = MessageText::plain("Build failed\r\nhost: db1\n");
    assert_eq!(text.to_string(), "Build failed  \nhost: db1\n");
    assert_eq!(render_received(&MessageText::new().custom_emoji("a").text("\n*b*")), ":a:\n*b*");
}

#[test]
fn blocks_keep_their_lines_and_stay_apart() {
    let text = MessageText::plain("a")
        .quote("b\nc\n\nd")
        .numbered_list(["e\nf", "g"])
        .numbered_list(["h"])
        .bullet_list([""; 0])
        .text("i");
    assert_eq!(render_received(&text), "a\n\n> b\n> c\n>\n> d\n\n1. e\n   f\n2. g\n\n1) h\n\ni");
}

#[test]
fn a_style_works_directly_after_the_callers_markdown() {
    let markdown = MessageText::markdown("un").italic("sure").to_string();
    assert_eq!(
        parse_rendering(&markdown),
        [build_styled("", "un"), build_styled("italic", "sure")].concat()
    );
}

#[test]
fn a_bad_piece_is_shown_as_text_and_is_not_serialised() {
    let hi = || MessageText::plain("hi ");
    for (text, shown) in [
        (hi().mention("Dana"), "hi Dana"),
        (hi().mention("<users/all>"), "hi &lt;users/all>"),
        (hi().custom_emoji("a b"), "hi a b"),
        (hi().citation("a b", "plan"), "hi plan"),
        (hi().link("log", "https://a.example/1\nb"), "hi log (https://a.example/1  \nb)"),
    ] {
        assert_eq!(text.to_string(), shown);
        assert_ne!(text, MessageText::markdown(shown));
        assert!(serde_json::to_string(&text).is_err());
    }
}

#[test]
fn consecutive_blank_lines_are_kept() {
    const TEXT: &str = "a\n\n\n\nb";
    let new = MessageText::new;
    for (text, expected) in [
        (MessageText::plain(TEXT), TEXT),
        (MessageText::plain(TEXT.replace('\n', "\r\n")), TEXT),
        (new().bold(TEXT), TEXT),
        (new().code("a").text("\n\n\n\n").code("b"), TEXT),
        (new().quote(TEXT), "> a\n>\n>\n>\n> b"),
        (new().bullet_list([TEXT]), "- a\n\n\n\n  b"),
        (MessageText::plain("\n\n\na\n\n\n\n").code_block("b").text("\n\n\n"), "a\n\nb"),
    ] {
        assert_eq!(render_received(&text), expected, "{:?}", text.to_string());
    }
}

fn build_request(text: MessageText) -> SendMessageRequest {
    SendMessageRequest::new(build_space_id(), text)
}

#[test]
fn mention_limits_apply_only_outside_code() {
    let eleven_mentions = "<users/1> ".repeat(11);
    for (tags, expected_error) in [
        ("<users/all>", "everyone"),
        ("<chat-user data-display-name='x' data-user='users/ALL'/>", "everyone"),
        (eleven_mentions.as_str(), "10 mentions"),
    ] {
        let validate = |template: &str| {
            build_request(MessageText::markdown(template.replace("{}", tags))).validate()
        };
        for template in ["``{}``", "a\n\n    {}", "~~~\n{}\n~~~", "`` ` {} ``"] {
            validate(template).unwrap();
        }
        for template in ["{}", "` {}", r"\`{}\`", "`a\n\n{}`"] {
            assert_contains(validate(template).unwrap_err(), expected_error);
        }
    }
}

#[test]
fn citation_without_its_source_is_rejected() {
    let citation = Citation::new("a", [CitedSource::new("Title", "https://example.com")]);
    let validate = |text| build_request(text).inline_citations([citation.clone()]).validate();
    let cite = |id| MessageText::new().citation(id, "text");
    assert_contains(build_request(cite("a")).validate().unwrap_err(), "inlineCitations");
    for text in [
        cite("a").citation("secret", "text"),
        MessageText::markdown(cite("secret").to_string()),
        MessageText::new().bullet_list([cite("secret")]),
    ] {
        let message = validate(text).unwrap_err().to_string();
        assert!(message.contains("inlineCitations") && !message.contains("secret"), "{message}");
    }
    validate(cite("a").citation("a", "again")).unwrap();
    validate(MessageText::markdown(format!("`{}`", cite("b")))).unwrap();
}

#[test]
fn list_items_hold_links_mentions_and_blocks() {
    let new = MessageText::new;
    let items = [
        new().link("*log*", "https://a.example/").text(" <users/all>"),
        new().mention("users/1"),
        new().text("a").bullet_list(["b", "c"]).code_block("d\r\n\re"),
        MessageText::markdown("  *f*\n\n```\ng"),
    ];
    let message =
        ChatMessage::new().plaintext_body(new().numbered_list(&items).text("h").to_string());
    let expected = "1. *log* <users/all>\n2. @users/1\n3. a\n\n   - b\n   - c\n\n   d\n   \n   e\n4. f\n\n   g";
    assert_eq!(message.text().trim_end_matches('h').trim_end(), expected);
    assert!(message.text().ends_with("\nh"));
    assert_eq!(message.links(), [Link::new("https://a.example/", "*log*")]);
    assert_eq!(message.mentions().len(), 1);
}

#[test]
fn list_items_are_validated_with_their_message() {
    let new = MessageText::new;
    for (items, expected_error) in [
        (vec![new().text("a"), new().mention("Dana")], "a mention needs"),
        (vec![new().mention("users/1"); 11], "10 mentions"),
        (vec![new(), new().text(" ")], "is empty"),
    ] {
        let error = build_request(new().bullet_list(items)).validate().unwrap_err();
        assert_contains(error, expected_error);
    }
}

#[test]
fn list_items_of_any_string_type_are_plain_text() {
    fn build_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> MessageText {
        MessageText::new().bullet_list(items)
    }
    let owned = vec!["*a*".to_owned()];
    for list in [build_list(["*a*"]), MessageText::new().bullet_list(&owned), build_list(owned)] {
        assert_eq!(list.to_string(), r"- \*a\*");
    }
}

proptest! {
    #![proptest_config(build_proptest_config(3000))]

    #[test]
    fn send_is_rejected_exactly_if_it_reads_as_a_mention_of_everyone(before in generate_markup(), after in generate_markup()) {
        let markdown = format!("{before}<users/all>{after}");
        let mentions = ChatMessage::new().plaintext_body(&markdown).mentions();
        let result = build_request(MessageText::markdown(markdown)).validate();
        prop_assert_eq!(result.is_err(), mentions.iter().any(Mention::is_everyone));
    }

    #[test]
    fn text_reads_the_same_as_a_list_item(pieces in prop::collection::vec((0..8, generate_markup()), 1..4)) {
        let item = pieces.iter().fold(MessageText::new(), |item, (kind, text)| match kind {
            0 => item.bold(text),
            1 => item.italic(text),
            2 => item.code(text),
            3 => item.code_block(text),
            4 => item.link(text, "https://a.example/"),
            5 => item.mention("users/7"),
            _ => item.text(text),
        });
        let list = MessageText::new().bullet_list([&item; 2]).to_string();
        let is_item_start = |(_, text): &(String, String)| text == "item";
        let read_list = parse_rendering(&list);
        let mut read_items = read_list.split(is_item_start).skip(1);
        let unstyled = |(style, text): &(String, String)| (style.replace("list from None", ""), text.clone());
        for _ in 0..2 {
            let read_item = Vec::from_iter(read_items.next().unwrap().iter().map(unstyled));
            prop_assert_eq!(read_item, parse_rendering(&item.to_string()), "{:?}", list);
        }
        prop_assert!(read_items.next().is_none(), "{:?}", list);
    }
}

#[tokio::test]
async fn string_is_sent_as_plain_text_to_a_conversation_or_a_thread() {
    let Fixture { ops, chat, .. } = Fixture::with_messages(0);
    let text = "**not bold** <users/all>".to_owned();
    let root = chat.send(&ops, &text).await.unwrap().message.unwrap();
    let in_thread = chat.send(root.thread_id.as_ref().unwrap(), text.as_str()).await.unwrap();
    let reply = chat.reply(&root, text.clone()).await.unwrap();
    for message in [in_thread.message.unwrap(), reply.message.unwrap()] {
        assert_eq!((message.text(), &message.thread_id), (text.clone(), &root.thread_id));
    }
}

#[tokio::test]
async fn oversized_text_has_a_hint_to_send_parts() {
    let Fixture { ops, chat, .. } = Fixture::with_messages(0);
    let error = chat.send(&ops, "a".repeat(32_001)).await.unwrap_err();
    assert_contains(error.hint().unwrap(), "32000 bytes");
    assert_contains(error.hint().unwrap(), "in parts");
}

#[test]
fn chat_markdown_breaks_lines_and_leaves_code_unchanged() {
    for (markdown, expected) in [
        ("a\r\nb  \nc\n\n- d\n- e\n  f", "a  \nb  \nc\n\n- d\n- e  \n  f"),
        ("```\na\n|b|\n|-|\n```\n@[Dana]", "```\na\n|b|\n|-|\n```\n@[Dana]"),
        ("a | b\nc | d", "a | b  \nc | d"),
    ] {
        assert_eq!(MessageText::chat_markdown(markdown).to_string(), expected);
    }
}

#[test]
fn chat_markdown_turns_a_table_into_a_code_block_and_loses_no_text() {
    for (markdown, expected) in [
        ("Plan:\n|a|b|\n|-|-|\n|1|2|\nThen\ngo", "Plan:\n```\na  b\n-  -\n1  2\n```\nThen  \ngo"),
        ("a|b\n-|:-:\n**x**|`c\\|d`|extra", "```\na   b\n-  ---  -----\nx  c|d  extra\n```"),
        (
            "|#|n|\n|-|-|\n|> 5|[l](http://a.b)|",
            "```\n#    n\n---  --------------\n> 5  l (http://a.b)\n```",
        ),
        ("> |a|\n> |-|\n> |1|\n\nb", "> ```\n> a\n> -\n> 1\n> ```\n\nb"),
        ("1. |a|\n   |-|\n   |1|\n2. b", "1. ```\n   a\n   -\n   1\n   ```\n2. b"),
        ("|a|\n|-|\n\nb", "```\na\n```\n\nb"),
    ] {
        assert_eq!(MessageText::chat_markdown(markdown).to_string(), expected);
    }
}

#[test]
fn table_cells_are_plain_text_in_columns_of_equal_display_width() {
    let text = MessageText::new().table([["名前", "Note"], ["a\nb", "``` <users/all>"]]);
    assert_eq!(
        text.to_string(),
        "\n````\n名前  Note\n----  ---------------\na b   ``` <\u{2060}users/all>\n````\n"
    );
    assert_eq!(MessageText::plain("a").table([[""]; 2]), MessageText::plain("a"));
}
