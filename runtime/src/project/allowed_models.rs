//! Holds a run to the models that Claude Code's settings allow.

use std::sync::Arc;

use super::restrictions::{CLAUDE_CODE, is_claude_code};
use crate::{
    config::settings::Settings,
    model::{Model, Models, NoModel},
};

pub(crate) struct AllowedModels {
    models: Arc<dyn Models>,
    /// `availableModels`: aliases and ids.
    available: Option<Vec<String>>,
    /// An administrator's list rules out other makers' models too. A user's own is about Claude Code's picker.
    is_managed: bool,
    /// The key by which an administrator requires one of Claude Code's sign-ins.
    forced_login: Option<&'static str>,
}

impl AllowedModels {
    pub fn new(models: Arc<dyn Models>, settings: &Settings) -> Self {
        let managed = settings.allowlist(true, |layer| &layer.available_models);
        let forced_login = settings.layers_that_count(true).find_map(|layer| {
            let keys = [
                ("forceLoginMethod", &layer.force_login_method),
                ("forceLoginOrgUUID", &layer.force_login_organization),
            ];
            keys.into_iter()
                .find_map(|(key, value)| value.is_some().then_some(key))
        });
        Self {
            models,
            available: settings.strictest_allowlist(|layer| &layer.available_models),
            is_managed: managed.is_some(),
            forced_login,
        }
    }

    fn objection(&self, name: &str) -> Option<String> {
        if let Some(key) = self.forced_login {
            return Some(format!(
                "the managed setting `{key}` requires Claude Code's own sign-in; use --model {CLAUDE_CODE}"
            ));
        }
        let name = name.to_ascii_lowercase();
        let available = self
            .available
            .as_ref()
            .filter(|_| self.is_managed || name.contains("claude"))?;
        let is_named =
            |entry: &String| name.contains(entry.to_ascii_lowercase().trim_end_matches("[1m]"));
        let listed = available.join(", ");
        (!available.iter().any(is_named))
            .then(|| format!("`availableModels` in the settings allows only [{listed}]"))
    }
}

impl Models for AllowedModels {
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel> {
        let model = self.models.resolve(name)?;
        let name = &model.info().name;
        match self.objection(name).filter(|_| !is_claude_code(name)) {
            Some(objection) => Err(NoModel(format!("{name} may not be used: {objection}"))),
            None => Ok(model),
        }
    }

    fn fallbacks(&self) -> Vec<String> {
        self.models.fallbacks()
    }
}
