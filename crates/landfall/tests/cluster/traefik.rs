//! Ingresses and the Gateway API, through a real Traefik.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use crate::apps::deploy_with;
use crate::harness::controllers::Traefik;
use crate::harness::namespace::Namespace;
use crate::harness::process::eventually;
use crate::harness::registry::Registry;

const HOST: &str = "shop.test";
const CHECK: &str = "check: timeout 20 wget -qO- $LANDFALL_HOST:8080 | grep -x second\n";

fn web(page: &str) -> String {
    format!("web: echo {page} >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p $PORT -h /tmp & wait\n")
}

#[test]
#[ignore = "needs the lab"]
fn no_request_fails_or_reaches_a_bad_version_through_a_rollout_a_failed_check_and_a_rollback() {
    let (registry, namespace) = (Registry::of_the_lab(), Namespace::new());
    let traefik = Traefik::serving(&namespace);
    let deployed = deploy_with(&namespace, &registry.web("v1"), &web("first"), &["--host", HOST]).exits(0);
    deployed.says(namespace.get("ingress/shop")["status"]["loadBalancer"]["ingress"][0]["ip"].as_str().unwrap());
    traefik.wait_for(HOST, "200 first");

    let answers = Mutex::new(vec![traefik.ask(HOST)]);
    // A request is most likely to be lost when a pod ends, which is after the verdict.
    let settles_on = |answer: &str| {
        eventually("the other pods to be gone", || namespace.names("pods").lines().count() == 1);
        let asked = answers.lock().unwrap().len();
        eventually(answer, || answers.lock().unwrap()[asked..].ends_with(&vec![answer.to_owned(); 5]));
    };
    thread::scope(|scope| {
        let changes = scope.spawn(|| {
            let image = registry.web("v2");
            deploy_with(&namespace, &image, &(web("second") + CHECK), &[]).exits(0);
            settles_on("200 second");
            let failed = deploy_with(&namespace, &image, &(web("bad") + CHECK), &["-o", "json"]).exits(1);
            assert_eq!(failed.verdict()["causes"][0]["code"], "check-failed", "{}", failed.output());
            settles_on("200 second");
            namespace.landfall(&["rollback", "shop"]).exits(0);
            settles_on("200 first");
        });
        while !changes.is_finished() {
            let answer = traefik.ask(HOST);
            answers.lock().unwrap().push(answer);
            thread::sleep(Duration::from_millis(50));
        }
    });
    let mut wrong = answers.into_inner().unwrap();
    wrong.retain(|answer| answer != "200 first" && answer != "200 second");
    assert!(wrong.is_empty(), "{wrong:?}");
}

mod corpus {
    use serde_json::{Value, json};

    use crate::harness::controllers::Traefik;
    use crate::harness::manifests::{SERVE, deployment, document};
    use crate::harness::namespace::Namespace;

    fn object(kind: &str, name: &str, spec: Value) -> String {
        let version = if kind == "Service" { "v1" } else { "gateway.networking.k8s.io/v1" };
        document(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
    }

    fn gateway(name: &str, port: u16) -> String {
        let listener = json!({"name": "web", "protocol": "HTTP", "port": port, "hostname": "*.shop.test"});
        object("Gateway", name, json!({"gatewayClassName": "$NS", "listeners": [listener]}))
    }

    #[test]
    #[ignore = "needs the lab"]
    fn an_app_is_served_through_a_gateway() {
        let (namespace, image) = (Namespace::new(), super::Registry::of_the_lab().web("v1"));
        let traefik = Traefik::with_gateways(&namespace);
        namespace.apply(&gateway("edge", 80), &[]).exits(0);
        let deploy = |flags: &[&str]| {
            super::deploy_with(&namespace, &image, &super::web("hi"), &[&["--gateway=edge"], flags].concat())
        };
        deploy(&["--host=a.shop.test"]).exits(0).says("→ http://a.shop.test");
        traefik.wait_for("a.shop.test", "200 hi");
        deploy(&["--host=other.test", "--patience=resource-degraded=0s"])
            .exits(1)
            .says("no listener serves")
            .says("rolled back to revision 1");
    }

    fn route(name: &str, host: &str) -> String {
        let rule = json!({"backendRefs": [{"name": "web", "port": 8080}]});
        object("HTTPRoute", name, json!({"parentRefs": [{"name": "edge"}], "hostnames": [host], "rules": [rule]}))
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_route_lands_and_answers_and_what_traefik_does_not_accept_fails() {
        let namespace = Namespace::new();
        let traefik = Traefik::with_gateways(&namespace);
        let service = object("Service", "web", json!({"selector": {"app": "web"}, "ports": [{"port": 8080}]}));
        let site = [deployment("web", SERVE), service, gateway("edge", 80), route("www", "www.shop.test")];
        namespace.apply(&site.concat(), &[]).exits(0);
        traefik.wait_for("www.shop.test", "200 ok");

        let refused = [
            (route("stray", "other.test"), "edge: NoMatchingListenerHostname: no listener serves"),
            (gateway("closed", 81), "listener web: PortUnavailable"),
        ];
        for (manifest, reason) in refused {
            let failed = namespace.apply(&manifest, &["--patience=resource-degraded=0s", "-o", "json"]);
            assert_eq!(failed.exits(1).says(reason).verdict()["causes"][0]["code"], "resource-degraded");
        }
    }
}
