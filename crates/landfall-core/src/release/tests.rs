use serde_json::json;

use super::*;
use crate::object::Object;
use crate::plan::{ReleaseName, mark_created_by};
use crate::secrets;
use crate::status::CauseCode;

/// As a cluster stored it. Every later version must read this file as it is: add a fixture for a new format instead.
const FORMAT_1: &str = include_str!("../../fixtures/release-format-1.json");

fn release() -> ReleaseName {
    ReleaseName { name: "shop".into(), namespace: "shop".into() }
}

fn fixture() -> Record {
    unpack(&serde_json::from_str(FORMAT_1).unwrap(), &[]).unwrap()
}

fn stored(uid: &str, operation: &str) -> Object {
    let mut object = Object::new(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "uid": uid}, "data": {"a": "1"}}),
    );
    release().mark(&mut object, None);
    mark_created_by(&mut object, operation);
    object
}

#[test]
fn a_record_of_format_1_opens_whole() {
    let Record { revision, manifests, inventory, .. } = fixture();
    assert_eq!((revision.release.as_str(), revision.number, revision.user.as_str()), ("shop", 2, "admin"));
    assert_eq!((revision.outcome, revision.causes[0].code), (Some(Outcome::Failed), CauseCode::JobFailed));
    assert_eq!(revision.causes[0].log, ["row 17 is invalid"]);
    let names: Vec<String> = manifests.iter().map(|object| object.reference().to_string()).collect();
    assert_eq!(names, ["job/migrate", "configmap/settings", "secret/login", "job/import"]);
    assert!(inventory.entries().all(|entry| entry.uid.is_some()) && inventory.entries().count() == 4);
    assert!(inventory.get(&manifests[0]).unwrap().has_completed(&manifests[0]));
    assert_eq!(inventory.get(&manifests[1]).unwrap().original(1).unwrap().at("data.mode").text(), "theirs");
    assert_eq!(manifests[2].at("data.password").text(), "bm90LWEtcmVhbC1vbmU=");
}

#[test]
fn a_record_is_read_back_the_same_from_one_secret_or_many_and_not_at_all_without_one_of_them() {
    let mut record = fixture();
    let Stored { head, parts } = record.pack().unwrap();
    assert_eq!((parts.len(), unpack(&head, &parts).unwrap()), (0, record.clone()));

    let noise: String = (0..40_000_u32).map(|number| storage::digest(&number.to_le_bytes())).collect();
    record.manifests[1].set(&["data", "noise"], noise);
    let Stored { head, parts } = record.pack().unwrap();
    assert_eq!(part_names(&head).unwrap(), [parts[0].name()]);
    assert!(unpack(&head, &parts).unwrap() == record);
    assert!(unpack(&head, &[]).unwrap_err().message.contains("is damaged"));
}

#[test]
fn a_cause_that_a_later_release_has_added_does_not_damage_a_record() {
    let mut head = fixture().pack().unwrap().head;
    let header = String::from_utf8(secrets::decode(head.at("data.header").text()).unwrap()).unwrap();
    head.set(&["data", "header"], secrets::encode(header.replace("job-failed", "of-the-future").as_bytes()));
    let record = unpack(&head, &[]).unwrap();
    assert_eq!((record.revision.causes.len(), record.manifests), (0, fixture().manifests));
}

#[test]
fn a_record_takes_the_deepest_input_and_one_that_is_far_deeper_is_damaged() {
    let read_back = |depth| {
        let mut record = fixture();
        record.manifests[0].set(&["deep"], (0..depth).fold(json!(1), |inner, _| json!([inner])));
        unpack(&record.pack().unwrap().head, &[]).map(drop)
    };
    assert!(read_back(128).is_ok() && read_back(300).unwrap_err().message.contains("is damaged"));
}

#[test]
fn a_record_of_format_2_names_the_revision_that_is_current_in_its_place() {
    let secret: Object = serde_json::from_str(include_str!("../../fixtures/release-format-2.json")).unwrap();
    let (record, head) = (unpack(&secret, &[]).unwrap(), Head::read(&secret).unwrap());
    assert_eq!((record.revision.rolled_back_to, record.revision.message.as_deref()), (Some(1), Some("Migrate")));
    let formats = [record, fixture()].map(|it| it.pack().unwrap().head.label("landfall.dev/format").map(str::to_owned));
    assert_eq!(formats, [Some("2".to_owned()), Some("1".to_owned())]);
    let earlier = Head { number: 1, rolled_back_to: None, ..head.clone() };
    assert_eq!(current(&merge(&[earlier, head], &[])).unwrap().number, 1);
}

#[test]
fn failures_and_their_rollbacks_do_not_push_out_the_last_ten_that_landed() {
    let base = Head::read(&serde_json::from_str(FORMAT_1).unwrap()).unwrap();
    // Twelve land. Then each failure is followed by its rollback.
    let head = |number| Head {
        number,
        is_good: number <= 12 || number % 2 == 0,
        is_rollback: number > 12 && number % 2 == 0,
        ..base.clone()
    };
    let expired_of = |count| expired(&merge(&(1..=count).map(head).collect::<Vec<_>>(), &[]));
    assert_eq!((expired_of(10), expired_of(12), expired_of(26)), (vec![], vec![2, 1], vec![16, 15, 14, 13, 2, 1]));
}

