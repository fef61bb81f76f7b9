//! The copy of its skills that a run keeps.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::Path,
};

use serde::{Deserialize, Serialize};
use skillrun_grammar::{Graph, Source};

use crate::{
    engine::{StartError, start::survey::detached},
    project::{
        catalog::{Catalog, CatalogError, Origin, SHIPPED_PREFIX, SkillFile},
        plugin::Pin,
    },
    record::bundle::SKILLS_FILE,
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sources {
    version: u32,
    /// It was named by its path, not found by its name.
    by_path: bool,
    /// The run's own skill first, then those that it uses.
    skills: Vec<SkillCopy>,
    /// The versions of the plugins that it started with.
    #[serde(default)]
    plugins: BTreeMap<String, Pin>,
}

#[derive(Serialize, Deserialize)]
struct SkillCopy {
    name: String,
    path: String,
    text: String,
}

impl Sources {
    pub fn save(
        run_dir: &Path,
        file: &SkillFile,
        graph: &Graph,
        plugins: BTreeMap<String, Pin>,
    ) -> io::Result<()> {
        let prefix = if file.scope == Origin::Shipped {
            SHIPPED_PREFIX
        } else {
            ""
        };
        let mut seen = HashSet::new();
        let skills = graph
            .skills()
            .into_iter()
            .filter(|skill| seen.insert(skill.source.name()));
        let mut skills = Vec::from_iter(skills.map(|skill| SkillCopy {
            name: skill.name.clone(),
            path: skill.source.name().into(),
            text: skill.source.text().into(),
        }));
        skills[0].name = format!("{prefix}{}", file.name);
        let sources = Self {
            version: VERSION,
            by_path: file.scope == Origin::File,
            skills,
            plugins,
        };
        crate::base::file::replace_durably(
            &run_dir.join(SKILLS_FILE),
            &serde_json::to_vec(&sources)?,
        )
    }

    /// The run's skill as it is now. If it is gone, or is an installed plugin's, or `as_started`, it is as the run last had it.
    pub fn recall(
        run_dir: &Path,
        catalog: &mut Catalog,
        as_started: bool,
    ) -> Result<SkillFile, StartError> {
        let path = run_dir.join(SKILLS_FILE);
        let damaged = || {
            StartError::Usage(format!(
                "{} is damaged, or from a newer skillrun",
                path.display()
            ))
        };
        let sources = serde_json::from_slice(&fs_err::read(&path)?)
            .ok()
            .filter(|sources: &Self| sources.version == VERSION);
        let sources = sources.ok_or_else(damaged)?;
        let copy = sources.skills.first().ok_or_else(damaged)?;
        catalog.keep_versions(&sources.plugins)?;
        let used = sources.skills[1..]
            .iter()
            .map(|copy| (copy.name.clone(), Source::new(&copy.path, &copy.text)));
        catalog.recall(used.collect(), as_started);
        let source = Source::new(&copy.path, &copy.text);
        Ok(
            match catalog.find(if sources.by_path {
                &copy.path
            } else {
                &copy.name
            }) {
                Ok(file)
                    if as_started
                        || file
                            .plugin
                            .as_ref()
                            .is_some_and(|plugin| plugin.pin().is_some()) =>
                {
                    SkillFile { source, ..file }
                }
                Ok(file) => file,
                Err(altered @ CatalogError::Plugin(_)) => return Err(altered.into()),
                Err(_) => detached(copy.name.clone(), source),
            },
        )
    }
}
