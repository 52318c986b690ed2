use tempfile::TempDir;

use super::*;

pub(crate) const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: '{{ workload.name }}'}\nspec:\n  \
    containers:\n  - name: a\n    image: busybox\n    args: ['{{ day | default(1) }}']\n";

/// Reads a configuration that has `t.yaml.j2` beside it.
pub(crate) fn read(config: &str, template: &str) -> (Result<Config, String>, TempDir) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("t.yaml.j2"), template).unwrap();
    std::fs::write(folder.path().join("c"), config).unwrap();
    let read = Config::read(&folder.path().join("c"));
    (read.map_err(|faults| faults.to_string().replace(&format!("{}/", folder.path().display()), "")), folder)
}

#[test]
fn a_fault_in_the_configuration_has_its_line_and_its_field() {
    for (config, wanted) in [
        ("keep: {}\nlimit: {}", "c:2: limit: there is no such field"),
        ("limits:\n  running: 5\n  runningPerUser: 0", "c:3: limits.runningPerUser: must be a whole number above 0"),
        ("limits:\n  logSize: 1", "c:2: limits.logSize: must be from 4KB"),
        ("profiles:\n  big:\n    cpu: 2\n    memory: lots", "c:4: profiles.big.memory: \"lots\" is not a size"),
        ("profiles:\n  big:\n    nodeSelector:\n      a b: c", "c:4: profiles.big.nodeSelector.a b: "),
        ("allowedImages: busybox", "c:1: allowedImages: must be a list"),
        ("keep:\n  logs: 0s", "c:2: keep.logs: must be a second or more"),
        ("\npatience:\n- crash-loop=1m\n- crash=1m", "c:4: patience[1]: \"crash\" is not a cause code"),
        ("namespacePrefix: Team_", "c:1: namespacePrefix: must be"),
        ("services:\n  ingress: {host: a.example}", "c:2: services.ingress: would let anyone use"),
        ("services: {url: 'https://a.example/*'}", "c:1: services.url: must be like"),
        ("services: {url: 'https://*.a.example'}", "c:1: services.url: needs url"),
        ("oidc: {issuer: 'https://a.example', clientId: a}", "c:1: oidc.allowedGroups: is missing"),
        (
            "oidc: {issuer: 'http://a.example', clientId: a, allowedGroups: [a]}",
            "c:1: oidc.issuer: must be a URL with https",
        ),
        ("profiles:\n  gpu:\n    groups:\n    # - a", "c:3: profiles.gpu.groups: must be a list"),
        ("limits: {cpuPerUser: 4}\nprofiles: {a: {}}", "c:2: profiles.a.cpu: must be set"),
        ("limits: {gpuPerUser: 1}\nprofiles: {a: {gpu: 2}}", "c:2: profiles.a.gpu: is above"),
        ("templates:\n  a:\n    file: other.j2", "c:3: templates.a.file: must be a file"),
        (
            "templates:\n  a:\n    file: t.yaml.j2\n    parameters:\n      k: {type: integer, default: x}",
            "c:5: templates.a.parameters.k.default: must be a whole",
        ),
        ("keep: {records: 30}", "c:1: keep.records: needs a unit"),
        ("allowedImages:\n# - busybox", "c:1: allowedImages: must be a list"),
        ("profiles: {a: {}}\nprofiles: {b: {}}", "c:2: profiles: is given twice"),
        ("profiles:\n  a: {nonRoot: true}\n  a: {}", "c:3: profiles.a: is given twice"),
        (
            "templates:\n  a: {file: t.yaml.j2, parameters: {k: {minimum: 1}}}",
            "c:2: templates.a.parameters.k.type: must be",
        ),
        ("- a", "c:1: the configuration is one map"),
    ] {
        let fault = read(config, POD).0.unwrap_err();
        assert!(fault.starts_with(wanted), "{fault}");
    }
}

#[test]
fn a_template_is_tried_at_the_start() {
    let other = POD.replace("}}'}", "}}-b'}");
    for (template, wanted) in [
        (POD.replace("busybox", "{{ image }}"), "t.yaml.j2:7: "),
        (POD.replace("'{{ workload.name }}'", "fixed"), "t.yaml.j2: pod/fixed would have the same name"),
        (format!("{POD}---\n{other}"), "t.yaml.j2: it is not clear which of"),
        (POD.replace("Pod", "ConfigMap"), "t.yaml.j2: it has no workload"),
    ] {
        let fault = read("templates: {a: {file: t.yaml.j2}}", &template).0.unwrap_err();
        assert!(fault.starts_with(wanted), "{fault}");
    }
}

#[test]
fn the_hint_for_an_undefined_value_fits_the_configuration() {
    let read_with = |name: &str| {
        let template = POD.replace("busybox", &format!("image{{{{ {name} }}}}"));
        read("templates: {a: {file: t.yaml.j2, parameters: {n: {}}}}", &template).1
    };
    let faults = Config::read(&read_with("image").path().join("c")).unwrap_err();
    assert!(faults.into_vec().remove(0).hint.unwrap().starts_with("declare it among"));
    assert!(Config::read(&read_with("n").path().join("c")).is_ok());
}

#[test]
fn a_pattern_lets_in_no_other_registry_or_repository() {
    let images = Images(Some(["busybox:*", "registry.example/team/*", "alpine"].map(str::to_owned).into()));
    let is_allowed = |image: &&str| images.check(image).is_ok();
    assert!(["busybox:1.36", "registry.example/team/a/b:1", "alpine"].iter().all(is_allowed));
    let others = [
        "busybox:5000/evil",
        "registry.example/teamx/a",
        "registryxexample/team/a",
        "registry.example/team/../a",
        "alpine:3",
        "x/alpine",
        "",
    ];
    assert_eq!(others.into_iter().find(is_allowed), None);
}

#[test]
fn the_manuals_configuration_is_read_and_shows_the_defaults() {
    let manual = include_str!("../../../../docs/server-operations.md");
    let example = manual.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let [urls, oidc, general, _templates] = example.collect::<Vec<_>>()[..] else {
        panic!("the examples have changed")
    };
    assert!(read(&[urls, oidc].concat(), POD).0.unwrap().oidc.is_some());
    let shown = |config: Config| format!("{:?}", (config.limits, config.keep, config.lifetimes));
    assert_eq!(shown(read(general, POD).0.unwrap()), shown(Config::default()));
}

#[test]
fn a_service_has_a_host_of_its_own_and_no_other_host_is_a_service() {
    const ID: &str = "0123456789abcdef";
    let configured = read("url: https://a.example\nservices: {url: 'https://*.n.example'}", POD).0.unwrap().services;
    let origin = |services: &Services, host: &str| services.wildcard(host, 8080).origin_of("x");
    let hosts = ["127.0.0.1:9", "evil.example:9"].map(|host| origin(&Services::default(), host));
    assert_eq!(
        (hosts, origin(&configured, "")),
        (["http://x.localhost:9", "http://x.localhost:8080"].map(String::from), "https://x.n.example".into())
    );
    for (host, wanted) in [
        ("ID.localhost:9", [true, false]),
        ("ID.N.example.:443", [false, true]),
        ("ID.a.example", [false; 2]),
        ("a.n.example", [false; 2]),
    ] {
        assert_eq!(
            [&Services::default(), &configured].map(|it| it.service_at(&host.replace("ID", ID)).is_some()),
            wanted,
            "{host}"
        );
    }
}
