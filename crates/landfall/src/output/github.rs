//! GitHub Actions: causes as annotations, and the verdict in the step summary.

use std::io::Write;
use std::sync::LazyLock;

use landfall_engine::{Cause, Outcome, Outlook, Verdict};

use super::palette::Palette;
use super::text::sanitize;
use super::{cause, print_error, streams, verdict};

/// GitHub shows no more for one step.
const MAX_ANNOTATIONS: usize = 10;
/// GitHub drops a summary of more than 1 MiB.
const MAX_SUMMARY_BYTES: usize = 200 << 10;

pub(super) static IN_ACTIONS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true"));

/// The runner reads `##[` anywhere in a line, and `::` at its start, as a workflow command. It skips invisible
/// characters, and a byte order mark would change how it decodes the rest.
///
/// `bytes` is assumed to start a line. `follows_a_hash` says that the previous write ended in `#`.
pub(super) fn escape_commands(bytes: &[u8], follows_a_hash: bool) -> Vec<u8> {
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
pub(super) fn runner_reads_stdout() -> Option<bool> {
    let variable = format!("GITHUB_OUTPUT={}", std::env::var("GITHUB_OUTPUT").ok()?);
    let parent_of = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned();
        let environment = std::fs::read(format!("/proc/{parent}/environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes()).then_some(parent)
    };
    let shell = std::iter::successors(parent_of(&"self".to_owned()), parent_of).last()?;
    // A shell that waits for a command may have that command's redirection itself, so also require a pipe.
    let [ours, theirs] = ["self", &shell].map(|process| std::fs::read_link(format!("/proc/{process}/fd/1")).ok());
    Some(ours == theirs && ours?.to_str()?.starts_with("pipe:"))
}

/// Annotations go to standard error, so that standard output can be piped.
pub(super) fn report(verdict: &Verdict) {
    streams::send_workflow_commands(&annotations(verdict).into_iter().take(MAX_ANNOTATIONS).collect::<String>());
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(summary(verdict).as_bytes())) {
            print_error(&format!("cannot write the step's summary: {error}"));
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
        command("error", &place, [sanitize(&fault.to_string())].into_iter().chain(hint))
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
        vec![command("error", &[("title", Some("Landfall".to_owned()))], [sanitize(&words)].into_iter())]
    }
}

fn command(level: &str, properties: &[(&str, Option<String>)], lines: impl Iterator<Item = String>) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\n', "%0A");
    let property = |(key, value): &(&str, Option<String>)| {
        Some(format!("{key}={}", data(&sanitize(value.as_deref()?)).replace(':', "%3A").replace(',', "%2C")))
    };
    let properties: Vec<String> = properties.iter().filter_map(property).collect();
    format!("::{level} {}::{}\n", properties.join(","), data(&lines.collect::<Vec<_>>().join("\n")))
}

/// Uses an indented code block: unlike a fenced one, its contents cannot close it and inject Markdown.
fn summary(verdict: &Verdict) -> String {
    let text = verdict::render(verdict, Palette::PLAIN);
    let block: String =
        text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)].lines().map(|line| format!("    {line}\n")).collect();
    format!("### Landfall: {}\n\n{block}\n", verdict.outcome)
}

#[cfg(test)]
mod tests {
    use super::escape_commands;

    #[test]
    fn each_way_to_start_a_command_gets_a_backslash_and_nothing_else_does() {
        let escaped = |text: &str, follows_a_hash| String::from_utf8(escape_commands(text.as_bytes(), follows_a_hash));
        for (text, wanted) in [
            ("::a::\n \u{200b}::b::\r::c::", "\\::a::\n \u{200b}\\::b::\r\\::c::"),
            ("a ##[b] ##\u{200b}\0[c]", "a ##\\[b] ##\u{200b}\0\\[c]"),
            ("[INFO] a::b # [c]\n#\n[d]", "[INFO] a::b # [c]\n#\n[d]"),
        ] {
            assert_eq!(escaped(text, false).unwrap(), wanted);
        }
        assert_eq!(escaped("[error]", true).unwrap(), "\\[error]");
        assert_eq!(escape_commands(b"\xff\xfe", false), b"\\\xff\xfe");
    }
}
