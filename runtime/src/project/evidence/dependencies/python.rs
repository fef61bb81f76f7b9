//! A Python virtual environment. Each package's RECORD has the hashes of the files that were installed.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::{Environment, Touched};
use crate::{base::path::normalize, project::evidence::ignored::children, record::Activity};

/// A new environment comes with these.
const SEEDS: [&str; 3] = ["pip", "setuptools", "wheel"];

pub(super) struct Venv<'a> {
    root: &'a Path,
    folder: &'a Path,
    /// Each package's `.dist-info` folder.
    infos: Vec<PathBuf>,
    /// The hash of each recorded file. Some are recorded without one.
    hashes: OnceCell<HashMap<PathBuf, String>>,
}

impl<'a> Venv<'a> {
    pub fn new(root: &'a Path, folder: &'a Path) -> Self {
        let versions = children(root, &folder.join("lib")).into_iter();
        let entries = versions.flat_map(|version| children(root, &version.join("site-packages")));
        let infos = entries.filter(|path| path.extension().is_some_and(|end| end == "dist-info"));
        Self {
            root,
            folder,
            infos: infos.collect(),
            hashes: OnceCell::new(),
        }
    }

    fn read(&self, info: &Path, name: &str) -> String {
        fs::read_to_string(self.root.join(info).join(name)).unwrap_or_default()
    }

    fn recorded(&self, info: &Path) -> Vec<(PathBuf, String)> {
        // What was installed from a folder elsewhere on this machine can't be installed again.
        let origin: serde_json::Value =
            serde_json::from_str(&self.read(info, "direct_url.json")).unwrap_or_default();
        let source = origin["url"]
            .as_str()
            .and_then(|it| url::Url::parse(it).ok()?.to_file_path().ok());
        if source.is_some_and(|source| !source.starts_with(self.root)) {
            return Vec::new();
        }
        let entry = |line: &str| {
            let (path, hash) = line.rsplit_once(',')?.0.rsplit_once(',')?;
            let path = normalize(&info.parent()?.join(path.trim_matches('"')));
            Some((path, hash.trim_start_matches("sha256=").to_owned()))
        };
        self.read(info, "RECORD")
            .lines()
            .filter_map(entry)
            .collect()
    }
}

impl Environment for Venv<'_> {
    fn packages(&self) -> BTreeMap<String, Vec<String>> {
        let package = |info: &PathBuf| {
            let metadata = self.read(info, "METADATA");
            let field = |name: &str| {
                let values = metadata.lines().filter_map(|line| line.strip_prefix(name));
                values
                    .filter_map(|value| names(value).next())
                    .collect::<Vec<_>>()
            };
            Some((field("Name:").into_iter().next()?, field("Requires-Dist:")))
        };
        self.infos.iter().filter_map(package).collect()
    }

    /// Manifests come in many forms, setup.py among them, so any word outside a comment counts.
    fn required(&self, manifests: &[PathBuf]) -> BTreeSet<String> {
        let mut required = BTreeSet::from(SEEDS.map(String::from));
        for manifest in manifests
            .iter()
            .filter(|path| !path.ends_with("package.json"))
        {
            let text = fs::read_to_string(manifest).unwrap_or_default();
            let code = text.lines().filter_map(|line| line.split('#').next());
            required.extend(code.flat_map(names));
        }
        required
    }

    fn is_installed(&self, file: &Touched, activity: &Activity) -> bool {
        let records = || {
            self.infos
                .iter()
                .flat_map(|info| self.recorded(info))
                .collect()
        };
        let path = self.root.join(&file.path);
        match self.hashes.get_or_init(records).get(&file.path) {
            Some(hash) if hash.is_empty() => true,
            Some(hash) => fs::read(path).is_ok_and(|content| {
                URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &content))
                    == *hash
            }),
            None => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_library = file.path.iter().any(|part| part == "site-packages");
                let settings = self.root.join(self.folder).join("pyvenv.cfg").metadata();
                let came_with_it =
                    settings.is_ok_and(|it| activity.wrote_together(&it, &file.metadata));
                name == ".lock" || came_with_it && (!is_library || name.starts_with("_virtualenv."))
            }
        }
    }
}

/// The words of a text that could be packages' names, in the form in which they are compared.
fn names(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
        .filter(|word| !word.is_empty())
        .map(|word| word.to_lowercase().replace(['_', '.'], "-"))
}
