//! Every input that takes an email address accepts the same pasted forms.

use chatmcp::{agent::Toolkit, *};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const EMAIL: &str = "omar@example.com";

/// `{}` is the placeholder for the email address.
const PASTED_FORMS: [&str; 18] = [
    "{}",
    "<{}>",
    "Omar Haddad <{}>",
    "Haddad, Omar <{}>; ",
    r#""Haddad, Omar <Ops>" <{}>,"#,
    r#""Omar \"O\" Haddad"<{}>"#,
    "Omar (@omar) < {} >",
    "'{}' <{}>",
    "{}<mailto:{}>",
    "mailto:{}",
    "MAILTO:{}?subject=Hi%20there",
    "users/{}",
    "\"{}\"",
    "{}.",
    "\u{2068}{}\u{2069}",
    "\u{202a}{}\u{202c}\u{200e}",
    "\u{feff}\u{a0}{}\u{61c}\u{2060}\r\n",
    "\u{2067}עומר\u{2069} \u{200f}<\u{2066}{}\u{2069}>\u{200f}",
];

const SEVERAL_EMAILS: [&str; 10] = [
    "omar@example.com, dana@example.com",
    "omar@example.com dana@example.com",
    "omar@example.com\ndana@example.com",
    "Dana <dana@example.com>; Omar <omar@example.com>",
    r#""Dana" <dana@example.com>, "Omar" <omar@example.com>"#,
    "dana@example.com, Omar <omar@example.com>",
    r#""dana@example.com" <omar@example.com>"#,
    "<omar@example.com,dana@example.com>",
    "mailto:omar@example.com,dana@example.com",
    "mailto:omar@example.com?cc=dana%40example.com",
];

fn build_pasted_forms(email: &str) -> [String; 18] {
    PASTED_FORMS.map(|form| form.replace("{}", email))
}

fn build_filter_json(user: &str) -> Value {
    json!({"sender": user, "conversationIncludesUser": user})
}

proptest! {
    #![proptest_config(build_proptest_config(64))]

    #[test]
    fn requests_contain_the_bare_email_of_every_pasted_form(
        email in "[a-zé0-9][a-z0-9._+-]{0,8}@[a-z]{1,8}\\.[a-z]{2,3}",
    ) {
        for pasted in build_pasted_forms(&email) {
            prop_assert_eq!(pasted.parse::<UserId>().unwrap(), format!("users/{email}"));
            prop_assert_eq!(MessageText::new().mention(&pasted), MessageText::new().mention(&email));

            let mut assigned = build_empty_query();
            assigned.sender = Some(pasted.clone());
            assigned.conversation_includes_user = Some(pasted.clone());
            for filters in [
                build_empty_query().sender(&pasted).conversation_includes_user(&pasted),
                serde_json::from_value(build_filter_json(&pasted)).unwrap(),
                assigned,
            ] {
                prop_assert_eq!(json!(filters), build_filter_json(&email));
                prop_assert!(SearchMessagesRequest::new(filters).validate().is_ok());
            }
            for request in [
                SearchConversationsRequest::new().participants([&pasted]),
                serde_json::from_value(json!({"participants": [pasted]})).unwrap(),
            ] {
                prop_assert_eq!(&json!(request)["participants"], &json!([email]));
                prop_assert!(request.validate().is_ok());
            }
        }
    }
}

#[tokio::test]
async fn every_pasted_form_identifies_the_same_user() {
    let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
    let direct = fake.direct_message(&dana, &omar);
    let message = fake.post(&direct, &omar, "Hi");
    for pasted in build_pasted_forms(EMAIL) {
        assert!(message.is_from(&pasted), "{pasted:?}");
        assert_eq!(fake.user(&pasted), omar);
        let found = chat.find_conversation(&pasted).await.unwrap();
        assert_eq!(found.conversation_id.as_ref(), Some(&direct));

        let credentials = Credentials::delegation(fake.delegation()).subject(&pasted);
        let as_omar = chat.with_credentials(credentials);
        assert_eq!(as_omar.me().await.unwrap().email, EMAIL);
        assert_eq!(as_omar.find_conversation(&dana.email).await.unwrap().display_name, "Dana");
    }
}

