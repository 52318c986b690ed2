//! How requests reach `web`: its Service, and an Ingress or an HTTPRoute.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::objects::PROCESS;
use super::{APP, App, WEB};
use crate::fault::Fault;
use crate::field::Field;
use crate::object::{Object, ObjectRef};

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

/// Where the certificate for an app's hosts comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Tls {
    /// A TLS Secret that exists.
    Secret(String),
    /// A cert-manager Issuer in the app's namespace.
    Issuer(String),
    /// A cert-manager ClusterIssuer.
    ClusterIssuer(String),
}

impl Tls {
    pub(super) fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Secret(name) => ("Secret", name),
            Self::Issuer(name) => ("Issuer", name),
            Self::ClusterIssuer(name) => ("ClusterIssuer", name),
        }
    }
}

impl fmt::Display for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.parts().0.to_lowercase(), self.parts().1)
    }
}

impl App {
    pub fn gateway(&self, own_namespace: &str) -> Option<ObjectRef> {
        let text = self.settings.gateway.as_deref()?;
        let (namespace, name) = text.split_once('/').unwrap_or((own_namespace, text));
        Some(ObjectRef::new(GATEWAY_API, "Gateway", Some(namespace), name))
    }

    /// One for each host, or else the Service's. The `gateway`'s listeners decide the scheme and the port.
    pub fn urls(&self, namespace: &str, gateway: Option<&Object>) -> Vec<String> {
        let url = |host: &String| {
            let serves_it = |listener: &Field<'_>| {
                let name = listener.key("hostname").nonempty();
                matches!(listener.key("protocol").text(), "HTTP" | "HTTPS")
                    && name.is_none_or(|name| name.strip_prefix('*').map_or(name == host, |end| host.ends_with(end)))
            };
            let listeners = gateway.iter().flat_map(|gateway| gateway.at("spec.listeners").items()).filter(serves_it);
            let found = listeners.map(|it| (it.key("protocol").text() == "HTTPS", it.key("port").count())).max();
            match found.unwrap_or(if self.settings.tls.is_some() { (true, 443) } else { (false, 80) }) {
                (true, 443) => format!("https://{host}"),
                (false, 80) => format!("http://{host}"),
                (is_secure, port) => format!("http{}://{host}:{port}", if is_secure { "s" } else { "" }),
            }
        };
        match self.settings.hosts.as_slice() {
            _ if !self.has_service() => Vec::new(),
            [] => vec![format!("http://{}.{namespace}.svc", self.name)],
            hosts => hosts.iter().map(url).collect(),
        }
    }

    pub(super) fn routes(&self) -> Vec<Object> {
        let (name, hosts) = (&self.name, &self.settings.hosts);
        if !self.has_service() {
            return Vec::new();
        }
        // The target port is named, so that old and new pods can listen on different ports during a rollout.
        let spec =
            json!({"selector": {APP: name, PROCESS: WEB}, "ports": [{"name": "http", "port": 80, "targetPort": WEB}]});
        let mut objects = vec![self.object("v1", "Service", name, json!({"spec": spec}))];
        match self.gateway("") {
            _ if hosts.is_empty() => {}
            Some(gateway) => {
                let mut parent = json!({"name": gateway.name});
                if let Some(namespace) = gateway.namespace.filter(|it| !it.is_empty()) {
                    parent["namespace"] = namespace.into();
                }
                let spec = json!({"parentRefs": [parent], "hostnames": hosts, "rules": [{"backendRefs": [{"name": name, "port": 80}]}]});
                objects.push(self.object(GATEWAY_API, "HTTPRoute", name, json!({"spec": spec})));
            }
            None => objects.extend(self.ingress()),
        }
        objects
    }

    pub(super) fn routing_faults(&self) -> Option<Fault> {
        let settings = &self.settings;
        let has_ingress_settings = settings.tls.is_some() || settings.ingress_class.is_some();
        if settings.gateway.is_some() && has_ingress_settings {
            let fault =
                Fault::new("a Gateway has its own TLS and class, so it cannot go with --tls or --ingress-class");
            return Some(fault.with_hint("pass none for those, or --gateway none"));
        }
        (settings.hosts.is_empty() && (has_ingress_settings || settings.gateway.is_some())).then(|| {
            Fault::new("--tls, --ingress-class and --gateway need a host").with_hint("pass --host, or none for them")
        })
    }

    /// With an issuer, also a Certificate. Unlike an annotation on the Ingress, that is judged.
    fn ingress(&self) -> Vec<Object> {
        let (name, settings) = (&self.name, &self.settings);
        let backend = json!({"service": {"name": name, "port": {"number": 80}}});
        let http = json!({"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]});
        let rules: Vec<Value> = settings.hosts.iter().map(|host| json!({"host": host, "http": http})).collect();
        let mut ingress = self.object("networking.k8s.io/v1", "Ingress", name, json!({"spec": {"rules": rules}}));
        settings.ingress_class.iter().for_each(|class| ingress.set(&["spec", "ingressClassName"], class.as_str()));
        let (secret, issuer) = match &settings.tls {
            None => return vec![ingress],
            Some(Tls::Secret(secret)) => (secret.clone(), None),
            Some(issuer) => (format!("{name}-tls"), Some(issuer.parts())),
        };
        ingress.set(&["spec", "tls"], json!([{"hosts": settings.hosts, "secretName": secret}]));
        let certificate = issuer.map(|(kind, issuer)| {
            let spec =
                json!({"secretName": secret, "dnsNames": settings.hosts, "issuerRef": {"kind": kind, "name": issuer}});
            self.object("cert-manager.io/v1", "Certificate", name, json!({"spec": spec}))
        });
        [ingress].into_iter().chain(certificate).collect()
    }

    fn has_service(&self) -> bool {
        self.settings.port.is_some() && self.settings.processes.contains_key(WEB)
    }
}
