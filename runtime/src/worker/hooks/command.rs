//! Hooks that are commands.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde_json::Value as Json;
use skillrun_grammar::{Script, ShellPiece, bind_shell};

use super::{
    Session,
    answer::Answer,
    hook::{Hook, Scope},
};
use crate::{
    config::hooks::{Command, Handler},
    project::plugin::replace_placeholders,
    system::{
        process::{Exit, Job, Processes, Program},
        workspace::HookState,
    },
};

/// Owns what it needs, since an `async` hook outlives its event.
pub(super) struct Launch {
    pub hook: Arc<Hook>,
    pub session: Arc<Session>,
    pub processes: Arc<Processes>,
    pub command: Command,
    pub cwd: PathBuf,
    pub input: Json,
}

impl Launch {
    pub async fn run(self) -> Answer {
        let started = self.try_run().await;
        started.unwrap_or_else(|cause| Answer::broken(format!("it could not be run: {cause}")))
    }

    async fn try_run(self) -> io::Result<Answer> {
        let hook = &self.hook;
        let session = &self.session;
        if let Some(shell) = &self.command.shell
            && !matches!(shell.as_str(), "bash" | "sh")
        {
            return Err(io::Error::other(format!("hooks run in bash, not {shell}")));
        }
        if let Some(plugin) = hook.scope.plugin() {
            fs_err::create_dir_all(&plugin.data)?;
        }
        let mut env = variables(&hook.scope, &session.workspace);
        let cwd = hook
            .scope
            .outer_dir(&session.workspace)
            .unwrap_or(&self.cwd);
        let mut job = Job::new(program(&self.command, &hook.scope, &env), cwd);
        env.push(("CLAUDECODE".into(), "1".into()));
        env.push(("CLAUDE_CODE_SESSION_ID".into(), session.id.clone()));
        let env_file = hook
            .event
            .is_start()
            .then(tempfile::NamedTempFile::new)
            .transpose()?;
        if let Some(file) = &env_file {
            env.push(variable("CLAUDE_ENV_FILE", file.path()));
        }
        job.env = env;
        job.stdin = Some(format!("{}\n", self.input).into_bytes());
        job.timeout = hook.timeout;

        let state = HookState::read(&session.workspace);
        let finished = self.processes.run(job).await?;
        state.note_changes(&session.run_dir)?;
        if let Some(file) = env_file {
            adopt_exports(file.path(), cwd, &self.processes).await?;
        }
        Ok(match finished.exit {
            Exit::Code(status) => {
                Answer::from_exit(hook.event, status, &finished.stdout, &finished.stderr)
            }
            Exit::TimedOut => Answer::timed_out(hook.timeout),
        })
    }
}

/// The command as a shell would see it, with the folders that it names filled in.
pub(super) fn shell_text(hook: &Hook, workspace: &Path) -> Option<String> {
    let Handler::Command(command) = hook.handler()? else {
        return None;
    };
    let scope = &hook.scope;
    let words = std::iter::once(&command.command).chain(command.args.iter().flatten());
    let text = match command.args {
        Some(_) => shlex::try_join(words.map(String::as_str)).unwrap_or_default(),
        None => command.command.clone(),
    };
    let outer_dir = scope.outer_dir(workspace);
    let from_here = |(name, value): (String, String)| {
        let inside = Path::new(&value).strip_prefix(outer_dir.unwrap_or(workspace));
        let path = Path::new(".").join(inside.ok()?);
        Some((name, path.to_string_lossy().trim_end_matches('/').into()))
    };
    let folders = variables(scope, workspace).into_iter();
    let text = spell_out(&text, &Vec::from_iter(folders.filter_map(from_here)));
    let Some(dir) = outer_dir else {
        return Some(text);
    };
    let dir = shlex::try_quote(dir.to_str()?).ok()?;
    Some(format!("cd {dir} && {{ {text}\n}}"))
}

/// As `shell_text`, with the folders outside the workspace too.
pub(super) fn full_text(hook: &Hook, workspace: &Path) -> Option<String> {
    let text = shell_text(hook, workspace)?;
    Some(spell_out(&text, &variables(&hook.scope, workspace)))
}

fn spell_out(text: &str, variables: &[(String, String)]) -> String {
    let fill = |text: String, (name, value): &(String, String)| fill_variable(&text, name, value);
    let shown = bind(text, variables).map_or(text.into(), |script| script.shown);
    variables.iter().fold(shown, fill)
}

