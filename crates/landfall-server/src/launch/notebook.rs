//! A notebook that runs as a job.

use serde_json::{Value, json};

use super::Request;

impl Request {
    /// The user's own, or papermill's.
    pub(super) fn effective_command(&self) -> Option<Vec<String>> {
        let (Some(input), Some(output)) = (&self.notebook, self.executed_notebook()) else {
            return self.command.clone();
        };
        let mut words = vec!["papermill".to_owned(), format!("./{input}"), format!("./{output}")];
        words.extend(["--log-output", "--no-progress-bar"].map(str::to_owned));
        // Like Jupyter, it runs the cells in the notebook's folder.
        words.extend(input.rsplit_once('/').map(|(folder, _)| format!("--cwd=./{folder}")));
        let parameters = self.parameters.as_ref().filter(|parameters| !parameters.is_empty());
        words.extend(parameters.map(|parameters| format!("--parameters_yaml={}", yaml(&json!(parameters)))));
        Some(words)
    }

    /// The paths to keep, with an executed notebook first.
    pub(super) fn effective_download(&self) -> Vec<String> {
        let (notebook, named) = (self.executed_notebook(), self.download.iter().flatten().cloned());
        notebook.clone().into_iter().chain(named.filter(|path| Some(path) != notebook.as_ref())).collect()
    }

    fn executed_notebook(&self) -> Option<String> {
        Some(format!("{}.out.ipynb", self.notebook.as_ref()?.strip_suffix(".ipynb")?))
    }
}

/// papermill reads YAML 1.1, where JSON's `1e-7` is a string.
fn yaml(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Number(number) if number.is_f64() => format!("!!float {number}"),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(yaml).collect())),
        Value::Object(map) => {
            format!("{{{}}}", joined(map.iter().map(|(key, it)| format!("{}: {}", json!(key), yaml(it))).collect()))
        }
        other => other.to_string(),
    }
}
