//! From a Procfile's line to a container's command.

use crate::container::{is_variable_name, literal};

const SHELL: &str = "/bin/sh";
/// Runs the script `$0` with the variables `$@`. dash, the `sh` of Debian and Ubuntu, drops a variable whose name has a
/// dot or a dash; their bash passes it on, and so does busybox.
const WITH_VARIABLES: &str = r#"exec env "$@" "$(command -v bash || echo /bin/sh)" -c "$0""#;
const SHELL_SIGNS: &str = "\"#$&'()*;<>?[\\]`{|}~!\n";
/// What only a shell can run, in a simple command.
const BUILT_INS: [&str; 12] =
    [".", ":", "cd", "command", "eval", "exec", "exit", "export", "set", "source", "trap", "ulimit"];
const KEYWORDS: [&str; 5] = ["case", "for", "if", "until", "while"];

/// The container's command for a line, where the config has these variables.
pub(super) fn command<'a>(line: &str, variables: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut words: Vec<String> = words(line).iter().map(|word| literal(word)).collect();
    let dropped = variables.filter(|name| is_variable_name(name) && name.contains(['.', '-']));
    // The kubelet fills in `$(NAME)`, so no value is in the manifest.
    let assignments: Vec<String> = dropped.map(|name| format!("{name}=$({name})")).collect();
    if !assignments.is_empty() && matches!(words.as_slice(), [shell, flag, _] if shell == SHELL && flag == "-c") {
        words.insert(2, literal(WITH_VARIABLES));
        words.extend(assignments);
    }
    words
}

/// Plain words need no shell, which not every image has. Otherwise the last program takes the shell's place where it
/// can, so that it gets the signal to stop.
pub(super) fn words(line: &str) -> Vec<String> {
    let first = line.split_whitespace().next().unwrap_or_default();
    if is_program(first) && !line.contains(|c| SHELL_SIGNS.contains(c)) {
        return line.split_ascii_whitespace().map(str::to_owned).collect();
    }
    let script =
        last_program(line).map_or_else(|| line.to_owned(), |at| format!("{}exec {}", &line[..at], &line[at..]));
    [SHELL, "-c", &script].map(str::to_owned).into()
}

fn is_program(word: &str) -> bool {
    !word.is_empty()
        && !word.contains(|c| c == '=' || SHELL_SIGNS.contains(c))
        && !BUILT_INS.contains(&word)
        && !KEYWORDS.contains(&word)
}

/// Where the last program's name starts, if the line is simple commands with `&&` or `;` between them.
fn last_program(line: &str) -> Option<usize> {
    let bare = without_quoted_text(line)?.replace(">&", ">>").replace("&&", "; ");
    let mut commands = bare.split(';').map(|command| command.split_whitespace().next().unwrap_or_default());
    // A trap needs its shell to outlive the program.
    let is_compound = commands.any(|first| KEYWORDS.contains(&first) || first == "trap");
    if is_compound || bare.contains(['&', '|', '\n', '#']) || bare.contains(';') && bare.contains(['(', '`']) {
        return None;
    }
    let mut at = bare.rfind(';').map_or(0, |end| end + 1);
    for word in bare[at..].split([' ', '\t']) {
        let is_assignment =
            word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        if is_assignment && word.contains(['(', '`', '{']) {
            return None;
        } else if !word.is_empty() && !is_assignment {
            return is_program(&line[at..at + word.len()]).then_some(at);
        }
        at += word.len() + 1;
    }
    None
}

/// The line with a `*` for each byte that is quoted or escaped; nothing, if a quote is left open.
fn without_quoted_text(line: &str) -> Option<String> {
    let (mut quote, mut is_escaped, mut bare) = (None, false, String::new());
    for c in line.chars() {
        let is_quoted = quote.is_some() || is_escaped || matches!(c, '"' | '\'' | '\\');
        match (c, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            _ => quote = quote.filter(|quote| *quote != c),
        }
        bare.extend(std::iter::repeat_n(if is_quoted { '*' } else { c }, if is_quoted { c.len_utf8() } else { 1 }));
    }
    quote.is_none().then_some(bare)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_program_of_a_shell_line_gets_the_variables_with_a_dot_or_a_dash() {
        let config = [("spring.profile", "a 'b' $c\n"), ("log-level", "debug"), ("PLAIN", "p")];
        let names = config.map(|(name, _)| name.to_owned());
        let as_the_kubelet_does = |word: &String| {
            let word = word.replace("$$", "$");
            config.iter().fold(word, |word, (name, value)| word.replace(&format!("$({name})"), value))
        };
        let line = "printenv spring.profile && printenv log-level | cat; echo $PLAIN";
        let words: Vec<String> = super::command(line, names.iter()).iter().map(as_the_kubelet_does).collect();
        let output = std::process::Command::new(&words[0]).args(&words[1..]).envs(config).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), "a 'b' $c\n\ndebug\np\n");
        assert_eq!(super::command("serve -v", names.iter()), ["serve", "-v"]);
    }

    #[test]
    fn the_last_program_takes_the_shells_place_where_that_changes_nothing_else() {
        let script = |line| super::words(line).pop().unwrap();
        for (line, wanted) in [
            ("./migrate && serve $PORT", "./migrate && exec serve $PORT"),
            ("cd é; A='x y' B=2 serve 2>&1", "cd é; A='x y' B=2 exec serve 2>&1"),
            ("serve --match 'a|b&c;d'", "exec serve --match 'a|b&c;d'"),
            ("serve -w $(nproc)", "exec serve -w $(nproc)"),
        ] {
            assert_eq!(script(line), wanted);
        }
        for line in [
            "a | b",
            "a & b",
            "a || b",
            "while a; do b; done",
            "trap a EXIT; b",
            "a $(b; c)",
            "A=$(b c) d",
            "a; exit 1",
            "a 'b",
            "a;",
        ] {
            assert_eq!(script(line), line);
        }
    }
}
