//! Parses the server's request for approval, and encodes the user's answer.

use std::{fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use crate::{
    approval::{ApprovalAnswer, ApprovalBinding, ApprovalChoice, ApprovalRequest},
    error::{Error, ErrorKind, Result},
    model::proto_json::compute_fingerprint,
    runtime::run_callback,
    transport::{Continuation, Method},
    version::Version,
};

type Callback = dyn Fn(ApprovalRequest) -> BoxFuture<'static, Option<ApprovalAnswer>> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Approver(Arc<Callback>);

impl Approver {
    pub fn new<F>(approver: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<ApprovalAnswer>> + Send + 'static,
    {
        Self(Arc::new(move |request| approver(request).boxed()))
    }

    pub async fn request_approval(&self, request: ApprovalRequest) -> Option<ApprovalAnswer> {
        run_callback(|| self.0(request)).await
    }
}

impl fmt::Debug for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Approver")
    }
}

/// Parses an `input_required` result. `None` if the server asks nothing, and only
/// expects its `requestState` sent back.
pub(super) fn parse_request(
    requests: Option<Value>,
    request_state: &Option<String>,
    host: &str,
    method: Method<'_>,
) -> Result<Option<ApprovalRequest>> {
    let Some(requests) = requests.filter(|requests| *requests != json!({})) else {
        let message = "an `input_required` result has neither `inputRequests` nor `requestState`";
        return request_state.as_ref().map(|_| None).ok_or_else(|| Error::protocol(message));
    };

    let parse_single_choice = || {
        let (input, request) = get_only_entry(&requests)?;
        let form = &request["params"];
        let is_form = form["mode"].is_null() || form["mode"] == "form";
        if request["method"] != "elicitation/create" || !is_form {
            return None;
        }
        let (property, schema) = get_only_entry(&form["requestedSchema"]["properties"])?;
        let question = schema["title"].as_str().or(schema["description"].as_str());
        let arguments = method.parse_arguments();
        Some(ApprovalRequest {
            version: Version,
            server: host.to_owned(),
            tool: method.get_label().to_owned(),
            question: question.unwrap_or_default().to_owned(),
            message: form["message"].as_str().unwrap_or_default().to_owned(),
            choices: parse_choices(schema).filter(|choices| !choices.is_empty())?,
            binding: ApprovalBinding {
                input: input.clone(),
                property: property.clone(),
                request_state: request_state.clone(),
                request_fingerprint: compute_fingerprint(&(method.get_label(), &arguments)),
                page_size: arguments["pageSize"].as_u64().and_then(|size| size.try_into().ok()),
            },
        })
    };

    let message = "the server asks for input that is not a single choice";
    let hint = "This client can only pick one of the offered choices. Do this in Chat itself.";
    let build_error = || Error::new(ErrorKind::ApprovalRequired, message).with_hint(hint);
    parse_single_choice().map(Some).ok_or_else(build_error)
}

fn get_only_entry(object: &Value) -> Option<(&String, &Value)> {
    object.as_object().filter(|fields| fields.len() == 1)?.iter().next()
}

fn parse_choices(schema: &Value) -> Option<Vec<ApprovalChoice>> {
    let parse_choice = |value: &Value, label: &Value| {
        let value = value.as_str()?;
        Some(ApprovalChoice::new(value, label.as_str().unwrap_or(value)))
    };
    if let Some(values) = schema["enum"].as_array() {
        let labels = (0..).map(|index: usize| &schema["enumNames"][index]);
        return values
            .iter()
            .zip(labels)
            .map(|(value, label)| parse_choice(value, label))
            .collect();
    }
    schema["oneOf"].as_array()?.iter().map(|it| parse_choice(&it["const"], &it["title"])).collect()
}

/// Fails if `answer` is a denial.
///
/// A denial is never sent. It would travel in a repeat of the entire call, which a server that no
/// longer needs the approval would execute.
pub(crate) fn check_not_denied(answer: Option<&ApprovalAnswer>) -> Result<()> {
    if answer.is_some_and(ApprovalAnswer::is_denial) {
        return Err(Error::new(ErrorKind::ApprovalDenied, "the user denied the call"));
    }
    Ok(())
}

pub(super) fn encode_answer(answer: &ApprovalAnswer, method: Method<'_>) -> Result<Continuation> {
    let ApprovalBinding { input, property, request_state, request_fingerprint, .. } =
        &answer.binding;
    if *request_fingerprint != compute_fingerprint(&(method.get_label(), method.parse_arguments()))
    {
        return Err(Error::invalid("answer", "was given for a different request")
            .with_hint("Repeat the request that asked for approval, with identical arguments."));
    }
    let responses = json!({input: {"action": "accept", "content": {property: answer.value}}});
    Ok(Continuation { request_state: request_state.clone(), input_responses: Some(responses) })
}

pub(crate) fn build_approval_required_error(request: ApprovalRequest) -> Error {
    let error = Error::new(ErrorKind::ApprovalRequired, "the user must approve this call");
    error.with_approval_request(Some(request)).with_hint(
        "Set `ClientBuilder::approver`, or show `Error::approval_request` to the user and repeat the call \
         with `.answer(…)`.",
    )
}
