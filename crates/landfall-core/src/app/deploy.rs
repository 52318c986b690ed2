//! Deploying an image to an app.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::slug;
use super::{App, Changed, Count, Disk, Process, Procfile, Tls, WEB};
use crate::container::check_variable;
use crate::fault::{Fault, Faults};
use crate::field::Field;
use crate::wording::listed;

const MAX_NAME_LEN: usize = 63;

/// For each setting, `None` keeps the current value, and `Some(None)` or an empty list removes it.
#[derive(Clone, Default)]
pub struct Deploy {
    pub image: Option<String>,
    pub procfile: Option<Option<Procfile>>,
    /// Overrides the image's exposed port.
    pub port: Option<Option<u16>>,
    pub hosts: Option<Vec<String>>,
    pub health_path: Option<Option<String>>,
    pub pull_secret: Option<Option<String>>,
    pub config: Vec<(String, String)>,
    pub tls: Option<Option<Tls>>,
    pub ingress_class: Option<Option<String>>,
    pub gateway: Option<Option<String>>,
    pub service_account: Option<Option<String>>,
    pub env_from: Option<Vec<String>>,
    /// This and `check` override the Procfile's.
    pub release: Option<Option<String>>,
    pub check: Option<Option<String>>,
    /// Other process types keep theirs.
    pub disks: Vec<(String, Option<Disk>)>,
}

/// An image's metadata from its registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageInfo {
    /// The index's digest, or the manifest's if there is no index.
    pub(super) digest: String,
    /// The digest of the manifest for the nodes' platform.
    pub(super) manifest: String,
    ports: Vec<u16>,
}

impl ImageInfo {
    pub fn new(index: Option<String>, manifest: String, configuration: Field<'_>) -> Self {
        let exposed = configuration.at("config.ExposedPorts").entries().map(|(port, _)| port.to_lowercase());
        let tcp = |port: String| port.strip_suffix("/tcp").unwrap_or(&port).parse().ok().filter(|port| *port > 0);
        let mut ports: Vec<u16> = exposed.filter_map(tcp).collect();
        ports.sort_unstable();
        ports.dedup();
        Self { digest: index.unwrap_or_else(|| manifest.clone()), manifest, ports }
    }
}

impl Deploy {
    pub(super) fn faults(&self) -> Vec<Fault> {
        let is_label = |label: &str| crate::name::dns_label("", label, 63).is_ok();
        let is_domain = |name: &str| name.len() <= 253 && name.split('.').all(is_label);
        let is_host = |host: &str| {
            is_domain(host.strip_prefix("*.").unwrap_or(host)) && host.parse::<std::net::IpAddr>().is_err()
        };
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
        let given = |setting: &Option<Option<String>>| setting.clone().flatten();
        let bad_host = self.hosts.iter().flatten().find(|host| !is_host(host));
        let is_blank = |line: &String| line.trim().is_empty();
        let tls = self.tls.iter().flatten().map(|tls| tls.parts().1.to_owned());
        let names = [&self.ingress_class, &self.service_account].into_iter().filter_map(given).chain(tls);
        let bad_name = names.chain(self.env_from.iter().flatten().cloned()).find(|name| !is_domain(name));
        let checks = [
            (bad_name, "an object's name", "my-name, in lower case"),
            (
                given(&self.gateway).filter(|it| !it.splitn(2, '/').all(is_domain)),
                "a Gateway",
                "NAME or NAMESPACE/NAME",
            ),
            (given(&self.release).filter(is_blank).or(given(&self.check).filter(is_blank)), "a command", "bin/migrate"),
            (self.image.clone().filter(|image| !is_word(image)), "an image", "registry.example/shop:v2"),
            (bad_host.cloned(), "a host name", "shop.example.com, in lower case"),
            (given(&self.health_path).filter(|path| !path.starts_with('/') || !is_word(path)), "a path", "/healthz"),
            (given(&self.pull_secret).filter(|name| !is_domain(name)), "a Secret's name", "registry-login"),
            ((self.port == Some(Some(0))).then(|| "0".to_owned()), "a port", "8080"),
        ];
        let fault = |(text, what, example): (Option<String>, &str, &str)| {
            Some(Fault::new(format!("{:?} is not {what}", text?)).with_hint(format!("write it like {example}")))
        };
        let variables = self.config.iter().filter_map(|(name, value)| check_variable(name, value).err());
        checks.into_iter().filter_map(fault).chain(variables.map(|error| Fault::new(error.to_string()))).collect()
    }
}

