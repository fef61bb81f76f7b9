//! From a name to a skill's file.

use std::path::{Path, PathBuf};

use skillrun_grammar::{Fields, Frontmatter, Source};

use super::{
    Catalog, CatalogError, Nearest, Origin, SkillFile,
    places::{Entry, Place, Text, is_skill_file, key_of, read_source, skill_file},
};
use crate::{
    base::path::has_extension,
    config::settings::SkillOverride,
    project::plugin::{Listing, MANIFEST, Plugin},
};

impl Catalog {
    /// Takes `name`, `/name`, `plugin:name` or a path.
    pub fn find(&self, written: &str) -> Result<SkillFile, CatalogError> {
        if let Some(found) = self.probe(written)? {
            return Ok(found);
        }
        self.find_named(written)
    }

    /// For the Skill tool: no paths, and no skill that is kept for people.
    pub fn find_for_model(&self, written: &str) -> Result<SkillFile, CatalogError> {
        let skill = self.find_named(written)?;
        let for_people =
            self.override_of(&skill.name, skill.scope) == SkillOverride::UserInvocableOnly;
        if for_people || Frontmatter::read(&skill.source)?.disable_model_invocation {
            return Err(CatalogError::NotForModels(skill.name));
        }
        Ok(skill)
    }

    /// The file of a source that this catalog handed out.
    pub fn file_of(&self, source: &Source) -> Option<SkillFile> {
        self.opened.lock().get(source.name()).cloned()
    }

    /// Every skill and command of one plugin.
    pub fn files_of(&self, plugin: &Plugin) -> Vec<Result<SkillFile, CatalogError>> {
        Place::of_plugin(plugin)
            .flat_map(|place| place.entries())
            .map(|entry| self.open(&entry))
            .collect()
    }

    /// Finds a skill by a path or by the name of its folder, without listing any folder.
    pub(super) fn probe(&self, written: &str) -> Result<Option<SkillFile>, CatalogError> {
        if let Some(entry) = self.probe_name(written.strip_prefix('/').unwrap_or(written))? {
            return self.open_enabled(&entry).map(Some);
        }
        let Some(file) = self.at_path(written) else {
            return Ok(None);
        };
        let plugin = self.plugin_around(&file)?;
        let entry = Entry {
            key: key_of(&file),
            origin: Origin::File,
            plugin: plugin.as_ref(),
            text: Text::File(file),
        };
        self.open(&entry).map(Some)
    }

    /// Also finds a skill by the `name` in its frontmatter, and a command without its folder.
    pub(super) fn find_named(&self, written: &str) -> Result<SkillFile, CatalogError> {
        let name = written.strip_prefix('/').unwrap_or(written);
        if let Some(entry) = self.probe_name(name)? {
            return self.open_enabled(&entry);
        }
        let mut listed = self.listed(&self.entries());
        listed.retain(|(_, skill)| skill.shadowed_by.is_none());
        let matching = listed
            .iter()
            .filter(|(_, skill)| skill.name == name || skill.aliases().any(|alias| alias == name));
        match only(name, matching.collect(), |(_, skill)| skill.name.clone())? {
            Some((entry, _)) => self.open_enabled(entry),
            None => {
                let known = listed
                    .iter()
                    .flat_map(|(entry, skill)| [&skill.name, &entry.key]);
                Err(CatalogError::UnknownSkill {
                    name: name.to_owned(),
                    hint: Nearest::among(name, known),
                })
            }
        }
    }

