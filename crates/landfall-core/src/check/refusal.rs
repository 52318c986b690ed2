//! Reading the API's refusals.

use std::fmt;

use serde_json::Value;

use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::object::Object;
use crate::secrets::{self, MASK};

/// How a server-side apply starts its complaint about an object that does not fit its schema. The status is 500.
const SCHEMA_COMPLAINT: &str = "failed to create typed patch object";

/// An answer of the API other than success.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The HTTP status.
    pub code: u16,
    /// The warnings that came with it.
    pub warnings: Vec<String>,
    status: Value,
}

/// A field that someone else has set to something else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The field manager.
    pub manager: String,
    /// The field.
    pub field: String,
}

impl Refusal {
    /// Reads an answer, which is a `Status` if it is the API's own and anything if it is a proxy's.
    pub fn new(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Value>(body).ok().filter(|status| status["message"].is_string());
        let status = status.unwrap_or_else(|| {
            let text: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            serde_json::json!({"message": format!("HTTP {code} {text}").trim_end()})
        });
        Self { code, warnings: Vec::new(), status }
    }

    /// The API's own words.
    pub fn message(&self) -> &str {
        Field(&self.status).key("message").text()
    }

    /// Whether a create failed because the name exists.
    pub fn is_name_taken(&self) -> bool {
        Field(&self.status).key("reason").text() == "AlreadyExists"
    }

    /// Whether time alone may lift it, so that an operation with no timeout of its own keeps trying.
    pub fn may_pass(&self) -> bool {
        self.is_webhook_down() || self.is_over_quota()
    }

    /// Whether a quota is used up, or has yet to be counted.
    fn is_over_quota(&self) -> bool {
        self.code == 403
            && ["exceeded quota", "status unknown for quota"].iter().any(|phrase| self.message().contains(phrase))
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        let is_about_the_object =
            ["failed to create typed", "failed to create manager", "request is too large", "error decoding"];
        let is_final =
            self.is_webhook_down() || is_about_the_object.iter().any(|phrase| self.message().contains(phrase));
        matches!(self.code, 408 | 429)
            || matches!(self.code, 500 | 502..=504) && !is_final && !self.message().contains("denied the request")
    }

    /// Whether an admission or conversion webhook could not be reached.
    pub fn is_webhook_down(&self) -> bool {
        self.message().contains("failed calling webhook") || self.message().contains("conversion webhook")
    }

    /// Whether the object does not fit its kind's schema. Such an answer names only some of the unknown fields.
    pub fn is_schema_complaint(&self) -> bool {
        self.message().starts_with(SCHEMA_COMPLAINT)
    }

    /// Whether it is the object's content that is refused, wherever it would be put.
    pub fn is_about_content(&self) -> bool {
        self.is_schema_complaint()
            || self.code == 422 && !self.message().contains("ValidatingAdmissionPolicy")
            || self.code == 400 && !self.message().contains("admission webhook")
    }

    /// Whether the user lacks the right to make this request.
    pub fn is_forbidden_by_rbac(&self) -> bool {
        self.code == 403 && self.message().contains(" cannot ")
    }

    /// The namespace, if its absence is the reason.
    pub fn missing_namespace(&self) -> Option<&str> {
        let details = Field(&self.status).key("details");
        (self.code == 404 && details.key("kind").text() == "namespaces").then(|| details.key("name").text())
    }

    /// Whether writing `other` first may remove the reason, which a dry run cannot show.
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

    /// Whether the cluster has yet to give a new namespace its default account.
    pub fn lacks_default_service_account(&self) -> bool {
        self.message().contains("serviceaccount \"default\" not found")
    }

    /// The conflicts with other field managers.
    pub fn conflicts(&self) -> Vec<Conflict> {
        self.causes().filter_map(Conflict::read).collect()
    }

    /// The refusal less the conflicts that may be overridden.
    #[must_use]
    pub fn without_conflicts(mut self, is_overridden: impl Fn(&Conflict) -> bool) -> Self {
        if let Some(Value::Array(causes)) = self.status.pointer_mut("/details/causes") {
            causes.retain(|cause| !Conflict::read(Field(cause)).is_some_and(|conflict| is_overridden(&conflict)));
        }
        self
    }

