//! What to run, and how.

use std::fmt;
use std::time::Duration;

use landfall_core::run::Command;
use landfall_core::size::{Cpu, Memory};
use landfall_core::track::PatienceRule;

/// A command to run once, and the pod to run it in. It needs [`Self::image`] or [`Self::from_target`].
#[derive(Clone, Default)]
#[must_use]
pub struct Run {
    pub(crate) command: Command,
    pub(crate) target: Option<String>,
    pub(crate) container: Option<String>,
    pub(crate) drops_sidecars: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) patience: Vec<PatienceRule>,
    pub(crate) keeps: bool,
}

impl Run {
    /// The program and its arguments, which are passed verbatim. They replace the image's entrypoint.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = command.into_iter().map(Into::into).collect();
        Self { command: Command { words, ..Command::default() }, ..Self::default() }
    }

    /// The image. With [`Self::from_target`], it overrides the target's.
    pub fn image(mut self, image: impl Into<String>) -> Self {
        self.command.image = Some(image.into());
        self
    }

    /// Copies the image, environment, volumes, ServiceAccount and scheduling constraints of an app, or of a workload
    /// given as `KIND/NAME`.
    pub fn from_target(self, target: impl Into<String>) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    /// Runs in this container of the target, instead of its default one.
    pub fn container(self, name: impl Into<String>) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    /// Leaves the target's other containers out, instead of running them as sidecars.
    pub fn no_sidecars(self, drops_sidecars: bool) -> Self {
        Self { drops_sidecars, ..self }
    }

    /// Sets an environment variable. Its value is stored in a Secret that the Job owns, and is masked in causes.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.command.variables.push((name.into(), value.into()));
        self
    }

    /// Sets `TERM`, which needs no Secret.
    pub fn terminal_type(mut self, name: impl Into<String>) -> Self {
        self.command.plain_variables.push(("TERM".to_owned(), name.into()));
        self
    }

    /// Sets the memory request and limit.
    pub fn memory(mut self, memory: Memory) -> Self {
        self.command.memory = Some(memory);
        self
    }

    /// Sets the CPU request and limit.
    pub fn cpu(mut self, cpu: Cpu) -> Self {
        self.command.cpu = Some(cpu);
        self
    }

    /// Runs only on a node with this label.
    pub fn node_selector(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.command.node_selector.insert(key.into(), value.into());
        self
    }

    /// Stops the command this long after the operation began. By default there is no timeout.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Changes the patience for one cause code.
    pub fn patience(mut self, rule: PatienceRule) -> Self {
        self.patience.push(rule);
        self
    }

    /// Leaves the Job and its pod in the cluster.
    pub fn keep(self, keeps: bool) -> Self {
        Self { keeps, ..self }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Run").field("image", &self.command.image).field("target", &self.target).finish()
    }
}
