//! The providers that need no configuration.

use super::cloud::Cloud;
use crate::config::Api;

#[derive(Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    /// None leaves it to the model: Responses for GPT, Chat Completions for any other.
    pub api: Option<Api>,
    pub cloud: Option<Cloud>,
    /// Empty where there is none, or where the cloud's variables make it.
    pub base_url: &'static str,
    /// The first of these that is set overrides `base_url`.
    pub url_variables: &'static [&'static str],
    /// The first of these that is set is the key.
    pub key_variables: &'static [&'static str],
    /// Holds more headers, a `Name: value` on each line.
    pub headers_variable: Option<&'static str>,
    /// Variables that are each the value of one header.
    pub header_variables: &'static [(&'static str, &'static str)],
    /// Turns a cloud's own credentials off, for a gateway that adds them.
    pub skip_auth_variable: Option<&'static str>,
    /// The model to use when this provider's key is all there is to go by.
    pub default_model: Option<&'static str>,
    pub window: u64,
    /// Whether the model vendors' own list prices apply.
    pub list_prices: bool,
}

pub const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// The variables that hold a Bearer token, for services that take their keys in another header.
pub const TOKEN_VARIABLES: [&str; 4] = [
    ANTHROPIC_TOKEN,
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_AD_TOKEN",
];

/// What a provider from `skillrun.toml` starts from.
pub const CUSTOM: Preset = Preset {
    name: "",
    api: None,
    cloud: None,
    base_url: "",
    url_variables: &[],
    key_variables: &[],
    headers_variable: None,
    header_variables: &[],
    skip_auth_variable: None,
    default_model: None,
    window: 128_000,
    list_prices: false,
};

const CHAT: Preset = Preset {
    api: Some(Api::Chat),
    ..CUSTOM
};

const CLAUDE: Preset = Preset {
    api: Some(Api::Anthropic),
    headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
    window: 200_000,
    list_prices: true,
    ..CUSTOM
};

pub const ANTHROPIC: Preset = Preset {
    name: "anthropic",
    base_url: "https://api.anthropic.com",
    url_variables: &["ANTHROPIC_BASE_URL"],
    key_variables: &[ANTHROPIC_TOKEN, "ANTHROPIC_API_KEY"],
    default_model: Some("sonnet"),
    ..CLAUDE
};

pub const OPENAI: Preset = Preset {
    name: "openai",
    base_url: "https://api.openai.com/v1",
    url_variables: &["OPENAI_BASE_URL"],
    key_variables: &["OPENAI_API_KEY"],
    headers_variable: Some("OPENAI_CUSTOM_HEADERS"),
    header_variables: &[
        ("OPENAI_ORG_ID", "openai-organization"),
        ("OPENAI_PROJECT_ID", "openai-project"),
    ],
    default_model: Some("openai/gpt-6.2-sol"),
    list_prices: true,
    ..CUSTOM
};

pub const AZURE: Preset = Preset {
    name: "azure",
    cloud: Some(Cloud::AzureOpenAi),
    base_url: "",
    url_variables: &["AZURE_OPENAI_ENDPOINT"],
    key_variables: &["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"],
    header_variables: &[],
    default_model: Some("azure/gpt-6.2-sol"),
    ..OPENAI
};

pub const OPENROUTER: Preset = Preset {
    name: "openrouter",
    base_url: "https://openrouter.ai/api/v1",
    key_variables: &["OPENROUTER_API_KEY"],
    default_model: Some("openrouter/anthropic/claude-sonnet-5"),
    ..CHAT
};

pub const OLLAMA: Preset = Preset {
    name: "ollama",
    api: Some(Api::Ollama),
    base_url: "http://127.0.0.1:11434/v1",
    url_variables: &["OLLAMA_BASE_URL", "OLLAMA_HOST"],
    window: 32_768,
    ..CUSTOM
};

/// The variables that have Claude served by a cloud, and the provider that each chooses.
pub const CLOUD_SWITCHES: [(&str, &str); 5] = [
    ("CLAUDE_CODE_USE_BEDROCK", "bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "mantle"),
    ("CLAUDE_CODE_USE_VERTEX", "vertex"),
    ("CLAUDE_CODE_USE_FOUNDRY", "foundry"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "anthropic-aws"),
];

/// In the order in which they pick a default.
pub const PRESETS: &[Preset] = &[
    ANTHROPIC,
    AZURE,
    OPENAI,
    Preset {
        name: "openai-responses",
        api: Some(Api::Responses),
        default_model: None,
        ..OPENAI
    },
    OPENROUTER,
    Preset {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek/deepseek-v4-pro"),
        ..CHAT
    },
    Preset {
        name: "glm",
        base_url: "https://api.z.ai/api/paas/v4",
        key_variables: &["ZAI_API_KEY"],
        default_model: Some("glm/glm-5.3"),
        ..CHAT
    },
    OLLAMA,
    Preset {
        name: "llamacpp",
        base_url: "http://127.0.0.1:8080/v1",
        url_variables: &["LLAMACPP_BASE_URL"],
        window: 32_768,
        ..CHAT
    },
    Preset {
        name: "bedrock",
        cloud: Some(Cloud::Bedrock),
        url_variables: &["ANTHROPIC_BEDROCK_BASE_URL"],
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        skip_auth_variable: Some("CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
        ..CLAUDE
    },
    Preset {
        name: "mantle",
        cloud: Some(Cloud::Mantle),
        url_variables: &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"],
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        skip_auth_variable: Some("CLAUDE_CODE_SKIP_MANTLE_AUTH"),
        ..CLAUDE
    },
    Preset {
        name: "anthropic-aws",
        cloud: Some(Cloud::AnthropicAws),
        url_variables: &["ANTHROPIC_AWS_BASE_URL"],
        key_variables: &["ANTHROPIC_AWS_API_KEY"],
        header_variables: &[("ANTHROPIC_AWS_WORKSPACE_ID", "anthropic-workspace-id")],
        skip_auth_variable: Some("CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH"),
        ..CLAUDE
    },
    Preset {
        name: "vertex",
        cloud: Some(Cloud::Vertex),
        url_variables: &["ANTHROPIC_VERTEX_BASE_URL"],
        skip_auth_variable: Some("CLAUDE_CODE_SKIP_VERTEX_AUTH"),
        ..CLAUDE
    },
    Preset {
        name: "foundry",
        cloud: Some(Cloud::Foundry),
        url_variables: &["ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"],
        key_variables: &["ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"],
        skip_auth_variable: Some("CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
        ..CLAUDE
    },
];

/// The built-in provider of this name, or else what one from `skillrun.toml` starts from.
pub fn preset(name: &str) -> &'static Preset {
    PRESETS
        .iter()
        .find(|preset| preset.name == name)
        .unwrap_or(&CUSTOM)
}

/// Whether a variable that is a switch is on.
pub fn is_on(value: Option<&str>) -> bool {
    value
        .is_some_and(|value| !matches!(&*value.trim().to_lowercase(), "0" | "false" | "no" | "off"))
}
