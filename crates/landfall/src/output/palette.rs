//! Terminal colours, honouring `NO_COLOR`.

use console::{Color, Style};
use landfall_engine::State;

#[derive(Clone, Copy)]
pub(super) struct Palette {
    is_on: bool,
}

impl Palette {
    pub(super) const PLAIN: Self = Self { is_on: false };

    pub(super) fn of_stdout() -> Self {
        Self::unless_no_color(console::colors_enabled())
    }

    pub(super) fn of_stderr() -> Self {
        Self::unless_no_color(console::colors_enabled_stderr())
    }

    fn unless_no_color(is_on: bool) -> Self {
        Self { is_on: is_on && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    pub(super) fn good(self, text: &str) -> String {
        self.paint(Style::new().green(), text)
    }

    pub(super) fn warning(self, text: &str) -> String {
        self.paint(Style::new().yellow(), text)
    }

    pub(super) fn bad(self, text: &str) -> String {
        self.paint(Style::new().red(), text)
    }

    pub(super) fn strong(self, text: &str) -> String {
        self.paint(Style::new().bold(), text)
    }

    pub(super) fn faint(self, text: &str) -> String {
        self.paint(Style::new().dim(), text)
    }

    /// Cycles through colours other than red, which would suggest a failure.
    pub(super) fn distinct(self, index: usize, text: &str) -> String {
        let colours = [Color::Cyan, Color::Green, Color::Magenta, Color::Yellow, Color::Blue];
        let style = Style::new().fg(colours[index % colours.len()]);
        self.paint(if (index / colours.len()).is_multiple_of(2) { style } else { style.bright() }, text)
    }

    pub(super) fn state(self, state: State, text: &str) -> String {
        match state {
            State::Ready | State::Succeeded => self.good(text),
            State::Degraded | State::Suspended | State::Terminating => self.warning(text),
            State::Failed => self.bad(text),
            _ => text.to_owned(),
        }
    }

    fn paint(self, style: Style, text: &str) -> String {
        style.force_styling(self.is_on && !text.is_empty()).apply_to(text).to_string()
    }
}
