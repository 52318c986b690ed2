//! Classifies the API server's error responses, and turns them into faults.

use std::fmt;

use serde_json::Value;

use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::object::Object;
use crate::secrets::{self, MASK};

/// Server-side apply reports a schema violation with this prefix, and with HTTP status 500.
const SCHEMA_ERROR_PREFIX: &str = "failed to create typed patch object";

/// An error response from the API server.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: u16,
    pub warnings: Vec<String>,
    status: Value,
}

/// A server-side apply conflict with another field manager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub manager: String,
    pub field: String,
}

impl Refusal {
    /// `body` is a `Status` if it comes from the API server, but can be anything if it comes from a proxy.
    pub fn new(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Value>(body).ok().filter(|status| status["message"].is_string());
        let status = status.unwrap_or_else(|| {
            let text: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            serde_json::json!({"message": format!("HTTP {code} {text}").trim_end()})
        });
        Self { code, warnings: Vec::new(), status }
    }

    pub fn message(&self) -> &str {
        Field(&self.status).key("message").text()
    }

    /// A `Status`, as the API server would send it.
    pub fn to_status(&self) -> Value {
        let reason = Field(&self.status).key("reason").0;
        serde_json::json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": self.code,
            "reason": reason, "message": self.message()})
    }

    /// Whether the API server itself says that there is no such object. A proxy's 404 names none.
    pub fn is_not_found(&self, name: &str) -> bool {
        self.code == 404 && Field(&self.status).at("details.name").text() == name
    }

    pub fn is_already_exists(&self) -> bool {
        Field(&self.status).key("reason").text() == "AlreadyExists"
    }

    /// Whether the error may clear up by itself, so that an operation without its own timeout keeps retrying.
    pub fn may_clear_up(&self) -> bool {
        self.is_webhook_down() || self.is_over_quota()
    }

    /// Whether a ResourceQuota is used up, or its usage is not computed yet.
    fn is_over_quota(&self) -> bool {
        self.code == 403
            && ["exceeded quota", "status unknown for quota"].iter().any(|phrase| self.message().contains(phrase))
    }

    /// Whether a prompt retry is likely to succeed.
    pub fn is_transient(&self) -> bool {
        let permanent_errors =
            ["failed to create typed", "failed to create manager", "request is too large", "error decoding"];
        let is_final = self.is_webhook_down() || permanent_errors.iter().any(|phrase| self.message().contains(phrase));
        matches!(self.code, 408 | 429)
            || matches!(self.code, 500 | 502..=504) && !is_final && !self.message().contains("denied the request")
    }

    /// Whether an admission or conversion webhook could not be reached.
    pub fn is_webhook_down(&self) -> bool {
        self.message().contains("failed calling webhook") || self.message().contains("conversion webhook")
    }

    /// Whether the object violates its schema. Such a response lists only some of the unknown fields.
    pub fn is_schema_error(&self) -> bool {
        self.message().starts_with(SCHEMA_ERROR_PREFIX)
    }

    /// Whether the object itself is invalid, as opposed to denied by a policy or webhook.
    pub fn is_invalid_object(&self) -> bool {
        self.is_schema_error()
            || self.code == 422 && !self.message().contains("ValidatingAdmissionPolicy")
            || self.code == 400 && !self.message().contains("admission webhook")
    }

    pub fn is_forbidden_by_rbac(&self) -> bool {
        self.code == 403 && self.message().contains(" cannot ")
    }

    /// The namespace, if the error is that it does not exist.
    pub fn missing_namespace(&self) -> Option<&str> {
        let details = Field(&self.status).key("details");
        (self.code == 404 && details.key("kind").text() == "namespaces").then(|| details.key("name").text())
    }

    /// Whether applying `other` first may fix the error, which a dry run cannot show.
    pub fn may_be_fixed_by(&self, other: &Object) -> bool {
        let (name, says) = (other.name(), |phrase: &str| self.message().contains(phrase));
        match other.kind() {
            "ServiceAccount" => says(&format!("serviceaccount {name:?} not found")),
            "Role" | "ClusterRole" => self.code == 404 && says(&format!("{name:?} not found")),
            "RuntimeClass" => says(&format!("RuntimeClass {name:?} not found")),
            "PriorityClass" => says(&format!("no PriorityClass with name {name} ")),
            "ResourceQuota" => says(&format!("quota: {name}")),
            "LimitRange" => self.code == 403 && (says(" usage per ") || says("must specify")),
            "Namespace" => says("violates PodSecurity"),
            "StorageClass" => says("only dynamically provisioned pvc can be resized"),
            _ => {
                let mut webhooks = other.at("webhooks").items();
                self.is_webhook_down() && webhooks.any(|webhook| says(&format!("{:?}", webhook.key("name").text())))
            }
        }
    }

    /// A new namespace gets its default ServiceAccount only after a moment.
    pub fn lacks_default_service_account(&self) -> bool {
        self.message().contains("serviceaccount \"default\" not found")
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        self.causes().filter_map(Conflict::read).collect()
    }

    #[must_use]
    pub fn without_conflicts(mut self, is_overridden: impl Fn(&Conflict) -> bool) -> Self {
        if let Some(Value::Array(causes)) = self.status.pointer_mut("/details/causes") {
            causes.retain(|cause| !Conflict::read(Field(cause)).is_some_and(|conflict| is_overridden(&conflict)));
        }
        self
    }

    /// One fault for each field of `manifest` that the response names, or else one for the whole object.
    pub fn faults(&self, manifest: &Manifest) -> Vec<Fault> {
        let conflicts = self.conflicts();
        let mut faults: Vec<Fault> = if self.is_schema_error() {
            let errors = self.message().split_once("): ").map_or("", |(_, errors)| errors);
            let errors = errors.trim_start_matches("errors:").lines().map(str::trim).filter(|line| !line.is_empty());
            errors.map(|error| schema_fault(manifest, error)).collect()
        } else if !conflicts.is_empty() {
            conflicts.iter().map(|conflict| conflict.fault(manifest)).collect()
        } else {
            let causes = self.causes().filter(|cause| cause.key("message").exists() && self.code == 422);
            causes.map(|cause| field_fault(manifest, cause.key("field").text(), cause.key("message").text())).collect()
        };
        if faults.is_empty() {
            faults.push(self.object_fault(manifest));
        }
        if secrets::is_secret(&manifest.object) {
            faults.iter_mut().for_each(|fault| mask_secret_values(&mut fault.message, manifest));
        }
        faults
    }

    /// Converts an unknown-field warning from a request with `fieldValidation=Warn`.
    pub fn warning_fault(manifest: &Manifest, warning: &str) -> Option<Fault> {
        let path = warning.strip_prefix("unknown field \"")?.strip_suffix('"')?;
        Some(unknown_field(manifest, path))
    }

    fn object_fault(&self, manifest: &Manifest) -> Fault {
        let message = self.message();
        if let Some(namespace) = self.missing_namespace() {
            let fault = manifest.fault("metadata.namespace", format!("the namespace {namespace:?} does not exist"));
            fault.with_hint("create it, or pass --create-namespace to apply")
        } else if self.is_forbidden_by_rbac() {
            manifest.fault("", message).with_hint("ask for that permission, or use another --context")
        } else if self.is_webhook_down() {
            manifest.fault("", message).with_hint("fix the webhook's Service, or remove its configuration")
        } else {
            let field = message
                .split_once("into Go struct field ")
                .and_then(|(_, rest)| rest.split(' ').next()?.split_once('.'));
            manifest.fault(field.map_or("", |(_, path)| path), message)
        }
    }

    fn causes(&self) -> impl Iterator<Item = Field<'_>> {
        Field(&self.status).at("details.causes").items()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl Conflict {
    fn read(cause: Field<'_>) -> Option<Self> {
        (cause.key("reason").text() == "FieldManagerConflict").then(|| Self {
            manager: cause.key("message").text().split('"').nth(1).unwrap_or("another manager").to_owned(),
            field: cause.key("field").text().to_owned(),
        })
    }

    fn fault(&self, manifest: &Manifest) -> Fault {
        let fault = manifest.fault(
            &self.field,
            format!("conflict: the manager {:?} has set this field to something else", self.manager),
        );
        fault.with_hint("leave the field out of the file, or take it over with --force-conflicts")
    }
}

