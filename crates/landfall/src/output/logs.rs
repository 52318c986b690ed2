//! Log lines, prefixed with their pod's name.

use std::collections::HashMap;

use console::{Alignment, pad_str};
use landfall_engine::{Event, LogLine};

use super::palette::Palette;
use super::text::{sanitize, sanitize_keeping_tabs};
use super::{Output, Progress};

/// Prints log events, and passes all others to `rest`.
pub(super) struct Logs {
    rest: Box<dyn Progress>,
    shows_times: bool,
    palette: Palette,
    colours: HashMap<String, usize>,
    width: usize,
    is_the_result: bool,
}

impl Logs {
    pub(super) fn beside(rest: Box<dyn Progress>) -> Self {
        let (palette, colours) = (Palette::of_stdout(), HashMap::new());
        Self { rest, shows_times: false, palette, colours, width: 0, is_the_result: false }
    }

    pub(super) fn alone(notes: Box<dyn Progress>, shows_times: bool) -> Self {
        Self { shows_times, is_the_result: true, ..Self::beside(notes) }
    }

    fn render(&mut self, line: &LogLine) -> String {
        let prefix = line.label.as_ref().map(|label| {
            let next = self.colours.len();
            let colour = *self.colours.entry(line.pod.clone()).or_insert(next);
            self.width = self.width.max(label.len());
            let label = format!("{} │", pad_str(&sanitize(label), self.width, Alignment::Left, None));
            format!("{} ", self.palette.distinct(colour, &label))
        });
        let time = self.shows_times.then(|| {
            format!(
                "{} ",
                self.palette.faint(&format!("{:.3}", jiff::Timestamp::try_from(line.time).unwrap_or_default()))
            )
        });
        format!("{}{}{}\n", prefix.unwrap_or_default(), time.unwrap_or_default(), sanitize_keeping_tabs(&line.text))
    }
}

impl Progress for Logs {
    fn show(&mut self, event: &Event, output: &mut Output) {
        if !matches!(event, Event::Log(_) | Event::Gap { .. }) {
            output.flush();
            return self.rest.show(event, output);
        }
        output.record(event);
        match event {
            _ if output.is_json => {}
            Event::Log(line) => output.write(&self.render(line)),
            Event::Gap { pod, container, message, .. } => {
                output.flush();
                output.info(&format!("gap: lines of pod/{pod} ({container}) may be missing here: {message}"));
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        self.rest.tick();
    }

    fn close(&mut self) {
        self.rest.close();
    }

    fn is_output_closed(&self, output: &Output) -> bool {
        self.is_the_result && output.is_output_closed()
    }
}
