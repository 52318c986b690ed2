//! Turns a user's request into what is stored: its description, its manifests and its inventory.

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

use self::objects::ObjectBuilder;
pub(crate) use self::request::{Request, check_name};
use crate::config::{Config, Identity};
use crate::record::{Description, Kind};
use crate::validation::{FieldError, Parsed, Span};
use crate::workload::{Inventory, PREFIX, WORKLOAD};

const USER: &str = "landfall.dev/user";
/// What is left of a 63-character name after the prefix, the id, and the suffixes that controllers add for a pod.
const MAX_STEM_CHARS: usize = 20;

pub(crate) struct Launch {
    pub(crate) description: Description,
    pub(crate) objects: Vec<Object>,
    pub(crate) inventory: Inventory,
}

#[derive(Debug)]
pub(crate) enum LaunchError {
    Request(FieldError),
    /// The administrator's template cannot be rendered with these values.
    Template(Faults),
}

pub(crate) struct Origin {
    pub(crate) id: String,
    pub(crate) user: String,
    /// Used unless each user has their own.
    pub(crate) namespace: String,
    pub(crate) time: Timestamp,
}

impl From<FieldError> for LaunchError {
    fn from(field_error: FieldError) -> Self {
        Self::Request(field_error)
    }
}

impl Launch {
    pub(crate) fn new(request: &Request, origin: Origin, config: &Config) -> Result<Self, LaunchError> {
        request.check(&config.allowed_images)?;
        let own_namespace = config.namespace_of(&origin.user);
        let namespace = own_namespace.clone().unwrap_or(origin.namespace);
        let name = object_name(request.name.as_deref().or(request.template.as_deref()), &origin.id);
        let identity = Identity { id: &origin.id, name: &name, user: &origin.user, namespace: &namespace };
        let built = if request.kind == Kind::Template {
            build_from_template(request, identity, config)
        } else {
            build_from_image(request, identity, config)
        };
        let Built { mut own, mut shared, main, time_limit, profile, url } = built?;

        own.sort_by_key(|object| object.reference() == main);
        for object in &mut own {
            object.set(&["metadata", "labels", WORKLOAD], identity.id);
            object.set(&["metadata", "annotations", USER], identity.user);
        }
        own.last_mut().into_iter().for_each(jobs::hold);
        shared.extend(own_namespace.map(|name| {
            let metadata = json!({"name": name, "annotations": {USER: identity.user}});
            Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
        }));
        Ok(Self {
            inventory: Inventory {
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

struct Built {
    own: Vec<Object>,
    /// Objects that outlive the workload.
    shared: Vec<Object>,
    main: ObjectRef,
    time_limit: Option<Duration>,
    profile: Option<String>,
    url: Option<String>,
}

fn build_from_image(request: &Request, identity: Identity<'_>, config: &Config) -> Result<Built, LaunchError> {
    let (name, profile) = choose("profile", request.profile.as_deref().or(config.default_profile()), &config.profiles)?;
    let (builder, time_limit) = (ObjectBuilder { request, identity, profile }, time_limit(request, profile.deadline)?);
    let (main, mut own, shared, url, time_limit) = match request.kind {
        Kind::Job => (builder.job(time_limit), Vec::new(), None, None, None),
        _ => {
            let (services, pvc) = (&config.services, builder.pvc(&config.services));
            (
                builder.deployment(services, pvc.as_ref()),
                builder.service_and_ingress(services),
                pvc,
                Some(builder.url(services)),
                time_limit,
            )
        }
    };
    let reference = main.reference();
    own.extend(builder.secret().into_iter().chain([main]));
    Ok(Built { own, shared: Vec::from_iter(shared), main: reference, time_limit, profile: Some(name.to_owned()), url })
}

fn build_from_template(request: &Request, identity: Identity<'_>, config: &Config) -> Result<Built, LaunchError> {
    let (_, template) = choose("template", request.template.as_deref(), &config.templates)?;
    let values = template.fill(request.parameters.clone().unwrap_or_default(), &config.allowed_images)?;
    let time_limit = time_limit(request, template.deadline)?;
    let (own, main) = template.render(&values, identity).map_err(LaunchError::Template)?;
    Ok(Built { own, shared: Vec::new(), main, time_limit, profile: None, url: None })
}

fn choose<'a, T>(
    field: &str,
    name: Option<&'a str>,
    choices: &'a std::collections::BTreeMap<String, T>,
) -> Result<(&'a str, &'a T), FieldError> {
    name.and_then(|name| Some((name, choices.get(name)?))).ok_or_else(|| {
        match choices.keys().cloned().collect::<Vec<_>>() {
            names if names.is_empty() => FieldError::new(field, format!("this server has no {field}")),
            names => FieldError::new(field, format!("must be one of {}", names.join(", "))),
        }
    })
}

fn time_limit(request: &Request, deadline: Option<Parsed<Span>>) -> Result<Option<Duration>, FieldError> {
    match (request.time_limit, deadline) {
        (Some(asked), Some(most)) if asked.0 > most.0 => {
            Err(FieldError::new("timeLimit", format!("must be at most {}", most.0)))
        }
        (asked, most) => Ok(asked.or(most).map(|limit| limit.0.0)),
    }
}

fn object_name(name: Option<&str>, id: &str) -> String {
    let lower = name.unwrap_or_default().to_ascii_lowercase();
    let mut stem =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    stem.truncate(MAX_STEM_CHARS);
    [PREFIX, stem.trim_end_matches('-'), id].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}
