//! Compares the server's declared tools, arguments and outputs with the crate's.

use chatmcp::{Drift, ToolInfo};
use serde_json::Value;

use super::{
    model::{self, Field},
    names::sanitize_name,
};

/// Lists which of the crate's tools the server has, and which it lacks.
pub fn describe_availability(tools: &[ToolInfo]) -> String {
    // Compared with an empty list, each of the crate's tools is missing.
    let names = Drift::find(&[]).into_iter().filter_map(|drift| match drift {
        Drift::MissingTool(name) => Some(name),
        _ => None,
    });
    let (available, missing): (Vec<_>, Vec<_>) =
        names.partition(|name| tools.iter().any(|tool| tool.name == *name));
    let total = available.len() + missing.len();
    let mut text = format!("{} of {total} ({})", available.len(), available.join(", "));
    if !missing.is_empty() {
        text += &format!("; missing, and perhaps still rolling out: {}", missing.join(", "));
    }
    text
}

pub fn describe_input_drift(tools: &[ToolInfo]) -> String {
    let describe = |drift: &Drift| {
        let text = drift.to_string();
        let (what, name) = text.split_once(": ").unwrap_or(("other", ""));
        format!("{what}: `{}`", sanitize_name(name))
    };
    format_differences(tools.len(), Vec::from_iter(Drift::find(tools).iter().map(describe)))
}

pub fn describe_output_drift(tools: &[ToolInfo]) -> String {
    let (mut compared, mut differences) = (0, Vec::new());
    for tool in tools {
        if let Some((fields, schema)) =
            model::get_output_fields(&tool.name).zip(tool.output_schema.as_ref())
        {
            compare_fields(&tool.name, fields, schema, schema, &mut differences);
            compared += 1;
        }
    }
    if compared == 0 {
        return "could not tell: no modelled tool declares an output schema".to_owned();
    }
    format_differences(compared, differences)
}

fn format_differences(compared: usize, differences: Vec<String>) -> String {
    let lines = String::from_iter(differences.iter().map(|line| format!("\n  - {line}")));
    format!("tools compared: {compared}; differences: {}{lines}", differences.len())
}

fn compare_fields(
    path: &str,
    modelled: &[Field],
    schema: &Value,
    root: &Value,
    found: &mut Vec<String>,
) {
    let schema = resolve_reference(schema, root);
    let declared = &resolve_reference(schema.get("items").unwrap_or(schema), root)["properties"];
    for name in declared.as_object().into_iter().flat_map(|fields| fields.keys()) {
        if modelled.iter().all(|field| field.0 != name) {
            found.push(format!("field not modelled: `{path}.{}`", sanitize_name(name)));
        }
    }
    for Field(name, inner) in modelled {
        let path = format!("{path}.{name}");
        match declared.get(name) {
            None => found.push(format!("field not declared: `{path}`")),
            Some(_) if inner.is_empty() => {}
            Some(schema) => compare_fields(&path, inner, schema, root, found),
        }
    }
}

fn resolve_reference<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    target.unwrap_or(schema)
}
