//! Checking many files at once: skills, agents and plugins. Nothing is executed.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    thread,
};

use serde_json::Value as Json;
use skillrun_grammar::{Code, Diagnostic, Fields, Graph, Options, Source, Span};

use super::{
    Catalog, CatalogError, Origin, SkillFile,
    places::{Entry, is_document, is_skill_file},
    read_source,
};
use crate::{
    config::hooks,
    policy::{Rule, misspelt_tools},
    project::{plugin, plugin::Finding},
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
        let folders = path
            .extension()
            .filter(|extension| *extension == "md")
            .and(path.parent())?
            .iter()
            .rev();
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

impl Catalog {
    /// The project's own skills and agents, shadowed ones too.
    pub fn check_project(&self) -> Checked {
        if plugin::is_plugin(&self.host.workspace) {
            return self.check_jobs(|jobs, findings| {
                self.collect_jobs(&self.host.workspace, jobs, findings)
            });
        }
        self.check_jobs(|jobs, _| {
            let nested = self
                .nested_places()
                .into_iter()
                .flat_map(|place| place.entries());
            let entries = self.entries().into_iter().chain(nested);
            jobs.extend(
                entries
                    .filter(|entry| entry.origin == Origin::Project)
                    .map(Job::Listed),
            );
            let agents = self
                .project_dirs()
                .into_iter()
                .flat_map(|dir| super::markdown_files(&dir.join(".claude/agents")));
            jobs.extend(agents.map(|path| Job::File(Role::Agent, path)));
        })
    }

    /// Each is a file, a folder, or a skill's name.
    pub fn check_paths(&self, paths: &[PathBuf]) -> Result<Checked, CatalogError> {
        let (paths, names): (Vec<_>, Vec<_>) = paths
            .iter()
            .partition(|path| self.host.workspace.join(path).exists());
        let named = names
            .iter()
            .map(|name| self.find(&name.to_string_lossy()))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(self.check_jobs(|jobs, findings| {
            jobs.extend(named.into_iter().map(|skill| Job::Opened(skill.into())));
            for path in paths {
                let path: PathBuf = self.host.workspace.join(path).components().collect();
                if path.is_dir() {
                    self.collect_jobs(&path, jobs, findings);
                } else {
                    let inside = path.strip_prefix(&self.host.workspace).unwrap_or(&path);
                    jobs.push(Job::File(Role::of(inside).unwrap_or(Role::Skill), path));
                }
            }
        }))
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
            if let Some(root) = path
                .parent()
                .filter(|_| entry.file_name() == ".claude-plugin" && path.is_dir())
            {
                plugins.extend(
                    (!plugins.iter().any(|outer| root.starts_with(outer))).then(|| root.to_owned()),
                );
            } else if path.extension().is_some_and(|extension| extension == "md")
                && is_document(path)
            {
                let role = Role::of(
                    path.strip_prefix(dir.parent().unwrap_or(dir))
                        .unwrap_or(path),
                );
                let role = role.or_else(|| {
                    (entry.depth() == 1 && self.reads_as_skill(path)).then_some(Role::Skill)
                });
                files.extend(role.map(|role| (role, entry.into_path())));
            }
        }
        for root in plugins {
            let found = plugin::validate(&self.host, self, &root);
            in_plugins.extend(
                found
                    .skills
                    .iter()
                    .filter_map(|skill| skill.path.as_ref()?.canonicalize().ok()),
            );
            jobs.extend(
                found
                    .skills
                    .into_iter()
                    .map(|skill| Job::Opened(skill.into())),
            );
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

    fn check_jobs<'a>(
        &'a self,
        gather: impl FnOnce(&mut Vec<Job<'a>>, &mut Vec<Finding>),
    ) -> Checked {
        let mut jobs = Vec::new();
        let mut checked = Checked::default();
        gather(&mut jobs, &mut checked.findings);
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let outcomes: Vec<_> = thread::scope(|scope| {
            let chunks = jobs.chunks(jobs.len().div_ceil(threads).max(FILES_PER_THREAD));
            let workers: Vec<_> = chunks
                .map(|jobs| {
                    scope.spawn(|| {
                        jobs.iter()
                            .map(|job| self.check_job(job))
                            .collect::<Vec<_>>()
                    })
                })
                .collect();
            workers
                .into_iter()
                .flat_map(|worker| {
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        for (job, outcome) in jobs.iter().zip(outcomes) {
            match outcome {
                Ok(file) => checked.files.extend(file),
                Err(error) => {
                    let path = match job {
                        Job::Listed(entry) => entry.path(),
                        Job::Opened(skill) => skill.path.as_deref(),
                        Job::File(_, path) => Some(path.as_path()),
                    };
                    let path = path.unwrap_or(&self.host.workspace);
                    let message = error
                        .to_string()
                        .replace(&format!("{}: ", path.display()), "");
                    let path = path
                        .strip_prefix(&self.host.workspace)
                        .unwrap_or(path)
                        .to_owned();
                    checked.findings.push(Finding {
                        path,
                        message,
                        error: true,
                    });
                }
            }
        }
        checked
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
        compiled
            .diagnostics
            .extend(compiled.graph.iter().flat_map(faults_in_skill));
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
                let fields = Fields::read(&source)?;
                let rules = faults_in_rules(
                    agent.tools.iter().flatten().chain(&agent.disallowed_tools),
                    &source,
                    fields.span("tools"),
                );
                let hooks = faults_in_hooks(
                    &format!("agent {}", agent.name),
                    agent.hooks.as_ref(),
                    &source,
                    &fields,
                );
                fields
                    .warnings()
                    .iter()
                    .cloned()
                    .chain(rules)
                    .chain(hooks)
                    .collect()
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

/// What the grammar leaves to the runtime: permission rules and the frontmatter's hooks.
fn faults_in_skill(graph: &Graph) -> Vec<Diagnostic> {
    let front = &graph.frontmatter;
    let source = &graph.source;
    let owner = &format!("skill {}", graph.name);
    let of_steps = graph.steps.iter().flat_map(|step| {
        faults_in_rules(
            step.worker.tools.iter().flatten(),
            source,
            source.line_at(step.span.start),
        )
    });
    faults_in_rules(
        front.allowed_tools.iter().flatten(),
        source,
        front.fields.span("allowed-tools"),
    )
    .into_iter()
    .chain(faults_in_rules(
        &front.disallowed_tools,
        source,
        front.fields.span("disallowed-tools"),
    ))
    .chain(faults_in_hooks(
        owner,
        front.hooks.as_ref(),
        source,
        &front.fields,
    ))
    .chain(of_steps)
    .chain(faults_in_hook_statements(graph))
    .collect()
}

fn faults_in_hook_statements(graph: &Graph) -> Vec<Diagnostic> {
    let scopes = graph
        .steps
        .iter()
        .map(|step| &step.scope)
        .chain([&graph.scope]);
    let mut faults = Vec::new();
    for hook in scopes.flat_map(|scope| &scope.hooks) {
        let event = hooks::EventName::parse(&hook.event);
        let matcher = hooks::Matcher::parse(hook.matcher.as_deref());
        let (Some(event), Ok(matcher)) = (event, matcher) else {
            continue;
        };
        let at = graph.source.line_at(hook.check.expr.span.start);
        for warning in misspelt_tools("hook", event, &matcher) {
            let fault = Diagnostic::new(Code::NoEffect, &graph.source, at, warning);
            faults.push(fault.with_hint("correct the tool's name"));
        }
    }
    faults
}

fn faults_in_rules<'a>(
    rules: impl IntoIterator<Item = &'a String>,
    source: &Source,
    at: Span,
) -> Vec<Diagnostic> {
    let errors = rules.into_iter().filter_map(|rule| Rule::parse(rule).err());
    errors
        .map(|error| Diagnostic::new(Code::InvalidValue, source, at, error.to_string()))
        .collect()
}

fn faults_in_hooks(
    owner: &str,
    declared: Option<&Json>,
    source: &Source,
    fields: &Fields,
) -> Vec<Diagnostic> {
    let at_key = |code, message: String| {
        Diagnostic::new(code, source, fields.span("hooks"), message)
            .with_hint("docs/reference/hooks.md shows how hooks are written")
    };
    let mut warnings = Vec::new();
    match hooks::read::<Rule>(owner, declared.unwrap_or(&Json::Null), &mut warnings) {
        Ok(declarations) => declarations
            .iter()
            .flat_map(|hook| misspelt_tools(owner, hook.event, &hook.matcher))
            .chain(warnings)
            .map(|warning| at_key(Code::IgnoredField, warning))
            .collect(),
        Err(error) => vec![at_key(Code::BrokenFrontmatter, error.to_string())],
    }
}
