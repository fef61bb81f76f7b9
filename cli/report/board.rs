//! The moving part of the terminal display: the steps under way, the next few, the totals, and the line for advice.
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
    system::process::Tail,
};

use super::{
    keyboard::Keyboard,
    live::{self, Typing},
    narration::{indent, is_silent},
    output::{self, Ink},
    rows::untabbed,
};

const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const CLEAR_DOWN: &str = "\r\x1b[J";
const UPCOMING: usize = 4;
/// How many lines of the running commands' output are shown, in all.
const TAIL_LINES: usize = 6;
/// A command that ends sooner would only make the board jump.
const TAIL_DELAY: Duration = Duration::from_millis(200);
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
    /// The row of prose that is still growing.
    open_row: Option<String>,
    commands: Vec<Command>,
    typing: Option<Typing>,
}

struct Command {
    step: StepKey,
    tail: Tail,
    since: Instant,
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
                let is_listening = scene.lock().tick();
                drop(scene);
                if is_listening {
                    Keyboard::wait(TICK);
                } else {
                    thread::sleep(TICK);
                }
            }
        };
        // Without the thread, the board still follows the steps.
        thread::Builder::new().spawn(animate).ok();
        Self { scene }
    }

    pub fn follow(&mut self, event: &Event, state: &State) {
        let mut scene = self.scene.lock();
        if scene.clock.is_none() || matches!(event, Event::StepsReopened { .. }) {
            scene.total = state.info.skill.steps.len();
            scene.done = state.steps_done();
            scene.clock = Some((state.elapsed, Instant::now()));
        }
        if let Some(typing) = &mut scene.typing {
            typing.has_unheard = state.advice.unheard().next().is_some();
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

    pub fn set_open_row(&mut self, row: Option<String>) {
        self.scene.lock().open_row = row;
    }

    pub fn add_command(&mut self, step: StepKey, tail: Tail) {
        let commands = &mut self.scene.lock().commands;
        commands.retain(|command| !command.tail.has_ended());
        commands.push(Command {
            step,
            tail,
            since: Instant::now(),
        });
    }

    /// From now on, it has a line for advice whenever it is shown.
    pub fn add_advice_line(&mut self) {
        self.scene.lock().typing.get_or_insert_with(Typing::new);
    }

    pub fn typing<T>(&self, look: impl FnOnce(&mut Typing) -> Option<T>) -> Option<T> {
        self.scene.lock().typing.as_mut().and_then(look)
    }

    pub fn show(&mut self) {
        let mut scene = self.scene.lock();
        scene.is_shown |= !(scene.active.is_empty() && scene.commands.is_empty());
    }

    pub fn hide(&mut self) {
        self.scene.lock().hide();
    }

    /// Hides it, unless a line of advice has been begun. Says whether it did.
    pub fn make_way(&mut self) -> bool {
        let mut scene = self.scene.lock();
        scene.read_keys();
        if let Some(typing) = &mut scene.typing
            && typing.is_listening()
            && typing.unsent().is_some()
        {
            typing.holds_up_question = true;
            return false;
        }
        scene.hide();
        true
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
    /// Says whether a key would be read.
    fn tick(&mut self) -> bool {
        self.read_keys();
        self.repaint("");
        self.typing.as_ref().is_some_and(Typing::is_listening)
    }

    fn read_keys(&mut self) {
        if self.is_shown {
            self.typing.iter_mut().for_each(Typing::read);
        }
    }

    fn hide(&mut self) {
        self.typing.iter_mut().for_each(Typing::let_go);
        if std::mem::take(&mut self.is_shown) {
            output::tell_verbatim(CLEAR_DOWN);
        }
    }

    /// The latest output of the running commands of the steps that `wanted` picks.
    fn tails(&self, wanted: impl Fn(&StepKey) -> bool) -> Vec<String> {
        let running = self
            .commands
            .iter()
            .filter(|command| command.since.elapsed() >= TAIL_DELAY && !command.tail.has_ended());
        let share = (TAIL_LINES / running.clone().count().max(1)).max(1);
        let shown = running.filter(|command| wanted(&command.step));
        let lines = shown.flat_map(|command| {
            let indent = indent(&command.step);
            let lines = command.tail.last_lines(share).into_iter();
            lines.map(move |line| Ink::stderr().dim(&format!("{indent}  │ {}", untabbed(&line))))
        });
        lines.collect()
    }

    /// The cursor rests at the board's top, so an echoed `^C` or a resize can't strand a line of it.
    fn repaint(&self, above: &str) {
        if self.is_shown {
            let lines = self.draw(Term::stderr().size());
            let board = lines.join("\n");
            let height = lines.len();
            live::paint(&format!("{CLEAR_DOWN}{above}{board}\n\x1b[{height}A"));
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

        let width = usize::from(columns).saturating_sub(1).max(2);
        let most_lines = usize::from(rows).saturating_sub(6).min(20);
        let mut lines = Vec::from_iter(self.open_row.clone());
        // The baseline of the tests comes before any step.
        lines.extend(self.tails(|step| self.active.iter().all(|active| active.key != *step)));
        if self.typing.is_some() {
            lines.push(String::new());
        }
        for active in self.active.iter().take(most_lines) {
            let indent = indent(&active.key);
            let time = ink.dim(&ticking(active.since.elapsed()));
            lines.push(format!(
                "{indent}{spinner} {}  {time}",
                ink.bold(&active.title)
            ));
            if !active.activity.is_empty() {
                lines.push(ink.dim(&format!("{indent}  {}", active.activity)));
            }
            lines.extend(self.tails(|step| *step == active.key));
        }
        lines.extend(
            self.upcoming
                .iter()
                .map(|title| ink.dim(&format!("{} {title}", output::mark(StepStatus::Pending)))),
        );
        lines.truncate(most_lines);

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
        lines.extend(
            self.typing
                .iter()
                .flat_map(|typing| typing.draw(width, ink)),
        );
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
