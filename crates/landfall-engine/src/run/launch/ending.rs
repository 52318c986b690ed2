//! What a run has come to, by the pod's account and the relay's.

use landfall_core::judge::State;
use landfall_core::run::{Exit, Fate};

use super::{Launch, Obstacle};
use crate::logs::request::Origin;
use crate::session::Stop;

impl Launch<'_> {
    pub(super) fn obstacle(&self) -> Option<Obstacle> {
        match (&self.relayed.refusal, self.fate) {
            _ if self.wiring.gate.is_none() => None,
            (Some(why), _) if !self.wiring.has_input && !self.wiring.has_terminal => {
                Some(Obstacle::Lasting(format!("the container cannot be attached to ({why})")))
            }
            (_, Fate::NoShell) => Some(Obstacle::Lasting("the image has no /bin/sh".to_owned())),
            (_, Fate::Locked) if !self.wiring.has_input || !self.has_started => Some(Obstacle::Passing),
            _ => None,
        }
    }

    pub(super) fn exit(&self, reports: &[crate::Report]) -> Option<Exit> {
        let code = reports.iter().flat_map(|report| &report.causes).find_map(|cause| cause.exit_code);
        match self.fate {
            _ if self.is_detached => None,
            Fate::Unstartable(_) => None,
            _ if self.relayed.exit.is_some() => self.relayed.exit,
            Fate::Ended(code) => {
                let was_stopped = self.pod.as_ref().is_some_and(|pod| self.follower.tracker.was_stopped(pod));
                Some(Exit { code, was_stopped })
            }
            _ if reports.iter().any(|report| report.state == State::Succeeded) => {
                Some(Exit { code: 0, was_stopped: false })
            }
            // The pod's last status came together with its deletion.
            Fate::Running => code.map(|code| Exit { code, was_stopped: true }),
            _ => None,
        }
    }

    pub(super) fn judge(&self, exit: Option<Exit>) -> Result<(), Stop> {
        let unknown = |why: &str| Err(Stop::Unknown(why.to_owned()));
        if let Some(why) = &self.relayed.refusal {
            return unknown(&format!("the container cannot be attached to: {why}"));
        }
        let Some(exit) = exit else {
            return match self.fate {
                Fate::Unstartable(_) | Fate::NoShell => Err(Stop::Failed),
                Fate::Locked => unknown("the command has not run: the attachment was lost before it began"),
                _ => unknown("the pod is gone, and has left no word of how the command ended"),
            };
        };
        let is_cut = !self.has_started || self.wiring.gate.is_some() && self.relayed.exit.is_none();
        if let Some(pod) = self.pod.as_ref().filter(|_| is_cut) {
            let why = "the container ended before the last of it was seen".to_owned();
            self.session.emit(Origin::new(pod, self.container).gap(why));
        }
        match (exit, &self.relayed.doubt) {
            _ if exit.code != 0 => Err(Stop::Failed),
            (Exit { was_stopped: true, .. }, _) => unknown("the command was stopped from outside, and exited with 0"),
            (_, Some(why)) => unknown(&format!("the command exited with 0, but {why}")),
            _ if is_cut && !self.wiring.has_terminal => {
                unknown("the command exited with 0, but its output is not whole")
            }
            _ => Ok(()),
        }
    }
}
