//! A `node_modules` folder. It keeps no hashes, so an install is known by when and how it wrote.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Environment, Touched};
use crate::{base::file::change_time, project::evidence::ignored::children, record::Activity};

/// npm, pnpm and yarn each write one of these when an install ends.
const RECEIPTS: [&str; 5] = [
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    ".pnpm/lock.yaml",
];

pub(super) struct Modules<'a> {
    pub root: &'a Path,
    pub folder: &'a Path,
}

impl Modules<'_> {
    /// The folders of the packages in one `node_modules`.
    fn package_folders(&self, folder: &Path) -> Vec<PathBuf> {
        let expand = |path: PathBuf| match first_character(&path) {
            Some('@') => children(self.root, &path),
            Some('.') => Vec::new(),
            _ => vec![path],
        };
        children(self.root, folder)
            .into_iter()
            .flat_map(expand)
            .collect()
    }

    /// A package's dependencies, with those of the versions nested in it.
    fn needs(&self, package: &Path) -> Vec<String> {
        let mut needs = dependencies(&self.root.join(package).join("package.json"), false);
        if !self.root.join(package).is_symlink() {
            let nested = self.package_folders(&package.join("node_modules"));
            needs.extend(nested.iter().flat_map(|package| self.needs(package)));
        }
        needs
    }

    /// The receipts here, and in the `node_modules` of the workspace above.
    fn receipts(&self) -> impl Iterator<Item = std::fs::Metadata> {
        let above = self.folder.ancestors().skip(1);
        let folders = above.map(|folder| self.root.join(folder).join("node_modules"));
        folders
            .flat_map(|folder| RECEIPTS.map(|name| folder.join(name).metadata().ok()))
            .flatten()
    }
}

impl Environment for Modules<'_> {
    fn packages(&self) -> BTreeMap<String, Vec<String>> {
        let named = |package: PathBuf| {
            let name = package
                .strip_prefix(self.folder)
                .ok()?
                .display()
                .to_string();
            self.root
                .join(&package)
                .is_dir()
                .then(|| (name, self.needs(&package)))
        };
        self.package_folders(self.folder)
            .into_iter()
            .filter_map(named)
            .collect()
    }

    fn required(&self, manifests: &[PathBuf]) -> BTreeSet<String> {
        let manifests = manifests
            .iter()
            .filter(|path| path.ends_with("package.json"));
        let mut required: BTreeSet<_> = manifests.flat_map(|it| dependencies(it, true)).collect();
        // pnpm links some indirect dependencies here, and keeps what needs them in its own folder.
        for stored in children(self.root, &self.folder.join(".pnpm")) {
            let packages = self.package_folders(&stored.join("node_modules"));
            let own = packages
                .iter()
                .filter(|it| !self.root.join(it).is_symlink());
            required.extend(own.flat_map(|package| self.needs(package)));
        }
        required
    }

    /// An install writes a whole package, manifest included, and then its receipt.
    fn is_installed(&self, file: &Touched, activity: &Activity) -> bool {
        let parts: Vec<_> = file.path.iter().collect();
        let start = parts
            .iter()
            .rposition(|part| *part == "node_modules")
            .map_or(0, |at| at + 1);
        let first = first_character(parts[start].as_ref());
        if parts[start] == ".bin" && file.metadata.is_file() {
            // npm puts links there, and pnpm scripts of one form.
            let script = std::fs::read_to_string(self.root.join(&file.path));
            return script.is_ok_and(|script| script.contains("basedir="));
        }
        if first == Some('.') {
            return true;
        }
        let end = (start + 1 + usize::from(first == Some('@'))).min(parts.len());
        let manifest = self
            .root
            .join(PathBuf::from_iter(&parts[..end]))
            .join("package.json");
        let manifest = manifest.metadata().ok();
        let with_its_package = file.metadata.is_symlink()
            || manifest.is_some_and(|manifest| activity.wrote_together(&manifest, &file.metadata));
        let mut receipts = self.receipts().peekable();
        let is_buns = receipts.peek().is_none() && self.root.join("bun.lock").exists();
        with_its_package
            && (is_buns || receipts.any(|it| change_time(&it) >= change_time(&file.metadata)))
    }
}

fn first_character(path: &Path) -> Option<char> {
    path.file_name()?.to_string_lossy().chars().next()
}

/// What a package.json asks for. One of the project's own also brings in its development tools, and itself.
fn dependencies(manifest: &Path, is_own: bool) -> Vec<String> {
    let text = std::fs::read_to_string(manifest).unwrap_or_default();
    let manifest: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let kinds = ["dependencies", "optionalDependencies", "peerDependencies"].into_iter();
    let kinds = kinds.chain(is_own.then_some("devDependencies"));
    let tables = kinds.filter_map(|kind| manifest[kind].as_object());
    let own_name = manifest["name"]
        .as_str()
        .filter(|_| is_own)
        .map(String::from);
    tables
        .flat_map(|table| table.keys().cloned())
        .chain(own_name)
        .collect()
}
