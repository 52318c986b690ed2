//! The administrator's templates, and the parameters that users give them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use landfall_core::check::shape_faults;
use landfall_core::input::{Manifest, values_with_hint};
use landfall_core::object::{Object, ObjectRef, is_custom_group};
use landfall_core::wording::listed;
use landfall_engine::{Fault, Faults, Manifests, Values};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Groups, Images, Resources};
use crate::validation::{FieldError, Parsed, Span};
use crate::workload::PREFIX;

const MAIN: &str = "landfall.dev/main";
const RESERVED: &str = "workload";
const MAX_TEXT_BYTES: usize = 4096;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Template {
    pub(crate) description: Option<String>,
    #[serde(default)]
    pub(crate) parameters: BTreeMap<String, Parameter>,
    /// The longest that its workload may run.
    #[schema(value_type = Option<String>)]
    pub(crate) deadline: Option<Parsed<Span>>,
    #[serde(skip_serializing)]
    pub(crate) file: PathBuf,
    #[serde(default, skip_serializing)]
    pub(crate) groups: Groups,
    #[serde(default, skip_serializing)]
    pub(crate) resources: Resources,
    /// Who may connect to its pods, as the `from` of a NetworkPolicy.
    #[serde(default, skip_serializing)]
    pub(crate) peers: Option<Vec<BTreeMap<PeerField, Value>>>,
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PeerField {
    NamespaceSelector,
    PodSelector,
    IpBlock,
}

/// A parameter is required unless it has a default.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Parameter {
    r#type: ParameterType,
    description: Option<String>,
    default: Option<Value>,
    choices: Option<Vec<Value>>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    /// A regular expression that the whole text must match.
    pattern: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ParameterType {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    /// One of the allowed images.
    Image,
}

/// What a template sees as `workload`.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Identity<'a> {
    pub(crate) id: &'a str,
    /// A unique name for its objects.
    pub(crate) name: &'a str,
    pub(crate) user: &'a str,
    pub(crate) namespace: &'a str,
}

impl Template {
    /// Validates the given parameters, and fills in the defaults.
    pub(crate) fn fill(
        &self,
        mut given: BTreeMap<String, Value>,
        images: &Images,
    ) -> Result<BTreeMap<String, Value>, FieldError> {
        let invalid = |name: &str, why: &str| FieldError::new(format!("parameters.{name}"), why);
        if let Some(unknown) = given.keys().find(|name| !self.parameters.contains_key(*name)) {
            let known = self.parameters.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(invalid(unknown, &format!("the template has no such parameter; it has: {known}")));
        }
        let value = |(name, parameter): (&String, &Parameter)| {
            let value = given.remove(name).filter(|value| !value.is_null()).or_else(|| parameter.default.clone());
            let value = value.ok_or_else(|| invalid(name, "is missing"))?;
            parameter.check(&value, images).map(|()| (name.clone(), value)).map_err(|why| invalid(name, &why))
        };
        self.parameters.iter().map(value).collect()
    }

    /// The objects, and the one whose verdict is the workload's.
    pub(crate) fn render(
        &self,
        values: &BTreeMap<String, Value>,
        identity: Identity<'_>,
    ) -> Result<(Vec<Object>, ObjectRef), Faults> {
        let none = values_with_hint("declare it among the template's parameters");
        let all = values.iter().try_fold(none, |all, (name, value)| all.set_json(name, &value.to_string()))?;
        let all = all.set_json(RESERVED, &json!(identity).to_string())?;
        let mut objects = Vec::new();
        for rendered in Manifests::with_values(all).path(self.folder.join(&self.file)).render(None)? {
            let mut object: Object =
                serde_json::from_str(&rendered.to_json()).map_err(|_| self.fault("it is nested too deeply"))?;
            if object.namespace().is_none() {
                object.set(&["metadata", "namespace"], identity.namespace);
            }
            let faults = shape_faults(&Manifest::generated(object.clone()));
            Faults::check(faults.into_iter().map(|fault| fault.in_file(self.file.display().to_string())).collect())?;
            objects.push(object);
        }
        let chosen =
            |is_main: fn(&&Object) -> bool| objects.iter().filter(is_main).map(Object::reference).collect::<Vec<_>>();
        let marked = chosen(|object| object.annotation(MAIN) == Some("true"));
        match (marked.as_slice(), chosen(|object| object.is_workload() || is_custom_group(object.group())).as_slice()) {
            ([main], _) | ([], [main]) => Ok((objects.clone(), main.clone())),
            ([], []) => Err(self.fault("it has no workload or custom resource to follow").into()),
            (_, several) => Err(self
                .fault(&format!("it is not clear which of {} to follow", listed(several)))
                .with_hint(format!("annotate one with {MAIN}: \"true\""))
                .into()),
        }
    }