pub fn is_unknown_field(fault: &Fault) -> bool {
    fault.is_unknown_field
}

pub(super) fn unknown_field(manifest: &Manifest, path: &str) -> Fault {
    let explain = format!("kubectl explain {}", crate::wording::shell_word(&manifest.object.kind().to_lowercase()));
    Fault { is_unknown_field: true, ..manifest.fault(path, "unknown field") }
        .with_hint(format!("check its spelling and indentation; {explain} lists the fields"))
}

fn schema_fault(manifest: &Manifest, error: &str) -> Fault {
    let (path, problem) = error.split_once(": ").filter(|_| error.starts_with('.')).unwrap_or(("", error));
    if problem == "field not declared in schema" {
        return unknown_field(manifest, path);
    }
    // The text after "got" is Go's dump of the value.
    match problem.split_once(", got ").map_or(problem, |(expected, _)| expected) {
        "expected string" => manifest.fault(path, "must be text").with_hint("put the value in quotes"),
        "expected numeric (int or float)" => {
            manifest.fault(path, "must be a number").with_hint("write it without quotes")
        }
        "expected boolean" => manifest.fault(path, "must be true or false").with_hint("write it without quotes"),
        "expected list" => manifest.fault(path, "must be a list"),
        "expected map" => manifest.fault(path, "must be a map"),
        problem if problem.starts_with("duplicate entries") => {
            manifest.fault(path, problem).with_hint("remove or rename one of them")
        }
        problem => manifest.fault(path, problem),
    }
}

