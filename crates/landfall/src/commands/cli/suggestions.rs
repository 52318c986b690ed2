//! Suggestions for users who type a kubectl or Helm command or flag that Landfall does not have.

use std::ffi::OsString;

use clap::Error;
use clap::error::{ContextKind, ContextValue, ErrorKind};

const SUGGESTIONS: [(&[&str], &str); 16] = [
    (&["get", "describe", "events"], "`status [KIND/NAME]` shows the state and the causes"),
    (&["create", "replace"], "`apply -f FILE` creates and updates objects"),
    (&["install", "upgrade"], "for a chart: landfall apply --release NAME --chart CHART"),
    (&["uninstall"], "`delete NAME` removes a release"),
    (&["rollout"], "`wait KIND/NAME` follows a rollout; `history NAME` and `rollback NAME` are for a release"),
    (&["exec"], "`run --from KIND/NAME -- COMMAND` runs a command in a copy of that workload's pod"),
    (&["scale", "restart", "deploy", "config", "ps"], "for an app, this is a subcommand of `app`"),
    (
        &["releases", "rollback", "history", "destroy", "delete"],
        "an app is a release: use landfall history, rollback or delete",
    ),
    (&["config:set", "config:unset", "config:get"], "write it like: landfall app config NAME set KEY=VALUE"),
    (&["ps:scale"], "write it like: landfall app scale NAME web=2"),
    (&["domains", "domains:add", "certs"], "landfall app deploy takes --host and --tls"),
    (&["--server-side"], "leave it out: every apply is server-side"),
    (&["--wait", "--wait-for-jobs"], "leave it out: Landfall waits unless it gets --no-wait"),
    (&["--atomic", "--rollback-on-failure"], "leave it out: a failure is rolled back unless you give --no-rollback"),
    (&["--prune"], "with --release NAME, objects that are no longer in the input are pruned"),
    (&["--rm"], "leave it out: a run's pod is removed unless you give --keep"),
];

/// Replaces clap's "did you mean" tip if the unknown word is one of those above.
pub(super) fn add_to(mut error: Error, argv: &[OsString]) -> Error {
    let is_misordered = |words: &&[OsString]| {
        words[0] == "config" && ["set", "unset", "import", "list"].iter().any(|it| words[1] == *it)
    };
    if let Some(words) = argv.windows(2).find(is_misordered).filter(|_| error.use_stderr()) {
        let message = format!("the app's name goes first: landfall app config NAME {} …\n", words[1].display());
        return Error::raw(ErrorKind::InvalidSubcommand, message);
    }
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
