use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Values;
use super::filters::dns_name;
use crate::input::Reader;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

/// The one object without its head, or the first fault.
pub(super) fn render(body: &str, values: impl ToString) -> Result<Value, String> {
    let values = Values::default().read("values", values.to_string().as_bytes()).map_err(|fault| fault.to_string())?;
    let mut reader = Reader::default();
    let loader = Arc::new(|name: &str| Ok((name == "part.j2").then(|| b"b: {{ x }}\nc: {{ y }}\n".to_vec())));
    reader.read_template("in.yaml.j2", format!("{HEAD}{body}").as_bytes(), &values, loader);
    let (mut manifests, faults) = reader.finish();
    if let Some(fault) = faults.first() {
        return Err(fault.to_string());
    }
    assert_eq!(manifests.len(), 1);
    let mut object = manifests.remove(0).object;
    ["apiVersion", "kind", "metadata"].into_iter().for_each(|key| drop(object.remove(&[key])));
    Ok(object.into_json())
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "no",
        "1234e56",
        "0644",
        "null",
        "~",
        "a: \"b\" #c",
        "\n",
        "\r\n",
        "\n---\n",
        "\nkind: Secret\n",
        "'",
        "\"",
        "\\",
        "{{ 7 }}",
        "*a",
        "&a",
        "!!",
        "<<",
        " ",
        "\t",
        "[",
        "}",
        ",",
        "\u{0}",
        "\u{85}",
        "\u{10fff0}0\u{10fff1}",
    ];
    let piece = prop_oneof![
        prop::sample::select(pieces.to_vec()).prop_map(str::to_owned),
        any::<char>().prop_map(String::from)
    ];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_arrives_as_given_wherever_it_stands_and_adds_no_field(x in awkward_text()) {
        let body = "bare: {{ x }}\ndouble: \"{{ x }}\"\nsingle: '{{ x }}'\ninside: say {{ x }} twice {{ x }} # {{ x }}\n\
            flow: [{{ x }}, {k: {{ x }} }]\nkeys:\n  {{ x }}: 1\nblock: |\n  {{ x | indent(2) }}\nfolded: >-\n  {{ x }}\n  end\n\
            {% macro field(name) %}\n{{ name }}: {{ x }}\n{% endmacro %}\n{{ field('macro') }}\n\
            {% set kept %}({{ x }}){% endset %}\ncaptured: {{ kept }}\njoined: {{ [kept, x] | join('+') }}\nglued: {{ kept ~ x }}\n\
            replaced: {{ kept | replace('(', x) }}\nformatted: {{ '%s.' | format(x) }}\nmarked: {{ x | safe }}\njson: {{ x | tojson }}\n\
            decoded: {{ kept | b64encode }}\n";
        let rendered = render(body, json!({"x": x})).unwrap();
        let wanted = json!({
            "bare": x, "double": x, "single": x, "inside": format!("say {x} twice {x}"), "flow": [x, {"k": x}], "keys": {x.clone(): 1},
            "block": format!("{x}\n"), "folded": format!("{x} end"), "macro": x, "captured": format!("({x})"),
            "joined": format!("({x})+{x}"), "glued": format!("({x}){x}"), "replaced": format!("{x}{x})"), "formatted": format!("{x}."),
            "marked": x, "json": x, "decoded": crate::secrets::encode(format!("({x})").as_bytes()),
        });
        prop_assert_eq!(rendered, wanted);
    }

    #[test]
    fn any_two_texts_make_valid_and_distinct_names(one in awkward_text(), other in awkward_text(), start in prop::sample::select(vec![0, 1, 60, 200])) {
        let [one, other] = [one, other].map(|text| "a".repeat(start) + &text);
        let name = dns_name(&one);
        prop_assert!(crate::name::dns_label("", &name, 63).is_ok() && name.starts_with(|c: char| c.is_ascii_lowercase()));
        prop_assert_eq!(name == dns_name(&other), one == other);
        prop_assert!(name == one || dns_name(&name) != name);
    }
}

