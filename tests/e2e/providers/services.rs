//! Every built-in provider, set up with its users' own variables and pointed at the scripted model.

use std::sync::LazyLock;

use skillrun_testkit::*;

use crate::{project, provider_faults::ONE_STEP};

pub const AWS_SECRET: &str = "made-up-aws-secret-0123456789";
pub const TOKEN: &str = "issued-token-0123456789";

/// Gives a token to whoever asks, in the form that Google and Microsoft share.
static ISSUER: LazyLock<WebServer> =
    LazyLock::new(|| WebServer::start(|_| token_page(TOKEN, 3600)));

pub fn token_page(token: &str, seconds: u32) -> Page {
    let body = json!({"access_token": token, "token_type": "Bearer", "expires_in": seconds});
    Page::new(200, "application/json", &body.to_string())
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Service {
    Anthropic,
    Bedrock,
    Mantle,
    AnthropicAws,
    Vertex,
    Foundry,
    Azure,
    OpenAi,
    /// A gateway that has only Chat Completions.
    Gateway,
    OpenRouter,
    DeepSeek,
    Glm,
    LlamaCpp,
    Ollama,
}

impl Service {
    pub const CLOUDS: [Self; 6] = [
        Self::Bedrock,
        Self::Mantle,
        Self::AnthropicAws,
        Self::Vertex,
        Self::Foundry,
        Self::Azure,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        use Service::*;
        let others = [
            Anthropic, OpenAi, Gateway, OpenRouter, DeepSeek, Glm, LlamaCpp, Ollama,
        ];
        Self::CLOUDS.into_iter().chain(others)
    }

    /// The variable that gives a cloud its address.
    pub fn url_variable(self) -> &'static str {
        match self {
            Self::Bedrock => "ANTHROPIC_BEDROCK_BASE_URL",
            Self::Mantle => "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
            Self::AnthropicAws => "ANTHROPIC_AWS_BASE_URL",
            Self::Vertex => "ANTHROPIC_VERTEX_BASE_URL",
            Self::Foundry => "ANTHROPIC_FOUNDRY_BASE_URL",
            _ => "AZURE_OPENAI_ENDPOINT",
        }
    }

    /// A project with the skill `work`, whose default model is served by `model`.
    pub fn project(self, model: &ModelServer) -> Project {
        println!("on {self:?}");
        let project = project().skill("work", ONE_STEP).impatient();
        let v1 = model.base_url(Api::Chat);
        let keyed = |project: Project, name: &str, variable| {
            project
                .var(variable, API_KEY)
                .user_config(&format!("[providers.{name}]\nbase_url = '{v1}'"))
        };
        let aws = |project: Project, switch| {
            project
                .var(switch, "1")
                .var("AWS_REGION", "eu-west-1")
                .var("AWS_ACCESS_KEY_ID", "AKIAMADEUP")
                .var("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
        };
        let project = match self {
            Self::Anthropic => return project.model(model),
            Self::OpenAi => {
                return project
                    .var("OPENAI_BASE_URL", &v1)
                    .var("OPENAI_API_KEY", API_KEY);
            }
            Self::Gateway => return project.model_over(model, Api::Chat),
            Self::Ollama => return project.model_over(model, Api::Ollama),
            Self::OpenRouter => return keyed(project, "openrouter", "OPENROUTER_API_KEY"),
            Self::DeepSeek => return keyed(project, "deepseek", "DEEPSEEK_API_KEY"),
            Self::Glm => return keyed(project, "glm", "ZAI_API_KEY"),
            Self::LlamaCpp => {
                return project
                    .var("LLAMACPP_BASE_URL", &v1)
                    .var("SKILLRUN_MODEL", "llamacpp/any");
            }
            Self::Bedrock => aws(project, "CLAUDE_CODE_USE_BEDROCK"),
            Self::Mantle => aws(project, "CLAUDE_CODE_USE_MANTLE"),
            Self::AnthropicAws => aws(project, "CLAUDE_CODE_USE_ANTHROPIC_AWS")
                .var("ANTHROPIC_AWS_WORKSPACE_ID", "wrkspc_1"),
            Self::Vertex => federated(project, &ISSUER.url())
                .var("CLAUDE_CODE_USE_VERTEX", "1")
                .var("CLOUD_ML_REGION", "europe-west1")
                .var("ANTHROPIC_VERTEX_PROJECT_ID", "acme"),
            Self::Foundry => project
                .var("CLAUDE_CODE_USE_FOUNDRY", "1")
                .var("ANTHROPIC_FOUNDRY_API_KEY", API_KEY),
            Self::Azure => project.var("AZURE_OPENAI_API_KEY", API_KEY),
        };
        let path = if self == Self::Vertex { "/v1" } else { "" };
        project.var(self.url_variable(), model.url() + path)
    }
}

/// Google's workload identity federation, as a CI job has it, in the place where gcloud keeps its login.
pub fn federated(project: Project, issuer: &str) -> Project {
    let credentials = json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{issuer}/token"),
        "credential_source": {"file": project.home().join("job-token"), "format": {"type": "text"}},
    });
    project
        .home_file("job-token", "the-jobs-own-token")
        .home_file(
            ".config/gcloud/application_default_credentials.json",
            &credentials.to_string(),
        )
}
