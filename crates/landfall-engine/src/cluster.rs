//! The entry point for every operation that needs a cluster.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use landfall_runtime::api::{Api, ConnectError, Connection};
use landfall_runtime::jobs::Console;
use landfall_runtime::operation::{self, Operation};
use landfall_runtime::session::{Session, Stop};

use crate::deploy::{self, Source};
use crate::observe::{self, Goal};
use crate::options::{ApplyOptions, DeleteOptions, WaitOptions};
use crate::release::{self, Listing};
use crate::run::{each_node, one_pod};
use crate::select::Selection;
use crate::{AppChange, Chart, EachNode, LogOptions, Manifests, Run, SavedPlan, app, delete, hooks, logs};

const RELEASE_QUERY_TIMEOUT: Duration = Duration::from_secs(60);
const APP_QUERY_TIMEOUT: Duration = Duration::from_secs(30);

/// A cluster, a namespace in it, and the credentials for it. Clones share their connections.
///
/// Its operations start at once, on the current Tokio runtime, and must be called from within one.
#[derive(Clone)]
pub struct Cluster {
    api: Arc<Api>,
}

impl Cluster {
    /// Reads the kubeconfig and gets credentials. The cluster itself is first contacted by an operation.
    pub async fn connect(connection: Connection) -> Result<Self, ConnectError> {
        Ok(Self { api: Api::connect(&connection).await? })
    }

    /// The namespace for objects that specify none.
    pub fn namespace(&self) -> &str {
        self.api.namespace()
    }

    /// Validates and applies the manifests, and waits until all have landed or one has failed. A failure is rolled
    /// back.
    pub fn apply(&self, manifests: Manifests, options: ApplyOptions) -> Operation {
        operation::start(&self.api, |session| {
            let (manifests, faults) = manifests.finish();
            deploy::run(session, Source::Manifests(manifests), faults, options)
        })
    }

    /// As [`Self::apply`], for a chart, with its hooks. The options must name a release, which Helm can use too.
    pub fn apply_chart(&self, chart: Chart, options: ApplyOptions) -> Operation {
        operation::start(&self.api, |session| deploy::run(session, Source::Chart(chart), Vec::new(), options))
    }

    /// Does what [`ApplyOptions::save_plan`] has saved, with the options that it was made with. It is refused if the
    /// release, or an object that it would change, has changed since.
    pub fn apply_plan(&self, plan: SavedPlan, options: ApplyOptions) -> Operation {
        let options = deploy::saved_plan::options_for(&plan, options);
        operation::start(&self.api, |session| deploy::run(session, Source::Plan(plan), Vec::new(), options))
    }

    /// Runs a release's test hooks, and emits their logs as [`crate::Event::Log`].
    pub fn test(&self, release: &str, options: WaitOptions) -> Operation {
        operation::start(&self.api, |session| hooks::test(session, release.to_owned(), options))
    }

    /// Creates a new revision of a release from an earlier one; by default the last good one before the current one.
    ///
    /// It does not rerun Jobs, and does not revert CRDs or PersistentVolumeClaims.
    pub fn rollback(&self, release: &str, revision: Option<u32>, options: ApplyOptions) -> Operation {
        let options = options.release(release);
        operation::start(&self.api, |session| deploy::run(session, Source::Revision(revision), Vec::new(), options))
    }

    /// Deletes objects and releases, and waits until they and their pods are gone. A missing object is no error.
    pub fn delete(&self, selection: Selection, options: DeleteOptions) -> Operation {
        operation::start(&self.api, |session| delete::run(session, selection, options))
    }

    /// Emits each stored revision of a release as an [`crate::Event::Revision`], oldest first.
    pub fn history(&self, release: &str) -> Operation {
        self.list_revisions(Listing::History(release.to_owned()))
    }

    /// Emits a revision's manifests and values as an [`crate::Event::Content`].
    pub fn revision(&self, release: &str, number: u32, shows_secrets: bool) -> Operation {
        self.query(RELEASE_QUERY_TIMEOUT, |session| {
            release::show_revision(session, release.to_owned(), number, shows_secrets)
        })
    }

    /// Emits the changes between two revisions as an [`crate::Event::Plan`].
    pub fn compare_revisions(&self, release: &str, from: u32, to: u32) -> Operation {
        self.query(RELEASE_QUERY_TIMEOUT, |session| release::compare_revisions(session, release.to_owned(), [from, to]))
    }

