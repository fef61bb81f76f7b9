//! Where one model's requests go, and with which headers and credentials.

use reqwest::header::HeaderMap;
use url::Url;

use super::auth::Credential;
use crate::config::Api;

pub struct Endpoint {
    pub base: Url,
    pub route: Route,
    pub headers: HeaderMap,
    pub credential: Credential,
}

/// How a service lays its paths out under the base URL.
#[derive(PartialEq)]
pub enum Route {
    Plain,
    Bedrock,
    Vertex {
        project: String,
        region: String,
    },
    /// Without a version, Azure's `/openai/v1`.
    Azure {
        version: Option<String>,
    },
}

impl Endpoint {
    /// The URL that requests for this model are posted to.
    pub fn url(&self, api: Api, id: &str) -> Url {
        let operation: &[&str] = match api {
            Api::Anthropic => &["v1", "messages"],
            Api::Chat => &["chat", "completions"],
            Api::Responses => &["responses"],
            Api::Ollama => &["api", "chat"],
        };
        match &self.route {
            Route::Plain if matches!(api, Api::Anthropic | Api::Ollama) => {
                self.under(&["/v1"], operation)
            }
            Route::Plain => self.under(&[], operation),
            Route::Bedrock => self.under(&[], &["model", id, "invoke-with-response-stream"]),
            Route::Vertex { project, region } => {
                let method = format!("{id}:streamRawPredict");
                let path = [
                    "v1",
                    "projects",
                    project,
                    "locations",
                    region,
                    "publishers",
                    "anthropic",
                    "models",
                    &method,
                ];
                self.under(&["/v1"], &path)
            }
            Route::Azure { version } => {
                let start: &[&str] = match (version, api) {
                    (None, _) => &["openai", "v1"],
                    (Some(_), Api::Chat) => &["openai", "deployments", id],
                    (Some(_), _) => &["openai"],
                };
                let mut url = self.under(&["/v1", "/openai"], &[start, operation].concat());
                if let Some(version) = version {
                    url.query_pairs_mut().append_pair("api-version", version);
                }
                url
            }
        }
    }

    /// The base URL without the endings that people may or may not write, and then these segments, escaped.
    pub fn under(&self, optional_endings: &[&str], segments: &[&str]) -> Url {
        let root = self.base.path().trim_end_matches('/');
        let root = optional_endings
            .iter()
            .fold(root, |root, ending| root.trim_end_matches(ending));
        let mut url = self.base.clone();
        url.set_path(root);
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn is_at(&self, domain: &str) -> bool {
        let rest = self
            .base
            .host_str()
            .and_then(|host| host.strip_suffix(domain));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}
