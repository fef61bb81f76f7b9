//! Finding skills and their scenarios.
//!
//! Those of `NAME/SKILL.md` are `NAME/scenarios/*.yaml`, and those of `NAME.md` are `scenarios/NAME/*.yaml`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use skillrun_grammar::{Graph, Options};
use tempfile::TempDir;

use super::{ScenarioError, stage::write_file};
use crate::{
    base::path::{entries, has_extension},
    engine::StartError,
    project::{
        Project,
        catalog::{Catalog, SkillFile},
    },
};

pub(super) const FOLDER: &str = "scenarios";

/// A skill's file and some of its scenarios, none of them read yet.
pub struct Found {
    pub skill: PathBuf,
    pub scenarios: Vec<PathBuf>,
    /// Holds the files of a shipped skill.
    unpacked: Option<TempDir>,
}

/// A checked skill and its scenarios.
pub struct Suite {
    pub graph: Arc<Graph>,
    pub scenarios: Vec<PathBuf>,
    /// False if only some of its scenarios were asked for.
    pub is_whole: bool,
    pub(super) file: SkillFile,
    pub(super) folder: PathBuf,
    /// The skills that it uses, at any depth.
    pub(super) callees: Vec<SkillFile>,
    /// The plugins that these skills belong to or name.
    pub(super) plugins: Vec<PathBuf>,
    _unpacked: Option<TempDir>,
}

impl Found {
    /// Each target is a scenario file, a skill by name or path, or a folder to search.
    pub fn all(
        targets: &[String],
        project: &Project,
        shipped: &[(String, &str)],
    ) -> Result<Vec<Self>, ScenarioError> {
        let mut all = IndexMap::<PathBuf, Self>::new();
        for target in targets {
            for found in Self::at(target, project, shipped)? {
                match all.get_mut(&found.skill) {
                    Some(known) => {
                        known.scenarios.extend(found.scenarios);
                        known.scenarios.sort();
                        known.scenarios.dedup();
                    }
                    None => drop(all.insert(found.skill.clone(), found)),
                }
            }
        }
        Ok(all.into_values().collect())
    }

    fn at(
        target: &str,
        project: &Project,
        shipped: &[(String, &str)],
    ) -> Result<Vec<Self>, ScenarioError> {
        let path = project.host.workspace.join(target);
        let path = path.canonicalize().unwrap_or_default();
        if is_scenario(&path) {
            let place =
                "put it in `scenarios/` beside a SKILL.md, or in `scenarios/NAME/` beside NAME.md";
            let skill = path.parent().and_then(skill_of);
            let skill = skill.ok_or_else(|| {
                ScenarioError::Invalid(format!("{target} belongs to no skill; {place}"))
            })?;
            return Ok(vec![Self {
                skill,
                scenarios: vec![path],
                unpacked: None,
            }]);
        }
        let below = if path.is_dir() {
            Self::below(&path)
        } else {
            Vec::new()
        };
        let skill = match project.catalog.find(target) {
            _ if !below.is_empty() => return Ok(below),
            Err(_) if path.is_dir() => return Ok(below),
            skill => skill?,
        };
        if let Some(path) = skill.path {
            return Ok(vec![Self::of(path)]);
        }
        let unpacked = tempfile::Builder::new()
            .prefix("skillrun-shipped-")
            .tempdir()?;
        for (path, text) in shipped
            .iter()
            .filter(|(path, _)| Path::new(path).starts_with(&skill.name))
        {
            write_file(&unpacked.path().join(path), text)?;
        }
        let found = Self::of(unpacked.path().join(&skill.name).join("SKILL.md"));
        Ok(vec![Self {
            unpacked: Some(unpacked),
            ..found
        }])
    }

    fn below(top: &Path) -> Vec<Self> {
        let mut walk = ignore::WalkBuilder::new(top);
        walk.hidden(false)
            .git_global(false)
            .parents(false)
            .follow_links(true)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| {
                // A fixture may hold skills of its own.
                let in_scenarios = entry.path().parent().and_then(skill_of).is_some();
                entry.path().is_dir()
                    && !in_scenarios
                    && entry.file_name() != ".git"
                    && entry.file_name() != "node_modules"
            });
        let skills = walk
            .build()
            .flatten()
            .filter_map(|entry| skill_of(entry.path()));
        skills
            .map(Self::of)
            .filter(|found| !found.scenarios.is_empty())
            .collect()
    }

    fn of(skill: PathBuf) -> Self {
        let paths = entries(&folder_of(&skill)).map(|entry| entry.path());
        let scenarios: BTreeSet<_> = paths.filter(|path| is_scenario(path)).collect();
        Self {
            skill,
            scenarios: Vec::from_iter(scenarios),
            unpacked: None,
        }
    }

    /// Checks the skill.
    pub fn open(self, catalog: &Catalog) -> Result<Suite, ScenarioError> {
        let file = catalog.find(&self.skill.to_string_lossy())?;
        let catalog = file
            .plugin
            .clone()
            .map_or_else(|| catalog.clone(), |plugin| catalog.with_plugin(plugin));
        let compiled = catalog.compile(&file, Options::default())?;
        let graph = compiled.graph.ok_or_else(|| StartError::Invalid {
            name: file.name.clone(),
            diagnostics: compiled.diagnostics,
        })?;
        let callees: Vec<_> = graph
            .skills()
            .iter()
            .skip(1)
            .filter_map(|callee| catalog.file_of(&callee.source))
            .collect();
        let plugins = catalog.plugins().iter().filter(|plugin| {
            callees.iter().chain([&file]).any(|skill| {
                skill
                    .plugin
                    .as_ref()
                    .is_some_and(|own| own.root == plugin.root)
                    || skill.source.text().contains(&plugin.name)
                    || skill.source.text().contains(&plugin.name.replace('-', "_"))
            })
        });
        Ok(Suite {
            plugins: plugins.map(|plugin| plugin.root.clone()).collect(),
            is_whole: self.scenarios == Self::of(self.skill.clone()).scenarios,
            folder: folder_of(&self.skill),
            graph: Arc::new(graph),
            scenarios: self.scenarios,
            file,
            callees,
            _unpacked: self.unpacked,
        })
    }
}

impl Suite {
    /// The secrets that a run of it can't start without.
    pub(super) fn secrets(&self) -> Vec<&str> {
        let secrets = self.graph.skills().into_iter().flat_map(Graph::secrets);
        let required = secrets.filter(|secret| !secret.optional);
        required.map(|secret| secret.name.as_str()).collect()
    }
}

/// Where a skill's scenarios are.
pub(super) fn folder_of(skill: &Path) -> PathBuf {
    match skill
        .file_stem()
        .filter(|stem| !stem.eq_ignore_ascii_case("SKILL"))
    {
        Some(stem) => skill.with_file_name(FOLDER).join(stem),
        None => skill.with_file_name(FOLDER),
    }
}

/// The skill whose scenarios are in `folder`.
fn skill_of(folder: &Path) -> Option<PathBuf> {
    let parent = folder.parent()?;
    let name = folder.file_name()?.to_str()?;
    let candidates = match name {
        FOLDER => vec![parent.join("SKILL.md"), parent.join("skill.md")],
        _ if parent.ends_with(FOLDER) => vec![parent.with_file_name(format!("{name}.md"))],
        _ => Vec::new(),
    };
    candidates.into_iter().find(|file| file.is_file())
}

fn is_scenario(path: &Path) -> bool {
    (has_extension(path, "yaml") || has_extension(path, "yml")) && path.is_file()
}
