//! Templates that are built to hang, or to take all memory.

use serde_json::json;

use super::builtins::{self, Builtin};
use super::placeholders::Placeholders;
use super::tests::render;

/// `s` is a megabyte, and `big` and `twin` are ten gigabytes that take a few hundred kilobytes.
const BOMBS: &str = "{% set s = 'x' * 1000000 %}{% set big = [s] * 10000 %}{% set twin = [s ~ ''] * 10000 %}";

#[track_caller]
fn assert_refused(body: &str) {
    let outcome = render(body, json!({})).map(|_| "it was rendered");
    assert!(outcome.as_ref().is_err_and(|fault| fault.contains(" limit")), "{body:.300}: {outcome:.300?}");
}

fn names(table: Vec<Builtin>) -> impl Iterator<Item = &'static str> {
    table
        .into_iter()
        .flat_map(|Builtin(names, ..)| names.split(' '))
        .filter(|name| name.starts_with(char::is_alphabetic))
}

#[test]
fn no_builtin_reads_a_value_past_the_size_limit() {
    // These take constant time.
    let shallow = "default d length count first last attr safe e escape undefined defined none escaped boolean number \
        integer int float string sequence iterable mapping true false sameas";
    let calls = |pattern: &str, names: Vec<&str>, exempt: &str| -> Vec<String> {
        let reading = names.into_iter().filter(|name| !exempt.split(' ').any(|exempt| exempt == *name));
        reading.map(|name| pattern.replace('@', name)).collect()
    };
    let filters = || names(builtins::filters(&Placeholders::new("", &json!({})))).collect();
    let (of_filters, of_tests) = shallow.split_once(" undefined").unwrap();
    let (tests, of_tests) = (|| names(builtins::tests()).collect(), format!("safe undefined{of_tests}"));
    let methods = "upper lower title strip replace split splitlines count find format startswith endswith join";
    let all = [
        calls("big | @", filters(), of_filters),
        calls("'a' | @(big)", filters(), "default d safe e escape"),
        calls("[1] | @(attribute=big)", filters(), "default d safe e escape"),
        calls("big is @(twin)", tests(), &of_tests),
        calls("1 is @(big)", tests(), &of_tests),
        calls("@(big)", names(builtins::functions()).collect(), ""),
        calls("'{}'.@(big)", methods.split(' ').collect(), ""),
        calls("big @ twin", "== != < <= > >= in ~".split(' ').collect(), ""),
        calls("@", vec!["big", "big.count(1)", "{}.get(big)", "{}[big]", "{big: 1}", "[big]", "dict(*big)"], ""),
    ];
    assert!(all.iter().flatten().count() > 200);
    all.iter().flatten().for_each(|call| assert_refused(&format!("{BOMBS}a: {{{{ {call} }}}}")));
}

#[test]
fn the_library_has_no_function_but_debug_that_is_left_out() {
    let library = minijinja::Environment::new();
    let own: Vec<&str> = names(builtins::functions()).chain(["debug"]).collect();
    assert!(library.globals().all(|(name, _)| own.contains(&name)));
}

#[test]
fn a_value_that_doubles_or_deepens_is_refused() {
    for (start, next) in [
        ("s", "n.v ~ n.v"),
        ("s", "n.v + n.v"),
        ("s", "[n.v, n.v]"),
        ("s", "{'a': n.v, 'b': n.v}"),
        ("[s]", "n.v + n.v"),
        ("[s]", "n.v * 2"),
        ("[s]", "n.v | chain(n.v)"),
        ("[s]", "n.v | zip(n.v)"),
        ("[s]", "[n.v, n.v] | sum(start=[])"),
        ("s", "[n.v, n.v] | tojson"),
        ("s", "twice(n.v)"),
        ("1", "[n.v]"),
        ("1", "dict(a=n.v)"),
        ("[1]", "n.v | batch(1)"),
    ] {
        assert_refused(&format!(
            "{BOMBS}{{% macro twice(v) %}}{{{{ v }}}}{{{{ v }}}}{{% endmacro %}}{{% set n = namespace(v={start}) %}}\
             {{% for _ in range(200) %}}{{% set n.v = {next} %}}{{% endfor %}}"
        ));
    }
    for (empty, next) in [("[]", "n.v + n.v"), ("[]", "n.v | chain(n.v)"), ("{}", "n.v | chain(n.v)")] {
        let body = format!(
            "{{% set n = namespace(v={empty}) %}}{{% for _ in range(200) %}}{{% set n.v = {next} %}}{{% endfor %}}"
        );
        assert_eq!(render(&(body + "a: {{ n.v | length }}"), json!({})), Ok(json!({"a": 0})));
    }
    for cycle in ["{% set n.v = n %}", "{% set n.v = [n] %}", "{% set n.v | default(n, true) %}{% endset %}"] {
        assert!(
            render(&format!("{{% set n = namespace() %}}{cycle}"), json!({})).unwrap_err().contains("cannot be stored")
        );
    }
}

