//! Each test runs on SQLite, and on the PostgreSQL in `LANDFALL_TEST_POSTGRES`, which `scripts/test` starts.

use std::num::NonZeroU32;

use jiff::Timestamp;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use super::*;
use crate::config::Limits;
use crate::identifiers::{hash, random};
use crate::launch::tests::launch_as;
use crate::record::{self, Phase, Record, Status};
use crate::workload::LogCheckpoint;
use crate::{Config, Tokens};

const SECRET: &str = "hunter2-hunter2";

async fn execute(url: &str, script: &str) {
    sqlx::any::install_default_drivers();
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut AnyConnection::connect(url).await.unwrap()).await.unwrap();
}

/// An empty database.
struct Empty {
    url: String,
    folder: TempDir,
}

impl Empty {
    fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite:{}", folder.path().join("a b?.db").display()), folder }
    }

    async fn postgres() -> Self {
        let server = std::env::var("LANDFALL_TEST_POSTGRES").expect("this test needs PostgreSQL: run scripts/test");
        let name = format!("t{}", random(8).unwrap());
        execute(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}")).await;
        Self { url: format!("{server}/{name}"), folder: TempDir::new().unwrap() }
    }

    async fn open(&self) -> Store {
        Store::open(&self.url.parse().unwrap()).await.unwrap()
    }
}

/// Makes a test for each database of a function that takes an [`Empty`].
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Empty::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$test(super::Empty::postgres().await).await;
            }
        }
    )*};
}

on_both!(
    the_queue_is_in_order_for_each_user_and_takes_turns_between_them,
    replicas_that_admit_at_once_keep_the_limits_and_share_the_work,
    a_key_launches_once_even_in_a_race_and_is_one_users_own,
    a_replica_that_has_lost_a_workload_can_write_nothing_of_it,
    only_one_worker_ever_gets_to_send_an_object_unless_the_cluster_has_refused_it,
    a_final_phase_never_changes_and_a_history_keeps_its_two_ends,
    a_log_past_its_cap_keeps_its_start_and_its_end_and_marks_the_cut,
    age_removes_a_log_and_then_its_record_and_never_what_has_not_ended,
    variables_leave_the_database_and_its_files_at_the_launch_or_at_a_stop,
    several_may_make_a_database_at_once_and_a_newer_one_is_refused_untouched,
    a_database_of_the_first_format_opens_whole,
    a_database_of_the_second_format_opens_whole,
    a_users_resources_hold_the_queue_back_and_each_queued_workload_says_why,
    a_token_is_revoked_with_all_that_it_made_and_a_ticket_works_once,
    an_upload_is_its_owners_and_stays_while_a_workload_needs_it,
    a_search_takes_its_text_as_text,
);

async fn submit(store: &Store, user: &str, name: &str) -> String {
    let request = json!({"kind": "job", "image": "busybox", "name": name, "env": {"K": SECRET}});
    match store.submit(&launch_as(user, request, &Config::default()).unwrap(), None, 1000).await.unwrap() {
        Submission::Stored(id) => id,
        other => panic!("{other:?}"),
    }
}

fn limits(running: u32, per_user: u32) -> Limits {
    let [running, running_per_user] = [running, per_user].map(|count| NonZeroU32::new(count).unwrap());
    Limits { running, running_per_user, ..Limits::default() }
}

fn lease(workload: &str, replica: &str) -> Lease {
    Lease { workload: workload.to_owned(), replica: replica.to_owned() }
}

async fn started(store: &Store) -> Lease {
    let id = submit(store, "ann", "a").await;
    assert!(store.admit(&Limits::default(), "r").await.unwrap());
    lease(&id, "r")
}

async fn finish(store: &Store, lease: &Lease, time: Timestamp) {
    store.update_status(lease, None, |status| status.end(Phase::Succeeded, Some(0), time)).await.unwrap();
    store.release_lease(lease).await.unwrap();
}

async fn names(store: &Store, filter: Filter) -> String {
    store
        .list(filter, 100)
        .await
        .unwrap()
        .into_iter()
        .rev()
        .filter_map(|(_, record)| record.description.name)
        .collect::<Vec<_>>()
        .join(" ")
}

async fn log(store: &Store, id: &str) -> String {
    let (mut place, mut whole) = (LogCursor::default(), Vec::new());
    while let (text, _) = store.read_log(id, &mut place).await.unwrap()
        && !text.is_empty()
    {
        whole.extend(text);
    }
    String::from_utf8(whole).unwrap()
}

