//! Reactions, new conversations and membership changes, read back from `FakeChat`.

use chatmcp::{testing::Fault, *};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::support::*;

async fn list_roles(chat: &Client, space: impl Into<ConversationId>) -> Vec<(String, Role)> {
    let members = chat.list_memberships(space.into()).items();
    let get_role = |it: Membership| (it.member.unwrap().display_name.to_string(), it.role.unwrap());
    members.map_ok(get_role).try_collect().await.unwrap()
}

async fn count_spaces(chat: &Client) -> usize {
    chat.search_conversations(SearchConversationsRequest::new()).await.unwrap().conversations.len()
}

/// Returns a request to each of the five tools. They succeed in this order, as Dana.
fn build_requests(fixture: &Fixture) -> [RawRequest; 5] {
    fn to_raw(request: impl Tool) -> RawRequest {
        RawRequest::new(request.name(), json!(request))
    }
    let (ops, email) = (&fixture.ops, "priya@example.com");
    fixture.fake.person("Priya", email);
    [
        to_raw(AddReactionRequest::new(&fixture.post_message("Done"), "👍")),
        to_raw(CreateConversationRequest::named_space("Incident")),
        to_raw(AddMembershipRequest::for_user(ops, email)),
        to_raw(UpdateMembershipRequest::new(ops, email, Role::Manager)),
        to_raw(RemoveMembershipRequest::by_email(ops, email)),
    ]
}

#[tokio::test]
async fn each_write_of_an_incident_workflow_can_be_read_back() -> Result<()> {
    let Fixture { fake, chat, omar, .. } = Fixture::with_messages(0);
    let priya = fake.person("Priya", "priya@example.com");
    let request = CreateConversationRequest::named_space("INC-7").description("Checkout is down");
    let space = chat.create_conversation(request).await?;
    assert_eq!(chat.find_conversation("INC-7").await?, space);

    for user in [&omar, &priya] {
        let added =
            chat.add_membership(AddMembershipRequest::for_user(&space, &user.email)).await?;
        assert_eq!(added.member.as_ref(), Some(user));
        assert_eq!((added.role, added.state), (Some(Role::Member), Some(MembershipState::Joined)));
    }
    let promotion = UpdateMembershipRequest::new(&space, &omar.email, Role::AssistantManager);
    assert_eq!(chat.update_membership(promotion).await?.role, Some(Role::AssistantManager));

    let sent = chat.send_message(SendMessageRequest::new(&space, MessageText::plain("Hi"))).await?;
    let reaction = AddReactionRequest::new(&sent.message.unwrap(), "👀");
    for user in [&omar, &omar, &priya] {
        fake.client(user).add_reaction(reaction.clone()).await?;
    }
    let message = &chat.list_messages(&space).await?.messages[0];
    assert_eq!(message.text(), "Hi");
    assert_eq!(message.reaction_summaries, [ReactionSummary::new().emoji("👀").count(2)]);

    chat.remove_membership(RemoveMembershipRequest::by_email(&space, &priya.email)).await?;
    let expected = [("Dana".into(), Role::Manager), ("Omar".into(), Role::AssistantManager)];
    assert_eq!(list_roles(&chat, &space).await, expected);
    let removed = fake.client(&priya);
    assert_eq!(
        removed.list_messages(&space).await.unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
    assert_eq!(
        removed.add_reaction(reaction).await.unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
    assert_eq!(removed.search_messages(build_empty_query()).await?.messages, []);
    Ok(())
}

#[tokio::test]
async fn existing_direct_message_or_group_chat_is_returned() -> Result<()> {
    let Fixture { fake, chat, dana, omar, .. } = Fixture::with_messages(0);
    let (priya, direct) =
        (fake.person("Priya", "priya@example.com"), fake.direct_message(&omar, &dana));
    let request = CreateConversationRequest::direct_message("Omar <OMAR@example.com>");
    assert_eq!(chat.create_conversation(request.clone()).await?.conversation_id, Some(direct));
    let error = chat.create_conversation(request.history_on(false)).await.unwrap_err();
    assert_eq!(error.reason(), Some("FAILED_PRECONDITION"));

    let create = |emails| chat.create_conversation(CreateConversationRequest::group_chat(emails));
    let group = create([&omar.email, &priya.email]).await?;
    assert_eq!(group.conversation_type, Some(ConversationType::GroupChat));
    assert_eq!(create([&priya.email, &omar.email]).await?, group);
    Ok(())
}

#[tokio::test]
async fn taken_name_is_rejected_and_creates_nothing() {
    let chat = Fixture::with_messages(0).chat;
    let request = CreateConversationRequest::named_space("Ops").history_on(true);
    let error = chat.create_conversation(request).await.unwrap_err();
    assert_eq!((error.reason(), error.may_have_been_applied()), (Some("ALREADY_EXISTS"), false));
    assert!(error.is_already_exists());
    assert_eq!(count_spaces(&chat).await, 1);
}

#[tokio::test]
async fn forced_history_fails_the_call_and_leaves_the_space() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(0);
    fake.set_forced_history(true);
    let request = CreateConversationRequest::named_space("Incident").history_on(false);
    let error = chat.create_conversation(request).await.unwrap_err();
    assert!(error.may_have_been_applied());
    assert_contains(error.hint().unwrap(), "search for the new conversation");
    assert_eq!(count_spaces(&chat).await, 2);
}

#[tokio::test]
async fn outside_members_are_dropped_unless_allowed() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(0);
    fake.person("Guest", "guest@other.example");
    for (name, is_allowed, member_count) in [("Internal", false, 2), ("Shared", true, 3)] {
        let request = CreateConversationRequest::named_space(name)
            .members(["omar@example.com", "guest@other.example"])
            .external_user_allowed(is_allowed);
        let space = chat.create_conversation(request).await.unwrap();
        assert_eq!(list_roles(&chat, space).await.len(), member_count);
    }
}

