//! Deployments.

use crate::field::{self, Field};
use crate::judge::assessment::Assessment;
use crate::judge::replicas::{self, PodCounts};
use crate::judge::{Case, Finding, creation};
use crate::object::Object;
use crate::status::{CauseCode, State};
use crate::wording::counted;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let (deployment, cache) = (case.object, case.cache);
    if let Some(assessment) = replicas::superseded(case) {
        return assessment;
    }
    if deployment.at("spec.paused").is_true() {
        case.note("it is paused, so no change to its pods is rolled out");
        return State::Suspended.with("paused");
    }
    if !case.is_observed() {
        return case.await_controller();
    }
    let wanted = deployment.at("spec.replicas").count_or(1);
    let status = |name: &str| deployment.at("status").key(name).count();
    let sets = cache.owned(deployment, "ReplicaSet");
    let current_set = current_set(case, &sets);
    let all: Vec<&Object> = sets.iter().flat_map(|set| cache.pods_of(set)).collect();
    let current = current_set.map(|set| cache.pods_of(set)).unwrap_or_default();
    let ready = status("readyReplicas").max(status("availableReplicas"));
    let old = status("replicas").saturating_sub(status("updatedReplicas"));

    let counts = if all.is_empty() && !case.context.is_live {
        PodCounts::reported(ready.saturating_sub(old).min(status("updatedReplicas")))
    } else {
        replicas::examine(case, &current)
    };
    if counts.active < wanted {
        // The Deployment copies the condition from any of its ReplicaSets, so it is used only if they are missing.
        let alone = (sets.is_empty() && !case.context.is_live).then_some(deployment);
        if let Some(creator) = current_set.or(alone) {
            creation::examine(case, creator, &current);
        }
    }
    replicas::pause_for_rollout(case, counts, &all);

    let obstacle = if old > 0 {
        Some(format!("waiting for {} to go", counted(old, "old pod")))
    } else {
        replicas::unmet_counters(deployment, ready.min(status("updatedReplicas")), status("availableReplicas"), wanted)
    };
    if let Some(condition) = missed_deadline(case, current_set)
        && counts.ready + counts.soaking < wanted
    {
        let seconds = deployment.at("spec.progressDeadlineSeconds").count_or(600);
        let finding = Finding::new(CauseCode::DeadlineExceeded, format!("it made no progress for {seconds} s"))
            .detail(condition.key("message").text())
            .hint("fix what keeps its pods from becoming ready, or raise progressDeadlineSeconds");
        case.report(finding);
    }
    replicas::conclude(case, counts, wanted, obstacle)
}

/// Matches by template, as the controller does. The revision annotation still names the old ReplicaSet while the
/// `Recreate` strategy waits for the old pods to go.
fn current_set<'a>(case: &Case<'_>, sets: &[&'a Object]) -> Option<&'a Object> {
    let template = |object: &Object| {
        let mut template = object.at("spec.template").0.clone();
        field::remove(&mut template, &["metadata", "labels", "pod-template-hash"]);
        field::remove(&mut template, &["metadata", "creationTimestamp"]);
        template
    };
    let wanted = template(case.object);
    let by_template = sets.iter().filter(|set| template(set) == wanted).min_by_key(|set| (set.created(), set.name()));
    if by_template.is_some() || case.context.is_live {
        return by_template.copied();
    }
    // Saved objects may have been trimmed.
    let revision = |object: &Object| object.annotation("deployment.kubernetes.io/revision")?.parse::<u64>().ok();
    let is_plausible = |set: &&&Object| Field(&template(set)).is_part_of(Field(&wanted));
    sets.iter().filter(is_plausible).max_by_key(|set| (revision(set), set.created())).copied()
}

fn missed_deadline<'a>(case: &mut Case<'a>, current_set: Option<&Object>) -> Option<Field<'a>> {
    let condition = case.object.condition_with("Progressing", "False")?;
    let message = condition.key("message").text();
    let names_another_set = message.starts_with("ReplicaSet ")
        && case.context.is_live
        && !current_set.is_some_and(|set| message.contains(&format!("{:?}", set.name())));
    let is_from_before = case.write.is_some_and(|write| write.after.condition("Progressing") == Some(condition))
        && !case.has_passed(case.context.stale_until);
    (condition.key("reason").text() == "ProgressDeadlineExceeded" && !names_another_set && !is_from_before)
        .then_some(condition)
}
