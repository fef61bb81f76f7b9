//! Slips in deny and ask rules whose meaning is plain. An allow rule is never mended, since that would widen it.

use crate::base::shell::{brace_alternatives, is_among};

/// How people write the folders that a path can start at, and how a rule does.
const FOLDERS: [(&str, &str); 4] = [
    ("$HOME/", "~/"),
    ("${HOME}/", "~/"),
    ("$CLAUDE_PROJECT_DIR/", "./"),
    ("${CLAUDE_PROJECT_DIR}/", "./"),
];

/// The file tools' input fields, for which `name:*` is no slip.
const FIELDS: &str = "content limit new_string offset old_string pages replace_all";

/// The rules that the text of a deny or ask rule stands for. Usually that is itself.
pub fn restriction_as_meant(text: &str) -> Vec<String> {
    let several = skillrun_grammar::split_tools(text);
    if several.len() > 1 && several.iter().all(|rule| parts(rule).is_some()) {
        return several.iter().flat_map(|rule| mended(rule)).collect();
    }
    mended(text)
}

/// The tool, and what is in the brackets.
fn parts(rule: &str) -> Option<(&str, &str)> {
    rule.trim().strip_suffix(')')?.split_once('(')
}

fn mended(rule: &str) -> Vec<String> {
    let (tool, patterns) = match parts(rule) {
        Some((tool @ "Bash", inside)) => (tool, vec![command(inside)]),
        Some((tool, inside)) if is_among("Read Edit Write", tool) => (tool, paths(inside)),
        _ => return vec![rule.into()],
    };
    patterns
        .iter()
        .map(|pattern| format!("{tool}({pattern})"))
        .collect()
}

fn command(written: &str) -> String {
    // `command:*` is about the shell's `command`.
    let named = written
        .strip_prefix("command:")
        .filter(|rest| !matches!(*rest, "" | "*"));
    let pattern = named.unwrap_or(written);
    if pattern.contains(['"', '\'']) {
        return pattern.into();
    }
    Vec::from_iter(pattern.split(' ').filter(|word| !word.is_empty())).join(" ")
}

fn paths(written: &str) -> Vec<String> {
    let path = written.trim();
    let stem = path
        .strip_suffix(":*")
        .filter(|name| !is_among(FIELDS, name));
    let path = stem.unwrap_or(path);
    let unquoted = |quote| path.strip_prefix(quote)?.strip_suffix(quote);
    let path = unquoted('"').or(unquoted('\'')).unwrap_or(path);
    let anchored =
        |(variable, anchor): &(&str, &str)| Some([anchor, path.strip_prefix(variable)?].concat());
    let path = FOLDERS.iter().find_map(anchored).unwrap_or(path.into());
    // The matcher reads braces only within one name.
    let spans_folders = path
        .split('/')
        .any(|name| name.rfind('{') > name.rfind('}'));
    let alternatives = spans_folders.then(|| brace_alternatives(&path)).flatten();
    alternatives.unwrap_or(vec![path])
}
