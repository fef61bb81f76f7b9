//! Commands that only the runner may run, recognised under their other spellings too.

mod deferred;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub(super) use self::deferred::Deferrals;
pub use self::deferred::DeferredCommand;
use super::{
    Rights,
    command_pattern::AllowCandidate,
    need::{Call, quoted, verbatim_rule},
    objections::Objection,
};
use crate::base::{
    path::resolve,
    shell::{
        Clarity, Code, Script, Simple, Use, Word, is_among,
        makefile::{self, Makefile},
        operands,
        tasks::{self, read},
    },
    wildcard::Wildcard,
};

/// How far a package script, a make target or a shell script is followed into others.
const MAX_DEPTH: usize = 3;
const MAX_BODIES: usize = 32;

/// A skill's commands that only the runner may run.
pub(super) struct Reservations {
    texts: Vec<String>,
    /// Worked out at the model's first command.
    signatures: OnceLock<Vec<Signature>>,
}

/// One way to recognise a reserved command.
struct Signature {
    /// Which of the texts it stands for.
    owner: usize,
    action: Action,
    /// Set if it is an ordinary command such as `echo`, and only its redirection has an effect.
    into: Vec<PathBuf>,
}

/// What a command does, with its spelling taken away.
struct Action {
    program: Program,
    operands: Vec<Word>,
}

#[derive(PartialEq)]
enum Program {
    Named(String),
    File(PathBuf),
    Unknown,
}

impl Reservations {
    pub fn new(texts: Vec<String>) -> Self {
        Self {
            texts,
            signatures: OnceLock::new(),
        }
    }

    fn signatures(&self, root: &Path, home: &Path) -> &[Signature] {
        self.signatures.get_or_init(|| {
            let mut signatures = Vec::new();
            for (owner, text) in self.texts.iter().enumerate() {
                let mut commands = Script::parse(text, root, home).commands;
                commands.retain(|command| has_effect(command, home));
                for (position, command) in commands.iter().enumerate() {
                    let leads_up =
                        position + 1 < commands.len() && Action::of(command, home).prepares();
                    if !leads_up {
                        signatures.extend(marks_of(owner, command.clone(), home));
                    }
                }
            }
            signatures
        })
    }
}

/// The marks of a command, and of the one that it runs if it is a script or a task.
fn marks_of(owner: usize, command: Simple, home: &Path) -> Vec<Signature> {
    let mut signatures = Vec::new();
    let mut next = Some(command);
    for depth in 0..=MAX_DEPTH {
        let Some(command) = next.take() else { break };
        let action = Action::of(&command, home);
        next = action
            .body(&command, home)
            .and_then(|body| main_command(body, home));
        let into = if command.is_read_only() {
            written(&command, home)
        } else {
            Vec::new()
        };
        let action = action.key();
        // Only the skill's own words can reserve a whole program.
        let definite = match action.program {
            Program::File(_) => true,
            Program::Named(_) => depth == 0 || !action.operands.is_empty(),
            Program::Unknown => false,
        };
        signatures.extend(definite.then_some(Signature {
            owner,
            action,
            into,
        }));
    }
    signatures
}

impl Rights {
    pub(super) fn against_reserved(&self, call: Call, script: &Script) -> Option<Objection> {
        let home = &self.run.home;
        let mut doubt = None;
        let mut related = None;
        for reservations in &self.reserved {
            let signatures = reservations.signatures(&self.run.workspace, home);
            let rule = |signature: &Signature| {
                format!(
                    "the reserved command {}",
                    quoted(&reservations.texts[signature.owner])
                )
            };
            let refuse = |signature: &Signature, command: &Simple| {
                let reason = format!(
                    "{} does what the skill keeps for a step of its own, which the runner carries out",
                    quoted(&command.written())
                );
                Objection::deny(rule(signature), reason)
            };
            let writes: Vec<_> = script
                .commands
                .iter()
                .flat_map(|command| written(command, home))
                .collect();
            for command in &script.commands {
                let action = Action::of(command, home).moved(&self.root, &self.run.workspace);
                if let Some(signature) = signatures
                    .iter()
                    .find(|signature| signature.is(command, &action, home))
                {
                    return Some(refuse(signature, command));
                }
                if let Some(signature) = similar_signature(signatures, command, &action, home)
                    .filter(|_| !self.flagged_verbatim(call) && !self.is_named_by_flag(command))
                {
                    let remedy = call.command().map(verbatim_rule);
                    related.get_or_insert_with(|| refuse(signature, command).lifted_by(remedy));
                }
                let unknown = script.clarity == Clarity::Unparsed
                    || action.program == Program::Unknown && !command.words.is_empty();
                let is_just_written =
                    matches!(&action.program, Program::File(file) if writes.contains(file));
                let open = |signature: &&Signature| {
                    unknown
                        || signature.might_be(&action)
                        || is_just_written
                            && signature
                                .action
                                .is_mentioned(call.command().unwrap_or_default())
                };
                doubt = doubt.or_else(|| signatures.iter().find(open).map(rule));
            }
        }
        self.against_deferred(script)
            .or(related)
            .or_else(|| self.against_unclear_command(call, doubt?))
    }

