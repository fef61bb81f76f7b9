//! The moving part of the terminal display: the steps under way, the next few, and the totals.
//!
//! Its size and the work for each event don't grow with the skill. Finished steps scroll away above it.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use console::{Term, truncate_str};
use parking_lot::Mutex;
use skillrun_runtime::{
    base::text::{duration, one_line},
    record::{Event, State, StepKey, StepStatus, views, views::spending},
};

use super::{
    narration::{indent, is_silent},
    output::{self, Ink},
};

const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const CLEAR_DOWN: &str = "\r\x1b[J";
const UPCOMING: usize = 4;
const BAR_CELLS: usize = 20;

pub struct Board {
    scene: Arc<Mutex<Scene>>,
}

#[derive(Default)]
struct Scene {
    is_shown: bool,
    active: Vec<Active>,
    upcoming: Vec<String>,
    done: usize,
    total: usize,
    spending: Option<String>,
    quota: Option<String>,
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
        let scene = Arc::<Mutex<Scene>>::default();
        let watched = Arc::downgrade(&scene);
        let animate = move || {
            while let Some(scene) = watched.upgrade() {
                scene.lock().repaint("");
                drop(scene);
                thread::sleep(TICK);
            }
        };
        // Without the thread, the board still follows the steps.
        thread::Builder::new().spawn(animate).ok();
        Self { scene }
    }

    pub fn follow(&mut self, event: &Event, state: &State) {
        let mut scene = self.scene.lock();
        if scene.clock.is_none() || matches!(event, Event::StepsReopened { .. }) {
            let steps = &state.info.skill.steps;
            scene.total = steps.len();
            scene.done = steps
                .iter()
                .filter(|step| state.step_status(&step.id.as_str().into()).is_settled())
                .count();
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
            Event::Asked { step, .. } => {
                scene.set_activity(step, "waiting for a person".to_owned())
            }
            Event::Decided { step, .. } => scene.set_activity(step, String::new()),
            Event::Prompted { step, .. } => {
                scene.set_activity(step, "waiting for the model".to_owned())
            }
            Event::ToolFinished(call) => {
                let call_text = one_line(&format!("{} {}", call.tool, call.subject), 160);
                scene.set_activity(
                    &call.step,
                    format!("waiting for the model, after {call_text}"),
                );
            }
            Event::Reported { step, .. } => {
                scene.set_activity(step, "checking the work".to_owned())
            }
            Event::Replied(reply) => {
                scene.spending = spending(&state.spent);
                scene.quota = reply.quota.map(|quota| quota.to_string());
            }
            Event::ModelRetried { step, wait_ms, .. } => {
                let wait = duration(Duration::from_millis(*wait_ms));
                scene.set_activity(
                    step,
                    format!("waiting for the model, after a pause of {wait}"),
                );
            }
            _ => {}
        }
    }

    pub fn set_activity(&mut self, step: &StepKey, activity: String) {
        self.scene.lock().set_activity(step, activity);
    }

    pub fn show(&mut self) {
        let mut scene = self.scene.lock();
        scene.is_shown |= !scene.active.is_empty();
    }

    pub fn hide(&mut self) {
        if std::mem::take(&mut self.scene.lock().is_shown) {
            output::tell_verbatim(CLEAR_DOWN);
        }
    }

    pub fn print_above(&self, line: &str) {
        let scene = self.scene.lock();
        if scene.is_shown {
            scene.repaint(&format!("{line}\n"))
        } else {
            output::tell(line)
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.hide();
    }
}

impl Scene {
    /// The cursor rests at the board's top, so an echoed `^C` or a resize can't strand a line of it.
    fn repaint(&self, above: &str) {
        if self.is_shown {
            let lines = self.draw(Term::stderr().size());
            let board = lines.join("\n");
            let height = lines.len();
            output::tell_verbatim(&format!("{CLEAR_DOWN}{above}{board}\n\x1b[{height}A"));
        }
    }

    fn begin(&mut self, key: &StepKey, title: String) {
        self.active.retain(|active| active.key != *key);
        let after_kin = key.parent().and_then(|parent| {
            self.active
                .iter()
                .rposition(|other| other.key.is_within(&parent))
        });
        let active = Active {
            key: key.clone(),
            title,
            since: Instant::now(),
            activity: String::new(),
        };
        self.active.insert(
            after_kin.map_or(self.active.len(), |index| index + 1),
            active,
        );
    }

    fn look_ahead(&mut self, started: &StepKey, state: &State) {
        let later = state
            .info
            .skill
            .steps
            .iter()
            .skip_while(|step| Some(step.id.as_str()) != started.ids().next());
        let waiting =
            later.filter(|step| state.step_status(&step.id.as_str().into()) == StepStatus::Pending);
        self.upcoming = waiting
            .take(UPCOMING)
            .map(|step| one_line(&step.title, 100))
            .collect();
    }

    fn set_activity(&mut self, step: &StepKey, activity: String) {
        if let Some(active) = self.active.iter_mut().find(|active| active.key == *step) {
            active.activity = activity;
        }
    }

    fn draw(&self, (rows, columns): (u16, u16)) -> Vec<String> {
        let ink = Ink::stderr();
        let elapsed = self
            .clock
            .map_or(Duration::ZERO, |(before, since)| before + since.elapsed());
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let spinner = ink.status(StepStatus::Running, spinner);

        let mut lines = Vec::new();
        for active in &self.active {
            let indent = indent(&active.key);
            let time = ink.dim(&ticking(active.since.elapsed()));
            lines.push(format!(
                "{indent}{spinner} {}  {time}",
                ink.bold(&active.title)
            ));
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

        let full = (self.done * BAR_CELLS)
            .checked_div(self.total)
            .unwrap_or_default()
            .min(BAR_CELLS);
        let bar = ink.status(StepStatus::Running, &"━".repeat(full))
            + &ink.dim(&"─".repeat(BAR_CELLS - full));
        let totals = [format!("{}/{}", self.done, self.total), ticking(elapsed)]
            .into_iter()
            .chain(self.spending.clone())
            .chain(self.quota.clone());
        lines.push(format!(
            "{bar} {}",
            ink.dim(&totals.collect::<Vec<_>>().join(" · "))
        ));

        let width = usize::from(columns).saturating_sub(1).max(2);
        lines
            .iter()
            .map(|line| truncate_str(line, width, "…").into_owned())
            .collect()
    }
}

/// Milliseconds would only flicker.
fn ticking(time: Duration) -> String {
    if time.as_secs() == 0 {
        format!("0.{}s", time.subsec_millis() / 100)
    } else {
        duration(time)
    }
}
