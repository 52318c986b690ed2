use serde_json::{Value, json};

use super::*;
use crate::field::Field;

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Object {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    (rest["metadata"]["name"], rest["metadata"]["namespace"]) = (name.into(), "shop".into());
    Object::new(rest)
}

fn labels(text: &str) -> Value {
    text.split(',').filter_map(|pair| pair.split_once('=')).collect()
}

fn deployment(name: &str, pairs: &str) -> Object {
    let container =
        json!({"ports": [{"name": "http", "containerPort": 8080}], "readinessProbe": {"tcpSocket": {"port": 81}}});
    let template = json!({"metadata": {"labels": labels(pairs)}, "spec": {"containers": [container]}});
    object("apps/v1", "Deployment", name, json!({"spec": {"template": template}}))
}

fn with(mut object: Object, path: &str, value: Value) -> Object {
    object.set(&path.split('.').collect::<Vec<_>>(), value);
    object
}

fn pod_of(workload: &Object) -> Object {
    let mut pod = workload.at("spec.template").0.clone();
    pod["metadata"]["ownerReferences"] = json!([{"name": workload.name(), "controller": true}]);
    pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"state": {"running": {"startedAt": Timestamp::UNIX_EPOCH}}}]});
    object("v1", "Pod", &format!("{}-0", workload.name()), pod)
}