async fn the_queue_is_in_order_for_each_user_and_takes_turns_between_them(empty: Empty) {
    let store = &empty.open().await;
    for name in ["a1", "a2", "a3", "a4", "b1", "b2", "c1"] {
        submit(store, &name[..1], name).await;
    }
    let mut order = Vec::new();
    while store.admit(&limits(1, 1), "r").await.unwrap() {
        assert!(!store.admit(&limits(1, 1), "r").await.unwrap());
        order.push(names(store, Filter { phase: Some(Phase::Starting), ..Filter::default() }).await);
        finish(store, &lease(&store.workloads_owned_by("r").await.unwrap()[0].0, "r"), record::now()).await;
    }
    assert_eq!(order.join(" "), "a1 b1 c1 a2 b2 a3 a4");
}

async fn replicas_that_admit_at_once_keep_the_limits_and_share_the_work(empty: Empty) {
    let store = &empty.open().await;
    for name in ["a1", "a2", "a3", "a4", "b1", "b2", "b3", "c1"] {
        submit(store, &name[..1], name).await;
    }
    let limits = limits(10, 2);
    futures::future::try_join_all(["r", "s"].map(|replica| store.heartbeat(replica))).await.unwrap();
    futures::future::try_join_all((0..12).map(|_| store.admit(&limits, "r"))).await.unwrap();
    assert_eq!(names(store, Filter { phase: Some(Phase::Starting), ..Filter::default() }).await, "a1 a2 b1 b2 c1");
    assert_eq!(
        [store.workloads_owned_by("r").await.unwrap().len(), store.workloads_owned_by("s").await.unwrap().len()],
        [3, 2]
    );
}

async fn a_key_launches_once_even_in_a_race_and_is_one_users_own(empty: Empty) {
    let store = &empty.open().await;
    let send = async |user: &str, body: &str| {
        let launch = launch_as(user, json!({"kind": "job", "image": "busybox"}), &Config::default()).unwrap();
        store.submit(&launch, Some(&IdempotencyKey::new(user, "k", body)), 1).await.unwrap()
    };
    let answers = futures::future::join_all((0..6).map(|_| send("ann", "same"))).await;
    let id = store.list(Filter::default(), 9).await.unwrap().pop().unwrap().1.description.id;
    assert_eq!(answers.iter().filter(|answer| **answer == Submission::Repeated(id.clone())).count(), 5);
    assert_eq!(send("ann", "other").await, Submission::KeyIsTaken);
    assert!(matches!(send("bob", "same").await, Submission::Stored(other) if other != id));
}

async fn a_replica_that_has_lost_a_workload_can_write_nothing_of_it(empty: Empty) {
    let store = &empty.open().await;
    store.heartbeat("r").await.unwrap();
    let old = started(store).await;
    store.heartbeat("s").await.unwrap();
    assert_eq!(store.workloads_owned_by("s").await.unwrap(), []);
    sqlx::query("UPDATE replicas SET seen = seen - 6000 WHERE id = 'r'").execute(&store.writers).await.unwrap();
    store.heartbeat("s").await.unwrap();

    let (new, checkpoint) = (lease(&old.workload, "s"), LogCheckpoint::default());
    assert!(matches!(
        store.update_status(&old, None, |status| status.phase = Phase::Failed).await,
        Err(StoreError::LeaseLost)
    ));
    assert!(matches!(store.append_log(&old, 0, b"late\n", &checkpoint, 4096).await, Err(StoreError::LeaseLost)));
    store.release_lease(&old).await.unwrap();
    assert_eq!(store.append_log(&new, 0, b"once\n", &checkpoint, 4096).await.unwrap(), 5);
    assert!(matches!(store.append_log(&new, 0, b"once\n", &checkpoint, 4096).await, Err(StoreError::LeaseLost)));
    store.update_status(&new, Some("first"), |_| {}).await.unwrap();
    assert!(matches!(store.update_status(&new, Some("second"), |_| {}).await, Err(StoreError::LeaseLost)));
    assert_eq!(log(store, &new.workload).await, "once\n");
}

async fn only_one_worker_ever_gets_to_send_an_object_unless_the_cluster_has_refused_it(empty: Empty) {
    let store = &empty.open().await;
    let own = started(store).await;
    let main = store.assignment(&own).await.unwrap().inventory.main;
    assert!(store.set_sent(&lease(&own.workload, "other"), &main, true).await.is_err());
    for _ in 0..2 {
        let tries = futures::future::join_all((0..6).map(|_| store.set_sent(&own, &main, true))).await;
        assert_eq!(tries.iter().filter(|tried| tried.is_ok()).count(), 1);
        assert_eq!(store.assignment(&own).await.unwrap().sent, std::slice::from_ref(&main));
        store.set_sent(&own, &main, false).await.unwrap();
    }
}

