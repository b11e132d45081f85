use chatmcp::agent::{ToolDefinition, Toolkit};
use rig::tool::{DynamicTool, ToolOutput};

pub fn build_rig_tools(kit: &Toolkit) -> Result<Vec<DynamicTool>, Box<dyn std::error::Error>> {
    let adapt = |tool: ToolDefinition| {
        let (kit, name) = (kit.clone(), tool.name.clone());
        Ok(DynamicTool::new(
            tool.name.try_into()?,
            tool.description,
            tool.parameters,
            move |arguments| {
                let (kit, name) = (kit.clone(), name.clone());
                Box::pin(async move { Ok(ToolOutput::text(kit.call(&name, arguments).await.text)) })
            },
        ))
    };
    kit.tools().into_iter().map(adapt).collect()
}
