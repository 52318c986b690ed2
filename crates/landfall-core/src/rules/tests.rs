use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::input::read_documents;
use crate::track::{Policy, Report, judge_saved};

fn judge(rule: Option<&str>, kind: &str, mut object: Value) -> Report {
    let mut policy = Policy::default();
    let mut rules = Rulebook::default();
    rule.iter().for_each(|rule| {
        rules.add("rule.yaml", format!("group: example.com\nkinds: [{kind}]\n{rule}").as_bytes()).unwrap()
    });
    (policy.rules, policy.explains) = (rules.into(), true);
    (object["apiVersion"], object["kind"], object["metadata"]) =
        ("example.com/v1".into(), kind.into(), json!({"name": "a", "generation": 2}));
    judge_saved(vec![Object::new(object)], &policy, Timestamp::UNIX_EPOCH).remove(0)
}

/// `Ready=False/Reason@1` and the like.
fn conditions(text: &str) -> Value {
    let condition = |text: &str| {
        let (text, generation) = text.split_once('@').map_or((text, None), |(text, n)| (text, n.parse::<u32>().ok()));
        let (text, reason) = text.split_once('/').unwrap_or((text, ""));
        let (name, status) = text.split_once('=').unwrap();
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation})
    };
    json!({"conditions": text.split(' ').map(condition).collect::<Vec<_>>()})
}

#[test]
fn every_example_of_an_operator_is_judged_as_its_name_says() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/rules"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let examples: Vec<_> = files
        .flat_map(|file| read_documents(file.to_str().unwrap(), &std::fs::read(&file).unwrap()).unwrap())
        .collect();
    let wrong = examples.iter().filter_map(|example| {
        let state = judge_saved(vec![example.object.clone()], &Policy::default(), Timestamp::UNIX_EPOCH)[0].state;
        (example.object.name().split('-').next() != Some(&state.to_string()))
            .then(|| format!("{} is {state}", example.place()))
    });
    assert!(examples.len() > 10);
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_generic_rule_weighs_every_convention_and_never_calls_mixed_evidence_ready() {
    use State::*;
    let with = |mut status: Value, key: &str, value: Value| {
        status[key] = value;
        status
    };
    let cases = [
        ("Db", conditions("Ready=True"), Ready),
        ("Db", conditions("Ready=True@1"), Progressing),
        ("Db", conditions("Ready=True@2 Released=False/UpgradeFailed@1"), Ready),
        ("Db", with(conditions("Ready=False/BuildFailed@2"), "observedGeneration", json!(1)), Degraded),
        ("Db", with(conditions("Ready=True"), "observedGeneration", json!("1")), Progressing),
        ("Db", conditions("Ready=False/ClusterIsNotReady"), Progressing),
        ("Db", conditions("Ready=False/WaitingForReady"), Progressing),
        ("Db", conditions("Ready=False/ProgressDeadlineExceeded"), Degraded),
        ("Db", conditions("Ready=False/Gremlins"), Degraded),
        ("Db", conditions("Ready=False/DoesNotExist Issuing=True"), Progressing),
        ("Db", conditions("Ready=True Synced=False/ReconcileError"), Degraded),
        ("Db", conditions("Ready=True Degraded=True"), Degraded),
        ("Db", conditions("Ready=True Degraded=False Warning=True BackupReady=False"), Ready),
        ("Db", conditions("Available=True Progressing=True/NewReplicaSetAvailable"), Ready),
        ("Db", conditions("Available=True Progressing=True/Rolling"), Progressing),
        ("Db", conditions("NotReady=True/Creating"), Progressing),
        ("Db", conditions("Created=True"), Progressing),
        ("Db", conditions("Ready=False Stalled=True"), Failed),
        ("Db", with(conditions("Ready=True"), "phase", json!("Upgrading")), Progressing),
        ("Db", with(conditions("Ready=True"), "health", json!({"status": "Degraded"})), Degraded),
        ("Db", json!({"phase": "Running"}), Ready),
        ("Db", json!({"phase": "Failed"}), Degraded),
        ("Db", json!({"phase": "Sideways", "observedGeneration": 2}), Progressing),
        ("Db", json!({"state": "NOT_READY"}), Progressing),
        ("Db", json!({"phase": "Ready", "health": "yellow"}), Progressing),
        ("Db", json!({"phase": "Ready", "replicas": 3, "readyReplicas": 2}), Progressing),
        ("Db", json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1}), Progressing),
        ("Db", json!({"replicas": 3, "observedGeneration": 2}), Progressing),
        ("Db", json!({"replicas": 3, "readyReplicas": 3}), Ready),
        ("Db", json!({"observedGeneration": 2}), Ready),
        ("Db", json!({"url": "a"}), Progressing),
        ("Db", json!({"phase": "OOMKilled"}), Degraded),
        ("Db", json!({"phase": "Terminated"}), Degraded),
        ("Db", json!({"phase": "Unsynced"}), Progressing),
        ("Db", json!({"phase": "PartiallyReady"}), Progressing),
        ("Db", json!({"conditions": [{"type": "PartiallyReady", "status": "True"}]}), Progressing),
        (
            "Db",
            json!({"conditions": [{"type": "PartiallyReady", "status": "True"}, {"type": "Ready", "status": "True"}]}),
            Ready,
        ),
        ("Db", json!({"phase": "Running", "health": "Sideways"}), Progressing),
        ("Db", with(conditions("Ready=True"), "phase", json!("ImagePullBackOff")), Degraded),
        ("Db", json!({"observedGeneration": 2, "errors": ["no route"]}), Degraded),
        ("DbBackup", json!({"phase": "Finished", "result": "Failure"}), Failed),
        ("DbBackup", json!({"phase": "Stopped"}), Degraded),
        ("Db", json!({"readyToUse": true}), Ready),
        ("Db", json!({"readyToUse": false, "error": {"message": "no room"}}), Degraded),
        ("Db", json!({"inner": conditions("Ready=True")}), Ready),
        ("Db", json!({"inner": conditions("Ready=True"), "other": conditions("Ready=False")}), Progressing),
        ("Db", json!({"state": "CREATED"}), Ready),
        ("DbBackup", json!({"state": "CREATED"}), Progressing),
        ("Db", json!({"phase": "Paused"}), Suspended),
        ("DbBackup", json!({"phase": "Running"}), Progressing),
        ("DbBackup", json!({"phase": "Failed"}), Failed),
        ("DbBackup", json!({"phase": "PartiallyFailed"}), Failed),
        ("DbBackup", json!({"observedGeneration": 2}), Progressing),
        ("DbBackup", conditions("Ready=True Running=True"), Progressing),
        ("DbBackup", conditions("Succeeded=False/Gremlins Paused=True"), Failed),
        (
            "DbBackup",
            json!({"conditions": [{"type": "Succeeded", "status": "Unknown", "message": "Done: 1 (Failed: 0)"}]}),
            Progressing,
        ),
        ("TrainingJob", conditions("Created=True Running=True Succeeded=True"), Succeeded),
    ];
    for (kind, status, wanted) in cases {
        let report = judge(None, kind, json!({"status": status}));
        assert_eq!(report.state, wanted, "{kind} {status}: {:?}", report.explanation);
    }
}

