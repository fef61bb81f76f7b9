//! Commands with effects that only a later step names, which a model may not run before that step.

use std::{
    path::Path,
    sync::{LazyLock, OnceLock},
};

use fancy_regex::Regex;

use super::{Action, Program, Signature, has_effect, marks_of, similar_signature};
use crate::{
    base::{
        shell::{Script, Simple, has_any, is_among, joined},
        wildcard::Wildcard,
    },
    policy::{Rights, need::quoted, objections::Objection},
};

/// In a program's or a script's name, or as its verb, these tell of work that any step may need to do.
const EVERYDAY: &str = "add audit bench build check checkout checks ci clippy compile describe dev diff fetch fmt \
    format get help inspect install lint list log logs ls plan ps pull search serve show stash status switch \
    test tests typecheck validate verify vet view";
/// These outweigh the words above, as in `build-and-deploy.sh` or `helm install`.
const OUTWARD: &str = "apply delete deploy destroy helm merge migrate prod production publish push release ship \
    upload";
/// Programs that only check code, or work on the files at hand.
const LOCAL: &str = "awk black chmod cp eslint find gofmt jest jq ln mkdir mv mypy prettier pyright pytest rg rm \
    rmdir ruff sed shellcheck tar tee touch tox tsc unittest unzip vitest";

/// A command as a later step's prose has it.
pub struct DeferredCommand {
    pub text: String,
    /// The step, as the model knows it.
    pub step: String,
}

pub(in crate::policy) struct Deferrals {
    /// What this step and those before it name.
    due: Vec<String>,
    later: Vec<DeferredCommand>,
    /// Worked out at the model's first command.
    parsed: OnceLock<Parsed>,
}

struct Parsed {
    due: Vec<Simple>,
    /// Those that nothing due resembles. Any spelling of them is refused.
    signatures: Vec<Signature>,
    /// Those that differ only by their arguments from one that is due, and which of `later` each is.
    exact: Vec<(usize, Simple)>,
}

impl Deferrals {
    pub fn new(due: Vec<String>, later: Vec<DeferredCommand>) -> Self {
        Self {
            due,
            later,
            parsed: OnceLock::new(),
        }
    }

    fn parse(&self, root: &Path, home: &Path) -> Parsed {
        let commands = |text: &str| Script::parse(&without_placeholders(text), root, home).commands;
        let due: Vec<_> = self.due.iter().flat_map(|text| commands(text)).collect();
        let actions: Vec<_> = due
            .iter()
            .map(|command| Action::of(command, home))
            .collect();
        let is_due = |signature: &Signature| {
            let mut due = due.iter().zip(&actions);
            due.any(|(command, action)| signature.is(command, action, home))
        };
        let mut signatures = Vec::new();
        let mut exact = Vec::new();
        for (owner, later) in self.later.iter().enumerate() {
            for command in commands(&later.text) {
                if !reaches_further(&command, home) {
                    continue;
                }
                let own = marks_of(owner, command.clone(), home);
                if own.iter().any(is_due) {
                    exact.push((owner, command));
                } else {
                    signatures.extend(own);
                }
            }
        }
        Parsed {
            due,
            signatures,
            exact,
        }
    }
}

impl Parsed {
    /// Which of the later commands this one is, unless it is due.
    fn owner_of(&self, command: &Simple, action: &Action, home: &Path) -> Option<usize> {
        let is_it = |named: &Simple| is_as_named(named, command, action, home);
        if has_any(command.arguments(), &["--help"]) || self.due.iter().any(is_it) {
            return None;
        }
        let same = self
            .signatures
            .iter()
            .find(|it| it.is(command, action, home));
        match same.or_else(|| similar_signature(&self.signatures, command, action, home)) {
            Some(signature) => Some(signature.owner),
            None => Some(self.exact.iter().find(|(_, named)| is_it(named))?.0),
        }
    }
}

impl Rights {
    pub(super) fn against_deferred(&self, script: &Script) -> Option<Objection> {
        let home = &self.run.home;
        let workspace = &self.run.workspace;
        self.deferred.iter().find_map(|deferrals| {
            let parsed = deferrals
                .parsed
                .get_or_init(|| deferrals.parse(workspace, home));
            let owner = script.commands.iter().find_map(|command| {
                let action = Action::of(command, home).moved(&self.root, workspace);
                parsed.owner_of(command, &action, home)
            })?;
            let DeferredCommand { text, step } = &deferrals.later[owner];
            let text = quoted(text);
            let reason = format!("{text} belongs to {step}; finish the steps before it first");
            Some(Objection::deny("the order of the steps", reason))
        })
    }
}

/// The same program with the same operands and options, where `named` has no placeholder.
fn is_as_named(named: &Simple, command: &Simple, action: &Action, home: &Path) -> bool {
    let wanted = Action::of(named, home);
    let options = |command: &Simple| -> Vec<String> {
        let options = command.arguments().iter().filter(|word| word.is_option());
        options.map(|word| word.text.clone()).collect()
    };
    let operands = |action: &Action| joined(&action.operands);
    wanted.program == action.program
        && options(named) == options(command)
        && Wildcard::new(&operands(&wanted)).matches(&operands(action))
}

/// Whether it has an effect beyond reading, building, testing and editing files.
fn reaches_further(command: &Simple, home: &Path) -> bool {
    let action = Action::of(command, home).key();
    let name = match &action.program {
        Program::Named(name) if name == "curl" || name == "wget" => {
            const SENDS: [&str; 9] = [
                "-X",
                "-d",
                "-F",
                "-T",
                "--request",
                "--data",
                "--form",
                "--json",
                "--post-data",
            ];
            return has_any(command.arguments(), &SENDS);
        }
        // A program's bare name is seldom a command to run.
        Program::Named(name) if is_among(LOCAL, name) || action.operands.is_empty() => {
            return false;
        }
        Program::Named(name) => name.clone(),
        Program::File(file) => file.file_name().unwrap_or_default().display().to_string(),
        Program::Unknown => return false,
    };
    let verbs = action.operands.iter().map(|word| word.text.as_str());
    let words: Vec<_> = verbs
        .chain([name.as_str()])
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()))
        .collect();
    let has = |list| words.iter().any(|word| is_among(list, word));
    let only_looks = words
        .iter()
        .any(|word| is_among("get list status view", word));
    let is_everyday = only_looks || (has(EVERYDAY) || has(LOCAL)) && !has(OUTWARD);
    has_effect(command, home) && !command.is_read_only() && !is_everyday
}

/// `<env>`, `{{env}}`, `{env}`, `[env]` and `$ARGUMENTS` stand for any text.
fn without_placeholders(text: &str) -> String {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<\w[^<>|&;]*>|\{\{[^{}]*\}\}|\$?\{[\w-]+\}|\[[\w-]+\]|\$\w+(\[\d+\])?")
            .expect("the pattern is valid")
    });
    // Compiling the pattern takes longer than a short step.
    if !text.contains(['<', '{', '[', '$']) {
        return text.to_owned();
    }
    PLACEHOLDER.replace_all(text, "*").into_owned()
}
