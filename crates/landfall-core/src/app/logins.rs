//! Finds an image's registry credentials in a pull secret or a Docker config, by the kubelet's rules.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

use crate::field::Field;
use crate::object::Object;
use crate::secrets;

/// The canonical name comes first.
const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// Registry credentials. There is no `Debug`, so that they cannot be logged.
#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    /// User name and password.
    Password(String, String),
    /// An identity token.
    Token(String),
}

#[derive(Clone, Copy)]
pub struct Repository<'a> {
    /// The registry's host, with its port if it has one.
    pub registry: &'a str,
    /// The path in that registry, like `library/busybox`.
    pub path: &'a str,
}

impl Repository<'_> {
    /// Like the kubelet, this ignores Secrets of any other type.
    pub fn logins_in_secret(self, secret: &Object) -> Vec<Login> {
        let read = |key| -> Value {
            let json = secrets::decode(secret.at("data").key(key).text()).unwrap_or_default();
            serde_json::from_slice(&json).unwrap_or_default()
        };
        match secret.at("type").text() {
            "kubernetes.io/dockerconfigjson" => self.logins_in_config(Field(&read(".dockerconfigjson"))),
            "kubernetes.io/dockercfg" => self.entries(Field(&read(".dockercfg"))).filter_map(login).collect(),
            _ => Vec::new(),
        }
    }

    /// The credentials stored inline in Docker's `config.json`.
    pub fn logins_in_config(self, config: Field<'_>) -> Vec<Login> {
        self.entries(field_ignoring_case(config, "auths")).filter_map(login).collect()
    }

    /// The credential helper that Docker's `config.json` names for this repository.
    pub fn helper_in_config(self, config: Field<'_>) -> Option<&str> {
        let store = || {
            field_ignoring_case(config, "credsStore").nonempty().filter(|_| self.logins_in_config(config).is_empty())
        };
        self.entries(field_ignoring_case(config, "credHelpers")).find_map(Field::nonempty).or_else(store)
    }

    /// The entries whose keys match this repository, most specific first.
    fn entries(self, map: Field<'_>) -> impl Iterator<Item = Field<'_>> {
        let keyed = map.entries().map(|(key, entry)| (split_key(key), entry));
        let mut matching: Vec<_> = keyed.filter(|((host, path), _)| self.matches_key(host, path)).collect();
        matching.sort_by(|(a, _), (b, _)| b.cmp(a));
        matching.into_iter().map(|(_, entry)| entry)
    }

    fn matches_key(self, host: &str, path: &str) -> bool {
        let registry = canonical(self.registry);
        let ((patterns, wanted_port), (labels, port)) = (split_host(host), split_host(&registry));
        wanted_port == port
            && patterns.len() == labels.len()
            && patterns.iter().zip(labels).all(|(pattern, label)| matches_label(pattern, label))
            && self.path.starts_with(path)
    }
}

/// Splits a key into host and path, without the scheme and the API version.
fn split_key(key: &str) -> (String, &str) {
    let key = key.strip_prefix("https://").or(key.strip_prefix("http://")).unwrap_or(key);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    (canonical(host), path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path))
}

fn canonical(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    if DOCKER_HUB.contains(&host.as_str()) { DOCKER_HUB[0].to_owned() } else { host }
}

fn split_host(host: &str) -> (Vec<&str>, &str) {
    let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
    (name.split('.').collect(), port)
}

