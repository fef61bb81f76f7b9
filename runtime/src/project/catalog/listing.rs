//! All the skills at once, for people and for the model.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use serde::{Serialize, Serializer};
use skillrun_grammar::{Frontmatter, Trigger};

use super::{Catalog, CatalogError, Origin, places::Entry};
use crate::{base::Globs, config::settings::SkillOverride};

/// One skill's share of the model's listing, in characters.
const DESCRIPTION_CHARS: usize = 1536;
/// Past this many bytes, the remaining skills are listed by name only.
const LISTING_BYTES: usize = 16_000;

/// A skill as a list shows it.
#[derive(Debug, Clone, Serialize)]
pub struct Listed {
    pub name: String,
    pub description: String,
    pub scope: Origin,
    /// None for a shipped skill.
    pub path: Option<PathBuf>,
    pub plugin: Option<String>,
    pub argument_hint: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub triggers: Vec<Trigger>,
    pub user_invocable: bool,
    pub model_invocable: bool,
    /// Turned off by `skillOverrides`.
    pub off: bool,
    /// The skill that this one's name leads to instead.
    pub shadowed_by: Option<PathBuf>,
    /// Why the file can't be read.
    pub error: Option<String>,
    #[serde(skip)]
    label: Option<String>,
    #[serde(skip)]
    when_to_use: Option<String>,
    #[serde(skip)]
    paths: Vec<String>,
}

fn as_text<S: Serializer>(triggers: &[Trigger], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(triggers.iter().map(Trigger::to_string))
}

impl Listed {
    /// Other names that find the skill, as long as they find no other.
    pub(super) fn aliases(&self) -> impl Iterator<Item = &str> {
        self.label
            .as_deref()
            .into_iter()
            .chain(self.name.rsplit(':').next())
    }

    pub(super) fn is_usable(&self) -> bool {
        self.shadowed_by.is_none() && !self.off
    }
}

impl Catalog {
    /// The skills that can be started, strongest first.
    pub fn skills(&self) -> Vec<Listed> {
        self.listed(&self.entries())
            .into_iter()
            .map(|(_, skill)| skill)
            .filter(Listed::is_usable)
            .collect()
    }

    /// Also those that are shadowed or turned off, and those of the workspace's sub-folders.
    pub fn all_skills(&self) -> Vec<Listed> {
        let mut entries = self.all_entries();
        entries.sort_by_key(|entry| entry.origin);
        self.listed(&entries)
            .into_iter()
            .map(|(_, skill)| skill)
            .collect()
    }

    /// One line for each skill that a model may choose, of those that are `wanted`.
    pub fn listing(&self, wanted: impl Fn(&Listed) -> bool) -> String {
        let mut text = String::new();
        let is_offered = |it: &&Listed| it.model_invocable && wanted(it) && self.has_files_for(it);
        for skill in self.skills().iter().filter(is_offered) {
            text += &format!("- {}", skill.name);
            if text.len() < LISTING_BYTES
                && self.override_of(&skill.name, skill.scope) != SkillOverride::NameOnly
            {
                let about = [&skill.description].into_iter().chain(&skill.when_to_use);
                let words: Vec<_> = about.flat_map(|text| text.split_whitespace()).collect();
                let about = words.join(" ");
                text.extend(skill.argument_hint.iter().map(|hint| format!(" {hint}")));
                text.extend(": ".chars().chain(about.chars().take(DESCRIPTION_CHARS)));
            }
            text.push('\n');
        }
        text
    }

    fn has_files_for(&self, skill: &Listed) -> bool {
        skill.paths.is_empty()
            || Globs::new(&skill.paths).is_ok_and(|globs| globs.any_exists(&self.host.workspace))
    }

    pub(super) fn listed<'a>(&self, entries: &[Entry<'a>]) -> Vec<(Entry<'a>, Listed)> {
        let mut winners: HashMap<String, &Path> = HashMap::new();
        let mut listed = Vec::new();
        for entry in entries {
            let mut skill = self.describe(entry);
            match (winners.get(&skill.name), entry.path()) {
                // `.agents/skills` is often a link to `.claude/skills`, which makes no second skill.
                (Some(winner), Some(path))
                    if winner.canonicalize().ok() == path.canonicalize().ok() =>
                {
                    continue;
                }
                (Some(winner), _) => skill.shadowed_by = Some(winner.to_path_buf()),
                (None, Some(path)) => {
                    winners.insert(skill.name.clone(), path);
                    winners.entry(entry.key.clone()).or_insert(path);
                }
                (None, None) => {}
            }
            listed.push((entry.clone(), skill));
        }
        listed
    }

    fn describe(&self, entry: &Entry<'_>) -> Listed {
        let read = self
            .read(entry)
            .and_then(|source| Frontmatter::read(&source).map_err(CatalogError::from));
        let front = read.as_ref().ok();
        let label = front.and_then(|front| front.name.clone());
        let overridden = self.override_of(&entry.key, entry.origin);
        Listed {
            name: entry.name(|| label.clone()),
            description: front.map(Frontmatter::summary).unwrap_or_default(),
            scope: entry.origin,
            path: entry.path().map(Path::to_owned),
            plugin: entry.plugin.map(|plugin| plugin.name.clone()),
            argument_hint: front.and_then(|front| front.argument_hint.clone()),
            triggers: front
                .map(|front| front.triggers.clone())
                .unwrap_or_default(),
            user_invocable: front.is_some_and(|front| front.user_invocable),
            model_invocable: front.is_some_and(|front| !front.disable_model_invocation)
                && matches!(overridden, SkillOverride::On | SkillOverride::NameOnly),
            off: overridden == SkillOverride::Off,
            shadowed_by: None,
            label,
            when_to_use: front.and_then(|front| front.when_to_use.clone()),
            paths: front.map(|front| front.paths.clone()).unwrap_or_default(),
            error: read.err().map(|error| error.to_string()),
        }
    }
}
