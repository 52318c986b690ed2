//! Recognising a missing Secret, ConfigMap, key or ServiceAccount in the cluster's messages.

use crate::judge::Finding;
use crate::object::ObjectRef;
use crate::status::CauseCode;

const KINDS: [(&str, &str); 3] =
    [("secret", "Secret"), ("configmap", "ConfigMap"), ("serviceaccount", "ServiceAccount")];

pub(in crate::judge) fn missing_object(detail: &str, namespace: Option<&str>) -> Option<Finding> {
    let named = KINDS.into_iter().find_map(|(word, kind)| {
        let (name, rest) = detail.rsplit_once(&format!("{word} \""))?.1.split_once('"')?;
        rest.starts_with(" not found").then_some((kind, name))
    });
    if let Some((kind, name)) = named {
        let finding = Finding::new(CauseCode::MissingConfig, format!("{kind} {name:?} does not exist"))
            .hint("create it in this namespace, add it to the input, or correct its name");
        return Some(Finding { awaits: Some(ObjectRef::new("v1", kind, namespace, name)), ..finding });
    }
    ["couldn't find key", "references non-existent"].iter().any(|phrase| detail.contains(phrase)).then(|| {
        Finding::new(CauseCode::MissingConfig, "a key is missing from a Secret or ConfigMap")
            .hint("add the key, correct its name, or mark the reference optional")
    })
}
