//! Pulling a container's image.

use super::container::Container;
use crate::judge::event::Event;
use crate::judge::{Finding, Write};
use crate::status::CauseCode;

const UNREACHABLE: [&str; 10] = [
    "dial tcp",
    "i/o timeout",
    "no such host",
    "connection refused",
    "connection reset",
    "deadline exceeded",
    "too many requests",
    "toomanyrequests",
    "x509:",
    "qps exceeded",
];
const DENIED: [&str; 8] = [
    "unauthorized",
    "not authorized",
    "forbidden",
    "denied",
    "authorization failed",
    "no basic auth",
    "authentication required",
    "getting credentials",
];
const NOT_FOUND: [&str; 9] = [
    "not found",
    "notfound",
    "manifest unknown",
    "name unknown",
    "name invalid",
    "was deleted or has expired",
    "no match for platform",
    "no matching manifest",
    "no image found in",
];

/// `write` is what the operation did to the pod's workload.
pub(super) fn examine(container: Container<'_>, events: &[Event<'_>], write: Option<&Write>) -> Option<Finding> {
    let image = container.spec.key("image").text();
    let (reason, message) = container.waiting();
    // A bare pod's status describes its old image until the node has tried the new one.
    let old = container.before(write).filter(|old| old.spec.key("image").text() != image);
    if old.is_some_and(|old| {
        old.waiting() == (reason, message) || message.contains(&format!("{}\"", old.spec.key("image").text()))
    }) {
        return None;
    }
    let attempt = events.iter().rfind(|event| {
        event.concerns(container.name()) && event.message().starts_with(&format!("Failed to pull image {image:?}"))
    });
    let detail = match message.split_once("ErrImagePull: ") {
        Some((_, error)) => error,
        // Before Kubernetes 1.32, the backoff's message does not say what went wrong.
        None if reason == "ImagePullBackOff" => attempt.map_or(message, |event| event.message()),
        None => message,
    };
    let code = match reason {
        "InvalidImageName" => CauseCode::InvalidImage,
        "ErrImageNeverPull" => CauseCode::ImageNotFound,
        "SignatureValidationFailed" => CauseCode::ImageDenied,
        "RegistryUnavailable" | "ImageInspectError" => CauseCode::RegistryUnavailable,
        "ErrImagePull" | "ImagePullBackOff" => classify(detail, image),
        _ => return None,
    };
    let (problem, hint) = match code {
        CauseCode::InvalidImage => {
            ("is not a valid reference", "write it as registry/name:tag, with the name in lower case")
        }
        CauseCode::ImageNotFound if reason == "ErrImageNeverPull" => {
            ("was not found on the node", "load the image onto the node, or change imagePullPolicy from Never")
        }
        CauseCode::ImageNotFound => {
            ("was not found", "check the name and the tag, and that it was pushed for the node's platform")
        }
        CauseCode::ImageDenied => (
            "is refused by its registry",
            "check imagePullSecrets; some registries also answer this way for a name that does not exist",
        ),
        _ => ("cannot be pulled", "check the registry's address, that the node can reach it, and its rate limits"),
    };
    // The kubelet and the runtime each wrap the registry's answer, and each repeats the image's name.
    let detail = detail
        .split_once("failed to resolve reference ")
        .and_then(|(_, rest)| rest.split_once(": "))
        .map_or(detail, |(_, answer)| answer);
    let finding = Finding::new(code, format!("image {image:?} {problem}")).detail(detail).hint(hint).topic("image");
    // The image may have been pushed since the last pull. Without events, only `ImagePullBackOff` shows that the pull
    // was some time ago.
    let last_attempt =
        attempt.and_then(|event| event.time()).or(container.pod.created().filter(|_| reason == "ImagePullBackOff"));
    let last_attempt = last_attempt.filter(|_| write.is_some() || code != CauseCode::ImageNotFound);
    Some(Finding { last_attempt, ..finding })
}

