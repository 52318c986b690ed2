//! Requests for one container's log.

use jiff::Timestamp;
use landfall_core::duration;
use landfall_core::job::node_of;
use landfall_core::object::Object;
use landfall_core::resource::Resource;

use crate::api::Request;
use crate::event::Event;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerRef {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// Set only in a run on every node.
    pub node: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct LogRange {
    pub is_previous: bool,
    pub follows: bool,
    pub since: Option<Timestamp>,
    pub tail: Option<u32>,
}

impl ContainerRef {
    pub fn new(pod: &Object, container: &str) -> Self {
        let namespace = pod.namespace().unwrap_or_default().to_owned();
        Self {
            namespace,
            pod: pod.name().to_owned(),
            container: container.to_owned(),
            node: node_of(pod).map(str::to_owned),
        }
    }

    pub fn gap(&self, message: String) -> Event {
        Event::Gap { pod: self.pod.clone(), container: self.container.clone(), node: self.node.clone(), message }
    }

    /// A request for one of the pod's subresources, about this container.
    pub fn request(&self, subresource: &str) -> Request {
        let pod = Request::object(&Resource::pods(), Some(&self.namespace), &self.pod);
        pod.below(subresource).with("container", &self.container)
    }

    pub fn log(&self, range: LogRange) -> Request {
        let request = self.request("log").with("timestamps", true);
        let request = request.with("previous", range.is_previous).with("follow", range.follows);
        let request = range
            .since
            .into_iter()
            .fold(request, |request, since| request.with("sinceTime", duration::whole_second(since)));
        range.tail.into_iter().fold(request, |request, lines| request.with("tailLines", lines))
    }
}
