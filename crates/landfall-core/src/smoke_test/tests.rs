use super::*;

fn deployment(change: impl FnOnce(&mut Value)) -> Object {
    let template = json!({"metadata": {"labels": {"app": "web", "tier": "front", "team": "a"}}, "spec": {"containers": [{"name": "app"}]}});
    let mut object = json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop", "annotations": {CHECK: "echo $(id) $$"}},
        "spec": {"selector": {"matchLabels": {"app": "web", "tier": "front"}}, "template": template}});
    change(&mut object);
    Object::new(object)
}

fn around(selectors: &[Value], policies: &[(&str, Value)]) -> NamespaceObjects {
    let service = |selector| Object::new(json!({"spec": {"selector": selector}}));
    let policy = |(namespace, spec): &(&str, Value)| {
        Object::new(json!({"kind": "NetworkPolicy", "metadata": {"name": "p", "namespace": namespace}, "spec": spec}))
    };
    let pvc = |(name, mode)| Object::new(json!({"metadata": {"name": name}, "spec": {"accessModes": [mode]}}));
    NamespaceObjects {
        services: Some(selectors.iter().map(service).collect()),
        network_policies: Some(policies.iter().map(policy).collect()),
        pvcs: [("one", "ReadWriteOnce"), ("many", "ReadWriteMany")].map(pvc).into(),
    }
}

#[test]
fn a_trial_pod_drops_the_fewest_labels_that_hide_it_from_services_and_not_from_network_policies() {
    let labels = |around| {
        let pod = trial_pod(&deployment(|_| {}), "t", &around)?;
        Ok::<_, String>(Vec::from_iter(pod.at("metadata.labels").entries().map(|(key, _)| key)).join(" "))
    };
    let (both, app) = (json!({"app": "web", "tier": "front"}), json!({"matchLabels": {"app": "web"}}));
    assert_eq!(labels(around(&[], &[])).unwrap(), "team tier");
    assert_eq!(labels(around(&[json!({"app": "web"}), json!({"team": "a"})], &[])).unwrap(), "tier");
    assert_eq!(labels(around(&[both], &[("shop", json!({"podSelector": app}))])).unwrap(), "app team");
    let admits = |peer| json!({"podSelector": {}, "ingress": [{"from": [peer]}]});
    let (local, remote) =
        (admits(json!({"podSelector": app})), admits(json!({"podSelector": app, "namespaceSelector": {}})));
    for (policy, is_safe) in [(("shop", local.clone()), false), (("db", local), true), (("db", remote), false)] {
        assert_eq!(labels(around(&[json!({"app": "web"})], &[policy])).is_ok(), is_safe);
    }
    assert!(labels(NamespaceObjects::default()).unwrap_err().contains("forbidden"));
}

#[test]
fn there_is_no_trial_pod_where_a_second_pod_is_not_safe() {
    let with = |path: &str, value| deployment(|it| crate::field::set(it, &path.split('.').collect::<Vec<_>>(), value));
    let mounting =
        |pvc| with("spec.template.spec.volumes", json!([{"name": "v", "persistentVolumeClaim": {"claimName": pvc}}]));
    for (workload, why) in [
        (with("kind", json!("StatefulSet")), "StatefulSet"),
        (with("spec.strategy.type", json!("Recreate")), "Recreate"),
        (with("spec.strategy.rollingUpdate.maxSurge", json!(0)), "maxSurge"),
        (with("spec.template.spec.hostNetwork", json!(true)), "ports"),
        (mounting("one"), "one node"),
        (mounting("unknown"), "one node"),
    ] {
        assert!(trial_pod(&workload, "t", &around(&[], &[])).unwrap_err().contains(why));
    }
    assert!(trial_pod(&mounting("many"), "t", &around(&[], &[])).is_ok());

    let test = SmokeTest::of(&Manifest::generated(mounting("one"))).unwrap().unwrap();
    let job = test.job(&mounting("one"), "c", "10.0.0.1", &around(&[], &[])).unwrap();
    assert_eq!(job.pod_spec().key("volumes").0, &json!([{"name": "v", "emptyDir": {}}]));
    assert_eq!(job.pod_spec().0["containers"][0]["command"], json!(["/bin/sh", "-c", "echo $$(id) $$$$"]));
}

#[test]
fn an_annotation_that_would_have_no_effect_is_a_fault() {
    let changes: [fn(&mut Value); 5] = [
        |it| it["kind"] = "DaemonSet".into(),
        |it| it["metadata"]["annotations"][CHECK] = " ".into(),
        |it| it["metadata"]["annotations"][TIMEOUT] = "soon".into(),
        |it| it["metadata"]["annotations"][TIMEOUT] = "0s".into(),
        |it| it["metadata"]["annotations"] = json!({IMAGE: "curl"}),
    ];
    for change in changes {
        assert!(SmokeTest::of(&Manifest::generated(deployment(change))).is_err());
    }
    let [one, other] = ["a", "b"].map(|end| name(&("x".repeat(200) + end), "check", "0123456789"));
    assert!(one != other && one.len() < 56);
}
