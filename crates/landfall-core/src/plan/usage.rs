//! Which pods and workloads use which ConfigMaps, Secrets and ServiceAccounts.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::field::Field;
use crate::job::{has_ended, is_job};
use crate::object::{Object, ObjectRef};
use crate::resource::Resource;

const CONFIG_MAP_SOURCES: [&str; 3] = ["configMapKeyRef", "configMapRef", "configMap"];
const SECRET_SOURCES: [&str; 3] = ["secretKeyRef", "secretRef", "secret"];
/// The fields in which volume drivers name a Secret with their credentials.
const DRIVER_SECRETS: [&str; 3] = ["secretRef.name", "nodePublishSecretRef.name", "secretName"];

/// A ConfigMap, Secret or ServiceAccount that a pod refers to.
#[derive(Clone, Debug)]
pub struct Need {
    pub object: ObjectRef,
    /// The containers read its data.
    pub is_config: bool,
    pub is_optional: bool,
    /// The keys that it names.
    pub keys: Vec<String>,
}

pub fn is_needed_by_pods(object: &Object) -> bool {
    matches!(object.group_kind(), ("", "ConfigMap" | "Secret" | "ServiceAccount"))
}

pub fn needs(workload: &Object) -> Vec<Need> {
    let spec = workload.pod_spec();
    let need = |kind, name, is_config, is_optional| Need {
        object: ObjectRef::new("v1", kind, workload.namespace(), name),
        is_config,
        is_optional,
        keys: Vec::new(),
    };
    let containers = ["containers", "initContainers", "ephemeralContainers"].map(|list| spec.key(list).items());
    let variables = containers.into_iter().flatten().flat_map(|container| {
        container.key("env").items().map(|variable| variable.key("valueFrom")).chain(container.key("envFrom").items())
    });
    let volumes = spec.key("volumes").items().flat_map(|volume| volume.at("projected.sources").items().chain([volume]));
    let mut found = Vec::new();
    for (key, source) in variables.chain(volumes).flat_map(Field::entries) {
        let name = source.key("name").nonempty().or(source.key("secretName").nonempty());
        let is_optional = source.key("optional").is_true();
        let keys = source.key("items").items().chain([source]).filter_map(|item| item.key("key").nonempty());
        let config =
            |kind, name| Need { keys: keys.map(str::to_owned).collect(), ..need(kind, name, true, is_optional) };
        found.extend(if CONFIG_MAP_SOURCES.contains(&key) {
            name.map(|name| config("ConfigMap", name))
        } else if SECRET_SOURCES.contains(&key) {
            name.map(|name| config("Secret", name))
        } else {
            let name = DRIVER_SECRETS.iter().find_map(|path| source.at(path).nonempty());
            name.map(|name| need("Secret", name, false, false))
        });
    }
    // Pods inherit their ServiceAccount's pull secrets.
    let holder = if workload.kind() == "ServiceAccount" { workload.root() } else { spec };
    let pull_secrets = holder.key("imagePullSecrets").items().filter_map(|secret| secret.key("name").nonempty());
    found.extend(pull_secrets.map(|name| need("Secret", name, false, false)));
    let service_account = spec.key("serviceAccountName").nonempty().or(spec.key("serviceAccount").nonempty());
    found.extend(service_account.map(|name| need("ServiceAccount", name, false, false)));
    found
}

/// A pod or workload that has not ended, reduced to its references and its owners.
#[derive(Clone, Debug)]
pub struct User {
    pub object: ObjectRef,
    pub needs: Vec<Need>,
    /// Its own UID, then those of its controllers up to the top-level one.
    pub lineage: Vec<String>,
    pub is_scheduled: bool,
    /// It is a pod in the `Running` phase.
    pub has_started: bool,
    /// The latest start of a pod's running containers, which is when that container read its variables.
    pub last_start: Option<Timestamp>,
    /// It or one of its controllers is being deleted, or is an old ReplicaSet that is scaled to zero.
    pub is_leaving: bool,
    controller: Option<ObjectRef>,
}

