//! Helm's hooks, read from their annotations as Helm reads them.

use std::fmt;

use crate::input::Manifest;
use crate::object::Object;

const HOOK: &str = "helm.sh/hook";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Install,
    Upgrade,
    Rollback,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    Pre(Occasion),
    Post(Occasion),
    Test,
}

#[derive(Clone, Copy)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl fmt::Display for HookEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (time, occasion) = match self {
            Self::Pre(occasion) => ("pre", occasion),
            Self::Post(occasion) => ("post", occasion),
            Self::Test => return formatter.write_str("test"),
        };
        write!(formatter, "{time}-{}", format!("{occasion:?}").to_lowercase())
    }
}

impl HookEvent {
    fn parse(word: &str) -> Option<Self> {
        let occasions = [Occasion::Install, Occasion::Upgrade, Occasion::Rollback, Occasion::Delete];
        let mut all = occasions.into_iter().flat_map(|it| [Self::Pre(it), Self::Post(it)]).chain([Self::Test]);
        all.find(|event| event.to_string() == word || *event == Self::Test && word == "test-success")
    }
}

impl DeletePolicy {
    /// No policy ever deletes a CRD.
    pub fn applies_to(self, hook: &Object) -> bool {
        let name = match self {
            Self::BeforeCreation => "before-hook-creation",
            Self::Succeeded => "hook-succeeded",
            Self::Failed => "hook-failed",
        };
        let policies = hook.annotation("helm.sh/hook-delete-policy").unwrap_or("before-hook-creation");
        words(policies).any(|policy| policy == name) && !hook.is_crd()
    }
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|word| word.trim().to_lowercase())
}

pub fn is_hook(object: &Object) -> bool {
    object.annotation(HOOK).is_some()
}

/// Helm skips a hook that names an event which it does not know, such as Helm 2's `crd-install`.
pub fn unknown_event(hook: &Object) -> Option<String> {
    words(hook.annotation(HOOK)?).find(|word| HookEvent::parse(word).is_none())
}

/// The hooks of this event, by weight and then name. Ties keep the input's order, which Helm has sorted by kind.
pub fn hooks_for(hooks: &[Manifest], event: HookEvent) -> Vec<&Manifest> {
    let has_event = |hook: &&Manifest| {
        words(hook.object.annotation(HOOK).unwrap_or_default()).any(|word| HookEvent::parse(&word) == Some(event))
    };
    let weight = |hook: &Object| hook.annotation("helm.sh/hook-weight")?.parse::<i64>().ok();
    let mut chosen: Vec<&Manifest> = hooks.iter().filter(has_event).collect();
    chosen.sort_by_key(|hook| (weight(&hook.object).unwrap_or(0), hook.object.name()));
    chosen
}
