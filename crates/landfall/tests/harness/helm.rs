//! Real Helm 3 and 4, and charts for them.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::controllers::lab;
use super::namespace::{Namespace, kubeconfig};
use super::process::{Ended, Running};

/// One version of Helm, and a Landfall that renders with it. Both act on the release `shop`.
pub struct Helm<'a> {
    pub namespace: &'a Namespace,
    path: String,
    home: TempDir,
}

impl<'a> Helm<'a> {
    pub fn new(major: u8, namespace: &'a Namespace) -> Self {
        let path = std::env::var("PATH").unwrap();
        let path = if major == 3 { format!("{}/bin:{path}", lab(&["tool", "helm3"])) } else { path };
        Self { namespace, path, home: TempDir::new().unwrap() }
    }

    fn start(&self, mut command: Command) -> Running {
        command.env("PATH", &self.path).env("KUBECONFIG", kubeconfig());
        for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(variable, self.home.path());
        }
        Running::start(command, "")
    }

    pub fn start_helm(&self, args: &[&str]) -> Running {
        let mut command = Command::new("helm");
        command.args(["-n", &self.namespace.name]).args(args);
        self.start(command)
    }

    pub fn helm(&self, args: &[&str]) -> Ended {
        self.start_helm(args).end()
    }

    pub fn start_upgrade(&self, chart: &Chart, flags: &[&str]) -> Running {
        self.start_helm(&[&["upgrade", "--install", "shop", chart.path()], flags].concat())
    }

    pub fn upgrade(&self, chart: &Chart, flags: &[&str]) -> Ended {
        self.start_upgrade(chart, flags).end()
    }

    pub fn start_landfall(&self, verb: &str, chart: &str, flags: &[&str]) -> Running {
        self.start(self.namespace.command(&[&[verb, "--release", "shop", "--chart", chart], flags].concat()))
    }

    pub fn apply(&self, chart: &Chart, flags: &[&str]) -> Ended {
        self.start_landfall("apply", chart.path(), flags).end()
    }

    pub fn diff(&self, chart: &Chart, flags: &[&str]) -> Ended {
        self.start_landfall("diff", chart.path(), flags).end()
    }

    /// Each revision, as `number status`.
    #[track_caller]
    pub fn history(&self) -> Vec<String> {
        let history: Vec<Value> =
            serde_json::from_str(&self.helm(&["history", "shop", "-o", "json"]).exits(0).stdout).unwrap();
        history.iter().map(|line| format!("{} {}", line["revision"], line["status"].as_str().unwrap())).collect()
    }
}

pub struct Chart(TempDir);

impl Chart {
    /// Looks its password up, and otherwise makes one.
    pub const PASSWORD: &'static str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
"#;

    pub fn new(templates: &[&str]) -> Self {
        let chart = Self(TempDir::new().unwrap());
        chart.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.0}");
        for (index, text) in templates.iter().enumerate() {
            chart.write(&format!("templates/{index}.yaml"), text);
        }
        chart
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.0.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}
