//! From the name of a model to a client for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    Model, ModelInfo, Models, NoModel, OutsideAgent, QuotaReport,
    api::Target,
    client::Client,
    cloud::Cloud,
    dialect::Dialect,
    known,
    names::{Names, cloud_switch, means_default},
    presets::{ANTHROPIC, AZURE, OLLAMA, OPENAI, OPENROUTER, PRESETS, preset},
    provider::Provider,
    quota::QuotaFile,
    retry::Patience,
};
use crate::config::{
    AgentConfig, Api, Config, FILE_NAME, Host, ProviderConfig, RequestsConfig, Variables,
    settings::Settings,
};

/// The longest reply that is asked of a model whose own limit is not known.
const USUAL_MAX_OUTPUT: u64 = 32_000;

/// Where a model's requests go.
pub struct Destination {
    pub origin: String,
    /// Such as "ANTHROPIC_API_KEY" or "AWS credentials".
    pub credential: Option<String>,
    /// What the service last said of its quotas, in any run.
    pub quotas: Option<QuotaReport>,
}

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
        let claudes = variables.get("ANTHROPIC_MODEL").or(settings.model());
        let named = |name: Option<&str>| name.filter(|it| !means_default(it)).map(String::from);
        Self {
            chosen: named(chosen),
            claudes: named(claudes),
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

    /// Every variable that may hold a model key, or headers that do.
    pub fn key_variables(config: &Config) -> Vec<String> {
        let mut names = BTreeSet::new();
        for preset in PRESETS {
            let variables = preset.key_variables.iter().chain(&preset.headers_variable);
            names.extend(variables.map(ToString::to_string));
        }
        let configured = config.providers.values();
        names.extend(configured.filter_map(|own| own.key_variable.clone()));
        Vec::from_iter(names)
    }

    /// The variable that usually holds the key for a model, if its provider takes one.
    pub fn key_variable(&self, model: &str) -> Option<String> {
        let name = self.names().expand(model).ok()?;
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
        let name = self.names().expand(written)?;
        // Skills written for Claude Code name its models freely, and should run on whatever the user has.
        let is_preference = !written.contains('/')
            && !self.tiers.contains_key(written)
            && !self.fallbacks.iter().any(|fallback| fallback == written);
        if is_preference && name.starts_with("anthropic/") && !self.has_anthropic() {
            return self.default_name();
        }
        Ok(name)
    }

    pub fn destination(&self, name: &str) -> Result<Destination, NoModel> {
        let (provider, id) = self.split(name)?;
        let endpoint = provider.endpoint(id)?;
        Ok(Destination {
            origin: endpoint.origin(),
            credential: endpoint.credential.name().map(Into::into),
            quotas: QuotaFile::new(&self.variables.users, name, &endpoint).read(),
        })
    }

    fn names(&self) -> Names<'_> {
        let is_on_azure = self
            .provider(AZURE.name)
            .is_some_and(|azure| azure.is_relocated());
        Names {
            variables: &self.variables,
            tiers: &self.tiers,
            gpt_provider: if is_on_azure { AZURE.name } else { OPENAI.name },
        }
    }

    fn default_name(&self) -> Result<String, NoModel> {
        let names = self.names();
        if let Some(name) = &self.chosen {
            return names.expand(name);
        }
        if let Some(name) = self.claudes.as_ref().filter(|_| self.has_anthropic()) {
            return names.expand_claudes(name);
        }
        if cloud_switch(&self.variables).is_some() {
            return names.expand("sonnet");
        }
        let is_chosen = |name| self.provider(name).is_some_and(|it| it.is_chosen());
        let mut chosen = PRESETS.iter().filter(|preset| is_chosen(preset.name));
        match chosen.find_map(|preset| preset.default_model) {
            Some(name) => names.expand(name),
            None => Err(NoModel(
                "no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, \
                 or pass --model, such as --model acp/claude or --model ollama/qwen3"
                    .into(),
            )),
        }
    }

    fn has_anthropic(&self) -> bool {
        let anthropic = self.provider(ANTHROPIC.name);
        cloud_switch(&self.variables).is_some()
            || anthropic.is_some_and(|anthropic| anthropic.is_chosen() || anthropic.is_relocated())
    }

    fn provider<'a>(&'a self, name: &'a str) -> Option<Provider<'a>> {
        Some(Provider {
            name,
            preset: preset(name),
            config: self.providers.get(name)?,
            variables: &self.variables,
        })
    }

    /// The provider and the id of a `PROVIDER/ID`.
    fn split<'a>(&'a self, name: &'a str) -> Result<(Provider<'a>, &'a str), NoModel> {
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        let found = self.provider(provider).ok_or_else(|| {
            let known = self.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            NoModel(format!(
                "`{name}` names no provider: use one of {known} and acp, or add [providers.{provider}] to {FILE_NAME}"
            ))
        })?;
        Ok((found, id))
    }

    fn outside_agent(&self, id: &str) -> Result<OutsideAgent, NoModel> {
        let variables = &self.variables;
        // The agent gets none of a project's variables, so it would use its own sign-in.
        if let Some((switch, _)) = cloud_switch(variables).filter(|_| id.starts_with("claude"))
            && let Some(file) = variables.project_file(switch)
        {
            return Err(NoModel(format!(
                "acp/claude would not heed the {switch} in {}: set that cloud's variables in your own environment",
                file.display()
            )));
        }
        OutsideAgent::find(
            id,
            &self.agents,
            &variables.users,
            variables.set_by_project(),
        )
    }

    fn client(&self, name: &str) -> Result<Client, NoModel> {
        let (provider, id) = self.split(name)?;
        let preset = provider.preset;
        let own = provider.config.model(id);
        if own.price.is_some_and(|price| !price.is_valid())
            || own.window == Some(0)
            || own.max_output == Some(0)
        {
            return Err(NoModel(format!(
                "{FILE_NAME} gives `{name}` a negative price, or a `window` or `max_output` of 0"
            )));
        }
        let endpoint =
            provider
                .endpoint(id)
                .map_err(|error| match cloud_switch(&self.variables) {
                    Some((switch, chosen)) if chosen == provider.name => {
                        NoModel(format!("{switch} is on, and {error}"))
                    }
                    _ => error,
                })?;
        let dialect = Dialect::new(provider.config.api, preset.api, &endpoint, id);
        let listed = if preset.list_prices {
            known::lookup(id)
        } else {
            Default::default()
        };
        let ollama_window = own
            .window
            .or(self.tokens_in("OLLAMA_CONTEXT_LENGTH"))
            .unwrap_or(OLLAMA.window);
        let window = match dialect.api {
            Api::Ollama => ollama_window,
            _ => own.window.or(listed.window).unwrap_or(preset.window),
        };
        // Bedrock takes all of it out of the quota as a request starts.
        let longest = listed
            .max_output
            .filter(|_| preset.cloud != Some(Cloud::Bedrock));
        // The conversation is compacted at four fifths of the window, so the last fifth is always free.
        let usual = (window / 5).clamp(1, longest.unwrap_or(USUAL_MAX_OUTPUT));
        let required = self
            .tokens_in("CLAUDE_CODE_MAX_OUTPUT_TOKENS")
            .unwrap_or(usual);
        let is_openrouter = preset.name == OPENROUTER.name || endpoint.is_at("openrouter.ai");

        let info = ModelInfo {
            name: name.into(),
            window,
            price: own.price.or(listed.price),
            reports_cost: is_openrouter,
        };
        let target = Target {
            endpoint,
            id: id.into(),
            max_output: own
                .max_output
                .or((dialect.api == Api::Anthropic).then_some(required)),
            ollama_window,
            is_openrouter,
            lacks_search: matches!(preset.cloud, Some(Cloud::Bedrock | Cloud::Mantle)),
        };
        let last_resort = self
            .fallbacks
            .last()
            .and_then(|last| self.names().expand(last).ok());
        let patience = Patience {
            config: self.requests,
            has_fallback: last_resort.is_some_and(|last| last != name),
        };
        Ok(Client::new(
            info,
            target,
            dialect,
            patience,
            self.variables.users.clone(),
        ))
    }

    fn tokens_in(&self, variable: &str) -> Option<u64> {
        self.variables
            .get(variable)?
            .trim()
            .parse()
            .ok()
            .filter(|&tokens| tokens > 0)
    }
}

impl Models for Providers {
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel> {
        let name = self.full_name(name)?;
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&name) {
            return Ok(client.clone());
        }
        let client: Arc<dyn Model> = match name.strip_prefix("acp/") {
            Some(id) => Arc::new(self.outside_agent(id)?),
            None => Arc::new(self.client(&name)?),
        };
        clients.insert(name, client.clone());
        Ok(client)
    }

    fn fallbacks(&self) -> Vec<String> {
        self.fallbacks.clone()
    }
}
