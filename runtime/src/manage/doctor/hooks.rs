//! Hooks that can't start. Since hooks fail closed, each of these would block calls.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt};

use skillrun_grammar::Frontmatter;

use super::{Finding, Topic};
use crate::{
    base::{
        shell::{Clarity, Code, Script, Simple, Word, is_among},
        text::{count, shell_word},
    },
    config::hooks::HookError,
    project::Project,
    system::process::find_program,
    worker::hooks::HookSet,
};

const BUILTINS: &str = ". : [ [[ alias break builtin cd command continue declare echo eval exec exit export false hash \
    kill let local mapfile popd printf pushd pwd read readonly return set shift shopt source test time trap true type \
    typeset ulimit umask unset wait";

const TESTS: &str = "[ [[ command hash test type which";

pub fn examine(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    let set = all_hooks(project, &mut findings);
    for warning in set.warnings() {
        findings.push(Topic::Hooks.warning(warning, "correct or remove that hook"));
    }
    let commands = set.named_commands(&project.host.workspace);
    // One script often serves several events.
    let mut faults = BTreeMap::new();
    for (name, text) in &commands {
        let script = Script::parse(text, &project.host.workspace, &project.host.home);
        for command in &script.commands {
            if let Some((fault, fix)) = fault(project, &script, command) {
                faults.entry(fault).or_insert((name, fix));
            }
        }
    }
    findings.extend(faults.into_iter().map(|(fault, (name, fix))| {
        Topic::Hooks.error(format!("the hook {name} can't start: {fault}"), fix)
    }));
    if findings.is_empty() {
        findings.push(Topic::Hooks.ok(format!(
            "{}, with no script or program missing",
            count(commands.len(), "command hook")
        )));
    }
    findings
}

/// Those of the settings, the plugins, the skills and the agents.
fn all_hooks(project: &Project, findings: &mut Vec<Finding>) -> HookSet {
    let catalog = &project.catalog;
    let mut set = HookSet::default();
    let mut add = |with: &dyn Fn(&HookSet) -> Result<HookSet, HookError>| match with(&set) {
        Ok(larger) => set = larger,
        Err(error) => findings
            .push(Topic::Hooks.error(error, "correct it; until then no run that uses it starts")),
    };
    add(&|_| HookSet::from_settings(&project.settings));
    for plugin in catalog.plugins() {
        add(&|set| set.with_plugin(plugin));
    }
    for listed in catalog.skills() {
        if let Ok(skill) = catalog.find(&listed.name)
            && let Ok(front) = Frontmatter::read(&skill.source)
        {
            add(&|set| set.with_skill(&skill.name, &skill, &front));
        }
    }
    for agent in catalog.agents() {
        add(&|set| set.with_agent(&agent));
    }
    set
}

/// What is wrong with one command of a hook, and the fix.
fn fault(project: &Project, script: &Script, command: &Simple) -> Option<(String, String)> {
    let Project { host, settings, .. } = project;
    // A hook that first tests for a file or a program is meant to work without it.
    let is_test = |it: &&Simple| it.program().is_some_and(|name| is_among(TESTS, name));
    let tested = |word: &Word| {
        let mut tests = script.commands.iter().filter(is_test);
        tests.any(|test| test.arguments().contains(word))
    };
    let file = |word: &Word| {
        let paths = command
            .dirs
            .iter()
            .map(|dir| word.path(dir.as_deref(), &host.home));
        let paths: Vec<_> = paths
            .collect::<Option<_>>()
            .filter(|_| !word.glob && !tested(word))?;
        paths.into_iter().max_by_key(|path| path.exists())
    };
    let missing = |word: &Word| {
        let path = file(word).filter(|path| !path.exists())?;
        let fix = "restore that file, or correct or remove the hook";
        Some((format!("{} doesn't exist", host.shown(&path)), fix.into()))
    };
    let program = command.words.first().filter(|_| !command.inner)?;
    if program.text.contains('/') {
        let path = file(program)?;
        let runs = path
            .metadata()
            .is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
        let path = host.shown(&path);
        let word = match path.strip_prefix("~/") {
            Some(rest) => format!("~/{}", shell_word(rest)),
            None => shell_word(&path),
        };
        let fix = format!("run `chmod +x {word}`");
        return missing(program).or((!runs).then(|| (format!("{path} is not executable"), fix)));
    }
    let path = settings
        .env()
        .remove("PATH")
        .or(host.var("PATH").map(str::to_owned));
    let exempt = !program.is_known()
        || tested(program)
        || script.clarity != Clarity::Clear
        || is_among(BUILTINS, &program.text);
    if !exempt && find_program(&program.text, path).is_none() {
        return Some((
            format!("`{}` is not on PATH", program.text),
            format!("install {}, or remove the hook", program.text),
        ));
    }
    match command.code()? {
        Code::File([script, ..]) if script.text.contains(['/', '.']) => missing(script),
        _ => None,
    }
}