#[test]
fn weaker_evidence_holds_an_object_back_or_speaks_for_a_silent_one() {
    use State::*;
    const TIME: &str = "2025-01-01T00:00:00Z";
    let beside = |text: &str, mut status: Value| {
        status["conditions"] = conditions(text)["conditions"].take();
        status
    };
    let (up, down, late) = (json!({"state": "Up"}), json!({"state": "Failed"}), json!({"state": "Joining"}));
    let cases = [
        (json!({"shards": [up, up]}), Ready),
        (json!({"shards": [up, {"name": "b"}]}), Progressing),
        (json!({"observedGeneration": 2, "shards": [up, late]}), Progressing),
        (json!({"phase": "Running", "shards": [up, late]}), Ready),
        (json!({"phase": "Running", "shards": [up, down]}), Degraded),
        (beside("Ready=True", json!({"shards": [up, down]})), Ready),
        (beside("Ready=True", json!({"shards": [down]})), Degraded),
        (beside("Ready=True", json!({"shards": [{"health": "Unknown"}], "history": [down]})), Ready),
        (beside("Ready=True", json!({"dumps": [{"state": "Failed", "startedAt": TIME}]})), Ready),
        (beside("Synced=True", json!({"diskState": "Failed"})), Degraded),
        (beside("Synced=True", json!({"disk": down})), Degraded),
        (json!({"readyShards": 3, "desiredShards": 3}), Ready),
        (json!({"phase": "Running", "readyShards": 2, "shards": 3}), Progressing),
        (json!({"readyShards": 0, "shards": 0}), Progressing),
        (json!({"workers": {"pods": "2/2"}}), Ready),
        (json!({"workers": {"pods": "2/2"}, "web": {"ready": 0, "total": 1}}), Progressing),
        (json!({"lastSyncTime": TIME}), Ready),
        (json!({"lastSyncTime": TIME, "lastError": "no route"}), Progressing),
        (json!({"lastSyncTime": TIME, "targetMissing": true}), Degraded),
        (json!({"nextSyncTime": TIME}), Progressing),
        (json!({"lastScheduleTime": TIME}), Ready),
        (json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}), Ready),
        (json!({"observedGeneration": 2, "syncError": "no route"}), Degraded),
        (json!({"observedGeneration": 2, "message": "Creating the disk"}), Progressing),
        (json!({"observedGeneration": 2, "failedShards": 1}), Progressing),
        (json!({"stage": "disks", "stageState": "Succeeded"}), Progressing),
        (json!({"state": "InSync"}), Ready),
        (json!({"state": "OutOfSync"}), Progressing),
        (json!({"state": "QuotaReached"}), Degraded),
        (json!("Running"), Ready),
        (json!({"conditions": {"Ready": {"status": "True"}}}), Ready),
        (conditions("Reachable=True"), Ready),
        (conditions("Synced=True Reachable=False"), Progressing),
        (json!({"phase": "Active", "availableAddresses": 2, "totalAddresses": 9}), Ready),
        (conditions("Unusable=True"), Progressing),
        (conditions("Quorum=True/Established"), Ready),
        (beside("Quorum=False", json!({"shards": [up]})), Progressing),
        (conditions("Synced=True/Retrying"), Progressing),
        (conditions("Initialized=True Running=False"), Progressing),
        (conditions("Synced=True TlsReady=False/NotRequired RestartRequired=False"), Ready),
        (conditions("Synced=True Drifted=True"), Progressing),
        (conditions("Ready=True Drifted=True"), Ready),
        (conditions("Ready=Unknown/DiskMissing"), Progressing),
        (conditions("Ready=Unknown/AttachFailed"), Degraded),
    ];
    let wrong = cases.into_iter().filter_map(|(status, wanted)| {
        let report = judge(None, "Db", json!({"status": status}));
        (report.state != wanted).then(|| format!("{status}: {:?}", report.explanation))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

fn crd((group, kind): (&str, &str), properties: &Value, columns: &[(&str, &str)]) -> Object {
    let columns: Vec<_> = columns.iter().map(|(name, path)| json!({"name": name, "jsonPath": path})).collect();
    let schema = json!({"type": "object", "properties": {"status": {"type": "object", "properties": properties}}});
    let version = json!({
        "name": "v1", "served": true, "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": schema},
    });
    Object::new(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a"},
        "spec": {"group": group, "names": {"kind": kind}, "versions": [version]},
    }))
}