fn service_to(name: &str, selector: &str, targets: Value) -> Object {
    let port = |(index, target): (usize, Field<'_>)| json!({"port": 80 + index, "targetPort": target.0});
    let ports: Value = Field(&targets).items().enumerate().map(port).collect();
    object("v1", "Service", name, json!({"spec": {"selector": labels(selector), "ports": ports}}))
}

fn service(name: &str, selector: &str) -> Object {
    service_to(name, selector, json!([8080]))
}

/// An apply of `input` over `before`. What is only in `before` is pruned, and programs listen on 8080 and 9000.
#[derive(Default)]
struct Apply {
    before: Vec<Object>,
    input: Vec<Object>,
    others: Vec<Object>,
    is_forbidden: bool,
}

impl Apply {
    fn of(input: &[&Object]) -> Self {
        Self { input: input.iter().copied().cloned().collect(), ..Self::default() }
    }

    fn over(self, before: &[&Object]) -> Self {
        Self { before: Self::of(before).input, ..self }
    }

    fn beside(self, others: &[&Object]) -> Self {
        Self { others: Self::of(others).input, ..self }
    }

    fn examine(&self, origin: Origin, phase: Phase) -> (Examination, usize) {
        let before = |object: &Object| self.before.iter().find(|old| old.reference() == object.reference());
        let member = |object| Member { object, before: before(object), is_changed: before(object) != Some(object) };
        let is_pruned = |old: &&Object| self.input.iter().all(|new| new.reference() != old.reference());
        let pruned: Vec<&Object> = self.before.iter().filter(is_pruned).collect();
        let scope = Scope::new(origin, &self.input.iter().map(member).collect::<Vec<_>>(), &pruned);
        let mut live: Vec<Object> = self.input.iter().chain(pruned).chain(&self.others).cloned().collect();
        let running = live.iter().filter(|it| it.is_workload() && it.at("spec.replicas").int() != Some(0));
        live.extend(running.map(pod_of).collect::<Vec<_>>());
        let mut answers = Answers::new();
        loop {
            let examination = scope.examine(phase, &answers, Timestamp::UNIX_EPOCH);
            if examination.queries.is_empty() {
                return (examination, answers.len());
            }
            for query in examination.queries {
                let is_wanted = |it: &&Object| match &query {
                    Query::Object(name) => it.reference() == *name,
                    Query::All(kind) => it.kind() == kind.kind,
                    Query::Pods { selector, .. } => {
                        it.kind() == "Pod" && Field(&json!(selector)).is_part_of(it.at("metadata.labels"))
                    }
                    Query::Port { .. } => false,
                };
                let answer = match query {
                    _ if self.is_forbidden => Answer::Unknown,
                    Query::Port { port, .. } => Answer::IsListening(matches!(port, 8080 | 9000)),
                    _ => Answer::Objects(live.iter().filter(is_wanted).cloned().collect()),
                };
                answers.insert(query, answer);
            }
        }
    }

    fn faults(&self) -> String {
        let findings = self.examine(Origin::Input, Phase::Landed).0.findings;
        Vec::from_iter(findings.iter().map(|(object, it)| format!("{object}: {}", it.headline))).join("\n")
    }
}

#[test]
fn what_the_input_settles_costs_no_query() {
    let (web, service) = (deployment("web", "app=web"), service_to("web", "app=web", json!([8080, "http", 81])));
    let (examination, queries) =
        Apply::of(&[&web, &service, &ingress("web", json!({"number": 80}))]).examine(Origin::Input, Phase::Landed);
    assert_eq!((examination.findings.len(), examination.notes.len(), queries), (0, 0, 0));
    let doubtful = [&web, &service_to("a", "app=web", json!([9000])), &service_to("b", "app=later", json!([1]))];
    assert_eq!(Apply::of(&doubtful).over(&doubtful).examine(Origin::InputAfterSuccess, Phase::Landed).1, 0);
}

#[test]
fn a_new_service_fails_only_if_it_was_meant_for_a_workload_of_the_input() {
    let web = deployment("web", "app=web,tier=front,version=v1,shard=db-a");
    let fails = |name: &str, selector: &str| !Apply::of(&[&web, &service(name, selector)]).faults().is_empty();
    for (name, selector) in [
        ("web", "app=wbe"),
        ("metrics", "app=Web"),
        ("public", "app=web,teir=front"),
        ("public", "app.kubernetes.io/name=web"),
        ("web-svc", "app=frontend"),
        ("web", "app=web,env=prod"),
    ] {
        assert!(fails(name, selector), "{name} {selector}");
    }
    for (name, selector) in [
        ("search", "app=search"),
        ("webs", "app=webs"),
        ("next", "app=web,version=v2"),
        ("other", "app=web,shard=db-b"),
        ("web-canary", "app=web,track=canary"),
        ("web", "app=web,role=leader"),
        ("web-0", "app=web,statefulset.kubernetes.io/pod-name=web-0"),
        ("web", ""),
    ] {
        assert!(!fails(name, selector), "{name} {selector}");
    }
    let typo = service("web", "app=wbe");
    assert_eq!(
        Apply::of(&[&web, &typo]).faults(),
        "service/web: it reaches no pod: it selects app=wbe; deployment/web has app=web"
    );
    assert_eq!(Apply::of(&[&web, &with(typo.clone(), "spec.type", json!("ExternalName"))]).faults(), "");
    let idle = with(deployment("theirs", "app=wbe"), "spec.replicas", json!(0));
    assert_eq!(Apply::of(&[&web, &typo]).beside(&[&idle]).faults(), "");
    assert_eq!(Apply { is_forbidden: true, ..Apply::of(&[&web, &typo]) }.faults(), "");
    assert_eq!(Apply::of(&[&typo]).beside(&[&web]).examine(Origin::Cluster, Phase::Landed).0.findings.len(), 1);
}

#[test]
fn a_change_that_empties_a_service_fails_unless_it_scales_to_zero() {
    let (blue, public) = (deployment("blue", "colour=blue"), service("public", "colour=blue"));
    let (relabelled, redirected) = (deployment("blue", "colour=red"), service("public", "colour=green"));
    let idle = |workload: &Object| with(workload.clone(), "spec.replicas", json!(0));
    let (green, before) = (deployment("green", "colour=green"), [&blue, &public]);
    for (apply, wanted) in [
        (Apply::of(&[&relabelled, &public]).over(&before), "deployment/blue has colour=red"),
        (Apply::of(&[&blue, &redirected]).over(&before), "deployment/blue has colour=blue"),
        (Apply::of(&[&blue, &idle(&green), &redirected]).over(&before), "selects colour=green"),
        (Apply::of(&[&redirected]).over(&[&public]).beside(&[&blue]), "pod/blue-0 has colour=blue"),
        (Apply::of(&[&public]).over(&before), "has left the release"),
        (Apply::of(&[&relabelled]).over(&[&blue]).beside(&[&public]), "deployment/blue: service/public reaches no pod"),
    ] {
        assert!(apply.faults().contains(wanted), "{wanted}: {}", apply.faults());
    }
    for apply in [
        Apply::of(&[&idle(&blue), &public]).over(&before),
        Apply::of(&[&blue, &green, &redirected]).over(&before),
        Apply::of(&[&blue, &redirected]).over(&before).beside(&[&green]),
        Apply::of(&[&deployment("renamed", "colour=blue"), &public]).over(&before),
        Apply::of(&[&relabelled]).over(&[&blue]).beside(&[&public, &deployment("stable", "colour=blue")]),
    ] {
        assert_eq!(apply.faults(), "");
    }
}

#[test]
fn a_port_fails_on_evidence_and_only_if_it_matters() {
    let (web, to) = (deployment("web", "app=web"), |targets| service_to("web", "app=web", targets));
    let faults = |targets| Apply::of(&[&web, &to(targets)]).faults();
    assert_eq!(
        faults(json!([8081])),
        "service/web: it sends port 80 to 8081, where deployment/web refuses connections; it declares http:8080, 81"
    );
    assert!(faults(json!(["htpp"])).contains("\"htpp\", and deployment/web has no such port"));
    assert_eq!([faults(json!([9000])), faults(json!([8080, "metrics"]))], ["", ""]);
    let (good, half) = (to(json!([8080, 9000])), to(json!([8080, 9001])));
    assert!(Apply::of(&[&web, &half]).over(&[&web, &good]).faults().contains("9001"));
    assert!(Apply::of(&[&web, &half, &ingress("web", json!({"number": 81}))]).faults().contains("9001"));
    assert_eq!(Apply::of(&[&web, &with(to(json!([1])), "spec.clusterIP", json!("None"))]).faults(), "");
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "deny", json!({"spec": {"podSelector": {}}}));
    assert_eq!(Apply::of(&[&web, &to(json!([8081]))]).beside(&[&policy]).faults(), "");

    let bare = with(web.clone(), "spec.template.spec.containers", json!([{}]));
    assert!(Apply::of(&[&bare]).over(&[&web]).beside(&[&to(json!(["http"]))]).faults().contains("service/web sends"));
    let is_paused = |workload| {
        Apply::of(&[workload, &to(json!([8081]))]).examine(Origin::Input, Phase::Landed).0.findings[0].1.pause.is_some()
    };
    assert_eq!([&bare, &web].map(is_paused), [true, false]);
    let planned = |targets| Apply::of(&[&web, &to(targets)]).examine(Origin::Input, Phase::Planned).0;
    assert_eq!((planned(json!(["htpp"])).findings.len(), planned(json!([8081])).findings.len()), (1, 0));
}

