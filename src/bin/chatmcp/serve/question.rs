//! A question for the user, as an elicitation form, and the host's response to it.

use chatmcp::{ApprovalChoice, ApprovalRequest};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

const CONFIRM: &str = "YES";

pub enum Subject {
    /// The server's own confirmation of a write, with the write's description.
    Confirmation(String),
    /// Google's approval of one request.
    Approval(Box<ApprovalRequest>),
}

/// Dropping a question leaves it unanswered.
pub struct Question {
    pub subject: Subject,
    /// Takes the value of the user's choice.
    pub answer_sender: oneshot::Sender<String>,
}

/// Why a question ended without the user's consent.
#[derive(Clone, Copy)]
pub enum Refusal {
    Declined,
    Cancelled,
    Expired,
    HostCannotAsk,
    /// The host returned an error, or a choice that was not offered.
    HostFailed,
}

/// Sends a running call's questions to the request that the host is waiting on.
#[derive(Clone)]
pub struct QuestionSender(pub mpsc::UnboundedSender<Question>);

impl QuestionSender {
    /// Returns the value of the user's choice. `None` if there is no answer.
    pub async fn ask_user(&self, subject: Subject) -> Option<String> {
        let (answer_sender, answer) = oneshot::channel();
        self.0.send(Question { subject, answer_sender }).ok()?;
        answer.await.ok()
    }

    pub async fn confirm_write(&self, description: &str) -> bool {
        self.ask_user(Subject::Confirmation(description.to_owned())).await.as_deref()
            == Some(CONFIRM)
    }
}

impl Subject {
    /// Returns the parameters of an elicitation. Its one field is required and has no default,
    /// because a host may accept a form with no required field without asking.
    pub fn build_form(&self, supports_one_of: bool) -> Value {
        let (message, title) = match self {
            Self::Confirmation(description) => {
                let block = format_code_block(description);
                (
                    format!("chatmcp asks you to confirm this in Google Chat:\n\n{block}"),
                    "Go ahead?",
                )
            }
            Self::Approval(request) => {
                let ApprovalRequest { server, question, message, .. } = &**request;
                (format!("{server} asks: {question}\n\n{message}"), question.as_str())
            }
        };

        let choices = self.list_choices();
        let mut field = json!({"type": "string", "title": title});
        if supports_one_of {
            let describe = |it: &ApprovalChoice| json!({"const": it.value, "title": it.label});
            field["oneOf"] = choices.iter().map(describe).collect();
        } else {
            field["enum"] = choices.iter().map(|choice| choice.value.as_str()).collect();
            field["enumNames"] = choices.iter().map(|choice| choice.label.as_str()).collect();
        }

        let schema =
            json!({"type": "object", "required": ["choice"], "properties": {"choice": field}});
        json!({"mode": "form", "message": message, "requestedSchema": schema})
    }

    /// Returns the value that the user chose, from the host's result for the elicitation.
    pub fn parse_response(&self, response: &Value) -> Result<String, Refusal> {
        match response["action"].as_str() {
            Some("accept") => {}
            Some("decline") => return Err(Refusal::Declined),
            Some("cancel") => return Err(Refusal::Cancelled),
            _ => return Err(Refusal::HostFailed),
        }

        let mut choices = self.list_choices().into_iter();
        let choice = choices.find(|choice| response["content"]["choice"] == choice.value);
        match (self, choice) {
            (_, None) => Err(Refusal::HostFailed),
            (Self::Confirmation(_), Some(choice)) if choice.value != CONFIRM => {
                Err(Refusal::Declined)
            }
            (_, Some(choice)) => Ok(choice.value),
        }
    }

    fn list_choices(&self) -> Vec<ApprovalChoice> {
        match self {
            Self::Confirmation(_) => {
                vec![ApprovalChoice::new("NO", "No"), ApprovalChoice::new(CONFIRM, "Yes")]
            }
            Self::Approval(request) => request.choices.clone(),
        }
    }
}

/// A fenced block shows `text` literally, whether or not the host renders Markdown. The fence is
/// longer than any run of backticks in `text`, so `text` cannot close it.
fn format_code_block(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}
