//! Applying manifests, and going back on them.
//!
//! ```text
//! planning ─▶ consent ─▶ lease ─▶ intent ─▶ waves ─▶ verdict ─┬─▶ prune ─▶ record
//!                                                             └─▶ record ─▶ the same again, with what was there before
//! ```

mod decide;
mod deploy;
mod item;
mod jobs;
mod merging;
pub(crate) mod obsolete;
mod planning;
mod recording;
mod rehearse;
pub(crate) mod resolve;
mod restarts;
mod retreat;
pub(crate) mod survey;
mod undo;
pub(crate) mod unjudged;
mod waves;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::OptionFuture;
use futures::{FutureExt, TryFutureExt};
use landfall_core::fault::{Fault, Faults};
use landfall_core::input::Manifest;
use landfall_core::judge::is_custom_group;
use landfall_core::plan::ReleaseName;
use landfall_core::release::Record;

use self::deploy::Deploy;
pub(crate) use self::item::Item;
use self::planning::Planned;
use crate::api::Discovery;
use crate::lease::{Lease, LeaseName};
use crate::options::Consent;
use crate::release::{self, History};
use crate::session::{Session, Stop};
use crate::{ApplyOptions, Manifests, Outcome, Verdict, app};

/// Where the objects come from.
pub(crate) enum Source {
    Manifests(Manifests),
    /// An earlier revision; by default the last good one.
    Revision(Option<u32>),
    /// The latest revision of an app, with this change.
    App(landfall_core::app::Change),
}

/// A [`Source`] that has been read.
enum Input {
    Manifests(Vec<Manifest>),
    Revision(Option<u32>),
    App(landfall_core::app::Change),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Apply,
    /// Back to this revision, because the user asks.
    Rollback(u32),
    /// Back after a failure: to this revision, or else only the objects that existed.
    Undo(Option<u32>),
}

impl Mode {
    fn restores(self) -> Option<u32> {
        match self {
            Self::Apply => None,
            Self::Rollback(revision) => Some(revision),
            Self::Undo(revision) => revision,
        }
    }
}

/// A release as the operation finds it.
struct Release {
    history: History,
    latest: Option<Record>,
}

impl Release {
    /// `waits` says that an operation which holds the release is waited for first.
    async fn open(session: &Arc<Session>, name: ReleaseName, waits: bool) -> Result<Self, Stop> {
        let lease = LeaseName::of_release(&name);
        let wait = OptionFuture::from(waits.then(|| Lease::await_free(session, &lease)));
        let (has_waited, mut history) = futures::join!(wait, History::open(session, name.clone()));
        if has_waited.transpose()? == Some(true) {
            history = History::open(session, name).await;
        }
        let history = history?;
        Ok(Self { latest: history.read_latest().await?, history })
    }
}

/// What the steps of one pass over the cluster share.
struct Pass<'a> {
    session: &'a Arc<Session>,
    options: &'a ApplyOptions,
    operation: &'a str,
    mode: Mode,
    release: Option<Release>,
    /// In the rollback after a failure, the namespaces that the failed pass made.
    own_namespaces: HashSet<String>,
    app: Option<app::Changing>,
}

impl Pass<'_> {
    fn release_name(&self) -> Option<&ReleaseName> {
        self.release.as_ref().map(|release| &release.history.release)
    }

    fn latest(&self) -> Option<&Record> {
        self.release.as_ref()?.latest.as_ref()
    }

    fn last_good(&self) -> Option<u32> {
        self.release.as_ref()?.history.last_good()
    }
}

