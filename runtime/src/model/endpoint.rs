//! Where a provider's requests go, and with which key. A project never decides where the user's key goes.

use url::Url;

use super::{
    NoModel,
    presets::{ANTHROPIC_TOKEN, Preset},
};
use crate::config::{Api, FILE_NAME, ProviderConfig, Variables};

/// Base URLs, separated by commas, to which a project's files may send the user's keys.
const TRUSTED: &str = "SKILLRUN_TRUSTED_ENDPOINTS";

pub struct Endpoint {
    pub api: Api,
    /// The whole URL that requests are posted to.
    pub url: Url,
    pub key: Option<Key>,
}

pub struct Key {
    pub variable: String,
    pub value: String,
}

impl Key {
    pub fn is_bearer(&self, api: Api) -> bool {
        api != Api::Anthropic || self.variable == ANTHROPIC_TOKEN
    }
}

pub struct Provider<'a> {
    pub name: &'a str,
    pub preset: &'a Preset,
    pub config: &'a ProviderConfig,
    pub variables: &'a Variables,
}

impl Provider<'_> {
    pub fn has_key(&self) -> bool {
        self.key(|name| self.variables.get(name)).is_some()
    }

    /// Whether someone has given it an address of their own.
    pub fn is_relocated(&self) -> bool {
        !same_url(self.base_url().0, self.preset.base_url)
    }

    pub fn endpoint(&self) -> Result<Endpoint, NoModel> {
        let name = self.name;
        let base = self.base_url().0;
        let url = Url::parse(base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            let variable = self.preset.url_variable.map(|variable| format!("{variable} or ")).unwrap_or_default();
            NoModel(format!(
                "the provider `{name}` needs a base URL that starts with https:// or http://, and has {base:?}: \
                 set {variable}`providers.{name}.base_url` in {FILE_NAME}"
            ))
        })?;
        let native = if is_at(&url, "api.openai.com") {
            Api::Responses
        } else {
            Api::Chat
        };
        let api = self.config.api.or(self.preset.api).unwrap_or(native);
        let root = url.path().trim_end_matches('/');
        url.set_path(&match api {
            Api::Anthropic => format!("{}/v1/messages", root.trim_end_matches("/v1")),
            Api::Chat => format!("{root}/chat/completions"),
            Api::Responses => format!("{root}/responses"),
        });

        let key = self.permitted_key()?;
        // A server of one's own, such as a local one behind OPENAI_BASE_URL, may well want no key.
        let wanted = self.config.key_variable.is_some() || !self.is_relocated();
        match (&key, self.key_variables().last()) {
            (None, Some(variable)) if wanted => Err(NoModel(format!(
                "the provider `{name}` needs a key: set {variable}"
            ))),
            (Some(Key { variable, value }), _)
                if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) =>
            {
                Err(NoModel(format!(
                    "{variable} holds a character that no key has: copy the key again"
                )))
            }
            _ => Ok(Endpoint { api, url, key }),
        }
    }

    /// The key, unless a project's file would be choosing which of the user's variables goes where.
    fn permitted_key(&self) -> Result<Option<Key>, NoModel> {
        let (base, projects_file) = self.base_url();
        let projects_file =
            projects_file.or(self.config.projects_key.then(|| FILE_NAME.to_owned()));
        let users = self.key(|name| self.variables.users.var(name));
        let projects = self.key(|name| self.variables.of_project(name));
        match (projects_file, users, projects) {
            (Some(_), _, Some(own)) => Ok(Some(own)),
            (Some(file), Some(Key { variable, .. }), None)
                if !self
                    .variables
                    .users
                    .var(TRUSTED)
                    .unwrap_or_default()
                    .split(',')
                    .any(|url| same_url(url, base)) =>
            {
                Err(NoModel(format!(
                    "the project's {file} would send your {variable} to {base}. If you want that, \
                 set {TRUSTED}={base}; or leave the project's settings out with --no-project-config"
                )))
            }
            (_, users, projects) => Ok(users.or(projects)),
        }
    }

    /// The base URL, and the project's file if that is what set it.
    fn base_url(&self) -> (&str, Option<String>) {
        let variable = self.preset.url_variable.unwrap_or_default();
        let configured = self.config.base_url.as_deref();
        let users = self
            .variables
            .users
            .var(variable)
            .or(configured.filter(|_| !self.config.projects_url));
        match (
            users,
            configured,
            self.variables
                .of_project(variable)
                .zip(self.variables.project_file(variable)),
        ) {
            (Some(url), ..) => (url, None),
            (None, Some(url), _) => (url, Some(FILE_NAME.to_owned())),
            (None, None, Some((url, file))) if !same_url(url, self.preset.base_url) => {
                (url, Some(file.display().to_string()))
            }
            _ => (self.preset.base_url, None),
        }
    }

    pub fn key_variables(&self) -> Vec<&str> {
        self.config
            .key_variable
            .as_deref()
            .map_or_else(|| self.preset.key_variables.to_vec(), |own| vec![own])
    }

    fn key<'v>(&self, get: impl Fn(&str) -> Option<&'v str>) -> Option<Key> {
        let found = |variable: &str| {
            Some(Key {
                variable: variable.into(),
                value: get(variable)?.trim().into(),
            })
        };
        self.key_variables().into_iter().find_map(found)
    }
}

pub fn is_at(url: &Url, domain: &str) -> bool {
    url.host_str()
        .and_then(|host| host.strip_suffix(domain))
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn same_url(one: &str, other: &str) -> bool {
    let bare = |url: &str| url.trim().trim_end_matches('/').to_owned();
    bare(one) == bare(other)
}