    pub(super) fn probe_name(&self, name: &str) -> Result<Option<Entry<'_>>, CatalogError> {
        let shipped = name.strip_prefix(super::SHIPPED_PREFIX);
        if let Some(entry) =
            shipped.and_then(|key| self.shipped_entries().find(|entry| entry.key == key))
        {
            return Ok(Some(entry));
        }
        let in_plugin = |plugin, name| Place::of_plugin(plugin).find_map(|place| place.probe(name));
        let local = || self.local_places().iter().find_map(|it| it.probe(name));
        let qualified = name.split_once(':');
        let found = (self.own_plugin().and_then(|plugin| in_plugin(plugin, name)))
            .or_else(|| qualified.and_then(|(plugin, name)| in_plugin(self.plugin(plugin)?, name)))
            .or_else(local)
            .or_else(|| {
                qualified.and_then(|(folder, name)| self.nested_place(folder)?.probe(name))
            });
        if found.is_some() {
            return Ok(found);
        }
        let in_plugins = self
            .plugins
            .iter()
            .filter_map(|plugin| in_plugin(plugin, name))
            .collect();
        let found = only(name, in_plugins, |entry| entry.qualified(name))?;
        Ok(found.or_else(|| self.shipped_entries().find(|entry| entry.key == name)))
    }

    fn at_path(&self, written: &str) -> Option<PathBuf> {
        let path: PathBuf = self.host.workspace.join(written).components().collect();
        let is_markdown = written.contains('/') || has_extension(&path, "md");
        let file = if is_markdown && path.is_file() {
            path
        } else {
            skill_file(&path).filter(|_| !written.is_empty())?
        };
        Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
    }

    /// A plugin's skill needs its plugin also when its author names it by its path.
    fn plugin_around(&self, file: &Path) -> Result<Option<Plugin>, CatalogError> {
        if let Some(plugin) = self
            .plugins
            .iter()
            .find(|plugin| file.starts_with(&plugin.root))
        {
            return Ok(Some(plugin.clone()));
        }
        let Some(root) = file
            .ancestors()
            .skip(1)
            .find(|dir| dir.join(MANIFEST).is_file())
        else {
            return Ok(None);
        };
        let plugin = Plugin::load(&self.host, root, Listing::default())?;
        let is_its_own = plugin
            .skills
            .iter()
            .chain(&plugin.commands)
            .any(|place| file.starts_with(place));
        Ok(is_its_own.then_some(plugin))
    }

    /// Strongest first.
    pub(super) fn entries(&self) -> Vec<Entry<'_>> {
        let places = self
            .local_places()
            .into_iter()
            .chain(self.plugins.iter().flat_map(Place::of_plugin));
        places
            .flat_map(|place| place.entries())
            .chain(self.shipped_entries())
            .collect()
    }

    /// With those of the workspace's sub-folders.
    pub(super) fn all_entries(&self) -> Vec<Entry<'_>> {
        let mut entries = self.entries();
        entries.extend(self.nested_places().iter().flat_map(Place::entries));
        entries
    }

    pub(super) fn override_of(&self, name: &str, origin: Origin) -> SkillOverride {
        let applies = !matches!(origin, Origin::Plugin | Origin::File);
        self.overrides
            .get(name)
            .copied()
            .filter(|_| applies)
            .unwrap_or(SkillOverride::On)
    }

    pub(super) fn open_enabled(&self, entry: &Entry<'_>) -> Result<SkillFile, CatalogError> {
        match self.override_of(&entry.key, entry.origin) {
            SkillOverride::Off => Err(CatalogError::Off(entry.key.clone())),
            _ => self.open(entry),
        }
    }

    pub(super) fn open(&self, entry: &Entry<'_>) -> Result<SkillFile, CatalogError> {
        if self.bars_own_skills && entry.origin.is_own() {
            return Err(CatalogError::NotFromPlugin(entry.key.clone()));
        }
        let skill = self.overlaid(self.open_alone(entry)?, &[])?;
        self.opened
            .lock()
            .insert(skill.source.name().to_owned(), skill.clone());
        Ok(skill)
    }

    /// The file itself, even if it is an overlay.
    pub(super) fn open_alone(&self, entry: &Entry<'_>) -> Result<SkillFile, CatalogError> {
        entry.plugin.map_or(Ok(()), Plugin::verify)?;
        let source = self.read(entry)?;
        Ok(SkillFile {
            name: entry.name(|| label_of(&source)),
            path: entry.path().map(Path::to_owned),
            dir: entry
                .path()
                .and_then(Path::parent)
                .map(fs_err::canonicalize)
                .transpose()?,
            plugin: entry.plugin.cloned(),
            scope: entry.origin,
            shell_disabled: self.shell_disabled
                && !matches!(entry.origin, Origin::Managed | Origin::Shipped),
            source,
        })
    }

    pub(super) fn read(&self, entry: &Entry<'_>) -> Result<Source, CatalogError> {
        Ok(match &entry.text {
            Text::File(path) => read_source(path, &self.host.workspace)?,
            Text::Shipped(text) => Source::new(format!("<shipped>/{}/SKILL.md", entry.key), text),
        })
    }
}

impl Entry<'_> {
    pub fn path(&self) -> Option<&Path> {
        match &self.text {
            Text::File(path) => Some(path),
            Text::Shipped(_) => None,
        }
    }

    /// Only in a plugin does the frontmatter's `name` count, and only if it is one word.
    pub fn name(&self, label: impl FnOnce() -> Option<String>) -> String {
        let takes_label = self.plugin.is_some() && self.path().is_some_and(is_skill_file);
        let label = takes_label
            .then(label)
            .flatten()
            .filter(|label| crate::project::plugin::check_name(label).is_ok());
        self.qualified(label.as_ref().unwrap_or(&self.key))
    }

    fn qualified(&self, name: &str) -> String {
        match self.plugin {
            Some(plugin) => format!("{}:{name}", plugin.name),
            None => name.to_owned(),
        }
    }
}

/// The `name` in a skill's frontmatter.
pub(super) fn label_of(source: &Source) -> Option<String> {
    Fields::read(source).ok()?.text("name")
}

/// Refuses to guess among several.
pub(super) fn only<T>(
    written: &str,
    mut found: Vec<T>,
    name: impl Fn(&T) -> String,
) -> Result<Option<T>, CatalogError> {
    if found.len() > 1 {
        return Err(CatalogError::Ambiguous {
            written: written.to_owned(),
            candidates: found.iter().map(name).collect(),
        });
    }
    Ok(found.pop())
}
