//! One release, changed by either tool at random.

use std::collections::BTreeMap;

use serde_json::json;

use super::hook;
use crate::harness::helm::{Chart, Helm};
use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;

/// `parts` is a number whose digits name the ConfigMaps. Each has one key, which no other revision has.
const PARTS: &str = r#"{{- range splitList "" (toString .Values.parts) | uniq }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "part-{{ . }}"}, data: {"key-{{ $.Values.parts }}": x} }
{{- end }}"#;

#[derive(Clone, Copy, Debug)]
enum Step {
    Upgrade,
    FailedUpgrade,
    Rollback,
    Kill,
}

fn alternate(major: u8, mut seed: u64) {
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    let namespace = Namespace::new();
    let helm = Helm::new(major, &namespace);
    let ending = hook(&job("ending-{{ .Release.Revision }}", "{{ .Values.script }}"), "post-upgrade");
    let chart = Chart::new(&[Chart::PASSWORD, PARTS, &format!("{{{{ if .Values.script }}}}\n{ending}{{{{ end }}}}")]);
    helm.apply(&chart, &["--set", "parts=12"]).exits(0);
    let password = namespace.get("secret/db")["data"].clone();
    let mut steps: Vec<(Step, bool)> = [Step::Upgrade, Step::FailedUpgrade, Step::Rollback, Step::Kill]
        .into_iter()
        .flat_map(|step| [(step, true), (step, false)])
        .collect();
    let mut good = BTreeMap::from([(1, 12)]);
    while !steps.is_empty() {
        let (step, is_landfall) = steps.remove(random(steps.len() as u64) as usize);
        let (mut parts, jobs) = (100 + random(900), namespace.names("jobs"));
        let start = |parts: u64, script: &str| {
            let flags = ["--set", &format!("parts={parts},script={script}"), "--helm-pending-timeout=0s"];
            if is_landfall {
                helm.start_landfall("apply", chart.path(), &flags)
            } else {
                helm.start_upgrade(&chart, &flags[..2])
            }
        };
        eprintln!("{step:?} by {}, to {parts}", if is_landfall { "Landfall" } else { "Helm" });
        match step {
            Step::Upgrade => drop(start(parts, "").end().exits(0)),
            Step::FailedUpgrade => {
                start(parts, "exit 1").end().exits(1);
                if !is_landfall {
                    namespace.landfall(&["rollback", "shop"]).exits(0);
                }
                parts = *good.last_key_value().unwrap().1;
            }
            Step::Rollback => {
                let (number, earlier) = good.iter().nth_back(random(good.len().min(3) as u64) as usize).unwrap();
                let args = ["rollback", "shop", &number.to_string()];
                if is_landfall { namespace.landfall(&args) } else { helm.helm(&args) }.exits(0);
                parts = *earlier;
            }
            Step::Kill => {
                let mut killed = start(100 + random(900), "sleep 3600");
                eventually("the hook", || killed.has_ended() || namespace.names("jobs") != jobs);
                assert_eq!(killed.signal("KILL").end().code, None);
                helm.apply(&chart, &["--set", &format!("parts={parts}"), "--helm-pending-timeout=0s"]).exits(0);
            }
        }
        let mut expected: Vec<String> = parts.to_string().chars().map(|digit| format!("part-{digit}")).collect();
        expected.sort();
        expected.dedup();
        assert_eq!(namespace.config_maps(), expected);
        for name in expected {
            assert_eq!(namespace.get(&format!("configmap/{name}"))["data"], json!({format!("key-{parts}"): "x"}));
        }
        assert_eq!(namespace.get("secret/db")["data"], password);
        let as_helms = |line: &String| line.replace("interrupted", "failed").replace("succeeded", "deployed");
        let helms: Vec<String> = helm.history().iter().map(|line| line.replace("superseded", "deployed")).collect();
        assert_eq!(namespace.history().iter().map(as_helms).collect::<Vec<_>>(), helms);
        good.insert(helms.last().unwrap().split(' ').next().unwrap().parse::<u32>().unwrap(), parts);
    }
}

#[test]
#[ignore = "needs the lab"]
fn helm_3_and_landfall_agree_after_every_step() {
    alternate(3, 1);
}

#[test]
#[ignore = "needs the lab"]
fn helm_4_and_landfall_agree_after_every_step() {
    alternate(4, 2);
}
