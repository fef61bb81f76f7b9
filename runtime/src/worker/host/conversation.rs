//! The two directions between a run and a host's conversation: cues for the host, and what its model does.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};

use super::HostCall;
use crate::{
    config::HostAgent,
    policy::Refusal,
    record::{Decision, Pending, StepKey, Values},
    worker::{person::Person, tools::ToolOutput},
};

/// What a run needs of the conversation next.
pub enum Cue {
    /// A step, or the failure of an attempt at one, in words for the model.
    Task(String),
    Question(Question),
}

/// Something that only the person can say. Dropped unanswered, it pauses the step or refuses the call.
pub enum Question {
    Decide {
        step: StepKey,
        pending: Box<Pending>,
        answer: oneshot::Sender<Decision>,
    },
    /// For a call of a model that skillrun itself drives, as in an `agent` step.
    Permit {
        tool: String,
        subject: String,
        unless_permitted: Refusal,
        answer: oneshot::Sender<bool>,
    },
}

/// What the gate makes of a host's call, mildest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Allow,
    /// Nothing grants it and nothing objects, so the host's own rules decide.
    LeaveToHost,
    /// The host must ask the person, for this reason.
    Ask(String),
    Deny(String),
}

/// What the host's model does while it has a step.
pub(super) enum Act {
    Call(HostCall, oneshot::Sender<Ruling>),
    /// A call has ended. The answer is what hooks and the person want the model told.
    Result {
        id: String,
        output: ToolOutput,
        by_subagent: bool,
        told: oneshot::Sender<Vec<String>>,
    },
    /// The answer is why the call is not valid, if it isn't.
    Finish(Values, oneshot::Sender<Result<(), String>>),
    /// It keeps ending its turn, last with these words.
    GiveUp(String),
}

/// One conversation in a host, as the worker of a run and as the way to its person.
pub struct HostConversation {
    pub agent: HostAgent,
    /// The run was started by the skill's name, so the host has loaded the skill too.
    pub(super) has_loaded_skill: bool,
    cues: Mutex<VecDeque<Cue>>,
    cued: Notify,
    is_closed: AtomicBool,
    /// Leads to the worker of the open step, and is closed between steps.
    worker: Mutex<Option<mpsc::UnboundedSender<Act>>>,
    /// A conversation does one step at a time, even of steps that may overlap.
    pub(super) turn: tokio::sync::Mutex<()>,
}

impl HostConversation {
    pub fn new(agent: HostAgent, has_loaded_skill: bool) -> Self {
        Self {
            agent,
            has_loaded_skill,
            cues: Mutex::default(),
            cued: Notify::new(),
            is_closed: AtomicBool::new(false),
            worker: Mutex::default(),
            turn: Default::default(),
        }
    }

    /// Waits until there is a cue.
    pub async fn cued(&self) {
        loop {
            let notified = self.cued.notified();
            if !self.cues.lock().is_empty() {
                return;
            }
            notified.await;
        }
    }

    /// The oldest cue, if it is one that the caller can pass on.
    pub fn take_cue(&self, can_pass_on: impl FnOnce(&Cue) -> bool) -> Option<Cue> {
        self.cues.lock().pop_front_if(|cue| can_pass_on(cue))
    }

    /// Whether the model has been given a step, and has not yet ended it.
    pub fn has_open_step(&self) -> bool {
        self.open_step().is_some()
    }

    /// Puts a call through the gate. This and the next two give None if no step is open, or if it has just failed.
    pub async fn admit(&self, call: HostCall) -> Option<Ruling> {
        self.ask_worker(|ruling| Act::Call(call, ruling)).await
    }

    /// Records what came of a call. Gives what hooks and the person want the model told.
    pub async fn review(
        &self,
        id: String,
        output: ToolOutput,
        by_subagent: bool,
    ) -> Option<Vec<String>> {
        self.ask_worker(|told| Act::Result {
            id,
            output,
            by_subagent,
            told,
        })
        .await
    }

    /// Hands in the input of a FinishStep call. The error is for the model.
    pub async fn finish(&self, input: Values) -> Option<Result<(), String>> {
        self.ask_worker(|valid| Act::Finish(input, valid)).await
    }

    /// Fails the open step, whose model will not go on with it.
    pub fn give_up(&self, last_words: String) {
        if let Some(worker) = self.worker.lock().take() {
            worker.send(Act::GiveUp(last_words)).ok();
        }
    }

    /// Ends its part in the run: its model gets no more steps, and its person no more questions.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.worker.lock().take();
        self.cues.lock().clear();
    }

    pub(in crate::worker) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Opens a step. It closes when the receiver is dropped.
    pub(super) fn assign(&self, task: String) -> mpsc::UnboundedReceiver<Act> {
        let (sender, acts) = mpsc::unbounded_channel();
        *self.worker.lock() = Some(sender).filter(|_| !self.is_closed());
        // A task that nobody fetched is of a step that has run out of time.
        self.cues.lock().retain(|cue| !matches!(cue, Cue::Task(_)));
        self.cue(Cue::Task(task));
        acts
    }

    fn cue(&self, cue: Cue) {
        if !self.is_closed() {
            self.cues.lock().push_back(cue);
            self.cued.notify_waiters();
        }
    }

    fn open_step(&self) -> Option<mpsc::UnboundedSender<Act>> {
        let is_unheard = self
            .cues
            .lock()
            .iter()
            .any(|cue| matches!(cue, Cue::Task(_)));
        let worker = self.worker.lock().clone();
        worker.filter(|worker| !worker.is_closed() && !is_unheard)
    }

    async fn ask_worker<T>(&self, act: impl FnOnce(oneshot::Sender<T>) -> Act) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.open_step()?.send(act(sender)).ok()?;
        answer.await.ok()
    }
}

#[async_trait]
impl Person for HostConversation {
    async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        let (answer, answered) = oneshot::channel();
        self.cue(Cue::Question(Question::Decide {
            step: step.clone(),
            pending: Box::new(pending.clone()),
            answer,
        }));
        answered.await.ok()
    }

    async fn permit(&self, tool: &str, subject: &str, unless_permitted: &Refusal) -> bool {
        let (answer, answered) = oneshot::channel();
        self.cue(Cue::Question(Question::Permit {
            tool: tool.to_owned(),
            subject: subject.to_owned(),
            unless_permitted: unless_permitted.clone(),
            answer,
        }));
        answered.await.unwrap_or(false)
    }
}