    /// Renders it with example values, and checks that its objects' names differ between launches.
    pub(crate) fn render_example(&self) -> Result<Vec<Object>, Faults> {
        let values = self.parameters.iter().map(|(name, parameter)| (name.clone(), parameter.example())).collect();
        let render = |id: &str| {
            self.render(&values, Identity { id, name: &format!("{PREFIX}-{id}"), user: "user", namespace: "default" })
        };
        let (objects, others) = (render("0000000000000001")?.0, render("0000000000000002")?.0);
        match objects.iter().find(|object| others.iter().any(|other| other.reference() == object.reference())) {
            Some(fixed) => {
                let fault = self.fault(&format!("{} would have the same name in every launch", fixed.reference()));
                Err(fault.with_hint("build its name from {{ workload.name }}").into())
            }
            None => Ok(objects),
        }
    }

    pub(super) fn field_errors(&self, images: &Images) -> Vec<FieldError> {
        let is_there = self.folder.join(&self.file).is_file() && self.file.extension().is_some_and(|end| end == "j2");
        let mut field_errors =
            Vec::from_iter((!is_there).then(|| FieldError::new("file", "must be a file whose name ends in .j2")));
        for (name, parameter) in &self.parameters {
            let mut invalid =
                |field: &str, why: String| field_errors.push(FieldError::new(format!("parameters.{name}{field}"), why));
            if name == RESERVED || name.contains('.') || Values::default().set(name, "").is_err() {
                invalid("", format!("a parameter's name has letters, digits and \"_\", and is not {RESERVED}"));
            } else if parameter.pattern.as_deref().is_some_and(|pattern| Regex::new(pattern).is_err()) {
                invalid(".pattern", "is not a regular expression".to_owned());
            } else if parameter.pattern.is_some() && !parameter.example_of_its_type().is_string() {
                invalid(".pattern", "is only for text".to_owned());
            } else if parameter.minimum.or(parameter.maximum).is_some() && !parameter.example_of_its_type().is_number()
            {
                invalid(".type", "must be integer or number, since there is a minimum or a maximum".to_owned());
            } else if parameter.minimum.zip(parameter.maximum).is_some_and(|(least, most)| least > most) {
                invalid(".maximum", "is below the minimum".to_owned());
            } else if let Some(Err(why)) = parameter.default.as_ref().map(|value| parameter.check(value, images)) {
                invalid(".default", why);
            } else if let Some(why) =
                parameter.choices.iter().flatten().find_map(|value| parameter.check(value, images).err())
            {
                invalid(".choices", format!("each {why}"));
            }
        }
        field_errors
    }

    fn fault(&self, message: &str) -> Fault {
        Fault::new(message).in_file(self.folder.join(&self.file).display().to_string())
    }
}

impl Parameter {
    fn check(&self, value: &Value, images: &Images) -> Result<(), String> {
        let require = |holds: bool, rule: String| if holds { Ok(()) } else { Err(format!("must {rule}")) };
        let (has_the_type, wanted) = match self.r#type {
            ParameterType::String | ParameterType::Image => (value.is_string(), "text"),
            ParameterType::Integer => (value.is_i64(), "a whole number"),
            ParameterType::Number => (value.is_number(), "a number"),
            ParameterType::Boolean => (value.is_boolean(), "true or false"),
        };
        require(has_the_type, format!("be {wanted}"))?;
        if let Some(choices) = &self.choices {
            require(choices.contains(value), format!("be one of {}", json!(choices)))?;
        }
        if let Some((number, least)) = value.as_f64().zip(self.minimum) {
            require(number >= least, format!("be at least {least}"))?;
        }
        if let Some((number, most)) = value.as_f64().zip(self.maximum) {
            require(number <= most, format!("be at most {most}"))?;
        }
        let Some(text) = value.as_str() else { return Ok(()) };
        let is_usable = text.len() <= MAX_TEXT_BYTES && !text.contains('\0');
        require(is_usable, format!("have at most {MAX_TEXT_BYTES} bytes, and no NUL"))?;
        if let Some(pattern) = &self.pattern {
            let matches = Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|whole| whole.is_match(text));
            require(matches, format!("match {pattern}"))?;
        }
        if self.r#type == ParameterType::Image { images.check(text) } else { Ok(()) }
    }

    fn example(&self) -> Value {
        self.default
            .clone()
            .or_else(|| self.choices.as_ref()?.first().cloned())
            .unwrap_or_else(|| self.example_of_its_type())
    }

    fn example_of_its_type(&self) -> Value {
        match self.r#type {
            ParameterType::String | ParameterType::Image => json!("1"),
            ParameterType::Integer | ParameterType::Number => json!(self.minimum.unwrap_or(1.0).ceil() as i64),
            ParameterType::Boolean => json!(true),
        }
    }
}
