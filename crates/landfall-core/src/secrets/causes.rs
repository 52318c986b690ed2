//! Secrets' values in causes.

use super::Redactor;
use crate::status::{Cause, CauseCode};

/// Masks a cause. Its first line is Landfall's own, and the rest may be a program's output.
pub fn redact_cause(cause: &mut Cause, redactor: &Redactor) {
    let mut words = cause.message.split_off(cause.message.find('\n').unwrap_or(cause.message.len()));
    redactor.redact(&mut cause.message);
    cause.log.iter_mut().chain([&mut words]).for_each(|text| redactor.redact_output(text));
    cause.message += &words;
}

/// Takes all that a program may have written out of a cause that cannot be masked, and says `why` in its place.
pub fn withhold_output(cause: &mut Cause, why: &str) {
    use CauseCode::*;
    let (headline, words) = cause.message.split_once('\n').unwrap_or((&cause.message, ""));
    let headline = match cause.code {
        // No container has run, so the words are the cluster's.
        Rejected | InvalidImage | ImageNotFound | ImageDenied | RegistryUnavailable | MissingConfig | PodRejected
        | Unschedulable | VolumeUnavailable | SandboxFailed | NodeUnavailable
            if cause.log.is_empty() =>
        {
            return;
        }
        // An operator's message, or an exception from the log, stands in the first line.
        ResourceFailed | ResourceDegraded => "its controller reports an error",
        _ if words.is_empty() && cause.log.is_empty() => return,
        _ => headline,
    };
    (cause.message, cause.log) = (format!("{headline}\n{why}"), Vec::new());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{Object, ObjectRef};

    fn cause(code: CauseCode, message: &str, log: &[&str]) -> Cause {
        let log = log.iter().map(|line| (*line).to_owned()).collect();
        Cause { log, ..Cause::new(code, ObjectRef::new("batch/v1", "Job", None, "a"), message.to_owned(), None) }
    }

    #[test]
    fn a_short_value_is_masked_in_the_programs_words_and_not_in_landfalls() {
        let mut redactor = Redactor::default();
        redactor.learn([&Object(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"PIN": "137"}}))]);
        let mut failed = cause(CauseCode::JobFailed, "exit code 137\nbad 137", &["got 137"]);
        redact_cause(&mut failed, &redactor);
        assert_eq!(failed, cause(CauseCode::JobFailed, "exit code 137\nbad ***", &["got ***"]));
    }

    #[test]
    fn what_a_program_wrote_is_withheld_and_what_the_scheduler_wrote_is_not() {
        for (code, log, message) in [
            (CauseCode::JobFailed, &["line"][..], "first\nwhy"),
            (CauseCode::NotReady, &[], "first\nwhy"),
            (CauseCode::ResourceFailed, &[], "its controller reports an error\nwhy"),
            (CauseCode::Unschedulable, &[], "first\nsecond"),
        ] {
            let mut withheld = cause(code, "first\nsecond", log);
            withhold_output(&mut withheld, "why");
            assert_eq!(withheld, cause(code, message, &[]));
        }
    }
}
