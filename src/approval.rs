//! The questions that Google puts to the user, and their answers, as plain data.

use serde::{Deserialize, Serialize};

use crate::version::Version;

/// A question that the user must answer before a call can run.
///
/// An `ApprovalRequest` is versioned serde data, so a web app can store it, show it, and answer in
/// another process. Treat the stored form as private: [`message`](Self::message) may quote what is
/// about to be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// Version 1 may be stored without this field.
    #[serde(default)]
    pub(crate) version: Version<1>,
    /// The host that asks. A prompt must show it.
    pub server: String,
    /// The tool that is waiting.
    pub tool: String,
    /// The question, in one line.
    pub question: String,
    /// What is about to happen, in Markdown.
    pub message: String,
    /// The answers on offer.
    pub choices: Vec<ApprovalChoice>,
    #[serde(rename = "ticket")]
    pub(crate) binding: ApprovalBinding,
}

/// One answer that the server offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalChoice {
    /// The value to pass to [`ApprovalRequest::choice`], such as `ALLOW_ONCE` or `DENY_ONCE`.
    pub value: String,
    /// What to show to the user.
    pub label: String,
}

/// An offered choice, bound to the call that asked. Only [`ApprovalRequest::choice`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApprovalAnswer {
    pub(crate) value: String,
    pub(crate) tool: String,
    pub(crate) binding: ApprovalBinding,
}

/// The data that ties an answer to the call that asked for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ApprovalBinding {
    /// The key in `inputRequests`.
    pub input: String,
    /// The form's one property.
    pub property: String,
    pub request_state: Option<String>,
    /// A fingerprint of the tool and its arguments.
    #[serde(rename = "call")]
    pub request_fingerprint: String,
    /// The page size of the request that asked. A stream chooses its own, and must repeat the same
    /// one with the answer.
    pub page_size: Option<u32>,
}

impl ApprovalRequest {
    /// Makes a request for testing a prompt. No call accepts its answers.
    pub fn new(tool: impl Into<String>, choices: impl IntoIterator<Item = ApprovalChoice>) -> Self {
        Self {
            version: Version,
            server: String::new(),
            tool: tool.into(),
            question: String::new(),
            message: String::new(),
            choices: choices.into_iter().collect(),
            binding: ApprovalBinding::default(),
        }
    }

    /// Returns the answer for the choice that has this `value`, or `None` if there is no such
    /// choice.
    ///
    /// Surrounding whitespace, such as the end of a typed line, is ignored.
    pub fn choice(&self, value: &str) -> Option<ApprovalAnswer> {
        let offered = self.choices.iter().find(|choice| choice.value.trim() == value.trim())?;
        Some(ApprovalAnswer {
            value: offered.value.clone(),
            tool: self.tool.clone(),
            binding: self.binding.clone(),
        })
    }
}

impl ApprovalChoice {
    /// Makes a choice, for [`ApprovalRequest::new`].
    pub fn new(value: impl Into<String>, label: impl Into<String>) -> Self {
        Self { value: value.into(), label: label.into() }
    }
}

impl ApprovalAnswer {
    /// The chosen value.
    pub fn value(&self) -> &str {
        &self.value
    }

    pub(crate) fn is_denial(&self) -> bool {
        self.value.starts_with("DENY")
    }
}