#[test]
fn small_arguments_whose_product_is_large_are_refused() {
    for call in [
        "'{:>99999999999}'.format(1)",
        "'{:.99999999999f}'.format(1.0)",
        "('{0}' * 10000).format(s)",
        "'%99999999999s' | format(1)",
        "('%(a)s' * 10000) | format(a=s)",
        "s | replace('x', s)",
        "s.replace('x', s)",
        "range(10000) | join(s)",
        "s.join(range(10000))",
        "s | trim('y' * 1000000 ~ 'x')",
        "s.strip('y' * 1000000 ~ 'x')",
        "(s * 3) | split('')",
        "('\\n' * 3000000).splitlines()",
        "([s] + ['a'] * 10000) | max",
        "[s] | sort(attribute='0,' * 10000)",
        "(['x' * 100] * 10000) | sum(start='')",
        "[1] | batch(9999999999, 1)",
        "[1] | slice(9999999999)",
        "[1] * 100000000",
        "[1] * 10 ** 18",
        "(1,) * 100000000",
        "s * 10 ** 30",
        "range(10 ** 9)",
        "range(10000) | map('default', s) | list",
        "range(10000) | select('eq', [s] * 60) | list",
    ] {
        assert_refused(&format!("{BOMBS}a: {{{{ {call} }}}}"));
    }
    assert_refused("{% set b %}{% for _ in range(99999) %}\n\n\n\n\n{% endfor %}{% endset %}a: {{ b | indent(200) }}");
}

#[test]
fn a_loop_pays_for_what_it_reads() {
    let each_time =
        |step: &str| format!("{BOMBS}{{% set t = s ~ '' %}}{{% for _ in range(99999) %}}{step}{{% endfor %}}");
    for step in [
        "{% for b in range(99999) %}{% break %}{% endfor %}",
        "{% if s == t %}{% endif %}",
        "{% if s is eq t %}{% endif %}",
        "{% if s[-1] %}{% endif %}",
        "{% if loop.changed(s) %}{% endif %}",
        "{% for c in s %}{% break %}{% endfor %}",
        "{% include 'absent' ignore missing %}",
        "a: {{ s }}\n",
    ] {
        assert_refused(&each_time(step));
    }
    assert_refused("{% set l = [0] * 99999 %}{% for a in l %}{% for b in l %}{% endfor %}{% endfor %}");
    assert_refused("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}");
}

#[test]
fn a_source_that_would_overflow_the_stack_is_refused() {
    for (before, part, after) in [
        ("{{ 1", "+1", " }}"),
        ("{{ ", "not ", "1 }}"),
        ("{{ ", "-", "1 }}"),
        ("{{ a", ".a", " }}"),
        ("{{ a", "|d", " }}"),
        ("{{ a", "()", " }}"),
        ("{% set ", "(", " %}"),
        ("{% if a %}", "{% elif a %}", "{% endif %}"),
        ("", "{% if a %}", ""),
    ] {
        assert_refused(&format!("{before}{}{after}", part.repeat(20_000)));
    }
    assert!(render("{% set _landfall_Item = 1 %}", json!({})).unwrap_err().contains("reserved"));
}

#[test]
fn a_large_honest_template_is_within_the_limits() {
    let services: Vec<_> =
        (0..1000).map(|n| json!({"name": format!("s{n}"), "port": n, "notes": "x".repeat(500)})).collect();
    let body = format!(
        "{{% set n = namespace(all=[]) %}}{{% macro line(all, s) %}}{{{{ s.name }}}}/{{{{ all | length }}}}{{% endmacro %}}a:\n\
         {{% for s in services | sort(attribute='port') %}}{{% set n.all = n.all + [s] %}}\
         - {{{{ line(services, services[loop.index0]) }}}}\n{{% endfor %}}b: {{{{ n.all | sum(attribute='port') }}}}\nc: {{{{ ''{} }}}}",
        " ~ 'a' + t".repeat(100)
    );
    let rendered = render(&body, json!({"services": services, "t": "b"})).unwrap();
    assert_eq!(
        [&rendered["a"][999], &rendered["b"], &rendered["c"]],
        [&json!("s999/1000"), &json!(499_500), &json!("ab".repeat(100))]
    );
}
