//! The folders that hold skills, and how a name maps to a file in each.

use std::{
    io,
    path::{Path, PathBuf},
};

use skillrun_grammar::{Source, limits};

use super::{Catalog, Origin};
use crate::{
    base::{
        file::read_text,
        path::{entries, has_extension},
    },
    project::plugin::Plugin,
};

const SKILL_FILES: [&str; 2] = ["SKILL.md", "skill.md"];

/// How far below the workspace `list` looks for a sub-folder's own skills.
const NESTED_DEPTH: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// `NAME/SKILL.md` or `NAME.md`.
    Skills,
    /// `NAME.md`, where `a/b.md` is `a:b`.
    Commands,
}

/// A folder in which skills, commands or agents are looked for.
pub(super) struct Place<'a> {
    dir: PathBuf,
    layout: Layout,
    origin: Origin,
    plugin: Option<&'a Plugin>,
    /// The sub-folder of the workspace that the place belongs to.
    subfolder: Option<String>,
}

/// A skill that has been found but not read.
#[derive(Debug, Clone)]
pub(super) struct Entry<'a> {
    /// From its path alone, without a plugin's name.
    pub key: String,
    pub origin: Origin,
    pub plugin: Option<&'a Plugin>,
    pub text: Text,
}

/// Where an entry's text is: in a file, or in the program.
#[derive(Debug, Clone)]
pub(super) enum Text {
    File(PathBuf),
    Shipped(&'static str),
}

impl Catalog {
    /// The folders that may hold a `.claude` folder, strongest first.
    pub fn project_dirs(&self) -> Vec<&Path> {
        let own = self.host.project_dirs();
        let before = self.skill_dirs.iter().map(PathBuf::as_path);
        let after = self.add_dirs.iter().map(PathBuf::as_path);
        before.chain(own).chain(after).collect()
    }

    /// The places outside plugins, strongest first.
    pub(super) fn local_places(&self) -> Vec<Place<'_>> {
        let managed = self.host.managed_dir().join(".claude/skills");
        let mut places = vec![Place::new(managed, Layout::Skills, Origin::Managed)];
        let mut add = |claude: PathBuf, dir: &Path, origin| {
            for (dir, layout) in [
                (claude.join("skills"), Layout::Skills),
                (claude.join("commands"), Layout::Commands),
                (dir.join(".agents/skills"), Layout::Skills),
            ] {
                if places.iter().all(|known| known.dir != dir) {
                    places.push(Place::new(dir, layout, origin));
                }
            }
        };
        for dir in self.project_dirs() {
            add(dir.join(".claude"), dir, Origin::Project);
        }
        add(self.host.claude_dir(), &self.host.home, Origin::User);
        places
    }

    /// The skills of a sub-folder, which are called `SUBFOLDER:NAME`.
    pub(super) fn nested_place(&self, subfolder: &str) -> Option<Place<'_>> {
        let dir = self.host.workspace.join(subfolder).join(".claude/skills");
        let place = Place {
            subfolder: Some(subfolder.to_owned()),
            ..Place::new(dir, Layout::Skills, Origin::Project)
        };
        (self.host.project_config && subfolder.split('/').all(is_plain_name)).then_some(place)
    }

    /// Walks the workspace, so it is only for listing.
    pub(super) fn nested_places(&self) -> Vec<Place<'_>> {
        let walk = ignore::WalkBuilder::new(&self.host.workspace)
            .max_depth(Some(NESTED_DEPTH))
            .git_global(false)
            .filter_entry(|entry| {
                entry.file_type().is_some_and(|kind| kind.is_dir())
                    && entry.file_name() != "node_modules"
            })
            .sort_by_file_name(Ord::cmp)
            .build();
        let place =
            |it: ignore::DirEntry| self.nested_place(self.host.relative(it.path()).to_str()?);
        walk.flatten().filter_map(place).collect()
    }

    pub(super) fn shipped_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.shipped.iter().filter_map(|(path, text)| {
            let key = path
                .strip_suffix("/SKILL.md")
                .filter(|name| !name.contains('/'))?
                .to_owned();
            Some(Entry {
                key,
                origin: Origin::Shipped,
                plugin: None,
                text: Text::Shipped(text),
            })
        })
    }
}

impl<'a> Place<'a> {
    fn new(dir: PathBuf, layout: Layout, origin: Origin) -> Self {
        Self {
            dir,
            layout,
            origin,
            plugin: None,
            subfolder: None,
        }
    }

