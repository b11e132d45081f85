//! The client's side of `interop/run`: `client SERVER URL`, where `SERVER` is `mcp1`, `mcp2` or
//! `conformance`.

use chatmcp::{
    ApprovalRequest, ChatMessage, Client, ConversationId, Credentials, ErrorKind, MessageText,
    Pacing, Result, SearchParameters, SendMessageRequest, serde_json::json,
};
use futures_util::{Stream, TryStreamExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, server, url]: [String; 3] =
        Vec::from_iter(std::env::args()).try_into().expect("usage: client SERVER URL");
    let chat = Client::builder()
        .endpoint(url)
        .credentials(Credentials::access_token("token"))
        .pacing(Pacing::off())
        .build()?;
    match server.as_str() {
        "conformance" => call_first_tool(&chat).await,
        sdk => check_python_server(&chat, sdk == "mcp2").await,
    }
}

async fn call_first_tool(chat: &Client) -> Result<()> {
    if let Some(tool) = chat.list_tools().await?.first() {
        println!("{}", chat.call_tool(&tool.name, json!({"a": 2, "b": 3})).await?);
    }
    Ok(())
}

async fn check_python_server(chat: &Client, supports_2026: bool) -> Result<()> {
    let space: ConversationId = "spaces/S".parse()?;
    assert_all_messages(chat.search_messages(SearchParameters::new()).items()).await?;
    assert_eq!(
        chat.request_count(),
        if supports_2026 { 3 } else { 4 },
        "only an old server costs a rejected request"
    );
    assert_all_messages(chat.list_messages(&space).items()).await?;
    assert_eq!(chat.list_tools().await?.len(), 3);

    let error = chat.call_tool("list_messages", json!({"pageSize": "many"})).await.unwrap_err();
    assert!(error.server_message().is_some_and(|message| message.contains("pageSize")), "{error}");

    let send = SendMessageRequest::new(&space, MessageText::plain("hello"));
    let build_answering_client = |choice| {
        chat.with_approver(move |request: ApprovalRequest| async move { request.choice(choice) })
    };
    if supports_2026 {
        assert_eq!(
            chat.send_message(send.clone()).await.unwrap_err().kind(),
            ErrorKind::ApprovalRequired
        );
        let denied =
            build_answering_client("DENY_ONCE").send_message(send.clone()).await.unwrap_err();
        assert_eq!(
            (denied.kind(), denied.may_have_been_applied()),
            (ErrorKind::ApprovalDenied, false)
        );
    }
    assert_eq!(
        build_answering_client("ALLOW_ONCE").send_message(send).await?.message,
        Some(ChatMessage::new().plaintext_body("hello"))
    );
    Ok(())
}

async fn assert_all_messages(messages: impl Stream<Item = Result<ChatMessage>>) -> Result<()> {
    let bodies: Vec<_> = messages.map_ok(|message| message.plaintext_body).try_collect().await?;
    assert_eq!(bodies, Vec::from_iter((0..250).map(|n| format!("{n} שלום 🎉"))));
    Ok(())
}
