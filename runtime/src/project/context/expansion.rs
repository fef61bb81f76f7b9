//! Filling in a skill's placeholders. One pass: no argument, output or file is scanned again.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use indexmap::IndexMap;
use skillrun_grammar::{Fields, Fragment, Graph, Script, ShellPiece, bind_shell, text_of};

use super::attachment;
use crate::project::{catalog::SkillFile, plugin::replace_placeholders};

const SHELL_DISABLED: &str = "[not run: the setting disableSkillShellExecution is on]";

#[async_trait]
pub trait ExpansionServices: Send + Sync {
    /// Runs a `!` command, if the skill's rights allow it, and gives its output.
    async fn shell(&self, script: Script) -> Result<String, String>;

    fn may_read(&self, path: &Path) -> bool;
}

#[derive(Clone, Copy)]
pub struct Expansion<'a> {
    pub skill: &'a SkillFile,
    pub arguments: &'a [String],
    pub run_id: &'a str,
    pub workspace: &'a Path,
}

impl<'a> Expansion<'a> {
    /// With no arguments and no run's id.
    pub(crate) fn outside_a_run(skill: &'a SkillFile, workspace: &'a Path) -> Self {
        Self {
            skill,
            arguments: &[],
            run_id: "",
            workspace,
        }
    }

    /// The text for the model, followed by the files that it mentions.
    pub async fn text(
        &self,
        fragments: &[Fragment],
        services: &dyn ExpansionServices,
    ) -> Result<String, String> {
        let mut text = String::new();
        let mut attached = IndexMap::new();
        for (index, fragment) in fragments.iter().enumerate() {
            match fragment {
                Fragment::Command(_) if self.skill.shell_disabled => text += SHELL_DISABLED,
                Fragment::Command(pieces) => {
                    text += services.shell(self.script(pieces)?).await?.trim_end()
                }
                other => text += &self.plain(other),
            }
            if let Fragment::File(start) = fragment
                && let Some((path, real)) =
                    self.locate(&self.mention(start, &fragments[index + 1..]))
            {
                attached.entry(real).or_insert(path);
            }
        }
        for (real, path) in &attached {
            text += &self.attachment(path, real, services);
        }
        Ok(text)
    }

    /// The line that passes the arguments to a skill that doesn't place them all itself.
    pub fn trailer(&self, graph: &Graph) -> Option<String> {
        let is_unplaced = graph.inputs.is_empty()
            && !(0..self.arguments.len()).all(|position| graph.places_argument(position));
        is_unplaced.then(|| format!("ARGUMENTS: {}", self.arguments.join(" ")))
    }

    /// The text with its values filled in, but no command run and no file attached.
    pub fn inert(&self, fragments: &[Fragment]) -> String {
        fragments
            .iter()
            .map(|fragment| self.plain(fragment))
            .collect()
    }

    pub fn title(&self, title: &str) -> String {
        if title.contains("$ARGUMENTS[") {
            title.to_owned()
        } else {
            title.replace("$ARGUMENTS", &self.arguments.join(" "))
        }
    }

    /// A text with only its variables filled in, such as a rule of `allowed-tools`.
    pub fn variables(&self, text: &str) -> String {
        replace_placeholders(text, |name| self.variable(name))
    }

    fn variable(&self, name: &str) -> Option<String> {
        match name {
            "CLAUDE_SKILL_DIR" => self.skill.dir.as_ref().map(|dir| dir.display().to_string()),
            "CLAUDE_PROJECT_DIR" => Some(self.workspace.display().to_string()),
            "CLAUDE_SESSION_ID" => Some(self.run_id.to_owned()),
            "CLAUDE_EFFORT" => Some(self.field("effort").unwrap_or_else(|| "default".into())),
            _ => self.skill.plugin.as_ref()?.public_value(name),
        }
    }

    fn field(&self, key: &str) -> Option<String> {
        Fields::read(&self.skill.source).ok()?.text(key)
    }

