//! Runs the toolkit through `rig`'s agent loop, against the fake and a scripted model on loopback.

mod adapter;
#[path = "../../../examples/common/scripted_model.rs"]
mod scripted_model;
#[expect(dead_code, reason = "it would call Google, so it is only compiled")]
mod workload_identity;

use chatmcp::{agent::Toolkit, testing::FakeChat};
use rig::{agent::AgentBuilder, providers::openai::OpenAIConfig};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let fake = FakeChat::demo();
    let kit = Toolkit::new(fake.client(&fake.demo_user()));
    let model = OpenAIConfig::new("unused")
        .with_base_url(scripted_model::start_server().await?)
        .client()
        .chat("scripted");
    let agent = AgentBuilder::new(model)
        .dynamic_tools(adapter::build_rig_tools(&kit)?)
        .default_max_turns(4)
        .build();

    let answer = agent.prompt(scripted_model::QUESTION).await?.output().to_owned();
    // One list is the hits' context, and the other is the model's own call.
    let lists = fake.requests().into_iter().filter(|request| request.tool == "list_messages");
    assert_eq!(lists.count(), 2);
    assert!(answer.starts_with("The thread says:") && answer.contains("rollback"), "{answer}");
    println!("ok: rig's agent loop");
    Ok(())
}