/// Shell text in which each folder's variable is one word of data, whatever quotes it stands in. Authors seldom
/// quote a folder, and users' folders have spaces.
fn bind(text: &str, variables: &[(String, String)]) -> Option<Script> {
    let continues_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut parts = text.split('$');
    let mut pieces = vec![ShellPiece::Shell(parts.next()?.into())];
    for part in parts {
        let variable = variables.iter().find_map(|(name, value)| {
            let bare = part
                .strip_prefix(name)
                .filter(|rest| !rest.starts_with(continues_name));
            let rest = bare.or_else(|| part.strip_prefix(&format!("{{{name}}}")))?;
            // An option may be a secret, which must stay out of the command line.
            let is_folder = !name.starts_with("CLAUDE_PLUGIN_OPTION_");
            (is_folder && !is_inert(value)).then_some((value, rest))
        });
        match variable {
            Some((value, rest)) => pieces.extend([
                ShellPiece::Value(value.as_str().into()),
                ShellPiece::Shell(rest.into()),
            ]),
            None => pieces.push(ShellPiece::Shell(format!("${part}"))),
        }
    }
    bind_shell(&pieces).ok()
}

/// Whether a value means the same to the shell with or without quotes.
fn is_inert(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-+@".contains(c))
}

/// Replaces `$NAME` and `${NAME}`.
pub(crate) fn fill_variable(text: &str, name: &str, value: &str) -> String {
    text.replace(&format!("${{{name}}}"), value)
        .replace(&format!("${name}"), value)
}

fn variable(name: &str, path: &Path) -> (String, String) {
    (name.to_owned(), path.display().to_string())
}

fn variables(scope: &Scope, workspace: &Path) -> Vec<(String, String)> {
    let project_dir = scope.outer_dir(workspace).unwrap_or(workspace);
    let mut variables = match scope.plugin() {
        Some(plugin) => plugin.variables(),
        None => vec![variable("CLAUDE_PROJECT_DIR", project_dir)],
    };
    if let Scope::Skill { dir: Some(dir), .. } = scope {
        variables.push(variable("CLAUDE_SKILL_DIR", dir));
    }
    variables
}

fn program(command: &Command, scope: &Scope, variables: &[(String, String)]) -> Program {
    let value = |name: &str| {
        let (_, value) = variables.iter().find(|(known, _)| known == name)?;
        Some(value.clone())
    };
    let Some(args) = &command.args else {
        // Pasting makes a placeholder work inside single quotes too.
        let text = replace_placeholders(&command.command, |name| {
            value(name).filter(|value| is_inert(value))
        });
        return Program::Bash(bind(&text, variables).map_or(text, |script| script.text));
    };
    let value = |name: &str| value(name).or_else(|| scope.plugin()?.value(name));
    let expand = |text: &String| replace_placeholders(text, value);
    Program::Exec(
        expand(&command.command).into(),
        args.iter().map(expand).collect(),
    )
}

/// Lines such as `export PATH="$PATH:x"` need a shell, so bash reads the file and reports what changed.
async fn adopt_exports(file: &Path, cwd: &Path, processes: &Processes) -> io::Result<()> {
    const SCRIPT: &str = r#"
        report() { local _name; for _name in $(compgen -e); do printf '%s=%s\0' "$_name" "${!_name}"; done; }
        report; printf '\0'; set -a; . "$CLAUDE_ENV_FILE" >/dev/null; set +a; report"#;
    if fs_err::metadata(file)?.len() == 0 {
        return Ok(());
    }
    let mut job = Job::new(Program::Bash(SCRIPT.into()), cwd);
    job.env = vec![variable("CLAUDE_ENV_FILE", file)];
    job.timeout = Duration::from_secs(60);
    let finished = processes.run(job).await?;
    let (before, after) = finished.stdout.split_once("\0\0").unwrap_or_default();
    if after.is_empty() || finished.stderr.contains("syntax error") {
        return Err(io::Error::other(format!(
            "bash can't read its CLAUDE_ENV_FILE: {}",
            finished.stderr.trim()
        )));
    }
    let before: Vec<&str> = before.split('\0').collect();
    let changed = after
        .split('\0')
        .filter(|entry| !before.contains(entry))
        .filter_map(|entry| entry.split_once('='));
    for (name, value) in changed.filter(|(name, _)| !matches!(*name, "_" | "PWD" | "OLDPWD")) {
        processes.set_env(name, value);
    }
    Ok(())
}
