//! One provider's settings, made into an endpoint. A project never decides where the user's credentials go.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use super::{
    NoModel,
    auth::{Credential, Key, Source},
    cloud::Cloud,
    endpoint::{Endpoint, Route},
    presets::{ANTHROPIC, ANTHROPIC_TOKEN, Preset, TOKEN_VARIABLES, is_on},
};
use crate::config::{Api, FILE_NAME, KeyHelper, ProviderConfig, Variables};

/// Base URLs, separated by commas, to which a project's files may send the user's credentials.
const TRUSTED: &str = "SKILLRUN_TRUSTED_ENDPOINTS";

#[derive(Clone, Copy)]
pub struct Provider<'a> {
    pub name: &'a str,
    pub preset: &'a Preset,
    pub config: &'a ProviderConfig,
    pub variables: &'a Variables,
}

/// A base URL that someone has set, and the project's file if it was that.
struct Address {
    url: String,
    project_file: Option<String>,
}

impl Provider<'_> {
    /// Whether someone has set it up, so that it may be the default.
    pub fn is_chosen(&self) -> bool {
        let has_key = self.key(|name| self.variables.get(name)).is_some();
        let has_helper = self.helper().is_some();
        has_key || has_helper || self.preset.cloud.is_some() && self.is_relocated()
    }

    /// Whether someone has given it an address of their own.
    pub fn is_relocated(&self) -> bool {
        self.address().is_some()
    }

    pub fn key_variables(&self) -> Vec<&str> {
        match &self.config.key_variable {
            Some(own) => vec![own],
            None if self.is_gateway() => [self.preset.key_variables, &[ANTHROPIC_TOKEN]].concat(),
            None => self.preset.key_variables.to_vec(),
        }
    }

    pub fn endpoint(&self, id: &str) -> Result<Endpoint, NoModel> {
        let cloud = self.preset.cloud;
        let (base, url_file) = match (self.address(), cloud) {
            (Some(Address { url, project_file }), _) => (url, project_file),
            (None, Some(cloud)) => (cloud.base_url(id, self.variables)?, None),
            (None, None) => (self.preset.base_url.into(), None),
        };
        let url = self.parse(&base)?;
        // A gateway's headers can name where it sends a request on to.
        let headers_file = self
            .preset
            .headers_variable
            .and_then(|name| self.variables.project_file(name));
        let steering_file = url_file
            .or(self.config.projects_key.then(|| FILE_NAME.to_owned()))
            .or(headers_file.map(|file| file.display().to_string()));

        let shown = without_login(&url);
        let is_trusted = self
            .variables
            .users
            .var(TRUSTED)
            .unwrap_or_default()
            .split(',')
            .any(|url| same_url(url, &base) || same_url(url, &shown));
        let projects_key = self.key(|name| self.variables.of_project(name));
        let is_steered = steering_file.is_some();
        // An address that only the project vouches for gets nothing of the user's.
        let untrusted_file = steering_file.filter(|_| !is_trusted);
        let credential = match projects_key {
            Some(own) if is_steered => own.checked()?,
            projects_key => {
                let credential = self.users_credential()?;
                let users_headers = self
                    .preset
                    .headers_variable
                    .filter(|name| self.variables.users.var(name).is_some());
                let exposed = credential.name().or(users_headers);
                if let Some((file, exposed)) = untrusted_file.as_ref().zip(exposed) {
                    let remark = headers_file.map_or("", |_| ", with headers of its own");
                    return Err(NoModel(format!(
                        "the project's {file} would send your {exposed} to {shown}{remark}. If you want that, \
                         set {TRUSTED}={shown}; or leave the project's settings out with --no-project-config"
                    )));
                }
                match (credential, projects_key) {
                    (Credential::None | Credential::Login(_), Some(own)) => own.checked()?,
                    (credential, _) => credential,
                }
            }
        };
        let headers = match untrusted_file {
            Some(_) => self.headers(|name| self.variables.of_project(name))?,
            None => self.headers(|name| self.variables.get(name))?,
        };
        if matches!(credential, Credential::None) {
            self.allow_no_key()?;
        }
        Ok(Endpoint {
            base: url,
            route: cloud.map_or(Ok(Route::Plain), |cloud| cloud.route(id, self.variables))?,
            headers,
            credential,
        })
    }

    /// The address that the user has set, or else the project.
    fn address(&self) -> Option<Address> {
        let in_variables = |get: &dyn Fn(&str) -> Option<String>| {
            let mut names = self.preset.url_variables.iter();
            names.find_map(|name| Some((*name, url_in(name, get(name)?.trim()))))
        };
        let users = in_variables(&|name| self.variables.users.var(name).map(Into::into));
        let projects = in_variables(&|name| self.variables.of_project(name).map(Into::into));
        let (url, project_file) = match (users, self.config.base_url.clone()) {
            (Some((_, url)), _) => (url, None),
            (None, Some(url)) => (url, self.config.projects_url.then(|| FILE_NAME.to_owned())),
            (None, None) => {
                let (name, url) = projects?;
                (
                    url,
                    Some(self.variables.project_file(name)?.display().to_string()),
                )
            }
        };
        (!same_url(&url, self.preset.base_url)).then_some(Address { url, project_file })
    }

    fn parse(&self, base: &str) -> Result<Url, NoModel> {
        let url = Url::parse(base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            let name = self.name;
            // What comes before an `@` may be a password.
            let base = base.rsplit('@').next().unwrap_or_default();
            let variables: String = self.preset.url_variables.iter().map(|name| format!("{name} or ")).collect();
            NoModel(format!(
                "the provider `{name}` needs a base URL that starts with https:// or http://, and has {base:?}: \
                 set {variables}`providers.{name}.base_url` in {FILE_NAME}"
            ))
        })
    }

    fn users_credential(&self) -> Result<Credential, NoModel> {
        let users = &self.variables.users;
        if let Some(key) = self.key(|name| users.var(name)) {
            return key.checked();
        }
        if let Some(helper) = self.helper().filter(|helper| helper.is_users) {
            return Ok(Credential::login(
                Source::Helper(helper.command.clone()),
                users.clone(),
            ));
        }
        match self.preset.cloud {
            Some(cloud) if !self.skips_auth() && self.config.key_variable.is_none() => {
                let (source, host) = cloud.login(self.variables)?;
                Ok(Credential::login(source, host))
            }
            _ => Ok(Credential::None),
        }
    }

    /// A server of one's own, such as a local one behind OPENAI_BASE_URL, may well want no key.
    fn allow_no_key(&self) -> Result<(), NoModel> {
        if let Some(helper) = self.helper() {
            return Err(NoModel(format!(
                "the `apiKeyHelper` in {} is a project's, and is not run: move it to ~/.claude/settings.json",
                helper.file.display()
            )));
        }
        let is_wanted = self.config.key_variable.is_some() || !self.is_relocated();
        match self.key_variables().last() {
            Some(variable) if is_wanted => Err(NoModel(format!(
                "the provider `{}` needs a key: set {variable}",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    fn skips_auth(&self) -> bool {
        is_on(
            self.preset
                .skip_auth_variable
                .and_then(|name| self.variables.get(name)),
        )
    }

    /// Whether it is a gateway in front of a cloud, which takes a token of its own in place of the cloud's.
    fn is_gateway(&self) -> bool {
        self.skips_auth() && self.is_relocated()
    }

    /// The `apiKeyHelper`, if there is one and this provider takes it.
    fn helper(&self) -> Option<&KeyHelper> {
        let takes_it = self.config.key_variable.is_none()
            && (self.name == ANTHROPIC.name || self.is_gateway());
        self.variables.key_helper.as_ref().filter(|_| takes_it)
    }

    fn key<'v>(&self, get: impl Fn(&str) -> Option<&'v str>) -> Option<Key> {
        let (variable, value) = self
            .key_variables()
            .into_iter()
            .find_map(|name| Some((name, get(name)?)))?;
        let header = match (self.preset.cloud, self.config.api.or(self.preset.api)) {
            _ if TOKEN_VARIABLES.contains(&variable) => None,
            (Some(Cloud::Bedrock | Cloud::Mantle | Cloud::Vertex), _) => None,
            (Some(Cloud::AzureOpenAi), _) => Some("api-key"),
            (_, Some(Api::Anthropic)) => Some("x-api-key"),
            _ => None,
        };
        Some(Key {
            variable: variable.into(),
            value: value.trim().into(),
            header,
        })
    }

    fn headers<'v>(&self, get: impl Fn(&str) -> Option<&'v str>) -> Result<HeaderMap, NoModel> {
        let single = self.preset.header_variables.iter();
        let single =
            single.filter_map(|&(variable, name)| Some((variable, Some((name, get(variable)?)))));
        let variable = self.preset.headers_variable.unwrap_or_default();
        let lines = get(variable)
            .unwrap_or_default()
            .lines()
            .filter(|line| !line.trim().is_empty());
        let mut headers = HeaderMap::new();
        for (variable, pair) in single.chain(lines.map(|line| (variable, line.split_once(':')))) {
            let parsed = pair.and_then(|(name, value)| {
                HeaderName::try_from(name.trim())
                    .ok()
                    .zip(HeaderValue::try_from(value.trim()).ok())
            });
            let (name, value) = parsed.ok_or_else(|| {
                NoModel(format!(
                    "{variable} holds something that is no header: write `Name: value` on each line"
                ))
            })?;
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// The URL that a variable stands for. Two of them hold only a part of one.
fn url_in(variable: &str, value: &str) -> String {
    match variable {
        "ANTHROPIC_FOUNDRY_RESOURCE" => format!("https://{value}.services.ai.azure.com/anthropic"),
        "OLLAMA_HOST" if !value.contains("://") => {
            let has_port = value
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let host = if value.starts_with(':') {
                "127.0.0.1"
            } else {
                ""
            };
            format!(
                "http://{host}{value}{}/v1",
                if has_port { "" } else { ":11434" }
            )
        }
        _ => value.into(),
    }
}

fn without_login(url: &Url) -> String {
    let path = url[Position::BeforePath..].trim_end_matches('/');
    format!("{}{path}", url.origin().ascii_serialization())
}

fn same_url(one: &str, other: &str) -> bool {
    let bare = |url: &str| url.trim().trim_end_matches('/').to_owned();
    bare(one) == bare(other)
}