async fn a_final_phase_never_changes_and_a_history_keeps_its_two_ends(empty: Empty) {
    let store = &empty.open().await;
    let lease = started(store).await;
    for number in 0..120 {
        store
            .update_status(&lease, None, |status| status.causes = vec![json!({"code": format!("m{number}")})])
            .await
            .unwrap();
    }
    store.update_status(&lease, None, |status| status.end(Phase::Failed, Some(3), record::now())).await.unwrap();
    store.stop(&lease.workload, "ann").await.unwrap();
    store.update_status(&lease, None, |status| *status = Status::default()).await.unwrap();
    let record = store.record_with_history(&lease.workload).await.unwrap().unwrap();
    assert_eq!((record.status.phase, record.status.exit_code, record.history.len()), (Phase::Failed, Some(3), 100));
    assert_eq!([record.history[0].phase, record.history[99].phase], [Phase::Queued, Phase::Failed]);
    assert_eq!([19, 20].map(|index| record.history[index].code.clone().unwrap()), ["m17", "m41"]);
}

async fn a_log_past_its_cap_keeps_its_start_and_its_end_and_marks_the_cut(empty: Empty) {
    let store = &empty.open().await;
    let lines: Vec<String> = (1..=1500).map(|number| format!("line {number}\n")).collect();
    for at_once in [7, 400, 1500] {
        let (lease, mut size) = (started(store).await, 0);
        for batch in lines.chunks(at_once) {
            size = store
                .append_log(&lease, size, batch.concat().as_bytes(), &LogCheckpoint::default(), 4096)
                .await
                .unwrap();
        }
        let (kept, whole) = (log(store, &lease.workload).await, lines.concat());
        let (start, rest) = kept.split_once("[landfall: ").unwrap();
        let (cut, end) = (rest.split_once(' ').unwrap().0.parse::<usize>().unwrap(), rest.split_once("]\n").unwrap().1);
        assert!(whole.starts_with(start) && whole.ends_with(end) && end.starts_with("line "), "{kept}");
        assert_eq!(start.len() + cut + end.len(), whole.len());
        assert!([start, end].iter().all(|part| part.len().abs_diff(2048) <= 256), "{} and {}", start.len(), end.len());
    }
}

async fn age_removes_a_log_and_then_its_record_and_never_what_has_not_ended(empty: Empty) {
    let store = &empty.open().await;
    let second = |second| Timestamp::from_second(second).unwrap();
    let [old, recent, active] = [started(store).await, started(store).await, started(store).await];
    for lease in [&old, &recent, &active] {
        store.append_log(lease, 0, b"text\n", &LogCheckpoint::default(), 4096).await.unwrap();
    }
    finish(store, &old, second(100)).await;
    finish(store, &recent, second(200)).await;
    let last = store.counters().await.unwrap().changes;
    store.expire(second(150), second(250)).await.unwrap();
    assert_eq!(store.record(&old.workload).await.unwrap(), None);
    assert!(
        store.record(&recent.workload).await.unwrap().is_some() && !store.keeps_log(&recent.workload).await.unwrap()
    );
    assert_eq!([log(store, &recent.workload).await, log(store, &active.workload).await], ["", "text\n"]);
    let changes = store.events_after(last, Some("ann")).await.unwrap();
    assert!(matches!(changes.as_slice(), [WorkloadEvent { workload, record: None, .. }] if *workload == old.workload));
}

async fn variables_leave_the_database_and_its_files_at_the_launch_or_at_a_stop(empty: Empty) {
    let folder = &empty.folder;
    let encoded = landfall_core::secrets::encode(SECRET.as_bytes());
    let is_in_a_file = || {
        let mut files =
            std::fs::read_dir(folder.path()).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(&encoded))
    };
    let store = empty.open().await;
    let (lease, queued) = (started(&store).await, submit(&store, "ann", "b").await);
    store.truncate_wal().await.unwrap();
    assert_eq!(is_in_a_file(), store.database.is_sqlite());
    store.update_status(&lease, Some("uid"), |_| {}).await.unwrap();
    store.stop(&queued, "ann").await.unwrap();
    store.truncate_wal().await.unwrap();
    assert!(!is_in_a_file());
    assert_eq!(
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM launches").fetch_one(&store.readers).await.unwrap(),
        0
    );
    assert_eq!(store.record(&queued).await.unwrap().unwrap().status.phase, Phase::Stopped);
}

