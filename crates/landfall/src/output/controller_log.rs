//! The controller's log: one timestamped line per event.

use jiff::Timestamp;
use landfall_engine::{Event, NodeState};
use serde_json::json;

use super::text::sanitize;
use super::{Output, Progress, cause, table, to_stderr};

pub(crate) struct ControllerLog;

impl ControllerLog {
    pub(crate) fn print(message: &str, output: &mut Output) {
        output.record(&json!({"event": "note", "message": message}));
        Self::line(message, output);
        output.flush();
    }

    fn line(message: &str, output: &Output) {
        if !output.is_json {
            to_stderr(&format!("{:.0} {}\n", Timestamp::now(), sanitize(message)));
        }
    }
}

impl Progress for ControllerLog {
    fn show(&mut self, event: &Event, output: &mut Output) {
        let line = match event {
            Event::Note { message, .. } => message.clone(),
            Event::State(report) => {
                let namespace = report.object.namespace.as_deref().unwrap_or_default();
                let why =
                    report.causes.first().map(|cause| format!(": {}", cause::headline(cause))).unwrap_or_default();
                format!("{} in {namespace}: {} {}", report.object, report.state, table::count(report))
                    .trim_end()
                    .to_owned()
                    + &why
            }
            Event::Node(result) if result.state == NodeState::Failed => match result.causes.first() {
                Some(cause) => format!("{} failed: {}", cause.object, cause::headline(cause)),
                None => return,
            },
            _ => return,
        };
        output.record(event);
        Self::line(&line, output);
    }
}