impl App {
    pub(super) fn deploy(&mut self, deploy: &Deploy, info: Option<&ImageInfo>) -> Result<Changed, Faults> {
        let before = self.clone();
        let (mut notes, settings) = (Vec::new(), &mut self.settings);
        let image = deploy.image.clone().unwrap_or_else(|| settings.image.clone());
        let known = settings.digest.take().filter(|_| settings.image == image);
        let has_moved = info.zip(known.as_ref()).is_some_and(|(info, known)| info.digest != *known);
        (settings.digest, settings.image) = (info.map(|info| info.digest.clone()).or(known), image);
        if let Some(tls) = &deploy.tls {
            settings.tls.clone_from(tls);
        }
        if let Some(secrets) = &deploy.env_from {
            settings.env_from.clone_from(secrets);
        }
        let had = [&settings.release, &settings.check].map(Option::is_some);
        self.set_processes(deploy.procfile.as_ref(), &mut notes);
        let settings = &mut self.settings;
        let lines = [("release", &settings.release, &deploy.release), ("check", &settings.check, &deploy.check)];
        for ((name, now, given), had) in lines.into_iter().zip(had) {
            let is_dropped = had && now.is_none() && given.is_none();
            notes.extend(is_dropped.then(|| format!("the Procfile has no {name}: line, so that command is removed")));
        }
        for (setting, new) in [
            (&mut settings.health_path, &deploy.health_path),
            (&mut settings.pull_secret, &deploy.pull_secret),
            (&mut settings.ingress_class, &deploy.ingress_class),
            (&mut settings.gateway, &deploy.gateway),
            (&mut settings.service_account, &deploy.service_account),
            (&mut settings.release, &deploy.release),
            (&mut settings.check, &deploy.check),
        ] {
            *setting = new.clone().unwrap_or(setting.take());
        }
        if let Some(hosts) = &deploy.hosts {
            let mut seen = BTreeSet::new();
            settings.hosts = hosts.iter().filter(|host| seen.insert(*host)).cloned().collect();
        }
        let had_port = settings.port.is_some();
        self.config.extend(deploy.config.iter().cloned());
        for (kind, disk) in &deploy.disks {
            let process = self.process(kind)?;
            let class = process.disk.take().and_then(|before| before.storage_class);
            process.disk = disk.clone().map(|disk| Disk { storage_class: disk.storage_class.or(class), ..disk });
        }
        self.set_port(deploy.port, info, &mut notes);
        notes.extend(self.port_note());
        Faults::check(self.faults(deploy, had_port))?;
        let short = |digest: &String| format!(", now {}", &digest[..digest.floor_char_boundary(19)]);
        let now = self.settings.digest.as_ref().filter(|_| has_moved).map(short).unwrap_or_default();
        let changed = self.settings_changed_since(&before);
        let also = if changed.is_empty() || before.settings.image.is_empty() {
            String::new()
        } else {
            format!(" (changes {changed})")
        };
        Ok(Changed { summary: format!("deploy {}{now}{also}", self.settings.image), notes })
    }

    /// Names only, since the history must hold no config value.
    fn settings_changed_since(&self, before: &Self) -> String {
        let (old, new) = (&before.settings, &self.settings);
        let [old_types, new_types] =
            [old, new].map(|it| Vec::from_iter(it.processes.iter().map(|(kind, it)| (kind, &it.command))));
        let changes = [
            ("config", before.config != self.config || old.env_from != new.env_from),
            ("process types", old_types != new_types),
            ("release command", old.release != new.release),
            ("check", old.check != new.check),
            ("health path", old.health_path != new.health_path),
            ("port", old.port != new.port),
            ("hosts", old.hosts != new.hosts),
            ("TLS", old.tls != new.tls),
            ("routing", (&old.ingress_class, &old.gateway) != (&new.ingress_class, &new.gateway)),
            ("disks", !before.disks().eq(self.disks())),
            ("ServiceAccount", old.service_account != new.service_account),
            ("pull secret", old.pull_secret != new.pull_secret),
        ];
        listed(changes.into_iter().filter(|(_, has_changed)| *has_changed).map(|(name, _)| name))
    }

