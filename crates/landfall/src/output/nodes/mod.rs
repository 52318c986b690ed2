//! Showing a run on every node: its progress, then its output by node, and its results.

mod outputs;
mod results;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use landfall_core::duration;
use landfall_engine::{Event, Faults, NodeResult, NodeState, Outcome, Outlook, Verdict};

use self::outputs::Outputs;
pub(super) use self::results::table;
use super::live::Live;
use super::palette::Palette;
use super::text::inert;
use super::{Output, Progress, cause, complain, to_stderr};

const HEARTBEAT: Duration = Duration::from_secs(10);
const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct NodeRun {
    started: Instant,
    last_spoke: Instant,
    is_silent: bool,
    /// Whether the count is a line that is redrawn.
    is_live: bool,
    states: BTreeMap<String, NodeState>,
    said: HashSet<String>,
    outputs: Outputs,
}

impl NodeRun {
    /// `folder` is to get a log for each node.
    pub(crate) fn new(output: &Output, folder: Option<&Path>) -> Result<Self, Faults> {
        Ok(Self {
            started: Instant::now(),
            last_spoke: Instant::now(),
            is_silent: output.is_json,
            is_live: !output.is_json && Live::is_possible(),
            states: BTreeMap::new(),
            said: HashSet::new(),
            outputs: Outputs::new(!output.is_json, folder)?,
        })
    }

    /// Shows the output and the verdict. Answers whether all the output could be kept.
    pub(crate) fn end(mut self, ending: &Verdict, output: &mut Output) -> bool {
        self.close();
        output.conclude(ending);
        if !ending.faults.is_empty() || ending.nodes.is_empty() && ending.causes.is_empty() {
            output.explain(ending);
        } else if !output.is_json && !ending.objects.is_empty() && ending.outcome == Outcome::Succeeded {
            output.result(&ending.objects.iter().map(|job| format!("{}\n", job.object)).collect::<String>());
        } else if !output.is_json {
            self.outputs.show(output);
            output.result(&results::render(ending, |node| self.outputs.has(node), Palette::of_stdout()));
        }
        self.outputs.failure().inspect(|why| complain(why)).is_none()
    }

    fn say(&mut self, line: &str) {
        self.last_spoke = Instant::now();
        match self.is_live {
            _ if self.is_silent => {}
            true => to_stderr(&format!("{ERASE_LINE}{line}\n")),
            false => to_stderr(&format!("[{:>3} s] {line}\n", self.started.elapsed().as_secs())),
        }
    }

    fn take(&mut self, result: &NodeResult) {
        let was = self.states.insert(result.node.clone(), result.state);
        if was.is_none() && result.state != NodeState::Skipped {
            self.outputs.forget_earlier_runs(&result.node);
        }
        if result.state == NodeState::Running {
            self.outputs.begin(&result.node);
        }
        let node = inert(&result.node);
        // The table names the nodes that are skipped, and in a terminal the count tells of those that go well.
        let is_news = match result.state {
            NodeState::Failed => true,
            NodeState::Running | NodeState::Succeeded => !self.is_live,
            _ => false,
        };
        if is_news && was != Some(result.state) {
            let why = result.causes.first().filter(|_| result.state.is_final());
            let why = why.map(|cause| format!(": {}", cause::headline(cause))).unwrap_or_default();
            self.say(&format!("{node} {}{why}", result.state));
        }
        for cause in result
            .causes
            .iter()
            .filter(|cause| matches!(cause.patience, Outlook::Timed { .. } | Outlook::Paused { .. }))
        {
            let line = format!("{node}: {}: {}", cause.code, cause::headline(cause));
            if self.said.insert(line.clone()) {
                self.say(&format!("{line}; {}", cause::patience(cause).unwrap_or_default()));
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

impl Progress for NodeRun {
    fn show(&mut self, event: &Event, output: &mut Output) {
        output.record(event);
        match event {
            Event::Node(result) => self.take(result),
            Event::Output(piece) => self.outputs.push(piece),
            Event::Note { message, .. } => self.say(&format!("note: {}", inert(message))),
            Event::Gap { node, message, .. } => {
                self.say(&inert(&format!(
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
        } else if self.last_spoke.elapsed() >= HEARTBEAT {
            self.say(&self.count());
        }
    }

    fn close(&mut self) {
        if self.is_live {
            to_stderr(ERASE_LINE);
        }
    }
}
