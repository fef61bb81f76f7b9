//! The shell text behind `make TARGET`, as far as it can be read without running make's functions.

use std::{cell::Cell, collections::HashMap, path::Path, sync::LazyLock};

use indexmap::IndexSet;
use regex::{Captures, Regex};
use skillrun_grammar::Wildcard;

use super::tasks::read;
use crate::base::path::entries;

/// In the order in which make looks for them.
pub const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const MAX_INCLUDES: usize = 64;
const MAX_TARGETS: usize = 500;
/// Of variables inside variables.
const MAX_NESTING: usize = 8;
/// A few variables can stand for text of any size.
const MAX_EXPANDED_BYTES: usize = 1 << 20;
const BUILT_IN: [(&str, &str); 3] = [("MAKE", "make"), ("CURDIR", "."), ("SHELL", "sh")];
const DEFAULT_GOAL: &str = ".DEFAULT_GOAL";
const OPTIONS_WITH_A_VALUE: [&str; 8] = [
    "-C",
    "-f",
    "-I",
    "-o",
    "-W",
    "--directory",
    "--file",
    "--makefile",
];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:export|override) +)*([^\s:=?+!]+)\s*(:*|[?+!])=\s*(.*)")
        .expect("the pattern is valid")
});
/// `$$`, `$(NAME)` or `$(NAME:FROM=TO)`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$[({]([^\s$(){}:]+)(?::([^\s$(){}=]+)=([^\s$(){}]*))?[)}]")
        .expect("the pattern is valid")
});
static DEPENDENCY_LIST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.(?:d|deps?|depend)(?:$|/)").expect("the pattern is valid"));

/// A makefile, with the files that it includes. Both branches of a conditional count.
#[derive(Default)]
pub struct Makefile {
    rules: Vec<Rule>,
    variables: HashMap<String, String>,
    expanded_bytes: Cell<usize>,
    includes: Vec<String>,
    /// The included files that a compiler writes.
    dependency_lists: Vec<String>,
}

/// The files that a makefile includes, from make's folder.
pub struct Includes<'a> {
    pub written: Vec<&'a str>,
    /// Those that a rule or a compiler makes, so that make can do without them.
    pub generated: Vec<&'a str>,
}

/// One rule. Several may share a target.
struct Rule {
    targets: Vec<String>,
    prerequisites: String,
    lines: Vec<String>,
}

impl Rule {
    fn names(&self, target: &str) -> bool {
        self.targets.iter().any(|name| name == target)
    }

    fn has_commands(&self) -> bool {
        self.lines.iter().any(|line| !line.trim().is_empty())
    }
}

/// What the rules for one target add up to.
#[derive(Default)]
struct Recipe {
    prerequisites: Vec<String>,
    commands: String,
}

impl Makefile {
    /// The first of these files in `dir`.
    pub fn find(dir: &Path, names: &[&str]) -> Option<Self> {
        let text = names.iter().find_map(|name| read(&dir.join(name)))?;
        let mut makefile = Self {
            variables: BUILT_IN
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            ..Self::default()
        };
        makefile.parse(dir, &text);
        Some(makefile)
    }

    pub fn has_target(&self, target: &str) -> bool {
        self.rules.iter().any(|rule| rule.names(target))
    }

