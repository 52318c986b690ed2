//! The output of `run --each-node`: progress, then each node's output, then the results.

mod outputs;
mod results;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use landfall_core::duration;
use landfall_engine::{Event, Faults, NodeResult, NodeState, Outcome, Verdict};

use self::outputs::Outputs;
pub(super) use self::results::table;
use super::live::Live;
use super::palette::Palette;
use super::text::sanitize;
use super::{Output, Progress, cause, print_error, to_stderr};

const HEARTBEAT: Duration = Duration::from_secs(10);
const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct EachNodeProgress {
    started: Instant,
    last_printed: Instant,
    is_silent: bool,
    /// Whether the node counts are redrawn in place.
    is_live: bool,
    states: BTreeMap<String, NodeState>,
    printed: HashSet<String>,
    outputs: Outputs,
}

impl EachNodeProgress {
    /// `folder` is `--output-dir`.
    pub(crate) fn new(output: &Output, folder: Option<&Path>) -> Result<Self, Faults> {
        Ok(Self {
            started: Instant::now(),
            last_printed: Instant::now(),
            is_silent: output.is_json,
            is_live: !output.is_json && Live::is_possible(),
            states: BTreeMap::new(),
            printed: HashSet::new(),
            outputs: Outputs::new(!output.is_json, folder)?,
        })
    }

    /// Prints the output and the verdict. Returns false if some output could not be saved.
    pub(crate) fn end(mut self, verdict: &Verdict, output: &mut Output) -> bool {
        self.close();
        output.record_verdict(verdict);
        if !verdict.faults.is_empty() || verdict.nodes.is_empty() && verdict.causes.is_empty() {
            output.verdict_to_stderr(verdict);
        } else if !output.is_json && !verdict.objects.is_empty() && verdict.outcome == Outcome::Succeeded {
            output.result(&verdict.objects.iter().map(|job| format!("{}\n", job.object)).collect::<String>());
        } else if !output.is_json {
            self.outputs.show(output);
            output.result(&results::render(verdict, |node| self.outputs.has(node), Palette::of_stdout()));
        }
        self.outputs.failure().inspect(|why| print_error(why)).is_none()
    }

    fn print(&mut self, line: &str) {
        self.last_printed = Instant::now();
        match self.is_live {
            _ if self.is_silent => {}
            true => to_stderr(&format!("{ERASE_LINE}{line}\n")),
            false => to_stderr(&format!("[{:>3} s] {line}\n", self.started.elapsed().as_secs())),
        }
    }

    fn update_node(&mut self, result: &NodeResult) {
        let was = self.states.insert(result.node.clone(), result.state);
        if was.is_none() && result.state != NodeState::Skipped {
            self.outputs.remove_stale_log(&result.node);
        }
        if result.state == NodeState::Running {
            self.outputs.begin(&result.node);
        }
        let node = sanitize(&result.node);
        // Skipped nodes appear in the final table. On a terminal, the counts cover running and succeeded nodes.
        let should_print = match result.state {
            NodeState::Failed => true,
            NodeState::Running | NodeState::Succeeded => !self.is_live,
            _ => false,
        };
        if should_print && was != Some(result.state) {
            let why = result.causes.first().filter(|_| result.state.is_final());
            let why = why.map(|cause| format!(": {}", cause::headline(cause))).unwrap_or_default();
            self.print(&format!("{node} {}{why}", result.state));
        }
        for cause in result.causes.iter().filter(|cause| cause::has_time_limit(cause)) {
            let line = format!("{node}: {}", cause::with_code(cause));
            if self.printed.insert(line.clone()) {
                self.print(&format!("{line}; {}", cause::patience(cause).unwrap_or_default()));
            }
        }
    }

    fn count(&self) -> String {
        let states = [NodeState::Succeeded, NodeState::Failed, NodeState::Running, NodeState::Pending];
        let count = |state| (self.states.values().filter(|known| **known == state).count(), state);
        let counts = states.map(count).into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts.map(|(count, state)| format!("{count} {state}")).collect();
        if counts.is_empty() { "waiting for the cluster".to_owned() } else { counts.join(", ") }
    }
}

impl Progress for EachNodeProgress {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        match event {
            Event::Node(result) => self.update_node(result),
            Event::Output(chunk) => self.outputs.push(chunk),
            Event::Note { message, .. } => self.print(&format!("note: {}", sanitize(message))),
            Event::Gap { node, message, .. } => {
                self.print(&sanitize(&format!(
                    "{}: gap: output may be missing: {message}",
                    node.as_deref().unwrap_or_default()
                )));
            }
            _ => {}
        }
    }

    fn tick(&mut self) {
        if self.is_live {
            let line = format!("{}, {}", self.count(), duration::display(self.started.elapsed()));
            let line = truncate_str(&line, usize::from(Term::stderr().size().1).saturating_sub(1), "…");
            to_stderr(&format!("{ERASE_LINE}{}", Palette::of_stderr().faint(&line)));
        } else if self.last_printed.elapsed() >= HEARTBEAT {
            self.print(&self.count());
        }
    }

    fn close(&mut self) {
        if self.is_live {
            to_stderr(ERASE_LINE);
        }
    }
}