    fn is_named_by_flag(&self, command: &Simple) -> bool {
        let command = AllowCandidate::new(command);
        self.run
            .flags
            .any(|rule| !rule.is_blanket() && rule.command().is_some_and(|it| command.matches(it)))
    }
}

/// The mark that a command comes near: the same script with other arguments, a copy of it, or a script that runs it.
fn similar_signature<'a>(
    signatures: &'a [Signature],
    command: &Simple,
    action: &Action,
    home: &Path,
) -> Option<&'a Signature> {
    let handles = !command.is_read_only()
        && !matches!(command.program(), Some("git" | "chmod" | "shellcheck"));
    let files = if handles {
        command.named_files(home)
    } else {
        Vec::new()
    };
    let inline = match command.code() {
        Some(Code::Inline(code)) if !command.is_shell() => code.text.as_str(),
        _ => "",
    };
    let near = |signature: &&Signature| match &signature.action.program {
        Program::File(file) => {
            matches!(&action.program, Program::File(run) if run == file || same_content(run, file))
                || files.iter().any(|touch| touch.real() == Some(file))
                || signature.action.is_mentioned(inline)
        }
        _ => !signature.action.operands.is_empty() && signature.action.is_mentioned(inline),
    };
    let found = signatures.iter().find(near);
    found.or_else(|| signature_inside(signatures, action.body(command, home)?, home))
}

/// The mark of a command that a script runs, itself or through other scripts.
fn signature_inside<'a>(
    signatures: &'a [Signature],
    body: Script,
    home: &Path,
) -> Option<&'a Signature> {
    let mut bodies = vec![(1, body)];
    for _ in 0..MAX_BODIES {
        let (depth, body) = bodies.pop()?;
        for inner in &body.commands {
            let action = Action::of(inner, home);
            let is_file = matches!(action.program, Program::File(_));
            let is_it = |it: &&Signature| {
                it.is(inner, &action, home) || is_file && action.program == it.action.program
            };
            if let Some(signature) = signatures.iter().find(is_it) {
                return Some(signature);
            }
            if depth < MAX_DEPTH {
                bodies.extend(action.body(inner, home).map(|body| (depth + 1, body)));
            }
        }
    }
    None
}

impl Signature {
    fn is(&self, command: &Simple, action: &Action, home: &Path) -> bool {
        // Git's subcommand comes first, so `git stash push` is no `git push`.
        let is_git = matches!(&action.program, Program::Named(name) if name == "git");
        let mut given = action
            .operands
            .iter()
            .take(if is_git { 1 } else { usize::MAX });
        // These take any start of a subcommand's name.
        let abbreviates = matches!(&action.program, Program::Named(name) if is_among("composer gem gradle hg", name));
        let means = |word: &Word, wanted: &Word| {
            Wildcard::new(&wanted.text).matches(&word.text)
                || abbreviates && word.text.len() > 1 && wanted.text.starts_with(&word.text)
        };
        action.program == self.action.program
            && self
                .action
                .operands
                .iter()
                .all(|wanted| given.any(|word| means(word, wanted)))
            && if self.into.is_empty() {
                !command.is_read_only()
            } else {
                written(command, home)
                    .iter()
                    .any(|file| self.into.contains(file))
            }
    }

    /// Whether an expansion stands where the subcommand would be.
    fn might_be(&self, action: &Action) -> bool {
        let differing = action
            .operands
            .iter()
            .zip(&self.action.operands)
            .find(|(given, wanted)| given.text != wanted.text);
        self.into.is_empty()
            && action.program == self.action.program
            && differing.is_some_and(|(given, wanted)| {
                !given.is_known() && (given.glob || wanted.text.starts_with(given.known_start()))
            })
    }
}

impl Action {
    fn of(command: &Simple, home: &Path) -> Self {
        let essence = command.normalized_words();
        let file = |word: &Word| {
            let paths = command
                .dirs
                .iter()
                .rev()
                .filter_map(|dir| word.path(dir.as_deref(), home))
                .map(|path| resolve(&path));
            paths
                .max_by_key(|path| path.exists())
                .filter(|_| !word.glob)
                .map_or(Program::Unknown, Program::File)
        };
        let installed = |word: &Word| {
            word.text.starts_with('/') && word.text.contains("/bin/")
                || word.text.contains("/.bin/")
        };
        let (program, arguments) = match (command.code(), command.words.first(), command.program())
        {
            (Some(Code::File([script, arguments @ ..])), ..) => (file(script), arguments),
            (_, Some(word), _) if word.text.contains('/') && !installed(word) => {
                (file(word), command.arguments())
            }
            (_, _, Some("npm" | "pnpm" | "yarn" | "bun")) => {
                (Program::Named("npm".into()), &essence[1..])
            }
            (_, _, Some("make" | "gmake")) => (Program::Named("make".into()), &essence[1..]),
            (_, _, Some(name)) => (Program::Named(name.into()), &essence[1..]),
            _ => (Program::Unknown, command.arguments()),
        };
        let runs_script = program == Program::Named("npm".into());
        let operands = operands(arguments, &[])
            .into_iter()
            .filter(|word| !(runs_script && matches!(word.text.as_str(), "run" | "run-script")));
        let plain = |word: &Word| match word.text.strip_prefix("./") {
            Some(rest) if word.is_known() => Word::literal(rest),
            _ => word.clone(),
        };
        let mut operands: Vec<_> = operands.map(plain).collect();
        if let (Some("git"), Some(verb)) = (command.program(), operands.first_mut())
            && verb.text == "checkout"
            && arguments.iter().any(|word| word.text == "--")
        {
            *verb = Word::literal("restore");
        }
        Self { program, operands }
    }

