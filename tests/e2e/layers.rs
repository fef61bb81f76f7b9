//! Each layer of the runtime imports only from those before it.

use std::{fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const LAYERS: [&str; 10] = [
    "base", "config", "system", "model", "policy", "record", "project", "worker", "engine",
    "manage",
];

/// The names directly under the crate's root that the code in `module` reaches. `*` stands for the root itself.
fn roots_used(tokens: TokenStream, module: &[String], found: &mut Vec<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (at, token) in tokens.iter().enumerate() {
        let before = |distance: usize| at.checked_sub(distance).map(|at| tokens[at].to_string());
        let continues_a_path =
            before(1).as_deref() == Some(":") && before(2).as_deref() == Some(":");
        match token {
            TokenTree::Ident(name)
                if !continues_a_path && (name == "crate" || name == "super" || name == "self") =>
            {
                follow(&tokens[at..], module.len(), found);
            }
            // As in `pub(crate)`.
            TokenTree::Group(_) if before(1).as_deref() == Some("pub") => {}
            TokenTree::Group(body) if before(2).as_deref() == Some("mod") => {
                let inner = [module, before(1).as_slice()].concat();
                roots_used(body.stream(), &inner, found);
            }
            TokenTree::Group(group) => roots_used(group.stream(), module, found),
            // As in `#[serde(with = "crate::x")]`.
            TokenTree::Literal(text) if before(1).as_deref() == Some("=") => {
                let text = text.to_string();
                if text.starts_with("\"crate::") || text.starts_with("\"super::") {
                    roots_used(text.trim_matches('"').parse().unwrap(), module, found);
                }
            }
            _ => {}
        }
    }
}

/// Follows a path, from a module that is `depth` below the root, until it passes through the root or turns down.
fn follow(path: &[TokenTree], depth: usize, found: &mut Vec<String>) {
    let (depth, rest) = match path {
        [TokenTree::Ident(name), rest @ ..] if name == "crate" => (0, rest),
        [TokenTree::Ident(name), rest @ ..] if name == "super" => (depth.saturating_sub(1), rest),
        [TokenTree::Ident(name), rest @ ..] if name == "self" => (depth, rest),
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            let tokens: Vec<_> = group.stream().into_iter().collect();
            let branches = tokens.split(|token| token.to_string() == ",");
            return branches.for_each(|branch| follow(branch, depth, found));
        }
        [name, ..] if depth == 0 => return found.push(name.to_string()),
        _ => return,
    };
    match rest {
        [TokenTree::Punct(first), TokenTree::Punct(_), rest @ ..] if first.as_char() == ':' => {
            follow(rest, depth, found);
        }
        _ if depth == 0 => found.push("*".into()),
        _ => {}
    }
}

/// What a file, named from `runtime/src`, uses and must not. A re-export of `lib.rs` could lead anywhere, so it counts.
fn wrong_imports(file: &str, code: &str) -> Vec<String> {
    let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
    let module: Vec<_> = module.split('/').map(str::to_owned).collect();
    let rank = LAYERS.iter().position(|layer| *layer == module[0]);
    let allowed = &LAYERS[..=rank.unwrap_or_else(|| panic!("{file} is in no layer"))];
    let mut found = Vec::new();
    roots_used(code.parse().unwrap(), &module, &mut found);
    found.retain(|name| !allowed.contains(&name.as_str()));
    found.dedup();
    found
}

#[test]
fn no_layer_imports_from_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("runtime/src");
    let mut pending = vec![root.clone()];
    let mut faults = Vec::new();
    while let Some(path) = pending.pop() {
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if path.is_dir() {
            pending.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if file.ends_with(".rs") && file != "lib.rs" {
            let names = wrong_imports(file, &fs::read_to_string(&path).unwrap());
            faults.extend(
                names
                    .iter()
                    .map(|name| format!("{file} uses crate::{name}")),
            );
        }
    }
    assert!(
        faults.is_empty(),
        "the order is {LAYERS:?}, but:\n{}",
        faults.join("\n")
    );
}

#[test]
fn every_spelling_of_a_wrong_import_is_found() {
    for (code, expected) in [
        ("use crate::engine::Runner;", "engine"),
        ("use crate::{base::path, {engine::{a, b}}};", "engine"),
        ("use super::super::engine;", "engine"),
        ("use super::{a, super::{engine as e}};", "engine"),
        ("use self::super::super::engine;", "engine"),
        ("mod tests { use super::super::super::engine; }", "engine"),
        ("fn f(x: crate::engine::X) {}", "engine"),
        ("fn f() { println!(\"{}\", crate::engine::X); }", "engine"),
        ("#[serde(with = \"crate::engine::x\")] struct S;", "engine"),
        ("use crate::tools::Tool;", "tools"),
        ("use crate::*;", "*"),
        ("use crate as root;", "*"),
        ("use super::super::{self as root};", "*"),
    ] {
        assert_eq!(wrong_imports("policy/rule.rs", code), [expected], "{code}");
    }
    assert_eq!(
        wrong_imports("policy/mod.rs", "use super::engine;"),
        ["engine"]
    );
}

#[test]
fn other_paths_are_left_alone() {
    for code in [
        "use crate::{base::path, policy::Access};",
        "use super::{engine, super::config};",
        "mod tests { use super::super::engine; }",
        "pub(crate) fn f(&self) { self.engine; } // crate::engine",
    ] {
        assert_eq!(wrong_imports("policy/rule.rs", code), [""; 0], "{code}");
    }
}
