//! Suggestions for users who type a kubectl or Helm command or flag that Landfall does not have.

use clap::Error;
use clap::error::{ContextKind, ContextValue, ErrorKind};

const SUGGESTIONS: [(&[&str], &str); 12] = [
    (&["get", "describe", "events"], "`status [KIND/NAME]` shows the state and the causes"),
    (&["create", "replace"], "`apply -f FILE` creates and updates objects"),
    (&["install", "upgrade"], "for a chart: landfall apply --release NAME --chart CHART"),
    (&["uninstall"], "`delete NAME` removes a release"),
    (&["rollout"], "`wait KIND/NAME` follows a rollout; `history NAME` and `rollback NAME` are for a release"),
    (&["exec"], "`run --from KIND/NAME -- COMMAND` runs a command in a copy of that workload's pod"),
    (&["scale", "restart", "deploy", "config", "ps"], "for an app, this is a subcommand of `app`"),
    (&["--server-side"], "leave it out: every apply is server-side"),
    (&["--wait", "--wait-for-jobs"], "leave it out: Landfall waits unless it gets --no-wait"),
    (&["--atomic", "--rollback-on-failure"], "leave it out: a failure is rolled back unless you give --no-rollback"),
    (&["--prune"], "with --release NAME, objects that are no longer in the input are pruned"),
    (&["--rm"], "leave it out: a run's pod is removed unless you give --keep"),
];

/// Replaces clap's "did you mean" tip if the unknown word is one of those above.
pub(super) fn add_to(mut error: Error) -> Error {
    let typed = [ContextKind::InvalidSubcommand, ContextKind::InvalidArg].into_iter().find_map(|kind| error.get(kind));
    let typed = typed.map(ToString::to_string).unwrap_or_default();
    let is_unknown = matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
    if let Some((_, advice)) = SUGGESTIONS.iter().find(|(words, _)| is_unknown && words.contains(&typed.as_str())) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![(*advice).into()]));
    }
    error
}
