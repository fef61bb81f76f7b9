//! From the name of a model to a client for it.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    Model, ModelInfo, Models, NoModel,
    api::Target,
    client::Client,
    endpoint::Provider,
    known,
    presets::{ALIASES, ANTHROPIC, CUSTOM, OPENAI, PRESETS},
};
use crate::{
    config::{
        AgentConfig, Config, FILE_NAME, Host, ProviderConfig, RequestsConfig, Variables,
        settings::Settings,
    },
    model::OutsideAgent,
};

const CLOUD_SWITCHES: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

/// What the command line asked for.
#[derive(Debug, Clone, Default)]
pub struct ModelChoice {
    pub model: Option<String>,
    pub fallback: Vec<String>,
}

pub struct Providers {
    variables: Variables,
    /// Every provider, the presets included.
    providers: BTreeMap<String, ProviderConfig>,
    agents: BTreeMap<String, AgentConfig>,
    tiers: BTreeMap<String, String>,
    requests: RequestsConfig,
    chosen: Option<String>,
    /// The model that Claude Code's variable or settings name.
    claudes: Option<String>,
    fallbacks: Vec<String>,
    clients: Mutex<BTreeMap<String, Arc<dyn Model>>>,
}

impl Providers {
    pub fn new(host: &Host, config: &Config, settings: &Settings, choice: ModelChoice) -> Self {
        let variables = Variables::new(host, settings);
        let mut providers = config.providers.clone();
        for preset in PRESETS {
            providers.entry(preset.name.into()).or_default();
        }
        let chosen = choice
            .model
            .as_deref()
            .or(variables.get("SKILLRUN_MODEL"))
            .or(config.model.as_deref());
        Self {
            chosen: chosen.filter(|name| !means_default(name)).map(Into::into),
            claudes: variables
                .get("ANTHROPIC_MODEL")
                .or(settings.model())
                .filter(|name| !means_default(name))
                .map(Into::into),
            fallbacks: if choice.fallback.is_empty() {
                config.fallback_models.clone()
            } else {
                choice.fallback
            },
            agents: config.acp.clone(),
            tiers: config.tiers.clone(),
            requests: config.requests,
            clients: Mutex::default(),
            providers,
            variables,
        }
    }

    /// Every variable that may hold a model key.
    pub fn key_variables(config: &Config) -> Vec<String> {
        let built_in = PRESETS
            .iter()
            .flat_map(|preset| preset.key_variables)
            .map(ToString::to_string);
        let mut names: Vec<_> = built_in
            .chain(
                config
                    .providers
                    .values()
                    .filter_map(|own| own.key_variable.clone()),
            )
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// The variable that usually holds the key for a model, if its provider takes one.
    pub fn key_variable(&self, model: &str) -> Option<String> {
        let name = self.expand(model).ok()?;
        self.provider(name.split_once('/')?.0)?
            .key_variables()
            .pop()
            .map(Into::into)
    }

    /// The `PROVIDER/ID` that a name stands for. None asks for the default.
    pub fn full_name(&self, name: Option<&str>) -> Result<String, NoModel> {
        let Some(written) = name.filter(|name| !means_default(name)) else {
            return self.default_name();
        };
        let name = self.expand(written)?;
        // Skills written for Claude Code name its models freely, and should run on whatever the user has.
        let is_preference = !written.contains('/')
            && !self.tiers.contains_key(written)
            && !self.fallbacks.iter().any(|fallback| fallback == written);
        if is_preference && name.starts_with("anthropic/") && !self.has_anthropic() {
            return self.default_name();
        }
        Ok(name)
    }

    /// The origin that a `PROVIDER/ID` sends its requests to, and the variable that holds its key.
    pub fn destination(&self, name: &str) -> Result<(String, Option<String>), NoModel> {
        let provider = self.provider(name.split('/').next().unwrap_or_default());
        let endpoint = provider
            .ok_or_else(|| NoModel(format!("`{name}` names no provider")))?
            .endpoint()?;
        Ok((
            endpoint.url.origin().ascii_serialization(),
            endpoint.key.map(|key| key.variable),
        ))
    }

    fn default_name(&self) -> Result<String, NoModel> {
        if let Some(name) = &self.chosen {
            return self.expand(name);
        }
        if let Some(name) = self.claudes.as_ref().filter(|_| self.has_anthropic()) {
            // To Claude Code, anything but an alias is an id, even if it has a slash.
            let expanded = self
                .expand(name)
                .ok()
                .filter(|_| !name.contains('/') || name.starts_with("anthropic/"));
            return Ok(expanded.unwrap_or_else(|| format!("anthropic/{}", without_window(name))));
        }
        if self.cloud_switch().is_some() {
            return self.expand("sonnet");
        }
        let keyed = PRESETS
            .iter()
            .filter(|preset| self.provider(preset.name).is_some_and(|it| it.has_key()));
        match keyed.filter_map(|preset| preset.default_model).next() {
            Some(name) => self.expand(name),
            None => Err(NoModel(
                "no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, \
                 or pass --model, such as --model acp/claude or --model ollama/qwen3"
                    .into(),
            )),
        }
    }

    fn expand(&self, written: &str) -> Result<String, NoModel> {
        let mut name = without_window(written);
        for hop in 0.. {
            let Some(target) = self.tiers.get(name) else {
                break;
            };
            if hop == self.tiers.len() {
                return Err(NoModel(format!(
                    "the tier `{written}` in {FILE_NAME} leads in a circle: give it a PROVIDER/ID"
                )));
            }
            name = without_window(target);
        }
        if let Some((_, variable, id)) = ALIASES
            .iter()
            .find(|(alias, ..)| alias.eq_ignore_ascii_case(name))
        {
            return Ok(format!(
                "anthropic/{}",
                without_window(self.variables.get(variable).unwrap_or(id))
            ));
        }
        match name.split_once('/') {
            Some((_, id)) if !id.is_empty() => Ok(name.into()),
            None if name.starts_with("claude-") => Ok(format!("{}/{name}", ANTHROPIC.name)),
            None if name.starts_with("gpt-") => Ok(format!("{}/{name}", OPENAI.name)),
            _ => {
                let names = ["sonnet", "opus", "haiku"]
                    .into_iter()
                    .chain(self.tiers.keys().map(String::as_str));
                let names = names.collect::<Vec<_>>().join(", ");
                Err(NoModel(format!(
                    "`{name}` is not a model: write PROVIDER/ID, or one of {names}"
                )))
            }
        }
    }

    fn has_anthropic(&self) -> bool {
        self.provider(ANTHROPIC.name)
            .is_some_and(|anthropic| anthropic.has_key() || anthropic.is_relocated())
            || self.cloud_switch().is_some()
    }

    /// The variable, if one is on, that has Claude served by a cloud.
    fn cloud_switch(&self) -> Option<&'static str> {
        let is_off = |value: &str| matches!(&*value.to_lowercase(), "0" | "false" | "no" | "off");
        let is_on = |name: &&str| self.variables.get(name).is_some_and(|it| !is_off(it));
        CLOUD_SWITCHES.into_iter().find(is_on)
    }

