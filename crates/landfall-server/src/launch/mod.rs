//! From a user's request to all that is stored of it: its description, its objects, and where they will be.

mod objects;
mod request;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use jiff::Timestamp;
use landfall_core::object::{Object, ObjectRef};
use landfall_engine::Faults;
use landfall_runtime::jobs;
use serde_json::json;

use self::objects::Program;
pub(crate) use self::request::{Request, check_name};
use crate::config::{Config, Identity};
use crate::form::{Complaint, Span, Written};
use crate::record::{Description, Kind};
use crate::workload::{PREFIX, Placement, WORKLOAD};

const USER: &str = "landfall.dev/user";
/// What is left of 63 characters beside the prefix, the id, and what controllers add for a pod.
const LONGEST_STEM: usize = 20;

pub(crate) struct Launch {
    pub(crate) description: Description,
    pub(crate) objects: Vec<Object>,
    pub(crate) placement: Placement,
}

#[derive(Debug)]
pub(crate) enum Refusal {
    Request(Complaint),
    /// The administrator's template cannot be rendered with these values.
    Template(Faults),
}

/// Who launches, where and when.
pub(crate) struct Origin {
    pub(crate) id: String,
    pub(crate) user: String,
    /// Where users have no namespace of their own.
    pub(crate) namespace: String,
    pub(crate) time: Timestamp,
}

impl From<Complaint> for Refusal {
    fn from(complaint: Complaint) -> Self {
        Self::Request(complaint)
    }
}

impl Launch {
    pub(crate) fn new(request: &Request, origin: Origin, config: &Config) -> Result<Self, Refusal> {
        request.check(&config.allowed_images)?;
        let own_namespace = config.namespace_of(&origin.user);
        let namespace = own_namespace.clone().unwrap_or(origin.namespace);
        let name = object_name(request.name.as_deref().or(request.template.as_deref()), &origin.id);
        let identity = Identity { id: &origin.id, name: &name, user: &origin.user, namespace: &namespace };
        let made = if request.kind == Kind::Template {
            of_a_template(request, identity, config)
        } else {
            of_an_image(request, identity, config)
        };
        let Made { mut own, mut shared, main, time_limit, profile, url } = made?;

        own.sort_by_key(|object| object.reference() == main);
        for object in &mut own {
            object.set(&["metadata", "labels", WORKLOAD], identity.id);
            object.set(&["metadata", "annotations", USER], identity.user);
        }
        own.last_mut().into_iter().for_each(jobs::hold);
        shared.extend(own_namespace.map(|name| {
            Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": {USER: identity.user}}}))
        }));
        Ok(Self {
            placement: Placement {
                main,
                objects: own.iter().map(Object::reference).collect(),
                seconds: time_limit.map(|limit| limit.as_secs()),
            },
            objects: [shared, own].concat(),
            description: Description {
                id: origin.id,
                user: origin.user,
                kind: request.kind,
                name: request.name.clone(),
                image: request.image.clone(),
                command: request.command.clone().unwrap_or_default(),
                env_names: request.env.iter().flatten().map(|(name, _)| name.clone()).collect(),
                profile,
                template: request.template.clone(),
                namespace,
                url,
                created_at: origin.time,
            },
        })
    }
}

struct Made {
    own: Vec<Object>,
    /// What outlives the workload.
    shared: Vec<Object>,
    main: ObjectRef,
    time_limit: Option<Duration>,
    profile: Option<String>,
    url: Option<String>,
}

fn of_an_image(request: &Request, identity: Identity<'_>, config: &Config) -> Result<Made, Refusal> {
    let (name, profile) = choose("profile", request.profile.as_deref().or(config.default_profile()), &config.profiles)?;
    let (program, time_limit) = (Program { request, identity, profile }, time_limit(request, profile.deadline)?);
    let (main, mut own, shared, url, time_limit) = match request.kind {
        Kind::Job => (program.job(time_limit), Vec::new(), None, None, None),
        _ => {
            let (services, claim) = (&config.services, program.claim(&config.services));
            (
                program.deployment(services, claim.as_ref()),
                program.ways_in(services),
                claim,
                Some(program.url(services)),
                time_limit,
            )
        }
    };
    let reference = main.reference();
    own.extend(program.secret().into_iter().chain([main]));
    Ok(Made { own, shared: Vec::from_iter(shared), main: reference, time_limit, profile: Some(name.to_owned()), url })
}

fn of_a_template(request: &Request, identity: Identity<'_>, config: &Config) -> Result<Made, Refusal> {
    let (_, template) = choose("template", request.template.as_deref(), &config.templates)?;
    let values = template.fill(request.parameters.clone().unwrap_or_default(), &config.allowed_images)?;
    let time_limit = time_limit(request, template.deadline)?;
    let (own, main) = template.render(&values, identity).map_err(Refusal::Template)?;
    Ok(Made { own, shared: Vec::new(), main, time_limit, profile: None, url: None })
}

fn choose<'a, T>(
    field: &str,
    name: Option<&'a str>,
    choices: &'a std::collections::BTreeMap<String, T>,
) -> Result<(&'a str, &'a T), Complaint> {
    name.and_then(|name| Some((name, choices.get(name)?))).ok_or_else(|| {
        match choices.keys().cloned().collect::<Vec<_>>() {
            names if names.is_empty() => Complaint::new(field, format!("this server has no {field}")),
            names => Complaint::new(field, format!("must be one of {}", names.join(", "))),
        }
    })
}

fn time_limit(request: &Request, deadline: Option<Written<Span>>) -> Result<Option<Duration>, Complaint> {
    match (request.time_limit, deadline) {
        (Some(asked), Some(most)) if asked.0 > most.0 => {
            Err(Complaint::new("timeLimit", format!("must be at most {}", most.0)))
        }
        (asked, most) => Ok(asked.or(most).map(|limit| limit.0.0)),
    }
}

fn object_name(name: Option<&str>, id: &str) -> String {
    let lower = name.unwrap_or_default().to_ascii_lowercase();
    let mut stem =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    stem.truncate(LONGEST_STEM);
    [PREFIX, stem.trim_end_matches('-'), id].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}
