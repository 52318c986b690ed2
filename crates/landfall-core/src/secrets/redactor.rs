//! Finding Secrets' values in text: whole, cut by a limit, or too short to be told from other text by themselves.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{MASK, decode, encode, is_secret};
use crate::logs::without_colours;
use crate::object::Object;

/// A value of this many bytes is masked wherever it stands. Shorter ones occur by chance.
const LONG: usize = 6;
/// A value is searched for by this much of its start, so that one of a megabyte costs little memory.
const HEAD: usize = 64;
/// The least that is taken for the rest of a value at a cut.
const FRAGMENT: usize = 4;
/// The kubelet cuts events and termination messages without a mark, and none to less than this.
const MAY_BE_CUT: usize = 1000;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const CREDENTIAL_WORDS: [&str; 8] = ["pass", "pwd", "secret", "token", "key", "pin", "auth", "cred"];

/// Masks known Secret values, plain or base64, in text that came from the cluster.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Sorted, and numbered as the finder's patterns are.
    long: Vec<String>,
    finder: Option<AhoCorasick>,
    /// Each short value with the key that must stand before it, or with none if it is masked as any whole word.
    short: BTreeSet<(String, Option<String>)>,
}

impl Redactor {
    /// Learns the values of the Secrets among `objects`.
    pub fn learn<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        let known = self.long.len();
        for secret in objects.into_iter().filter(|object| is_secret(object)) {
            let decoded = secret.at("data").entries().filter_map(|(key, value)| Some((key, decode(value.text())?)));
            let plain = secret.at("stringData").entries().map(|(key, value)| (key, value.text().as_bytes().to_vec()));
            decoded.chain(plain).for_each(|(key, bytes)| self.learn_value(key, &bytes));
        }
        self.long.sort();
        self.long.dedup();
        if self.long.len() > known {
            self.finder = AhoCorasick::new(self.long.iter().map(|value| head(value))).ok();
        }
    }

    fn learn_value(&mut self, key: &str, bytes: &[u8]) {
        let (encoded, text) = (encode(bytes), String::from_utf8_lossy(bytes));
        // Logs are masked line by line.
        let lines = text.lines().map(str::trim).chain((bytes.len() >= FRAGMENT).then_some(encoded.as_str()));
        let parts = lines.flat_map(|line| credentials_in(line).chain([line])).filter(|part| part.len() >= LONG);
        self.long.extend(parts.flat_map(spellings));
        let (value, key) = (text.trim(), key.to_ascii_lowercase());
        if (1..LONG).contains(&value.len()) {
            let is_credential = names_a_credential(&key)
                && !["true", "false", "yes", "off", "none", "null"].contains(&value.to_ascii_lowercase().as_str());
            let is_no_word = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
            let is_distinct = is_credential && value.len() >= 3 || is_no_word && value.len() >= 4;
            self.short.insert((value.to_owned(), (!is_distinct).then_some(key)));
        }
    }

    /// Masks the values of six bytes and more in `text`.
    pub fn redact(&self, text: &mut String) {
        mask(text, |text| self.find_long(text, text.len() >= MAY_BE_CUT));
    }

    /// Masks what a program wrote. Short values are masked too, where they are unlikely to be something else.
    pub fn redact_output(&self, text: &mut String) {
        self.redact_piece(text, false);
    }

    /// As [`Self::redact_output`]. With `is_cut`, the text is known to be only a part of a line.
    pub fn redact_piece(&self, text: &mut String, is_cut: bool) {
        mask(text, |text| self.find_all(text, is_cut));
    }

    fn find_all(&self, text: &str, is_cut: bool) -> Vec<Range<usize>> {
        let mut found = self.find_long(text, is_cut || text.len() >= MAY_BE_CUT);
        for (value, key) in &self.short {
            let places = text.match_indices(value.as_str()).map(|(start, _)| start..start + value.len());
            found.extend(places.filter(|place| {
                let (before, after) = (&text[..place.start], &text[place.end..]);
                let is_word = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
                is_word && key.as_deref().is_none_or(|key| assigns(before, key))
            }));
        }
        found
    }

    fn find_long(&self, text: &str, may_be_cut: bool) -> Vec<Range<usize>> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let (mut found, mut compared) = (Vec::new(), HashMap::new());
        for hit in finder.find_overlapping_iter(text) {
            // No byte is compared with one value twice, which would take quadratic time.
            let end = compared.entry(hit.pattern()).or_insert(0);
            if *end <= hit.start() {
                *end = hit.start() + shared_start(&text[hit.start()..], &self.long[hit.pattern().as_usize()]);
            }
            found.push(hit.start()..hit.end().max(*end));
        }
        for (cut, _) in text.match_indices('…').take(HEAD) {
            found.push(cut - self.fragment_before(&text[..cut])..cut);
        }
        let mut start = 0;
        for line in text.split_inclusive('\n').filter(|_| may_be_cut) {
            let end = start + line.trim_end().trim_end_matches("...").len();
            found.extend([start..start + self.fragment_after(line), end - self.fragment_before(&text[..end])..end]);
            start += line.len();
        }
        found.retain(|place| !place.is_empty());
        found
    }

    /// How much of the end of `text` is the start of a value.
    fn fragment_before(&self, text: &str) -> usize {
        let starts_a_value = |end: &str| {
            let next = self.long.partition_point(|value| value.as_str() < end);
            self.long.get(next).is_some_and(|value| value.starts_with(end))
        };
        let mut lengths = (FRAGMENT..=HEAD.min(text.len())).rev();
        lengths.find(|length| text.get(text.len() - length..).is_some_and(starts_a_value)).unwrap_or(0)
    }

    /// How much of the start of `line` is the rest of a value.
    fn fragment_after(&self, line: &str) -> usize {
        let rest_of = |value: &String| {
            let middle = value.find(head(line)).filter(|_| line.len() >= HEAD);
            let mut ends =
                (FRAGMENT..=HEAD.min(value.len())).rev().filter_map(|length| value.get(value.len() - length..));
            middle.map(|at| shared_start(line, &value[at..])).max(ends.find(|end| line.starts_with(end)).map(str::len))
        };
        self.long.iter().filter_map(rest_of).max().unwrap_or(0)
    }
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(HEAD)]
}

