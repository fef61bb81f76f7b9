//! The moving part of the terminal display: the steps under way, the next few, and the totals.
//!
//! Its size and the work for each event don't grow with the skill. Finished steps scroll away above it.

use std::{
    fmt::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use console::{Term, truncate_str};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use parking_lot::Mutex;
use skillrun_runtime::{
    record::{Event, State, StepKey, StepStatus},
    views::{
        self,
        text::{duration, one_line, spending},
    },
};

use super::{
    narration::{indent, is_silent},
    output::{self, Ink},
};

const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const UPCOMING: usize = 4;
const BAR_CELLS: usize = 20;

pub struct Board {
    scene: Arc<Mutex<Scene>>,
    /// Draws the scene from its own thread, while it is shown.
    drawing: Option<ProgressBar>,
}

#[derive(Default)]
struct Scene {
    active: Vec<Active>,
    upcoming: Vec<String>,
    done: usize,
    total: usize,
    spending: Option<String>,
    /// The run's time so far, and when that was.
    clock: Option<(Duration, Instant)>,
}

struct Active {
    key: StepKey,
    title: String,
    since: Instant,
    activity: String,
}

impl Board {
    pub fn new() -> Self {
        Self { scene: Arc::default(), drawing: None }
    }

    pub fn follow(&mut self, event: &Event, state: &State) {
        let mut scene = self.scene.lock();
        if scene.clock.is_none() || matches!(event, Event::StepsReopened { .. }) {
            let steps = &state.info.skill.steps;
            scene.total = steps.len();
            scene.done =
                steps.iter().filter(|step| state.step_status(&step.id.as_str().into()).is_settled()).count();
            scene.clock = Some((state.elapsed, Instant::now()));
        }
        match event {
            Event::StepStarted { step } if !is_silent(state, step) => {
                scene.begin(step, views::title(state, step));
                scene.look_ahead(step, state);
            }
            Event::UndoStarted { step } => {
                scene.upcoming.clear();
                scene.begin(step, format!("Undo: {}", views::title(state, step)));
            }
            Event::StepFinished { step, end } => {
                scene.active.retain(|active| !active.key.is_within(step));
                let counts = step.parent().is_none() && step.as_str() != skillrun_grammar::EXIT_ID;
                scene.done += usize::from(counts && end.status.is_settled());
            }
            Event::UndoFinished { step, .. } => scene.active.retain(|active| active.key != *step),
            Event::RunFinished(_) => scene.active.clear(),
            Event::Asked { step, .. } => scene.set_activity(step, "waiting for a person".to_owned()),
            Event::Decided { step, .. } => scene.set_activity(step, String::new()),
            Event::Prompted { step, .. } => scene.set_activity(step, "waiting for the model".to_owned()),
            Event::Reported { step, .. } => scene.set_activity(step, "checking the work".to_owned()),
            Event::Replied(_) => scene.spending = spending(&state.spent),
            _ => {}
        }
    }

    pub fn set_activity(&mut self, step: &StepKey, activity: String) {
        self.scene.lock().set_activity(step, activity);
    }

    pub fn show(&mut self) {
        if self.drawing.is_some() || self.scene.lock().active.is_empty() {
            return;
        }
        let Ok(style) = ProgressStyle::with_template("{scene}") else { return };
        let scene = self.scene.clone();
        let draw = move |_: &ProgressState, screen: &mut dyn Write| {
            let _ = screen.write_str(&scene.lock().draw(Term::stderr().size()));
        };
        let drawing = ProgressBar::new_spinner().with_style(style.with_key("scene", draw));
        drawing.enable_steady_tick(TICK);
        self.drawing = Some(drawing);
    }

    pub fn hide(&mut self) {
        if let Some(drawing) = self.drawing.take() {
            drawing.finish_and_clear();
        }
    }

    pub fn print_above(&self, line: &str) {
        match &self.drawing {
            Some(drawing) => drawing.suspend(|| output::tell(line)),
            None => output::tell(line),
        }
    }
}

impl Scene {
    fn begin(&mut self, key: &StepKey, title: String) {
        self.active.retain(|active| active.key != *key);
        let after_kin = key
            .parent()
            .and_then(|parent| self.active.iter().rposition(|other| other.key.is_within(&parent)));
        let active = Active { key: key.clone(), title, since: Instant::now(), activity: String::new() };
        self.active.insert(after_kin.map_or(self.active.len(), |index| index + 1), active);
    }

    fn look_ahead(&mut self, started: &StepKey, state: &State) {
        let later =
            state.info.skill.steps.iter().skip_while(|step| Some(step.id.as_str()) != started.ids().next());
        let waiting = later.filter(|step| state.step_status(&step.id.as_str().into()) == StepStatus::Pending);
        self.upcoming = waiting.take(UPCOMING).map(|step| one_line(&step.title, 100)).collect();
    }

    fn set_activity(&mut self, step: &StepKey, activity: String) {
        if let Some(active) = self.active.iter_mut().find(|active| active.key == *step) {
            active.activity = activity;
        }
    }

    fn draw(&self, (rows, columns): (u16, u16)) -> String {
        let ink = Ink::stderr();
        let elapsed = self.clock.map_or(Duration::ZERO, |(before, since)| before + since.elapsed());
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let spinner = ink.status(StepStatus::Running, spinner);

        let mut lines = Vec::new();
        for active in &self.active {
            let (indent, time) = (indent(&active.key), ink.dim(&ticking(active.since.elapsed())));
            lines.push(format!("{indent}{spinner} {}  {time}", ink.bold(&active.title)));
            if !active.activity.is_empty() {
                lines.push(ink.dim(&format!("{indent}  {}", active.activity)));
            }
        }
        lines.extend(
            self.upcoming
                .iter()
                .map(|title| ink.dim(&format!("{} {title}", output::mark(StepStatus::Pending)))),
        );
        lines.truncate(usize::from(rows).saturating_sub(4).min(20));

        let full = (self.done * BAR_CELLS).checked_div(self.total).unwrap_or_default().min(BAR_CELLS);
        let bar =
            ink.status(StepStatus::Running, &"━".repeat(full)) + &ink.dim(&"─".repeat(BAR_CELLS - full));
        let totals = [format!("{}/{}", self.done, self.total), ticking(elapsed)]
            .into_iter()
            .chain(self.spending.clone());
        lines.push(format!("{bar} {}", ink.dim(&totals.collect::<Vec<_>>().join(" · "))));

        let width = usize::from(columns).saturating_sub(1).max(2);
        lines.iter().map(|line| truncate_str(line, width, "…")).collect::<Vec<_>>().join("\n")
    }
}

/// Milliseconds would only flicker.
fn ticking(time: Duration) -> String {
    if time.as_secs() == 0 { format!("0.{}s", time.subsec_millis() / 100) } else { duration(time) }
}
