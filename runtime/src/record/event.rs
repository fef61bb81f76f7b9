//! Everything that can happen in a run. These types are the journal's format.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillrun_grammar::Type;

use super::{
    Advice, Claim, ClockReading, Delivery, Destination, Failure, Restorable, RunOptions, RunStatus,
    Signature, SkillOutline, StepKey, StepStatus,
};
use crate::{
    model::{Quota, Role, ToolCall, Usage},
    policy::Refusal,
    record::HookRun,
    system::{
        process::Finished,
        workspace::{Change, Seal, SnapshotId},
    },
};

/// Values by name: inputs, outputs or answers.
pub type Values = serde_json::Map<String, Value>;

/// The tool with which a model ends its work on a step.
pub(crate) const FINISH_STEP: &str = "FinishStep";

/// One line of a journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    pub at: Timestamp,
    /// The time by the file systems' own clocks, if the run must tell which files a model wrote before or after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<ClockReading>,
    /// Set in the journal if masking hid a value that the run may read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restorable: Option<Box<Restorable>>,
}

impl Entry {
    pub fn new(event: Event, at: Timestamp) -> Self {
        Self {
            event,
            at,
            clocks: Vec::new(),
            restorable: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<RunInfo>),
    /// Steps that were under way, paused or failed become pending again, keeping their progress.
    RunResumed {
        skill: Box<SkillOutline>,
        options: Box<RunOptions>,
        workspace: PathBuf,
    },
    /// The files as the run found them.
    WorkspaceRecorded {
        snapshot: SnapshotId,
    },
    /// The step is past its gates. It is recorded only where a `finally` step or a later attempt must know.
    WorkStarted {
        step: StepKey,
    },
    /// A person has an undo set the step up again, whatever its `require` lines say.
    RequirementsWaived {
        step: StepKey,
        signature: Signature,
    },
    /// The files before the `finally` steps, if no exit check has seen them.
    CleanUpStarted {
        snapshot: SnapshotId,
    },
    RunFinished(RunEnd),
    /// An attempt to deliver a passed run's change has ended.
    Delivered {
        destination: Destination,
        delivery: Delivery,
    },

    /// A `let` has its value. `step` is the exit protocol of its skill.
    LetComputed {
        step: StepKey,
        name: String,
        value: Value,
    },

    StepStarted {
        step: StepKey,
    },
    /// Its `when` held, and its `for` list is now fixed.
    StepEntered {
        step: StepKey,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        items: Option<Vec<Value>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        snapshot: Option<SnapshotId>,
    },
    /// A `use` step's arguments are now fixed.
    SkillCalled {
        step: StepKey,
        inputs: Values,
    },
    AttemptStarted {
        step: StepKey,
    },
    AttemptFailed {
        step: StepKey,
        failure: Failure,
    },
    /// `on fail fix` gave the step to a model. With `rerun`, its commands start over.
    RepairStarted {
        step: StepKey,
        rerun: bool,
    },
    StepFinished {
        step: StepKey,
        end: Box<StepEnd>,
    },
    /// `goto` or a rewind: these steps, with their items and called steps, start from nothing.
    StepsReopened {
        steps: Vec<StepKey>,
        cause: Reopening,
    },

    /// The step needs a person's decision.
    Asked {
        step: StepKey,
        pending: Box<Pending>,
    },
    /// No decision came, for this step or for one of its items or called steps.
    StepPaused {
        step: StepKey,
    },
    Decided {
        step: StepKey,
        decision: Decision,
        #[serde(default)]
        signature: Signature,
    },

    /// A person has given advice to these steps. With none, it is for the next step that a model works on.
    Advised {
        advice: Advice,
        steps: Vec<StepKey>,
    },
    /// The step's model is told all the advice that was due to it.
    AdviceHeard {
        step: StepKey,
    },

    /// A person has asked for a failed step's commands to start over.
    CommandsRestarted {
        step: StepKey,
    },
    /// `line` tells the step's `run` lines apart.
    CommandStarted {
        step: StepKey,
        line: String,
        command: String,
    },
    CommandFinished {
        step: StepKey,
        line: String,
        result: Finished,
    },
    /// `id` tells the step's `wait` lines apart. A `throughout` has none, since it is never taken up again.
    WaitStarted {
        step: StepKey,
        id: Option<String>,
        text: String,
        until: Timestamp,
    },
    /// The outputs of a step with an `undo`, which needs them even if the checks then fail.
    OutputsComputed {
        step: StepKey,
        outputs: Values,
    },
    Checked {
        step: StepKey,
        check: CheckRun,
    },

    /// Something was learned about the project's tests.
    Tests {
        step: StepKey,
        event: super::TestEvent,
    },
    /// A command of an expression runs, which could change what earlier checks saw.
    Probed {
        step: StepKey,
    },
    /// The step's checks hold.
    Claimed {
        step: StepKey,
        claim: Box<Claim>,
    },
    /// A Stop hook, at the exit protocol `step`, sent the worker of the step `to` back to work.
    SentBack {
        step: StepKey,
        to: StepKey,
    },

    /// From here until `Unsealed`, the protected files must stay as they are.
    Sealed {
        step: StepKey,
        seal: Box<Seal>,
        /// The `protect` patterns of a model that is about to work. None for checks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        protect: Option<Vec<String>>,
    },
    Unsealed {
        step: StepKey,
        /// None in version 1, where a step has one seal at a time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seal: Option<Box<Seal>>,
    },

    Prompted {
        step: StepKey,
        role: Role,
        text: String,
    },
    Replied(Box<Replied>),
    ModelRetried {
        step: StepKey,
        wait_ms: u64,
        cause: String,
    },
    /// A conversation grew too long and went on as a new one.
    Compacted {
        step: StepKey,
        tokens: u64,
        summarised: bool,
    },
    /// `subject` is the command, path or name that the call is about.
    ToolStarted {
        step: StepKey,
        role: Role,
        id: String,
        tool: String,
        subject: String,
    },
    ToolFinished(Box<ToolRun>),
    /// The model finished the step's work. Its checks come next.
    Reported {
        step: StepKey,
        report: Report,
    },
    /// The model kept a note for later runs.
    Noted {
        step: StepKey,
        text: String,
    },
    HookRan {
        step: Option<StepKey>,
        hook: HookRun,
    },

    /// The step's `undo` commands are about to run. No step but a `finally` can run after this.
    UndoStarted {
        step: StepKey,
    },
    /// The commands that take back a step which did not pass.
    UndoPlanned {
        step: StepKey,
        commands: Vec<UndoCommand>,
    },
    UndoCommandStarted {
        step: StepKey,
    },
    /// A command that was cut off has no such entry, until a person says whether it took effect.
    UndoCommandFinished {
        step: StepKey,
        succeeded: bool,
        /// Who said to take it as done, though it failed or was cut off.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        assumed_by: Option<Signature>,
    },
    UndoFinished {
        step: StepKey,
        failure: Option<Failure>,
    },

    /// Something that the user should know.
    Notice {
        text: String,
    },
}

impl Need {
    /// A person is asked to do the step.
    pub(super) fn is_manual(&self) -> bool {
        matches!(self, Self::Approval { manual: true, .. })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunInfo {
    /// The journal's format.
    pub version: u32,
    pub id: String,
    pub skill: SkillOutline,
    pub workspace: PathBuf,
    pub inputs: Values,
    /// The words after the skill's name.
    pub arguments: Vec<String>,
    pub options: RunOptions,
    pub base_commit: Option<String>,
    /// The workspace at the start, if this run takes snapshots.
    pub snapshot: Option<SnapshotId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunEnd {
    pub status: RunStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The number of the signal that interrupted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<SnapshotId>,
    /// The commit that the run left checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// The files changed since the start, if this run takes snapshots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

impl RunEnd {
    pub fn new(status: RunStatus, failure: Option<Failure>) -> Self {
        Self {
            status,
            failure,
            signal: None,
            snapshot: None,
            head: None,
            changes: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepEnd {
    pub status: StepStatus,
    /// A check held.
    pub verified: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub outputs: Values,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The label of its `end when`, if that held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The tree that its checks saw, in version 1. Later journals have it in `Claimed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<Seal>,
    /// How to take it back. For a step that did not pass, these are only shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<UndoCommand>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoCommand {
    /// As a person would type it.
    pub command: String,
    pub script: String,
    /// The names of the secrets that it gets.
    pub secrets: Vec<String>,
    /// The step's `timeout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<std::time::Duration>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Reopening {
    /// `carried` tells the first reopened step what went wrong in `from`.
    Goto { from: StepKey, carried: String },
    /// `saved` holds the files as they were before.
    Rewind { saved: SnapshotId },
    /// The run came from a bundle, without the ignored files that these steps made.
    Import,
    /// A `finally` step has removed what these steps made.
    Setup,
    /// The run goes on after these `finally` steps, so they must run again.
    Cleanup,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub prompt: String,
    #[serde(flatten)]
    pub need: Need,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Need {
    /// `digest` covers the prompt, the commands and the files, so an approval is for these alone.
    Approval {
        commands: Vec<String>,
        changes: Vec<Change>,
        /// The changes as `git diff` shows them, with the middle of a long file's left out.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        diff: String,
        digest: String,
        /// The work must begin by then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expires: Option<Timestamp>,
        /// The person does the step, and says so by approving.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        manual: bool,
    },
    Answer {
        name: String,
        ty: Type,
        /// The step's further questions, which may be answered ahead.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        later: Vec<(String, Type)>,
    },
    /// A command was cut off, and only a person can say whether it took effect.
    UnknownOutcome { command: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Decision {
    Approved,
    Rejected,
    Answered { value: Value },
    Redo,
    AssumedDone,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckRun {
    pub kind: CheckKind,
    /// As written in the skill.
    pub text: String,
    pub line: usize,
    pub outcome: CheckOutcome,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    When,
    Require,
    Verify,
    EndWhen,
    Wait,
    UndoVerify,
    /// A judge looked at a step that has no `verify`.
    Judge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    Held,
    Failed,
    Error,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replied {
    pub step: StepKey,
    pub role: Role,
    pub model: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    /// US dollars; None if the model's price is unknown.
    pub cost: Option<f64>,
    /// The rate limit that the service said was closest to running out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolRun {
    pub step: StepKey,
    pub role: Role,
    pub id: String,
    pub tool: String,
    pub subject: String,
    pub outcome: ToolOutcome,
    /// It did not fail, but shows no success either, as when `test` says no.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_inconclusive: bool,
    /// What the model was told.
    pub output: String,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutcome {
    Succeeded,
    Failed,
    Refused(Refusal),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub summary: String,
    pub outputs: Values,
    /// The model found that the step does not apply.
    pub skipped: bool,
}