#[test]
fn a_crd_says_where_the_state_is_and_what_its_values_mean() {
    use State::*;
    let state = |kind: &str, properties: &Value, columns: &[(&str, &str)], status: Value| {
        let object = json!({"apiVersion": "a.io/v1", "kind": kind, "metadata": {"name": "a"}, "status": status});
        let objects = vec![Object::new(object), crd(("a.io", kind), properties, columns)];
        let reports = judge_saved(objects, &Policy::default(), Timestamp::UNIX_EPOCH);
        reports.into_iter().find(|report| report.object.kind == kind).unwrap().state
    };
    for (kind, values, phase, wanted) in [
        ("Db", "Pending Afloat Failed", "Afloat", Ready),
        ("Db", "Pending Afloat Failed", "Adrift", Progressing),
        ("Db", "Pending Afloat Adrift Failed", "Afloat", Progressing),
        ("Db", "Afloat Failed", "Afloat", Progressing),
        ("Db", "Pending Allocated Ready", "Allocated", Progressing),
        ("Db", "Pending Running Completed", "Running", Ready),
        ("DbBackup", "Pending Afloat Failed", "Afloat", Progressing),
    ] {
        let properties = json!({"phase": {"type": "string", "enum": values.split(' ').collect::<Vec<_>>()}});
        assert_eq!(state(kind, &properties, &[], json!({"phase": phase})), wanted, "{phase} of {values}");
    }

    let text = json!({"type": "string"});
    let properties = json!({"conditions": {"type": "array"}, "mood": text, "message": text});
    for (path, status, wanted) in [
        (".status.mood", json!({"mood": "Online"}), Ready),
        (".status.mood", json!({"mood": "Broken", "observedGeneration": 1}), Degraded),
        (".status.mood", json!({"observedGeneration": 1}), Progressing),
        (".status.message", json!({"observedGeneration": 1}), Ready),
        (".status.conditions[?(@.type=='Ready')].status", conditions("Synced=True"), Progressing),
        (".status.conditions[?(@.type=='Ready')].status", conditions("Synced=True Ready=True"), Ready),
        (".status.conditions[?(@.type == \"Quorum\")].status", conditions("Quorum=True"), Ready),
        (".status.conditions[?(@.type=='Quorum')].status", conditions("Synced=True Quorum=False"), Progressing),
    ] {
        assert_eq!(state("Db", &properties, &[("Status", path)], status.clone()), wanted, "{path} {status}");
    }

    let (outputs, id) = (json!({"bucketID": text, "url": text}), json!({"bucketID": "b"}));
    assert_eq!([state("Db", &outputs, &[], id.clone()), state("Db", &outputs, &[], json!({}))], [Ready, Progressing]);
    assert_eq!(state("Db", &json!({"bucketID": text, "mood": text}), &[], id), Progressing);
}

