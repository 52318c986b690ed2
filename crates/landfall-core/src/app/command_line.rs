//! Turns a Procfile's command line into a container command.

use crate::container::{is_variable_name, literal};

const SHELL: &str = "/bin/sh";
/// Runs the script `$0` with the variables `$@`. dash, the `sh` of Debian and Ubuntu, drops a variable whose name has a
/// dot or a dash; their bash passes it on, and so does busybox.
const WITH_VARIABLES: &str = r#"exec env "$@" "$(command -v bash || echo /bin/sh)" -c "$0""#;
const METACHARACTERS: &str = "\"#$&'()*;<>?[\\]`{|}~!\n";
/// Commands that only a shell can run.
const BUILT_INS: [&str; 12] =
    [".", ":", "cd", "command", "eval", "exec", "exit", "export", "set", "source", "trap", "ulimit"];
const KEYWORDS: [&str; 5] = ["case", "for", "if", "until", "while"];

/// `variables` are the names in the app's config.
pub(super) fn command<'a>(line: &str, variables: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut words: Vec<String> = words(line).iter().map(|word| literal(word)).collect();
    let dropped = variables.filter(|name| is_variable_name(name) && name.contains(['.', '-']));
    // The kubelet expands `$(NAME)`, so the values stay out of the manifest.
    let assignments: Vec<String> = dropped.map(|name| format!("{name}=$({name})")).collect();
    if !assignments.is_empty() && matches!(words.as_slice(), [shell, flag, _] if shell == SHELL && flag == "-c") {
        words.insert(2, literal(WITH_VARIABLES));
        words.extend(assignments);
    }
    words
}

/// A plain command runs without a shell, which some images lack. Otherwise `exec` is inserted before the last program
/// where that is safe, so that the program receives SIGTERM.
pub(super) fn words(line: &str) -> Vec<String> {
    let first = line.split_whitespace().next().unwrap_or_default();
    if is_program(first) && !line.contains(|c| METACHARACTERS.contains(c)) {
        return line.split_ascii_whitespace().map(str::to_owned).collect();
    }
    let script =
        last_program(line).map_or_else(|| line.to_owned(), |at| format!("{}exec {}", &line[..at], &line[at..]));
    [SHELL, "-c", &script].map(str::to_owned).into()
}

fn is_program(word: &str) -> bool {
    !word.is_empty()
        && !word.contains(|c| c == '=' || METACHARACTERS.contains(c))
        && !BUILT_INS.contains(&word)
        && !KEYWORDS.contains(&word)
}

/// The offset of the last program's name, if the line is only simple commands joined by `&&` or `;`.
fn last_program(line: &str) -> Option<usize> {
    let masked = mask_quoted(line)?.replace(">&", ">>").replace("&&", "; ");
    let mut commands = masked.split(';').map(|command| command.split_whitespace().next().unwrap_or_default());
    // A trap needs its shell to outlive the program.
    let is_compound = commands.any(|first| KEYWORDS.contains(&first) || first == "trap");
    if is_compound || masked.contains(['&', '|', '\n', '#']) || masked.contains(';') && masked.contains(['(', '`']) {
        return None;
    }
    let mut at = masked.rfind(';').map_or(0, |end| end + 1);
    for word in masked[at..].split([' ', '\t']) {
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

/// Replaces each quoted or escaped byte with `*`. `None` if a quote is not closed.
fn mask_quoted(line: &str) -> Option<String> {
    let (mut quote, mut is_escaped, mut masked) = (None, false, String::new());
    for c in line.chars() {
        let is_quoted = quote.is_some() || is_escaped || matches!(c, '"' | '\'' | '\\');
        match (c, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            _ => quote = quote.filter(|quote| *quote != c),
        }
        masked.extend(std::iter::repeat_n(if is_quoted { '*' } else { c }, if is_quoted { c.len_utf8() } else { 1 }));
    }
    quote.is_none().then_some(masked)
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
