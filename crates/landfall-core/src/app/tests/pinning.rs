//! Which image an app's workloads name, and when that changes.

use super::*;

const TAG: &str = "registry.example/web:v1";

/// The objects of a revision from before pinning: `web`, a `worker` scaled to 0, and a release command.
fn unpinned() -> Vec<Object> {
    serde_json::from_str(include_str!("../../../fixtures/app-unpinned.json")).unwrap()
}

fn digest_of(objects: &[Object]) -> String {
    app(objects).settings.digest.unwrap()
}

fn redeploy(objects: &[Object], digest: Option<&str>) -> Vec<Object> {
    after(objects, Edit::Deploy(Box::default()), digest.map(|digest| facts(digest, &["8080"])))
}

/// The images of the release command, `web` and `worker`.
fn images(objects: &[Object]) -> Vec<&str> {
    let containers = objects.iter().flat_map(|object| object.pod_spec().key("containers").items());
    containers.map(|container| container.key("image").text()).collect()
}

/// Their pod templates, but for the token that the apply puts back.
fn templates(objects: &[Object]) -> Vec<serde_json::Value> {
    let template = |mut workload: Object| {
        crate::plan::restart::set_token(&mut workload, None);
        workload.at("spec.template").0.clone()
    };
    objects.iter().filter(|object| object.is_workload()).cloned().map(template).collect()
}

#[test]
fn every_workload_names_the_indexs_digest_after_its_tag() {
    let procfile = Some("web: a\nworker: b\nrelease: c");
    let objects = after(&[], deploy(procfile), Some(facts("sha256:a", &[])));
    assert_eq!(images(&objects), ["shop:v1@sha256:a"; 3]);
    assert_eq!(images(&exported(&app(&objects))), ["shop:v1@sha256:a"; 3]);
    assert_eq!(images(&after(&[], deploy(procfile), None)), ["shop:v1"; 3]);
    let by_digest = Edit::Deploy(Box::new(Deploy { image: Some("shop@sha256:b".into()), ..Deploy::default() }));
    assert_eq!(images(&after(&objects, by_digest, Some(facts("sha256:b", &[])))), ["shop@sha256:b"; 3]);
}

#[test]
fn a_registry_that_goes_away_leaves_the_pin_on_its_own_tag_alone() {
    let first = after(&[], deploy(Some("web: a\nrelease: c")), Some(facts("sha256:a", &[])));
    assert_eq!(redeploy(&first, None), first);
    let other = Edit::Deploy(Box::new(Deploy { image: Some("shop:v2".into()), ..Deploy::default() }));
    assert_eq!(images(&after(&first, other, None)), ["shop:v2"; 2]);
}

#[test]
fn a_registry_that_comes_back_restarts_the_pods_only_if_they_may_run_another_image() {
    let first = after(&[], deploy(Some("web: a\nrelease: c")), None);
    let pod = |digest: &&str| {
        let sidecar = json!({"name": "proxy", "imageID": "proxy@sha256:p"});
        Object::new(
            json!({"status": {"containerStatuses": [{"name": "web", "imageID": format!("shop@{digest}")}, sidecar]}}),
        )
    };
    for (running, is_kept) in
        [(&["sha256:a", "sha256:amd64"][..], true), (&["sha256:a", "sha256:older"], false), (&[], false)]
    {
        let (mut app, facts) = (app(&first), facts("sha256:a", &[]));
        app.record_running_digest(&facts, &running.iter().map(pod).collect::<Vec<_>>());
        let (unchanged, inventory) = (app.clone(), Inventory::default());
        app.change(&deploy(None), Some(&facts), "later").unwrap();
        let next =
            app.objects_after(&Previous { app: &unchanged, objects: &first, inventory: &inventory, live: &first });
        assert_eq!(templates(&next) == templates(&first), is_kept, "{running:?}");
        assert_eq!(images(&after(&next, Edit::Restart(Vec::new()), None))[1], "shop:v1@sha256:a");
    }
}

#[test]
fn an_unpinned_app_is_not_restarted_and_its_release_command_is_not_run_only_to_pin_it() {
    let (old, digest) = (unpinned(), digest_of(&unpinned()));
    let scaled = after(&old, Edit::Scale(vec![("web".into(), Scale::Count(3))]), None);
    assert_eq!(redeploy(&old, Some(&digest))[0].at("data"), old[0].at("data"));
    for next in [redeploy(&old, Some(&digest)), redeploy(&old, None), redeploy(&scaled, Some(&digest)), scaled] {
        assert_eq!(templates(&next), templates(&old));
    }
}

#[test]
fn an_unpinned_process_type_is_pinned_when_its_pods_are_replaced_anyway() {
    let (old, digest) = (unpinned(), digest_of(&unpinned()));
    let pinned = format!("{TAG}@{digest}");
    for (change, wanted) in [
        (Edit::Restart(vec!["web".into()]), [TAG, &pinned, TAG]),
        (Edit::Scale(vec![("worker".into(), Scale::Count(1))]), [TAG, TAG, &pinned]),
        (Edit::Config(vec![("A".into(), Some("2".into()))]), [TAG, &pinned, &pinned]),
        (Edit::Placement(vec![("disk".into(), Some("ssd".into()))]), [TAG, &pinned, &pinned]),
    ] {
        let next = after(&old, change, None);
        assert_eq!(images(&next), wanted);
        assert_eq!(templates(&redeploy(&next, Some(&digest))), templates(&next));
    }
    assert_eq!(images(&redeploy(&old, Some("sha256:b"))), [&format!("{TAG}@sha256:b"); 3]);
    assert_eq!(images(&exported(&app(&old))), [&pinned; 3]);
    let mut copied = old.clone();
    copied.iter_mut().for_each(pin_image);
    assert_eq!(images(&copied), [&pinned; 3]);
}

#[test]
fn going_back_pins_an_unpinned_revision_unless_its_pods_still_run_and_their_tag_has_not_moved() {
    let (old, digest) = (unpinned(), digest_of(&unpinned()));
    let (restarted, moved) = (after(&old, Edit::Restart(Vec::new()), None), redeploy(&old, Some("sha256:b")));
    let pinned = format!("{TAG}@{digest}");
    for (latest, live, wanted) in [(&restarted, &old, TAG), (&restarted, &restarted, &pinned), (&moved, &old, &pinned)]
    {
        let mut objects = old.clone();
        adjust_for_rollback("shop", &mut objects, latest, live).unwrap();
        assert_eq!(images(&objects), [TAG, wanted, wanted]);
    }
}