#[test]
fn a_type_takes_a_filter_or_a_typed_value_and_a_bare_place() {
    let body = "a: {{ text | int }}\nb: {{ n }}\nc: \"{{ n }}\"\nd: {{ n }}Mi\ne: {{ no | bool }}\nf: {{ map }}\ng: x{{ map }}\n\
        h:\n{% for item in list | from_yaml %}\n- {{ item }}\n{% endfor %}\ni: {{ none }}\nj: {{ text }}\nk: {{ 'web-1' | dns_name }}\n";
    let values = json!({"text": "007", "n": 512, "no": "false", "map": {"k": ["no"]}, "list": "[{name: a}]"});
    let wanted = json!({"a": 7, "b": 512, "c": "512", "d": "512Mi", "e": false, "f": {"k": ["no"]}, "g": "x{\"k\":[\"no\"]}", "h": [{"name": "a"}], "i": null, "j": "007", "k": "web-1"});
    assert_eq!(render(body, values), Ok(wanted));
}

#[test]
fn a_filter_sees_the_text_that_a_macro_has_written_and_so_do_slices_and_comparisons() {
    let with_a_macro = |body: &str| {
        render(&format!("{{% macro m(u) %}}k-{{{{ u }}}}{{% endmacro %}}\n{body}"), json!({"x": "Bob: #"}))
    };
    let body = "a: {{ m(x) | lower }}\nb: {{ m(x) | length }}\nc: {% filter upper %}{{ x }}{% endfilter %}\n\n\
        d: {{ (m(x) | quote)[:4] }}\ne: {{ m(x).split(':')[0] }}\nf: {{ [m(x), 1] | join(';') | replace('o', '0') }}";
    assert_eq!(
        with_a_macro(body),
        Ok(json!({"a": "k-bob: #", "b": 8, "c": "BOB: #", "d": "k-Bo", "e": "k-Bob", "f": "k-B0b: #;1"}))
    );
    let body = "a: {{ [m(x)[:4], m(x) == 'k-Bob: #', 'Bob' in m(x), m(x)[-1], m(x) | count, m(x) | last] }}";
    assert_eq!(with_a_macro(body), Ok(json!({"a": ["k-Bo", true, true, "#", 8, "#"]})));
    assert!(with_a_macro("a: {{ m(x)[2] }}").unwrap_err().contains("cannot be taken apart"));
    assert!(with_a_macro("a: {{ none | dns_name }}").unwrap_err().contains("the value is null"));
}

#[test]
fn an_undefined_value_has_its_name_and_line_however_it_is_used() {
    for used in [
        "{{ absent }}",
        "\"{{ absent | int }}\"",
        "{{ absent | dns_name }}",
        "{{ absent | upper }}",
        "{{ 'a' ~ absent }}",
        "{{ absent.field }}",
        "{{ absent | tojson }}",
        "{{ [absent] }}",
        "{{ absent | safe }}",
        "{{ [1, absent] | join }}",
        "{{ absent + 1 }}",
        "{{ absent[1 + 1] }}",
        "{{ {}['absent' ~ ''] }}",
        "{{ absent | items }}",
    ] {
        let fault = render(&format!("\nb: {used}\n"), json!({"secret": "hunter2"})).unwrap_err();
        assert!(
            fault.starts_with("in.yaml.j2:5: ")
                && fault.contains("absent")
                && !fault.contains("hunter2")
                && !fault.contains("_landfall"),
            "{used}: {fault}"
        );
    }
    let fault = render("{% include 'part.j2' %}", json!({"x": 1})).unwrap_err();
    assert!(fault.starts_with("part.j2:2: ") && fault.contains("`y`"), "{fault}");
    assert_eq!(
        render("{% if absent %}\na: 1\n{% endif %}\nb: {{ absent | default('d') }}{{ 'x' if absent }}", json!({})),
        Ok(json!({"b": "d"}))
    );
}

