use chatmcp::{SearchParameters, testing::FakeChat};

#[tokio::main(flavor = "current_thread")]
async fn main() -> chatmcp::Result<()> {
    let fake = FakeChat::start();
    let dana = fake.person("Dana", "dana@example.com");
    let ops = fake.space("Ops", [&dana]);
    let mut expected: Vec<_> = (0..10_000).map(|n| fake.post(&ops, &dana, n)).collect();

    let mut messages = fake.client(&dana).search_messages(SearchParameters::new()).items();
    while let Some(message) = messages.try_next().await? {
        assert_eq!(Some(message), expected.pop());
    }
    assert_eq!((expected.len(), fake.requests().len()), (0, 100));
    println!("ok: 10,000 messages, in order, in 100 requests");
    Ok(())
}
