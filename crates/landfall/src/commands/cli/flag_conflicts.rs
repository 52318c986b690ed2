//! Detects flags that are given twice, or cancelled by another flag. clap would silently ignore them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// The last value wins, as in kubectl and Helm, so that a caller can override what an alias or a wrapper sets.
const OVERRIDABLE: [&str; 10] = [
    "--namespace",
    "--context",
    "--kubeconfig",
    "--as",
    "--output",
    "--set",
    "--set-json",
    "--set-string",
    "--set-file",
    "--image",
];
/// The last value also wins for flags with these value names: nobody means two amounts at once.
const AMOUNTS: [&str; 5] = ["DURATION", "CODE=DURATION", "N", "SIZE", "CORES"];
/// These read standard input for `-`.
const READ_FILES: [&str; 5] = ["--filename", "--procfile", "--env-file", "--values", "FILE"];
/// These have no effect without `-f` or `--chart`.
const NEED_A_FILE: [&str; 5] = ["--set", "--set-json", "--values", "--env-prefix", "--recursive"];

/// Each argument on the command line, by the name that users know, with all its values.
type Given = BTreeMap<String, (Arg, Vec<OsString>)>;

/// Returns warnings or an error for a command line that clap has accepted. Neither quotes a value: it may be a secret.
pub(super) fn check(command: Command, argv: &[OsString]) -> Result<Vec<String>, String> {
    let matches = keeping_repeats(command.clone(), &[]).ignore_errors(true).try_get_matches_from(argv);
    let matches = matches.map_err(|error| error.kind().to_string())?;
    let mut given = Given::new();
    collect(&command, &matches, &[], &mut given);
    let mut warnings = Vec::new();
    for (name, (argument, values)) in &given {
        match conflict(argument, values).map(|what| format!("{name} is given twice{what}, with different values")) {
            Some(problem) if is_overridable(argument) => warnings.push(problem + "; the last one is used"),
            Some(problem) if name == "--selector" => return Err(problem + "; to require both, join them with a comma"),
            Some(problem) => return Err(problem + "; leave one out"),
            None => {}
        }
    }
    warnings.extend(check_combinations(&given, &matches)?);
    Ok(warnings)
}

/// The same command, but repeated values accumulate, and each subcommand has its own copy of the global flags.
fn keeping_repeats(command: Command, inherited: &[Arg]) -> Command {
    let keep = |argument: Arg| match argument.get_action() {
        ArgAction::Set if !argument.is_positional() => argument.action(ArgAction::Append).global(false),
        _ => argument.global(false),
    };
    let globals = globals(&command, inherited);
    let command = command.args(inherited).mut_args(keep);
    command.mut_subcommands(|subcommand| keeping_repeats(subcommand, &globals))
}

fn globals(command: &Command, inherited: &[Arg]) -> Vec<Arg> {
    command.get_arguments().filter(|argument| argument.is_global_set()).chain(inherited).cloned().collect()
}

fn collect(command: &Command, matches: &ArgMatches, inherited: &[Arg], given: &mut Given) {
    for argument in command.get_arguments().chain(inherited) {
        let id = argument.get_id().as_str();
        if matches.value_source(id) == Some(ValueSource::CommandLine) {
            let (_, values) = given.entry(name_of(argument)).or_insert_with(|| (argument.clone(), Vec::new()));
            values.extend(matches.get_raw(id).into_iter().flatten().map(ToOwned::to_owned));
        }
    }
    if let Some((name, matches)) = matches.subcommand()
        && let Some(subcommand) = command.find_subcommand(name)
    {
        collect(subcommand, matches, &globals(command, inherited), given);
    }
}

fn is_overridable(argument: &Arg) -> bool {
    OVERRIDABLE.contains(&name_of(argument).as_str()) || AMOUNTS.contains(&value_name(argument))
}

fn name_of(argument: &Arg) -> String {
    argument.get_long().map_or_else(|| value_name(argument).to_owned(), |long| format!("--{long}"))
}

fn value_name(argument: &Arg) -> &str {
    argument.get_value_names().and_then(<[_]>::first).map_or("", |name| name)
}

/// `Some` if the argument has two different values. The text names the key, if it takes `KEY=VALUE`.
fn conflict(argument: &Arg, values: &[OsString]) -> Option<String> {
    if !matches!(argument.get_action(), ArgAction::Append) {
        return values.iter().any(|value| *value != values[0]).then(String::new);
    }
    let mut seen = HashMap::new();
    values.iter().filter(|_| value_name(argument).contains('=')).find_map(|value| {
        let text = value.to_string_lossy();
        // `KEY-` drops a label.
        let key = text.split_once('=').map_or(text.trim_end_matches('-'), |(key, _)| key).to_owned();
        (*seen.entry(key.clone()).or_insert(value) != value).then(|| format!(" for {key:?}"))
    })
}