#[test]
fn a_fault_in_the_output_has_the_templates_line() {
    let body = "{% if false %}\na: 1\n{% endif %}\n{% for n in range(9) %}\nb{{ n }}: 1\n{% endfor %}\nc: 1\nd: @\n";
    let fault = render(body, json!({})).unwrap_err();
    assert!(fault.starts_with("in.yaml.j2:11: this is not valid YAML"), "{fault}");
}

#[test]
fn a_number_or_a_boolean_among_words_is_written_as_it_was_spelled() {
    let ways = [
        "web:{{ x }}",
        "\"web:{{ x }}\"",
        "{{ 'web:' ~ x }}",
        "{{ ['web', x] | join(':') }}",
        "{{ [{'a': 'web'}, {'a': x, 'b': none}] | join(':', attribute='a') }}",
        "{{ ':'.join(['web', x]) }}",
        "{{ 'web:%s' | format(x) }}",
        "{{ 'web:{}'.format(x) }}",
        "{{ 'web:?' | replace('?', x) }}",
        "web:{{ x | string }}",
        "web:{{ x | quote }}",
        "web:{{ x | trim }}",
        "web:{{ x | default('a') }}",
        "web:{{ x | indent }}",
        "web:{{ [x] | sort | unique | map('string') | max }}",
        "web:{{ [x, x] | sort | first }}",
        "web:{{ {'a': x}.get('a') }}",
        "web:{{ (('a: ' ~ x) | from_yaml).a }}",
        "{% set kept %}web:{{ x }}{% endset %}{{ kept | replace('?', '') }}",
    ];
    let body: String = ways.iter().map(|way| format!("- {way}\n")).collect();
    let spellings = "1234e56 0123456 1.10 1.0 0.00001 0x1F 1_000 +1 -0 .5 123456789012345678901234 7 true NO on True";
    for spelling in spellings.split(' ') {
        let rendered = render(&format!("a:\n{body}keys: {{ {{{{ x }}}}: 1 }}"), format!("x: {spelling}"));
        let wanted = json!({"a": vec![format!("web:{spelling}"); ways.len()], "keys": {spelling: 1}});
        assert_eq!(rendered, Ok(wanted));
    }
    let json = r#"{"x": 1.10, "list": [1234e56, 123456789012345678901234]}"#;
    let wanted = json!({"a": "1.10 [1234e56,123456789012345678901234] 1.10"});
    assert_eq!(render("a: {{ x }} {{ list }} {{ x | tojson }}", json), Ok(wanted));
    let set = Values::default().set_json("x", "[1.10]").unwrap();
    assert_eq!(set.to_jinja().get_attr("x").unwrap().to_string(), "[1.10]");
    let keys = render("a: {{ m | list }}\nb: {{ y }}", "m: {1.10: a, NO: b}\ny: 1");
    assert_eq!(keys, Ok(json!({"a": ["1.10", "NO"], "b": 1})));
}

#[test]
fn a_spelled_value_keeps_its_type_alone_and_in_a_calculation() {
    let values = "mode: 0644\nhalf: 0.50\nflag: off\nall: [10, 0.50, 2]\nlong: 123456789012345678901234";
    let body = "a: {{ mode }}\nb: {{ [mode, flag, all] }}\nc: {{ [half * 3, -half, half > 0.2, half == 0.5, 0.5 in all, half is number] }}\n\
        d: {{ ['x' if flag else 'y', not flag, flag | bool, mode | int, all | sum, all | max, '%.1f' | format(half)] }}\n\
        e: {{ all | sort | join(' ') }}\nf: {{ all | select('lt', 1) | join }}";
    let wanted = json!({"a": 420, "b": [420, false, [10, 0.5, 2]], "c": [1.5, -0.5, true, true, true, true],
        "d": ["y", true, false, 420, 12.5, 10, "0.5"], "e": "0.50 2 10", "f": "0.50"});
    assert_eq!(render(body, values), Ok(wanted));
    for body in ["a: {{ long }}", "a: {{ [long] }}", "a: {{ 2 ** 70 + 1 }}"] {
        assert!(render(body, values).unwrap_err().contains("would lose digits"), "{body}");
    }
}

