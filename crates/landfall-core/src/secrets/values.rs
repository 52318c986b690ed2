//! Finds and masks Secret values in text, including truncated and short ones.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{MASK, decode, encode, is_secret};
use crate::logs::without_colours;
use crate::object::Object;

/// Values of at least this many bytes are masked everywhere. Shorter ones also occur by chance.
const MIN_LONG_LEN: usize = 6;
/// Only this prefix of a value goes into the automaton, so that large values use little memory.
const PREFIX_LEN: usize = 64;
/// The shortest part of a value that is masked where text was truncated.
const MIN_FRAGMENT_LEN: usize = 4;
/// The kubelet truncates events and termination messages without a marker, but never to fewer bytes than this.
const MIN_TRUNCATED_LEN: usize = 1000;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const CREDENTIAL_WORDS: [&str; 8] = ["pass", "pwd", "secret", "token", "key", "pin", "auth", "cred"];

/// Masks known Secret values, plain or base64, in text that came from the cluster.
#[derive(Clone, Default)]
pub struct SecretValues {
    /// Sorted. The indices are the pattern IDs of `finder`.
    long: Vec<String>,
    finder: Option<AhoCorasick>,
    /// Each short value, and the key that must precede it. Without a key, it is masked wherever it is a whole word.
    short: BTreeSet<(String, Option<String>)>,
}

impl SecretValues {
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
            self.finder = AhoCorasick::new(self.long.iter().map(|value| prefix(value))).ok();
        }
    }

    fn learn_value(&mut self, key: &str, bytes: &[u8]) {
        let (encoded, text) = (encode(bytes), String::from_utf8_lossy(bytes));
        // Logs are masked line by line.
        let lines = text.lines().map(str::trim).chain((bytes.len() >= MIN_FRAGMENT_LEN).then_some(encoded.as_str()));
        let parts = lines.flat_map(|line| credentials_in(line).chain([line])).filter(|part| part.len() >= MIN_LONG_LEN);
        self.long.extend(parts.flat_map(encodings));
        let (value, key) = (text.trim(), key.to_ascii_lowercase());
        if (1..MIN_LONG_LEN).contains(&value.len()) {
            let is_credential = is_credential_key(&key)
                && !["true", "false", "yes", "off", "none", "null"].contains(&value.to_ascii_lowercase().as_str());
            let is_mixed = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
            let is_distinct = is_credential && value.len() >= 3 || is_mixed && value.len() >= 4;
            self.short.insert((value.to_owned(), (!is_distinct).then_some(key)));
        }
    }

    /// Masks only values of at least six bytes.
    pub fn mask(&self, text: &mut String) {
        replace_ranges(text, |text| self.find_long(text, text.len() >= MIN_TRUNCATED_LEN));
    }

    /// Masks program output. Short values are masked too, where they are unlikely to be something else.
    pub fn mask_output(&self, text: &mut String) {
        self.mask_piece(text, false);
    }

    /// Like [`Self::mask_output`]. `is_truncated` means that the text is only part of a line.
    pub fn mask_piece(&self, text: &mut String, is_truncated: bool) {
        replace_ranges(text, |text| self.find_all(text, is_truncated));
    }

    fn find_all(&self, text: &str, is_truncated: bool) -> Vec<Range<usize>> {
        let mut found = self.find_long(text, is_truncated || text.len() >= MIN_TRUNCATED_LEN);
        for (value, key) in &self.short {
            let ranges = text.match_indices(value.as_str()).map(|(start, _)| start..start + value.len());
            found.extend(ranges.filter(|range| {
                let (before, after) = (&text[..range.start], &text[range.end..]);
                let is_word = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
                is_word && key.as_deref().is_none_or(|key| ends_with_assignment(before, key))
            }));
        }
        found
    }

    fn find_long(&self, text: &str, may_be_truncated: bool) -> Vec<Range<usize>> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let (mut found, mut compared) = (Vec::new(), HashMap::new());
        for hit in finder.find_overlapping_iter(text) {
            // Never compare a byte with the same value twice, which would take quadratic time.
            let end = compared.entry(hit.pattern()).or_insert(0);
            if *end <= hit.start() {
                *end = hit.start() + common_prefix_len(&text[hit.start()..], &self.long[hit.pattern().as_usize()]);
            }
            found.push(hit.start()..hit.end().max(*end));
        }
        for (cut, _) in text.match_indices('…').take(PREFIX_LEN) {
            found.push(cut - self.fragment_before(&text[..cut])..cut);
        }
        let mut start = 0;
        for line in text.split_inclusive('\n').filter(|_| may_be_truncated) {
            let end = start + line.trim_end().trim_end_matches("...").len();
            found.extend([start..start + self.fragment_after(line), end - self.fragment_before(&text[..end])..end]);
            start += line.len();
        }
        found.retain(|range| !range.is_empty());
        found
    }

    /// The length of the longest suffix of `text` that is a prefix of a value.
    fn fragment_before(&self, text: &str) -> usize {
        let starts_a_value = |end: &str| {
            let next = self.long.partition_point(|value| value.as_str() < end);
            self.long.get(next).is_some_and(|value| value.starts_with(end))
        };
        let mut lengths = (MIN_FRAGMENT_LEN..=PREFIX_LEN.min(text.len())).rev();
        lengths.find(|length| text.get(text.len() - length..).is_some_and(starts_a_value)).unwrap_or(0)
    }

    /// The length of the longest prefix of `line` that continues a truncated value.
    fn fragment_after(&self, line: &str) -> usize {
        let rest_of = |value: &String| {
            let middle = value.find(prefix(line)).filter(|_| line.len() >= PREFIX_LEN);
            let mut ends = (MIN_FRAGMENT_LEN..=PREFIX_LEN.min(value.len()))
                .rev()
                .filter_map(|length| value.get(value.len() - length..));
            middle
                .map(|at| common_prefix_len(line, &value[at..]))
                .max(ends.find(|end| line.starts_with(end)).map(str::len))
        };
        self.long.iter().filter_map(rest_of).max().unwrap_or(0)
    }
}