#[test]
fn a_rule_that_is_inferred_from_a_crd_replaces_no_other() {
    let rule_of = |kind: (&str, &str), properties: Value| {
        let crd = crd(kind, &properties, &[("Ready", ".status.conditions[?(@.type=='Ready')].status")]);
        let resource = crate::resource::Resource::built_in(&format!("{}/v1", kind.0), kind.1, "", true).with_crd(&crd);
        Rulebook::default().find(kind, resource.rule.as_ref()).unwrap().map(|rule| rule.name().to_owned())
    };
    let properties = || json!({"conditions": {"type": "array"}});
    assert_eq!(rule_of(("a.io", "Db"), properties()).unwrap(), GENERIC);
    assert!(rule_of(("ray.io", "RayCluster"), properties()).unwrap().starts_with("the built-in rule"));
    assert_eq!(
        [rule_of(("a.io", "Db"), json!({})), rule_of(("landfall.dev", "DaemonJob"), properties())],
        [None, None]
    );
}

#[test]
fn a_missing_field_is_not_yet_and_a_broken_clause_lets_no_later_one_say_ready() {
    let rule = "let: {k: status.count}\nstates: [{when: k < 0, is: failed}, {when: status.phase != 'Down', is: ready}]";
    let state = |status: Value| judge(Some(rule), "Db", json!({"status": status})).state;
    assert_eq!(
        [json!({}), json!({"phase": null}), json!({"count": -1}), json!({"phase": "Up"})].map(state),
        [State::Progressing, State::Progressing, State::Failed, State::Ready]
    );
    let of_all = "states: [{when: \"conditions.all(c, conditions[c].status == 'True')\", is: ready}]";
    let states = [json!({}), conditions("A=True@1"), conditions("A=True")]
        .map(|status| judge(Some(of_all), "Db", json!({"status": status})).state);
    assert_eq!(states, [State::Progressing, State::Progressing, State::Ready]);
    let broken = judge(Some(rule), "Db", json!({"status": {"count": "many", "phase": "Up"}}));
    assert_eq!(broken.state, State::Progressing);
    assert!(broken.explanation.unwrap().fields[0].starts_with("when k < 0 cannot be evaluated"));
    let explanation = judge(Some(rule), "Db", json!({"status": {"count": -1}})).explanation.unwrap();
    assert_eq!(
        (explanation.rule.as_str(), explanation.fields),
        ("the rule in rule.yaml:1", vec!["when k < 0".to_owned(), "status.count = -1".to_owned()])
    );
}

