//! The options of app changes.

use std::fmt;

use landfall_core::app::{Deploy, Disk, Edit, Limit, Procfile, Scale, Schedule, Tls};

/// A change to an app. One that has any effect creates a revision.
#[derive(Clone)]
#[must_use]
pub struct AppChange(pub(crate) Edit);

/// A deploy. What it does not set stays as it is, and what it sets to `None` is removed.
#[derive(Clone, Default)]
#[must_use]
pub struct AppDeploy(Deploy);

impl AppChange {
    /// Creates or redeploys the app. The image's port and digest are read from its registry.
    pub fn deploy(deploy: AppDeploy) -> Self {
        Self(Edit::Deploy(Box::new(deploy.0)))
    }

    /// Sets the replica counts of these process types.
    pub fn scale(counts: impl IntoIterator<Item = (String, u32)>) -> Self {
        Self::scale_to(counts.into_iter().map(|(kind, count)| (kind, Scale::Count(count))))
    }

    /// As [`Self::scale`], and can start or end autoscaling.
    pub fn scale_to(scales: impl IntoIterator<Item = (String, Scale)>) -> Self {
        Self(Edit::Scale(scales.into_iter().collect()))
    }

    /// Sets the scheduled command of this name, or removes it.
    pub fn schedule(name: impl Into<String>, schedule: Option<Schedule>) -> Self {
        Self(Edit::Schedule(name.into(), schedule))
    }

    /// Sets resource limits of these process types, and equal requests.
    pub fn limits(limits: impl IntoIterator<Item = (String, Limit)>) -> Self {
        Self(Edit::Limits(limits.into_iter().collect()))
    }

    /// Sets these variables, removes those without a value, and leaves the others.
    pub fn config(variables: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        Self(Edit::Config(variables.into_iter().collect()))
    }

    /// Sets these node selector labels, removes those without a value, and leaves the others.
    pub fn placement(labels: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        Self(Edit::Placement(labels.into_iter().collect()))
    }

    /// Restarts the processes of these types, or of all types if none is named.
    pub fn restart(types: impl IntoIterator<Item = String>) -> Self {
        Self(Edit::Restart(types.into_iter().collect()))
    }

    /// Stops every process, and remembers the counts.
    pub fn stop() -> Self {
        Self(Edit::Stop)
    }

    /// Restores the counts that [`Self::stop`] remembered.
    pub fn start() -> Self {
        Self(Edit::Start)
    }
}

impl AppDeploy {
    /// The image. A new app needs one.
    pub fn image(self, image: impl Into<String>) -> Self {
        Self(Deploy { image: Some(image.into()), ..self.0 })
    }

    /// The process types. Without a Procfile there is one, `web`, with the image's own command.
    pub fn procfile(self, procfile: Option<Procfile>) -> Self {
        Self(Deploy { procfile: Some(procfile), ..self.0 })
    }

    /// The port that `web` listens on. It defaults to the port that the image exposes.
    pub fn port(self, port: Option<u16>) -> Self {
        Self(Deploy { port: Some(port), ..self.0 })
    }

    /// The single hostname at which an Ingress serves `web`.
    pub fn host(self, host: Option<String>) -> Self {
        self.hosts(host)
    }

    /// All hostnames at which an Ingress serves `web`. With none, there is no Ingress.
    pub fn hosts(self, hosts: impl IntoIterator<Item = String>) -> Self {
        Self(Deploy { hosts: Some(hosts.into_iter().collect()), ..self.0 })
    }

    /// The HTTP path of `web`'s readiness probe. Without one, the probe checks that the port is open.
    pub fn health_path(self, path: Option<String>) -> Self {
        Self(Deploy { health_path: Some(path), ..self.0 })
    }

    /// The Secret that holds the credentials for the image's registry.
    pub fn pull_secret(self, name: Option<String>) -> Self {
        Self(Deploy { pull_secret: Some(name), ..self.0 })
    }

    /// Where the certificate for its hosts comes from.
    pub fn tls(self, tls: Option<Tls>) -> Self {
        Self(Deploy { tls: Some(tls), ..self.0 })
    }

    /// The class of its Ingress.
    pub fn ingress_class(self, class: Option<String>) -> Self {
        Self(Deploy { ingress_class: Some(class), ..self.0 })
    }

    /// A Gateway, as `NAME` or `NAMESPACE/NAME`. The hosts then get an HTTPRoute instead of an Ingress.
    pub fn gateway(self, gateway: Option<String>) -> Self {
        Self(Deploy { gateway: Some(gateway), ..self.0 })
    }

    /// The ServiceAccount of its pods.
    pub fn service_account(self, name: Option<String>) -> Self {
        Self(Deploy { service_account: Some(name), ..self.0 })
    }

    /// Secrets that someone else manages, whose keys become variables. The app's own config wins.
    pub fn env_from(self, secrets: impl IntoIterator<Item = String>) -> Self {
        Self(Deploy { env_from: Some(secrets.into_iter().collect()), ..self.0 })
    }

    /// The command that runs before a rollout, in place of a Procfile's `release:`.
    pub fn release_command(self, line: Option<String>) -> Self {
        Self(Deploy { release: Some(line), ..self.0 })
    }

    /// The command that tests a new `web` pod, in place of a Procfile's `check:`.
    pub fn check(self, line: Option<String>) -> Self {
        Self(Deploy { check: Some(line), ..self.0 })
    }

    /// The disk of one process type. Removing it keeps its data.
    pub fn disk(mut self, process_type: impl Into<String>, disk: Option<Disk>) -> Self {
        self.0.disks.push((process_type.into(), disk));
        self
    }

    /// Sets a config variable in the same revision.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.config.push((name.into(), value.into()));
        self
    }
}

impl fmt::Debug for AppChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AppChange").finish_non_exhaustive()
    }
}

impl fmt::Debug for AppDeploy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AppDeploy").field("image", &self.0.image).finish_non_exhaustive()
    }
}