async fn several_may_make_a_database_at_once_and_a_newer_one_is_refused_untouched(empty: Empty) {
    let Empty { url, folder } = &empty;
    let database: Database = url.parse().unwrap();
    let secrets = futures::future::try_join_all(
        ["a", "b", "c", "d"].map(|user| Tokens::create(&database, user, false, &[], None)),
    );
    let (secrets, store) = (secrets.await.unwrap(), Store::open(&database).await.unwrap());
    assert_eq!(store.token(&hash(&[&secrets[1]])).await.unwrap().unwrap().user, "b");
    sqlx::query("INSERT INTO landfall_format VALUES (99)").execute(&store.writers).await.unwrap();
    store.close().await;

    let content = || std::fs::read(folder.path().join("a b?.db")).ok();
    let before = content();
    let Err(OpenError::Refused(fault)) = Store::open_to_serve(&database).await else { panic!("{url} is not refused") };
    assert!(fault.message.contains("format 99, which is newer"), "{fault}");
    assert_eq!(content(), before);
}

async fn a_users_resources_hold_the_queue_back_and_each_queued_workload_says_why(empty: Empty) {
    let store = &empty.open().await;
    let config =
        crate::config::tests::read("limits: {memoryPerUser: 5GB}\nprofiles: {a: {memory: 2GB}}", "").0.unwrap();
    for user in ["ann", "ann", "ann", "ann", "bob"] {
        store.submit(&launch_as(user, json!({"kind": "job", "image": "a"}), &config).unwrap(), None, 9).await.unwrap();
    }
    while store.admit(&config.limits, "r").await.unwrap() {}
    let mut records: Vec<_> =
        store.list(Filter::default(), 9).await.unwrap().into_iter().map(|(_, record)| record).collect();
    store.explain_waits(&mut records, &config.limits).await.unwrap();
    let waits = records.iter().filter_map(|it| it.waiting.as_ref()).map(|it| format!("{}: {}", it.position, it.reason));
    let wanted =
        ["2: it is behind 1 queued workload of yours", "1: it needs 2 of your 5 GB of memory, and you are using 4"];
    assert_eq!(Vec::from_iter(waits), wanted);
    finish(store, &lease(&records[4].description.id, "r"), record::now()).await;
    assert!(store.admit(&config.limits, "r").await.unwrap() && !store.admit(&config.limits, "r").await.unwrap());
}

async fn a_token_is_revoked_with_all_that_it_made_and_a_ticket_works_once(empty: Empty) {
    let (store, hour) = (&empty.open().await, std::time::Duration::from_secs(3600));
    let root = Token::new(TokenKind::Api, "root".to_owned(), "ann", Some(hour));
    let session = root.child(TokenKind::Session, "session".to_owned(), 2 * hour);
    let [ticket, cookie] =
        [TokenKind::Ticket, TokenKind::Cookie].map(|kind| session.child(kind, format!("{kind:?}"), hour));
    for token in [&root, &session, &ticket, &cookie] {
        assert!(store.add_token(token).await.unwrap());
    }
    assert!(!store.add_token(&Token { user: "bob".to_owned(), ..root.clone() }).await.unwrap());
    assert_eq!((session.expires_at, store.tokens(None).await.unwrap()), (root.expires_at, vec![root]));
    assert_eq!(
        [store.redeem_ticket("Ticket").await.unwrap(), store.redeem_ticket("Ticket").await.unwrap()],
        [Some(session.hash), None]
    );
    assert_eq!(store.revoke_tokens("ann", Some("root")).await.unwrap(), 1);
    assert!(store.token("Cookie").await.unwrap().is_none() && !store.add_token(&ticket).await.unwrap());
}

async fn an_upload_is_its_owners_and_stays_while_a_workload_needs_it(empty: Empty) {
    let (store, id) = (&empty.open().await, random(16).unwrap());
    store.add_file(&id, "ann", FileKind::Upload).await.unwrap();
    let send = async |user| {
        let launch = launch_as(user, json!({"kind": "job", "image": "a", "upload": id}), &Config::default()).unwrap();
        store.submit(&launch, None, 9).await.unwrap()
    };
    let expired = async || store.expired_files(Timestamp::MAX, Timestamp::MAX).await.unwrap();
    assert_eq!(send("bob").await, Submission::NoSuchUpload);
    let Submission::Stored(workload) = send("ann").await else { panic!("it is refused") };
    assert!(expired().await.is_empty());
    store.stop(&workload, "ann").await.unwrap();
    assert_eq!((expired().await, send("ann").await), (vec![id.clone()], Submission::NoSuchUpload));
}