#[test]
fn an_object_is_owned_by_its_uid_or_by_the_operation_that_was_about_to_make_it() {
    let owns = |inventory: &Inventory, live: &Object| inventory.get(live).unwrap().owns(live, &release());
    let (ours, copy, strangers) = (stored("1", "killed"), stored("2", "killed"), stored("3", "another"));
    let mut inventory = Inventory::default();
    inventory.intend(&ours, "killed");
    assert!(owns(&inventory, &ours) && !owns(&inventory, &strangers));
    inventory.confirm(&ours, &ours);
    assert!(owns(&inventory, &ours) && !owns(&inventory, &copy));
    let mut adopted = ours.clone();
    ReleaseName { name: "other".into(), ..release() }.mark(&mut adopted, None);
    assert!(!owns(&inventory, &adopted));
}

#[test]
fn an_object_is_settled_until_the_file_or_a_field_that_it_sets_changes() {
    let (desired, mut inventory) = (stored("1", "first"), Inventory::default());
    inventory.confirm(&desired, &desired);
    let with = |key: &str| {
        let mut object = desired.clone();
        object.set(&["data", key], "2");
        object
    };
    let entry = inventory.get(&desired).unwrap();
    assert!(entry.is_up_to_date(&desired, &desired) && entry.is_up_to_date(&desired, &with("other")));
    assert!(!entry.is_up_to_date(&desired, &with("a")) && !entry.is_up_to_date(&with("other"), &with("other")));
}

#[test]
fn a_revision_that_was_not_waited_for_is_not_good_by_its_labels_or_its_header() {
    for is_unjudged in [true, false] {
        let mut record = fixture();
        (record.revision.outcome, record.revision.is_unjudged) = (Some(Outcome::Succeeded), is_unjudged);
        let head = record.pack().unwrap().head;
        assert_eq!([Head::read(&head).unwrap().is_good, unpack_revision(&head).unwrap().is_good()], [!is_unjudged; 2]);
    }
}

#[test]
fn a_retired_job_is_remembered_only_if_it_has_succeeded_and_owns_no_object() {
    let (job, mut inventory) = (stored("1", "first"), Inventory::default());
    inventory.confirm(&job, &job);
    let mut unfinished = inventory.clone();
    unfinished.retire(&job.reference());
    assert_eq!(unfinished.get(&job), None);
    inventory.end(&job, true);
    inventory.retire(&job.reference());
    let entry = inventory.get(&job).unwrap();
    assert!(entry.is_retired() && entry.has_completed(&job) && !entry.owns(&job, &release()));
}

#[test]
fn helms_revisions_count_unless_they_were_adopted_and_landfalls_verdict_on_them_wins() {
    let time = |second| jiff::Timestamp::from_second(second).ok();
    let base = Head::read(&serde_json::from_str(FORMAT_1).unwrap()).unwrap();
    let own = |number, second, owner: Option<&str>| Head {
        number,
        created: time(second),
        owner: owner.map(str::to_owned),
        is_good: owner.is_none(),
        ..base.clone()
    };
    let helm = |number: u32, second, status: &str| {
        let labels = serde_json::json!({"version": number.to_string(), "status": status});
        let metadata =
            serde_json::json!({"uid": format!("u{number}"), "labels": labels, "creationTimestamp": time(second)});
        crate::helm::HelmHead::read(&Object::new(serde_json::json!({"metadata": metadata}))).unwrap()
    };
    let seen = |own: &[Head], helms: &[_]| {
        Vec::from_iter(merge(own, helms).iter().map(|it| (it.number, it.is_good, it.helm.is_some())))
    };
    assert_eq!(seen(&[own(1, 9, None)], &[helm(1, 1, "superseded"), helm(2, 2, "deployed")]), [(1, true, false)]);
    let converted = [helm(2, 2, "superseded"), helm(3, 3, "deployed")];
    assert_eq!(
        seen(&[own(1, 1, None), own(2, 2, Some("u2"))], &converted),
        [(1, true, false), (2, false, true), (3, true, true)]
    );
    assert_eq!(seen(&[own(1, 1, Some("uninstalled"))], &[]), []);
    assert_eq!(seen(&[], &[helm(1, 1, "superseded"), helm(2, 2, "uninstalled")]), [(1, false, true), (2, false, true)]);
}

#[test]
fn a_hook_in_an_older_inventory_leaves_it() {
    let mut record = fixture();
    record.manifests[0].set(&["metadata", "annotations", "helm.sh/hook"], "pre-install");
    assert!(record.inventory.get(&record.manifests[0]).is_some());
    let read = unpack(&record.pack().unwrap().head, &[]).unwrap();
    assert_eq!((read.inventory.get(&record.manifests[0]), read.hooks.as_slice()), (None, &record.manifests[..1]));
}
