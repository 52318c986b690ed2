//! API resources, as described by discovery or by a CRD.

use crate::field::Field;
use crate::object::{Object, ObjectRef, group_of};
use crate::rules::CrdRule;

/// A kind in one API version.
#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// The singular and short names.
    pub aliases: Vec<String>,
    pub is_namespaced: bool,
    pub declares_status: bool,
    /// Whether its CRD was seen. A kind of an aggregated API has none.
    pub has_crd: bool,
    /// The rule in the CRD's annotation, or one that is inferred from its schema.
    pub rule: Option<CrdRule>,
}

macro_rules! built_in_kinds {
    ($($name:ident: $api_version:literal, $kind:literal, $plural:literal, $is_namespaced:literal;)*) => {
        impl Resource {
            $(pub fn $name() -> Self { Self::built_in($api_version, $kind, $plural, $is_namespaced) })*

            /// The resource of an object of one of these kinds.
            pub fn known(object: &ObjectRef) -> Option<Self> {
                [$(Self::$name()),*].into_iter().find(|it| it.kind == object.kind && it.group() == object.group())
            }
        }
    };
}

built_in_kinds! {
    config_maps: "v1", "ConfigMap", "configmaps", true;
    events: "v1", "Event", "events", true;
    namespaces: "v1", "Namespace", "namespaces", false;
    nodes: "v1", "Node", "nodes", false;
    pvcs: "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true;
    pods: "v1", "Pod", "pods", true;
    replication_controllers: "v1", "ReplicationController", "replicationcontrollers", true;
    secrets: "v1", "Secret", "secrets", true;
    service_accounts: "v1", "ServiceAccount", "serviceaccounts", true;
    services: "v1", "Service", "services", true;
    daemon_sets: "apps/v1", "DaemonSet", "daemonsets", true;
    deployments: "apps/v1", "Deployment", "deployments", true;
    replica_sets: "apps/v1", "ReplicaSet", "replicasets", true;
    stateful_sets: "apps/v1", "StatefulSet", "statefulsets", true;
    self_subject_reviews: "authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false;
    hpas: "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true;
    cron_jobs: "batch/v1", "CronJob", "cronjobs", true;
    jobs: "batch/v1", "Job", "jobs", true;
    leases: "coordination.k8s.io/v1", "Lease", "leases", true;
    ingresses: "networking.k8s.io/v1", "Ingress", "ingresses", true;
    network_policies: "networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true;
    storage_classes: "storage.k8s.io/v1", "StorageClass", "storageclasses", false;
}

impl Resource {
    /// For kinds that are the same in every cluster, and so need no discovery.
    pub fn built_in(api_version: &str, kind: &str, plural: &str, is_namespaced: bool) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            aliases: Vec::new(),
            is_namespaced,
            declares_status: true,
            has_crd: false,
            rule: None,
        }
    }

    pub fn reference(&self, namespace: Option<&str>, name: &str) -> ObjectRef {
        ObjectRef::new(&self.api_version, &self.kind, namespace, name)
    }

    /// The kinds in an APIResourceList, without subresources.
    pub fn discovered(api_version: &str, document: Field<'_>) -> Vec<Self> {
        let entries = document.key("resources");
        let kinds = entries.items().filter(|entry| !entry.key("name").text().contains('/'));
        let describe = |entry: Field<'_>| {
            let plural = entry.key("name").text();
            let aliases = entry.key("shortNames").items().chain([entry.key("singularName")]);
            Self {
                aliases: aliases.filter_map(Field::nonempty).map(str::to_owned).collect(),
                declares_status: entries.find("name", &format!("{plural}/status")).is_some(),
                ..Self::built_in(api_version, entry.key("kind").text(), plural, entry.key("namespaced").is_true())
            }
        };
        kinds.map(describe).collect()
    }

    /// The resource of `object`, if `crd` defines its kind and serves its version.
    pub fn defined_by(crd: &Object, object: &ObjectRef) -> Option<Self> {
        let version = served_version(crd, object)?;
        let (schema, has_subresource) =
            (version.at("schema.openAPIV3Schema"), version.at("subresources.status").exists());
        // A CRD that was created as v1beta1 may have pruning turned off.
        let declares_status = match crd.at("spec.preserveUnknownFields").is_true() {
            true => has_subresource || schema.at("properties.status").exists(),
            false => can_store_status(schema, has_subresource),
        };
        let (plural, is_namespaced) = (crd.at("spec.names.plural").text(), crd.at("spec.scope").text() != "Cluster");
        let resource = Self {
            declares_status,
            has_crd: true,
            rule: CrdRule::of(crd),
            ..Self::built_in(&object.api_version, &object.kind, plural, is_namespaced)
        };
        Some(resource.with_inferred_rule(schema, version.key("additionalPrinterColumns")))
    }

    /// Adds what only the CRD has to a resource from discovery.
    #[must_use]
    pub fn with_crd(self, crd: &Object) -> Self {
        match Self::defined_by(crd, &self.reference(None, "")) {
            Some(Self { declares_status, rule, .. }) => Self { declares_status, has_crd: true, rule, ..self },
            None => Self { has_crd: true, rule: CrdRule::of(crd), ..self },
        }
    }

    /// A kind with a rule counts as having a status, and as an operator's. So others get none.
    fn with_inferred_rule(self, schema: Field<'_>, columns: Field<'_>) -> Self {
        let is_daemon_job = crate::job::is_daemon_job(&Object::named(&self.reference(None, "")));
        if self.rule.is_some() || !self.declares_status || is_daemon_job {
            return self;
        }
        Self { rule: CrdRule::inferred(schema, columns), ..self }
    }

    /// Refines `declares_status` and the rule from the OpenAPI document of the API version.
    #[must_use]
    pub fn with_published_schema(self, document: &Object) -> Self {
        let is_own = |(_, schema): &(&str, Field<'_>)| {
            let mut kinds = schema.key("x-kubernetes-group-version-kind").items();
            kinds.any(|kind| (kind.key("group").text(), kind.key("kind").text()) == (self.group(), &self.kind))
        };
        let schema = document.at("components.schemas").entries().find(is_own).map_or(Field::ABSENT, |(_, own)| own);
        Self { declares_status: can_store_status(schema, self.declares_status), ..self }
            .with_inferred_rule(schema, Field::ABSENT)
    }

    /// One resource for each version that `crd` serves.
    pub fn all_defined_by(crd: &Object) -> Vec<Self> {
        let (group, kind) = (crd.at("spec.group").text(), crd.at("spec.names.kind").text());
        let in_version =
            |version: Field<'_>| ObjectRef::new(&format!("{group}/{}", version.key("name").text()), kind, None, "");
        crd.at("spec.versions").items().filter_map(|version| Self::defined_by(crd, &in_version(version))).collect()
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    /// Whether kubectl accepts `word` as a name of this kind.
    pub fn is_called(&self, word: &str) -> bool {
        [&self.kind, &self.plural].into_iter().chain(&self.aliases).any(|name| name.eq_ignore_ascii_case(word))
    }
}