fn shared_start(one: &str, other: &str) -> usize {
    one.floor_char_boundary(one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count())
}

/// Whether `text` ends like `KEY=` or `"key": "`.
fn assigns(text: &str, key: &str) -> bool {
    let quotes = [' ', '"', '\''];
    let Some(text) = text.trim_end_matches(quotes).strip_suffix(['=', ':']) else { return false };
    let text = text.trim_end_matches(quotes);
    let parts = text.len().checked_sub(key.len()).and_then(|start| text.split_at_checked(start));
    parts.is_some_and(|(before, name)| name.eq_ignore_ascii_case(key) && !before.ends_with(char::is_alphanumeric))
}

fn names_a_credential(key: &str) -> bool {
    CREDENTIAL_WORDS.iter().any(|word| key.to_ascii_lowercase().contains(word))
}

/// The password of a URL, and the value of a line like `password=…` in a file. A program may print either by itself.
fn credentials_in(line: &str) -> impl Iterator<Item = &str> {
    let login = line.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let setting = line.split_once(['=', ':']).filter(|(key, _)| names_a_credential(key));
    let setting = setting.map(|(_, value)| value.trim_matches([' ', '"', '\'', ',']));
    login.and_then(|(login, _)| Some(login.split_once(':')?.1)).into_iter().chain(setting)
}

/// A value as it is, in a URL, and in a JSON string as most encoders and as Go's write it.
fn spellings(value: &str) -> BTreeSet<String> {
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let by_go = json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    [value.to_owned(), utf8_percent_encode(value, URL_ESCAPED).to_string(), json.to_owned(), by_go].into()
}

/// Masks what `find` finds. Colour codes inside a value would hide it here, and not on a screen.
fn mask(text: &mut String, find: impl Fn(&str) -> Vec<Range<usize>>) {
    let plain = without_colours(text);
    let mut places = find(&plain);
    if places.is_empty() {
        return;
    }
    // Places that overlap get one mask.
    places.sort_by_key(|place| place.start);
    let (mut masked, mut done) = (String::new(), 0);
    for place in places {
        if place.start >= done {
            masked.extend([&plain[done..place.start], MASK]);
        }
        done = done.max(place.end);
    }
    *text = masked + &plain[done..];
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn masked(values: Value, text: &str) -> String {
        let (mut redactor, mut text) = (Redactor::default(), text.to_owned());
        redactor.learn([&Object(json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}))]);
        redactor.redact_output(&mut text);
        text
    }

    #[test]
    fn values_are_masked_plain_encoded_and_line_by_line() {
        let values = json!({"a": "hunter22", "b": "first-line\nsecond-line", "c": "on"});
        assert_eq!(masked(values, "on hunter22 aHVudGVyMjI= second-line"), "on *** *** ***");
    }

    #[test]
    fn a_value_is_masked_in_colours_and_escaped_and_so_is_a_password_inside_one() {
        let values = json!({"a": "p@ss/w&rd", "b": "postgres://u:inner-one@db", "c": "host=db.example\ndb.password = inner-two"});
        let text = "\x1b[01;31mp@ss\x1b[m/w&rd p%40ss%2Fw%26rd p@ss/w\\u0026rd inner-one inner-two db.example";
        assert_eq!(masked(values, text), "*** *** *** *** *** db.example");
    }

    #[test]
    fn values_that_overlap_leave_nothing_of_each_other() {
        assert_eq!(masked(json!({"a": "abcdefgh", "b": "efghijkl", "c": "bcdefg"}), "<abcdefghijkl>"), "<***>");
    }

    #[test]
    fn a_short_value_is_masked_where_it_cannot_be_an_ordinary_word_or_number() {
        let values = json!({"DB_PASSWORD": "root\n", "a": "x7q2", "LEVEL": "error", "N": "1", "USE_AUTH": "true"});
        for (text, expected) in [
            ("root@db is not chroot, x7q2.", "***@db is not chroot, ***."),
            ("error: 1 of 10 is true", "error: 1 of 10 is true"),
            (r#"N=1 MIN=1 N=10 {"level": "error"}"#, r#"N=*** MIN=1 N=10 {"level": "***"}"#),
        ] {
            assert_eq!(masked(values.clone(), text), expected);
        }
    }

    #[test]
    fn a_short_line_that_only_ends_as_a_value_starts_is_left_alone() {
        assert_eq!(masked(json!({"a": "postgres://u:p@db"}), "waiting for postgres"), "waiting for postgres");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn no_cut_leaves_more_than_three_bytes_of_a_value(
            value in prop_oneof!["[A-Zé]{6,200}", "[A-Z]{9000}"],
            at in any::<prop::sample::Index>(),
        ) {
            let (start, end) = value.split_at(value.floor_char_boundary(at.index(value.len())));
            let filler = "x".repeat(MAY_BE_CUT);
            for text in [format!("ü {start}… (1)"), format!("{filler}{start}"), format!("a\n{end} {filler}")] {
                let masked = masked(json!({"k": value}), &text);
                let left: usize = masked.chars().filter(|c| c.is_uppercase() || *c == 'é').map(char::len_utf8).sum();
                prop_assert!(left < FRAGMENT, "{masked}");
            }
        }
    }
}