    /// What the refusal says is wrong with `manifest`, a fault a field.
    pub fn faults(&self, manifest: &Manifest) -> Vec<Fault> {
        let conflicts = self.conflicts();
        let mut faults: Vec<Fault> = if self.is_schema_complaint() {
            let complaints = self.message().split_once("): ").map_or("", |(_, complaints)| complaints);
            let complaints =
                complaints.trim_start_matches("errors:").lines().map(str::trim).filter(|line| !line.is_empty());
            complaints.map(|complaint| schema_fault(manifest, complaint)).collect()
        } else if !conflicts.is_empty() {
            conflicts.iter().map(|conflict| conflict.fault(manifest)).collect()
        } else {
            let causes = self.causes().filter(|cause| cause.key("message").exists() && self.code == 422);
            causes.map(|cause| field_fault(manifest, cause.key("field").text(), cause.key("message").text())).collect()
        };
        if faults.is_empty() {
            faults.push(self.whole_fault(manifest));
        }
        if secrets::is_secret(&manifest.object) {
            faults.iter_mut().for_each(|fault| strip_values(&mut fault.message, manifest));
        }
        faults
    }

    /// The fault behind a warning of a request that was told to warn of unknown fields.
    pub fn warning_fault(manifest: &Manifest, warning: &str) -> Option<Fault> {
        let path = warning.strip_prefix("unknown field \"")?.strip_suffix('"')?;
        Some(unknown_field(manifest, path))
    }

    fn whole_fault(&self, manifest: &Manifest) -> Fault {
        let message = self.message();
        if let Some(namespace) = self.missing_namespace() {
            let fault = manifest.fault("metadata.namespace", format!("the namespace {namespace:?} does not exist"));
            fault.with_hint("make it, or pass --create-namespace to apply")
        } else if self.is_forbidden_by_rbac() {
            manifest.fault("", message).with_hint("ask for that right, or use another --context")
        } else if self.is_webhook_down() {
            manifest.fault("", message).with_hint("mend the webhook's service, or remove its configuration")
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

fn unknown_field(manifest: &Manifest, path: &str) -> Fault {
    let explain = format!("kubectl explain {}", crate::wording::shell_word(&manifest.object.kind().to_lowercase()));
    manifest
        .fault(path, "unknown field")
        .with_hint(format!("check its spelling and indentation; {explain} lists the fields"))
}

fn schema_fault(manifest: &Manifest, complaint: &str) -> Fault {
    let (path, problem) = complaint.split_once(": ").filter(|_| complaint.starts_with('.')).unwrap_or(("", complaint));
    if problem == "field not declared in schema" {
        return unknown_field(manifest, path);
    }
    // What follows is Go's dump of the value.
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
    // The API dumps whole structures before it says what is wrong with them.
    let is_dump = |value: &str| value.len() > 120 || value.starts_with(['{', '[']) || value.contains("{");
    let problem =
        message.strip_prefix("Invalid value: ").and_then(|rest| rest.rsplit_once("}: ").or(rest.rsplit_once("]: ")));
    let message = problem.filter(|(value, _)| is_dump(value)).map_or(message, |(_, problem)| problem);
    let fault = manifest.fault(field, message);
    if is_about_immutability(message) {
        return fault.with_hint("keep the present value, or pass --replace to delete the object and make it anew");
    }
    fault
}

/// Whether the API's words say that a field cannot be changed on an object that exists.
pub fn is_about_immutability(message: &str) -> bool {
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

/// Whether the API's words say that another Service has the node port or the address.
pub fn is_already_allocated(message: &str) -> bool {
    message.contains("already allocated")
}

/// Masks a Secret's values however short they are, where they stand as words of their own.
fn strip_values(message: &mut String, secret: &Manifest) {
    let mut redactor = secrets::Redactor::default();
    redactor.learn([&secret.object]);
    redactor.redact(message);
    let encoded = secret.object.at("data").entries().map(|(_, value)| value.text().to_owned());
    let values = encoded
        .flat_map(|text| [String::from_utf8_lossy(&secrets::decode(&text).unwrap_or_default()).into_owned(), text]);
    for value in values.filter(|value| !value.is_empty()) {
        let stands_alone = |(start, _): &(usize, &str)| {
            let (before, after) =
                (message[..*start].chars().next_back(), message[start + value.len()..].chars().next());
            !before.is_some_and(char::is_alphanumeric) && !after.is_some_and(char::is_alphanumeric)
        };
        let starts: Vec<usize> = message.match_indices(&value).filter(stands_alone).map(|(start, _)| start).collect();
        for start in starts.into_iter().rev() {
            message.replace_range(start..start + value.len(), MASK);
        }
    }
    // A parser's complaint quotes the character that it stopped at.
    if let Some((start, _)) = message.split_once("invalid character") {
        *message = format!("{start}it is not valid JSON");
    }
}
