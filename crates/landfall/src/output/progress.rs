//! Choosing how an operation is shown while it runs.

use std::io::{self, IsTerminal};

use landfall_engine::Event;

use super::Output;
use super::live::Live;
use super::logs::Logs;
use super::plain::Plain;

pub(crate) trait Progress {
    fn show(&mut self, event: &Event, output: &mut Output);

    /// Called several times a second.
    fn tick(&mut self) {}

    /// Called before anything else is shown: a plan, or the verdict.
    fn close(&mut self) {}

    /// While true, no events are read from the operation.
    fn is_full(&self) -> bool {
        false
    }

    /// True if this prints the command's result and can no longer write it. The operation is then interrupted.
    fn is_output_closed(&self, _: &Output) -> bool {
        false
    }
}

impl Output {
    pub(crate) fn progress(&self) -> Box<dyn Progress> {
        let text: Option<Box<dyn Progress>> = match self.is_json {
            true => None,
            false if Live::is_possible() && !self.has_logs => Some(Box::new(Live::default())),
            false => Some(Box::new(Plain::default())),
        };
        let events = Box::new(Events { text });
        if self.has_logs { Box::new(Logs::beside(events)) } else { events }
    }

    pub(crate) fn logs_progress(&self, shows_times: bool) -> Box<dyn Progress> {
        Box::new(Logs::alone(self.notes_progress(), shows_times))
    }

    pub(crate) fn status_progress(&self, is_watching: bool) -> Box<dyn Progress> {
        let text: Box<dyn Progress> =
            if is_watching && Live::is_possible() && io::stdout().is_terminal() && !self.is_json {
                Box::new(Live::persistent())
            } else {
                Box::new(Plain::on_standard_output())
            };
        Box::new(StatusProgress { text })
    }

    /// Prints only notes, for commands that print their result at the end.
    pub(crate) fn notes_progress(&self) -> Box<dyn Progress> {
        Box::new(Notes)
    }
}

struct Notes;

impl Progress for Notes {
    fn show(&mut self, event: &Event, output: &mut Output) {
        if let Event::Note { message, .. } = event {
            output.info(&format!("note: {message}"));
        }
    }
}

/// Records each event as JSON, and also prints it in text mode.
struct Events {
    text: Option<Box<dyn Progress>>,
}

impl Progress for Events {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        self.text.iter_mut().for_each(|text| text.show(event, output));
    }

    fn tick(&mut self) {
        self.text.iter_mut().for_each(|text| text.tick());
    }

    fn close(&mut self) {
        self.text.iter_mut().for_each(|text| text.close());
    }
}

/// Records only state reports, so that each JSON line of `status` is an object.
struct StatusProgress {
    text: Box<dyn Progress>,
}

impl Progress for StatusProgress {
    fn show(&mut self, event: &Event, output: &mut Output) {
        if let Event::State(report) = event {
            output.record(report);
        }
        if !output.is_json || !matches!(event, Event::State(_)) {
            self.text.show(event, output);
        }
    }

    fn tick(&mut self) {
        self.text.tick();
    }

    fn close(&mut self) {
        self.text.close();
    }

    fn is_output_closed(&self, output: &Output) -> bool {
        output.is_output_closed()
    }
}
