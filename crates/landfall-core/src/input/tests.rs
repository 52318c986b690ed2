use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

fn read(bytes: impl AsRef<[u8]>) -> (Vec<Manifest>, Vec<Fault>) {
    let mut reader = Reader::default();
    reader.read("in.yaml", bytes.as_ref());
    reader.finish()
}

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let (manifests, faults) = read(bytes);
    assert_eq!(faults, []);
    manifests.into_iter().map(|manifest| manifest.object.into_json()).collect()
}

fn names(bytes: impl AsRef<[u8]>) -> Vec<String> {
    objects(bytes).iter().map(|object| Field(object).at("metadata.name").text().to_owned()).collect()
}

fn faults(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read(bytes).1.iter().map(Fault::to_string).collect()
}

fn in_json(x: impl std::fmt::Display) -> String {
    format!(r#"{{"apiVersion":"v1","kind":"A","metadata":{{"name":"a"}},"x":{x}}}"#)
}

fn value_of(yaml: &str) -> Value {
    objects(format!("{HEAD}x: {yaml}\n"))[0]["x"].clone()
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let cases = json!({
        "0440": 288, "0o17": 15, "0x1F": 31, "0b11": 3, "089": 89, "1e3": 1000, "1_000": 1000, "-0": 0, "+5": 5,
        "1.50": 1.5, ".5": 0.5, "3.": 3, "yes": true, "off": false, "n": false, "~": null, "yEs": "yEs",
        "tRuE": "tRuE", "1:30": "1:30", "2001-01-01": "2001-01-01", "1.2.3": "1.2.3", "0x": "0x", "1e999": "1e999",
        "+inf": "+inf", "'0440'": "0440", "!!str 5": "5", "!!int '5'": 5, "!!binary aGk=": "hi",
    });
    for (text, expected) in cases.as_object().unwrap() {
        assert_eq!(&value_of(text), expected, "{text}");
    }
}

#[test]
fn keys_keep_their_spelling_and_merges_mean_what_they_mean_to_kubectl() {
    assert_eq!(value_of("{on: 1, 010: 2, y: 3, 1.10: 4}"), json!({"on": 1, "010": 2, "y": 3, "1.10": 4}));
    assert_eq!(value_of("[&b {a: 1}, {a: 2, <<: *b}, {<<: *b, a: 3}]"), json!([{"a": 1}, {"a": 1}, {"a": 3}]));
    assert_eq!(value_of("{<<: [{a: 1}, {a: 2, b: 2}]}"), json!({"a": 1, "b": 2}));
    assert_eq!(value_of("{'<<': 1}"), json!({"<<": 1}));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let text = format!("# top\n---\n{HEAD}x: |\n  é\n  b\n--- # next\n\n---\n{}y: 1", HEAD.replace(" a}", " b}"));
    let expected = objects(&text);
    assert_eq!((expected.len(), &expected[0]["x"]), (2, &json!("é\nb\n")));
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for saved in [
        format!("\u{feff}{crlf}").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace("\n---\n", "\n---\n\u{feff}").into_bytes(),
        format!("%YAML 1.1\n---\n{text}\n...\n").into_bytes(),
        utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{crlf}"), u16::to_be_bytes),
    ] {
        assert_eq!(objects(saved), expected);
    }
}

#[test]
fn json_streams_lists_and_flow_yaml_are_read() {
    let thing = |name: &str| json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [thing("b"), thing("c")]});
    assert_eq!(names(format!("{:#}{list}\n{}", thing("a"), thing("d"))), ["a", "b", "c", "d"]);
    assert_eq!(names(format!("{}\n---\n{}", thing("a"), thing("b"))), ["a", "b"]);
    assert_eq!(names("{apiVersion: v1, kind: Thing, metadata: {name: a}}"), ["a"]);
    assert_eq!(objects("apiVersion: v1\nkind: ThingList\nitems: [{metadata: {name: a}}]"), [thing("a")]);
    assert_eq!(names("apiVersion: x.io/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [1]"), ["a"]);
}

#[test]
fn every_broken_document_is_reported_with_its_line() {
    let found = faults(format!("{HEAD}x: [1\n---\n{HEAD}---\nkind: Thing\nmetadata:\n  name: 5\n---\n- a\n"));
    assert!(found[0].starts_with("in.yaml:4: this is not valid YAML"), "{found:?}");
    assert_eq!(
        found[1..],
        [
            "in.yaml:10: apiVersion: is missing",
            "in.yaml:12: metadata.name: must be text",
            "in.yaml:14: this document is not a Kubernetes object"
        ]
    );
    assert!(faults("{\"a\": 1}\n{\n\"b\" 2}")[3].starts_with("in.yaml:3: this is not valid JSON"));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, hint) in [
        (format!("```yaml\n{HEAD}```"), "Markdown fence"),
        (HEAD.replacen(' ', "\u{a0}", 1), "non-breaking space"),
        (format!("// mine\n{HEAD}"), "// comments"),
        (format!("{HEAD}x:\n\ty: 1"), "not tabs"),
    ] {
        let fault = read(&text).1.remove(0);
        assert!(format!("{} {}", fault.message, fault.hint.unwrap()).contains(hint), "{text}");
    }
}

