use landfall_core::status::CauseCode;
use landfall_core::track::{Importance, Policy, Target};

use super::*;
use crate::follow::Follower;

fn pod(session: &Session, state: Value) -> Object {
    let is_ready = state["running"].is_object();
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"name": "app", "ready": is_ready, "state": state});
    let rest = json!({"metadata": {"creationTimestamp": session.now()},
        "spec": {"nodeName": "a", "restartPolicy": "Always", "containers": [{"name": "app"}]},
        "status": {"phase": if is_ready { "Running" } else { "Pending" },
            "conditions": [ready], "containerStatuses": [status]}});
    object(&Resource::pods(), "web", rest)
}

fn starting() -> Value {
    json!({"waiting": {"reason": "ContainerCreating"}})
}

fn lacking_a_secret() -> Value {
    json!({"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"db\" not found"}})
}

fn running(session: &Session) -> Value {
    json!({"running": {"startedAt": session.now()}})
}

struct Wait {
    api: FakeApi,
    session: Arc<Session>,
    operation: Operation,
    follower: Follower,
    pod: Object,
    began: Instant,
}

impl Wait {
    async fn for_a_pod(state: impl FnOnce(&Session) -> Value) -> Self {
        let api = FakeApi::default();
        let (session, operation) = api.session().await;
        api.put(Object::new(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]}})));
        let (pod, policy) = (api.put(pod(&session, state(&session))), Policy::default());
        let target = Target::new(pod.clone(), Resource::pods(), &policy);
        let mut follower = Follower::of_existing(&session, &policy.into(), &[target]);
        follower.sync(Importance::Optional).await.unwrap();
        Self { api, session, operation, follower, pod, began: Instant::now() }
    }

    fn set_state(&self, state: Value) {
        self.api.merge(&self.pod, json!({"status": null}));
        self.api.merge(&self.pod, json!({"status": pod(&self.session, state).at("status").0}));
    }

    async fn for_seconds(&mut self, count: u64) {
        assert!(tokio::time::timeout(seconds(count), self.follower.wait()).await.is_err());
    }

    async fn end(&mut self, timeout: u64) -> (Result<(), Stop>, Vec<CauseCode>) {
        self.session.set_timeout(Some(seconds(timeout)));
        let result = self.session.with_timeout(self.follower.wait()).await;
        let (result, reports) = self.follower.finish(result).await;
        (result, reports[0].causes.iter().map(|cause| cause.code).collect())
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_lists_once_and_then_only_watches() {
    let mut wait = Wait::for_a_pod(|_| starting()).await;
    wait.for_seconds(600).await;
    let lists =
        wait.api.state().requests.iter().filter(|it| it.2.contains("/pods") && !it.2.contains("watch=")).count();
    assert_eq!(lists, 1);
    wait.set_state(running(&wait.session));
    assert!(wait.end(60).await.0.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_soak_is_not_passed_on_a_watch_that_is_silent() {
    let mut wait = Wait::for_a_pod(running).await;
    wait.api.state().mutes_watches = true;
    wait.set_state(json!({"waiting": {"reason": "InvalidImageName"}}));
    assert!(matches!(wait.end(60).await, (Err(Stop::Failed), codes) if codes == [CauseCode::InvalidImage]));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_declared_on_a_watch_that_is_silent() {
    let mut wait = Wait::for_a_pod(|_| lacking_a_secret()).await;
    wait.api.state().mutes_watches = true;
    wait.set_state(running(&wait.session));
    assert!(wait.end(300).await.0.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_has_expired_is_listed_again() {
    let mut wait = Wait::for_a_pod(|_| starting()).await;
    wait.api.misbehave(|_, uri| uri.contains("watch=true").then_some(Fault::Status(410, "too old")));
    wait.for_seconds(30).await;
    wait.set_state(running(&wait.session));
    assert!(wait.end(60).await.0.is_ok());
    assert_eq!(notes(&mut wait.operation), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn no_patience_runs_out_during_an_outage_and_a_timeout_then_is_unknown() {
    for fault in [Fault::ConnectionRefused, Fault::Silence, Fault::Status(500, "etcd")] {
        let mut wait = Wait::for_a_pod(|_| lacking_a_secret()).await;
        wait.api.fail_for(seconds(200), fault);
        assert!(matches!(wait.end(100).await.0, Err(Stop::Unknown(_))));
        assert!(matches!(wait.end(300).await, (Err(Stop::Failed), codes) if codes == [CauseCode::MissingConfig]));
        assert!(wait.began.elapsed() > seconds(230), "{:?}", wait.began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn config_that_has_appeared_is_given_until_the_kubelets_next_attempt() {
    for (has_appeared, least, most) in [(false, 30, 31), (true, 165, 166)] {
        let mut wait = Wait::for_a_pod(|_| lacking_a_secret()).await;
        if has_appeared {
            wait.api.put(secret("db"));
        }
        assert!(matches!(wait.end(600).await.0, Err(Stop::Failed)));
        assert!((least..=most).contains(&wait.began.elapsed().as_secs()), "{:?}", wait.began.elapsed());
    }
}
