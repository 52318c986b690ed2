//! Text helpers for messages.

/// `1 pod`, `2 pods`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Lists the first few names, and counts the rest.
pub fn listed<T: ToString>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Truncates to `max_len` bytes, and adds an ellipsis if that drops anything.
pub fn cut(text: &str, max_len: usize) -> String {
    let kept = &text[..text.floor_char_boundary(max_len)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// The candidate that `typed` is most likely a typo of.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = (typed.chars().count() / 4).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= allowed)
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Quotes a word for a shell, for the commands in hints.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_matches_and_an_unrelated_word_does_not() {
        let kinds = ["Deployment", "DaemonSet", "Pod"];
        assert_eq!(closest("Deploymnet", kinds), Some("Deployment"));
        assert_eq!(closest("pods", kinds), Some("Pod"));
        assert_eq!(closest("Widget", kinds), None);
    }

    #[test]
    fn long_lists_are_cut_and_counted() {
        assert_eq!(listed(1..=10), "1, 2, 3, 4, 5, 6, 7, 8 and 2 more");
    }

    #[test]
    fn a_name_in_a_hint_cannot_become_a_command() {
        assert_eq!(shell_word("web-1"), "web-1");
        assert_eq!(shell_word("a'; rm x"), r"'a'\''; rm x'");
    }
}
