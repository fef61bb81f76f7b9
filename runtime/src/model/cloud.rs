//! The clouds that serve other vendors' models: their addresses, their ids and their kinds of login.

use super::{
    NoModel,
    auth::{Source, profile_region},
    endpoint::Route,
    known,
};
use crate::config::{Host, Variables};

/// What a project may tell AWS's credential chain. None of it names an address, a file or a command.
const PROJECTS_AWS_VARIABLES: [&str; 4] = [
    "AWS_PROFILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    Bedrock,
    /// Bedrock's endpoint for plain Messages.
    Mantle,
    /// Anthropic's own service, with AWS's logins and billing.
    AnthropicAws,
    Vertex,
    Foundry,
    AzureOpenAi,
}

impl Cloud {
    /// The model behind an alias here, where the newest may not have come yet.
    pub fn aliased(self, alias: &'static known::Alias, variables: &Variables) -> &'static str {
        let regional =
            (self == Self::Bedrock).then(|| alias.on_bedrock.get(bedrock_prefix(variables)));
        regional
            .flatten()
            .or(alias.on_clouds.as_ref())
            .unwrap_or(&alias.id)
    }

    /// This cloud's spelling of one of Anthropic's ids. Any other id stays as it is.
    pub fn model_id(self, id: &str, variables: &Variables) -> String {
        if !id.starts_with("claude-") {
            return id.into();
        }
        let plain = known::plain_id(id);
        let entry = known::entry(id);
        let written_date = id.get(plain.len() + 1..);
        let date = written_date.or(entry.and_then(|entry| entry.date.as_deref()));
        match (self, date) {
            (Self::Bedrock, date) => {
                let prefix = bedrock_prefix(variables);
                let suffix = entry.and_then(|entry| entry.bedrock.as_deref());
                match date {
                    Some(date) => format!("{prefix}.anthropic.{plain}-{date}-v1:0"),
                    None => format!("{prefix}.anthropic.{id}{}", suffix.unwrap_or_default()),
                }
            }
            (Self::Mantle, _) => format!("anthropic.{plain}"),
            (Self::Vertex, Some(date)) => format!("{plain}@{date}"),
            _ => id.into(),
        }
    }

    /// Its own address for this model. Empty where each customer has theirs.
    pub fn base_url(self, id: &str, variables: &Variables) -> Result<String, NoModel> {
        let region = || aws_region(variables);
        Ok(match self {
            Self::Bedrock => format!("https://bedrock-runtime.{}.amazonaws.com", region()?),
            Self::Mantle => format!("https://bedrock-mantle.{}.api.aws/anthropic", region()?),
            Self::AnthropicAws => format!("https://aws-external-anthropic.{}.api.aws", region()?),
            Self::Vertex => match vertex_region(id, variables)?.as_str() {
                "global" => "https://aiplatform.googleapis.com/v1".into(),
                area @ ("us" | "eu") => format!("https://aiplatform.{area}.rep.googleapis.com/v1"),
                region => format!("https://{region}-aiplatform.googleapis.com/v1"),
            },
            Self::Foundry | Self::AzureOpenAi => String::new(),
        })
    }

    pub fn route(self, id: &str, variables: &Variables) -> Result<Route, NoModel> {
        Ok(match self {
            Self::Bedrock => Route::Bedrock,
            Self::Vertex => {
                let names = [
                    "GCLOUD_PROJECT",
                    "GOOGLE_CLOUD_PROJECT",
                    "ANTHROPIC_VERTEX_PROJECT_ID",
                ];
                let project = names.into_iter().find_map(|name| variables.get(name));
                let project = project.ok_or(NoModel(
                    "Vertex needs a project: set ANTHROPIC_VERTEX_PROJECT_ID".into(),
                ))?;
                Route::Vertex {
                    project: project.into(),
                    region: vertex_region(id, variables)?,
                }
            }
            Self::AzureOpenAi => Route::Azure {
                version: variables.get("OPENAI_API_VERSION").map(Into::into),
            },
            Self::Mantle | Self::AnthropicAws | Self::Foundry => Route::Plain,
        })
    }

    /// Where its credentials come from when there is no key, and the variables that they are looked up with.
    pub fn login(self, variables: &Variables) -> Result<(Source, Host), NoModel> {
        let aws = |service| {
            let region = aws_region(variables)?;
            Ok((Source::Aws { service, region }, aws_host(variables)))
        };
        let source = match self {
            Self::Bedrock => return aws("bedrock"),
            Self::Mantle => return aws("bedrock-mantle"),
            Self::AnthropicAws => return aws("aws-external-anthropic"),
            Self::Vertex => Source::Google,
            Self::Foundry => Source::Entra("https://ai.azure.com"),
            Self::AzureOpenAi => Source::Entra("https://cognitiveservices.azure.com"),
        };
        Ok((source, variables.users.clone()))
    }
}

fn aws_host(variables: &Variables) -> Host {
    let mut host = variables.users.clone();
    let has_identity = PROJECTS_AWS_VARIABLES
        .iter()
        .any(|name| host.var(name).is_some());
    for name in PROJECTS_AWS_VARIABLES.into_iter().filter(|_| !has_identity) {
        if let Some(value) = variables.of_project(name) {
            host.set_var(name, value);
        }
    }
    host
}

fn aws_region(variables: &Variables) -> Result<String, NoModel> {
    let named = variables
        .get("AWS_REGION")
        .or(variables.get("AWS_DEFAULT_REGION"));
    let region = named
        .map(Into::into)
        .or_else(|| profile_region(&aws_host(variables)));
    checked_region(region, "AWS_REGION")
}

/// The group of regions that may serve a request.
fn bedrock_prefix(variables: &Variables) -> &str {
    let region = aws_region(variables).unwrap_or_default();
    let groups = [
        ("us-gov-", "us-gov"),
        ("us-", "us"),
        ("eu-", "eu"),
        ("ap-", "apac"),
    ];
    let group = groups
        .into_iter()
        .find(|(start, _)| region.starts_with(start));
    let usual = group.map_or("global", |(_, prefix)| prefix);
    variables
        .get("ANTHROPIC_BEDROCK_REGION_PREFIX")
        .unwrap_or(usual)
}

fn vertex_region(id: &str, variables: &Variables) -> Result<String, NoModel> {
    let name = known::plain_id(id)
        .trim_start_matches("claude-")
        .replace('-', "_")
        .to_uppercase();
    // Claude Code has both HAIKU_4_5 and 4_5_SONNET.
    let turned = name
        .split_once('_')
        .map(|(family, version)| format!("{version}_{family}"));
    let mut spellings = turned.iter().chain([&name]);
    let own = spellings.find_map(|name| variables.get(&format!("VERTEX_REGION_CLAUDE_{name}")));
    checked_region(
        own.or(variables.get("CLOUD_ML_REGION")).map(Into::into),
        "CLOUD_ML_REGION",
    )
}

/// A region becomes part of a host's name, so it must not be able to end that name.
fn checked_region(region: Option<String>, variable: &str) -> Result<String, NoModel> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let unknown = || NoModel(format!("the cloud's region is not known: set {variable}"));
    let region = region.ok_or_else(unknown)?;
    if !region.chars().all(is_plain) {
        let fault = format!("{region:?} is not a region: correct {variable}");
        return Err(NoModel(fault));
    }
    Ok(region)
}
