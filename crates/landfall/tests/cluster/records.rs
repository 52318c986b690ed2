//! The Secrets that hold a release.

use serde_json::json;

use crate::harness::manifests::*;
use crate::harness::namespace::Namespace;

#[test]
fn a_record_that_outgrows_one_secret_is_split_and_read_back() {
    let namespace = Namespace::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || -> String { (0..800_000).map(|_| random.digit(16)).collect() };
    let values = [noise(), noise(), noise()];
    let large: String =
        ["a", "b", "c"].iter().zip(&values).map(|(name, value)| config_map(name, json!({"noise": value}))).collect();
    namespace.release(&large, &[]).exits(0);
    assert_eq!(namespace.names("secrets").lines().count(), 3);
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    namespace.landfall(&["rollback", "shop"]).exits(0);
    assert!(namespace.get("configmap/c")["data"]["noise"] == values[2]);
    namespace.landfall(&["delete", "shop", "--yes"]).exits(0);
    assert_eq!(namespace.names("secrets"), "");
}

#[test]
fn a_damaged_or_newer_record_is_an_error_and_is_never_overwritten() {
    for (damage, message) in [
        (json!({"data": {"body": "AAAA"}}), "secret/landfall.shop.v1 is damaged"),
        (json!({"data": {"header": null}}), "secret/landfall.shop.v1 is damaged"),
        (json!({"metadata": {"labels": {"landfall.dev/format": "3"}}}), "upgrade Landfall"),
    ] {
        let namespace = Namespace::new();
        namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
        namespace.patch("secret/landfall.shop.v1", damage);
        let before = namespace.get("secrets")["items"].take();
        namespace.release(&empty_config_maps(&["a", "b"]), &[]).exits(2).says(message);
        for command in [
            &["history", "shop"][..],
            &["list"],
            &["status", "shop"],
            &["rollback", "shop"],
            &["delete", "shop", "--yes"],
        ] {
            namespace.landfall(command).exits(2).says(message);
        }
        assert_eq!((namespace.get("secrets")["items"].take(), namespace.config_maps()), (before, vec!["a".to_owned()]));
    }
}

#[test]
fn a_record_that_has_lost_its_labels_is_not_overwritten_either() {
    let namespace = Namespace::new();
    namespace.release(&empty_config_maps(&["a"]), &[]).exits(0);
    namespace.patch("secret/landfall.shop.v1", json!({"metadata": {"labels": null}}));
    let before = namespace.get("secrets")["items"].take();
    namespace.release(&empty_config_maps(&["b"]), &[]).exits(2).says("is in the way");
    assert_eq!(namespace.get("secrets")["items"].take(), before);
}
