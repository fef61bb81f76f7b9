//! Questions to the person at the terminal. Only a typed yes is consent.

use std::sync::Arc;

use parking_lot::Mutex;
use skillrun_runtime::{
    base::text::one_line,
    policy::Refusal,
    record::{Decision, Need, Pending, StepKey},
};

use super::{
    keyboard::{Keyboard, PATIENCE, POLL},
    output::{self, Ink},
    progress::Progress,
    rows, summary,
};

pub struct Prompts {
    progress: Arc<Mutex<Progress>>,
    /// Parallel steps ask one at a time.
    turn: tokio::sync::Mutex<()>,
    /// What followed the latest "no".
    reason: Mutex<Option<String>>,
}

/// Gives the screen back when the question ends, however it ends.
struct ScreenGuard<'a>(&'a Mutex<Progress>);

impl Drop for ScreenGuard<'_> {
    fn drop(&mut self) {
        self.0.lock().release();
    }
}

impl Prompts {
    pub fn new(progress: Arc<Mutex<Progress>>) -> Self {
        Self {
            progress,
            turn: Default::default(),
            reason: Mutex::default(),
        }
    }

    pub async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        let question = fitted(step, pending);
        match &pending.need {
            Need::Approval { manual: true, .. } => {
                let cue = "This step is yours. [d]one, [n]o, or Enter to do it later:";
                self.approve(&question, cue, "done").await
            }
            Need::Approval { .. } => {
                let cue = "Approve? [y]es, [n]o and why, or Enter for later:";
                self.approve(&question, cue, "yes").await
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

    pub fn take_reason(&self) -> Option<String> {
        self.reason.lock().take()
    }

    /// A "no" may go on with the reason. The word of `consent` must stand alone, since "yes, but" is no consent.
    async fn approve(&self, question: &[String], cue: &str, consent: &str) -> Option<Decision> {
        let choices = [(consent, Decision::Approved), ("no", Decision::Rejected)];
        let understand = |line: &str| {
            let separators = [' ', ',', ':', '.', '，'];
            match line.split_once(separators) {
                Some((word, rest)) if choose(word, &choices) == Ok(Decision::Rejected) => {
                    let reason = rest.trim_start_matches(separators);
                    Ok((
                        Decision::Rejected,
                        (!reason.is_empty()).then(|| reason.to_owned()),
                    ))
                }
                _ => choose(line, &choices).map(|decision| (decision, None)),
            }
        };
        let (decision, reason) = self.ask(question, cue, understand).await?;
        *self.reason.lock() = reason;
        Some(decision)
    }

    /// Asks until `understand` accepts a line. None for an empty line, silence or the end of input.
    async fn ask<T>(
        &self,
        question: &[String],
        cue: &str,
        understand: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let _turn = self.turn.lock().await;
        let _screen = ScreenGuard(&self.progress);
        let holding = async {
            while !self.progress.lock().try_hold() {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::time::timeout(PATIENCE, holding).await.ok()?;
        let mut keyboard = Keyboard::open()?;
        let mut was_begun = keyboard.discard_typed()?;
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
            let answer = match std::mem::take(&mut was_begun) {
                true => Err("That line was begun before the question, so it is no answer.".into()),
                false => understand(&line),
            };
            match answer {
                Ok(answer) => return Some(answer),
                Err(why) => output::tell(&format!("  {}", ink.warning(&why))),
            }
        }
    }
}

/// The question as this terminal shows it best: whole, with its text broken between words.
fn fitted(step: &StepKey, pending: &Pending) -> Vec<String> {
    let mut pending = pending.clone();
    if let Some((first, rest)) = pending.prompt.trim().split_once('\n') {
        let rest = rows::wrap(rest, rows::width().saturating_sub(4));
        pending.prompt = format!("{first}\n{}", rest.join("\n"));
    }
    let mut lines = summary::question_within(step, &pending, Ink::stderr(), usize::MAX);
    // Its first line has scrolled away by the time that the answer is asked for.
    if lines.len() >= usize::from(console::Term::stderr().size().0) {
        lines.push(lines[0].clone());
    }
    lines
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
