use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::object::Object;

fn hook(name: &str, events: &str, weight: &str) -> Manifest {
    let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight});
    Manifest::generated(Object::new(json!({"metadata": {"name": name, "annotations": annotations}})))
}

#[test]
fn hooks_run_by_weight_and_then_name_and_are_read_as_leniently_as_by_helm() {
    let hooks = [
        hook("d", "pre-install", "10"),
        hook("c", "post-install, Pre-Install", ""),
        hook("b", "pre-install", "heavy"),
        hook("z", "pre-install,test-success", "-1"),
        hook("a", "pre-upgrade", "0"),
    ];
    let names = |event| hooks_for(&hooks, event).iter().map(|hook| hook.object.name()).collect::<String>();
    assert_eq!(
        [HookEvent::Pre(Occasion::Install), HookEvent::Post(Occasion::Install), HookEvent::Test].map(names),
        ["zbcd", "c", "z"]
    );
    assert_eq!(unknown_event(&hook("a", "pre-install,crd-install", "").object).unwrap(), "crd-install");
}

#[test]
fn a_fault_names_its_template_and_duplicate_keys_are_read_as_by_helm() {
    let text = "---\n# Source: shop/crds/a.yaml\n# A comment\n---\nkind: A\n---\nkind: B\n\
        ---\n# Source: shop/templates/b.yaml\napiVersion: v1\nkind: Pod\nmetadata: {generateName: b-}\nx: 1\nx: 2\n";
    let (manifests, faults) = read_output(text, "abc", |path| !crds::is_in_crds(path));
    assert_eq!((manifests[0].object.name(), manifests[0].object.at("x").int(), faults.len()), ("b-abc", Some(2), 0));
    assert_eq!(manifests[0].place(), "shop/templates/b.yaml (rendered):1");
    assert_eq!(read_output(text, "", crds::is_in_crds).1[0].file.as_deref(), Some("shop/crds/a.yaml (rendered)"));
    let paths = ["a/charts/b/crds/c.yaml", "a/templates/crds/c.yaml", "a/charts/crds/templates/c.yaml"];
    assert_eq!(paths.map(crds::is_in_crds), [true, false, false]);
    assert!(read_output("", "", |_| true).1.is_empty());
}

#[test]
fn a_record_is_read_back_and_drops_the_charts_files_only_if_it_must() {
    let noise = |seed: u64| {
        (0..150_000_u64)
            .map(|n| format!("{:x}", (n + seed).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8))
            .collect::<String>()
    };
    let release = |rest: Value| {
        let json = json!({"name": "shop", "chart": {"files": rest[0]}, "manifest": rest[1], "unknown": 1});
        HelmRelease::of_dry_run(format!("Pulled: x\n{json}\n").as_bytes()).unwrap()
    };
    let mut small = release(json!(["a", "b"]));
    small.begin(3, Occasion::Upgrade, None, Timestamp::UNIX_EPOCH);
    let secret = small.pack(Timestamp::UNIX_EPOCH);
    assert_eq!((secret.name(), HelmRelease::unpack(&secret).unwrap()), ("sh.helm.release.v1.shop.v3", small.clone()));
    assert!(HelmHead::read(&secret).unwrap().is_pending());
    let shrunk = [small.shrink(), release(json!([noise(1), ""])).shrink(), release(json!(["", noise(2)])).shrink()];
    assert_eq!(shrunk.map(Result::ok), [Some(false), Some(true), None]);
}

#[test]
fn a_crd_loses_data_with_a_version_or_a_field() {
    let crd = |name: &str, spec: Value| {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
        Object::new(json!({"spec": {"versions": [{"name": name, "served": true, "schema": schema}]}}))
    };
    let list = |fields: Value| json!({"properties": {"parts": {"items": {"properties": fields}}}});
    let (live, open) =
        (crd("v1", list(json!({"a": {"type": "string"}}))), json!({"x-kubernetes-preserve-unknown-fields": true}));
    for (new, loss) in [
        (crd("v1", list(json!({"a": {"type": "string"}, "b": {}}))), None),
        (crd("v1", open.clone()), None),
        (crd("v1", list(json!({"b": {}}))), Some("the field v1.spec.parts.*.a")),
        (crd("v1", list(json!({"a": {"type": "object"}}))), Some("the field v1.spec.parts.*.a")),
        (crd("v2", open.clone()), Some("the version v1")),
    ] {
        assert_eq!(crds::loss(&live, &new).as_deref(), loss);
    }
    assert_eq!(crds::loss(&crd("v1", open), &live).unwrap(), "the field v1.spec.*");
}
