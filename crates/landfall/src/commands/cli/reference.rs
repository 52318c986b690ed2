//! Checks that `docs/reference.md` matches the arguments. `LANDFALL_UPDATE=1` regenerates it.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

fn with_all_below(command: &Command) -> Vec<&Command> {
    let below = command.get_subcommands().filter(|below| below.get_name() != "help").flat_map(with_all_below);
    [command].into_iter().chain(below).collect()
}

fn built() -> Command {
    let mut root = Cli::command();
    root.build();
    root
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices: Vec<&str> =
            choices.iter().filter(|choice| !choice.is_hide_set()).map(|choice| choice.get_name()).collect();
        help.extend((!choices.is_empty()).then(|| format!(" [{}]", choices.join(", "))));
        help.extend(argument.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{short}{argument}` | {} |\n", help.replace('|', "\\|"))
}

#[test]
fn the_reference_is_that_of_the_arguments() {
    let root = built();
    let mut text =
        "# Command reference\n\nThis page is generated from `--help`. The first table's flags are for every command.\n"
            .to_owned();
    for command in with_all_below(&root) {
        let is_the_roots = |argument: &Arg| root.get_arguments().any(|own| own.get_id() == argument.get_id());
        let own = command.get_arguments().filter(|argument| !argument.is_hide_set());
        let rows: String =
            own.filter(|argument| !is_the_roots(argument) || std::ptr::eq(command, &root)).map(row).collect();
        let (name, about) = (command.get_bin_name().unwrap_or("landfall"), command.get_about().unwrap());
        text += &format!("\n## {name}\n\n{about}\n");
        text.extend((!rows.is_empty()).then(|| format!("\n| argument | meaning |\n| --- | --- |\n{rows}")));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
    if std::env::var_os("LANDFALL_UPDATE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == text,
        "the arguments have changed: run this test with LANDFALL_UPDATE=1"
    );
}

#[test]
fn every_commands_help_has_an_example_of_it() {
    let root = built();
    let lacks_one = |command: &&&Command| {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        // An argument may stand between two of its words.
        let is_of_it = |line: &str| {
            let mut words = line.split([' ', '(']);
            command.get_bin_name().unwrap().split(' ').all(|name| words.any(|word| word == name))
        };
        !help.contains("Example") || !help.lines().any(is_of_it)
    };
    let names: Vec<_> =
        with_all_below(&root)[1..].iter().filter(lacks_one).map(|command| command.get_bin_name()).collect();
    assert_eq!(names, []);
}
