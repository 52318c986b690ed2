//! Masking Secret values in causes.

use super::SecretValues;
use crate::status::{Cause, CauseCode};

/// The message's first line is Landfall's own text. The rest may be program output, where short values are masked too.
pub fn mask_cause(cause: &mut Cause, secret_values: &SecretValues) {
    let mut details = cause.message.split_off(cause.message.find('\n').unwrap_or(cause.message.len()));
    secret_values.mask(&mut cause.message);
    cause.log.iter_mut().chain([&mut details]).for_each(|text| secret_values.mask_output(text));
    cause.message += &details;
}

/// For a cause that cannot be masked: replaces anything that a program may have written with `why`.
pub fn withhold_output(cause: &mut Cause, why: &str) {
    use CauseCode::*;
    let (headline, details) = cause.message.split_once('\n').unwrap_or((&cause.message, ""));
    let headline = match cause.code {
        // No container has run, so the text comes from Kubernetes.
        Rejected | InvalidImage | ImageNotFound | ImageDenied | RegistryUnavailable | MissingConfig | PodRejected
        | Unschedulable | VolumeUnavailable | SandboxFailed | NodeUnavailable
            if cause.log.is_empty() =>
        {
            return;
        }
        // The first line contains the operator's message, or an exception from the log.
        ResourceFailed | ResourceDegraded => "its controller reports an error",
        _ if details.is_empty() && cause.log.is_empty() => return,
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
        let mut secret_values = SecretValues::default();
        secret_values
            .learn([&Object::new(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"PIN": "137"}}))]);
        let mut failed = cause(CauseCode::JobFailed, "exit code 137\nbad 137", &["got 137"]);
        mask_cause(&mut failed, &secret_values);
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