#[tokio::test]
async fn group_can_join_only_a_named_space() {
    let Fixture { fake, chat, dana, omar, ops } = Fixture::with_messages(0);
    let add_group =
        |id| chat.add_membership(AddMembershipRequest::for_group(id, "sre@example.com"));
    let added = add_group(ops).await.unwrap();
    assert!(added.group_id.unwrap().starts_with("groups/") && added.member.is_none());
    let error = add_group(fake.group_chat([&dana, &omar])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRequest);
}

#[tokio::test]
async fn member_is_removed_by_id_and_the_caller_can_leave() -> Result<()> {
    let Fixture { chat, omar, ops, .. } = Fixture::with_messages(0);
    chat.remove_membership(RemoveMembershipRequest::by_id(&ops, omar.user_id.unwrap())).await?;
    assert_eq!(list_roles(&chat, &ops).await, [("Dana".into(), Role::Manager)]);
    chat.remove_membership(RemoveMembershipRequest::leave(&ops)).await?;
    assert_eq!(count_spaces(&chat).await, 0);
    Ok(())
}

#[tokio::test]
async fn each_write_waits_for_its_approval() {
    let fixture = Fixture::with_messages(0);
    for request in build_requests(&fixture) {
        fixture.fake.require_approval(request.name());
        let call = || fixture.chat.call(request.clone());
        for choice in ["DENY_ONCE", "ALLOW_ONCE"] {
            let pending = call().await.unwrap_err();
            assert!(!pending.may_have_been_applied());
            let result = call().answer(pending.approval_request().unwrap().choice(choice)).await;
            let expected = (choice == "DENY_ONCE").then_some(ErrorKind::ApprovalDenied);
            assert_eq!(result.err().map(|error| error.kind()), expected, "{request:?}");
        }
    }
}

#[tokio::test]
async fn read_only_client_rejects_each_write_before_io() {
    let fixture = Fixture::with_messages(0);
    let direct = RawRequest::new("create_conversation", json!({"members": ["omar@example.com"]}));
    for request in build_requests(&fixture).into_iter().chain([direct]) {
        let error = fixture.chat.read_only().call(request).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ReadOnly);
    }
    assert_eq!(fixture.chat.request_count(), 0);
}