#[test]
fn a_rule_is_checked_when_it_is_loaded_and_each_fault_has_its_line() {
    let deep = format!("states: [{{when: '{}1', is: ready}}]", "1 + ".repeat(400));
    let nested = format!("states: [{{when: '{}true{}', is: ready}}]", "[".repeat(900), "]".repeat(900));
    for (rule, wanted) in [
        ("state: []", "3: state: a rule has no such field"),
        (
            "states:\n- {when: 'true', is: ready}\n- when: status.a ==\n  is: ready",
            "5: states[1].when: this is not valid CEL",
        ),
        (
            "states:\n- when: staus.a\n  is: ready",
            "4: states[0].when: there is no variable staus; did you mean status?",
        ),
        ("states:\n- when: status.a.lower()\n  is: ready", "4: states[0].when: there is no such function as lower"),
        ("states:\n- when: 'true'\n  is: healthy", "5: states[0].is: must be one of"),
        (
            "states:\n- when: status.a.matches('(a')\n  is: ready",
            "4: states[0].when: the pattern is not valid: unclosed",
        ),
        ("let: {a: '1', b: a}", "3: let[b]: there is no such variable as a"),
        ("pods: {label: {}}", "3: pods.label: a rule has no such field"),
        ("states: [{when: 'true', is: failed, tentative: true}]", "3: states[0].tentative: may only be true"),
        ("disposable: maybe", "3: disposable: must be true or false"),
        (&deep, "3: states[0].when: "),
        (&nested, "3: states[0].when: "),
    ] {
        let fault =
            Rulebook::default().add("f", format!("group: a.io\nkinds: A\n{rule}").as_bytes()).unwrap_err().to_string();
        assert!(fault.starts_with(&format!("f:{wanted}")), "{fault}");
    }
    for kinds in ["[exports]", "'Export, Import'"] {
        assert!(Rulebook::default().add("f", format!("{{group: a.io, kinds: {kinds}}}").as_bytes()).is_err());
    }
    assert!(Rulebook::default().add("f", b"{group: apps, kinds: Deployment}").is_err());
}

#[test]
fn no_rule_can_hang_the_judge_or_be_ready_once_its_budget_is_spent() {
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let loops = (0..11).fold("true".to_owned(), |inner, depth| format!("{ten}.all(x{depth}, {inner})"));
    let doubling = |start: &str, twice: &str| format!("size([{start}]{}) > 0", format!(".map(x, {twice})").repeat(26));
    let pairs = "status.list.all(a, a in status.list)".to_owned();
    let patterns = "status.list.all(a, 'a'.matches('(a{30}){30}|a'))".to_owned();
    for when in [format!("{loops} || true"), doubling("'a'", "x + x"), doubling("[1]", "[x, x]"), pairs, patterns] {
        let report = judge(
            Some(&format!("states: [{{when: {when:?}, is: ready}}]")),
            "Db",
            json!({"status": {"list": (0..5000).collect::<Vec<_>>()}}),
        );
        assert!(report.explanation.unwrap().fields[0].ends_with("it takes more work than a rule may"), "{when}");
        assert_eq!(report.state, State::Progressing);
    }
}

#[test]
fn the_exception_that_matters_is_the_root_of_the_trace_that_ended_the_program() {
    let java = "Exception in thread \"main\" org.a.OuterException: job aborted\n\tat a.B.c(B.java:1)\nCaused by: a.MiddleException: m\n\tat a\n\
        \tSuppressed: a.SideException: s\n\tCaused by: a.DeepSideException: d\nCaused by: java.io.IOException: disk full\n\tat a\n\t... 3 more\n";
    let noise = "25/01/01 WARN Client: closed\nio.k8s.WatcherException: too old\n\tat a\nCaused by: a.GoneException: 410\n\tat a\n";
    let python = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    at = x[0]\nKeyError: 0\n\nDuring handling of the above exception, another exception occurred:\n\n\
        Traceback (most recent call last):\n  File \"a.py\", line 3\n    raise\nValueError: bad date\n25/01/01 INFO ShutdownHookManager: Shutdown hook called\n";
    let py4j = "Traceback (most recent call last):\n  File \"a.py\"\npy4j.protocol.Py4JJavaError: An error occurred while calling o1.\n: org.a.AnalysisException: no table\n\tat a\n";
    for (text, wanted) in [
        (java.to_owned(), Some("java.io.IOException: disk full")),
        (format!("{noise}{java}{noise}"), Some("java.io.IOException: disk full")),
        (format!("{noise}{python}{noise}"), Some("ValueError: bad date")),
        (
            format!("{java}Exception in thread \"beat\" a.InterruptedException: i\n\tat a\n"),
            Some("java.io.IOException: disk full"),
        ),
        (format!("{py4j}{noise}"), Some("org.a.AnalysisException: no table")),
        (format!("{py4j}Caused by: a.RootError: r\n\tat a\n"), Some("a.RootError: r")),
        (
            "failed to run spark-submit: java.io.FileNotFoundException: a.jar".to_owned(),
            Some("java.io.FileNotFoundException: a.jar"),
        ),
        ("driver container failed with ExitCode: 1, Reason: Error".to_owned(), None),
    ] {
        assert_eq!(root_exception(text.lines()), wanted, "{text}");
    }
}