    pub fn includes(&self) -> Includes<'_> {
        let is_made = |name: &&str| {
            let working = self.rules.iter().filter(|rule| rule.has_commands());
            let mut targets = working.flat_map(|rule| &rule.targets);
            targets.any(|target| target != "%" && stem(target, name).is_some())
        };
        let (mut generated, written): (Vec<_>, _) =
            self.includes.iter().map(String::as_str).partition(is_made);
        generated.extend(self.dependency_lists.iter().map(String::as_str));
        Includes { written, generated }
    }

    /// For each target that these arguments ask for: its prerequisites, as a command, and then its own lines.
    pub fn recipes(&self, args: &[&str]) -> String {
        let mut text = String::new();
        for goal in self.goals(args) {
            let recipe = self.recipe(&goal);
            if !recipe.prerequisites.is_empty() {
                text += &format!("make {}\n", recipe.prerequisites.join(" "));
            }
            text += &recipe.commands;
        }
        text
    }

    /// The lines of the targets that these arguments ask for, and of all that those need.
    pub fn all_commands(&self, args: &[&str]) -> String {
        let recipes = self.reached(args).into_iter();
        recipes.map(|(_, recipe)| recipe.commands).collect()
    }

    /// Those of the same targets that are named like a task, and that make skips if a file has that name.
    pub fn skippable(&self, args: &[&str]) -> Vec<String> {
        let phony = self.rules.iter().filter(|rule| rule.names(".PHONY"));
        let phony: Vec<_> = phony
            .flat_map(|rule| rule.prerequisites.split_whitespace())
            .collect();
        let mut targets = self.reached(args);
        targets.retain(|(name, recipe)| {
            !recipe.commands.trim().is_empty()
                && self.has_target(name)
                && !name.contains(['.', '/'])
                && !phony.contains(&name.as_str())
        });
        targets.into_iter().map(|(name, _)| name).collect()
    }

    fn reached(&self, args: &[&str]) -> Vec<(String, Recipe)> {
        let mut targets = IndexSet::<_>::from_iter(self.goals(args));
        let mut recipes = Vec::new();
        while let Some(target) = targets
            .get_index(recipes.len())
            .filter(|_| recipes.len() < MAX_TARGETS)
        {
            let recipe = self.recipe(target);
            targets.extend(recipe.prerequisites.iter().cloned());
            recipes.push(recipe);
        }
        targets.into_iter().zip(recipes).collect()
    }

    fn goals(&self, args: &[&str]) -> Vec<String> {
        let is_goal = |(index, arg): &(usize, &&str)| {
            let is_value = args[..*index]
                .last()
                .is_some_and(|option| OPTIONS_WITH_A_VALUE.contains(option));
            !is_value && !arg.starts_with('-') && !arg.contains('=') && arg.parse::<u32>().is_err()
        };
        let goals = args.iter().enumerate().filter(is_goal);
        let mut goals: Vec<_> = goals.map(|(_, goal)| goal.to_string()).collect();
        if goals.is_empty() {
            goals.extend(self.default_goal());
        }
        goals
    }

    fn default_goal(&self) -> Option<String> {
        let is_special =
            |name: &str| name.contains('%') || name.starts_with('.') && !name.contains('/');
        let mut targets = self.rules.iter().flat_map(|rule| &rule.targets);
        let named = self
            .variables
            .get(DEFAULT_GOAL)
            .map(|goal| self.expand(goal));
        named
            .filter(|goal| !goal.is_empty())
            .or_else(|| targets.find(|name| !is_special(name)).cloned())
    }

    fn recipe(&self, target: &str) -> Recipe {
        let is_named = self.has_target(target);
        let mut working = self.rules.iter().filter(|rule| !rule.lines.is_empty());
        let has_commands = working.any(|rule| rule.names(target));
        let mut recipe = Recipe::default();
        for rule in &self.rules {
            let Some(stem) = rule.targets.iter().find_map(|name| stem(name, target)) else {
                continue;
            };
            // A pattern is only for a target with no commands of its own, and a bare `%` for one with no rule.
            if !stem.is_empty() && (has_commands || is_named && stem == target) {
                continue;
            }
            let needed = rule.prerequisites.split_whitespace();
            let needed = needed.filter(|name| *name != "|");
            let needed: Vec<_> = needed.map(|name| name.replacen('%', stem, 1)).collect();
            let first = needed.first().map_or("", String::as_str);
            let fill = |text: &str| {
                text.replace("$@", target)
                    .replace("$*", stem)
                    .replace("$<", first)
            };
            for line in &rule.lines {
                let line = self.expand(line);
                let command = line.trim_start_matches([' ', '\t', '@', '-', '+']);
                let parts: Vec<_> = command.split("$$").map(fill).collect();
                recipe.commands += &(parts.join("$") + "\n");
            }
            recipe.prerequisites.extend(needed);
        }
        recipe
    }

    fn parse(&mut self, dir: &Path, text: &str) {
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix('\t')
                && let Some(rule) = self.rules.last_mut()
            {
                rule.lines.push(command.to_owned());
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim();
            match line.split_once([' ', '\t']).unwrap_or((line, "")) {
                ("include" | "-include" | "sinclude", names) => self.include(dir, names),
                ("define", name) => {
                    let body: Vec<_> = lines
                        .by_ref()
                        .take_while(|line| line.trim() != "endef")
                        .collect();
                    let name = name.trim_matches([' ', ':', '=']);
                    self.variables.insert(name.to_owned(), body.join("\n"));
                }
                ("ifeq" | "ifneq" | "else" | "vpath", _) => {}
                _ => match ASSIGNMENT.captures(line).map(|found| found.extract()) {
                    Some((_, [name, operator, value])) => self.assign(name, operator, value),
                    None => self.add_rule(line),
                },
            }
        }
    }

    /// `operator` is what stands before the `=`.
    fn assign(&mut self, name: &str, operator: &str, value: &str) {
        let value = match (operator, self.variables.get(name)) {
            ("!", _) | ("?", Some(_)) => return,
            ("+", Some(old)) => format!("{old} {value}"),
            (":" | "::", _) => self.expand(value),
            _ => value.to_owned(),
        };
        self.variables.insert(name.to_owned(), value);
    }

    fn add_rule(&mut self, line: &str) {
        let (head, command) = line.split_once(';').unzip();
        let head = self.expand(head.unwrap_or(line));
        let Some((targets, needed)) = split_rule(&head) else {
            return;
        };
        self.rules.push(Rule {
            targets: targets.split_whitespace().map(str::to_owned).collect(),
            prerequisites: needed.to_owned(),
            lines: command.map(str::to_owned).into_iter().collect(),
        });
    }

    fn include(&mut self, dir: &Path, names: &str) {
        let names = self.expand(names).replace("$(wildcard ", "");
        let names = names
            .split_whitespace()
            .map(|name| name.trim_end_matches(')'));
        // What follows a function or an unknown variable may be its arguments.
        for name in names
            .take_while(|name| !name.contains('$'))
            .flat_map(|name| matching(dir, name))
        {
            if DEPENDENCY_LIST.is_match(&name) {
                self.dependency_lists.push(name);
            } else if self.includes.len() < MAX_INCLUDES && !self.includes.contains(&name) {
                let text = read(&dir.join(&name)).unwrap_or_default();
                self.includes.push(name);
                self.parse(dir, &text);
            }
        }
    }

    /// Writes out the variables that are known, and leaves the others.
    fn expand(&self, text: &str) -> String {
        self.expand_to(text, MAX_NESTING)
    }

    fn expand_to(&self, text: &str, depth: usize) -> String {
        let replace = |found: &Captures| {
            let value = found
                .get(1)
                .and_then(|name| self.variables.get(name.as_str()));
            match value.filter(|_| depth > 0 && self.expanded_bytes.get() < MAX_EXPANDED_BYTES) {
                Some(value) => {
                    self.expanded_bytes.update(|bytes| bytes + value.len());
                    let value = self.expand_to(value, depth - 1);
                    match found.get(2).zip(found.get(3)) {
                        Some((from, to)) => substitute(&value, from.as_str(), to.as_str()),
                        None => value,
                    }
                }
                None => found[0].to_owned(),
            }
        };
        REFERENCE.replace_all(text, replace).into_owned()
    }
}

