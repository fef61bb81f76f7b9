//! Checking many files at once: skills, agents and plugins. Nothing is executed.

use std::{
    collections::HashSet,
    panic::resume_unwind,
    path::{Path, PathBuf},
    thread,
};

use skillrun_grammar::{Diagnostic, Fields, Options, Source};

use super::{
    Catalog, CatalogError, Origin, SkillFile, faults,
    places::{Entry, is_document, is_skill_file},
    read_source,
};
use crate::{
    base::path::{has_extension, is_under},
    project::plugin::{self, Finding},
};

/// Folders that hold nobody's skills, and can be huge.
const SKIPPED: [&str; 3] = [".git", "node_modules", "target"];
/// Fewer files than this are not worth a thread.
const FILES_PER_THREAD: usize = 16;

/// The result of checking a project or some paths.
#[derive(Debug, Default)]
pub struct Checked {
    pub files: Vec<CheckedFile>,
    /// Faults that have no line: in a plugin's layout, or a file that can't be read.
    pub findings: Vec<Finding>,
}

/// One checked file, with its diagnostics.
#[derive(Debug)]
pub struct CheckedFile {
    pub role: Role,
    /// A skill with no blocks.
    pub plain: bool,
    pub diagnostics: Vec<Diagnostic>,
}

/// What a checked file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Skill,
    Agent,
}

impl Role {
    /// What a Markdown file is, going by its name and its folders.
    pub fn of(path: &Path) -> Option<Role> {
        if is_skill_file(path) {
            return Some(Role::Skill);
        }
        let parent = path.parent().filter(|_| has_extension(path, "md"))?;
        let folders = parent.iter().rev();
        folders
            .enumerate()
            .find_map(|(depth, folder)| match folder.to_str()? {
                "agents" => Some(Some(Role::Agent)),
                "commands" => Some(Some(Role::Skill)),
                // Deeper down are a skill's own files.
                "skills" => Some((depth == 0).then_some(Role::Skill)),
                _ => None,
            })?
    }
}

enum Job<'a> {
    Listed(Entry<'a>),
    Opened(Box<SkillFile>),
    File(Role, PathBuf),
}

impl Job<'_> {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Listed(entry) => entry.path(),
            Self::Opened(skill) => skill.path.as_deref(),
            Self::File(_, path) => Some(path),
        }
    }
}

impl Catalog {
    /// The project's own skills and agents, shadowed ones too.
    pub fn check_project(&self) -> Checked {
        let mut jobs = Vec::new();
        let mut findings = Vec::new();
        if plugin::is_plugin(&self.host.workspace) {
            self.collect_jobs(&self.host.workspace, &mut jobs, &mut findings);
        } else {
            let entries = self.all_entries().into_iter();
            let own = entries.filter(|entry| entry.origin == Origin::Project);
            jobs.extend(own.map(Job::Listed));
            for dir in self.project_dirs() {
                let agents = super::markdown_files(&dir.join(".claude/agents"));
                jobs.extend(agents.into_iter().map(|path| Job::File(Role::Agent, path)));
            }
        }
        self.check_jobs(&jobs, findings)
    }

    /// Each is a file, a folder, or a skill's name.
    pub fn check_paths(&self, paths: &[PathBuf]) -> Result<Checked, CatalogError> {
        let (paths, names): (Vec<_>, Vec<_>) = paths
            .iter()
            .partition(|path| self.host.workspace.join(path).exists());
        let mut jobs = Vec::new();
        let mut findings = Vec::new();
        for name in names {
            jobs.push(Job::Opened(self.find(&name.to_string_lossy())?.into()));
        }
        for path in paths {
            let path: PathBuf = self.host.workspace.join(path).components().collect();
            if path.is_dir() {
                self.collect_jobs(&path, &mut jobs, &mut findings);
            } else {
                let role = Role::of(self.host.relative(&path)).unwrap_or(Role::Skill);
                jobs.push(Job::File(role, path));
            }
        }
        Ok(self.check_jobs(&jobs, findings))
    }

