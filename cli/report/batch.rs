//! What a batch prints: a line of JSON for each item, its progress, and a closing table.

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use skillrun_runtime::{
    base::text::{dollars, one_line},
    manage::batch::{Line, Outcome, Reporter},
    record::{Delivery, StepStatus, exit},
};

use super::{
    output::{self, Ink},
    table::table,
};

const LINE_WIDTH: usize = 300;
const CELL_WIDTH: usize = 120;

pub struct Tally {
    bar: ProgressBar,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The table's rows so far. Nothing else is kept of a run.
    rows: Vec<(Standing, [String; 2])>,
    /// How many rows there are of each standing.
    counts: [usize; Standing::ALL.len()],
    cost: f64,
    /// A result could not be printed.
    is_unheard: bool,
}

/// In the order of the table, which ends with what needs a person.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Passed,
    NotRun,
    Paused,
    Failed,
}

impl Standing {
    /// In the order of the summary.
    const ALL: [Self; 4] = [Self::Passed, Self::Failed, Self::Paused, Self::NotRun];

    fn of(line: &Value) -> Self {
        match line["status"].as_str() {
            Some("passed") if line["is_error"] != true => Self::Passed,
            Some("paused") => Self::Paused,
            Some("not_run") => Self::NotRun,
            _ => Self::Failed,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::NotRun => "not run",
            Self::Paused => "paused",
            Self::Failed => "failed",
        }
    }

    fn mark(self) -> String {
        Ink::stderr().mark(match self {
            Self::Passed => StepStatus::Passed,
            Self::NotRun => StepStatus::Pending,
            Self::Paused => StepStatus::Paused,
            Self::Failed => StepStatus::Failed,
        })
    }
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
            progress: Mutex::default(),
        }
    }

    /// Prints the table and the counts, and returns the exit code that they call for.
    pub fn finish(&self) -> anyhow::Result<u8> {
        self.bar.finish_and_clear();
        let progress = &mut *self.progress.lock();
        progress.rows.sort();
        let rows = std::mem::take(&mut progress.rows).into_iter();
        let rows = rows.map(|(standing, [item, detail])| {
            [standing.mark(), item, standing.name().into(), detail]
        });
        let table = table(["", "Item", "Result", "Detail"], rows, Ink::stderr());
        output::tell(&format!("\n{table}\n\n{}", progress.summary()));
        anyhow::ensure!(
            !progress.is_unheard,
            "the batch stopped, since its results could not be written"
        );
        let has = |standing| progress.count(standing) > 0;
        Ok(if has(Standing::Failed) || has(Standing::NotRun) {
            exit::FAILED
        } else if has(Standing::Paused) {
            exit::PAUSED
        } else {
            exit::PASSED
        })
    }
}

impl Reporter for Tally {
    fn report(&self, line: Line, cost: f64) {
        let is_new = matches!(line.outcome, Outcome::Ran(_) | Outcome::Failed { .. });
        let item = line.item.source.to_string();
        let line = to_json(line);
        let standing = Standing::of(&line);
        let detail = detail(&line, standing);
        let progress = &mut *self.progress.lock();
        progress.cost = cost;
        progress.counts[standing as usize] += 1;
        progress.rows.push((
            standing,
            [&item, &detail].map(|cell| one_line(cell, CELL_WIDTH)),
        ));
        let is_told = is_new && (self.bar.is_hidden() || standing != Standing::Passed);
        self.bar.suspend(|| {
            progress.is_unheard |= output::print_json(&line).is_err();
            if is_told {
                let text = one_line(&format!("{item}: {detail}"), LINE_WIDTH);
                output::tell(&format!(
                    "{} {}",
                    standing.mark(),
                    text.trim_end_matches(':')
                ));
            }
        });
        self.bar.set_message(progress.summary());
        self.bar.inc(1);
    }

    fn has_failed(&self) -> bool {
        self.progress.lock().is_unheard
    }
}

impl Progress {
    fn count(&self, standing: Standing) -> usize {
        self.counts[standing as usize]
    }

    fn summary(&self) -> String {
        let counts = Standing::ALL
            .into_iter()
            .filter(|standing| *standing == Standing::Passed || self.count(*standing) > 0)
            .map(|standing| format!("{} {}", self.count(standing), standing.name()));
        let cost = (self.cost > 0.0).then(|| dollars(Some(self.cost)));
        counts.chain(cost).collect::<Vec<_>>().join(", ")
    }
}

fn to_json(
    Line {
        item,
        outcome,
        clone,
    }: Line,
) -> Value {
    let stopped = |status: &str, why: &str, run: Option<String>| {
        let mut line = json!({"status": status, "is_error": true, "result": why});
        if let Some(run) = run {
            line["run"] = run.into();
        }
        line
    };
    let mut line = match outcome {
        Outcome::Ran(state) => json!(super::result(&state)),
        Outcome::Failed { why, run } => stopped("failed", &why, run),
        Outcome::NotRun { why, run } => stopped("not_run", why, run),
        Outcome::Earlier(line) => line,
    };
    if let Some(fields) = line.as_object_mut() {
        fields.shift_insert(0, "item".into(), json!(item));
        fields.shift_remove("clone");
        if let Some(clone) = clone {
            fields.shift_insert(1, "clone".into(), clone.to_string_lossy().into());
        }
    }
    line
}

/// Where a passing run's change is, or why the item did not pass.
fn detail(line: &Value, standing: Standing) -> String {
    if standing != Standing::Passed {
        return line["result"].as_str().unwrap_or_default().to_owned();
    }
    let delivered = Delivery::deserialize(&line["delivery"]).map(|delivery| delivery.progress());
    let kept = line["clone"].as_str().map(|clone| format!("in {clone}"));
    delivered
        .into_iter()
        .chain(kept)
        .collect::<Vec<_>>()
        .join(" ")
}