#[test]
fn a_number_with_a_leading_zero_is_never_rewritten_in_json_text() {
    let values = "cfg: {tag: 0123456}";
    for used in ["'{{ cfg | tojson }}'", "x {{ cfg }}", "{{ 'x' ~ (cfg | tojson) }}", "{{ cfg | tojson | b64encode }}"]
    {
        assert!(render(&format!("a: {used}"), values).unwrap_err().contains("starts with 0"), "{used}");
    }
    assert_eq!(render("a: {{ volume | tojson }}", "volume: {mode: 0644}"), Ok(json!({"a": {"mode": 420}})));
}

#[test]
fn null_is_never_written_as_text() {
    for used in [
        "web:{{ x }}",
        "\"{{ x }}\"",
        "{{ 'web:' ~ x }}",
        "{{ x | string }}",
        "{{ x | quote }}",
        "{{ x | lower }}",
        "{{ x | int }}",
        "{{ [1, x] | join }}",
        "{{ '%s' | format(x) }}",
        "{{ '{a}'.format(a=x) }}",
        "{{ 'a' | replace('a', x) }}",
        "{ {{ x }}: 1 }",
    ] {
        let fault = render(&format!("a: {used}\n"), "x:").unwrap_err();
        assert!(fault.starts_with("in.yaml.j2:4: the value is null"), "{used}: {fault}");
    }
    let body = "a: {{ x }} # {{ x }}\nb: a{{ x | default('', true) }}\nc: {{ (x or 'd') ~ 1 }}\nd: a{{ x | tojson }}";
    assert_eq!(render(body, "x:"), Ok(json!({"a": null, "b": "a", "c": "d1", "d": "anull"})));
    assert!(render("", "a: {b: 1}\na: {c: 1}").unwrap_err().contains("values:2: a: is given twice"));
}

fn any_expression() -> impl Strategy<Value = String> {
    let leaves = ["n", "t", "l", "m", "m.a", "l[0]", "2", "-1", "0", "'é'", "[]", "absent is defined"];
    let forms = [
        "(@)",
        "not @",
        "-@",
        "@ + @",
        "@*@",
        "@ - @",
        "@ and @",
        "@ or @",
        "@ == @",
        "@ < @ < @",
        "@ in @",
        "@ not in @",
        "@ if @ else @",
        "[@,@]",
        "(@,)",
        "{'a':@ }.a",
        "(@)[@]",
        "(@)[@:]",
        "@|length",
        "@|default(@)",
        "@ is not string",
        "(@) is eq(@)",
        "dict(a=@).a",
        "(@)\n.a",
        "(@)or(@)",
        "t ~ ((@)|length)",
    ];
    prop::sample::select(leaves.to_vec()).prop_map(str::to_owned).prop_recursive(4, 24, 3, move |inner| {
        (prop::sample::select(forms.to_vec()), prop::collection::vec(inner, 3))
            .prop_map(|(form, parts)| parts.iter().fold(form.to_owned(), |text, part| text.replacen('@', part, 1)))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_expression_means_what_it_means_to_the_library_alone(expression in any_expression()) {
        let values = json!({"n": 3, "t": "text", "l": [1, 2], "m": {"a": "b"}});
        let mut library = minijinja::Environment::new();
        library.set_undefined_behavior(minijinja::UndefinedBehavior::SemiStrict);
        let compiled = library.compile_expression(&expression);
        // In `a < not -1` the library reads `not` as a variable.
        prop_assume!(!compiled.as_ref().is_ok_and(|it| it.undeclared_variables(false).contains("not")));
        let wanted = compiled.and_then(|it| it.eval(minijinja::value::Serde(&values)));
        let wanted = wanted.and_then(|value| super::output::Output::of(&value)).map(|output| output.typed);
        if let Ok(Some(wanted)) = wanted {
            let body = format!("{{% set s = namespace() %}}{{% set s.v = {expression} %}}a: {{{{ s.v }}}}");
            let rendered = render(&body, values);
            prop_assert_eq!(rendered, Ok(json!({"a": wanted})));
        }
    }
}
