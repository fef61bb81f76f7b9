//! How each runner is pointed at the scripted model and started.

use std::path::Path;

use skillrun_testkit::*;

use crate::{
    floor,
    measure::{Sample, sample},
    work::{Kind, Work},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Racer {
    /// Each command in a bash of its own, with no runner at all.
    Commands,
    /// The same, with the least that a runner must add.
    Floor,
    Skillrun,
    Claude,
    Codex,
    Pi,
    Conductor,
}

impl Racer {
    pub const ALL: [Self; 7] = [
        Self::Commands,
        Self::Floor,
        Self::Skillrun,
        Self::Claude,
        Self::Codex,
        Self::Pi,
        Self::Conductor,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Commands => "The commands alone",
            Self::Floor => "The floor",
            Self::Skillrun => "skillrun",
            Self::Claude => "Claude Code (`-p --bare`)",
            Self::Codex => "Codex CLI",
            Self::Pi => "pi",
            Self::Conductor => "Conductor",
        }
    }

    /// An agent has no way to put each item to a model alone, and Conductor's Claude provider has no shell tool.
    pub fn can_do(self, work: &Work) -> bool {
        match self {
            Self::Skillrun => true,
            Self::Conductor => matches!(work.kind, Kind::Commands | Kind::Prompts),
            _ => work.kind != Kind::Prompts,
        }
    }

    /// The name of a peer's program.
    fn program(self) -> Option<&'static str> {
        match self {
            Self::Commands | Self::Floor | Self::Skillrun => None,
            Self::Claude => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Pi => Some("pi"),
            Self::Conductor => Some("conductor"),
        }
    }

    pub fn is_installed(self, programs: &Path) -> bool {
        self.program()
            .is_none_or(|name| programs.join(name).exists())
    }

    /// skillrun keeps its defaults. The others get their quickest settings: no sandbox, no questions.
    pub fn run(
        self,
        work: &Work,
        project: Project,
        model: &ModelServer,
        programs: &Path,
    ) -> (Project, Sample) {
        let prompt = format!("Follow this procedure.\n\n{}", work.prompt());
        let peer = programs.join(self.program().unwrap_or_default());
        let timed = |project: Project, program: &Path, arguments: &[&str]| {
            let sample = sample(&project, program, arguments);
            (project, sample)
        };
        match self {
            Self::Commands => {
                let script: String = work
                    .commands()
                    .iter()
                    .map(|command| format!("bash -c '{command}'\n"))
                    .collect();
                timed(project, Path::new("bash"), &["-c", &script])
            }
            Self::Floor => {
                let arguments = [floor::SUBCOMMAND, work.title, &model.url()];
                timed(project, &std::env::current_exe().unwrap(), &arguments)
            }
            Self::Skillrun => timed(project.model(model), &crate::skillrun(), &["run", "work"]),
            Self::Claude => {
                let project = project
                    .model(model)
                    .var("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
                    .var("DISABLE_AUTOUPDATER", "1");
                timed(
                    project,
                    &peer,
                    &["-p", &prompt, "--bare", "--allowedTools", "Bash"],
                )
            }
            Self::Codex => {
                let url = model.base_url(Api::Responses);
                let config = format!(
                    "model = 'scripted'\nmodel_provider = 'scripted'\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n\
                     [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}'\nwire_api = 'responses'\nenv_key = 'SCRIPTED_KEY'\n"
                );
                let project = project
                    .home_file(".codex/config.toml", &config)
                    .var("SCRIPTED_KEY", API_KEY);
                timed(
                    project,
                    &peer,
                    &[
                        "exec",
                        "--dangerously-bypass-approvals-and-sandbox",
                        &prompt,
                    ],
                )
            }
            Self::Conductor => {
                let project = project
                    .model(model)
                    .file("work.yaml", &work.workflow().to_string())
                    .var("CONDUCTOR_NO_UPDATE_CHECK", "1");
                timed(project, &peer, &["--silent", "run", "work.yaml"])
            }
            Self::Pi => {
                let models = [json!({"id": "scripted", "contextWindow": 1_000_000})];
                let provider = json!({"baseUrl": model.url(), "api": "anthropic-messages", "apiKey": API_KEY, "models": models});
                let config = json!({"providers": {"scripted": provider}}).to_string();
                let project = project
                    .home_file(".pi/agent/models.json", &config)
                    .var("PI_OFFLINE", "1");
                timed(
                    project,
                    &peer,
                    &[
                        "--provider",
                        "scripted",
                        "--model",
                        "scripted",
                        "-p",
                        &prompt,
                    ],
                )
            }
        }
    }
}
