//! What to type instead of a command or a flag that kubectl or Helm has.

use clap::Error;
use clap::error::{ContextKind, ContextValue, ErrorKind};

const INSTEAD: [(&[&str], &str); 12] = [
    (&["get", "describe", "events"], "`status [KIND/NAME]` shows the state and the causes"),
    (&["create", "replace"], "`apply -f FILE` makes and changes objects"),
    (&["install", "upgrade"], "for a chart: helm template NAME CHART | landfall apply --release NAME -f -"),
    (&["uninstall"], "`delete NAME` removes a release"),
    (&["rollout"], "`wait KIND/NAME` follows a rollout; `history NAME` and `rollback NAME` are for a release"),
    (&["exec"], "`run --from KIND/NAME -- COMMAND` runs a command in a new pod like that workload's"),
    (&["scale", "restart", "deploy", "config", "ps"], "for an app, this is a command of `app`"),
    (&["--server-side"], "leave it out: every apply is server-side"),
    (&["--wait", "--wait-for-jobs"], "leave it out: Landfall waits unless it gets --no-wait"),
    (&["--atomic", "--rollback-on-failure"], "leave it out: a failure is undone unless you give --no-rollback"),
    (&["--prune"], "with --release NAME, what has left the input is pruned"),
    (&["--rm"], "leave it out: a run's pod is removed unless you give --keep"),
];

/// Replaces the parser's guess at a misspelling, where the word is no misspelling.
pub(super) fn explain(mut error: Error) -> Error {
    let typed = [ContextKind::InvalidSubcommand, ContextKind::InvalidArg].into_iter().find_map(|kind| error.get(kind));
    let typed = typed.map(ToString::to_string).unwrap_or_default();
    let is_unknown = matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
    if let Some((_, advice)) = INSTEAD.iter().find(|(words, _)| is_unknown && words.contains(&typed.as_str())) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![(*advice).into()]));
    }
    error
}