#[tokio::test]
async fn toolkit_sends_the_bare_email() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(1);
    let toolkit = Toolkit::new(chat);
    for pasted in build_pasted_forms(EMAIL) {
        for (tool, arguments, pointer) in [
            (
                "search_messages",
                json!({"searchParameters": {"sender": pasted}}),
                "/searchParameters/sender",
            ),
            ("search_conversations", json!({"participants": [pasted]}), "/participants/0"),
        ] {
            let request_count = fake.requests().len();
            let output = toolkit.call(tool, arguments).await;
            assert!(output.error.is_none(), "{output:?}");
            assert_eq!(fake.requests()[request_count].arguments.pointer(pointer).unwrap(), EMAIL);
        }
    }
}

#[tokio::test]
async fn several_emails_never_select_one_user() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    fake.direct_message(&dana, &omar);
    let messages = [fake.post(&ops, &dana, "Hi"), fake.post(&ops, &omar, "Hi")];
    for text in SEVERAL_EMAILS {
        let search = |filters| SearchMessagesRequest::new(filters).validate();
        for result in [
            text.parse::<UserId>().map(drop),
            search(build_empty_query().sender(text)),
            search(build_empty_query().conversation_includes_user(text)),
            SearchConversationsRequest::new().participants([text]).validate(),
            SendMessageRequest::new(&ops, MessageText::new().mention(text)).validate(),
        ] {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidRequest, "{text:?}");
            assert!(!error.to_string().contains('@'), "{error}");
        }
        assert!(!messages.iter().any(|message| message.is_from(text)), "{text:?}");
        assert!(chat.find_conversation(text).await.is_err(), "{text:?}");
        let credentials = Credentials::delegation(fake.delegation()).subject(text);
        let error = chat.with_credentials(credentials).list_messages(&ops).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{text:?}");
    }
}

#[tokio::test]
async fn find_conversation_rejects_a_recipient_list_without_a_request() {
    let Fixture { chat, .. } = Fixture::with_messages(0);
    let list = "Dana <dana@example.com>, Omar <omar@example.com>";
    assert_contains(chat.find_conversation(list).await.unwrap_err(), "several email addresses");
    assert_eq!(chat.request_count(), 0);
}

#[test]
fn percent_encoded_mailto_recipient_is_rejected() {
    assert!("mailto:omar%2Bops@example.com".parse::<UserId>().is_err());
}

#[tokio::test]
async fn user_stands_for_its_email_address() {
    let Fixture { fake, omar, chat, .. } = Fixture::with_messages(0);
    let noor = fake.person("Noor", "noor@example.com");
    let users = vec![omar.clone()];
    let space = chat
        .create_conversation(CreateConversationRequest::named_space("INC-7").members(&users))
        .await
        .unwrap();
    chat.add_membership(AddMembershipRequest::for_user(&space, &noor)).await.unwrap();
    chat.update_membership(UpdateMembershipRequest::new(&space, &noor, Role::Manager))
        .await
        .unwrap();
    chat.remove_membership(RemoveMembershipRequest::by_email(&space, &omar)).await.unwrap();
    let members = chat.list_memberships(&space).await.unwrap().memberships;
    assert_eq!((members.len(), members[1].member.as_ref()), (2, Some(&noor)));

    let created =
        chat.create_conversation(CreateConversationRequest::direct_message(&noor)).await.unwrap();
    let found =
        chat.search_conversations(SearchConversationsRequest::new().participants([&noor])).await;
    assert_eq!(found.unwrap().conversations, [created]);
}

#[tokio::test]
async fn user_without_an_email_address_is_rejected_before_any_request() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(0);
    let app = fake.app("Pager");
    let credentials = Credentials::access_token(TOKEN).set_user_email(&app);
    for error in [
        chat.add_membership(AddMembershipRequest::for_user(&ops, &app)).await.unwrap_err(),
        chat.update_membership(UpdateMembershipRequest::new(&ops, &app, Role::Member))
            .await
            .unwrap_err(),
        chat.remove_membership(RemoveMembershipRequest::by_email(&ops, &app)).await.unwrap_err(),
        chat.create_conversation(CreateConversationRequest::direct_message(&app))
            .await
            .unwrap_err(),
        chat.search_conversations(SearchConversationsRequest::new().participants([&app]))
            .await
            .unwrap_err(),
        chat.with_credentials(credentials).me().await.unwrap_err(),
    ] {
        assert_contains(error, "has no email address");
    }
    assert_eq!(chat.request_count(), 0);
}
