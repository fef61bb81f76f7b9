//! Hashes of the tests and settings that sit inside other files, where `protect` can't reach them alone.

use std::{fs, path::Path};

use super::{
    manifest::{Manifest, SCRIPTS, Tool},
    rust::RustFile,
};

/// Of the tests inside the Rust files below `root`.
pub fn tests(root: &Path) -> String {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false)
        .hidden(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| {
            !["target", "node_modules"]
                .iter()
                .any(|it| entry.file_name() == *it)
        });
    let files = walk.build().flatten().map(ignore::DirEntry::into_path);
    let mut hasher = blake3::Hasher::new();
    for path in files.filter(|it| it.extension().is_some_and(|end| end == "rs") && it.is_file()) {
        let text = fs::read_to_string(&path).unwrap_or_default();
        let name = path.strip_prefix(root).unwrap_or(&path).display();
        for test in RustFile::parse(&text).test_tokens() {
            hasher.update(format!("{name}\0{test}\0").as_bytes());
        }
    }
    hasher.finalize().to_string()
}

/// Of the test and lint settings in the manifests at `root`.
pub fn settings(root: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    for (name, manifest) in Manifest::ALL {
        let text = crate::base::shell::tasks::read(&root.join(name)).unwrap_or_default();
        let settings = [Tool::Tests, Tool::Lint].map(|tool| manifest.settings(&text, tool));
        for (place, value) in settings
            .iter()
            .flatten()
            .filter(|(place, _)| *place != SCRIPTS)
        {
            hasher.update(format!("{name}{place}\0{value}\0").as_bytes());
        }
    }
    hasher.finalize().to_string()
}
