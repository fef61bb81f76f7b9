//! Questions to the person at the terminal. Only a typed yes is consent.

use std::sync::Arc;

use parking_lot::Mutex;
use skillrun_runtime::{
    base::text::one_line,
    policy::Refusal,
    record::{Decision, Need, Pending, StepKey},
};

use super::{
    keyboard::Keyboard,
    output::{self, Ink},
    progress::Progress,
    summary,
};

pub struct Prompts {
    progress: Arc<Mutex<Progress>>,
    /// Parallel steps ask one at a time.
    turn: tokio::sync::Mutex<()>,
}

/// Gives the screen back when the question ends, however it ends.
struct Floor<'a>(&'a Mutex<Progress>);

impl Drop for Floor<'_> {
    fn drop(&mut self) {
        self.0.lock().release();
    }
}

impl Prompts {
    pub fn new(progress: Arc<Mutex<Progress>>) -> Self {
        Self {
            progress,
            turn: Default::default(),
        }
    }

    pub async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        let question = summary::question(step, pending, Ink::stderr());
        match &pending.need {
            Need::Approval { manual: true, .. } => {
                let choices = [("done", Decision::Approved), ("no", Decision::Rejected)];
                let cue = "This step is yours. [d]one, [n]o, or Enter to do it later:";
                self.ask(&question, cue, |line| choose(line, &choices))
                    .await
            }
            Need::Approval { .. } => {
                let choices = [("yes", Decision::Approved), ("no", Decision::Rejected)];
                self.ask(
                    &question,
                    "Approve? [y]es, [n]o, or Enter to decide later:",
                    |line| choose(line, &choices),
                )
                .await
            }
            Need::UnknownOutcome { .. } => {
                let choices = [("redo", Decision::Redo), ("done", Decision::AssumedDone)];
                let cue = "[r]edo it, take it as [d]one, or Enter to decide later:";
                self.ask(&question, cue, |line| choose(line, &choices))
                    .await
            }
            Need::Answer { ty, .. } => {
                let answer = |line: &str| match ty.parse_value(line) {
                    Ok(value) => Ok(Decision::Answered { value }),
                    Err(mismatch) => Err(mismatch.to_string()),
                };
                self.ask(&question, "Your answer, or Enter to answer later:", answer)
                    .await
            }
        }
    }

    pub async fn permit(&self, tool: &str, subject: &str, unless_permitted: &Refusal) -> bool {
        let ink = Ink::stderr();
        let mut question = vec![format!(
            "{} {}",
            ink.warning("?"),
            ink.bold(&format!("The model wants to use {}", one_line(tool, 100)))
        )];
        question.extend(ink.quote("  ", subject));
        question.push(ink.dim(&format!(
            "  {}",
            one_line(
                &format!("{}: {}", unless_permitted.rule, unless_permitted.reason),
                300
            )
        )));
        let choices = [("yes", true), ("no", false)];
        self.ask(&question, "Allow it this once? [y/N]", |line| {
            choose(line, &choices)
        })
        .await
        .unwrap_or(false)
    }

    /// Asks until `understand` accepts a line. None for an empty line, silence or the end of input.
    async fn ask<T>(
        &self,
        question: &[String],
        cue: &str,
        understand: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let _turn = self.turn.lock().await;
        let mut keyboard = Keyboard::open()?;
        self.progress.lock().hold();
        let _floor = Floor(&self.progress);
        let ink = Ink::stderr();
        output::tell(&question.join("\n"));
        loop {
            output::tell_verbatim(&format!("  {} ", ink.bold(cue)));
            let Some(line) = keyboard.line().await else {
                output::tell_verbatim("\n");
                return None;
            };
            if line.is_empty() {
                return None;
            }
            match understand(&line) {
                Ok(answer) => return Some(answer),
                Err(why) => output::tell(&format!("  {}", ink.warning(&why))),
            }
        }
    }
}

/// A choice is its word or that word's first letter.
fn choose<T: Clone>(line: &str, choices: &[(&str, T); 2]) -> Result<T, String> {
    let chosen = choices.iter().find(|(word, _)| {
        [*word, &word[..1]]
            .iter()
            .any(|form| form.eq_ignore_ascii_case(line))
    });
    chosen
        .map(|(_, value)| value.clone())
        .ok_or_else(|| format!("Type {} or {}.", choices[0].0, choices[1].0))
}
