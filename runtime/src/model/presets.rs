//! The providers that need no configuration.

use crate::config::Api;

#[derive(Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    /// None for OpenAI: Responses at its own address, Chat Completions at any other.
    pub api: Option<Api>,
    pub base_url: &'static str,
    /// The variable that overrides `base_url`.
    pub url_variable: Option<&'static str>,
    /// The first of these that is set is the key.
    pub key_variables: &'static [&'static str],
    /// The model to use when this provider's key is all there is to go by.
    pub default_model: Option<&'static str>,
    pub window: u64,
    /// Whether the model vendors' own list prices apply.
    pub list_prices: bool,
}

/// The variable whose value is a Bearer token for the Anthropic API, and not a key.
pub const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// What a provider from `skillrun.toml` starts from.
pub const CUSTOM: Preset = Preset {
    name: "",
    api: Some(Api::Chat),
    base_url: "",
    url_variable: None,
    key_variables: &[],
    default_model: None,
    window: 128_000,
    list_prices: false,
};

pub const ANTHROPIC: Preset = Preset {
    name: "anthropic",
    api: Some(Api::Anthropic),
    base_url: "https://api.anthropic.com",
    url_variable: Some("ANTHROPIC_BASE_URL"),
    key_variables: &[ANTHROPIC_TOKEN, "ANTHROPIC_API_KEY"],
    default_model: Some("sonnet"),
    window: 200_000,
    list_prices: true,
};

pub const OPENAI: Preset = Preset {
    name: "openai",
    api: None,
    base_url: "https://api.openai.com/v1",
    url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
    default_model: Some("openai/gpt-6.2-sol"),
    list_prices: true,
    ..CUSTOM
};

/// In the order in which their keys pick a default.
pub const PRESETS: &[Preset] = &[
    ANTHROPIC,
    OPENAI,
    Preset {
        name: "openai-responses",
        api: Some(Api::Responses),
        default_model: None,
        ..OPENAI
    },
    Preset {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("openrouter/anthropic/claude-sonnet-5"),
        ..CUSTOM
    },
    Preset {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek/deepseek-v4-pro"),
        ..CUSTOM
    },
    Preset {
        name: "glm",
        base_url: "https://api.z.ai/api/paas/v4",
        key_variables: &["ZAI_API_KEY"],
        default_model: Some("glm/glm-5.3"),
        ..CUSTOM
    },
    // Ollama cuts an over-long prompt without a word, so this is the least window that it may have.
    Preset {
        name: "ollama",
        base_url: "http://127.0.0.1:11434/v1",
        url_variable: Some("OLLAMA_BASE_URL"),
        window: 4096,
        ..CUSTOM
    },
    Preset {
        name: "llamacpp",
        base_url: "http://127.0.0.1:8080/v1",
        url_variable: Some("LLAMACPP_BASE_URL"),
        window: 32_768,
        ..CUSTOM
    },
];

/// Claude Code's names for a family's current model: the alias, the variable that remaps it, and the id.
pub const ALIASES: &[(&str, &str, &str)] = &[
    (
        "sonnet",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "claude-sonnet-5-5",
    ),
    ("opus", "ANTHROPIC_DEFAULT_OPUS_MODEL", "claude-opus-5-5"),
    ("haiku", "ANTHROPIC_DEFAULT_HAIKU_MODEL", "claude-haiku-5-5"),
    ("fable", "ANTHROPIC_DEFAULT_FABLE_MODEL", "claude-fable-5-1"),
    ("best", "ANTHROPIC_DEFAULT_OPUS_MODEL", "claude-opus-5-5"),
    // Opus plans and Sonnet carries out; a run is all carrying out.
    (
        "opusplan",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "claude-sonnet-5-5",
    ),
];
