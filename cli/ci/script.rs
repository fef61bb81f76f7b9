//! The shell text of the jobs, which is the same on every system. Values reach it only through variables.
//!
//! A script that runs a skill ends in `exec`, since CI systems cancel a job by signalling its shell alone.

use skillrun_runtime::manage::delivery::{DEFAULT_EMAIL, DEFAULT_NAME};

use super::{Batch, Pipeline, variable};

/// Holds the folder for what a job hands on: the bundle, the handoff and the reports.
pub(super) const OUT: &str = "SKILLRUN_OUT";
pub(super) const ARGUMENTS: &str = "INPUT_ARGUMENTS";
/// Who approved, where that is not the job's own actor.
pub(super) const APPROVERS: &str = "APPROVED_BY";
pub(super) const BUNDLE: &str = "run.bundle";
/// The token that pushes and opens pull requests. No job that runs a skill may see it.
pub(super) const PUSH_TOKEN: &str = "SKILLRUN_PUSH_TOKEN";
/// The token with which a batch clones private repositories.
pub(super) const READ_TOKEN: &str = "SKILLRUN_READ_TOKEN";

/// Installs the pinned skillrun under `root`, unless the machine has one. The action runs the same file.
pub(super) fn install(root: &str) -> String {
    format!("root=\"{root}\"\n{}", include_str!("install.sh"))
}

/// Puts a detached checkout on the branch that the variable names, if it names one.
pub(super) fn attach_branch(variable: &str) -> String {
    format!("[ -z \"${{{variable}:-}}\" ] || git checkout --quiet -B \"${variable}\"\n")
}

/// Gives the rest of the script these git settings, and changes no file of the machine's.
pub(super) fn git_settings(settings: &[(String, String)]) -> String {
    let lines: String = settings
        .iter()
        .map(|(key, value)| format!("git config --file \"$config\" {key} {value}\n"))
        .collect();
    format!(
        "config=$(mktemp)\n\
         git config --file \"$config\" include.path \"${{GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}}\"\n\
         {lines}export GIT_CONFIG_GLOBAL=\"$config\"\n"
    )
}

/// The git setting that signs in to one server with the token in a variable. Both are shell text.
pub(super) fn credential(server: &str, token: &str) -> (String, String) {
    (
        format!("\"credential.{server}.helper\""),
        format!(
            r#""!f() {{ [ -z \"\{token}\" ] || printf 'username=oauth2\npassword=%s\n' \"\{token}\"; }}; f""#
        ),
    )
}

/// Has git sign in to one server, for the rest of the script, with the token in this variable.
pub(super) fn sign_in(server: &str, variable: &str) -> String {
    git_settings(&[credential(server, &format!("${variable}"))])
}

impl Pipeline<'_> {
    pub(super) fn run_script(&self) -> String {
        let inputs = self.inputs().iter().map(|input| {
            let variable = variable(input);
            let flag = format!("--input \"{}=${variable}\"", input.name);
            // An event's text may be empty. A field that a person left blank is missing.
            let sources = self.sources(input, |field| Some(field.1));
            if input.is_required() && sources.is_ok_and(|sources| !sources.is_empty()) {
                flag
            } else {
                format!("${{{variable}:+{flag}}}")
            }
        });
        let arguments = self
            .takes_arguments()
            .then(|| format!("-- ${{{ARGUMENTS}:+\"${ARGUMENTS}\"}}"));
        let words = std::iter::once(format!("run {}", quote(self.skill)))
            .chain(inputs)
            .chain(self.run_flags())
            .chain(arguments);
        self.exec(words, "result.json")
    }

    /// Approves what the bundle's run waits for, and goes on.
    pub(super) fn resume_script(&self) -> String {
        let resume = format!("resume --from \"${OUT}/{BUNDLE}\" --approve-pending");
        let by = format!("${{{APPROVERS}:+--by \"${APPROVERS}\"}}");
        let words = [resume, by].into_iter().chain(self.run_flags());
        self.exec(words, "result.json")
    }

    /// `shard` is shell text for this job's number, counted from 1. `flags` are the system's own.
    pub(super) fn batch_script(&self, batch: &Batch, shard: &str, flags: &[String]) -> String {
        let words = [
            format!("batch {} {}", quote(self.skill), quote(batch.list)),
            format!("--shard \"{shard}/{}\"", batch.shards),
        ];
        let export = self
            .publishes
            .then(|| format!("--export \"${OUT}/bundles\""));
        let words = words
            .into_iter()
            .chain(self.model_flag())
            .chain(export)
            .chain(flags.iter().cloned());
        self.exec(words, &format!("results-{shard}.jsonl"))
    }

    /// Gathers what the job's run left, however it ended. It works from the record, so also after a kill.
    pub(super) fn collect_script(&self) -> String {
        let skillrun = self.program();
        format!(
            r#"{skillrun} show > /dev/null || exit 0
mkdir -p "${OUT}"
rm -f "${OUT}/{BUNDLE}"
{skillrun} show --format json --junit "${OUT}/junit.xml" > "${OUT}/result.json"
{skillrun} show --summary > "${OUT}/summary.md"
{skillrun} show --handoff > "${OUT}/HANDOFF.md" 2> /dev/null || rm "${OUT}/HANDOFF.md"
{skillrun} export -o "${OUT}/{BUNDLE}"
"#
        )
    }

    pub(super) fn publish_script(&self) -> String {
        let from = match &self.batch {
            Some(batch) => format!("\"${OUT}/bundles\" --batch {}", quote(batch.list)),
            None => format!("\"${OUT}/{BUNDLE}\""),
        };
        let tags = if self.makes_tags() { " --tags" } else { "" };
        format!("exec {} publish --from {from} --pr{tags}\n", self.program())
    }

    fn exec(&self, words: impl Iterator<Item = String>, stdout: &str) -> String {
        let skillrun = self.program();
        let plugins = if self.has_plugins {
            format!("{skillrun} plugin install\n")
        } else {
            String::new()
        };
        let command = words.collect::<Vec<_>>().join(" \\\n  ");
        format!(
            r#"mkdir -p "${OUT}"
if ! git config user.email > /dev/null; then
  export GIT_AUTHOR_NAME="${{GIT_AUTHOR_NAME:-{DEFAULT_NAME}}}" GIT_AUTHOR_EMAIL="${{GIT_AUTHOR_EMAIL:-{DEFAULT_EMAIL}}}"
  export GIT_COMMITTER_NAME="${{GIT_COMMITTER_NAME:-{DEFAULT_NAME}}}" GIT_COMMITTER_EMAIL="${{GIT_COMMITTER_EMAIL:-{DEFAULT_EMAIL}}}"
fi
{plugins}exec {skillrun} {command} > "${OUT}/{stdout}"
"#
        )
    }

    fn run_flags(&self) -> impl Iterator<Item = String> {
        let reports = format!("--format json --junit \"${OUT}/junit.xml\"");
        self.model_flag().into_iter().chain([reports])
    }

    fn model_flag(&self) -> Option<String> {
        self.model.map(|model| format!("--model {}", quote(model)))
    }

    fn program(&self) -> String {
        match self.dir.to_string_lossy().as_ref() {
            "" => "skillrun".to_owned(),
            dir => format!("skillrun -C {}", quote(dir)),
        }
    }
}

fn quote(word: &str) -> String {
    // Only a zero byte can't be quoted, and neither an argument nor a path holds one.
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
