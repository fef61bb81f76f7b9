//! The files whose text a command runs: scripts, make files and the `scripts` of package.json.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    interpreters::{is_interpreter, is_shell, unversioned},
    makefile::{self, Makefile},
    simple_commands, tasks,
};
use crate::base::path::{has_extension, relative};

const MAX_NESTING: usize = 4;
/// After these, an interpreter takes its program from the command line or from a library.
const INLINE_OPTIONS: [&str; 6] = ["-c", "-e", "-m", "-p", "--eval", "--print"];
const OPTIONS_WITH_A_VALUE: [&str; 6] = ["-W", "-X", "-I", "-r", "--require", "--import"];
/// With `run` or `exec`, these start the rest of the line.
const LAUNCHERS: [&str; 6] = ["uv", "poetry", "pipenv", "pdm", "hatch", "bundle"];
const ROOT_VARIABLES: [&str; 4] = [
    "$PWD/",
    "${PWD}/",
    "$CLAUDE_PROJECT_DIR/",
    "${CLAUDE_PROJECT_DIR}/",
];

/// How much of a file must stay the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Whole,
    /// All of a file that says what a task runs, such as a make file.
    Tasks,
    /// The `scripts` of a package.json.
    Scripts,
    /// The keys of a git config file that run code.
    Commands,
}

impl Part {
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Whole | Self::Tasks)
    }
}

/// The paths are from the workspace root, and need not exist.
/// With `root`, the shell scripts that a package script or a recipe starts count too.
pub(crate) fn files(command: &str, root: Option<&Path>) -> Vec<(PathBuf, Part)> {
    Found::of(command, root, false).files
}

/// The files that the make files behind `command` can make again, and that as they are could hide a failure: included
/// ones that do more than list dependencies, and ones that are named after a task.
pub(crate) fn make_products(command: &str, root: &Path) -> Vec<PathBuf> {
    Found::of(command, Some(root), true).make_products(root)
}

/// Whether `command` starts make, directly or through tasks and shell scripts.
pub(crate) fn starts_make(command: &str, root: &Path) -> bool {
    Found::of(command, Some(root), true).starts_make
}

/// The files, from the workspace root, whose text `command` runs.
pub(crate) fn invoked_files(command: &str) -> impl Iterator<Item = PathBuf> {
    files(command, None).into_iter().map(|(path, _)| path)
}

/// The files, from the workspace root, whose text `command` runs, through any tasks and shell scripts.
pub(crate) fn started_files(command: &str, root: &Path) -> impl Iterator<Item = (PathBuf, Part)> {
    let found = Found::of(command, Some(root), true);
    let products = found.make_products(root).into_iter();
    let files = found.files.into_iter();
    let files = files.filter_map(|(path, part)| Some((relative(path)?, part)));
    files.chain(products.map(|path| (path, Part::Tasks)))
}

#[derive(Default)]
struct Found<'a> {
    root: Option<&'a Path>,
    /// Whatever a task or a shell script starts counts too.
    follows_all: bool,
    files: Vec<(PathBuf, Part)>,
    /// The included files that make can make again.
    generated: Vec<PathBuf>,
    /// The targets that make skips if they exist.
    skippable: Vec<PathBuf>,
    starts_make: bool,
    /// Where the last `cd` went.
    dir: PathBuf,
}

impl<'a> Found<'a> {
    fn of(command: &str, root: Option<&'a Path>, follows_all: bool) -> Self {
        let mut found = Self {
            root,
            follows_all,
            ..Self::default()
        };
        found.script(command, 0);
        found
    }

    fn make_products(&self, root: &Path) -> Vec<PathBuf> {
        let has_rules = |path: &PathBuf| {
            tasks::read(&root.join(path)).is_some_and(|it| !makefile::only_lists_dependencies(&it))
        };
        // A program is what such a target really makes.
        let is_plain_file = |path: &PathBuf| {
            let file = root.join(path).metadata();
            file.is_ok_and(|file| file.is_file() && file.mode() & 0o111 == 0)
        };
        let generated = self.generated.iter().filter_map(relative);
        let skippable = self.skippable.iter().filter_map(relative);
        generated
            .filter(has_rules)
            .chain(skippable.filter(is_plain_file))
            .collect()
    }