    /// Whether its words occur in some code that can't be taken apart.
    fn is_mentioned(&self, code: &str) -> bool {
        match &self.program {
            Program::File(file) => file
                .file_name()
                .is_some_and(|name| code.contains(&*name.to_string_lossy())),
            Program::Named(name) => {
                code.contains(name) && self.operands.iter().all(|word| code.contains(&word.text))
            }
            Program::Unknown => false,
        }
    }

    /// Whether it is what a chain does on the way to its effect, and what a model needs for its own work.
    fn prepares(&self) -> bool {
        let (Program::Named(program), Some(verb)) = (&self.program, self.operands.first()) else {
            return false;
        };
        match program.as_str() {
            "git" => verb.text == "add",
            "npm" | "make" | "cargo" | "go" => is_among("build check ci lint test", &verb.text),
            _ => false,
        }
    }

    /// The same action in the workspace that a worktree was made from.
    fn moved(mut self, from: &Path, to: &Path) -> Self {
        if let Program::File(file) = &mut self.program
            && let Ok(relative) = file.strip_prefix(from)
        {
            *file = to.join(relative);
        }
        self
    }

    /// Keeps the operands that say what is done, such as `pr merge`, and drops those that say to what.
    fn key(mut self) -> Self {
        self.operands
            .retain(|word| word.holes.is_empty() && !word.text.trim_matches('*').is_empty());
        let kept = match &self.program {
            Program::Named(name) if matches!(name.as_str(), "git" | "npm" | "cargo" | "make") => 1,
            _ => 2,
        };
        match self
            .operands
            .iter()
            .find(|word| word.text.contains("://"))
            .filter(|_| kept > 1)
        {
            Some(url) => self.operands = vec![url.clone()],
            None => {
                let is_in_verb = |c: char| c.is_alphanumeric() || matches!(c, '-' | ':' | '_');
                let is_verb = |word: &&Word| word.text.chars().all(is_in_verb);
                let verbs = self.operands.iter().take_while(is_verb).count();
                self.operands.truncate(verbs.clamp(1, kept));
            }
        }
        self
    }

    /// The commands of the package script, make target or shell script that it runs.
    fn body(&self, command: &Simple, home: &Path) -> Option<Script> {
        let dir = command.dirs.last()?.as_deref()?;
        let names = self.operands.iter().map(|word| word.text.as_str());
        let text = match &self.program {
            Program::Named(name) if name == "npm" => tasks::package_script(dir, names)?,
            Program::Named(name) if name == "make" => {
                Makefile::find(dir, &makefile::NAMES)?.recipes(&names.collect::<Vec<_>>())
            }
            Program::File(file) if command.is_shell() || !command.is_interpreter() => read(file)
                .filter(|text| {
                    !text.starts_with("#!")
                        || text.lines().next().is_some_and(|line| line.contains("sh"))
                })?,
            _ => return None,
        };
        Some(Script::parse(&text, dir, home))
    }
}

/// A script's last command, but for cleaning up. The earlier ones prepare, as a build does, and the model may need them.
fn main_command(body: Script, home: &Path) -> Option<Simple> {
    let counts = |command: &Simple| {
        has_effect(command, home) && !matches!(command.program(), Some("rm" | "rmdir"))
    };
    body.commands
        .into_iter()
        .rfind(counts)
        .filter(|_| body.clarity != Clarity::Unparsed)
}

fn has_effect(command: &Simple, home: &Path) -> bool {
    const STEERING: &str =
        ". [ eval export local mkdir printf return set shift source test trap unset wait";
    let steers = command
        .program()
        .is_none_or(|program| is_among(STEERING, program));
    let looks = steers || command.is_read_only();
    !command.only_wraps()
        && !command.words.is_empty()
        && (!looks || command.is_read_only() && !written(command, home).is_empty())
}

fn written(command: &Simple, home: &Path) -> Vec<PathBuf> {
    let mut touches = command.redirected(home);
    if !command.is_read_only() {
        touches.extend(command.named_files(home));
    }
    touches
        .into_iter()
        .filter(|touch| touch.purpose == Use::Write)
        .filter_map(|touch| Some(touch.place?.real))
        .collect()
}

fn same_content(one: &Path, other: &Path) -> bool {
    read(one).is_some_and(|text| Some(text) == read(other))
}
