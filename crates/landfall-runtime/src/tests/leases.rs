use http::Method;

use super::*;
use crate::api::Request;
use crate::lease::DURATION;
use crate::lock::{self, Lock};

fn lock() -> Lock {
    Lock::new("shop", "shop", "the release".to_owned())
}

fn lease() -> Object {
    object(&Resource::leases(), "landfall.shop", json!({}))
}

async fn write(session: &Session) -> Result<(), Stop> {
    let create = session.client.call(Request::create(&Resource::secrets(), &secret("a")));
    session.with_timeout(async { Ok(create.await.map(drop)?) }).await
}

async fn holder(api: &FakeApi) -> Arc<Session> {
    let (session, _) = api.session().await;
    assert!(lock().acquire(&session, "first").await.unwrap());
    session
}

#[tokio::test(start_paused = true)]
async fn a_second_operation_waits_for_as_long_as_the_first_holds_the_lease_and_says_for_whom() {
    let api = FakeApi::default();
    let (first, (second, mut operation), began) = (holder(&api).await, api.session().await, Instant::now());
    assert!(!lock().acquire(&second, "second").await.unwrap());
    let release = async {
        sleep(seconds(100)).await;
        lock::release(&first).await;
    };
    assert!(tokio::join!(async { lock().wait_until_free(&second).await }, release).0.unwrap());
    assert!((seconds(100)..seconds(101)).contains(&began.elapsed()));
    assert!(lock().acquire(&second, "second").await.unwrap());
    assert_eq!(notes(&mut operation), ["waiting for the release, which is held by first"]);
}

#[tokio::test(start_paused = true)]
async fn the_lease_of_a_killed_operation_is_taken_when_it_has_expired() {
    let api = FakeApi::default();
    let ((second, _), began) = (api.session().await, Instant::now());
    drop(holder(&api).await);
    lock().wait_until_free(&second).await.unwrap();
    assert!(began.elapsed().abs_diff(DURATION) < seconds(1));
    assert!(lock().acquire(&second, "second").await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_lease_whose_create_lost_its_answer_is_ones_own() {
    let api = FakeApi::default();
    api.fail_next(Method::POST, [Fault::LostAnswer]);
    write(&*holder(&api).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_nothing_is_written_unless_the_lease_is_still_ones_own() {
    for is_taken in [false, true] {
        let api = FakeApi::default();
        let first = holder(&api).await;
        api.fail_for(seconds(60), Fault::ConnectionRefused);
        if is_taken {
            api.merge(&lease(), json!({"spec": {"holderIdentity": "second"}}));
        }
        let result = write(&first).await;
        assert_eq!(matches!(result, Err(Stop::LeaseLost(holder)) if holder == "second"), is_taken);
        assert_eq!(api.get(&secret("a")).is_none(), is_taken);
        lock::release(&first).await;
        assert_eq!(api.get(&lease()).is_some(), is_taken);
    }
}
