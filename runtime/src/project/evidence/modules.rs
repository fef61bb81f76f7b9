//! How the files of a Rust crate hang together, as far as it bears on their tests.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::rust::RustFile;
use crate::{
    record::Failure,
    system::workspace::{SnapshotId, Snapshots},
};

/// A `mod name;` line.
struct Declaration {
    parent: PathBuf,
    name: String,
    is_for_tests: bool,
}

fn declaration(
    snapshots: &Snapshots,
    tree: &SnapshotId,
    file: &Path,
) -> Result<Option<Declaration>, Failure> {
    let module = match file.parent() {
        Some(folder) if file.ends_with("mod.rs") => folder.to_owned(),
        _ => file.with_extension(""),
    };
    let (Some(folder), Some(name)) = (module.parent(), module.file_name()) else {
        return Ok(None);
    };
    let name = name.to_string_lossy().into_owned();
    let roots = ["mod.rs", "lib.rs", "main.rs"].map(|root| folder.join(root));
    for parent in roots.into_iter().chain([folder.with_extension("rs")]) {
        let text = snapshots.text_at(tree, &parent)?.unwrap_or_default();
        // Each step goes up a folder or ends at a crate's root, so following them ends.
        let is_root = file.ends_with("lib.rs") || file.ends_with("main.rs");
        if let Some(&is_for_tests) = RustFile::parse(&text)
            .modules
            .get(&name)
            .filter(|_| !is_root)
        {
            return Ok(Some(Declaration {
                parent,
                name,
                is_for_tests,
            }));
        }
    }
    Ok(None)
}

/// Whether the file is compiled only for tests.
pub(super) fn is_for_tests(
    snapshots: &Snapshots,
    tree: &SnapshotId,
    file: &Path,
) -> Result<bool, Failure> {
    match declaration(snapshots, tree, file)? {
        Some(declared) => {
            Ok(declared.is_for_tests || is_for_tests(snapshots, tree, &declared.parent)?)
        }
        None => Ok(false),
    }
}

/// Adds a module that the source's tree lacks to `texts`, with the `mod` lines that lead to it in the tests' tree.
pub(super) fn adopt(
    snapshots: &Snapshots,
    (source, tests): (&SnapshotId, &SnapshotId),
    file: &Path,
    text: String,
    texts: &mut BTreeMap<PathBuf, String>,
) -> Result<(), Failure> {
    let Some(Declaration { parent, name, .. }) = declaration(snapshots, tests, file)? else {
        return Ok(());
    };
    texts.entry(file.to_owned()).or_default().push_str(&text);
    let line = format!("\n#[cfg(test)]\nmod {name};\n");
    let known = texts.get(&parent).cloned();
    match known.map_or_else(|| snapshots.text_at(source, &parent), |text| Ok(Some(text)))? {
        Some(text) if RustFile::parse(&text).modules.contains_key(&name) => Ok(()),
        Some(text) => {
            texts.insert(parent, text + &line);
            Ok(())
        }
        None => adopt(snapshots, (source, tests), &parent, line, texts),
    }
}