fn ingress(service: &str, port: Value) -> Object {
    let spec = json!({"defaultBackend": {"service": {"name": service, "port": port}}});
    object("networking.k8s.io/v1", "Ingress", "site", json!({"spec": spec}))
}

#[test]
fn a_route_needs_its_service_and_its_port() {
    let (web, service) = (deployment("web", "app=web"), service("web", "app=web"));
    let faults = |route: Object| Apply::of(&[&route]).beside(&[&service]).faults();
    assert_eq!(
        faults(ingress("wbe", json!({"number": 80}))),
        "ingress/site: it routes to service/wbe, which does not exist; the nearest is service/web"
    );
    let by_target = ingress("web", json!({"number": 8080}));
    assert_eq!(faults(by_target.clone()), "ingress/site: it routes to port 8080 of service/web, which has 80");
    assert_eq!(faults(with(by_target, "spec.ingressClassName", json!("nginx"))), "");
    assert_eq!(faults(ingress("ssl-redirect", json!({"name": "use-annotation"}))), "");
    let route = |backend| {
        object(
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            "site",
            json!({"spec": {"rules": [{"backendRefs": [backend]}]}}),
        )
    };
    assert!(faults(route(json!({"name": "web", "namespace": "other", "port": 80}))).contains("does not exist"));
    for backend in [
        json!({"name": "web", "port": 80}),
        json!({"name": "old", "weight": 0}),
        json!({"name": "a", "kind": "Bucket"}),
    ] {
        assert_eq!(faults(route(backend)), "");
    }
    assert!(faults(with(route(json!({})), "spec.parentRefs", json!([{"name": "edge"}]))).contains("gateway/edge"));
    let moved = with(service.clone(), "spec.ports", json!([{"port": 8080}]));
    let apply = Apply::of(&[&web, &moved]).over(&[&web, &service]).beside(&[&ingress("web", json!({"number": 80}))]);
    assert_eq!(apply.faults(), "service/web: ingress/site routes to its port 80, and it now has 8080");
}

#[test]
fn an_autoscaler_needs_its_target_and_a_cron_job_all_that_its_pods_need() {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "wbe"});
    let autoscaler =
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", json!({"spec": {"scaleTargetRef": target}}));
    assert!(Apply::of(&[&autoscaler, &deployment("web", "")]).faults().ends_with("the nearest is deployment/web"));

    let cron_job =
        |spec| with(object("batch/v1", "CronJob", "report", json!({})), "spec.jobTemplate.spec.template.spec", spec);
    let reading = |source| cron_job(json!({"containers": [{"env": [{"valueFrom": {"secretKeyRef": source}}]}]}));
    let mail = object("v1", "Secret", "mail", json!({"data": {"password": "eA=="}}));
    let faults = |cron_job: Object| Apply::of(&[&cron_job]).beside(&[&mail]).faults();
    let missing = reading(json!({"name": "post", "key": "a"}));
    assert_eq!(faults(missing.clone()), "cronjob/report: its next run needs secret/post, which does not exist");
    assert!(faults(reading(json!({"name": "mail", "key": "pasword"}))).ends_with("of secret/mail, which has password"));
    assert!(faults(cron_job(json!({"serviceAccountName": "robot"}))).contains("serviceaccount/robot"));
    assert!(faults(cron_job(json!({"volumes": [{"persistentVolumeClaim": {"claimName": "a"}}]}))).contains("claim/a"));
    for harmless in [
        reading(json!({"name": "mail", "key": "password"})),
        reading(json!({"name": "post", "key": "a", "optional": true})),
        cron_job(json!({"serviceAccountName": "default", "imagePullSecrets": [{"name": "pull"}]})),
        with(missing, "spec.suspend", json!(true)),
    ] {
        assert_eq!(faults(harmless), "");
    }
}
