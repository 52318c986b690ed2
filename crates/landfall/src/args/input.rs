//! The flags that name objects.

use std::path::PathBuf;

use clap::Args;
use landfall_engine::{Fault, Manifests, Selection};

use super::template::TemplateArgs;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Input {
    /// A YAML or JSON file, a .j2 template, a folder, or - for standard input; may be repeated
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Also read subfolders
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A kustomization; needs kustomize or kubectl
    #[arg(short, long, value_name = "FOLDER")]
    kustomize: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) template: TemplateArgs,
}

impl Input {
    pub(crate) fn is_given(&self) -> bool {
        !self.filename.is_empty() || !self.kustomize.is_empty()
    }

    pub(super) fn first_path(&self) -> Option<&PathBuf> {
        self.filename.iter().chain(&self.kustomize).next()
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        self.filename.iter().any(|path| path.as_os_str() == "-") || self.template.reads_stdin()
    }

    /// Call this before connecting: a credential plugin inherits standard input.
    pub(crate) fn read(&self) -> Manifests {
        let add = |manifests: Manifests, path: &PathBuf| match path.to_str() {
            Some("-") => manifests.read("stdin", std::io::stdin().lock()),
            _ if self.recursive => manifests.tree(path),
            _ => manifests.path(path),
        };
        let manifests = match self.template.values() {
            Ok(values) => self.filename.iter().fold(Manifests::with_values(values), add),
            Err(fault) => return Manifests::default().fault(fault),
        };
        if self.template.needs_a_template() && !manifests.has_templates() {
            let fault = Fault::new("values are given, but the input has no template");
            return manifests.fault(fault.with_hint("a file is a template if its name ends in .j2"));
        }
        self.kustomize.iter().fold(manifests, Manifests::kustomization)
    }
}

pub(crate) fn input_is_required() -> clap::ArgGroup {
    clap::ArgGroup::new("input").args(["filename", "kustomize"]).required(true).multiple(true)
}

pub(crate) fn target_is_required() -> clap::ArgGroup {
    clap::ArgGroup::new("selection")
        .args(["targets", "selector", "filename", "kustomize"])
        .required(true)
        .multiple(true)
}

#[derive(Args)]
pub(crate) struct Targets {
    /// KIND/NAME, or the name of a release
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Select objects by label, like app=web
    #[arg(short = 'l', long, value_name = "LABEL")]
    selector: Option<String>,
    #[command(flatten)]
    pub(crate) input: Input,
}

impl Targets {
    pub(crate) fn selection(&self) -> Selection {
        let selection = self.targets.iter().fold(Selection::default(), Selection::target);
        let selection = self.selector.iter().fold(selection, Selection::labels);
        if self.input.is_given() { selection.manifests(self.input.read()) } else { selection }
    }
}