    fn script(&mut self, text: &str, nesting: usize) {
        // Bash may accept what our parser doesn't; then the first word of each line is better than nothing.
        let by_line = || text.lines().filter_map(shlex::split).collect();
        for words in simple_commands(text).unwrap_or_else(by_line) {
            let known = self.files.len();
            self.command(
                &words.iter().map(String::as_str).collect::<Vec<_>>(),
                nesting,
            );
            if self.follows_all && nesting < MAX_NESTING {
                self.follow_shell_scripts(known, nesting);
            }
        }
    }

    /// Reads the shell scripts among the files from index `first` on.
    fn follow_shell_scripts(&mut self, first: usize, nesting: usize) {
        let read = |(path, _): &(PathBuf, Part)| {
            let is_new = self.files[..first].iter().all(|(known, _)| known != path);
            let text = tasks::read(&self.root.filter(|_| is_new)?.join(path))?;
            let starts_a_shell = text
                .lines()
                .next()?
                .strip_prefix("#!")
                .is_some_and(|it| it.ends_with("sh"));
            (starts_a_shell || path.extension()? == "sh").then_some(text)
        };
        for text in self.files[first..]
            .iter()
            .filter_map(read)
            .collect::<Vec<_>>()
        {
            self.script(&text, nesting + 1);
        }
    }

    fn command(&mut self, words: &[&str], nesting: usize) {
        let Some((&program, args)) = words.split_first().filter(|_| nesting <= MAX_NESTING) else {
            return;
        };
        if program.contains('/') {
            self.add("", &[program], Part::Whole);
        }
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = unversioned(name);
        match (name, args) {
            ("cd" | "pushd", [dir, ..]) => self.dir.push(dir),
            ("make" | "gmake", _) => {
                self.starts_make = true;
                let dir = option(args, &["-C", "--directory"]).unwrap_or_default();
                let file = option(args, &["-f", "--file", "--makefile"]);
                let names = file.map_or(makefile::NAMES.to_vec(), |file| vec![file]);
                self.add(dir, &names, Part::Tasks);
                let folder = self.root.map(|root| root.join(&self.dir).join(dir));
                if let Some(makefile) = folder.and_then(|folder| Makefile::find(&folder, &names)) {
                    let includes = makefile.includes();
                    self.add(dir, &includes.written, Part::Tasks);
                    let place = |name: &str| self.dir.join(dir).join(name);
                    self.generated
                        .extend(includes.generated.into_iter().map(place));
                    self.skippable
                        .extend(makefile.skippable(args).iter().map(|name| place(name)));
                    self.task(dir, nesting, |_| Some(makefile.all_commands(args)));
                }
            }
            ("just", _) => {
                let file = option(args, &["-f", "--justfile"]);
                let names = file.map_or(tasks::JUSTFILES.to_vec(), |file| vec![file]);
                self.add("", &names, Part::Tasks);
                let folder = self.root.map(|root| root.join(&self.dir));
                for name in folder.iter().flat_map(|it| tasks::just_imports(it, &names)) {
                    self.add("", &[&name], Part::Tasks);
                }
                self.task("", nesting, |dir| tasks::just_commands(dir, &names, args));
            }
            ("npm" | "pnpm" | "yarn" | "bun", _) => {
                let dir = option(args, &["--prefix", "-C", "--dir", "--cwd"]).unwrap_or_default();
                self.add(dir, &["package.json"], Part::Scripts);
                // It can name the shell that runs the scripts.
                self.add(dir, &[".npmrc"], Part::Tasks);
                self.task(dir, nesting, |dir| {
                    tasks::package_script(dir, args.iter().copied())
                });
            }
            ("awk" | "gawk", _) => self.add("", option(args, &["-f"]).as_slice(), Part::Whole),
            ("python", ["-m", module, ..]) if self.follows_all => {
                let stem = module.replace('.', "/");
                self.add(
                    "",
                    &[&format!("{stem}.py"), &format!("{stem}/__main__.py")],
                    Part::Whole,
                );
            }
            ("npx", _) => self.command(after_options(args), nesting + 1),
            (_, ["run" | "exec", rest @ ..]) if LAUNCHERS.contains(&name) => {
                match after_options(rest) {
                    [script, ..] if script.ends_with(".py") => self.add("", &[script], Part::Whole),
                    command => self.command(command, nesting + 1),
                }
            }
            _ if is_shell(name) => self.shell(args, nesting),
            _ => {}
        }
        if is_interpreter(name) && !is_shell(name) {
            self.add("", interpreted(name, args).as_slice(), Part::Whole);
        }
    }

