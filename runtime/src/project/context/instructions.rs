//! CLAUDE.md and AGENTS.md in their layers, rules, and the memory index.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use globset::{Glob, GlobSet};
use skillrun_grammar::Fields;

use super::{
    attachment::{is_inside, resolve},
    instruction_file::{InstructionFile, memory_index},
};
use crate::{
    base::Globs,
    config::{Host, settings::Settings},
    project::catalog::{markdown_files, read_source},
};

const MAX_HOPS: usize = 4;

/// Whether a rule forbids reading a path.
pub type Denied = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Instructions {
    reader: Reader,
    /// What is given at the start.
    opening: Output,
    /// Where the memory index starts in its text.
    memory_start: usize,
    memory_dir: Option<PathBuf>,
    /// The rules that apply only to some files.
    path_rules: Vec<(Globs, File)>,
}

struct Reader {
    host: Host,
    denied: Denied,
    excluded: GlobSet,
}

#[derive(Clone)]
struct File {
    path: PathBuf,
    /// The folder that the file and its imports must be in. None for the user's and the administrator's files.
    boundary: Option<PathBuf>,
}

#[derive(Default)]
struct Output {
    text: String,
    /// The files that are in `text`, or that its reader has had before.
    given: HashSet<PathBuf>,
    warnings: Vec<String>,
}

impl Instructions {
    pub fn load(host: &Host, settings: &Settings, denied: Denied) -> Self {
        let patterns = settings.all(|layer| &layer.claude_md_excludes);
        let excluded = GlobSet::new(patterns.filter_map(|pattern| Glob::new(pattern).ok()))
            .unwrap_or_default();
        let reader = Reader {
            host: host.clone(),
            denied,
            excluded,
        };
        let mut output = Output::default();

        for layer in settings.layers_that_count(true) {
            if let Some(text) = &layer.claude_md {
                output.text += &reader.section("instructions", &layer.path, text.trim());
            }
        }
        let mut path_rules = Vec::new();
        for file in launch_files(host) {
            match reader.paths_of(&file).map(|paths| Globs::new(&paths)) {
                Some(Ok(globs)) => path_rules.push((globs, file)),
                Some(Err(error)) => output
                    .warnings
                    .push(format!("{}: {error}", file.path.display())),
                None => reader.add(&file, 0, &mut output),
            }
        }

        let memory_start = output.text.len();
        let memory_dir = memory_dir(host, settings);
        if let Some(dir) = &memory_dir {
            let own = ["MEMORY.md", ".claude/MEMORY.md"]
                .into_iter()
                .filter(|_| host.project_config);
            let own = own.map(|name| File::within(&host.workspace, name));
            for file in own.chain([File::unbounded(dir.join("MEMORY.md"))]) {
                let real = reader.admit(&file, &mut output);
                if let Some(index) = real.and_then(|real| memory_index(&real)) {
                    output.text += &reader.section("memory", &file.path, &index);
                }
            }
        }
        Self {
            reader,
            opening: output,
            memory_start,
            memory_dir: memory_dir.filter(|dir| dir.is_dir()),
            path_rules,
        }
    }

    /// The same for the whole run.
    pub fn text(&self) -> &str {
        self.opening.text.trim_end()
    }

    /// Without the memory index.
    pub fn for_subagents(&self) -> &str {
        self.opening.text[..self.memory_start].trim_end()
    }

    /// Holds the files that the memory index points to.
    pub fn memory_dir(&self) -> Option<&Path> {
        self.memory_dir.as_deref()
    }

    /// The files that were left out, and why.
    pub fn warnings(&self) -> &[String] {
        &self.opening.warnings
    }

    /// The sub-folder files and path rules that apply to `path` and are not yet in `seen`.
    pub fn for_path(&self, path: &Path, seen: &mut HashSet<PathBuf>) -> Option<String> {
        let host = &self.reader.host;
        let relative = path.strip_prefix(&host.workspace).ok()?;
        let mut dirs: Vec<_> = path
            .ancestors()
            .take_while(|dir| host.project_config && *dir != host.workspace)
            .collect();
        dirs.reverse();
        let in_dirs = dirs
            .into_iter()
            .flat_map(folder_files)
            .map(|path| File::within(&host.workspace, path));
        let rules = self
            .path_rules
            .iter()
            .filter(|(globs, _)| globs.is_match(relative))
            .map(|(_, file)| file.clone());

        seen.extend(self.opening.given.iter().cloned());
        let mut output = Output {
            given: std::mem::take(seen),
            ..Output::default()
        };
        for file in in_dirs.chain(rules) {
            self.reader.add(&file, 0, &mut output);
        }
        *seen = output.given;
        Some(output.text.trim_end().to_owned()).filter(|text| !text.is_empty())
    }
}

impl File {
    fn within(dir: &Path, path: impl AsRef<Path>) -> Self {
        Self {
            path: dir.join(path),
            boundary: Some(dir.to_owned()),
        }
    }

