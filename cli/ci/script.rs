//! The shell text of the jobs, which is the same on every system. Values reach it only through variables.

use skillrun_runtime::record::exit::{PAUSED, USAGE};

use super::{Batch, Pipeline, variable};

/// Holds the folder for what a job hands on: the bundle, the handoff, the result and the JUnit file.
pub(super) const OUT: &str = "SKILLRUN_OUT";
pub(super) const SOURCE: &str = "SKILLRUN_SOURCE";
pub(super) const ARGUMENTS: &str = "INPUT_ARGUMENTS";
pub(super) const BUNDLE: &str = "run.bundle";

/// Installs skillrun under `root`, unless the machine has it.
pub(super) fn install(root: &str) -> String {
    format!(
        r#"if ! command -v skillrun; then
  mkdir -p "{root}/bin"
  case "${{{SOURCE}:?set it to the git URL of skillrun, or to the URL of a release archive}}" in
    *.tar.gz) curl -fsSL "${SOURCE}" | tar -xz -C "{root}/bin" skillrun ;;
    *) cargo install --locked --root "{root}" --git "${SOURCE}" skillrun ;;
  esac
fi
"#
    )
}

impl Pipeline<'_> {
    /// The job at `stage` 0 starts the run, and each later one approves what waits and goes on. A job succeeds
    /// when the run pauses only if another follows.
    pub(super) fn stage_script(&self, stage: usize) -> String {
        let mut words = if stage == 0 {
            self.run_words()
        } else {
            vec![format!(
                "resume --from \"${OUT}/{BUNDLE}\" --approve-pending"
            )]
        };
        words.extend(self.model.map(|model| format!("--model {}", quote(model))));
        words.push(format!("--format json --junit \"${OUT}/junit.xml\""));
        if stage == 0 && self.takes_arguments() {
            words.push(format!("-- ${{{ARGUMENTS}:+\"${ARGUMENTS}\"}}"));
        }
        let skillrun = self.program();
        let handoff = quote(&self.dir.join("HANDOFF.md").to_string_lossy());
        let verdict = if stage < self.approvals() {
            format!("[ \"$code\" = {PAUSED} ] || exit \"$code\"")
        } else {
            "exit \"$code\"".to_owned()
        };
        format!(
            r#"{setup}code=0
{skillrun} {command} > "${OUT}/result.json" || code=$?
rm -f "${OUT}/{BUNDLE}" "${OUT}/HANDOFF.md"
if [ "$code" != 0 ] && [ "$code" != {USAGE} ]; then
  mkdir -p "${OUT}"
  cp -P {handoff} "${OUT}/" || true
  {skillrun} export -o "${OUT}/{BUNDLE}"
fi
{verdict}
"#,
            setup = self.setup(),
            command = words.join(" \\\n  "),
        )
    }

    /// `shard` is shell text for this job's number, counted from 1.
    pub(super) fn batch_script(&self, batch: Batch, shard: &str) -> String {
        let model = self
            .model
            .map(|model| format!(" --model {}", quote(model)))
            .unwrap_or_default();
        format!(
            "{}{} batch {} {}{model} --shard \"{shard}/{}\" > \"${OUT}/results-{shard}.jsonl\"\n",
            self.setup(),
            self.program(),
            quote(self.skill),
            quote(batch.list),
            batch.shards,
        )
    }

    fn setup(&self) -> String {
        let plugins = if self.has_plugins {
            format!("{} plugin install\n", self.program())
        } else {
            String::new()
        };
        format!("mkdir -p \"${OUT}\"\n{plugins}")
    }

    fn program(&self) -> String {
        match self.dir.to_string_lossy().as_ref() {
            "" => "skillrun".to_owned(),
            dir => format!("skillrun -C {}", quote(dir)),
        }
    }

    fn run_words(&self) -> Vec<String> {
        let inputs = self.inputs().iter().map(|input| {
            let variable = variable(input);
            let flag = format!("--input \"{}=${variable}\"", input.name);
            if input.is_required() {
                flag
            } else {
                format!("${{{variable}:+{flag}}}")
            }
        });
        std::iter::once(format!("run {}", quote(self.skill)))
            .chain(inputs)
            .collect()
    }
}

fn quote(word: &str) -> String {
    // Only a zero byte can't be quoted, and neither an argument nor a path holds one.
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
