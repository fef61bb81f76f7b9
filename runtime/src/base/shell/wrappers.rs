//! Programs that run other programs.

use std::path::{Path, PathBuf};

use super::{
    Simple, Use, Word, interpreters, is_among,
    word::{after_options, has_any, joined},
};

/// Something that a command starts.
pub enum Inner {
    Command(Simple),
    Code(String),
}

/// Where a shell or an interpreter gets its program.
#[derive(Debug, PartialEq)]
pub enum Code<'a> {
    Inline(&'a Word),
    /// The file, and then its arguments.
    File(&'a [Word]),
    /// Standard input or another pipe.
    Piped,
}

struct Wrapper {
    /// The words that start it, such as `uv run`.
    name: &'static str,
    /// Its options that take a value.
    valued: &'static [&'static str],
    /// How many operands come before the command.
    skipped: usize,
    /// It adds no power, so a rule that allows the command allows it wrapped.
    transparent: bool,
}

const fn transparent(
    name: &'static str,
    valued: &'static [&'static str],
    skipped: usize,
) -> Wrapper {
    Wrapper {
        name,
        valued,
        skipped,
        transparent: true,
    }
}

const fn other(name: &'static str, valued: &'static [&'static str], skipped: usize) -> Wrapper {
    Wrapper {
        name,
        valued,
        skipped,
        transparent: false,
    }
}

const WRAPPERS: &[Wrapper] = &[
    transparent("builtin", &[], 0),
    transparent("command", &[], 0),
    transparent("nice", &["-n", "--adjustment"], 0),
    transparent("noglob", &[], 0),
    transparent("nohup", &[], 0),
    transparent(
        "stdbuf",
        &["-i", "-o", "-e", "--input", "--output", "--error"],
        0,
    ),
    transparent("time", &["-f", "-o", "--format", "--output"], 0),
    transparent("timeout", &["-k", "-s", "--kill-after", "--signal"], 1),
    transparent(
        "xargs",
        &[
            "-a",
            "-d",
            "-E",
            "-I",
            "-L",
            "-n",
            "-P",
            "-s",
            "--arg-file",
            "--delimiter",
            "--max-args",
            "--max-procs",
        ],
        0,
    ),
    other("bundle exec", &[], 0),
    other("bunx", &[], 0),
    other("busybox", &[], 0),
    other("chroot", &[], 1),
    other("direnv exec", &[], 1),
    other("doas", &["-u", "-C"], 0),
    other(
        "env",
        &["-u", "-C", "-a", "--unset", "--chdir", "--argv0"],
        0,
    ),
    other("exec", &["-a"], 0),
    other(
        "flock",
        &["-w", "-E", "--timeout", "--conflict-exit-code"],
        1,
    ),
    other("ionice", &["-c", "-n", "--class", "--classdata"], 0),
    other("npm exec", &["--package"], 0),
    other("npx", &["-p", "--package"], 0),
    other("parallel", &["-j", "--jobs"], 0),
    other("pipenv run", &[], 0),
    other("pnpm dlx", &[], 0),
    other("pnpm exec", &[], 0),
    other("poetry run", &[], 0),
    other("setsid", &[], 0),
    other("strace", &["-e", "-o", "-s"], 0),
    other(
        "sudo",
        &[
            "-u", "-g", "-C", "-D", "-h", "-p", "-r", "-t", "-T", "-U", "--user", "--group",
            "--chdir",
        ],
        0,
    ),
    other("taskset", &[], 1),
    other(
        "uv run",
        &["-p", "--python", "--with", "--project", "--directory"],
        0,
    ),
    other("watch", &["-n", "--interval"], 0),
];

const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

impl Simple {
    pub fn is_shell(&self) -> bool {
        self.program().is_some_and(interpreters::is_shell)
    }

    pub fn is_interpreter(&self) -> bool {
        self.program().is_some_and(interpreters::is_interpreter)
    }

    /// Whether it does nothing but start a command that is listed after it.
    pub fn only_wraps(&self) -> bool {
        self.wrapped().is_some() || self.is_shell() && matches!(self.code(), Some(Code::Inline(_)))
    }

    /// What a pattern with `*` can't vouch for, because it runs or removes whatever it is told to.
    pub fn needs_exact_rule(&self) -> bool {
        match self.program() {
            Some("find") => self.use_of_found() != Use::List,
            Some("git") => {
                has_any(self.arguments(), &["--output", "--open-files-in-pager"])
                    && self
                        .arguments()
                        .iter()
                        .any(|word| matches!(word.text.as_str(), "diff" | "log" | "show" | "grep"))
            }
            Some(program) => matches!(program, "watch" | "setsid" | "ionice" | "flock"),
            None => false,
        }
    }

    /// What `find` does with the files that it finds.
    pub fn use_of_found(&self) -> Use {
        if has_any(self.arguments(), &["-delete"]) {
            Use::Write
        } else if has_any(self.arguments(), &FIND_ACTIONS) {
            Use::Read
        } else {
            Use::List
        }
    }

    /// The arguments after git's subcommand, if it is git with this one.
    pub fn git_action(&self, action: &str) -> Option<&[Word]> {
        (self.program()? == "git").then_some(())?;
        let (given, rest) = git_arguments(self.arguments()).split_first()?;
        (given.text == action).then_some(rest)
    }

    /// The command inside wrappers that add no power.
    pub fn unwrapped(&self) -> Option<Self> {
        let (wrapper, inner) = self.wrapped()?;
        let plain =
            !matches!(wrapper.name, "xargs" | "time") || !self.arguments().first()?.is_option();
        let own = self.words.len() - (inner.words.len() - usize::from(wrapper.name == "xargs"));
        let sure =
            self.words[0].text == wrapper.name && self.words.get(..own)?.iter().all(Word::is_known);
        (wrapper.transparent && plain && sure).then_some(())?;
        let inner = Self {
            assignments: self.assignments.clone(),
            dirs: self.dirs.clone(),
            ..inner
        };
        Some(inner.unwrapped().unwrap_or(inner))
    }

    fn wrapped(&self) -> Option<(&'static Wrapper, Self)> {
        let program = self.program()?;
        let arguments = self.arguments();
        let (wrapper, arguments) =
            WRAPPERS
                .iter()
                .find_map(|wrapper| match wrapper.name.strip_prefix(program)? {
                    "" => Some((wrapper, arguments)),
                    action => arguments
                        .split_first()
                        .filter(|(first, _)| action.strip_prefix(' ') == Some(&first.text))
                        .map(|(_, rest)| (wrapper, rest)),
                })?;
        let mut words = after_options(arguments, wrapper.valued).get(wrapper.skipped..)?;
        let options = &arguments[..arguments.len() - words.len()];
        if program == "command" && has_any(options, &["-v", "-V"]) {
            return None;
        }
        let takes_variables = matches!(program, "env" | "sudo");
        while takes_variables
            && words
                .first()
                .is_some_and(|word| word.known_start().contains('=') || word.text == "-")
        {
            words = &words[1..];
        }
        let mut words = Some(words.to_vec()).filter(|words| !words.is_empty())?;
        if matches!(program, "xargs" | "parallel") {
            if let Some(mark) = replacement_mark(options) {
                words
                    .iter_mut()
                    .filter(|word| word.text.contains(&mark))
                    .for_each(mark_unknown);
            }
            words.push(Word::unknown());
        }
        Some((wrapper, self.starting(words)))
    }

    fn starting(&self, words: Vec<Word>) -> Self {
        let reading = self
            .redirections
            .iter()
            .filter(|(purpose, _)| *purpose == Use::Read);
        Self {
            words,
            input: self.input.clone(),
            redirections: reading.cloned().collect(),
            ..Self::default()
        }
    }

    /// Where it gets its program, if it is a shell or an interpreter.
    pub fn code(&self) -> Option<Code<'_>> {
        self.is_interpreter().then_some(())?;
        let shell = self.is_shell();
        let valued: &[&str] = if shell {
            &["-o", "-O", "--rcfile", "--init-file"]
        } else {
            &["-W", "-X", "-I", "--require"]
        };
        let mut rest = after_options(self.arguments(), valued);
        while shell && rest.first().is_some_and(|word| word.text.starts_with('+')) {
            let takes_value = rest[0].text.ends_with(['o', 'O']);
            rest = after_options(rest.get(1 + usize::from(takes_value)..)?, valued);
        }
        let options = &self.arguments()[..self.arguments().len() - rest.len()];
        let inline: &[&str] = if shell {
            &["-c"]
        } else {
            &["-c", "-e", "-E", "-p", "--eval", "--print"]
        };
        let inert: &[&str] = if shell {
            &["-n", "--version", "--help"]
        } else {
            &["-m", "-v", "-V", "--version", "--help", "--test"]
        };
        if has_any(options, inline) {
            return rest.first().map(Code::Inline);
        }
        if has_any(options, inert) {
            return None;
        }
        let from_input = shell && has_any(options, &["-s"])
            || rest
                .first()
                .is_none_or(|file| file.text == "-" || file.text.starts_with("/dev/"));
        // `bun test` and `deno lint` name a subcommand, not a file.
        let has_subcommands = matches!(self.program(), Some("bun" | "deno"));
        if !from_input && has_subcommands && !rest[0].text.contains('.') {
            return None;
        }
        if !from_input {
            return Some(Code::File(rest));
        }
        let file = self
            .redirections
            .iter()
            .rfind(|(purpose, file)| *purpose == Use::Read && !file.text.starts_with("/dev/"));
        Some(match (&self.input, file) {
            (Some(input), _) => Code::Inline(input),
            (None, Some((_, file))) => Code::File(std::slice::from_ref(file)),
            (None, None) => Code::Piped,
        })
    }

    /// git's own options, before its subcommand.
    fn git_options(&self) -> &[Word] {
        let arguments = self.arguments();
        &arguments[..arguments.len() - git_arguments(arguments).len()]
    }

    /// The folder that git works in after its `-C` options, if it starts in `dir`.
    pub fn git_dir(&self, dir: Option<PathBuf>, home: &Path) -> Option<PathBuf> {
        let moves = self
            .git_options()
            .windows(2)
            .filter(|pair| pair[0].text == "-C");
        moves.fold(dir, |dir, pair| pair[1].path(dir.as_deref(), home))
    }

    /// The commands that this one starts, as far as its words tell.
    pub(super) fn started(&self) -> Vec<Inner> {
        let arguments = self.arguments();
        let unknown = || Inner::Command(self.starting(vec![Word::unknown()]));
        let code = |words: &[Word]| {
            let open = words.iter().any(|word| !word.holes.is_empty());
            [Inner::Code(joined(words))]
                .into_iter()
                .chain(open.then(unknown))
                .collect()
        };
        let after = |options: &[&str]| {
            arguments
                .iter()
                .position(|word| options.iter().any(|option| word.has_option(option)))
                .map(|at| &arguments[at + 1..])
        };
        let is_command_option = |word: &Word| is_among("-c -qc --command", &word.text);
        let leading = || arguments.iter().take_while(|word| word.is_option());
        let splits = |word: &Word| word.has_option("-S") || word.has_option("--split-string");
        match (self.program().unwrap_or_default(), self.code()) {
            (_, Some(Code::Inline(word))) if self.is_shell() => code(std::slice::from_ref(word)),
            (_, Some(Code::Piped)) if self.is_shell() => vec![unknown()],
            (_, Some(Code::File(words))) if self.is_shell() => {
                let mut words = words.to_vec();
                if !words[0].text.contains('/') && words[0].is_known() {
                    words[0] = Word::literal(&format!("./{}", words[0].text));
                }
                vec![Inner::Command(Self::new(words))]
            }
            ("eval", _) => code(after_options(arguments, &[])),
            ("watch", _) => code(after_options(arguments, &["-n", "--interval"])),
            ("trap", _) => code(after_options(arguments, &[]).get(..1).unwrap_or_default()),
            ("alias", _) => arguments
                .iter()
                .filter_map(|word| Some(Inner::Code(word.text.split_once('=')?.1.into())))
                .collect(),
            ("su" | "script" | "flock" | "npx", _)
                if arguments.iter().take(3).any(is_command_option) =>
            {
                let rest = after(&["-c", "--command"]).unwrap_or_default();
                code(rest.get(..1).unwrap_or_default())
            }
            ("env", _) if leading().any(splits) => {
                let mut started: Vec<_> =
                    code(after(&["-S", "--split-string"]).unwrap_or_default());
                started.push(unknown());
                started
            }
            ("find", _) => {
                let actions = arguments
                    .split(|word| FIND_ACTIONS.contains(&word.text.as_str()))
                    .skip(1);
                let command = |action: &[Word]| {
                    let mut words: Vec<_> = action
                        .iter()
                        .take_while(|word| word.text != ";" && word.text != "+")
                        .cloned()
                        .collect();
                    words
                        .iter_mut()
                        .filter(|word| word.text.contains("{}"))
                        .for_each(mark_unknown);
                    Inner::Command(Self::new(words))
                };
                actions.map(command).collect()
            }
            ("git", _) => {
                let sets_alias = |word: &Word| word.text.to_lowercase().contains("alias.");
                Vec::from_iter(self.git_options().iter().any(sets_alias).then(unknown))
            }
            _ => Vec::from_iter(self.wrapped().map(|(_, inner)| Inner::Command(inner))),
        }
    }
}

/// git's arguments from the subcommand on.
pub fn git_arguments(arguments: &[Word]) -> &[Word] {
    after_options(
        arguments,
        &[
            "-C",
            "-c",
            "--git-dir",
            "--work-tree",
            "--namespace",
            "--config-env",
            "--attr-source",
        ],
    )
}

/// The text that `xargs -I` replaces.
fn replacement_mark(options: &[Word]) -> Option<String> {
    let at = options
        .iter()
        .position(|word| has_any(std::slice::from_ref(word), &["-I", "-i", "--replace"]))?;
    Some(match options[at].text.split_once(['I', 'i', '=']) {
        Some((_, mark)) if !mark.is_empty() => mark.into(),
        _ if options[at].text.ends_with('I') => options.get(at + 1)?.text.clone(),
        _ => "{}".into(),
    })
}

fn mark_unknown(word: &mut Word) {
    let text = std::mem::take(&mut word.text);
    word.holes.clear();
    word.push_hole(&text);
}
