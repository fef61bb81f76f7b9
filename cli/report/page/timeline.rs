//! When each attempt ran. The waits before each resume are left out.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use skillrun_runtime::{
    base::text::duration,
    record::{Entry, Event, Row, State, StepKey, StepStatus, views},
};

use super::anchor;

#[derive(Serialize)]
pub struct Timeline {
    lanes: Vec<Lane>,
    ticks: Vec<String>,
    /// Where the run resumed, in percent.
    resumes: Vec<String>,
}

#[derive(Serialize)]
struct Lane {
    anchor: String,
    title: String,
    depth: usize,
    time: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    class: StepStatus,
    /// In percent.
    left: String,
    width: String,
    time: String,
}

#[derive(Default)]
struct Spans<'a> {
    now: Duration,
    open: HashMap<&'a StepKey, Duration>,
    closed: HashMap<&'a StepKey, Vec<(Duration, Duration, StepStatus)>>,
    resumes: Vec<Duration>,
}

pub fn lay_out(state: &State, rows: &[Row], entries: &[Entry]) -> Timeline {
    let spans = Spans::of(entries, state);
    let percent = |time: Duration| {
        format!(
            "{:.2}",
            100.0 * time.as_secs_f64() / spans.now.as_secs_f64().max(1e-6)
        )
    };
    let bar = |&(start, length, class): &(Duration, Duration, StepStatus)| Bar {
        class,
        left: percent(start),
        width: percent(length),
        time: duration(length),
    };
    let lane = |(index, row): (usize, &Row)| {
        Some(Lane {
            anchor: anchor(index),
            title: views::title(state, &row.key),
            depth: row.depth,
            time: duration(row.state?.elapsed),
            bars: spans.closed.get(&row.key)?.iter().map(bar).collect(),
        })
    };
    Timeline {
        lanes: rows.iter().enumerate().filter_map(lane).collect(),
        ticks: ["0".to_owned(), duration(spans.now / 2), duration(spans.now)].into(),
        resumes: spans.resumes.iter().copied().map(percent).collect(),
    }
}

impl<'a> Spans<'a> {
    fn of(entries: &'a [Entry], state: &State) -> Self {
        let mut spans = Self::default();
        for (previous, entry) in entries.iter().zip(entries.iter().skip(1)) {
            if !matches!(entry.event, Event::RunResumed { .. }) {
                let gap = entry
                    .at
                    .duration_since(previous.at)
                    .try_into()
                    .unwrap_or_default();
                spans.now = spans.now.saturating_add(gap);
            }
            match &entry.event {
                Event::StepStarted { step } | Event::UndoStarted { step } => {
                    spans.open.insert(step, spans.now);
                }
                Event::AttemptStarted { step } | Event::RepairStarted { step, .. } => {
                    spans.open.entry(step).or_insert(spans.now);
                }
                Event::AttemptFailed { step, .. }
                | Event::UndoFinished {
                    step,
                    failure: Some(_),
                } => spans.close(step, StepStatus::Failed),
                Event::UndoFinished {
                    step,
                    failure: None,
                } => spans.close(step, StepStatus::Undone),
                Event::StepFinished { step, end } => spans.close(step, end.status),
                Event::StepPaused { step } => spans.close(step, StepStatus::Paused),
                Event::RunFinished(end) => spans.close_all(super::likeness(end.status)),
                Event::RunResumed { .. } => {
                    spans.close_all(StepStatus::Failed);
                    spans.resumes.push(spans.now);
                }
                _ => {}
            }
        }
        spans.close_all(super::likeness(state.status()));
        spans
    }

    fn close(&mut self, step: &'a StepKey, status: StepStatus) {
        if let Some(start) = self.open.remove(step) {
            self.closed
                .entry(step)
                .or_default()
                .push((start, self.now - start, status));
        }
    }

    fn close_all(&mut self, status: StepStatus) {
        let open: Vec<_> = self.open.keys().copied().collect();
        open.into_iter().for_each(|step| self.close(step, status));
    }
}
