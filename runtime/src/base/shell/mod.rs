//! What a shell command would run, read from its syntax.

mod errexit;
mod expansion;
pub(crate) mod interpreters;
pub(crate) mod invoked;
mod lexeme;
mod lexer;
pub(crate) mod makefile;
mod npm;
mod read_only;
mod sed;
mod syntax;
pub(crate) mod tasks;
mod word;
mod wrappers;

use std::path::{Path, PathBuf};

pub(crate) use errexit::old_bash_may_miss_a_failure;
pub use expansion::brace_alternatives;
pub(crate) use invoked::invoked_files;
pub(crate) use lexer::PIPE;
pub use read_only::is_read_only_stem;
pub use word::{Word, after_options, has_any, is_among, joined, operands};
pub use wrappers::{Code, git_arguments};

/// A shell command line, as the simple commands that it would run.
#[derive(Debug, Default)]
pub struct Script {
    /// Those in substitutions, and those that a wrapper such as `env` or `sh -c` starts, are here too.
    pub commands: Vec<Simple>,
    pub clarity: Clarity,
    /// The commands of `for` loops again, with each listed value in place of the variable.
    pub unrolled: Vec<Simple>,
}

/// How fully a script's commands tell what it does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clarity {
    #[default]
    Clear,
    /// It defines a function or evaluates a variable, so it can do more than its commands show.
    Evaluates,
    /// The commands are only a guess, good enough to refuse by.
    Unparsed,
}

/// A program with its arguments. It has no words if it only assigns or redirects.
#[derive(Debug, Clone, Default)]
pub struct Simple {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub redirections: Vec<(Use, Word)>,
    /// A here-document or here-string.
    pub input: Option<Word>,
    /// Every folder that it might run in. `None` is one that can't be told.
    pub dirs: Dirs,
    /// Another command starts it. Only refusals look at these.
    pub inner: bool,
    /// A pipe or a substitution brings it the output of `curl` or `wget`.
    pub fed_by_download: bool,
    /// It runs only if the script's command at this index succeeded, as after `&&`.
    pub after: Option<usize>,
}

/// What a command does with a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Only its name and size are seen.
    List,
    Read,
    Write,
}

pub type Dirs = Vec<Option<PathBuf>>;

impl Script {
    pub fn parse(text: &str, cwd: &Path, home: &Path) -> Self {
        syntax::parse(text, cwd, home)
    }

    /// For a question that doesn't depend on the folder that it runs in.
    pub fn parse_anywhere(text: &str) -> Self {
        Self::parse(text, Path::new("/"), Path::new("/"))
    }
}

impl Simple {
    pub fn new(words: Vec<Word>) -> Self {
        Self {
            words,
            ..Self::default()
        }
    }

    /// The program's name without its folder, if it is known.
    pub fn program(&self) -> Option<&str> {
        self.words.first()?.file_name()
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// As written, without redirections.
    pub fn written(&self) -> String {
        self.assignments
            .iter()
            .chain(&self.words)
            .map(|word| word.raw.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The words as a deny rule sees them: the program without its folder, git without its global options,
    /// and npm's command spelled out.
    pub fn normalized_words(&self) -> Vec<Word> {
        let Some(program) = self.program() else {
            return self
                .words
                .first()
                .map(|_| Word::unknown())
                .into_iter()
                .collect();
        };
        let arguments = match program {
            "git" => git_arguments(self.arguments()).to_vec(),
            "npm" => npm::spelled_out(self.arguments()),
            _ => self.arguments().to_vec(),
        };
        [Word::literal(program)]
            .into_iter()
            .chain(arguments)
            .collect()
    }

    /// Whether the variables that it sets leave the meaning of commands alone.
    pub fn assigns_harmlessly(&self) -> bool {
        const HARMLESS: &str = "CI CLICOLOR COLUMNS DEBUG FORCE_COLOR LANG LANGUAGE LC_ALL NODE_ENV NO_COLOR \
            PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";
        let local = |name: &str| {
            self.words.is_empty()
                && !name.contains(|c: char| c.is_ascii_uppercase())
                && !name.ends_with("_proxy")
                && !name.starts_with("npm_")
        };
        self.assignments.iter().all(|word| {
            word.assigned()
                .is_some_and(|name| is_among(HARMLESS, name) || local(name))
        })
    }
}

/// Whether a command is known to change nothing.
pub fn only_reads(command: &str) -> bool {
    let script = Script::parse_anywhere(command);
    let writes = |(how, file): &(Use, Word)| *how != Use::Read && file.text != "/dev/null";
    script.clarity == Clarity::Clear
        && script
            .commands
            .iter()
            .all(|command| command.is_read_only() && !command.redirections.iter().any(writes))
}

/// The words of each simple command, without wrappers such as `timeout`, `env` and `sh -c`.
/// `None` if the text can't be parsed.
pub fn simple_commands(command: &str) -> Option<Vec<Vec<String>>> {
    let script = Script::parse_anywhere(command);
    let commands = script.commands.iter().filter(|it| !it.only_wraps());
    let words = |command: &Simple| -> Vec<_> {
        let known = command
            .words
            .iter()
            .filter(|word| **word != Word::unknown());
        known.map(|word| word.text.clone()).collect()
    };
    let commands = commands.map(words).filter(|words| !words.is_empty());
    (script.clarity != Clarity::Unparsed).then(|| commands.collect())
}
