//! Finds the `protect` patterns that match nothing, but would with one name spelt as it is in the workspace.

use std::{
    collections::{BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use super::{ignores::is_by_product, protection::at_any_depth};
use crate::base::{globs::Globs, path::entries};

/// The most paths that are looked at, nearest the root first.
const MAX_PATHS: usize = 20_000;
/// A shorter name is one slip away from too many others.
const SHORTEST: usize = 4;

/// Each such pattern, with the pattern that was likely meant.
pub fn near_misses(root: &Path, patterns: &[String]) -> Vec<(String, String)> {
    let compile = |pattern: &str| Globs::new(&[at_any_depth(pattern)]).unwrap_or_default();
    let is_plainly_there = |pattern: &&String| root.join(pattern.trim_end_matches("/**")).exists();
    let doubtful: Vec<_> = patterns
        .iter()
        .filter(|pattern| !is_plainly_there(pattern))
        .collect();
    if doubtful.is_empty() {
        return Vec::new();
    }
    let paths = paths(root);
    let parts = paths
        .iter()
        .flat_map(|path| [path.file_name(), path.extension()]);
    let names: BTreeSet<_> = parts.filter_map(|name| name?.to_str()).collect();
    let written: Vec<_> = patterns.iter().map(|pattern| compile(pattern)).collect();
    let adds_something = |meant: &String| {
        let meant = compile(meant);
        let mut matched = paths.iter().filter(|path| meant.is_match(path));
        matched.any(|path| !written.iter().any(|globs| globs.is_match(path)))
    };
    let correct = |pattern: &String| {
        let globs = compile(pattern);
        if paths.iter().any(|path| globs.is_match(path)) {
            return None;
        }
        let meant = respellings(pattern, &names)
            .into_iter()
            .find(adds_something)?;
        Some((pattern.clone(), meant))
    };
    doubtful.into_iter().filter_map(correct).collect()
}

/// The pattern with one of its names or extensions replaced by a real one that is one slip away.
fn respellings(pattern: &str, names: &BTreeSet<&str>) -> Vec<String> {
    let parts: Vec<_> = pattern.split('/').collect();
    let mut found = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let written = part.strip_prefix("*.").unwrap_or(part);
        let is_near = |name: &&&str| {
            name.eq_ignore_ascii_case(written)
                || written.len() >= SHORTEST
                    && name.len().abs_diff(written.len()) <= 1
                    && strsim::osa_distance(&name.to_lowercase(), &written.to_lowercase()) == 1
        };
        for name in names.iter().filter(is_near) {
            let respelt = part.replace(written, name);
            found.push(
                [&parts[..index], &[respelt.as_str()], &parts[index + 1..]]
                    .concat()
                    .join("/"),
            );
        }
    }
    found
}

fn paths(root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut folders = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = folders.pop_front().filter(|_| paths.len() < MAX_PATHS) {
        for entry in entries(&root.join(&folder)) {
            let path = folder.join(entry.file_name());
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_dir && !path.ends_with(".git") && !is_by_product(root, &path) {
                folders.push_back(path.clone());
            }
            paths.push(path);
        }
    }
    paths
}