/// Whether the text only says which files need which, as a compiler's list does. That can't make a failure pass.
pub fn only_lists_dependencies(text: &str) -> bool {
    let text = text.replace("\\\n", " ");
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    // A special target, such as `.IGNORE`, changes how make works.
    let is_file = |target: &str| !target.starts_with('.') || target.contains('/');
    lines.all(|line| {
        let is_plain = !line.starts_with('\t') && !line.contains(['$', '=', ';', '%']);
        let targets = line.split_once(':').map(|(targets, _)| targets);
        line.starts_with('#')
            || is_plain && targets.is_some_and(|it| it.split_whitespace().all(is_file))
    })
}

/// `$(NAME:FROM=TO)`, which without a `%` replaces the end of each word.
fn substitute(value: &str, from: &str, to: &str) -> String {
    let prefix = if from.contains('%') { "" } else { "%" };
    let from = format!("{prefix}{from}");
    let to = format!("{prefix}{to}");
    let replace = |word: &str| {
        // It may be the last argument of `wildcard`.
        let name = word.trim_end_matches(')');
        match stem(&from, name) {
            Some(stem) => to.replacen('%', stem, 1) + &word[name.len()..],
            None => word.to_owned(),
        }
    };
    Vec::from_iter(value.split_whitespace().map(replace)).join(" ")
}

/// A rule's targets and prerequisites. Neither `$(info a: b)` nor `test: CI = 1` is a rule.
fn split_rule(line: &str) -> Option<(&str, &str)> {
    let (targets, needed) = line.split_once(':')?;
    let is_in_a_call = targets.matches('(').count() > targets.matches(')').count();
    let sets_a_variable = line.split("$(").next()?.contains('=');
    (!is_in_a_call && !sets_a_variable).then(|| (targets, needed.trim_start_matches(':')))
}

/// What `%` stands for if a rule's target matches: nothing, for a plain name.
fn stem<'a>(pattern: &str, target: &'a str) -> Option<&'a str> {
    match pattern.split_once('%') {
        Some((start, end)) => target.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == target).then_some(""),
    }
}

/// The name itself, or the files that match if its last part has a `*`.
fn matching(dir: &Path, name: &str) -> Vec<String> {
    if !name.contains('*') {
        return vec![name.to_owned()];
    }
    let (folder, pattern) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let pattern = Wildcard::new(pattern);
    let files = entries(&dir.join(folder)).filter_map(|file| file.file_name().into_string().ok());
    let mut found: Vec<_> = files
        .filter(|file| pattern.matches(file))
        .map(|file| format!("{folder}{file}"))
        .collect();
    found.sort();
    found
}
