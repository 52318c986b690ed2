//! Each target takes any bytes. A panic, a hang, much memory or a broken assertion is a finding.

#[path = "../../crates/landfall-controller/src/hook/sync.rs"]
mod hook;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use landfall_core::app::{App, Deploy, Edit, Procfile, read_dotenv};
use landfall_core::check::shape_faults;
use landfall_core::input::{Reader, Values, to_yaml};
use landfall_core::nodes::{DaemonJob, Parallelism, Toleration};
use landfall_core::object::Object;
use landfall_core::rules::Rulebook;
use landfall_core::size::{Cpu, Memory};
use landfall_core::track::{PatienceRule, Policy, judge_saved};
use landfall_core::{duration, plan, release, secrets};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Runs the target of this name.
pub fn run(name: &str, bytes: &[u8]) {
    let target: fn(&[u8]) = match name {
        "manifests" => manifests,
        "quantities" => quantities,
        "procfile" => procfile,
        "dotenv" => dotenv,
        "templates" => templates,
        "rules" => rules,
        "records" => records,
        "hook" => |bytes| drop(serde_json::from_slice(bytes).map(hook::answer)),
        _ => unreachable!("there is no target {name:?}"),
    };
    target(bytes);
}

fn objects_in(bytes: &[u8]) -> Vec<Object> {
    let mut reader = Reader::default();
    reader.read("input", bytes);
    let manifests = reader.finish().0;
    manifests.iter().for_each(|manifest| drop(shape_faults(manifest)));
    manifests.into_iter().map(|manifest| manifest.object).collect()
}

fn now() -> Timestamp {
    duration::after(Timestamp::UNIX_EPOCH, Duration::from_secs(1_800_000_000))
}

/// What is read is also written so that it reads the same, compared, and judged.
fn manifests(bytes: &[u8]) {
    let objects = objects_in(bytes);
    for object in &objects {
        assert_eq!(objects_in(to_yaml(object.json()).as_bytes()), std::slice::from_ref(object));
        drop(plan::with_difference(
            plan::Change::new(object.reference(), plan::Step::Change, None),
            objects.first(),
            object,
        ));
        drop((plan::Takeover::foreign_fields(&objects[0], object), plan::predict(object, &objects[0], None)));
        drop((
            DaemonJob(object).due(now()),
            DaemonJob(object).policy(),
            landfall_core::status::results_in_status(object),
        ));
    }
    judge_saved(objects, &Policy::default(), now());
}

/// A size is printed as what it is.
fn quantities(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    if let Ok(memory) = text.parse::<Memory>() {
        assert_eq!(memory.to_string().parse(), Ok(memory));
    }
    if let Ok(cpu) = text.parse::<Cpu>() {
        assert_eq!(cpu.to_string().parse(), Ok(cpu));
    }
    drop(duration::parse(text).map(|time| (duration::display(time), duration::after(now(), time))));
    drop((text.parse::<PatienceRule>(), text.parse::<Parallelism>(), text.parse::<Toleration>()));
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "a"},
        "spec": {"resources": {"requests": {"storage": text}}}, "status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}});
    judge_saved(vec![Object::new(claim)], &Policy::default(), now());
}

fn deploy(deploy: Deploy) {
    let change = Edit::Deploy(Box::new(Deploy { image: Some("shop:1".to_owned()), ..deploy }));
    let mut app = App { name: "shop".to_owned(), ..App::default() };
    if change.faults().is_empty() && app.change(&change, None, "1").is_ok() {
        let stored = App::of("shop", &app.objects(), &[]).ok().flatten();
        let given = |app: App| (app.settings.processes, app.settings.release, app.config);
        assert_eq!(stored.map(given), Some(given(app)));
    }
}

fn procfile(bytes: &[u8]) {
    if let Ok(procfile) = Procfile::read("Procfile", bytes) {
        deploy(Deploy { procfile: Some(Some(procfile)), ..Deploy::default() });
    }
}

fn dotenv(bytes: &[u8]) {
    if let Ok(config) = read_dotenv(".env", bytes) {
        deploy(Deploy { config, ..Deploy::default() });
    }
}

/// The input is the template, the file that it may include, and a file of values.
fn templates(bytes: &[u8]) {
    const VALUES: &str = r#"{name: shop, text: "a: \"b\" #c\nd: e", count: 3, list: [1, two], map: {key: value}}"#;
    let Ok(values) = Values::default().read("values", VALUES.as_bytes()) else { unreachable!("the values are valid") };
    let (mut reader, itself) = (Reader::default(), bytes.to_vec());
    drop(values.clone().read("values", bytes));
    reader.read_template("input.j2", bytes, &values, Arc::new(move |name| Ok((name == "a").then(|| itself.clone()))));
    reader.finish();
}

/// Rules, and after a NUL the objects that they judge.
fn rules(bytes: &[u8]) {
    let (mut parts, mut rules) = (bytes.splitn(2, |byte| *byte == 0), Rulebook::default());
    if rules.add("rules", parts.next().unwrap_or_default()).is_ok() {
        let mut policy = Policy::default();
        (policy.rules, policy.explains) = (Arc::new(rules), true);
        judge_saved(objects_in(parts.next().unwrap_or_default()), &policy, now());
    }
}

/// A header, and on the next line a body. They get the compression and the checksum that no fuzzer would guess.
fn records(bytes: &[u8]) {
    let mut lines = bytes.splitn(2, |byte| *byte == b'\n');
    let Some(Ok(mut header @ Value::Object(_))) = lines.next().map(serde_json::from_slice) else { return };
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    let Ok(body) = encoder.write_all(lines.next().unwrap_or_default()).and_then(|()| encoder.finish()) else { return };
    header["digest"] = Sha256::digest(&body)[..16].iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    let data = json!({"header": secrets::encode(header.to_string().as_bytes()), "body": secrets::encode(&body)});
    let head = Object::new(json!({"metadata": {"name": "landfall.shop.v2"}, "data": data}));
    drop(release::part_names(&head));
    if let Ok(record) = release::unpack(&head, &[]) {
        drop(App::of("shop", &record.manifests, &[]).map(|app| app.map(|app| app.objects())));
        assert_eq!(
            record.pack().ok().and_then(|stored| release::unpack(&stored.head, &stored.parts).ok()),
            Some(record)
        );
    }
}