    fn provider<'a>(&'a self, name: &'a str) -> Option<Provider<'a>> {
        let preset = PRESETS
            .iter()
            .find(|preset| preset.name == name)
            .unwrap_or(&CUSTOM);
        Some(Provider {
            name,
            preset,
            config: self.providers.get(name)?,
            variables: &self.variables,
        })
    }

    fn client(&self, name: &str) -> Result<Arc<dyn Model>, NoModel> {
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        if provider == "acp" {
            let Self {
                agents, variables, ..
            } = self;
            return Ok(Arc::new(OutsideAgent::find(
                id,
                agents,
                &variables.users,
                variables.set_by_project(),
            )?));
        }
        if let Some(switch) = self.cloud_switch().filter(|_| provider == ANTHROPIC.name) {
            return Err(NoModel(format!(
                "{switch} chooses a cloud that skillrun can't use: unset it, or pass --model"
            )));
        }
        let provider = self.provider(provider).ok_or_else(|| {
            let known = self.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            NoModel(format!(
                "`{name}` names no provider: use one of {known} and acp, or add [providers.{provider}] to {FILE_NAME}"
            ))
        })?;
        let own = provider.config.model(id);
        if own.price.is_some_and(|price| !price.is_valid())
            || own.window == Some(0)
            || own.max_output == Some(0)
        {
            return Err(NoModel(format!(
                "{FILE_NAME} gives `{name}` a negative price, or a `window` or `max_output` of 0"
            )));
        }
        let listed = if provider.preset.list_prices {
            known::lookup(id)
        } else {
            Default::default()
        };
        let window = own
            .window
            .or(listed.window)
            .unwrap_or(provider.preset.window);
        let info = ModelInfo {
            name: name.into(),
            window,
            price: own.price.or(listed.price),
        };
        let target = Target {
            endpoint: provider.endpoint()?,
            id: id.into(),
            window,
            max_output: own.max_output,
        };
        Ok(Arc::new(Client::new(
            info,
            target,
            self.requests,
            self.variables.users.clone(),
        )))
    }
}

impl Models for Providers {
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel> {
        let name = self.full_name(name)?;
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&name) {
            return Ok(client.clone());
        }
        let client = self.client(&name)?;
        clients.insert(name, client.clone());
        Ok(client)
    }

    fn fallbacks(&self) -> Vec<String> {
        self.fallbacks.clone()
    }
}

fn means_default(name: &str) -> bool {
    matches!(name.trim(), "" | "default" | "inherit")
}

/// Claude Code asks for the large window with a suffix. Current models have it anyway.
fn without_window(name: &str) -> &str {
    name.trim().trim_end_matches("[1m]")
}