    fn unbounded(path: PathBuf) -> Self {
        Self {
            path,
            boundary: None,
        }
    }

    fn is_rule(&self) -> bool {
        self.path.ancestors().any(|dir| dir.ends_with("rules"))
    }
}

impl Reader {
    /// The real path of a file that exists, may be read and has not been given yet.
    fn admit(&self, file: &File, output: &mut Output) -> Option<PathBuf> {
        let real = file
            .path
            .canonicalize()
            .ok()
            .filter(|real| real.is_file() && !output.given.contains(real))?;
        let why_not = match &file.boundary {
            Some(dir) if !is_inside(&real, dir) => format!("it is outside {}", dir.display()),
            _ if (self.denied)(&file.path) || (self.denied)(&real) => {
                "reading it is denied".to_owned()
            }
            _ if self.excluded.is_match(&file.path)
                && !file.path.starts_with(self.host.managed_dir()) =>
            {
                return None;
            }
            _ => return output.given.insert(real.clone()).then_some(real),
        };
        output.warnings.push(format!(
            "{} is left out of the instructions: {why_not}",
            file.path.display()
        ));
        None
    }

    fn add(&self, file: &File, hops: usize, output: &mut Output) {
        let Some(real) = self.admit(file, output) else {
            return;
        };
        let source = match read_source(&real, &self.host.workspace) {
            Ok(source) => source,
            Err(error) => {
                return output
                    .warnings
                    .push(format!("{error}. It is left out of the instructions"));
            }
        };
        let fields = (hops == 0 && file.is_rule())
            .then(|| Fields::read(&source).ok())
            .flatten();
        let parsed = InstructionFile::parse(fields.as_ref().map_or(source.text(), Fields::body));
        if !parsed.text.trim().is_empty() {
            output.text += &self.section("instructions", &file.path, parsed.text.trim());
        }
        let dir = real.parent().unwrap_or(&real);
        for mention in parsed.mentions.iter().filter(|_| hops < MAX_HOPS) {
            if let Some((path, _)) = resolve(mention, dir, Some(&self.host.home)) {
                let boundary = file.boundary.clone();
                self.add(&File { path, boundary }, hops + 1, output);
            }
        }
    }

    /// The globs of a rule that applies only to some files.
    fn paths_of(&self, file: &File) -> Option<Vec<String>> {
        let source = file
            .is_rule()
            .then(|| read_source(&file.path, &self.host.workspace).ok())??;
        Fields::read(&source)
            .ok()?
            .list("paths")
            .filter(|paths| !paths.is_empty())
    }

    fn section(&self, tag: &str, path: &Path, text: &str) -> String {
        let shown = self.host.relative(path).display();
        format!("<{tag} file=\"{shown}\">\n{text}\n</{tag}>\n\n")
    }
}

/// From the most general to the most specific.
fn launch_files(host: &Host) -> Vec<File> {
    let own = [
        host.managed_dir().join("CLAUDE.md"),
        host.claude_dir().join("CLAUDE.md"),
    ];
    let own = own
        .into_iter()
        .chain(markdown_files(&host.claude_dir().join("rules")));
    let mut files: Vec<_> = own.map(File::unbounded).collect();
    let top = host.project_root();
    let dirs: Vec<_> = host
        .workspace
        .ancestors()
        .filter(|_| host.project_config)
        .collect();
    for dir in dirs.into_iter().rev() {
        let mut paths = folder_files(dir);
        if dir.starts_with(top) {
            paths.extend(markdown_files(&dir.join(".claude/rules")));
        }
        files.extend(paths.iter().map(|path| File::within(dir, path)));
    }
    files
}

/// AGENTS.md stands in for a CLAUDE.md that a folder lacks.
fn folder_files(dir: &Path) -> Vec<PathBuf> {
    let existing = |names: &[&str]| {
        names
            .iter()
            .map(|name| dir.join(name))
            .filter(|path| path.is_file())
            .collect::<Vec<_>>()
    };
    let mut files = existing(&["CLAUDE.md", ".claude/CLAUDE.md"]);
    if files.is_empty() {
        files = existing(&["AGENTS.md"]);
    }
    files.extend(existing(&["CLAUDE.local.md"]));
    files
}

/// Where Claude Code keeps this project's memory, unless that is turned off. A project can't move it,
/// since the model may read whatever is in it.
fn memory_dir(host: &Host, settings: &Settings) -> Option<PathBuf> {
    let is_off = host.var("CLAUDE_CODE_DISABLE_AUTO_MEMORY") == Some("1")
        || settings.strongest(|layer| layer.auto_memory_enabled) == Some(false);
    let chosen = settings.strongest(|layer| {
        layer
            .auto_memory_directory
            .as_deref()
            .filter(|_| !layer.is_projects())
    });
    (!is_off).then(|| match chosen {
        Some(dir) => host.locate(dir, &host.home),
        None => {
            let project = host.project_root().to_string_lossy();
            let name = project.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            host.claude_dir().join("projects").join(name).join("memory")
        }
    })
}
