//! From the names that people write to a `PROVIDER/ID`.

use std::collections::BTreeMap;

use super::{
    NoModel,
    cloud::Cloud,
    known,
    presets::{ANTHROPIC, CLOUD_SWITCHES, is_on, preset},
};
use crate::config::{FILE_NAME, Variables};

pub struct Names<'a> {
    pub variables: &'a Variables,
    pub tiers: &'a BTreeMap<String, String>,
    /// The provider of a bare `gpt-…` id.
    pub gpt_provider: &'static str,
}

impl Names<'_> {
    pub fn expand(&self, written: &str) -> Result<String, NoModel> {
        let name = self.without_tiers(written)?;
        let claudes = claude_provider(self.variables);
        let is_on_aws = matches!(preset(claudes).cloud, Some(Cloud::Bedrock | Cloud::Mantle));
        let is_aws_id =
            name.starts_with("arn:") || name.contains("anthropic.") && !name.contains('/');
        let (provider, id) = match name.split_once('/') {
            _ if is_on_aws && is_aws_id => (claudes, name),
            Some((provider, id)) if !id.is_empty() && provider == ANTHROPIC.name => (claudes, id),
            Some((provider, id)) if !id.is_empty() => (provider, id),
            None if name.starts_with("claude-") || known::alias(name).is_some() => (claudes, name),
            None if name.starts_with("gpt-") => (self.gpt_provider, name),
            _ => {
                let tiers = self.tiers.keys().map(String::as_str);
                let names: Vec<_> = ["sonnet", "opus", "haiku"]
                    .into_iter()
                    .chain(tiers)
                    .collect();
                return Err(NoModel(format!(
                    "`{name}` is not a model: write PROVIDER/ID, or one of {}",
                    names.join(", ")
                )));
            }
        };
        let cloud = preset(provider).cloud;
        let takes_aliases = cloud.is_some() || !name.contains('/');
        let id = match known::alias(id).filter(|_| takes_aliases) {
            Some(alias) => {
                let usual = cloud.map_or(&*alias.id, |cloud| cloud.aliased(alias, self.variables));
                without_window(self.variables.get(&alias.variable).unwrap_or(usual))
            }
            None => id,
        };
        let id = cloud.map_or(id.into(), |cloud| cloud.model_id(id, self.variables));
        Ok(format!("{provider}/{id}"))
    }

    /// A name from Claude Code's own settings, where anything but an alias is an id, even if it has a slash.
    pub fn expand_claudes(&self, written: &str) -> Result<String, NoModel> {
        let is_ours = !written.contains('/') || written.starts_with("anthropic/");
        match self.expand(written) {
            Ok(name) if is_ours => Ok(name),
            _ => self.expand(&format!("{}/{written}", ANTHROPIC.name)),
        }
    }

    fn without_tiers<'n>(&'n self, written: &'n str) -> Result<&'n str, NoModel> {
        let mut name = without_window(written);
        for _ in 0..=self.tiers.len() {
            match self.tiers.get(name) {
                Some(target) => name = without_window(target),
                None => return Ok(name),
            }
        }
        Err(NoModel(format!(
            "the tier `{written}` in {FILE_NAME} leads in a circle: give it a PROVIDER/ID"
        )))
    }
}

/// The variable that has Claude served by a cloud, and that cloud's provider. The user's outranks a project's.
pub fn cloud_switch(variables: &Variables) -> Option<(&'static str, &'static str)> {
    let users = CLOUD_SWITCHES
        .into_iter()
        .find(|(name, _)| is_on(variables.users.var(name)));
    users.or_else(|| {
        CLOUD_SWITCHES
            .into_iter()
            .find(|(name, _)| is_on(variables.get(name)))
    })
}

fn claude_provider(variables: &Variables) -> &'static str {
    cloud_switch(variables).map_or(ANTHROPIC.name, |(_, provider)| provider)
}

pub fn means_default(name: &str) -> bool {
    matches!(name.trim(), "" | "default" | "inherit")
}

/// Claude Code asks for the large window with a suffix. Current models have it anyway.
fn without_window(name: &str) -> &str {
    name.trim().trim_end_matches("[1m]")
}
