//! The output of the `app` commands.

use std::time::SystemTime;

use landfall_core::wording::listed;
use landfall_engine::{AppView, Process, ProcessType, Schedule};
use serde_json::json;

use super::palette::Palette;
use super::text::{is_terminal_control, sanitize};
use super::{Output, cause, github, grid};

impl Output {
    pub(crate) fn processes(&mut self, app: &AppView, processes: &[Process]) {
        processes.iter().for_each(|process| self.record(process));
        let palette = Palette::of_stdout();
        let or_dash = |text: Option<String>| sanitize(text.as_deref().unwrap_or("-"));
        let row = |process: &Process| {
            vec![
                sanitize(&process.kind),
                or_dash(process.pod.clone()),
                palette.state(process.state, &process.state.to_string()),
                or_dash(process.revision.map(|revision| revision.to_string())),
                or_dash(process.node.clone()),
                process.restarts.to_string(),
                or_dash(process.created.map(age)),
                first_cause(process),
            ]
        };
        let (scheduled, processes): (Vec<&Process>, Vec<_>) = processes.iter().partition(|it| it.schedule.is_some());
        let titles = ["TYPE", "POD", "STATE", "REVISION", "NODE", "RESTARTS", "AGE", "CAUSE"];
        if !processes.is_empty() {
            self.table(&titles, processes.into_iter().map(row));
        }
        let row = |run: &Process| {
            let when = run.schedule.as_ref().map(|it| format!("{} {}", it.cron, it.time_zone));
            let result = if run.created.is_some() {
                palette.state(run.state, &run.state.to_string())
            } else {
                "not run yet".to_owned()
            };
            vec![sanitize(&run.kind), or_dash(when), result, or_dash(run.created.map(age)), first_cause(run)]
        };
        if !self.is_json && !scheduled.is_empty() {
            let titles = ["SCHEDULED", "WHEN", "LAST RUN", "AGE", "CAUSE"];
            self.result(&format!("\n{}", grid::lines(&titles, scheduled.into_iter().map(row), palette).concat()));
        }
        for kind in app.types.iter().filter(|kind| kind.count == 0) {
            self.info(&match kind.stopped_count {
                Some(count) => {
                    format!("{} is stopped; landfall app start {} scales it back to {count}", kind.name, app.name)
                }
                None => format!("{} is scaled to 0", kind.name),
            });
        }
    }

    pub(crate) fn apps(&mut self, apps: &[AppView]) {
        apps.iter().for_each(|app| self.record(app));
        let row = |app: &AppView| {
            let counts: Vec<String> = app.types.iter().map(|kind| format!("{}={}", kind.name, kind.count)).collect();
            [&app.name, &app.image, &counts.join(" "), &app.urls.first().cloned().unwrap_or_default()]
                .map(|it| sanitize(it))
                .to_vec()
        };
        if apps.is_empty() {
            self.info("there are no apps");
        } else {
            self.table(&["APP", "IMAGE", "REPLICAS", "URL"], apps.iter().map(row));
        }
    }

    pub(crate) fn app_info(&mut self, app: &AppView) {
        self.record(app);
        let disk = |kind: &ProcessType| {
            kind.disk.as_ref().map(|disk| format!("{} at {}, for {}", disk.size, disk.path, kind.name))
        };
        let scheduled =
            |(name, it): (&String, &Schedule)| format!("{name} at {} {}: {}", it.cron, it.time_zone, it.command);
        let rows: [(&str, Vec<String>); 14] = [
            ("Image", vec![app.image.clone()]),
            ("URL", app.urls.clone()),
            ("TLS", app.tls.iter().map(ToString::to_string).collect()),
            ("Ingress class", Vec::from_iter(app.ingress_class.clone())),
            ("Gateway", Vec::from_iter(app.gateway.clone())),
            ("Replicas", app.types.iter().map(|kind| format!("{}: {}", kind.name, count(kind))).collect()),
            ("Disk", app.types.iter().filter_map(disk).collect()),
            ("Scheduled", app.schedules.iter().map(scheduled).collect()),
            ("Release command", Vec::from_iter(app.release_command.clone())),
            ("Check", Vec::from_iter(app.check.clone())),
            ("Config", Vec::from_iter(Some(listed(app.config().keys())).filter(|keys| !keys.is_empty()))),
            ("Config from", app.env_from.iter().map(|name| format!("secret/{name}")).collect()),
            ("ServiceAccount", Vec::from_iter(app.service_account.clone())),
            ("Placement", app.placement.iter().map(|(key, value)| format!("{key}={value}")).collect()),
        ];
        for (title, values) in rows.iter().filter(|_| !self.is_json).collect::<Vec<_>>() {
            for (value, title) in values.iter().zip([*title].into_iter().chain(std::iter::repeat(""))) {
                self.result(&format!("{} {}\n", Palette::of_stdout().faint(&format!("{title:16}")), sanitize(value)));
            }
        }
    }

