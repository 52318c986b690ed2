use super::*;

fn deploy_with(change: impl FnOnce(&mut Deploy)) -> Edit {
    let mut deploy = Deploy { image: Some("shop:v1".into()), port: Some(Some(80)), ..Deploy::default() };
    change(&mut deploy);
    Edit::Deploy(Box::new(deploy))
}

fn disk(text: &str) -> Edit {
    deploy_with(|it| it.disks = vec![("web".into(), text.parse().ok())])
}

fn scale(scale: Scale) -> Edit {
    Edit::Scale(vec![("web".into(), scale)])
}

fn find<'a>(objects: &'a [Object], kind: &str) -> &'a Object {
    objects.iter().find(|object| object.kind() == kind).unwrap()
}

fn refusal(objects: &[Object], edit: &Edit) -> String {
    app(objects).change(edit, None, "op").unwrap_err().to_string()
}

#[test]
fn a_new_disk_runs_the_release_command_again_and_allows_one_replica() {
    let first = after(&[], deploy_with(|it| it.release = Some(Some("migrate".into()))), None);
    let mounted = after(&first, disk("/data:1GB:fast"), None);
    assert_ne!(app(&first).settings.release_run, app(&mounted).settings.release_run);
    assert_eq!(
        find(&mounted, "Job").pod_spec().key("affinity"),
        find(&mounted, "Deployment").pod_spec().key("affinity")
    );
    let grown = after(&mounted, disk("/data:2GB"), None);
    assert_eq!(find(&grown, "PersistentVolumeClaim").at("spec.storageClassName").text(), "fast");
    assert_eq!(find(&grown, "Job"), find(&mounted, "Job"));
    assert!(refusal(&mounted, &scale(Scale::Count(2))).contains("more than one replica"));

    let mut rolled_back = app(&mounted);
    rolled_back.record_disk_size("web", find(&grown, "PersistentVolumeClaim"));
    assert_eq!(rolled_back.settings, app(&grown).settings);
    let (scaled, mut objects) = (after(&after(&mounted, disk("none"), None), scale(Scale::Count(3)), None), mounted);
    adjust_for_rollback("shop", &mut objects, &scaled, &scaled).unwrap();
    assert_eq!(app(&objects).counts["web"], Count::Wanted(1));
}

#[test]
fn autoscaling_needs_a_cpu_limit_and_yields_only_to_a_fixed_count() {
    let (first, range) = (after(&[], deploy_with(|_| {}), None), scale(Scale::Between(2, 5, None)));
    assert!(refusal(&first, &range).contains("CPU limit"));
    let limited = after(&first, Edit::Limits(vec![("web".into(), Limit::Cpu("1".parse().ok()))]), None);
    let scaled = after(&limited, range, None);
    assert_eq!(app(&scaled).counts["web"], Count::Wanted(2));
    assert!(!find(&exported(&app(&scaled)), "Deployment").at("spec.replicas").exists());
    assert!(refusal(&scaled, &scale(Scale::Count(3))).contains("autoscaled between 2 and 5"));
    assert_eq!(after(&scaled, scale(Scale::Fixed(1)), None), limited);
    assert!([(0, 1), (3, 2)].iter().all(|(min, max)| scale(Scale::Between(*min, *max, None)).faults().len() == 1));
}

#[test]
fn a_scheduled_command_is_suspended_while_the_app_is_stopped_also_in_a_rollback() {
    let schedule = |name: &str| Edit::Schedule(name.into(), Some(Schedule::new("@daily", "Etc/UTC", "tidy")));
    let first = after(&[], deploy_with(|_| {}), None);
    let mut scheduled = after(&first, schedule("tidy"), None);
    let stopped = after(&scheduled, Edit::Stop, None);
    assert_eq!([&scheduled, &stopped].map(|it| find(it, "CronJob").at("spec.suspend").is_true()), [false, true]);
    adjust_for_rollback("shop", &mut scheduled, &stopped, &stopped).unwrap();
    assert!(find(&scheduled, "CronJob").at("spec.suspend").is_true());
    assert!(refusal(&first, &schedule("web")).contains("both") && refusal(&first, &schedule("A b")).contains("A b"));
}

#[test]
fn a_url_has_the_scheme_and_the_port_that_serve_its_host() {
    let served = |change: fn(&mut Deploy)| {
        let edit = deploy_with(|it| {
            it.hosts = Some(vec!["a.shop.test".into(), "b.test".into()]);
            change(it);
        });
        app(&after(&[], edit, None))
    };
    assert_eq!(app(&after(&[], deploy_with(|_| {}), None)).urls("ns", None), ["http://shop.ns.svc"]);
    assert_eq!(served(|it| it.tls = Some(Some(Tls::Issuer("a".into())))).urls("ns", None)[1], "https://b.test");
    let listeners =
        json!([{"protocol": "HTTP", "port": 8000}, {"protocol": "HTTPS", "port": 443, "hostname": "*.shop.test"}]);
    let routed = served(|it| it.gateway = Some(Some("edge/main".into())));
    let gateway = Object::new(json!({"spec": {"listeners": listeners}}));
    assert_eq!(routed.urls("ns", Some(&gateway)), ["https://a.shop.test", "http://b.test:8000"]);
    assert!(
        refusal(&routed.objects(), &deploy_with(|it| it.ingress_class = Some(Some("a".into())))).contains("Gateway")
    );
}