/// Rejects a flag that requests something that will not happen. One that only limits or permits gets a warning.
fn check_combinations(given: &Given, matches: &ArgMatches) -> Result<Vec<String>, String> {
    let values = |name: &str| given.get(name).map_or(&[][..], |(_, values)| values);
    let has = |name: &str| given.contains_key(name);
    let first = |names: &[&'static str]| names.iter().copied().find(|name| has(name));
    let is_until_running = values("--until").iter().any(|state| state == "running");
    let is_installing = matches.subcommand_matches("serve").is_some_and(|serve| serve.subcommand().is_some());
    if READ_FILES.into_iter().flat_map(values).filter(|path| *path == "-").count() > 1 {
        return Err("standard input is named twice, and can be read only once".to_owned());
    } else if has("--report") && values("--report").first() == values("--junit").first() {
        return Err("--report and --junit name the same file; give each its own".to_owned());
    } else if has("--no-wait") && is_until_running {
        return Err("--no-wait contradicts --until running; leave one out".to_owned());
    } else if let Some(name) = first(&["--listen", "--database"]).filter(|_| is_installing) {
        return Err(format!("{name} is only for running the server locally, and does not go into the manifests"));
    }
    let ineffective = [
        first(&NEED_A_FILE).filter(|_| !has("--filename") && !has("--chart")).map(|name| (name, "without -f")),
        first(&["--prune-all"]).filter(|_| !has("--release")).map(|name| (name, "without --release")),
        first(&["--rollback-timeout"])
            .filter(|_| has("--no-rollback") && !has("--delete-on-failure"))
            .map(|name| (name, "with --no-rollback")),
        first(&["--soak"]).filter(|_| is_until_running).map(|name| (name, "on the last stage with --until running")),
        first(&["--soak", "--patience", "--start-timeout", "--logs"])
            .filter(|_| has("--no-wait"))
            .map(|name| (name, "on the last stage with --no-wait")),
    ];
    Ok(ineffective.into_iter().flatten().map(|(name, when)| format!("{name} has no effect {when}")).collect())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    fn checked(line: &str) -> Result<Vec<String>, String> {
        let argv: Vec<OsString> = format!("landfall {line}").split_whitespace().map(Into::into).collect();
        check(Cli::command(), &argv)
    }

    /// Each flag that takes a value, with the words that lead to its command.
    fn flags(command: &Command, path: &str, inherited: &[Arg]) -> Vec<(String, Arg)> {
        let own = command.get_arguments().chain(inherited);
        let own = own.filter(|flag| !flag.is_positional() && flag.get_action().takes_values());
        let name = " shop".repeat(command.get_positionals().count());
        let below = command.get_subcommands().flat_map(|below| {
            flags(below, &format!("{path}{name} {}", below.get_name()), &globals(command, inherited))
        });
        own.map(|flag| (path.to_owned(), flag.clone())).chain(below).collect()
    }

    /// Two different values that the flag takes, with one key if it takes keys.
    fn two_values(flag: &Arg) -> [String; 2] {
        let choices: Vec<String> = flag.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        let samples = "a=1 a=2,crash-loop=1s crash-loop=2s,1 2,1s 2s,8MB 9MB,:1 :2,a.example b.example,bash zsh,1..2 1..3,a=/a:1GB a=/b:1GB";
        let samples =
            samples.split(',').filter_map(|pair| pair.split_once(' ')).map(|(a, b)| [a, b].map(str::to_owned));
        let is_taken = |value: &String| {
            let alone = Arg::new("it").value_parser(flag.get_value_parser().clone());
            Command::new("").arg(alone).try_get_matches_from(["", value]).is_ok()
        };
        let mut pairs = choices.first_chunk().cloned().into_iter().chain(samples);
        pairs.find(|pair| pair.iter().all(is_taken)).unwrap_or_else(|| panic!("add samples for {}", name_of(flag)))
    }

    #[test]
    fn no_flag_of_any_command_loses_a_value_in_silence() {
        let all = flags(&Cli::command(), "", &[]);
        assert!(all.len() > 300);
        for (path, flag) in all {
            let (name, [one, other]) = (name_of(&flag), two_values(&flag));
            let says_twice = |outcome: &Result<Vec<String>, String>| format!("{outcome:?}").contains("is given twice");
            let accumulates = matches!(flag.get_action(), ArgAction::Append) && !value_name(&flag).contains('=');
            let mut lines = vec![format!("{path} {name} {one} {name} {other}")];
            lines.extend(
                (flag.is_global_set() && name != "--config").then(|| format!("{name} {one} {path} {name} {other}")),
            );
            for line in lines {
                let outcome = checked(&line);
                assert_eq!(says_twice(&outcome), !accumulates, "{line}: {outcome:?}");
                assert!(accumulates || outcome.is_ok() == is_overridable(&flag), "{line}");
            }
            assert!(!says_twice(&checked(&format!("{path} {name} {one} {name} {one}"))), "{path} {name}");
        }
    }

    #[test]
    fn what_would_be_dropped_is_named_without_its_value() {
        for (line, expected) in [
            ("run --image a -e KEY=hunter2 -e KEY=b -- true", "--env is given twice for \"KEY\""),
            ("run --image a --node-selector a=1,a=2 true", "--node-selector is given twice"),
            ("app scale shop web=1 worker=1 web=2", "TYPE=COUNT is given twice for \"web\""),
            ("app placement shop disk=ssd disk-", "for \"disk\""),
            ("app config shop set A=hunter2 A=b", "for \"A\""),
            ("serve --config a manifests --config b", "--config is given twice"),
            ("serve --listen :1 manifests", "does not go into the manifests"),
            ("app deploy shop --procfile - --env-file -", "standard input is named twice"),
            ("apply -f a --no-wait --until running", "contradicts"),
            ("status --report a --junit a", "the same file"),
        ] {
            let refusal = checked(line).unwrap_err();
            assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{line}: {refusal}");
        }
        assert_eq!(checked("status --set a=b"), Ok(vec!["--set has no effect without -f".to_owned()]));
        assert_eq!(
            checked("apply -f a --prune-all"),
            Ok(vec!["--prune-all has no effect without --release".to_owned()])
        );
        for line in [
            "run --image a -i -i -e A=1 -e B=1 -- sh --image b -n a -n b",
            "-n a apply -f a -f b -n a --set a=1 --set b=1",
        ] {
            assert_eq!(checked(line), Ok(Vec::new()), "{line}");
        }
    }
}
