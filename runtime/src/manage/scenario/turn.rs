//! One scripted reply of a model.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    model::{Arguments, Block, ToolCall},
    record::{FINISH_STEP, Values},
};

const MOST_TIMES: usize = 1000;

/// Its calls are made in the order of these fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a turn, such as `bash: make` or `done: a summary`"
)]
pub(super) struct Turn {
    say: Option<String>,
    read: Option<String>,
    /// Contents by path.
    write: IndexMap<String, String>,
    edit: Option<Edit>,
    bash: Option<String>,
    calls: Vec<Call>,
    done: Option<String>,
    blocked: Option<String>,
    skipped: Option<String>,
    outputs: Values,
    /// A person says this while the reply is made. With no reply beside it, they say it before the next request.
    pub advice: Option<String>,
    /// The model service fails with this message.
    pub error: Option<String>,
    times: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: String,
    new: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    input: Arguments,
}

impl Turn {
    pub fn done(summary: &str, outputs: Values) -> Self {
        Self {
            done: Some(summary.into()),
            outputs,
            ..Self::default()
        }
    }

    pub fn saying(text: &str) -> Self {
        Self {
            say: Some(text.into()),
            ..Self::default()
        }
    }

    pub fn calling(tool: &str, input: Value) -> Self {
        Self {
            calls: vec![Call::new(tool, input)],
            ..Self::default()
        }
    }

    pub fn failing(error: &str) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::default()
        }
    }

    /// A reply that a model really gave, in the shortest form that plays the same.
    pub fn recorded(text: &str, calls: &[ToolCall]) -> Self {
        let mut turn = Self {
            say: (!text.is_empty() || calls.is_empty()).then(|| text.to_owned()),
            ..Self::default()
        };
        let work = match calls.split_last() {
            Some((last, work)) if last.name == FINISH_STEP && turn.abbreviate(last).is_some() => {
                work
            }
            _ => calls,
        };
        if !matches!(work, [only] if only.name != FINISH_STEP && turn.abbreviate(only).is_some()) {
            turn.calls = work
                .iter()
                .map(|call| Call {
                    tool: call.name.clone(),
                    input: call.input.clone(),
                })
                .collect();
        }
        turn
    }

    fn abbreviate(&mut self, call: &ToolCall) -> Option<()> {
        let Arguments::Object(input) = &call.input else {
            return None;
        };
        let text = |key: &str| input.get(key)?.as_str().map(str::to_owned);
        let fields = input.keys().filter(|key| *key != "description").count();
        match (call.name.as_str(), fields) {
            ("Read", 1) => self.read = Some(text("file_path")?),
            ("Write", 2) => self.write = [(text("file_path")?, text("content")?)].into(),
            ("Edit", 3) => {
                self.edit = Some(Edit {
                    path: text("file_path")?,
                    old: text("old_string")?,
                    new: text("new_string")?,
                })
            }
            ("Bash", 1) => self.bash = Some(text("command")?),
            (FINISH_STEP, _) => {
                let outputs = input
                    .get("outputs")
                    .map_or(Some(Values::new()), |outputs| outputs.as_object().cloned())?;
                match text("status")?.as_str() {
                    "done" => (self.done, self.outputs) = (Some(text("summary")?), outputs),
                    "blocked" => self.blocked = Some(text("summary")?),
                    "skipped" => self.skipped = Some(text("summary")?),
                    _ => return None,
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub fn is_only_advice(&self) -> bool {
        self.advice.is_some() && self.error.is_none() && self.blocks(0).is_empty()
    }

    pub fn may_end_step(&self) -> bool {
        self.endings().next().is_some() || self.calls.iter().any(|call| call.tool == FINISH_STEP)
    }

    pub fn times(&self) -> usize {
        self.times.unwrap_or(1)
    }

    pub fn check(&self) -> Result<(), &'static str> {
        if self.endings().count() > 1 {
            Err("has more than one of `done`, `blocked` and `skipped`")
        } else if !self.outputs.is_empty() && self.done.is_none() {
            Err("has `outputs` without `done: a summary`")
        } else if !(1..=MOST_TIMES).contains(&self.times()) {
            Err("must have `times` between 1 and 1000")
        } else if self.blocks(0).is_empty() == self.error.is_none() && !self.is_only_advice() {
            Err("must have either something to say or do, such as `done: a summary`, or an `error`")
        } else {
            Ok(())
        }
    }

    /// `number` tells its calls' ids from those of other turns.
    pub fn blocks(&self, number: usize) -> Vec<Block> {
        let mut calls = Vec::new();
        if let Some(path) = &self.read {
            calls.push(Call::new("Read", json!({"file_path": path})));
        }
        for (path, text) in &self.write {
            let input = json!({"file_path": path, "content": text});
            calls.push(Call::new("Write", input));
        }
        if let Some(Edit { path, old, new }) = &self.edit {
            let input = json!({"file_path": path, "old_string": old, "new_string": new});
            calls.push(Call::new("Edit", input));
        }
        if let Some(command) = &self.bash {
            calls.push(Call::new("Bash", json!({"command": command})));
        }
        calls.extend_from_slice(&self.calls);
        for (status, summary) in self.endings() {
            let input = json!({"status": status, "summary": summary, "outputs": self.outputs});
            calls.push(Call::new(FINISH_STEP, input));
        }
        let mut blocks = Vec::from_iter(self.say.clone().map(Block::Text));
        for (index, Call { tool: name, input }) in calls.into_iter().enumerate() {
            let id = format!("call_{number}_{index}");
            blocks.push(Block::Call(ToolCall { id, name, input }));
        }
        blocks
    }

    fn endings(&self) -> impl Iterator<Item = (&str, &String)> {
        let endings = [
            ("done", &self.done),
            ("blocked", &self.blocked),
            ("skipped", &self.skipped),
        ];
        endings
            .into_iter()
            .filter_map(|(status, summary)| Some((status, summary.as_ref()?)))
    }
}

impl Call {
    fn new(tool: &str, input: Value) -> Self {
        Self {
            tool: tool.into(),
            input: Arguments::Object(input.as_object().cloned().unwrap_or_default()),
        }
    }
}
