//! One tool call, which runs in its own task and pauses for each question.

use std::{sync::Arc, time::Duration};

use chatmcp::agent::Output;
use rmcp::model::CallToolResult;
use serde_json::Value;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    outcome::{self, CallRecord},
    question::{Question, Refusal, Subject},
    session::{LookupError, Monitor, Session, Worker},
};

/// Dropping a call aborts it, so that it starts no further request.
pub struct RunningCall {
    session: Arc<Session>,
    task: JoinSet<(Worker, Result<Output, LookupError>)>,
    monitor: Monitor,
    /// What is left of `--timeout`. It does not decrease while the user is asked.
    remaining_time: Duration,
    record: CallRecord,
}

pub enum Step {
    Finished(CallToolResult),
    Asking(RunningCall, Question),
}

impl RunningCall {
    pub fn start(session: Arc<Session>, tool: &str, arguments: Value, timeout: Duration) -> Self {
        let (mut worker, monitor) = session.acquire_worker();
        let (task_session, task_tool) = (Arc::clone(&session), tool.to_owned());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let result = worker.run_tool(&task_session, &task_tool, arguments).await;
            (worker, result)
        });

        let record = CallRecord { tool: tool.to_owned(), refusal: None, has_sent_write: false };
        Self { session, task, monitor, remaining_time: timeout, record }
    }

    /// Runs until the call ends, has a question for the user, or is cancelled by `cancellation`.
    pub async fn run_to_next_step(mut self, cancellation: impl Future<Output = ()>) -> Step {
        let started_at = Instant::now();
        let timeout = sleep(self.remaining_time);
        tokio::pin!(cancellation, timeout);

        loop {
            tokio::select! {
                biased;
                () = &mut cancellation => return self.abort(outcome::CANCELLED).await,
                joined = self.task.join_next() => return match joined {
                    Some(Ok((worker, result))) => self.finish(worker, result),
                    _ => self.abort(outcome::PANICKED).await,
                },
                Some(question) = self.monitor.questions.recv() => {
                    // After a refusal the user is not asked again, so the question is dropped.
                    if self.record.refusal.is_none() && !question.answer_sender.is_closed() {
                        let elapsed = started_at.elapsed();
                        self.remaining_time = self.remaining_time.saturating_sub(elapsed);
                        return Step::Asking(self, question);
                    }
                }
                () = &mut timeout => return self.abort(outcome::TIMED_OUT).await,
            }
        }
    }

    /// A refusal does not end the call, because a read can succeed without an optional lookup.
    pub fn answer_question(&mut self, question: Question, answer: Result<String, Refusal>) {
        match answer {
            // The send fails only if the request that asked has already ended.
            Ok(value) => drop(question.answer_sender.send(value)),
            Err(refusal) => {
                let is_confirmation = matches!(question.subject, Subject::Confirmation(_));
                self.record.refusal = Some(outcome::describe_refusal(refusal, is_confirmation));
            }
        }
    }

    /// The worker is not reused, because a task that it spawned may still report to it.
    async fn abort(mut self, reason: &str) -> Step {
        // The observer learns of a request in flight only when the task has been dropped.
        self.task.shutdown().await;
        self.record.has_sent_write = self.monitor.has_sent_write();
        Step::Finished(self.record.build_failure(reason))
    }

    fn finish(mut self, worker: Worker, result: Result<Output, LookupError>) -> Step {
        self.record.has_sent_write = self.monitor.has_sent_write();
        self.session.release_worker(worker, self.monitor);
        Step::Finished(match result {
            Ok(output) => self.record.convert_output(output),
            Err(failure) => self.record.convert_lookup_error(&failure),
        })
    }
}