fn prefix(text: &str) -> &str {
    &text[..text.floor_char_boundary(PREFIX_LEN)]
}

fn common_prefix_len(one: &str, other: &str) -> usize {
    one.floor_char_boundary(one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count())
}

/// Whether `text` ends like `KEY=` or `"key": "`.
fn ends_with_assignment(text: &str, key: &str) -> bool {
    let quotes = [' ', '"', '\''];
    let Some(text) = text.trim_end_matches(quotes).strip_suffix(['=', ':']) else { return false };
    let text = text.trim_end_matches(quotes);
    let parts = text.len().checked_sub(key.len()).and_then(|start| text.split_at_checked(start));
    parts.is_some_and(|(before, name)| name.eq_ignore_ascii_case(key) && !before.ends_with(char::is_alphanumeric))
}

fn is_credential_key(key: &str) -> bool {
    CREDENTIAL_WORDS.iter().any(|word| key.to_ascii_lowercase().contains(word))
}

/// A URL's password, and the value in a line like `password=…`. A program may print either on its own.
fn credentials_in(line: &str) -> impl Iterator<Item = &str> {
    let login = line.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let setting = line.split_once(['=', ':']).filter(|(key, _)| is_credential_key(key));
    let setting = setting.map(|(_, value)| value.trim_matches([' ', '"', '\'', ',']));
    login.and_then(|(login, _)| Some(login.split_once(':')?.1)).into_iter().chain(setting)
}

/// The value raw, URL-encoded, and JSON-escaped, both in the usual way and in Go's.
fn encodings(value: &str) -> BTreeSet<String> {
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let by_go = json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    [value.to_owned(), utf8_percent_encode(value, URL_ESCAPED).to_string(), json.to_owned(), by_go].into()
}

/// Strips colour codes first: they would hide a value from the search, but not on screen.
fn replace_ranges(text: &mut String, find: impl Fn(&str) -> Vec<Range<usize>>) {
    let plain = without_colours(text);
    let mut ranges = find(&plain);
    if ranges.is_empty() {
        return;
    }
    // Overlapping ranges get one mask.
    ranges.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for range in ranges {
        if range.start >= done {
            masked.extend([&plain[done..range.start], MASK]);
        }
        done = done.max(range.end);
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
        let (mut secret_values, mut text) = (SecretValues::default(), text.to_owned());
        secret_values.learn([&Object::new(json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}))]);
        secret_values.mask_output(&mut text);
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
            let filler = "x".repeat(MIN_TRUNCATED_LEN);
            for text in [format!("ü {start}… (1)"), format!("{filler}{start}"), format!("a\n{end} {filler}")] {
                let masked = masked(json!({"k": value}), &text);
                let left: usize = masked.chars().filter(|c| c.is_uppercase() || *c == 'é').map(char::len_utf8).sum();
                prop_assert!(left < MIN_FRAGMENT_LEN, "{masked}");
            }
        }
    }
}