#[test]
fn nothing_after_a_nul_or_a_bad_byte_is_silently_dropped() {
    assert_eq!(faults(format!("{HEAD}\0x: 1")), ["in.yaml:4: the file holds a NUL byte"]);
    assert_eq!(faults([HEAD.as_bytes(), b"x: \xe9"].concat()), ["in.yaml:4: the file is not valid UTF-8"]);
}

#[test]
fn utf_16_without_its_mark_is_not_guessed_at() {
    let (_, found) = read(HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert!(found[0].hint.as_ref().unwrap().contains("UTF-16 with a byte order mark"));
    assert_eq!(faults(b"\xff\xfea\0\n\0\0\xd8"), ["in.yaml:2: the file is not valid UTF-16LE"]);
}

#[test]
fn an_object_is_not_lost_with_its_separator() {
    let [one, two] =
        ["one", "two"].map(|name| format!("apiVersion: v1\nkind: Thing\nmetadata:\n  name: {name}\nx: |\n  b"));
    for between in ["\n", "---\n", " ---\n", "\n  ---\n", "\n---", "\n# end---\n", "\n\u{feff}"] {
        let (manifests, faults) = read(format!("{one}{between}{two}"));
        assert!(manifests.is_empty() && faults.len() == 1, "{between:?}");
    }
    let (_, found) = read(format!("{one}\n{two}"));
    assert_eq!(found[0].to_string(), "in.yaml:9: metadata: is given twice");
    assert!(
        found[0].hint.as_ref().unwrap().starts_with("the value on line 3 would be lost: start each object with ---")
    );
    for end in ["x: b---\n", "x: b\n  ---\n", "x: |\n  b---\n"] {
        assert!(faults(format!("{HEAD}{end}"))[0].contains("last value ends in ---"), "{end}");
    }
    for (end, kept) in [("'b---'", "b---"), ("|\n  a\n  ---", "a\n---\n"), ("END-----", "END-----")] {
        assert_eq!(value_of(end), kept);
    }
}

#[test]
fn a_key_is_given_twice_only_where_no_value_is_lost() {
    let list = "apiVersion: v1\nkind: List\nitems:\n- kind: A\n  metadata: {name: a}\n";
    for (text, fault) in [
        (format!("{HEAD}env:\n- name: A\n  value: a\n  name: B\n"), "in.yaml:7: env[0].name: is given twice"),
        (format!("{HEAD}x: {{a: 1}}\nx: {{b: 1}}"), "in.yaml:5: x: is given twice"),
        (format!("{HEAD}x: {{on: 1, 'on': 2}}"), "in.yaml:4: x.on: is given twice"),
        (format!("{HEAD}metadata: {{name: a, namespace: b}}"), "in.yaml:4: metadata: is given twice"),
        (format!("{list}  kind: A\n  metadata: {{name: b}}"), "in.yaml:7: items[0].metadata: is given twice"),
        (format!("{list}data: {{a: b}}"), "in.yaml:6: data: is not a field of a List, and would be dropped"),
        ("\n{\"x\": [{\"a\": 1,\n\"\\u0061\": 2}]}".to_owned(), "in.yaml:3: x[0].a: is given twice"),
    ] {
        assert_eq!(faults(text), [fault]);
    }
    for (twice, read) in [
        (r#"{"a": 1, "a": 1}"#, json!({"a": 1})),
        (r#"{"a": null, "a": {}, "a": {"b": 1}, "a": {"b": 1, "c": 2.0}}"#, json!({"a": {"b": 1, "c": 2}})),
        (r#"{"labels": {"app": "chart", "app": "mine"}}"#, json!({"labels": {"app": "mine"}})),
    ] {
        assert_eq!(value_of(twice), read);
        assert_eq!(objects(in_json(twice))[0]["x"], read);
    }
}

#[test]
fn a_value_that_would_change_on_its_way_is_refused() {
    for number in ["123456789012345678901234", "-9223372036854775809"] {
        assert!(faults(format!("{HEAD}x: {number}"))[0].contains("would lose digits"));
        assert!(faults(in_json(number))[0].contains("would lose digits"));
    }
    for exact in ["18446744073709551615", "18446744073709552000", "1e30"] {
        assert_eq!(value_of(exact), serde_json::from_str::<Value>(exact).unwrap());
        assert_eq!(objects(in_json(exact))[0]["x"], value_of(exact));
    }
    for (password, why) in [("!Passw0rd", "is a tag"), ("!Ref other", "is a tag"), ("&Passw0rd", "is an anchor")] {
        assert!(faults(format!("{HEAD}x: {password}\ny: 1"))[0].contains(why), "{password}");
    }
    assert_eq!(value_of("[&none , *none, ! 5]"), json!([null, null, "5"]));
    assert!(faults(format!("{HEAD}x: !!binary /w=="))[0].contains("not UTF-8"));
    for pasted in ["x:\n\u{a0}\u{a0}y: 1", "x:\n  y:\u{a0}1", "x:\n  -\u{202f}a", "x: a\u{a0}# note", "x: a\u{200b}"] {
        assert!(faults(format!("{HEAD}{pasted}"))[0].contains("(U+"), "{pasted}");
    }
    assert_eq!(value_of("[10\u{a0}km, '\u{a0}']"), json!(["10\u{a0}km", "\u{a0}"]));
}

#[test]
fn empty_input_is_a_fault() {
    for text in ["", "# only a comment\n---\n", "apiVersion: v1\nkind: List\nitems: []"] {
        assert_eq!(faults(text), ["the input is empty: it holds no objects"]);
    }
}

#[test]
fn a_field_is_found_however_the_api_spells_its_path() {
    let yaml = "spec:\n  ports:\n  - port: 80\n  - port: 81\n    name: b\n  data:\n    a: 1\n    a.conf: 2\n";
    let (manifests, _) = read(format!("---\n{HEAD}{yaml}"));
    for (path, line) in [
        ("spec.ports[1].name", 9),
        (".spec.ports[port=81,protocol=\"TCP\"].name", 9),
        ("spec.data[a.conf]", 12),
        ("spec.data.a.conf", 12),
        ("spec.ports[0].absent", 7),
        ("", 2),
    ] {
        assert_eq!(manifests[0].fault(path, "").line, Some(line), "{path}");
    }
    let (manifests, _) = read("\n{\"apiVersion\": \"v1\", \"kind\": \"A\",\n\t\"metadata\": {\n\"name\": \"a\"}}");
    assert_eq!(manifests[0].fault("metadata.name", "").line, Some(4));
}

#[test]
fn each_limit_is_refused_by_name() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(names(format!("{HEAD}x: {}", nested(128))), ["a"]);
    assert_eq!(names(in_json(nested(128))), ["a"]);
    for deep in [format!("{HEAD}x: {}", nested(129)), format!("{HEAD}x: {}", nested(99_999)), in_json(nested(99_999))] {
        assert!(faults(deep)[0].contains("depth limit of 128"));
    }
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert!(faults(format!("{HEAD}a0: &a0 x\n{bomb}"))[0].contains("aliases or templates expand past the size limit"));
    assert_eq!(names(format!("{HEAD}---\n").repeat(10_000)).len(), 10_000);
    let too_many = faults(format!("{HEAD}---\n").repeat(10_005));
    assert_eq!(too_many, ["in.yaml:40001: the input holds more than the limit of 10,000 objects"]);
    let not_objects = faults("---\nx\n".repeat(20_000));
    assert!(not_objects.len() < 10_005 && not_objects.iter().any(|fault| fault.contains("10,000 objects")));
    let many = format!("[{}1]", "1,".repeat(4_000_000));
    for crowded in [format!("{HEAD}x: {many}"), in_json(many)] {
        assert!(faults(crowded)[0].contains("limit of four million keys and values"));
    }
    assert!(faults(vec![b' '; MAX_BYTES + 1])[0].contains("size limit of 64 MiB"));
}

/// This is why `to_yaml` is not a call of serde-saphyr, which leaves such a key unquoted whatever its options.
#[test]
fn a_key_with_an_invisible_character_is_written_in_quotes() {
    let object = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "\u{202e}a": 1});
    assert_eq!(objects(to_yaml(&object))[0], object);
    let theirs = serde_saphyr::to_string_with_options(&object, serde_saphyr::ser_options! { quote_all: true });
    assert!(faults(theirs.unwrap())[0].contains("invisible character"));
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![".{0,8}", "[-0-9a-fxoynN._:# \n\t<~\"'|]{0,6}", "[a-z #\n-]{0,20}", "\\PC{0,3}\n\\p{Cc}"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|whole| Value::from(f64::from(whole) + 0.25)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4)
                .prop_map(|entries| Value::Object(entries.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read_back_the_same(value in any_value()) {
        let object = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "x": value});
        prop_assert_eq!(&objects(to_yaml(&object))[0], &object);
        prop_assert_eq!(&objects(object.to_string())[0], &object);
    }

    #[test]
    fn a_last_value_that_ends_like_a_separator_is_read_back_the_same(text in "[a \n]{0,4}---\n{0,2}") {
        let object = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "x": text});
        prop_assert_eq!(&objects(to_yaml(&object))[0], &object);
    }

    #[test]
    fn any_text_gives_objects_or_faults(text in "[-a-c0-1:{}\\[\\],&*!|>'\"#%?<. \n\t\r\u{feff}é]{0,40}") {
        let (manifests, faults) = read(text);
        prop_assert!(!manifests.is_empty() || !faults.is_empty());
    }
}