    /// Emits the latest revision of each release in the namespace as an [`crate::Event::Revision`].
    pub fn releases(&self) -> Operation {
        self.list_revisions(Listing::Namespace)
    }

    /// As [`Self::releases`], in every namespace.
    pub fn all_releases(&self) -> Operation {
        self.list_revisions(Listing::Cluster)
    }

    /// Waits for objects that something else has applied, until all have landed or one has failed.
    pub fn wait(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Verdict)
    }

    /// Judges the objects once. It succeeds if the cluster could be read; the states are in
    /// [`crate::Verdict::objects`].
    pub fn status(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Snapshot)
    }

    /// Reports each change of state, until the timeout or an interrupt.
    pub fn watch(&self, selection: Selection, options: WaitOptions) -> Operation {
        self.observe(selection, options, Goal::Changes)
    }

    /// Emits the logs of the selected objects' pods as [`crate::Event::Log`], with backpressure.
    pub fn logs(&self, selection: Selection, options: LogOptions) -> Operation {
        operation::start(&self.api, |session| logs::run(session, selection, options))
    }

    /// Runs a command once, and emits its output as [`crate::Event::Output`], with backpressure. Its exit code is in
    /// [`crate::Verdict::exit_code`].
    ///
    /// After the command exits, the container waits about 10 s for the remaining output to be consumed.
    pub fn run(&self, run: Run, console: Console) -> Operation {
        operation::start(&self.api, |session| one_pod::run(session, run, Some(console)))
    }

    /// Starts a command, and succeeds once it runs. The verdict's one object is its Job.
    pub fn launch(&self, run: Run) -> Operation {
        operation::start(&self.api, |session| one_pod::run(session, run, None))
    }

    /// Runs a command once on every eligible node. Each change of a node's state is an [`crate::Event::Node`], the
    /// output is emitted as for [`Self::run`] with the node's name, and [`crate::Verdict::nodes`] has every result.
    pub fn run_on_each_node(&self, run: Run, nodes: EachNode) -> Operation {
        operation::start(&self.api, |session| each_node::run(session, run, nodes))
    }

    /// Changes an app, which is a release of the same name, as [`Self::apply`] would.
    pub fn change_app(&self, name: &str, change: AppChange, options: ApplyOptions) -> Operation {
        // After a `kubectl scale`, another field manager owns `spec.replicas`.
        let forces = options.flags.forces_conflicts || change.0.sets_counts();
        let options = options.release(name).force_conflicts(forces);
        operation::start(&self.api, |session| deploy::run(session, Source::App(change.0), Vec::new(), options))
    }

    /// Emits an app as an [`crate::Event::App`].
    pub fn app(&self, name: &str) -> Operation {
        self.query(APP_QUERY_TIMEOUT, |session| app::show(session, name.to_owned()))
    }

    /// Emits each app in the namespace as an [`crate::Event::App`], without its config.
    pub fn apps(&self) -> Operation {
        self.query(APP_QUERY_TIMEOUT, app::list)
    }

    /// As [`Self::app`], and then each of its processes as an [`crate::Event::Process`].
    pub fn processes(&self, name: &str) -> Operation {
        self.query(APP_QUERY_TIMEOUT, |session| app::list_processes(session, name.to_owned()))
    }

    fn list_revisions(&self, listing: Listing) -> Operation {
        self.query(RELEASE_QUERY_TIMEOUT, |session| release::list(session, listing))
    }

    /// Starts an operation that emits what it reads, and whose verdict has no objects.
    fn query<Work>(&self, timeout: Duration, work: impl FnOnce(Arc<Session>) -> Work) -> Operation
    where
        Work: Future<Output = Result<(), Stop>> + Send + 'static,
    {
        operation::start(&self.api, |session| {
            let work = work(session.clone());
            async move {
                session.set_timeout(Some(timeout));
                session.verdict(session.with_timeout(work).await, Vec::new())
            }
        })
    }

    fn observe(&self, selection: Selection, options: WaitOptions, goal: Goal) -> Operation {
        operation::start(&self.api, |session| observe::run(session, selection, options, goal))
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Cluster")
            .field("server", &self.api.server())
            .field("namespace", &self.namespace())
            .finish()
    }
}
