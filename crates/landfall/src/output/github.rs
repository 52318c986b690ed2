//! GitHub Actions: a cause as an annotation, and a verdict in the step's summary.

use std::io::Write;
use std::sync::LazyLock;

use landfall_engine::{Cause, Outcome, Outlook, Verdict};

use super::palette::Palette;
use super::text::inert;
use super::{cause, complain, streams, verdict};

/// GitHub shows no more for one step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub drops a summary of more than 1 MiB.
const LONGEST_SUMMARY: usize = 200 << 10;

pub(super) static IS_RUNNING_US: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true"));

/// The runner takes `##[` anywhere in a line for a command, and `::` at its start. It passes over what cannot be seen,
/// and a byte order mark would change how it reads the rest.
///
/// `bytes` may come to stand at the start of a line, or after a `#` that `follows_a_hash` tells of.
pub(super) fn without_commands(bytes: &[u8], follows_a_hash: bool) -> Vec<u8> {
    let (mut out, mut starts_a_line, mut follows_a_hash) = (Vec::with_capacity(bytes.len()), true, follows_a_hash);
    if matches!(bytes.first(), Some(0 | 0xFE | 0xFF)) {
        out.push(b'\\');
    }
    for &byte in bytes {
        if byte == b':' && starts_a_line || byte == b'[' && follows_a_hash {
            out.push(b'\\');
        }
        out.push(byte);
        match byte {
            b'\n' | b'\r' => (starts_a_line, follows_a_hash) = (true, false),
            b' ' => follows_a_hash = false,
            _ if byte.is_ascii_graphic() => (starts_a_line, follows_a_hash) = (false, byte == b'#'),
            _ => {}
        }
    }
    out
}

/// Whether standard output is still that of the step's shell. Only Linux can tell.
///
/// That shell is the oldest ancestor that has this step's `GITHUB_OUTPUT`, on a machine and in a container alike.
pub(super) fn reads_our_stdout() -> Option<bool> {
    let variable = format!("GITHUB_OUTPUT={}", std::env::var("GITHUB_OUTPUT").ok()?);
    let parent_of = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned();
        let environment = std::fs::read(format!("/proc/{parent}/environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes()).then_some(parent)
    };
    let shell = std::iter::successors(parent_of(&"self".to_owned()), parent_of).last()?;
    // A shell that waits for a command may have that command's redirection itself, but the runner reads no file.
    let [ours, theirs] = ["self", &shell].map(|process| std::fs::read_link(format!("/proc/{process}/fd/1")).ok());
    Some(ours == theirs && ours?.to_str()?.starts_with("pipe:"))
}

/// Annotations go to standard error, so that a result stays fit for a pipe.
pub(super) fn tell(verdict: &Verdict) {
    streams::command_the_runner(&annotations(verdict).into_iter().take(MOST_ANNOTATIONS).collect::<String>());
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(summary(verdict).as_bytes())) {
            complain(&format!("cannot write the step's summary: {error}"));
        }
    }
}

fn annotations(verdict: &Verdict) -> Vec<String> {
    if verdict.outcome == Outcome::Succeeded {
        return Vec::new();
    }
    let of_a_fault = |fault: &landfall_engine::Fault| {
        let place = [("file", fault.file.clone()), ("line", fault.line.map(|line| line.to_string()))];
        let hint = fault.hint.as_ref().map(|hint| cause::hint_line(hint, Palette::PLAIN));
        command("error", &place, [inert(&fault.to_string())].into_iter().chain(hint))
    };
    let of_a_cause = |cause: &Cause| {
        let level =
            if cause.patience == Outlook::Spent || verdict.outcome != Outcome::Failed { "error" } else { "warning" };
        let title = [("title", Some(format!("{}: {}", cause.object, cause.code)))];
        command(level, &title, [cause::headline(cause)].into_iter().chain(cause::evidence(cause, Palette::PLAIN)))
    };
    if !verdict.faults.is_empty() {
        verdict.faults.iter().map(of_a_fault).collect()
    } else if !verdict.causes.is_empty() {
        verdict.causes.iter().map(of_a_cause).collect()
    } else {
        let words = verdict.message.clone().unwrap_or_else(|| verdict.outcome.to_string());
        vec![command("error", &[("title", Some("Landfall".to_owned()))], [inert(&words)].into_iter())]
    }
}

fn command(level: &str, properties: &[(&str, Option<String>)], lines: impl Iterator<Item = String>) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\n', "%0A");
    let property = |(key, value): &(&str, Option<String>)| {
        Some(format!("{key}={}", data(&inert(value.as_deref()?)).replace(':', "%3A").replace(',', "%2C")))
    };
    let properties: Vec<String> = properties.iter().filter_map(property).collect();
    format!("::{level} {}::{}\n", properties.join(","), data(&lines.collect::<Vec<_>>().join("\n")))
}

/// No line of an indented block can end it, so nothing in it is read as Markdown.
fn summary(verdict: &Verdict) -> String {
    let text = verdict::render(verdict, Palette::PLAIN);
    let block: String =
        text[..text.floor_char_boundary(LONGEST_SUMMARY)].lines().map(|line| format!("    {line}\n")).collect();
    format!("### Landfall: {}\n\n{block}\n", verdict.outcome)
}

#[cfg(test)]
mod tests {
    use super::without_commands;

    #[test]
    fn each_way_to_start_a_command_gets_a_backslash_and_nothing_else_does() {
        let escaped = |text: &str, follows_a_hash| String::from_utf8(without_commands(text.as_bytes(), follows_a_hash));
        for (text, wanted) in [
            ("::a::\n \u{200b}::b::\r::c::", "\\::a::\n \u{200b}\\::b::\r\\::c::"),
            ("a ##[b] ##\u{200b}\0[c]", "a ##\\[b] ##\u{200b}\0\\[c]"),
            ("[INFO] a::b # [c]\n#\n[d]", "[INFO] a::b # [c]\n#\n[d]"),
        ] {
            assert_eq!(escaped(text, false).unwrap(), wanted);
        }
        assert_eq!(escaped("[error]", true).unwrap(), "\\[error]");
        assert_eq!(without_commands(b"\xff\xfe", false), b"\\\xff\xfe");
    }
}
