//! A launch request. It has no way to name a Secret, a volume, a ServiceAccount or a privilege.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

use landfall_core::archive::inner_path;
use landfall_core::container::check_variable;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::config::Images;
use crate::identifiers;
use crate::record::Kind;
use crate::validation::{FieldError, Parsed, Span};

const MAX_NAME_CHARS: usize = 100;
const MAX_COMMAND_BYTES: usize = 32 << 10;
const MAX_VARIABLES: usize = 200;
const MAX_RETRIES: u8 = 10;
const MAX_PATHS: usize = 20;
const MAX_PATH_BYTES: usize = 200;

/// A workload to launch.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Request {
    pub(crate) kind: Kind,
    /// Any text of at most 100 characters. It need not be unique.
    pub(crate) name: Option<String>,
    /// For a job or a service, as are `command`, `env` and `profile`.
    pub(crate) image: Option<String>,
    /// The program and its arguments; by default the image's own.
    pub(crate) command: Option<Vec<String>>,
    pub(crate) env: Option<BTreeMap<String, String>>,
    pub(crate) profile: Option<String>,
    /// How many times a failed job is retried; by default 0.
    pub(crate) retries: Option<u8>,
    /// The port that a service listens on; by default 8080. If set, the service is `running` only once the port accepts
    /// connections.
    #[schema(value_type = Option<u16>)]
    pub(crate) port: Option<NonZeroU16>,
    /// Like `90m`. It is at most the deadline of the profile or the template.
    #[schema(value_type = Option<String>)]
    pub(crate) time_limit: Option<Parsed<Span>>,
    pub(crate) template: Option<String>,
    /// For a template or a notebook.
    pub(crate) parameters: Option<BTreeMap<String, Value>>,
    /// The id of an upload. The job starts in `/work`, which has its files.
    pub(crate) upload: Option<String>,
    /// Paths in `/work` to keep when the job ends, failed or not. The job starts in that folder.
    pub(crate) download: Option<Vec<String>>,
    /// In place of `command`: the path of an `.ipynb` in the upload. papermill runs it, and `NAME.out.ipynb` is kept.
    pub(crate) notebook: Option<String>,
}

impl Request {
    pub(super) fn check(&self, images: &Images) -> Result<(), FieldError> {
        let (kind, has_an_image) = (self.kind, self.kind != Kind::Template);
        let fields = [
            ("image", self.image.is_some(), has_an_image),
            ("command", self.command.is_some(), has_an_image),
            ("env", self.env.is_some(), has_an_image),
            ("profile", self.profile.is_some(), has_an_image),
            ("retries", self.retries.is_some(), kind == Kind::Job),
            ("port", self.port.is_some(), kind == Kind::Service),
            ("template", self.template.is_some(), !has_an_image),
            ("parameters", self.parameters.is_some(), !has_an_image || self.notebook.is_some()),
            ("upload", self.upload.is_some(), kind == Kind::Job),
            ("download", self.download.is_some(), kind == Kind::Job),
            ("notebook", self.notebook.is_some(), kind == Kind::Job),
        ];
        if let Some((field, ..)) = fields.into_iter().find(|(_, is_given, fits)| *is_given && !fits) {
            return Err(FieldError::new(field, format!("does not apply to the kind {kind}")));
        }
        self.name.as_deref().map(check_name).transpose()?;
        if has_an_image {
            let image = self.image.as_deref().ok_or_else(|| FieldError::new("image", "is missing"))?;
            images.check(image).map_err(|why| FieldError::new("image", why))?;
        }
        if self.retries > Some(MAX_RETRIES) {
            return Err(FieldError::new("retries", format!("must be at most {MAX_RETRIES}")));
        }
        self.check_command().map_err(|why| FieldError::new("command", why))?;
        self.check_files()?;
        self.check_variables()
    }

    fn check_files(&self) -> Result<(), FieldError> {
        let is_inside = |path: &String| {
            (1..=MAX_PATH_BYTES).contains(&path.len())
                && !path.contains(char::is_control)
                && inner_path(Path::new(path)).is_some()
        };
        let paths = self.download.as_deref().unwrap_or_default();
        let require = |holds: bool, field, rule| if holds { Ok(()) } else { Err(FieldError::new(field, rule)) };
        let is_an_id = self.upload.as_ref().is_none_or(|id| identifiers::is_hex(id, 32));
        require(is_an_id, "upload", "must be the id of an upload")?;
        require(paths.len() <= MAX_PATHS, "download", "has more than the limit of 20 paths")?;
        let are_inside = paths.iter().all(is_inside);
        require(are_inside, "download", "must be relative to the folder that the job starts in, like results")?;
        require(!paths.iter().any(|path| path.contains('*')), "download", "takes no pattern; name the files' folder")?;

        let Some(notebook) = &self.notebook else { return Ok(()) };
        let is_a_notebook = is_inside(notebook) && notebook.ends_with(".ipynb");
        require(is_a_notebook, "notebook", "must be an .ipynb file in the upload")?;
        require(self.upload.is_some(), "upload", "is missing, and must hold the notebook")?;
        require(self.command.is_none(), "command", "does not go with a notebook")?;
        let size = json!(self.parameters).to_string().len();
        require(size <= MAX_COMMAND_BYTES, "parameters", "are longer than the limit of 32 KiB")
    }

    fn check_command(&self) -> Result<(), &'static str> {
        let words = self.command.as_deref().unwrap_or_default();
        if words.first().is_some_and(String::is_empty) {
            Err("must start with a program")
        } else if words.iter().any(|word| word.contains('\0')) {
            Err("holds a NUL byte, which no program can be given")
        } else if words.iter().map(|word| word.len() + 8).sum::<usize>() > MAX_COMMAND_BYTES {
            Err("is longer than the limit of 32 KiB")
        } else {
            Ok(())
        }
    }

    fn check_variables(&self) -> Result<(), FieldError> {
        if self.env.as_ref().is_some_and(|variables| variables.len() > MAX_VARIABLES) {
            return Err(FieldError::new("env", format!("has more than the limit of {MAX_VARIABLES} variables")));
        }
        self.env.iter().flatten().try_for_each(|(name, value)| {
            // An invalid name is not quoted: it may be a whole `NAME=VALUE`.
            let field = if check_variable(name, "").is_ok() { format!("env.{name}") } else { "env".to_owned() };
            check_variable(name, value).map_err(|error| FieldError::new(field, error))
        })
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), FieldError> {
    let is_valid = (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
    let rule = || FieldError::new("name", format!("must be one line of 1 to {MAX_NAME_CHARS} characters"));
    is_valid.then_some(()).ok_or_else(rule)
}