    fn set_processes(&mut self, procfile: Option<&Option<Procfile>>, notes: &mut Vec<String>) {
        let is_stopped = self.is_stopped();
        let settings = &mut self.settings;
        let own_command =
            || Procfile { processes: BTreeMap::from([(WEB.to_owned(), None)]), release: None, check: None };
        let procfile = procfile.cloned().or(settings.processes.is_empty().then_some(None));
        if let Some(Procfile { processes, release, check }) =
            procfile.map(|procfile| procfile.unwrap_or_else(own_command))
        {
            let mut known = std::mem::take(&mut settings.processes);
            for (kind, command) in processes {
                settings.processes.insert(kind.clone(), Process { command, ..known.remove(&kind).unwrap_or_default() });
            }
            (settings.release, settings.check) = (release, check);
        }
        self.counts.retain(|kind, _| settings.processes.contains_key(kind));
        for kind in settings.processes.keys().filter(|kind| !self.counts.contains_key(*kind)).collect::<Vec<_>>() {
            let count = Count::Wanted((kind == WEB).into());
            self.counts.insert(kind.clone(), if is_stopped { count.stopped() } else { count });
            notes.extend((kind != WEB).then(|| format!("landfall app scale {} {kind}=1 starts a {kind}", self.name)));
        }
        if is_stopped {
            notes.push(format!("the app is stopped, so the image is not tried until landfall app start {}", self.name));
        }
    }

    fn set_port(&mut self, named: Option<Option<u16>>, info: Option<&ImageInfo>, notes: &mut Vec<String>) {
        let settings = &mut self.settings;
        settings.is_port_fixed = named.map_or(settings.is_port_fixed, |port| port.is_some());
        settings.port = named.flatten().or(settings.port);
        if let Some(ImageInfo { ports, .. }) = info.filter(|_| !settings.is_port_fixed) {
            settings.port = settings.port.filter(|port| ports.contains(port)).or(ports.first().copied());
            if let Some(port) = settings.port.filter(|_| ports.len() > 1) {
                notes.push(format!("the image has the ports {}, and {port} is used; --port chooses", listed(ports)));
            }
        }
        let has_web = settings.processes.contains_key(WEB);
        notes.extend(match (settings.port, info) {
            (None, Some(_)) if has_web => {
                Some("the image has no port, so there is no Service; --port names one".to_owned())
            }
            (None, None) if has_web => Some("no port is known, so there is no Service; --port names one".to_owned()),
            (Some(port), None) if has_web && !settings.is_port_fixed => Some(format!("the port stays {port}")),
            _ => None,
        });
    }

    fn faults(&self, deploy: &Deploy, had_port: bool) -> Vec<Fault> {
        let (name, settings) = (&self.name, &self.settings);
        let mut faults = Vec::new();
        if settings.image.is_empty() {
            faults.push(Fault::new(format!("the app {name:?} is new, and needs an image")).with_hint("pass --image"));
        }
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
            faults.push(Fault::new(format!(
                "{name:?} is not a valid app name: it must start with a letter, as a Service's does"
            )));
        }
        for kind in settings.processes.keys().filter(|kind| name.len() + 1 + slug(kind).len() > MAX_NAME_LEN) {
            let fault = Fault::new(format!("{name}-{kind} is longer than the limit of {MAX_NAME_LEN} characters"));
            faults.push(fault.with_hint("shorten the name of the app or of the process type"));
        }
        let has_web = settings.processes.contains_key(WEB);
        if settings.check.is_some() && !has_web {
            faults.push(Fault::new("--check needs a web process").with_hint("add web: to the Procfile"));
        }
        // Otherwise an image without a port would remove the Ingress of an app that is serving traffic.
        let is_served = has_web && had_port && !settings.hosts.is_empty();
        let asked = [
            ("--host", is_served || deploy.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty())),
            ("--health-path", matches!(deploy.health_path, Some(Some(_)))),
        ];
        for (flag, _) in asked.into_iter().filter(|(_, is_asked)| *is_asked) {
            if !has_web {
                faults.push(Fault::new(format!("{flag} needs a web process")).with_hint("add web: to the Procfile"));
            } else if settings.port.is_none() {
                let fault = Fault::new(format!("{flag} needs a port, and none is known for this image"));
                faults.push(fault.with_hint(format!("pass --port, or {flag} none")));
            }
        }
        faults
    }
}
