//! What a batch prints: a line of JSON for each item, and its progress.

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde_json::{Value, json};
use skillrun_runtime::{
    base::text::{dollars, one_line},
    record::{State, StepStatus},
};

use super::list::Item;
use crate::report::{
    self,
    output::{self, Ink},
};

const LINE_WIDTH: usize = 300;

pub enum Outcome {
    Ran(Box<State>),
    /// Its run could not start, or its earlier `run` could not go on.
    Unstarted {
        why: String,
        run: Option<String>,
    },
    /// The batch stopped before it. Naming its earlier `run` keeps the next `--failed` from starting it afresh.
    NotRun {
        why: &'static str,
        run: Option<String>,
    },
    /// Its line from an earlier pass.
    Earlier(Value),
}

pub struct Tally {
    bar: ProgressBar,
    counts: Mutex<Counts>,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub passed: usize,
    pub paused: usize,
    pub failed: usize,
    pub not_run: usize,
    cost: f64,
    /// A result could not be printed.
    pub is_unheard: bool,
}

impl Tally {
    /// The bar is drawn only at a terminal.
    pub fn new(total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}  {elapsed}");
        let bar = ProgressBar::new(total as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.tick();
        Self {
            bar,
            counts: Mutex::default(),
        }
    }

    pub fn add(&self, item: &Item, outcome: Outcome) {
        let is_new = matches!(outcome, Outcome::Ran(_) | Outcome::Unstarted { .. });
        let mut line = match outcome {
            Outcome::Ran(state) => json!(report::result(&state)),
            Outcome::Unstarted { why, run } => without_result("failed", &why, run),
            Outcome::NotRun { why, run } => without_result("not_run", why, run),
            Outcome::Earlier(line) => line,
        };
        if let Some(fields) = line.as_object_mut() {
            fields.shift_insert(0, "item".into(), json!(item));
        }
        let counts = &mut *self.counts.lock();
        let (count, sign) = match line["status"].as_str() {
            Some("passed") => (&mut counts.passed, StepStatus::Passed),
            Some("paused") => (&mut counts.paused, StepStatus::Paused),
            Some("not_run") => (&mut counts.not_run, StepStatus::Pending),
            _ => (&mut counts.failed, StepStatus::Failed),
        };
        *count += 1;
        let is_told = is_new && (self.bar.is_hidden() || sign != StepStatus::Passed);
        self.bar.suspend(|| {
            counts.is_unheard |= output::print_json(&line).is_err();
            if is_told {
                let why = line["result"]
                    .as_str()
                    .filter(|_| sign != StepStatus::Passed);
                let text = format!(
                    "{}{}",
                    item.dir.display(),
                    why.map(|why| format!(": {why}")).unwrap_or_default()
                );
                output::tell(&format!(
                    "{} {}",
                    Ink::stderr().mark(sign),
                    one_line(&text, LINE_WIDTH)
                ));
            }
        });
        self.bar.set_message(counts.summary());
        self.bar.inc(1);
    }

    pub fn spend(&self, dollars: f64) {
        self.counts.lock().cost += dollars;
    }

    pub fn cost(&self) -> f64 {
        self.counts.lock().cost
    }

    pub fn is_unheard(&self) -> bool {
        self.counts.lock().is_unheard
    }

    pub fn finish(&self) -> Counts {
        self.bar.finish_and_clear();
        let counts = *self.counts.lock();
        output::tell(&counts.summary());
        counts
    }
}

fn without_result(status: &str, why: &str, run: Option<String>) -> Value {
    let mut line = json!({"status": status, "is_error": true, "result": why});
    if let Some(run) = run {
        line["run"] = run.into();
    }
    line
}

impl Counts {
    fn summary(&self) -> String {
        let others = [
            (self.failed, "failed"),
            (self.paused, "paused"),
            (self.not_run, "not run"),
        ];
        let others = others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"));
        let cost = (self.cost > 0.0).then(|| format!(", {}", dollars(Some(self.cost))));
        format!(
            "{} passed{}",
            self.passed,
            others.chain(cost).collect::<String>()
        )
    }
}
