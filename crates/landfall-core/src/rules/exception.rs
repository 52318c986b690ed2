//! Finds the root exception in a Java stack trace or a Python traceback.

const CAUSED_BY: &str = "Caused by: ";
const TRACEBACK: &str = "Traceback (most recent call last)";
const UNCAUGHT: &str = "Exception in thread ";
const UNCAUGHT_IN_MAIN: &str = "Exception in thread \"main\"";

/// The root cause of the trace that ended the program, or else of the last trace, or else the first exception named.
pub fn root_exception<'a>(lines: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Each trace's root cause so far, and whether that trace was uncaught.
    let mut traces: Vec<(&str, bool)> = Vec::new();
    let (mut first_named, mut head, mut is_in_traceback, mut has_frames) = (None, None, false, false);
    let mut has_main_ended = false;
    for line in lines.into_iter().map(str::trim_end).filter(|line| !line.is_empty()) {
        let is_indented = line.starts_with([' ', '\t']);
        if is_indented && !is_in_traceback && line.trim_start().starts_with("at ") {
            // Py4J prints the Java trace right below Python's last line, and the Java one is more useful.
            traces.extend(
                head.take().map(|(text, is_fatal)| {
                    (text, is_fatal || !has_frames && traces.last().is_some_and(|last| last.1))
                }),
            );
            has_frames = true;
        } else if line.contains(TRACEBACK) {
            is_in_traceback = true;
        } else if is_indented {
        } else if std::mem::take(&mut is_in_traceback) {
            traces.push((line, true));
            (head, has_frames) = (None, false);
        } else if let Some(cause) = line.strip_prefix(CAUSED_BY) {
            traces.extend(head.take());
            let is_fatal = traces.last().is_some_and(|(_, is_fatal)| *is_fatal);
            traces.push((cause, is_fatal));
        } else if let Some(text) = named_exception(line) {
            first_named = first_named.or(Some(text));
            has_frames |= !line.starts_with(": ");
            // Later exceptions in other threads are side effects of the main thread's failure.
            let is_main_thread = line.contains(UNCAUGHT_IN_MAIN);
            head = Some((text, is_main_thread || line.contains(UNCAUGHT) && !has_main_ended));
            has_main_ended |= is_main_thread;
            traces.extend(head.filter(|(_, is_fatal)| *is_fatal));
        }
    }
    traces.iter().rfind(|(_, is_fatal)| *is_fatal).or(traces.last()).map(|(text, _)| *text).or(first_named)
}

/// The rest of the line from the exception's class name, if it has one.
fn named_exception(line: &str) -> Option<&str> {
    let is_class = |word: &&str| {
        let name = word.trim_end_matches(':');
        let is_throwable =
            ["Exception", "Error", "Throwable"].iter().any(|end| name.ends_with(end) && name.len() > end.len());
        is_throwable && name.contains('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "._$".contains(c))
    };
    Some(&line[line.find(line.split(' ').find(is_class)?)?..])
}