    fn collect_jobs(&self, dir: &Path, jobs: &mut Vec<Job<'_>>, findings: &mut Vec<Finding>) {
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false)
            .follow_links(true)
            .sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| !SKIPPED.iter().any(|name| entry.file_name() == *name));
        let mut plugins: Vec<PathBuf> = Vec::new();
        let mut in_plugins = HashSet::new();
        let mut files = Vec::new();
        for entry in walk.build().flatten() {
            let path = entry.path();
            if let Some(root) = path.parent()
                && entry.file_name() == ".claude-plugin"
                && path.is_dir()
            {
                if !is_under(root, &plugins) {
                    plugins.push(root.to_owned());
                }
            } else if has_extension(path, "md") && is_document(path) {
                let inside = path.strip_prefix(dir.parent().unwrap_or(dir));
                let is_loose_skill = || entry.depth() == 1 && self.reads_as_skill(path);
                let role = Role::of(inside.unwrap_or(path));
                let role = role.or_else(|| is_loose_skill().then_some(Role::Skill));
                files.extend(role.map(|role| (role, entry.into_path())));
            }
        }
        for root in plugins {
            let found = plugin::validate(&self.host, self, &root);
            for skill in found.skills {
                in_plugins.extend(
                    skill
                        .path
                        .as_ref()
                        .and_then(|path| path.canonicalize().ok()),
                );
                jobs.push(Job::Opened(skill.into()));
            }
            findings.extend(found.findings);
        }
        files.retain(|(_, path)| {
            in_plugins.is_empty()
                || !path
                    .canonicalize()
                    .is_ok_and(|real| in_plugins.contains(&real))
        });
        jobs.extend(files.into_iter().map(|(role, path)| Job::File(role, path)));
    }

    /// For a loose file, which may as well be a changelog.
    fn reads_as_skill(&self, path: &Path) -> bool {
        read_source(path, &self.host.workspace).is_ok_and(|source| looks_like_skill(&source))
    }

    fn check_jobs(&self, jobs: &[Job<'_>], mut findings: Vec<Finding>) -> Checked {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let chunks = jobs.chunks(jobs.len().div_ceil(threads).max(FILES_PER_THREAD));
        let check = |jobs: &[Job<'_>]| Vec::from_iter(jobs.iter().map(|job| self.check_job(job)));
        let outcomes: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = chunks.map(|jobs| scope.spawn(|| check(jobs))).collect();
            let ended = workers.into_iter().map(|worker| worker.join());
            ended
                .flat_map(|it| it.unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        });
        let mut files = Vec::new();
        for (job, outcome) in jobs.iter().zip(outcomes) {
            match outcome {
                Ok(file) => files.extend(file),
                Err(error) => {
                    let path = job.path().unwrap_or(&self.host.workspace);
                    let named = format!("{}: ", path.display());
                    findings.push(Finding {
                        path: self.host.relative(path).to_owned(),
                        message: error.to_string().replace(&named, ""),
                        error: true,
                    });
                }
            }
        }
        Checked { files, findings }
    }

    fn check_job(&self, job: &Job<'_>) -> Result<Option<CheckedFile>, CatalogError> {
        let skill = match job {
            Job::Opened(skill) => return self.check_skill(skill).map(Some),
            Job::File(Role::Agent, path) => return self.check_agent(path),
            Job::Listed(entry) => self.open(entry)?,
            Job::File(Role::Skill, path) => self.find(&path.to_string_lossy())?,
        };
        self.check_skill(&skill).map(Some)
    }

    fn check_skill(&self, skill: &SkillFile) -> Result<CheckedFile, CatalogError> {
        let mut compiled = self.compile(skill, Options::default())?;
        let faults = compiled.graph.iter().flat_map(faults::in_skill);
        compiled.diagnostics.extend(faults);
        Ok(CheckedFile {
            role: Role::Skill,
            plain: compiled.graph.is_some_and(|graph| graph.plain),
            diagnostics: compiled.diagnostics,
        })
    }

    /// None for a file that is no agent, such as a README.
    fn check_agent(&self, path: &Path) -> Result<Option<CheckedFile>, CatalogError> {
        let diagnostics = match self.agent_at(path) {
            None => return Ok(None),
            Some(Err(CatalogError::Invalid(diagnostic))) => vec![*diagnostic],
            Some(agent) => {
                let agent = agent?;
                let source = read_source(path, &self.host.workspace)?;
                faults::in_agent(&agent, &source, &Fields::read(&source)?)
            }
        };
        Ok(Some(CheckedFile {
            role: Role::Agent,
            plain: false,
            diagnostics,
        }))
    }
}

/// Whether a text that is in no folder for skills is meant as one.
pub fn looks_like_skill(source: &Source) -> bool {
    let has_block = source
        .text()
        .lines()
        .any(|line| matches!(line.trim(), "```step" | "```skill" | "```exit"));
    let is_described = |fields: Fields| {
        ["description", "allowed-tools", "extends"]
            .iter()
            .any(|key| fields.get(key).is_some())
    };
    has_block
        || Fields::read(source)
            .map_or_else(|_| source.text().contains("\ndescription:"), is_described)
}
