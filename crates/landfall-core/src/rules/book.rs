//! Finding the rule for a kind.

use std::sync::{Arc, LazyLock, OnceLock};

use super::file::{KindSelector, parse, read};
use super::generic::StatusSchema;
use super::{GENERIC, Rule};
use crate::fault::{Fault, Faults};
use crate::field::Field;
use crate::input::Manifest;
use crate::object::Object;

/// The CRD annotation that holds a rule for its kind.
pub const ANNOTATION: &str = "landfall.dev/rule";

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// A built-in rule is compiled on first use.
struct BuiltIn {
    kinds: KindSelector,
    name: String,
    document: Manifest,
    rule: OnceLock<Option<Arc<Rule>>>,
}

static BUILT_IN: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let documents = FILES.iter().flat_map(|(file, text)| {
        read(file, text.as_bytes()).unwrap_or_default().into_iter().map(move |document| (file, document))
    });
    let describe = |(file, document): (_, Manifest)| {
        let (kinds, name) = (KindSelector::of(&document).ok()?, format!("the built-in rule {file}"));
        Some(BuiltIn { kinds, name, document, rule: OnceLock::new() })
    };
    documents.filter_map(describe).collect()
});

/// The user's rules, which take precedence over all others.
#[derive(Clone, Debug, Default)]
pub struct Rulebook(Vec<(KindSelector, Arc<Rule>)>);

/// The rule in a CRD's annotation, or the fault in it; or else the generic rule with what the CRD says.
#[derive(Clone, Debug)]
pub struct CrdRule(Result<Arc<Rule>, Fault>);

impl Rulebook {
    /// Adds the rules of one file. Among equally specific rules, the later one wins.
    pub fn add(&mut self, file: &str, bytes: &[u8]) -> Result<(), Faults> {
        let (mut rules, mut faults) = (Vec::new(), Vec::new());
        for document in read(file, bytes)? {
            match (KindSelector::of(&document), parse(&document, format!("the rule in {}", document.place()))) {
                (Ok(kinds), Ok(rule)) => rules.push((kinds, Arc::new(rule))),
                (kinds, rule) => {
                    faults.extend(kinds.err().into_iter().chain(rule.err().into_iter().flat_map(Faults::into_vec)))
                }
            }
        }
        Faults::check(faults).map(|()| self.0.extend(rules))
    }

    /// Fails only if the CRD's rule would apply and is invalid.
    pub fn find(&self, (group, kind): (&str, &str), crd_rule: Option<&CrdRule>) -> Result<Option<Arc<Rule>>, Fault> {
        let matching = self.0.iter().filter(|(kinds, _)| kinds.specificity(group, kind) > 0);
        if let Some((_, rule)) = matching.max_by_key(|(kinds, _)| kinds.specificity(group, kind)) {
            return Ok(Some(rule.clone()));
        }
        match crd_rule {
            Some(CrdRule(Ok(rule))) if rule.schema.is_some() => {
                Ok(Self::built_in(group, kind).or_else(|| Some(rule.clone())))
            }
            Some(CrdRule(rule)) => rule.clone().map(Some),
            None => Ok(Self::built_in(group, kind)),
        }
    }

    pub fn built_in(group: &str, kind: &str) -> Option<Arc<Rule>> {
        let all = crate::object::is_custom_group(group).then(|| BUILT_IN.iter())?;
        let best = all
            .filter(|rule| rule.kinds.specificity(group, kind) > 0)
            .max_by_key(|rule| rule.kinds.specificity(group, kind))?;
        best.rule.get_or_init(|| parse(&best.document, best.name.clone()).ok().map(Arc::new)).clone()
    }
}

impl CrdRule {
    pub fn of(crd: &Object) -> Option<Self> {
        let place = format!("the annotation {ANNOTATION} of {}", crd.name());
        let rule = read(&place, crd.annotation(ANNOTATION).filter(|text| !text.trim().is_empty())?.as_bytes())
            .map_err(Faults::from)
            .and_then(|documents| match documents.as_slice() {
                [document] => parse(document, place.clone()),
                _ => Err(Fault::new("it must hold one rule").in_file(&place).into()),
            });
        Some(Self(rule.map(Arc::new).map_err(|faults| faults.into_vec().swap_remove(0))))
    }

    /// From one version's schema and printer columns, if they say anything about its status.
    pub(crate) fn inferred(schema: Field<'_>, columns: Field<'_>) -> Option<Self> {
        let schema = Some(StatusSchema::of(schema, columns)?);
        let rule = Rule { name: GENERIC.to_owned(), uses_generic_fallback: true, schema, ..Rule::default() };
        Some(Self(Ok(Arc::new(rule))))
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.0.as_ref().err()
    }
}

#[cfg(test)]
#[test]
fn every_built_in_rule_loads_as_a_users_would() {
    for (file, text) in FILES {
        Rulebook::default().add(file, text.as_bytes()).unwrap();
    }
    assert!(BUILT_IN.len() >= FILES.len());
}