    /// Only shell scripts and other tasks count here: what else a task starts is likely the code that the model is to work on.
    fn task(&mut self, dir: &str, nesting: usize, text: impl FnOnce(&Path) -> Option<String>) {
        let dir = self.dir.join(dir);
        let Some((root, text)) = self
            .root
            .and_then(|root| Some((root, text(&root.join(&dir))?)))
        else {
            return;
        };
        let mut inner = Found {
            root: self.root,
            follows_all: self.follows_all,
            dir,
            ..Found::default()
        };
        inner.script(&text, nesting + 1);
        self.starts_make |= inner.starts_make;
        self.generated.append(&mut inner.generated);
        self.skippable.append(&mut inner.skippable);
        let is_script = |path: &Path| {
            inner.follows_all || has_extension(path, "sh") && root.join(path).is_file()
        };
        let counts = |(path, part): &(PathBuf, Part)| *part == Part::Tasks || is_script(path);
        self.files.extend(inner.files.into_iter().filter(counts));
    }

    fn shell(&mut self, args: &[&str], nesting: usize) {
        let is_short = |option: &str| option.starts_with(['-', '+']) && !option.starts_with("--");
        match args {
            [option, text, ..] if is_short(option) && option.contains('c') => {
                self.script(text, nesting + 1)
            }
            // `-n` only checks the syntax.
            [option, ..] if is_short(option) && option.contains('n') => {}
            [option, _, rest @ ..] if is_short(option) && option.ends_with('o') => {
                self.shell(rest, nesting)
            }
            [option, rest @ ..] if option.starts_with(['-', '+']) => self.shell(rest, nesting),
            [script, ..] => self.add("", &[script], Part::Whole),
            [] => {}
        }
    }

    fn add(&mut self, dir: &str, names: &[&str], part: Part) {
        for name in names {
            let name = ROOT_VARIABLES
                .iter()
                .find_map(|variable| name.strip_prefix(variable))
                .unwrap_or(name);
            let path = Path::new(dir).join(name);
            // The `cd` may have been in a subshell, so the file is taken to be in either place.
            if self.dir.file_name().is_some() {
                self.files.push((self.dir.join(&path), part));
            }
            self.files.push((path, part));
        }
    }
}

fn interpreted<'a>(interpreter: &str, args: &[&'a str]) -> Option<&'a str> {
    let has_subcommands = matches!(interpreter, "deno" | "bun");
    match args {
        [option, ..]
            if INLINE_OPTIONS.contains(option) || matches!(*option, "-" | "--check" | "--test") =>
        {
            None
        }
        [option, _, rest @ ..] if OPTIONS_WITH_A_VALUE.contains(option) => {
            interpreted(interpreter, rest)
        }
        [option, rest @ ..] if option.starts_with('-') || has_subcommands && *option == "run" => {
            interpreted(interpreter, rest)
        }
        [script, ..] if !has_subcommands || script.contains('.') => Some(script),
        _ => None,
    }
}

fn after_options<'a, 'b>(args: &'a [&'b str]) -> &'a [&'b str] {
    &args[args.iter().take_while(|arg| arg.starts_with('-')).count()..]
}

/// The value in `-f VALUE`, `-fVALUE` or `--file=VALUE`.
fn option<'a>(args: &[&'a str], names: &[&str]) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(index, arg)| {
        names.iter().find_map(|name| match arg.strip_prefix(name)? {
            "" => args.get(index + 1).copied(),
            joined if name.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        })
    })
}