fn field_fault(manifest: &Manifest, field: &str, message: &str) -> Fault {
    let field = if field == "<nil>" { "" } else { field };
    // The API server prints the whole invalid struct before the actual problem.
    let is_dump = |value: &str| value.len() > 120 || value.starts_with('[') || value.contains('{');
    let problem =
        message.strip_prefix("Invalid value: ").and_then(|rest| rest.rsplit_once("}: ").or(rest.rsplit_once("]: ")));
    let message = problem.filter(|(value, _)| is_dump(value)).map_or(message, |(_, problem)| problem);
    let fault = manifest.fault(field, message);
    if is_immutable_field_error(message) {
        return fault.with_hint("keep the current value, or pass --replace to delete and recreate the object");
    }
    fault
}

/// Whether the message says that a field of an existing object cannot be changed.
pub fn is_immutable_field_error(message: &str) -> bool {
    let phrases = [
        "immutable",
        "may not change",
        "may not be changed",
        "cannot change",
        "cannot be changed",
        "updates to ",
        "cannot be updated",
        "may not be updated",
        "can not be less than",
    ];
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// Whether the message says that another Service has the node port or cluster IP.
pub fn is_already_allocated(message: &str) -> bool {
    message.contains("already allocated")
}

/// Masks a Secret's values, however short, wherever they are whole words.
fn mask_secret_values(message: &mut String, secret: &Manifest) {
    let mut secret_values = secrets::SecretValues::default();
    secret_values.learn([&secret.object]);
    secret_values.mask(message);
    let encoded = secret.object.at("data").entries().map(|(_, value)| value.text().to_owned());
    let values = encoded
        .flat_map(|text| [String::from_utf8_lossy(&secrets::decode(&text).unwrap_or_default()).into_owned(), text]);
    for value in values.filter(|value| !value.is_empty()) {
        let is_whole_word = |(start, _): &(usize, &str)| {
            let (before, after) =
                (message[..*start].chars().next_back(), message[start + value.len()..].chars().next());
            !before.is_some_and(char::is_alphanumeric) && !after.is_some_and(char::is_alphanumeric)
        };
        let starts: Vec<usize> = message.match_indices(&value).filter(is_whole_word).map(|(start, _)| start).collect();
        for start in starts.into_iter().rev() {
            message.replace_range(start..start + value.len(), MASK);
        }
    }
    // A JSON parse error quotes the character where it stopped.
    if let Some((start, _)) = message.split_once("invalid character") {
        *message = format!("{start}it is not valid JSON");
    }
}
