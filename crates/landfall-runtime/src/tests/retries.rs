use http::Method;

use super::*;
use crate::api::Error;
use crate::retry::WEBHOOK_TIMEOUT;
use crate::write::{self, CreateOptions};

async fn create(session: &Session, name: &str, options: CreateOptions) -> Result<Object, Error> {
    write::create(&session.client, &Resource::secrets(), &secret(name), options).await
}

/// A session whose cluster has answered once.
async fn connected() -> (FakeApi, Arc<Session>, Operation) {
    let api = FakeApi::default();
    let (session, operation) = api.session().await;
    assert!(session.client.get(&Resource::secrets(), &secret("a")).await.unwrap().is_none());
    (api, session, operation)
}

#[tokio::test(start_paused = true)]
async fn transient_failures_are_retried_with_backoff_and_no_sooner_than_retry_after() {
    let (api, session, mut operation) = connected().await;
    let faults =
        [Fault::Status(500, "etcd"), Fault::ConnectionRefused, Fault::Status(503, "busy"), Fault::RetryAfter(7)];
    api.fail_next(Method::POST, faults);
    create(&session, "a", CreateOptions::default()).await.unwrap();
    let pauses = Vec::from_iter(api.times_of(Method::POST, "").windows(2).map(|pair| (pair[1] - pair[0]).as_millis()));
    assert_eq!(pauses, [100, 200, 400, 7000]);
    assert!(matches!(&notes(&mut operation)[..], [note] if note.contains("Landfall retries")));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_final() {
    for fault in [
        Fault::Status(422, "is invalid"),
        Fault::Status(403, "User cannot create"),
        Fault::Status(500, "denied the request"),
    ] {
        let (api, session, _) = connected().await;
        api.fail_next(Method::POST, [fault]);
        assert!(matches!(create(&session, "a", CreateOptions::default()).await, Err(Error::Refused(..))));
        assert_eq!(api.times_of(Method::POST, "").len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_server_that_has_just_restarted_may_deny_at_first() {
    let (api, session, _) = connected().await;
    api.fail_next(
        Method::POST,
        [Fault::ConnectionRefused, Fault::Status(403, "User cannot create"), Fault::Status(401, "")],
    );
    create(&session, "a", CreateOptions::default()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_has_never_answered_is_reported_within_ten_seconds() {
    for fault in [Fault::Silence, Fault::ConnectionRefused, Fault::Status(502, "bad gateway")] {
        let (api, began) = (FakeApi::default(), Instant::now());
        api.fail_for(seconds(3600), fault);
        let error = create(&api.session().await.0, "a", CreateOptions::default()).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot reach the cluster at https://fake"), "{error}");
        assert!(began.elapsed() < seconds(10));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_waited_out_and_a_timeout_during_one_is_unknown() {
    for (outage, fault) in [(200, Fault::Silence), (200, Fault::ConnectionRefused), (400, Fault::ConnectionRefused)] {
        let (api, session, _) = connected().await;
        session.set_timeout(Some(seconds(300)));
        api.fail_for(seconds(outage), fault);
        let result = session.with_timeout(async { Ok(create(&session, "a", CreateOptions::default()).await?) }).await;
        assert!(if outage < 300 { result.is_ok() } else { matches!(result, Err(Stop::Unknown(_))) }, "{result:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_answer_is_lost_gives_the_object_even_if_that_has_filled_a_quota() {
    for faults in [vec![Fault::LostAnswer], vec![Fault::LostAnswer, Fault::Status(403, "exceeded quota")]] {
        let (api, session, _) = connected().await;
        api.fail_next(Method::POST, faults);
        assert_eq!(create(&session, "a", CreateOptions::default()).await.ok(), api.get(&secret("a")));
        assert!(api.get(&secret("a")).is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_sent_once_is_repeated_only_where_it_cannot_have_been_stored() {
    let once = CreateOptions { is_sent_once: true, ..CreateOptions::default() };
    for (fault, sent) in [(Fault::LostAnswer, 1), (Fault::Status(504, "timeout"), 1), (Fault::RetryAfter(1), 2)] {
        let (api, session, _) = connected().await;
        api.fail_next(Method::POST, [fault]);
        assert_eq!(create(&session, "a", once).await.is_ok(), sent == 2);
        assert_eq!(api.times_of(Method::POST, "").len(), sent);
    }
}

#[tokio::test(start_paused = true)]
async fn all_writes_share_one_wait_for_a_webhook_that_is_down() {
    let ((api, session, mut operation), began) = (connected().await, Instant::now());
    api.misbehave(|method, _| (method == Method::POST).then_some(WEBHOOK_DOWN));
    let at_once = CreateOptions { fails_if_webhook_down: true, ..CreateOptions::default() };
    assert!(create(&session, "a", at_once).await.unwrap_err().is_webhook_down() && began.elapsed().is_zero());
    for name in ["a", "b", "c"] {
        assert!(create(&session, name, CreateOptions::default()).await.unwrap_err().is_webhook_down());
    }
    assert!((WEBHOOK_TIMEOUT..WEBHOOK_TIMEOUT + seconds(2)).contains(&began.elapsed()));
    assert!(matches!(&notes(&mut operation)[..], [note] if note.contains("a.example")));

    sleep(seconds(60)).await;
    api.fail_for(seconds(20), WEBHOOK_DOWN);
    create(&session, "a", CreateOptions::default()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_event_is_masked() {
    let (_, session, mut operation) = connected().await;
    session.events.masker.learn([&object(&Resource::secrets(), "a", json!({"stringData": {"key": "hunter22"}}))]);
    let mut fault = landfall_core::fault::Fault::new("bad value hunter22");
    fault.object = Some(secret("a").reference().into());
    let mut verdict = session.verdict(Err(fault.into()), Vec::new());
    verdict.rollback_verdict = Some(session.verdict(Err(Stop::Unknown("hunter22".into())), Vec::new()).into());
    session.events.note("it is hunter22".to_owned());
    session.events.announce_rollback(None, verdict.causes.clone());
    session.events.emit(Event::Verdict(verdict));
    let lines = Vec::from_iter(events(&mut operation).iter().map(|event| json!(event).to_string()));
    assert!(
        lines.len() == 3 && lines.iter().all(|line| line.contains("***") && !line.contains("hunter22")),
        "{lines:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_hangs_until_its_own_timeout_is_not_retried_for_ever() {
    let (api, session, _) = connected().await;
    api.fail_next(Method::POST, [WEBHOOK_DOWN]);
    let error = create(&session, "a", CreateOptions { fails_if_webhook_down: true, ..Default::default() }).await;
    let hang = |_| async {
        sleep(seconds(31)).await;
        error.clone()
    };
    let retried = session.client.retry.run(crate::retry::RequestKind::Admission, |_, _| None, hang);
    assert!(tokio::time::timeout(seconds(100), retried).await.unwrap().is_err());
}
