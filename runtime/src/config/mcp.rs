//! How an MCP server is declared, in `.mcp.json` and wherever else that form is used.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with `command`, or with `type` and `url`"
)]
pub(crate) struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    headers_helper: Option<String>,
    pub timeout: Option<u64>,
    #[serde(default)]
    oauth: OAuthConfig,
}

/// What a login needs where the server's own metadata doesn't supply it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OAuthConfig {
    pub client_id: Option<String>,
    pub callback_port: Option<u16>,
    pub auth_server_metadata_url: Option<String>,
    /// Separated by spaces.
    pub scopes: Option<String>,
}

pub(crate) enum Transport {
    Stdio {
        command: PathBuf,
        args: Vec<String>,
        env: Vec<(String, String)>,
    },
    Http {
        url: String,
        headers: Vec<(String, String)>,
        headers_helper: Option<String>,
        oauth: OAuthConfig,
    },
}

impl Entry {
    /// How to reach the server. `expand` fills in the variables of one value.
    pub fn transport(&self, expand: impl Fn(&String) -> String) -> Result<Transport, String> {
        let expand_all = |map: &BTreeMap<String, String>| {
            map.iter()
                .map(|(name, text)| (name.clone(), expand(text)))
                .collect()
        };

        let transport = match (self.kind.as_deref(), &self.command, &self.url) {
            (None | Some("stdio"), Some(command), _) => Transport::Stdio {
                command: expand(command).into(),
                args: self.args.iter().map(&expand).collect(),
                env: expand_all(&self.env),
            },
            (Some("http" | "streamable-http"), _, Some(url)) => Transport::Http {
                url: expand(url),
                headers: expand_all(&self.headers),
                headers_helper: self.headers_helper.clone(),
                oauth: OAuthConfig {
                    client_id: self.oauth.client_id.as_ref().map(&expand),
                    ..self.oauth.clone()
                },
            },
            (None, None, Some(_)) => {
                return Err(r#"it has a `url` but no `type`. Add "type": "http""#.into());
            }
            (None | Some("stdio"), None, _) => return Err("it has no `command`".into()),
            (Some("http" | "streamable-http"), _, None) => return Err("it has no `url`".into()),
            (Some(kind), ..) => {
                return Err(format!(
                    r#"its type is "{kind}". Only "stdio" and "http" work"#
                ));
            }
        };
        Ok(transport)
    }
}