    pub fn of_plugin(plugin: &'a Plugin) -> impl Iterator<Item = Self> {
        let skills = plugin.skills.iter().map(|dir| (dir, Layout::Skills));
        let commands = plugin.commands.iter().map(|dir| (dir, Layout::Commands));
        skills.chain(commands).map(|(dir, layout)| Self {
            plugin: Some(plugin),
            ..Self::new(dir.clone(), layout, Origin::Plugin)
        })
    }

    pub fn probe(&self, name: &str) -> Option<Entry<'a>> {
        if let Some(only) = self.only_entry() {
            return (only.key == name).then_some(only);
        }
        let file = match self.layout {
            Layout::Skills if is_plain_name(name) => {
                skill_file(&self.dir.join(name)).or_else(|| self.flat_file(name))
            }
            Layout::Commands if name.split(':').all(is_plain_name) => self
                .flat_file(name)
                .or_else(|| self.flat_file(&name.replace(':', "/"))),
            _ => None,
        };
        Some(self.entry(name, file?))
    }

    pub fn entries(&self) -> Vec<Entry<'a>> {
        if let Some(only) = self.only_entry() {
            return vec![only];
        }
        let name_of = |path: &Path| {
            let inside = path.strip_prefix(&self.dir).ok()?;
            Some(inside.to_str()?.replace('/', ":"))
        };
        let entry = |path: PathBuf| match (self.layout, skill_file(&path)) {
            (Layout::Skills, Some(file)) => Some(self.entry(&name_of(&path)?, file)),
            _ => Some(self.entry(name_of(&path)?.strip_suffix(".md")?, path.clone()))
                .filter(|_| is_document(&path)),
        };
        let paths = match self.layout {
            Layout::Skills => {
                let mut paths: Vec<_> = entries(&self.dir).map(|item| item.path()).collect();
                paths.retain(|path| name_of(path).is_some_and(|name| is_plain_name(&name)));
                paths.sort();
                paths
            }
            Layout::Commands => markdown_files(&self.dir),
        };
        paths.into_iter().filter_map(entry).collect()
    }

    /// A plugin's manifest may name one skill's folder or one command's file.
    fn only_entry(&self) -> Option<Entry<'a>> {
        let plugin = self.plugin?;
        let file = match self.layout {
            Layout::Skills => skill_file(&self.dir)?,
            Layout::Commands => Some(self.dir.clone()).filter(|path| path.is_file())?,
        };
        let name = if self.dir == plugin.root {
            plugin.name.clone()
        } else {
            key_of(&file)
        };
        Some(self.entry(&name, file))
    }

    fn flat_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.dir.join(format!("{name}.md"))).filter(|path| is_document(path))
    }

    fn entry(&self, name: &str, file: PathBuf) -> Entry<'a> {
        let key = self.subfolder.as_ref().map_or_else(
            || name.to_owned(),
            |subfolder| format!("{subfolder}:{name}"),
        );
        Entry {
            key,
            origin: self.origin,
            plugin: self.plugin,
            text: Text::File(file),
        }
    }
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/')
}

pub(super) fn is_document(path: &Path) -> bool {
    !path
        .file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("README.md"))
        && path.is_file()
}

pub(super) fn skill_file(dir: &Path) -> Option<PathBuf> {
    SKILL_FILES
        .iter()
        .map(|name| dir.join(name))
        .find(|path| path.is_file())
}

pub(super) fn is_skill_file(path: &Path) -> bool {
    SKILL_FILES.iter().any(|name| path.ends_with(name))
}

/// The name that a skill gets from its path.
pub fn key_of(file: &Path) -> String {
    let name = match file.parent() {
        Some(dir) if is_skill_file(file) => dir.file_name(),
        _ => file.file_stem(),
    };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The Markdown files at or under a path, in order.
pub(crate) fn markdown_files(path: &Path) -> Vec<PathBuf> {
    if !path.exists() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .max_depth(Some(8))
        .sort_by_file_name(Ord::cmp);
    let files = walk.build().flatten().map(ignore::DirEntry::into_path);
    files
        .filter(|path| has_extension(path, "md") && path.is_file())
        .collect()
}

/// The source is named relative to the workspace.
pub(crate) fn read_source(path: &Path, workspace: &Path) -> io::Result<Source> {
    // The checker reports the exact limit, which holds once line endings are made plain.
    let text = &read_text(path, 2 * (limits::FILE_BYTES as u64 >> 20))?;
    let name = path.strip_prefix(workspace).unwrap_or(path);
    Ok(Source::new(name.display().to_string(), text))
}
