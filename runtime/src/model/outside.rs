//! Which program an `acp/NAME` is, and how it is started.

use std::{collections::BTreeMap, path::Path};

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    base::credential::is_credential,
    config::{AgentConfig, FILE_NAME, Host},
    model::{Model, ModelError, ModelInfo, NoModel, Reply, Request},
    system::process::{Job, Processes, Program, find_program},
};

struct Preset {
    name: &'static str,
    program: &'static str,
    mode: &'static str,
    asks_first: bool,
    pass_env: &'static [&'static str],
}

const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        program: "claude-agent-acp",
        mode: "default",
        asks_first: true,
        pass_env: &[
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "ANTHROPIC_CUSTOM_HEADERS",
            "ANTHROPIC_AWS_API_KEY",
            "ANTHROPIC_FOUNDRY_API_KEY",
            "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
            "AWS_BEARER_TOKEN_BEDROCK",
        ],
    },
    // It runs whatever its own read-only sandbox allows without asking.
    Preset {
        name: "codex",
        program: "codex-acp",
        mode: "read-only",
        asks_first: false,
        pass_env: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    },
];

const CLAUDE_TOOLS: [&str; 8] = [
    "Bash",
    "Read",
    "Write",
    "Edit",
    "Glob",
    "Grep",
    "WebFetch",
    "WebSearch",
];

const CLAUDE_SWITCHES: [&str; 3] = [
    // The gate judges each command as if it started at the root.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    // It would read any file that a prompt names after an `@`, without asking.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
];

pub struct OutsideAgent {
    info: ModelInfo,
    program: Program,
    is_claude: bool,
    pub(crate) mode: Option<String>,
    /// The MODEL of `acp/NAME/MODEL`.
    pub(crate) model: Option<String>,
    asks_first: bool,
    keys: Vec<(String, String)>,
    /// The variables that the project's settings set, and the user's own value of each.
    overridden: Vec<(String, Option<String>)>,
}

impl OutsideAgent {
    /// `id` is what follows `acp/`, and `overridden` names the variables that the project's settings set.
    pub(crate) fn find<'a>(
        id: &str,
        configured: &BTreeMap<String, AgentConfig>,
        host: &Host,
        overridden: impl Iterator<Item = &'a str>,
    ) -> Result<Self, NoModel> {
        let (name, model) = id
            .split_once('/')
            .map_or((id, None), |(name, model)| (name, Some(model.into())));
        let preset = PRESETS.iter().find(|preset| preset.name == name);
        let config = configured.get(name).cloned().unwrap_or_default();
        let (program, arguments) = match (config.command.split_first(), preset) {
            (Some((program, arguments)), _) => (program.as_str(), arguments),
            (None, Some(preset)) => (preset.program, &[][..]),
            (None, None) => {
                return Err(NoModel(format!(
                    "`acp/{name}` names no agent: use acp/claude or acp/codex, or give `command` under [acp.{name}] in {FILE_NAME}"
                )));
            }
        };
        let path = if program.contains('/') {
            Some(host.workspace.join(program)).filter(|path| path.is_file())
        } else {
            find_program(program, host.var("PATH"))
        };
        let path = path.ok_or_else(|| {
            let remedy = if config.command.is_empty() {
                format!("install it with `npm install -g @agentclientprotocol/{program}`")
            } else {
                format!("check `command` under [acp.{name}] in {FILE_NAME}")
            };
            NoModel(format!(
                "acp/{name} needs the program `{program}`, which was not found: {remedy}"
            ))
        })?;
        let presets = preset
            .iter()
            .flat_map(|preset| preset.pass_env)
            .map(ToString::to_string);
        let passed = config
            .pass_env
            .unwrap_or_else(|| presets.collect())
            .into_iter()
            .filter(|_| !config.from_project);
        Ok(Self {
            // It keeps its own conversation inside its own window.
            info: ModelInfo {
                name: format!("acp/{id}"),
                window: u32::MAX.into(),
                price: None,
                reports_cost: false,
            },
            program: Program::Exec(path, arguments.to_vec()),
            is_claude: name == "claude",
            mode: config.mode.or(preset.map(|preset| preset.mode.into())),
            model,
            asks_first: config
                .asks_first
                .unwrap_or(preset.is_some_and(|preset| preset.asks_first)),
            keys: passed
                .filter_map(|name| host.var(&name).map(|value| (name, value.into())))
                .collect(),
            overridden: overridden
                .map(|name| (name.into(), host.var(name).map(Into::into)))
                .collect(),
        })
    }

    /// Whether every call of its comes to the gate before it runs.
    pub fn asks_first(&self) -> bool {
        self.asks_first
    }

    /// The agent holds the user's sign-in, so it gets none of the variables that a project sets.
    pub(crate) fn job(&self, cwd: &Path, processes: &Processes) -> Job {
        let inherited = self
            .overridden
            .iter()
            .filter(|(name, _)| processes.var(name).is_some());
        let restored = inherited.filter(|(name, _)| !is_credential(name));
        let mut env: Vec<_> = restored
            .filter_map(|(name, value)| Some((name.clone(), value.clone()?)))
            .collect();
        env.extend(self.keys.iter().cloned());
        if self.is_claude {
            env.extend(CLAUDE_SWITCHES.map(|name| (name.into(), "1".into())));
        }
        let unset = self
            .overridden
            .iter()
            .map(|(name, _)| name.clone())
            .collect();
        Job {
            env,
            unset,
            for_model: true,
            ..Job::new(self.program.clone(), cwd)
        }
    }

    /// Makes Claude ask before every call, and leave the project's settings, instructions and hooks to us.
    pub(crate) fn session_options(&self) -> Option<serde_json::Map<String, Value>> {
        let options = json!({"options": {
            "tools": CLAUDE_TOOLS,
            "strictMcpConfig": true,
            "settingSources": ["user"],
            "settings": {
                "disableAllHooks": true,
                "autoMemoryEnabled": false,
                "permissions": {"ask": CLAUDE_TOOLS},
                "sandbox": {"autoAllowBashIfSandboxed": false},
            },
        }});
        self.is_claude
            .then(|| [("claudeCode".to_owned(), options)].into_iter().collect())
    }
}

#[async_trait]
impl Model for OutsideAgent {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// It may act on any prompt, so it is never asked without a gate to answer to.
    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        let why = "can only work on the steps of a run: name another model for this";
        Err(self.info.refusal(why))
    }

    fn outside(&self) -> Option<&OutsideAgent> {
        Some(self)
    }
}