#[test]
fn blocking_client_runs_each_write() {
    let fixture = Fixture::with_messages(0);
    let chat = blocking::Client::new(fixture.chat.clone()).unwrap();
    for request in build_requests(&fixture) {
        chat.call(request).unwrap();
    }
    let created = chat.call(CreateConversationRequest::direct_message("omar@example.com"));
    assert_eq!(created.unwrap().display_name, "Omar");
}

#[tokio::test]
async fn only_a_reaction_is_retried_after_a_lost_response() {
    let fixture = Fixture::with_messages(0);
    let [reaction, others @ ..] = build_requests(&fixture);
    fixture.fake.script([Fault::AppliedThenDropped]);
    fixture.chat.call(reaction).await.unwrap();
    assert_eq!(fixture.fake.messages(&fixture.ops)[0].reaction_summaries[0].count, 1);
    for request in others {
        fixture.fake.script([Fault::AppliedThenDropped]);
        assert!(fixture.chat.call(request).await.unwrap_err().may_have_been_applied());
    }
    assert_eq!(fixture.chat.request_count(), 2 + 4);
}

#[tokio::test]
async fn unnamed_conversation_is_retried_only_if_it_has_nothing_but_members() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(0);
    let direct = CreateConversationRequest::direct_message("omar@example.com");
    fake.script([Fault::AppliedThenDropped]);
    chat.create_conversation(direct.clone()).await.unwrap();
    let query = SearchConversationsRequest::new().participants(["omar@example.com"]);
    assert_eq!(chat.search_conversations(query).await.unwrap().conversations.len(), 1);

    for request in [direct.clone().history_on(true), direct.extra_argument("display_name", "X")] {
        fake.script([Fault::AppliedThenDropped]);
        assert!(chat.create_conversation(request).await.unwrap_err().may_have_been_applied());
    }
    assert_eq!(chat.request_count(), 2 + 1 + 2);
}

#[tokio::test]
async fn unavailable_tool_is_reported_as_rolling_out() {
    let fixture = Fixture::with_messages(0);
    for request in build_requests(&fixture) {
        fixture.fake.set_tool_available(request.name(), false);
        let error = fixture.chat.call(request.clone()).await.unwrap_err();
        assert_contains(&error, "may still be rolling out");
        assert!(!error.may_have_been_applied());
        let drift = Drift::find(&fixture.chat.list_tools().await.unwrap());
        assert_eq!(drift, [Drift::MissingTool(request.name().to_owned())]);
        fixture.fake.set_tool_available(request.name(), true);
    }
}

#[tokio::test]
async fn each_write_works_with_its_required_scope_and_names_it_otherwise() {
    let fixture = Fixture::with_messages(0);
    let client_file = fixture.fake.web_client_file("https://app.example.com/callback");
    let oauth = OAuthClient::from_json(&client_file).unwrap();
    let sign_in = async |scopes: &[&str]| {
        let (url, pending) = oauth.start(scopes.iter().copied()).unwrap();
        let callback = fixture.fake.allow_sign_in(&url, &fixture.dana);
        let grant = oauth.finish(pending, &callback).await.unwrap();
        fixture.chat.with_credentials(oauth.credentials(grant.refresh_token()))
    };
    for request in build_requests(&fixture) {
        let scopes = scope::get_required_scopes([request.name()]).unwrap();
        let error = sign_in(&scope::ALL).await.call(request.clone()).await.unwrap_err();
        assert!(error.hint().unwrap().ends_with(&format!("these scopes: {}", scopes[0])));
        sign_in(&scopes).await.call(request).await.unwrap();
    }
}

#[tokio::test]
async fn delegation_for_the_seven_scopes_of_all_still_reads_and_sends() {
    let Fixture { fake, chat, ops, .. } = Fixture::with_messages(0);
    fake.set_delegated_scopes(&scope::ALL);
    let chat = chat
        .with_credentials(Credentials::delegation(fake.delegation()).subject("dana@example.com"));
    chat.send_message(build_send_request(&ops, "Hi")).await.unwrap();
    chat.mark_as_read(&ops).await.unwrap();
    assert_eq!(chat.list_memberships(&ops).await.unwrap().memberships.len(), 2);
}