    pub(crate) fn schedules(&mut self, app: &AppView) {
        for (name, it) in &app.schedules {
            self.record(&json!({"name": name, "cron": it.cron, "timeZone": it.time_zone, "command": it.command}));
        }
        let row = |(name, it): (&String, &Schedule)| {
            [name, &it.cron, &it.time_zone, &it.command].map(|text| sanitize(text)).to_vec()
        };
        if app.schedules.is_empty() {
            self.info("no command is scheduled");
        } else {
            self.table(&["SCHEDULED", "WHEN", "TIME ZONE", "COMMAND"], app.schedules.iter().map(row));
        }
    }

    pub(crate) fn process_types(&mut self, app: &AppView) {
        app.types.iter().for_each(|kind| self.record(kind));
        let row = |kind: &ProcessType| {
            let [memory, cpu] = [&kind.memory, &kind.cpu].map(|amount| amount.as_deref().unwrap_or("-").to_owned());
            vec![
                sanitize(&kind.name),
                count(kind),
                memory,
                cpu,
                sanitize(kind.command.as_deref().unwrap_or("the image's own")),
            ]
        };
        self.table(&["TYPE", "COUNT", "MEMORY", "CPU", "COMMAND"], app.types.iter().map(row));
    }

    pub(crate) fn placement(&mut self, app: &AppView) {
        for (key, value) in &app.placement {
            self.record(&json!({"key": key, "value": value}));
            if !self.is_json {
                self.result(&format!("{}\n", sanitize(&format!("{key}={value}"))));
            }
        }
        if app.placement.is_empty() {
            self.info("it runs on any node");
        }
    }

    pub(crate) fn config(&mut self, app: &AppView, shows_values: bool) {
        for (key, value) in app.config() {
            self.record(&if shows_values { json!({"key": key, "value": value}) } else { json!({"key": key}) });
            if !self.is_json {
                self.result(&format!("{key}={}\n", if shows_values { quoted(value) } else { "***".to_owned() }));
            }
        }
        if app.config().is_empty() {
            self.info("no variable is set");
        }
    }
}

fn count(kind: &ProcessType) -> String {
    let count = kind.stopped_count.map_or(kind.count.to_string(), |count| format!("stopped ({count})"));
    let range = kind.autoscaling.map(|it| format!(", autoscaled {}..{} at {}% CPU", it.min, it.max, it.cpu_target));
    count + &range.unwrap_or_default()
}

fn first_cause(process: &Process) -> String {
    process.causes.first().map(cause::with_code).unwrap_or_default()
}

/// Quotes a value so that `config import` reads it back unchanged.
fn quoted(value: &str) -> String {
    if value.chars().all(|c| c.is_alphanumeric() || "-_./:@,+=%?".contains(c)) {
        return value.to_owned();
    }
    let mut out = String::from('"');
    for c in value.chars() {
        match c {
            '\\' | '"' | '$' | '`' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            // GitHub Actions reads `##[` as a workflow command.
            '#' if value.contains('[') && *github::IN_ACTIONS => out.extend(c.escape_unicode()),
            _ if is_terminal_control(c) && c != '\t' => out.extend(c.escape_unicode()),
            _ => out.push(c),
        }
    }
    out + "\""
}

pub(super) fn age(since: SystemTime) -> String {
    let seconds = since.elapsed().unwrap_or_default().as_secs();
    let units = [("d", 86_400), ("h", 3600), ("min", 60)];
    let (unit, length) = units.into_iter().find(|(_, length)| seconds >= 2 * length).unwrap_or(("s", 1));
    format!("{} {unit}", seconds / length)
}
