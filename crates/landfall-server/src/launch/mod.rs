//! Turns a user's request into what is stored: its description, its manifests and its inventory.

mod helpers;
mod network_policy;
mod notebook;
mod objects;
mod request;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::object::{Object, ObjectRef};
use landfall_engine::Faults;
use landfall_runtime::jobs;
use serde_json::{Value, json};

use self::objects::ObjectBuilder;
pub(crate) use self::request::{Request, check_name};
use crate::config::{Amounts, Config, Groups, Identity, Resources};
use crate::record::{Description, Kind};
use crate::validation::{FieldError, Parsed, Span};
use crate::workload::{Inventory, JUPYTER_TOKEN, PREFIX, WORKLOAD};

const USER: &str = "landfall.dev/user";
/// What is left of a 63-character name after the prefix, the id, and the suffixes that controllers add for a pod.
const MAX_STEM_CHARS: usize = 20;
/// A pod's deadline would end its helper too, so it only stands in for a server that is down for long.
const TIME_TO_COLLECT: Duration = Duration::from_secs(3600);

pub(crate) struct Launch {
    pub(crate) description: Description,
    pub(crate) objects: Vec<Object>,
    pub(crate) inventory: Inventory,
    pub(crate) amounts: Amounts,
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
    /// `None` for an administrator, who may use everything.
    pub(crate) groups: Option<Vec<String>>,
    /// A password for a service.
    pub(crate) secret: String,
    /// The server's, which is also the workload's unless each user has their own.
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
        let namespace = own_namespace.clone().unwrap_or_else(|| origin.namespace.clone());
        let name = object_name(request.name.as_deref().or(request.template.as_deref()), &origin.id);
        let identity = Identity { id: &origin.id, name: &name, user: &origin.user, namespace: &namespace };
        let built = if request.kind == Kind::Template {
            build_from_template(request, identity, &origin, config)
        } else {
            build_from_image(request, identity, &origin, config)
        };
        let Built { mut own, mut shared, main, time_limit, profile, resources, ingress_rules } = built?;
        own.push(network_policy::policy(identity, &origin.namespace, ingress_rules));

        own.sort_by_key(|object| object.reference() == main);
        for object in &mut own {
            object.set(&["metadata", "labels", WORKLOAD], identity.id);
            network_policy::label_pods(object, identity.id);
            object.set(&["metadata", "annotations", USER], identity.user);
        }
        own.last_mut().into_iter().for_each(jobs::hold);
        shared.extend(own_namespace.map(|name| {
            let metadata = json!({"name": name, "annotations": {USER: identity.user}});
            Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
        }));
        Ok(Self {
            inventory: Inventory {
                main,
                objects: own.iter().map(Object::reference).collect(),
                seconds: time_limit.map(|limit| limit.as_secs()),
            },
            objects: [shared, own].concat(),
            amounts: resources.amounts(),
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
                retries: request.retries,
                port: request.port.map(u16::from),
                time_limit: request.time_limit.map(|limit| limit.0.to_string()),
                upload: request.upload.clone(),
                download: request.effective_download(),
                notebook: request.notebook.clone(),
                parameters: request.parameters.clone().filter(|_| request.notebook.is_some()),
                url: None,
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
    resources: Resources,
    /// Who may connect, besides the server.
    ingress_rules: Vec<Value>,
}

fn build_from_image(
    request: &Request,
    identity: Identity<'_>,
    origin: &Origin,
    config: &Config,
) -> Result<Built, LaunchError> {
    let name = request.profile.as_deref().or(config.default_profile());
    let (name, profile) = choose("profile", name, &config.profiles, |profile| origin.is_in(&profile.groups))?;
    if profile.non_root && profile.run_as_user.is_none() && !request.effective_download().is_empty() {
        let why = format!("could not read the program's private files until the profile {name:?} has runAsUser");
        return Err(FieldError::new("download", why).into());
    }
    let mut variables = request.env.clone().unwrap_or_default();
    if request.kind == Kind::Service {
        variables.entry(JUPYTER_TOKEN.to_owned()).or_insert_with(|| origin.secret.clone());
    }
    let (builder, limit) =
        (ObjectBuilder { request, identity, profile, variables }, time_limit(request, profile.deadline)?);
    let (main, shared, time_limit) = match request.kind {
        Kind::Job if request.effective_download().is_empty() => (builder.job(limit, &config.files), None, None),
        Kind::Job => {
            (builder.job(limit.map(|limit| limit.saturating_add(TIME_TO_COLLECT)), &config.files), None, limit)
        }
        _ => {
            let pvc = builder.pvc(&config.services);
            (builder.deployment(&config.services, pvc.as_ref()), pvc, limit)
        }
    };
    Ok(Built {
        main: main.reference(),
        own: builder.secret().into_iter().chain([main]).collect(),
        shared: Vec::from_iter(shared),
        time_limit,
        profile: Some(name.to_owned()),
        resources: profile.resources(),
        ingress_rules: Vec::new(),
    })
}

fn build_from_template(
    request: &Request,
    identity: Identity<'_>,
    origin: &Origin,
    config: &Config,
) -> Result<Built, LaunchError> {
    let (_, template) =
        choose("template", request.template.as_deref(), &config.templates, |it| origin.is_in(&it.groups))?;
    let values = template.fill(request.parameters.clone().unwrap_or_default(), &config.allowed_images)?;
    let time_limit = time_limit(request, template.deadline)?;
    let (own, main) = template.render(&values, identity).map_err(LaunchError::Template)?;
    let ingress_rules = network_policy::rules_of(template, identity, &own);
    Ok(Built { own, shared: Vec::new(), main, time_limit, profile: None, resources: template.resources, ingress_rules })
}

impl Origin {
    fn is_in(&self, allowed: &Groups) -> bool {
        self.groups.as_ref().is_none_or(|groups| allowed.admit(groups))
    }
}

fn choose<'a, T>(
    field: &str,
    name: Option<&'a str>,
    choices: &'a BTreeMap<String, T>,
    is_allowed: impl Fn(&T) -> bool,
) -> Result<(&'a str, &'a T), FieldError> {
    let allowed: Vec<&str> = choices.iter().filter(|(_, it)| is_allowed(it)).map(|(name, _)| name.as_str()).collect();
    name.filter(|name| allowed.contains(name)).and_then(|name| Some((name, choices.get(name)?))).ok_or_else(|| {
        match allowed.as_slice() {
            [] => FieldError::new(field, format!("this server has no {field} that you may use")),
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
