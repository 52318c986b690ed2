//! Parsing Procfiles.

use std::collections::BTreeMap;

use super::objects::slug;
use crate::fault::{Fault, Faults};
use crate::input::{decode, is_lookalike_space, lookalike_space_fault};

const HINT: &str = "each line is TYPE: COMMAND, like web: bin/serve --port $PORT";

/// A parsed Procfile: an app's process types, its release command and its check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Procfile {
    pub(super) processes: BTreeMap<String, Option<String>>,
    pub(super) release: Option<String>,
    pub(super) check: Option<String>,
}

impl Procfile {
    /// Parses a Procfile. `name` is the file name that faults show.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let text = decode(bytes).map_err(|fault| fault.in_file(name))?;
        let (mut commands, mut faults) = (BTreeMap::<String, (String, String)>::new(), Vec::new());
        let is_blank = |c: char| c.is_whitespace() || is_lookalike_space(c);
        let mut lines = text.lines().map(|line| line.trim_end_matches(is_blank)).zip(1..);
        while let Some((line, number)) = lines.next() {
            let mut line = line.trim_start_matches(is_blank).to_owned();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut swallowed = None;
            while let Some((start, (next, _))) = line.strip_suffix('\\').and_then(|start| Some((start, lines.next()?)))
            {
                let starts_a_type =
                    !next.starts_with(is_blank) && next.split(' ').next().is_some_and(|word| word.ends_with(':'));
                swallowed = swallowed.or(parse_line(next).ok().filter(|_| starts_a_type).map(|(kind, _)| kind));
                line = format!("{start}{next}");
            }
            let problem = match parse_line(&line) {
                _ if let Some(space) = line.chars().find(|c| is_lookalike_space(*c)) => {
                    Some(lookalike_space_fault(space).with_hint("retype the line: a shell does not split words there"))
                }
                _ if let Some(kind) = swallowed => Some(
                    Fault::new(format!("the \\ at the line's end would make the process type {kind:?} a part of it"))
                        .with_hint("remove the \\, or indent the next line"),
                ),
                Ok((kind, command)) => {
                    commands.insert(slug(kind), (kind.to_owned(), command.to_owned())).map(|(earlier, _)| {
                        Fault::new(format!("the process type {kind:?} is already defined, as {earlier:?}"))
                            .with_hint("remove one of them")
                    })
                }
                Err(why) => Some(Fault::new(why).with_hint(HINT)),
            };
            faults.extend(problem.map(|fault| fault.in_file(name).on_line(number)));
        }
        let release = commands.remove("release").map(|(_, command)| command);
        let check = commands.remove("check").map(|(_, command)| command);
        if check.is_some() && !commands.contains_key(super::WEB) && faults.is_empty() {
            let hint = "add a web process; if this is meant as a process type, give it another name";
            faults.push(Fault::new("check: tests the web process, and there is none").with_hint(hint).in_file(name));
        }
        if commands.is_empty() && faults.is_empty() {
            faults.push(Fault::new("there is no process type").with_hint(HINT).in_file(name));
        }
        Faults::check(faults)?;
        // Only `web` gets traffic, so its spelling is normalized.
        let named =
            |(slug, (kind, command)): (String, _)| (if slug == super::WEB { slug } else { kind }, Some(command));
        Ok(Self { processes: commands.into_iter().map(named).collect(), release, check })
    }
}

/// Errors never quote the line, which may contain a password.
fn parse_line(line: &str) -> Result<(&str, &str), String> {
    let (kind, command) = line.split_once(':').ok_or("the line has no \":\"")?;
    let (kind, command) = (kind.trim_end(), command.trim());
    if !kind.is_ascii() || crate::name::dns_label("", &slug(kind), 63).is_err() {
        Err("a process type's name has letters and digits, with \"-\" or \"_\" between them".to_owned())
    } else if command.is_empty() || command.starts_with('#') {
        Err(format!("the process type {kind:?} has no command"))
    } else {
        Ok((kind, command))
    }
}

#[cfg(test)]
mod tests {
    use super::Procfile;

    #[test]
    fn a_line_goes_on_as_in_a_shell_and_swallows_no_process_type() {
        let read = |text: &str| Procfile::read("f", text.as_bytes()).map_err(|faults| faults.to_string());
        assert_eq!(read("web: a --port=80\\\n80 'b \\\n c'"), read("web: a --port=8080 'b  c'"));
        assert!(read("web: a \\\nworker: b").unwrap_err().contains("process type \"worker\""));
    }

    #[test]
    fn a_false_space_in_a_command_is_refused_by_name() {
        let read = |text: &str| Procfile::read("f", text.as_bytes()).map_err(|faults| faults.to_string());
        for (space, name) in
            [('\u{a0}', "non-breaking space"), ('\u{3000}', "Unicode space"), ('\u{200b}', "invisible")]
        {
            assert!(read(&format!("web: httpd{space}-f")).unwrap_err().contains(name));
            assert_eq!(read(&format!("# a{space}b\n{space}\n{space}web: httpd -f{space}")), read("web: httpd -f"));
        }
    }
}
