//! Other people's manifests. Without them, `scripts/test` leaves this module out by its name.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::harness::corpus;
use crate::harness::namespace::kubectl;
use crate::harness::nodes::*;
use crate::harness::parity::{read_by_kubectl, rendered};
use crate::harness::process::{self, eventually};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_file_of_the_corpus_is_read_as_kubectl_reads_it() {
    let corpus = corpus();
    let files = [files(&corpus.join("apps")), files(&corpus.join("manifests"))].concat();
    let (mut read, mut objects) = (Vec::new(), Vec::new());
    for file in files.iter().map(|file| file.to_str().unwrap()) {
        match rendered(file) {
            Some(found) => {
                read.push(file);
                objects.extend(found);
            }
            None => assert_eq!(read_by_kubectl(&[file]), None, "{file}"),
        }
    }
    // One kubectl for all, since each costs 0.1 s of CPU.
    let theirs = read_by_kubectl(&read).expect("kubectl refuses a file that Landfall reads");
    objects.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(objects.len(), theirs.len());
    assert!(read.len() > files.len() / 2);
}

#[test]
#[ignore = "needs the corpus"]
fn metacontrollers_objects_are_served_unchanged() {
    let (corpus, namespace) = (corpus(), on_the_lab());
    let read = |name: &str| std::fs::read_to_string(corpus.join("crds").join(name)).unwrap();
    namespace.kubectl_apply(&read("daemonjob-crd.yaml"));
    eventually("the kind", || process::run(kubectl(&["get", "dj.ctl.example.com"]), "").code == Some(0));
    let theirs = |manifest: String| manifest.replace("landfall.dev/v1", "ctl.example.com/v1");
    let in_turn = daemon_job("in-turn", &format!("sleep 1; {}", counting(&namespace, "true")), |spec| {
        let mut second = spec["template"]["spec"]["containers"][0].clone();
        (second["name"], second["command"][2]) = ("second".into(), format!("test -e /run/{}", namespace.name).into());
        spec["template"]["spec"]["containers"][0]["readinessProbe"] = json!({"exec": {"command": ["true"]}});
        spec["template"]["spec"]["containers"].as_array_mut().unwrap().push(second);
        spec["template"]["spec"]["restartPolicy"] = "Always".into();
    });
    let broken = daemon_job("broken", "true", |spec| spec["template"] = "nothing".into());
    namespace
        .kubectl_apply(&theirs([in_turn, broken, daemon_job("done", &counting(&namespace, "true"), |_| {})].concat()));
    let done = json!({"status": {"desiredNumberScheduled": 2, "numberReady": 2, "conditions": [{"type": "Complete", "status": "True"}]}});
    namespace.kubectl(&[
        "patch",
        "dj.ctl.example.com/done",
        "--subresource=status",
        "--type=merge",
        "-p",
        &done.to_string(),
    ]);

    let _controller = start_controller(&namespace, &["--group", "ctl.example.com"]);
    namespace.apply(&read("daemonjob-sample.yaml"), &[]).exits(0).says("3/3");
    let status = namespace.get("dj.ctl.example.com/hello-world")["status"].clone();
    assert_eq!([&status["desiredNumberScheduled"], &status["numberReady"]], [3, 3]);
    assert_eq!([&status["conditions"][0]["type"], &status["conditions"][0]["status"]], ["Complete", "True"]);
    namespace.landfall(&["wait", "dj.ctl.example.com/in-turn", "dj.ctl.example.com/done"]).exits(0);
    namespace.landfall(&["wait", "dj.ctl.example.com/broken"]).exits(1).says("spec.template.spec.containers must be");
    assert_eq!((runs(&namespace), &namespace.get("dj.ctl.example.com/done")["status"]), ([1, 1, 1], &done["status"]));
}
