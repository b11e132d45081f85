//! Lets a stream poll a reader's async method, and keep the call if a `next` is cancelled.

use std::{
    sync::Mutex,
    task::{Context, Poll, ready},
};

use futures_util::{FutureExt, future::BoxFuture};

use crate::runtime::lock;

/// Owns a reader `R`, or a step that has taken the reader and returns it with an output `O`.
pub(super) struct Driver<R, O> {
    reader: Option<R>,
    /// The mutex only makes the stream `Sync`.
    step: Mutex<Option<BoxFuture<'static, (R, O)>>>,
}

impl<R, O> Driver<R, O> {
    pub fn new(reader: R) -> Self {
        Self { reader: Some(reader), step: Mutex::new(None) }
    }

    /// `None` during a step.
    pub fn get_reader(&self) -> Option<&R> {
        self.reader.as_ref()
    }

    pub fn get_reader_mut(&mut self) -> Option<&mut R> {
        self.reader.as_mut()
    }

    /// Polls the step in progress, or a new one from `start_step`.
    pub fn poll_step<F: Future<Output = (R, O)> + Send + 'static>(
        &mut self,
        cx: &mut Context<'_>,
        start_step: impl FnOnce(R) -> F,
    ) -> Poll<(&R, O)> {
        let mut step = lock(&self.step);
        if let Some(reader) = self.reader.take() {
            *step = Some(start_step(reader).boxed());
        }
        let Some(future) = step.as_mut() else { return Poll::Pending };
        let (reader, output) = ready!(future.poll_unpin(cx));
        *step = None;
        Poll::Ready((self.reader.insert(reader), output))
    }
}
