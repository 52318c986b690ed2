//! Namespaces.

use crate::judge::Case;
use crate::judge::assessment::Assessment;
use crate::status::State;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let namespace = case.object;
    if namespace.at("status.phase").text() != "Terminating" {
        return State::Ready.with("");
    }
    let obstacles =
        namespace.at("status.conditions").items().filter(|condition| condition.key("status").text() == "True");
    for obstacle in obstacles {
        case.note(obstacle.key("message").text());
    }
    State::Terminating.with("being deleted")
}