/// The API server prunes fields that are not in the schema, so a status without fields always stays empty.
fn can_store_status(schema: Field<'_>, has_subresource: bool) -> bool {
    let keeps_fields = |schema: Field<'_>| {
        schema.key("type").text() != "object"
            || schema.key("x-kubernetes-preserve-unknown-fields").is_true()
            || schema.key("additionalProperties").present().is_some_and(|more| more.0 != false)
    };
    match schema.at("properties.status").present() {
        Some(status) => keeps_fields(status) || status.key("properties").entries().next().is_some(),
        None => has_subresource && (keeps_fields(schema) || !schema.key("properties").exists()),
    }
}

pub(crate) fn served_version<'a>(crd: &'a Object, object: &ObjectRef) -> Option<Field<'a>> {
    let (_, name) = object.api_version.split_once('/').filter(|_| crd.defines(object))?;
    crd.at("spec.versions").find("name", name).filter(|version| version.key("served").is_true())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_declares_a_status_only_if_its_schema_lets_one_be_stored() {
        let with = |status| json!({"type": "object", "properties": {"status": status}});
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let mut open_but_for_its_status = open.clone();
        open_but_for_its_status["properties"] = json!({"status": {"type": "object"}});
        for (schema, has_subresource, is_declared) in [
            (with(json!({"type": "object"})), false, false),
            (with(json!({"type": "object", "description": "the state", "properties": {}})), true, false),
            (open_but_for_its_status, true, false),
            (json!({"type": "object", "properties": {"spec": open}}), true, false),
            (with(json!({"type": "object", "properties": {"phase": {"type": "string"}}})), false, true),
            (with(json!({"type": "object", "additionalProperties": {"type": "string"}})), false, true),
            (with(json!({"allOf": [{"$ref": "#/components/schemas/Status"}]})), true, true),
            (with(open.clone()), false, true),
            (open.clone(), true, true),
            (open.clone(), false, false),
        ] {
            let subresources = has_subresource.then(|| json!({"status": {}}));
            let version = json!({"name": "v1", "served": true, "subresources": subresources, "schema": {"openAPIV3Schema": schema}});
            let crd = Object::new(json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "spec": {"group": "a.io", "names": {"kind": "Db"}, "versions": [version]},
            }));
            assert_eq!(Resource::all_defined_by(&crd)[0].declares_status, is_declared, "{schema}");

            let mut published = schema.clone();
            published["x-kubernetes-group-version-kind"] = json!([{"group": "a.io", "kind": "Db", "version": "v1"}]);
            let document = Object::new(json!({"components": {"schemas": {"io.a.v1.Db": published}}}));
            let discovered =
                Resource { declares_status: has_subresource, ..Resource::built_in("a.io/v1", "Db", "dbs", true) };
            assert_eq!(discovered.with_published_schema(&document).declares_status, is_declared, "{schema}");
        }
    }
}