    fn plain(&self, fragment: &Fragment) -> String {
        match fragment {
            Fragment::Text(text) => text.clone(),
            Fragment::Arguments => self.arguments.join(" "),
            Fragment::Argument { index, written } => {
                self.arguments.get(*index).unwrap_or(written).clone()
            }
            Fragment::Variable { name } => self
                .variable(name)
                .unwrap_or_else(|| format!("${{{name}}}")),
            Fragment::Value(value) => text_of(value),
            Fragment::File(path) => format!("@{path}"),
            Fragment::Command(_) => String::new(),
        }
    }

    /// Only the author's own text is shell text. Everything else arrives through a variable.
    fn script(&self, fragments: &[Fragment]) -> Result<Script, String> {
        if let Some(shell) = self.field("shell").filter(|shell| shell != "bash") {
            return Err(format!(
                "the skill asks for `shell: {shell}`, but skillrun runs `!` commands only in bash"
            ));
        }
        let is_plugins = |fragment: &Fragment| matches!(fragment, Fragment::Variable { name } if name.starts_with("CLAUDE_PLUGIN_"));
        if self.skill.plugin.is_none() && fragments.iter().any(is_plugins) {
            return Err(format!(
                "the command `{}` needs its plugin; add the plugin, or name its folder with --plugin-dir",
                self.inert(fragments)
            ));
        }
        let data = |text: &String| ShellPiece::Value(text.as_str().into());
        let pieces = fragments.iter().flat_map(|fragment| match fragment {
            // One value each, so that they are separate words when bare and one text inside quotes.
            Fragment::Arguments => self
                .arguments
                .iter()
                .flat_map(|word| [ShellPiece::Shell(" ".into()), data(word)])
                .skip(1)
                .collect(),
            Fragment::Argument { index, .. } => {
                Vec::from_iter(self.arguments.get(*index).map(data))
            }
            Fragment::Variable { name } if let Some(value) = self.variable(name) => {
                vec![data(&value)]
            }
            Fragment::Value(value) => vec![ShellPiece::Value(value.clone())],
            other => vec![ShellPiece::Shell(self.plain(other))],
        });
        bind_shell(&pieces.collect::<Vec<_>>()).map_err(|error| {
            format!(
                "the command `{}` was not run: {error}",
                self.inert(fragments)
            )
        })
    }

    /// A mention goes on through the placeholders that touch it, as in `@$1` and `@${CLAUDE_SKILL_DIR}/notes.md`.
    fn mention(&self, start: &str, following: &[Fragment]) -> String {
        let mut mention = start.to_owned();
        for fragment in following {
            match fragment {
                Fragment::Text(text)
                    if let Some((word, _)) = text.split_once(char::is_whitespace) =>
                {
                    return mention + word;
                }
                Fragment::Command(_) | Fragment::File(_) => break,
                other => mention += &self.plain(other),
            }
        }
        mention
    }

    fn locate(&self, mention: &str) -> Option<(PathBuf, PathBuf)> {
        let mut bases = [self.workspace]
            .into_iter()
            .chain(self.skill.dir.as_deref());
        bases.find_map(|base| attachment::resolve(mention, base, None))
    }

    fn attachment(&self, path: &Path, real: &Path, services: &dyn ExpansionServices) -> String {
        let mut folders = self.skill.folders().chain([self.workspace]);
        let contents = if !folders.any(|dir| attachment::is_inside(real, dir)) {
            Err("it is outside the workspace and the skill's folder".to_owned())
        } else if !services.may_read(path) || !services.may_read(real) {
            Err("reading it is denied".to_owned())
        } else {
            attachment::contents(real).map_err(|error| error.to_string())
        };
        let shown = path.strip_prefix(self.workspace).unwrap_or(path).display();
        match contents {
            Ok(contents) => format!("\n\n<file path=\"{shown}\">\n{contents}\n</file>"),
            Err(why) => format!("\n\n[{shown} is not attached: {why}]"),
        }
    }
}