pub(crate) async fn run(session: Arc<Session>, source: Source, options: ApplyOptions) -> Verdict {
    session.set_timeout(options.wait.timeout);
    session.set_start_timeout(options.wait.start_timeout);
    let operation = crate::random::operation_id();
    let mut pass = Pass {
        session: &session,
        options: &options,
        operation: &operation,
        mode: Mode::Apply,
        release: None,
        own_namespaces: HashSet::new(),
        app: None,
    };
    match prepare(&mut pass, source).await {
        Ok(Some(deploy)) => {
            let (mut verdict, mut aftermath) = deploy.carry_out(&mut pass).await;
            session.lift_start_timeout();
            if options.deletes_on_failure
                && matches!(verdict.outcome, Outcome::Failed | Outcome::TimedOut | Outcome::Interrupted)
            {
                retreat::delete(&pass, std::mem::take(&mut aftermath.made), &mut verdict).await;
            }
            undo::if_due(pass, verdict, aftermath).await
        }
        not_started => session.verdict(not_started.map(drop), Vec::new()),
    }
}

/// All that comes before the first write. A dry run ends here.
async fn prepare(pass: &mut Pass<'_>, source: Source) -> Result<Option<Deploy>, Stop> {
    let session = pass.session;
    let (input, known_faults) = match source {
        Source::Manifests(manifests) => {
            let (manifests, faults) = manifests.finish();
            session.protect(manifests.iter().map(|manifest| &manifest.object));
            (Input::Manifests(manifests), faults)
        }
        Source::Revision(revision) => (Input::Revision(revision), Vec::new()),
        Source::App(change) => {
            Faults::check(change.faults())?;
            (Input::App(change), Vec::new())
        }
    };
    // The plan is made without the lease, so that one which is refused or changes nothing writes nothing at all.
    loop {
        let mut faults = known_faults.clone();
        let planned = session.bounded(plan(pass, &input, &mut faults)).await;
        // Faults in the files are worth more than the news that the cluster is away.
        Faults::check(faults)?;
        let planned = planned?;
        if !session.may_proceed(pass.options.caution.consent(), &planned.plan).await? {
            return Ok(None);
        }
        let mut deploy = session.bounded(Deploy::watch(pass, planned)).await?;
        if session.bounded(deploy.lock(pass)).await? {
            return Ok(Some(deploy));
        }
    }
}

async fn plan(pass: &mut Pass<'_>, input: &Input, faults: &mut Vec<Fault>) -> Result<Planned, Stop> {
    let session = pass.session;
    let name = pass.options.release.as_deref().map(|name| release::name(session, name)).transpose();
    let name = name.unwrap_or_else(|fault| {
        faults.push(fault);
        None
    });
    let waits = faults.is_empty() && pass.options.caution.consent() != Consent::Withheld;
    let known = if let Input::Manifests(manifests) = input { manifests.as_slice() } else { &[] };
    // Side by side, since each round trip shows on a distant cluster. Only built-in kinds cannot change during a wait.
    let built_in = known.iter().map(|manifest| &manifest.object).filter(|object| !is_custom_group(object.group()));
    let mut discovery = Discovery::new(session);
    let learn = discovery.learn(built_in.map(|object| object.api_version().to_owned()).collect()).err_into();
    let open = OptionFuture::from(name.map(|name| Release::open(session, name, waits))).map(Option::transpose);
    (pass.release, ()) = futures::try_join!(open, learn)?;
    let manifests = match (input, &pass.release) {
        (Input::Manifests(manifests), _) => manifests.clone(),
        (Input::App(change), Some(Release { history, latest })) => {
            let (manifests, changing) = app::revise(session, history, latest.as_ref(), change, pass.operation).await?;
            session.protect(manifests.iter().map(|manifest| &manifest.object));
            pass.app = Some(changing);
            manifests
        }
        (Input::Revision(wanted), Some(release)) => {
            let mut record = undo::chosen_revision(release, *wanted).await?;
            if let Some(latest) = &release.latest {
                app::go_back(session, &mut record.manifests, latest, None).await?;
            }
            pass.mode = Mode::Rollback(record.revision.number);
            record.manifests.into_iter().map(Manifest::generated).collect()
        }
        (_, None) => Vec::new(),
    };
    planning::plan(pass, discovery, manifests, faults).await
}