async fn a_search_takes_its_text_as_text(empty: Empty) {
    let store = &empty.open().await;
    for name in ["Train_1", "trainX1", "50%!"] {
        submit(store, "ann", name).await;
    }
    for (text, wanted) in [("RAIN", "Train_1 trainX1"), ("n_", "Train_1"), ("%!", "50%!"), ("'", "")] {
        assert_eq!(names(store, Filter { search: Some(text.to_owned()), ..Filter::default() }).await, wanted);
    }
}

async fn a_database_of_the_second_format_opens_whole(empty: Empty) {
    let Empty { url, folder } = &empty;
    std::fs::write(folder.path().join("a b?.db"), include_bytes!("../../fixtures/format-2.sqlite")).unwrap();
    if url.starts_with("postgres") {
        execute(url, include_str!("../../fixtures/format-2.postgres.sql")).await;
    }
    let store = empty.open().await;
    assert_eq!(store.tokens(Some("ann")).await.unwrap()[0].groups, ["ml"]);
    let (_, Record { description, status, .. }) = store.list(Filter::default(), 9).await.unwrap().remove(0);
    assert_eq!((status.exit_code, &description.download[..]), (Some(3), &["out".to_owned()][..]));
    assert!(status.result_size > Some(0) && store.keeps_result(&description.id).await.unwrap());
    assert_eq!(log(&store, &description.id).await, "oops\n");
}

/// The fixtures were written by a server, and must open in every later release.
async fn a_database_of_the_first_format_opens_whole(empty: Empty) {
    let Empty { url, folder } = &empty;
    std::fs::write(folder.path().join("a b?.db"), include_bytes!("../../fixtures/format-1.sqlite")).unwrap();
    if url.starts_with("postgres") {
        execute(url, include_str!("../../fixtures/format-1.postgres.sql")).await;
    }
    let store = empty.open().await;
    assert_eq!(store.token(&hash(&["lf_fixture"])).await.unwrap().unwrap().user, "ann");
    let records = store.list(Filter { user: Some("ann".to_owned()), ..Filter::default() }, 9).await.unwrap();
    let [queued, running, failed] = [0, 1, 2].map(|index| &records[index].1);
    assert_eq!(
        [queued, running, failed].map(|record| record.status.phase),
        [Phase::Queued, Phase::Running, Phase::Failed]
    );

    let failed = store.record_with_history(&failed.description.id).await.unwrap().unwrap();
    assert_eq!((failed.status.exit_code, &failed.status.causes[0]["code"]), (Some(3), &json!("job-failed")));
    assert_eq!(
        (failed.history[0].phase, log(&store, &failed.description.id).await.as_str()),
        (Phase::Queued, "oops\n")
    );
    let key = IdempotencyKey::new(
        "ann",
        "first",
        r#"{"command":["sh","-c","echo oops; exit 3"],"image":"busybox:1.36","kind":"job"}"#,
    );
    assert_eq!(store.find_by_key(&key).await.unwrap(), Some(Submission::Repeated(failed.description.id)));

    store.heartbeat("r").await.unwrap();
    let assignment = store.assignment(&lease(&running.description.id, "r")).await.unwrap();
    assert_eq!(
        (assignment.inventory.main.kind.as_str(), assignment.uid.is_some(), assignment.log_size),
        ("Deployment", true, 3)
    );
    assert!(json!(assignment.checkpoint)["places"].as_object().is_some_and(|places| places.len() == 1));
    assert!(store.admit(&Limits::default(), "r").await.unwrap());
    let objects = store.assignment(&lease(&queued.description.id, "r")).await.unwrap().objects;
    assert_eq!(objects.iter().map(|object| object.kind()).collect::<Vec<_>>(), ["Secret", "Job"]);
}

#[tokio::test]
async fn a_file_that_an_earlier_server_is_using_is_not_migrated() {
    let empty = Empty::sqlite();
    let (path, old) = (empty.folder.path().join("a b?.db"), include_bytes!("../../fixtures/format-1.sqlite"));
    std::fs::write(&path, old).unwrap();
    let lock = std::fs::File::create(path.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    assert!(matches!(Store::open(&empty.url.parse().unwrap()).await, Err(OpenError::Refused(_))));
    assert!(std::fs::read(&path).unwrap() == old);
}