/// `*` matches any text within one DNS label.
fn matches_label(pattern: &str, label: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let Some(last) = last else { return pattern == label };
    let middle = label.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

fn login(entry: Field<'_>) -> Option<Login> {
    let text = |key| field_ignoring_case(entry, key).nonempty();
    if let Some(token) = text("identitytoken") {
        return Some(Login::Token(token.to_owned()));
    }
    let Some(auth) = text("auth") else {
        return Some(Login::Password(text("username")?.to_owned(), text("password")?.to_owned()));
    };
    // The `base64` command wraps long lines, and some tools omit the padding.
    let pair = String::from_utf8(STANDARD_NO_PAD.decode(auth.replace(['\r', '\n', '='], "")).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| Login::Password(user.to_owned(), password.to_owned()))
}

/// Go matches JSON field names case-insensitively.
fn field_ignoring_case<'a>(object: Field<'a>, name: &str) -> Field<'a> {
    object.entries().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(Field::ABSENT, |(_, value)| value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(image: &str) -> Repository<'_> {
        image.split_once('/').map(|(registry, path)| Repository { registry, path }).unwrap()
    }

    fn shown(logins: Vec<Login>) -> Vec<String> {
        let show = |login| match login {
            Login::Password(user, password) => format!("{user} {password}"),
            Login::Token(token) => token,
        };
        logins.into_iter().map(show).collect()
    }

    #[test]
    fn a_key_is_for_the_images_that_the_kubelet_would_use_it_for_and_no_others() {
        for (key, image, is_for_it) in [
            ("docker.io", "docker.io/me/shop", true),
            ("index.docker.io", "docker.io/me/shop", true),
            ("https://index.docker.io/v1/", "docker.io/library/busybox", true),
            ("https://registry-1.docker.io/v2/", "docker.io/me/shop", true),
            ("docker.io/me", "docker.io/me/shop", true),
            ("docker.io/me", "docker.io/you/shop", false),
            ("https://index.docker.io/v1/", "ghcr.io/me/shop", false),
            ("docker.io", "docker.io.example.com/me/shop", false),
            ("ghcr.io/org", "ghcr.io/org/shop", true),
            ("https://ghcr.io/org", "ghcr.io/other/shop", false),
            ("https://ghcr.io/v2/org/", "ghcr.io/org/shop", true),
            ("http://GHCR.io/", "ghcr.io/org/shop", true),
            ("*.example.com", "eu.example.com/shop", true),
            ("*.example.com", "example.com/shop", false),
            ("*.example.com", "a.eu.example.com/shop", false),
            ("*.example.com", "eu.example.com.evil/shop", false),
            ("*.dkr.ecr.*.amazonaws.com", "1.dkr.ecr.eu-west-1.amazonaws.com/shop", true),
            ("eu*-docker.pkg.dev", "europe-docker.pkg.dev/shop", true),
            ("eu*-docker.pkg.dev", "us-docker.pkg.dev/shop", false),
            ("a*b*a.io", "aba.io/shop", true),
            ("ab*ba.io", "aba.io/shop", false),
            ("example.com:5000", "example.com:5000/shop", true),
            ("example.com:5000", "example.com/shop", false),
            ("example.com", "example.com:5000/shop", false),
            ("example.com:*", "example.com:5000/shop", false),
            ("example.*", "example.com:5000/shop", false),
            ("[::1]:5000", "[::1]:5000/shop", true),
            ("[::1]", "[::2]/shop", false),
            ("", "example.com/shop", false),
        ] {
            let config = json!({"auths": {key: {"username": "me", "password": "p"}}});
            assert_eq!(at(image).logins_in_config(Field(&config)).len(), usize::from(is_for_it), "{key} {image}");
        }
    }

    #[test]
    fn both_types_of_secret_give_their_logins_the_most_specific_first() {
        let logins = json!({
            "*.io": {"auth": "YTpiOmM"},
            "ghcr.io": {"Username": "me", "Password": "plain"},
            "ghcr.io/org": {"auth": "bWU6\nb3Jn", "username": "not", "password": "this"},
            "ghcr.io/org/shop": {"auth": "MDA6", "identitytoken": "token"},
            "ghcr.io/org/s": {"auth": "not base64"},
        });
        let of = |kind: &str, key: &str, json: &Value| {
            let secret = json!({"type": kind, "data": {key: secrets::encode(json.to_string().as_bytes())}});
            shown(at("ghcr.io/org/shop").logins_in_secret(&Object::new(secret)))
        };
        let (config, wanted) = (json!({"auths": logins}), ["token", "me org", "me plain", "a b:c"]);
        assert_eq!(of("kubernetes.io/dockerconfigjson", ".dockerconfigjson", &config), wanted);
        assert_eq!(of("kubernetes.io/dockercfg", ".dockercfg", &logins), wanted);
        assert_eq!(of("Opaque", ".dockerconfigjson", &config), [""; 0]);
    }

    #[test]
    fn a_registrys_own_helper_goes_before_the_store_which_is_not_asked_where_the_file_has_a_login() {
        let auths = json!({"ghcr.io": {"auth": "YTpi"}, "quay.io": {}});
        let config = json!({"auths": auths, "credHelpers": {"index.docker.io": "hub"}, "credsStore": "store"});
        let helpers = ["docker.io/a", "ghcr.io/a", "quay.io/a"].map(|image| at(image).helper_in_config(Field(&config)));
        assert_eq!(helpers, [Some("hub"), None, Some("store")]);
    }
}