fn classify(detail: &str, image: &str) -> CauseCode {
    // CRI-O tries an image that it cannot pull once more as an artifact.
    let detail = detail.split_once("; artifact err: ").map_or(detail, |(detail, _)| detail);
    let says = |detail: &str, phrases: &[&str]| {
        // The image's own name may hold any of the words, and so may the addresses made from it.
        let is_a_name = |word: &&str| word.contains('/') && *word != "i/o" || !image.is_empty() && word.contains(image);
        let detail =
            detail.split_whitespace().filter(|word| !is_a_name(word)).collect::<Vec<_>>().join(" ").to_lowercase();
        phrases.iter().any(|phrase| detail.contains(phrase))
    };
    let is_missing = |detail: &str| says(detail, &NOT_FOUND) && !says(detail, &DENIED);
    // The kubelet tries each pull secret and joins the errors. "Not found" from any of them means that it was
    // authorised. A mirror that lacks the image says nothing about the registry behind it.
    let has_mirrors = says(detail, &["mirrors also failed"]);
    if says(detail, &UNREACHABLE) || says(detail, &["content digest"]) {
        CauseCode::RegistryUnavailable
    } else if is_missing(detail) || !has_mirrors && detail.split(", ").any(is_missing) {
        CauseCode::ImageNotFound
    } else if says(detail, &DENIED) {
        CauseCode::ImageDenied
    } else {
        CauseCode::RegistryUnavailable
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_error_is_classified_by_its_words_and_not_by_the_image_name() {
        for (image, detail, code) in [
            ("r.io/a:1", r#"failed to resolve reference "r.io/a:1": r.io/a:1: not found"#, CauseCode::ImageNotFound),
            ("r.io/denied:1", "r.io/denied:1: not found", CauseCode::ImageNotFound),
            ("forbidden", r#"Failed to pull image "forbidden": manifest unknown"#, CauseCode::ImageNotFound),
            ("a", "no match for platform in manifest: not found", CauseCode::ImageNotFound),
            (
                "r.io/notfound",
                "HEAD https://r.io/v2/notfound/manifests/1: 502 Bad Gateway",
                CauseCode::RegistryUnavailable,
            ),
            (
                "x:1",
                "pull access denied, repository does not exist or may require authorization",
                CauseCode::ImageDenied,
            ),
            ("x:1", "failed to authorize: unexpected status: 401 Unauthorized", CauseCode::ImageDenied),
            ("x:1", "failed to authorize: dial tcp 192.0.2.1:443: i/o timeout", CauseCode::RegistryUnavailable),
            ("x:1", "429 Too Many Requests - denied: rate limit", CauseCode::RegistryUnavailable),
            ("x:1", "failed to extract layer: content digest sha256:ab: not found", CauseCode::RegistryUnavailable),
            ("x:1", r#"Back-off pulling image "x:1""#, CauseCode::RegistryUnavailable),
        ] {
            assert_eq!(classify(detail, image), code, "{detail}");
        }
    }

    #[test]
    fn the_errors_of_several_logins_and_of_each_registry_and_runtime_are_classified() {
        let resolving = r#"failed to pull and unpack image "r.io/a:1": failed to resolve reference "r.io/a:1": "#;
        let anonymous = format!("{resolving}failed to authorize: failed to fetch anonymous token: 401 Unauthorized");
        let missing = [
            &format!("[rpc error: code = NotFound desc = {resolving}r.io/a:1: not found, {anonymous}]"),
            &format!("[{anonymous}, {resolving}r.io/a:1: not found]"),
            r#"choosing image instance: no image found in image index for architecture "arm64", variant "v8", OS "linux""#,
            "choosing image instance: no image found in manifest list for architecture amd64, variant \"\", OS linux",
            "reading manifest 1 in r.io/a: unknown: Tag 1 was deleted or has expired. To pull, revive via time machine",
            "reading manifest 1 in r.io/a: name unknown: The repository with name 'a' does not exist in the registry",
            "reading manifest 1 in r.io/a: manifest unknown: Requested image not found",
            "pull image err: reading manifest 1 in r.io/a: manifest unknown; artifact err: get manifest: unauthorized",
        ];
        let denied = [
            &format!("[{anonymous}, {anonymous}]"),
            "pull access denied, repository does not exist or may require authorization: no basic auth credentials",
            "denied: User: arn:aws:sts::1:assumed-role/n is not authorized to perform: ecr:BatchGetImage",
            r#"denied: Permission "artifactregistry.repositories.downloadArtifacts" denied on resource "p/r" (or it may not exist)"#,
            "failed to fetch anonymous token: unexpected status from GET request to https://r.io/token: 403 Forbidden",
            "reading manifest 1 in r.io/a: unauthorized: access to the requested resource is not authorized",
            "unauthorized: project a not found: project a not found",
            "(Mirrors also failed: [m.io/a:1: manifest unknown, or so]): r.io/a:1: unauthorized",
        ];
        for (errors, code) in [(missing, CauseCode::ImageNotFound), (denied, CauseCode::ImageDenied)] {
            errors.into_iter().for_each(|detail| assert_eq!(classify(detail, "r.io/a:1"), code, "{detail}"));
        }
    }
}
