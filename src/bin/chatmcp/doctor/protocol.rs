//! Finds the protocol form and the compression, in the client's trace of each response.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
};

use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::layer::{Context, Layer};

/// Each form that a response took, and how many did, in order of first appearance.
#[derive(Clone, Default)]
pub struct Forms(Arc<Mutex<Vec<(String, u32)>>>);

impl<S: Subscriber> Layer<S> for Forms {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().name() != "reply" {
            return;
        }
        let mut fields = HashMap::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        let form = format!(
            "status {}, protocol version {}, {}, {}, {}",
            fields["status"],
            fields["revision"],
            fields["http"],
            if fields["sse"] == "true" { "SSE" } else { "not SSE" },
            if fields["gzip"] == "true" { "gzip" } else { "not compressed" },
        );
        let mut forms = self.0.lock().unwrap();
        match forms.iter_mut().find(|(known, _)| *known == form) {
            Some((_, count)) => *count += 1,
            None => forms.push((form, 1)),
        }
    }
}

impl Forms {
    pub fn describe_forms(&self) -> String {
        let forms = self.0.lock().unwrap();
        if forms.is_empty() {
            return "could not tell: no response arrived".to_owned();
        }
        let lines = forms.iter().map(|(form, count)| format!("\n  - {form}: {count}"));
        format!("response formats: {}{}", forms.len(), String::from_iter(lines))
    }
}