impl User {
    /// `None` if the object has ended.
    pub fn of(object: &Object) -> Option<Self> {
        let phase = object.at("status.phase").text();
        if matches!(phase, "Succeeded" | "Failed") || is_job(object) && has_ended(object) {
            return None;
        }
        let controller = object.controller();
        let name = |owner: Field<'_>| {
            let text = |key| owner.key(key).text();
            ObjectRef::new(text("apiVersion"), text("kind"), object.namespace(), text("name"))
        };
        let uids = [object.uid()].into_iter().chain(controller.map(|owner| owner.key("uid").text()));
        let is_old_revision = object.kind() == "ReplicaSet" && object.at("spec.replicas").int() == Some(0);
        Some(Self {
            object: object.reference(),
            needs: needs(object),
            lineage: uids.map(str::to_owned).collect(),
            is_scheduled: object.kind() == "Pod" && object.at("spec.nodeName").exists(),
            has_started: phase == "Running",
            last_start: object
                .at("status.containerStatuses")
                .items()
                .filter_map(|status| status.at("state.running.startedAt").time())
                .max(),
            is_leaving: object.is_terminating() || is_old_revision && controller.is_some(),
            controller: controller.map(name),
        })
    }

    /// Resolves each user's chain of controllers. `users` has every object of the `listed` kinds, so a missing
    /// controller of such a kind has been deleted.
    pub fn link(users: &mut [Self], listed: &[Resource]) {
        let by_uid: HashMap<String, Self> =
            users.iter().filter_map(|user| Some((user.lineage.first()?.clone(), user.clone()))).collect();
        let is_listed = |owner: &ObjectRef| {
            listed.iter().any(|kind| kind.api_version == owner.api_version && kind.kind == owner.kind)
        };
        for user in users {
            let mut current = by_uid.get(&user.lineage[0]);
            while let Some((child, owner)) = current.and_then(|child| Some((child, child.controller.as_ref()?))) {
                current = child.lineage.get(1).and_then(|uid| by_uid.get(uid));
                user.is_leaving |= current.map_or(is_listed(owner), |owner| owner.is_leaving);
                match current.and_then(|owner| owner.lineage.get(1)) {
                    Some(uid) if user.lineage.contains(uid) => break,
                    uid => user.lineage.extend(uid.cloned()),
                }
            }
        }
    }
}

/// What a prune needs to know about which objects are in use.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub live: Vec<User>,
    /// The workloads that stay in the release, as given in the input.
    pub declared: Vec<User>,
    /// The UIDs of the workloads whose current pods will be replaced before the prune.
    pub replaced: HashSet<String>,
}

impl Usage {
    /// Maps each object in `pruned` that is still in use to one of its users. `kept` were also due for deletion, but
    /// stay.
    pub(super) fn in_use(&self, pruned: &[&Object], kept: &[&Object]) -> HashMap<ObjectRef, ObjectRef> {
        let gone: HashSet<&str> =
            pruned.iter().map(|object| object.uid()).chain(self.replaced.iter().map(String::as_str)).collect();
        let kept: Vec<User> = kept.iter().filter_map(|object| User::of(object)).collect();
        let live =
            self.live.iter().filter(|user| !user.is_leaving && !user.lineage.iter().any(|uid| gone.contains(&**uid)));
        // An object that the input itself marks as optional may be pruned.
        let optional: HashSet<&ObjectRef> = self
            .declared
            .iter()
            .flat_map(|user| &user.needs)
            .filter(|need| need.is_optional)
            .map(|need| &need.object)
            .collect();
        let mut used = HashMap::new();
        for user in self.declared.iter().chain(&kept).chain(live) {
            for need in user.needs.iter().filter(|need| !need.is_optional || !optional.contains(&need.object)) {
                used.entry(need.object.clone()).or_insert_with(|| user.object.clone());
            }
        }
        for service_account in pruned.iter().filter(|object| object.kind() == "ServiceAccount") {
            let user = used.get(&service_account.reference()).cloned();
            used.extend(needs(service_account).into_iter().filter_map(|need| Some((need.object, user.clone()?))));
        }
        let pruned_names: HashSet<ObjectRef> = pruned.iter().map(|object| object.reference()).collect();
        used.retain(|object, _| pruned_names.contains(object));
        // A ServiceAccount that is kept also needs its bindings and roles.
        for binding in pruned.iter().filter(|object| object.group() == "rbac.authorization.k8s.io") {
            let user = binding.at("subjects").items().find_map(|subject| {
                let namespace = subject.key("namespace").nonempty().or(binding.namespace());
                used.get(&ObjectRef::new("v1", subject.key("kind").text(), namespace, subject.key("name").text()))
                    .cloned()
            });
            let (kind, name) = (binding.at("roleRef.kind").text(), binding.at("roleRef.name").text());
            let role =
                ObjectRef::new(binding.api_version(), kind, binding.namespace().filter(|_| kind == "Role"), name);
            used.extend(user.into_iter().flat_map(|user| [(binding.reference(), user.clone()), (role.clone(), user)]));
        }
        used
    }
}
