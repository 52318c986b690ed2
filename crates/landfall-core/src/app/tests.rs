mod pinning;
mod production;

use std::sync::atomic::{AtomicU32, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::field::Field;
use crate::release::Inventory;

static OPERATIONS: AtomicU32 = AtomicU32::new(0);

fn facts(digest: &str, ports: &[&str]) -> ImageInfo {
    let ports: BTreeMap<_, _> = ports.iter().map(|port| (port, json!({}))).collect();
    ImageInfo::new(
        Some(digest.to_owned()),
        "sha256:amd64".to_owned(),
        Field(&json!({"config": {"ExposedPorts": ports}})),
    )
}

/// Makes a change as an operation does: to the app that the last revision's objects are.
fn after(objects: &[Object], change: Edit, facts: Option<ImageInfo>) -> Vec<Object> {
    let mut app = App::of("shop", objects, &[]).unwrap().unwrap_or(App { name: "shop".into(), ..App::default() });
    let unchanged = app.clone();
    app.change(&change, facts.as_ref(), &format!("op{}", OPERATIONS.fetch_add(1, Ordering::Relaxed))).unwrap();
    let mut inventory = Inventory::default();
    objects.iter().filter(|object| object.kind() == "Job").for_each(|job| inventory.end(job, true));
    app.objects_after(&Previous { app: &unchanged, objects, inventory: &inventory, live: objects })
}

fn deploy(procfile: Option<&str>) -> Edit {
    let procfile = procfile.map(|text| Some(Procfile::read("Procfile", text.as_bytes()).unwrap()));
    Edit::Deploy(Box::new(Deploy { image: Some("shop:v1".into()), procfile, ..Deploy::default() }))
}

fn app(objects: &[Object]) -> App {
    App::of("shop", objects, &[]).unwrap().unwrap()
}

#[test]
fn the_port_follows_the_image_unless_it_was_named_or_the_registry_is_away() {
    let first = after(&[], deploy(None), Some(facts("a", &["53/udp", "9090/tcp", "8080"])));
    assert_eq!(app(&first).settings.port, Some(8080));
    assert_eq!(after(&first, deploy(None), None), first);
    assert_eq!(app(&after(&first, deploy(None), Some(facts("b", &["80", "8080/tcp"])))).settings.port, Some(8080));
    let portless = after(&first, deploy(None), Some(facts("b", &[])));
    assert!(first.iter().any(Object::is_service) && !portless.iter().any(Object::is_service));
    let named = after(&first, Edit::Deploy(Box::new(Deploy { port: Some(Some(3000)), ..Deploy::default() })), None);
    assert_eq!(app(&after(&named, deploy(None), Some(facts("c", &["80"])))).settings.port, Some(3000));
}

#[test]
fn stopping_twice_and_deploying_meanwhile_forgets_no_count() {
    let mut objects = after(&[], deploy(Some("web: a\nMail_Worker: b")), None);
    let scale = Edit::Scale(vec![("web".into(), Scale::Count(3)), ("Mail_Worker".into(), Scale::Count(2))]);
    for change in [scale, Edit::Stop, Edit::Stop, deploy(Some("web: a\nMail_Worker: b\nclock: c"))] {
        objects = after(&objects, change, None);
    }
    assert!(app(&objects).is_stopped());
    let counts: Vec<Count> = app(&after(&objects, Edit::Start, None)).counts.into_values().collect();
    assert_eq!(counts, [2, 0, 3].map(Count::Wanted));
}

#[test]
fn a_rollback_keeps_the_counts() {
    let first = after(&[], deploy(None), Some(facts("sha256:a", &[])));
    let scaled = after(&first, Edit::Scale(vec![("web".into(), Scale::Count(4))]), None);
    let moved = after(&scaled, deploy(None), Some(facts("sha256:b", &[])));
    let mut objects = first.clone();
    adjust_for_rollback("shop", &mut objects, &moved, &moved).unwrap();
    assert_eq!(objects, scaled);
}

#[test]
fn settings_of_each_format_are_written_back_as_they_were_and_newer_ones_are_refused() {
    let holder = |json: &str| [Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {SETTINGS: json}}))];
    let parsed = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    for (stored, hosts) in
        [(include_str!("../../fixtures/app-format-1.json"), 1), (include_str!("../../fixtures/app-format-2.json"), 2)]
    {
        let (settings, [mut written]) = (read_settings(&holder(stored)).unwrap().unwrap(), holder(""));
        write_settings(&mut written, &settings);
        assert_eq!(parsed(written.at("data").key(SETTINGS).text()), parsed(stored));
        assert_eq!(settings.hosts, ["shop.example.com", "www.example.com"][..hosts]);
        assert_eq!(settings.processes["web"].memory.unwrap().to_string(), "512Mi");
    }
    assert!(read_settings(&holder(r#"{"format": 3, "image": []}"#)).unwrap_err().message.contains("newer"));
}

#[test]
fn each_host_gets_a_rule_and_none_is_dropped_for_want_of_a_port() {
    let serve = |hosts: &[&str]| {
        let hosts = Some(hosts.iter().map(|host| (*host).to_owned()).collect());
        Edit::Deploy(Box::new(Deploy { image: Some("shop:v1".into()), hosts, ..Deploy::default() }))
    };
    let served = |objects: &[Object]| -> Vec<String> {
        let rules = objects.iter().flat_map(|object| object.at("spec.rules").items());
        rules.map(|rule| rule.key("host").text().to_owned()).collect()
    };
    let first = after(&[], serve(&["b.example", "a.example", "b.example"]), Some(facts("a", &["80"])));
    assert_eq!(served(&after(&first, deploy(None), None)), ["b.example", "a.example"]);
    assert_eq!(served(&after(&first, serve(&["c.example"]), None)), ["c.example"]);
    assert!(after(&first, serve(&[]), Some(facts("b", &[]))).iter().all(|object| object.kind() != "Ingress"));
    assert_eq!(serve(&["a.example", "Not a host"]).faults().len(), 1);

    let lost_its_port = app(&first).change(&deploy(None), Some(&facts("b", &[])), "op");
    let has_no_port = App { name: "shop".into(), ..App::default() }.change(&serve(&["a.example"]), None, "op");
    for refusal in [lost_its_port, has_no_port] {
        assert!(refusal.unwrap_err().to_string().contains("--host needs a port"));
    }
}

#[test]
fn a_command_gets_a_shell_only_if_it_needs_one_and_takes_its_place_where_it_can() {
    let script = |command| command_line::words(command).last().unwrap().clone();
    assert_eq!(command_line::words("bin/serve  --port=80"), ["bin/serve", "--port=80"]);
    assert_eq!(script("serve -p $PORT 2>&1"), "exec serve -p $PORT 2>&1");
    for command in ["cd app", "(serve)", "serve | tee log", "exec serve"] {
        assert_eq!(script(command), command);
    }
}

#[test]
fn a_procfile_is_read_as_people_write_it_and_each_bad_line_is_named() {
    let text = "\u{feff}# types\r\n\r\n  Web : serve \\\r\n   --at a:b\r\nrelease:migrate\r\n";
    let procfile = Procfile::read("Procfile", text.as_bytes()).unwrap();
    assert_eq!(procfile.processes, BTreeMap::from([("web".into(), Some("serve    --at a:b".into()))]));
    assert_eq!(procfile.release.as_deref(), Some("migrate"));
    let faults = Procfile::read("Procfile", b"a_b: x\nserve\nA-b: y\nc:\nd e: f").unwrap_err().into_vec();
    assert_eq!(faults.iter().map(|fault| fault.line.unwrap()).collect::<Vec<_>>(), [2, 3, 4, 5]);
}

#[test]
fn a_dotenv_is_read_as_people_write_it_and_nothing_is_expanded() {
    let text = "\u{feff}# note\r\nexport A = $HOME # why\r\nB=\"1\r\n2\\n\\\"\\d\" # c\r\nC='it'\\''s ${X}'\nD=#fff\nE= # no\nexported=a=b";
    let read = read_dotenv(".env", text.as_bytes()).unwrap();
    let read: Vec<(&str, &str)> = read.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let expected =
        [("A", "$HOME"), ("B", "1\n2\n\"\\d"), ("C", "it's ${X}"), ("D", "#fff"), ("E", ""), ("exported", "a=b")];
    assert_eq!(read, expected);
    let faults = read_dotenv(".env", b"A='1\n2'\nhunter2\nB=\"x\" hunter2\n1=2\nC=\"hunter2\nD=1").unwrap_err();
    assert!(!faults.to_string().contains("hunter2"));
    assert_eq!(faults.into_vec().iter().map(|fault| fault.line.unwrap()).collect::<Vec<_>>(), [3, 4, 5, 6]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_text_survives_a_dotenv_and_a_revision(value in "[^\0]{0,30}") {
        let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\r', "\\r");
        let read = read_dotenv(".env", format!("A=\"{escaped}\"\n").as_bytes()).unwrap();
        let change = Edit::Config(read.into_iter().map(|(name, value)| (name, Some(value))).collect());
        prop_assert_eq!(&app(&after(&after(&[], deploy(None), None), change, None)).config["A"], &value);
    }

    #[test]
    fn no_file_panics(text in "[aé=:#'\"\\\\ \n\r]{0,24}") {
        let lines = u32::try_from(text.split(['\n', '\r']).count()).unwrap();
        let faults = [read_dotenv("f", text.as_bytes()).err(), Procfile::read("f", text.as_bytes()).err()];
        prop_assert!(faults.into_iter().flatten().flat_map(crate::fault::Faults::into_vec).all(|fault| fault.line <= Some(lines)));
    }
}
