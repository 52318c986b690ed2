//! Reading a DaemonJob.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{JobTemplate, OnFailure, Recorded, RunPolicy, RunRecord, ledger};
use crate::duration;
use crate::fault::InvalidValue;
use crate::field::{self, Field};
use crate::job::{GROUP, daemon_job_is_complete, has_ended};
use crate::object::Object;
use crate::status::results_in_status;
use crate::track::PATIENCE;

/// A DaemonJob. One in another API group is read as Metacontroller's kind, and may not have been validated by a schema.
#[derive(Clone, Copy, Debug)]
pub struct DaemonJob<'a>(pub &'a Object);

/// What the controller must do next.
#[derive(Debug)]
pub enum Due {
    Begin(RunRecord),
    Resume(RunRecord, Recorded),
    /// Nothing: the run has ended.
    Nothing,
}

impl DaemonJob<'_> {
    pub fn due(self, now: Timestamp) -> Result<Due, InvalidValue> {
        let status = self.0.at("status");
        let is_same = status.key("templateHash").text() == self.template_hash();
        if !self.covers_new_nodes()
            && (self.is_metacontroller() && daemon_job_is_complete(self.0) || is_same && self.ended_at().is_some())
        {
            return Ok(Due::Nothing);
        }
        let record = |id, started| RunRecord { id, template_hash: self.template_hash(), started };
        let Some(id) = status.key("run").nonempty().filter(|_| is_same) else {
            // The generation is included, so that reverting to an earlier template starts a new run too.
            let id = ledger::key(&[self.0.uid(), &self.0.at("metadata.generation").0.to_string()]);
            return Ok(Due::Begin(record(format!("{id:016x}"), now)));
        };
        let states = ledger::decode(status.key("ledger").text()).ok_or_else(|| {
            InvalidValue::new("status.ledger is damaged, so it is unknown which nodes have run; recreate the DaemonJob")
        })?;
        let results = results_in_status(self.0).into_iter().map(|result| (result.node.clone(), result)).collect();
        Ok(Due::Resume(
            record(id.to_owned(), status.key("startTime").time().unwrap_or(now)),
            Recorded { states, results },
        ))
    }

    /// Whether the spec still describes this run.
    pub fn wants(self, run: &RunRecord) -> bool {
        self.template_hash() == run.template_hash
    }

    pub fn covers_new_nodes(self) -> bool {
        self.0.at("spec.coverNewNodes").is_true()
    }

    /// A finished run's status with an updated `observedGeneration`, or `None` if it is already current.
    pub fn refreshed_final_status(self) -> Option<Value> {
        let (mut status, generation) = (self.0.at("status").0.clone(), self.0.at("metadata.generation").0);
        *status.get_mut("observedGeneration").filter(|observed| *observed != generation)? = generation.clone();
        let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
        conditions
            .filter_map(|condition| condition.get_mut("observedGeneration"))
            .for_each(|observed| *observed = generation.clone());
        Some(status)
    }

    /// When its `ttlSecondsAfterFinished` expires.
    pub fn expiry(self) -> Option<Timestamp> {
        let seconds = u64::try_from(self.0.at("spec.ttlSecondsAfterFinished").int()?).ok()?;
        Some(duration::after(self.ended_at()?, Duration::from_secs(seconds)))
    }

    pub fn policy(self) -> Result<RunPolicy, InvalidValue> {
        let spec = self.0.at("spec");
        let invalid = |key: &str, what: &str| InvalidValue::new(format!("spec.{key} must be {what}"));
        let number = |key: &str, least: u32| {
            let number =
                |field: Field<'_>| field.int().and_then(|number| u32::try_from(number).ok()).filter(|n| *n >= least);
            let error = || invalid(key, &format!("a whole number, at least {least}"));
            spec.key(key).present().map(|field| number(field).ok_or_else(error)).transpose()
        };
        let flag = |key: &str| {
            spec.key(key)
                .present()
                .map_or(Some(false), |flag| flag.0.as_bool())
                .ok_or_else(|| invalid(key, "true or false"))
        };
        let parallelism = spec.key("parallelism").present().map(|field| {
            let text = field.0.as_str().map_or_else(|| field.0.to_string(), str::to_owned);
            text.parse().map_err(|_| invalid("parallelism", "a number above 0, or a percentage like 25%"))
        });
        let on_failure = match (spec.key("onFailure").present().map(Field::text), number("maxFailures", 1)?) {
            (None, None) | (Some("Continue"), _) => OnFailure::Continue,
            (None | Some("Stop"), limit) => OnFailure::Stop(limit.unwrap_or(1)),
            (Some("Pause"), limit) => OnFailure::Pause(limit.unwrap_or(1)),
            _ => return Err(invalid("onFailure", "Continue, Stop or Pause")),
        };
        flag("coverNewNodes").and(number("ttlSecondsAfterFinished", 0))?;
        Ok(RunPolicy {
            parallelism: parallelism.transpose()?,
            on_failure,
            retries: number("retries", 0)?.unwrap_or(0),
            deadline: number("nodeDeadlineSeconds", 1)?.map(|seconds| Duration::from_secs(seconds.into())),
            skips_unavailable: flag("skipUnavailable")?,
            is_suspended: flag("suspend")?,
            capacity: None,
        })
    }

    pub fn job_template(self, run: &RunRecord) -> Result<JobTemplate, InvalidValue> {
        let mut pod = self.template()?;
        if self.is_metacontroller() {
            let mut containers = self.sequential_containers();
            pod.set(&["spec", "containers"], Vec::from_iter(containers.pop()));
            pod.set(&["spec", "initContainers"], containers);
        }
        let mut job_template = JobTemplate::new(self.0.reference(), &run.id, pod);
        (job_template.owner, job_template.covers_new_nodes) = (Some(self.0.uid().to_owned()), self.covers_new_nodes());
        (job_template.patience, job_template.is_strict) =
            (self.0.annotation(PATIENCE).map(str::to_owned), !self.is_metacontroller());
        Ok(job_template)
    }

    pub fn template(self) -> Result<Object, InvalidValue> {
        let (template, spec) = (self.0.at("spec.template"), self.0.pod_spec());
        let is_list_of_maps =
            |list: Field<'_>| list.0.is_array() && list.items().all(|item| item.key("name").nonempty().is_some());
        if spec.key("containers").items().next().is_none() || !is_list_of_maps(spec.key("containers")) {
            return Err(InvalidValue::new(
                "spec.template.spec.containers must be a list of at least one container, each with a name",
            ));
        }
        if !spec.key("initContainers").present().is_none_or(is_list_of_maps) {
            return Err(InvalidValue::new("spec.template.spec.initContainers must be a list of containers"));
        }
        let is_string_map = |map: Field<'_>| map.0.is_object() && map.entries().all(|(_, value)| value.0.is_string());
        let metadata = template.key("metadata");
        let has_string_maps =
            ["labels", "annotations"].iter().all(|key| metadata.key(key).present().is_none_or(is_string_map));
        if !has_string_maps || metadata.exists() && !metadata.0.is_object() {
            return Err(InvalidValue::new("the labels and annotations in spec.template.metadata must be strings"));
        }
        let metadata =
            ["labels", "annotations"].into_iter().filter_map(|key| Some((key, metadata.key(key).present()?.0.clone())));
        Ok(Object::new(json!({"metadata": Value::from_iter(metadata), "spec": spec.0})))
    }

    /// Its init containers, then its containers, all converted to run in sequence as init containers.
    pub fn sequential_containers(self) -> Vec<Value> {
        let spec = self.0.pod_spec();
        let first = spec.key("initContainers").items().map(|container| match container.key("restartPolicy").text() {
            "Always" => container.0.clone(),
            _ => as_init_container(container.0.clone()),
        });
        first.chain(spec.key("containers").items().map(|container| as_init_container(container.0.clone()))).collect()
    }

    pub(super) fn is_metacontroller(self) -> bool {
        self.0.group() != GROUP
    }

    fn ended_at(self) -> Option<Timestamp> {
        self.0.at("status.completionTime").time().filter(|_| has_ended(self.0) && !self.covers_new_nodes())
    }

    /// Includes `coverNewNodes`, because that changes how the ledger's keys are computed.
    fn template_hash(self) -> String {
        let template = self.0.at("spec.template").0.to_string();
        format!("{:016x}", ledger::key(&[&template, if self.covers_new_nodes() { "cover" } else { "" }]))
    }
}

/// Removes the fields that a regular init container may not have.
fn as_init_container(mut container: Value) -> Value {
    let forbidden = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "resizePolicy"];
    for key in forbidden.into_iter().chain(["restartPolicy", "restartPolicyRules"]) {
        field::remove(&mut container, &[key]);
    }
    container
}
