//! What one service has turned out to take. A request that it refuses for its form is sent again in a plainer one.

use std::{borrow::Cow, collections::HashSet};

use super::{Conversation, Image, Message, Request, endpoint::Endpoint, fault::Fault, known};
use crate::config::Api;

const OLLAMA_PORT: u16 = 11434;
/// How services word an effort that a model doesn't take.
const EFFORT_FAULTS: [&str; 4] = [
    "effort",
    "does not support thinking",
    "adaptive",
    "think value",
];
const NO_IMAGE: &str = "\n[The model service refused the image, so it is left out.]";

#[derive(Clone)]
pub struct Dialect {
    pub api: Api,
    /// Nobody has named the API, and no reply has come over it yet.
    pub is_guess: bool,
    refused_efforts: Vec<String>,
    refused_images: HashSet<blake3::Hash>,
}

impl Dialect {
    /// `configured` is the API that `skillrun.toml` names, and `usual` the provider's own.
    pub fn new(configured: Option<Api>, usual: Option<Api>, endpoint: &Endpoint, id: &str) -> Self {
        let api = match (configured, usual) {
            (Some(api), _) => api,
            // Ollama's imitations of the other APIs cut a long prompt without a word.
            _ if endpoint.base.port() == Some(OLLAMA_PORT) => Api::Ollama,
            (None, Some(api)) => api,
            _ if is_gpt(id) || endpoint.is_at("api.openai.com") || endpoint.is_at("azure.com") => {
                Api::Responses
            }
            _ => Api::Chat,
        };
        Self {
            api,
            is_guess: configured.or(usual).is_none(),
            refused_efforts: Vec::new(),
            refused_images: HashSet::new(),
        }
    }

    /// The nearest effort that the model takes, if any.
    pub fn effort<'a>(&self, id: &str, asked: Option<&'a str>) -> Option<&'a str> {
        let lower: &[&str] = match asked? {
            "max" => &["xhigh", "high"],
            "xhigh" => &["high"],
            _ => &[],
        };
        let mut efforts = asked.into_iter().chain(lower.iter().copied());
        efforts.find(|effort| {
            known::takes_effort(id, effort) && !self.refused_efforts.iter().any(|it| it == effort)
        })
    }

    /// The conversation without the images that have been refused.
    pub fn conversation<'a>(&self, whole: &'a Conversation) -> Cow<'a, Conversation> {
        if self.refused_images.is_empty() {
            return Cow::Borrowed(whole);
        }
        let mut conversation = whole.clone();
        for message in &mut conversation.messages {
            let Message::User { results, .. } = message else {
                continue;
            };
            for result in results {
                if result
                    .image
                    .take_if(|image| self.refused_images.contains(&hash(image)))
                    .is_some()
                {
                    result.text += NO_IMAGE;
                }
            }
        }
        Cow::Owned(conversation)
    }

    /// The dialect to try next, if the fault is in the form of the request that was `sent`.
    pub fn after(&self, fault: &Fault, sent: Request) -> Option<Self> {
        let mut next = self.clone();
        let is_invalid = matches!(fault.status, 400 | 422) && !fault.transient;
        match (self.api, sent.effort) {
            (Api::Responses, _) if self.is_guess && matches!(fault.status, 404 | 405 | 501) => {
                next.api = Api::Chat
            }
            (_, Some(effort)) if is_invalid && fault.says(&EFFORT_FAULTS) => {
                next.refused_efforts.push(effort.into())
            }
            _ if is_invalid && fault.says(&["image"]) => {
                // Those in earlier messages have been taken before.
                let mut newest_first = sent.conversation.messages.iter().rev().map(images);
                next.refused_images
                    .extend(newest_first.find(|images| !images.is_empty())?);
            }
            _ => return None,
        }
        Some(next)
    }
}

/// Whether this is one of the models that OpenAI serves itself.
pub fn is_gpt(id: &str) -> bool {
    id.starts_with("gpt-") && !id.starts_with("gpt-oss")
}

fn images(message: &Message) -> Vec<blake3::Hash> {
    match message {
        Message::User { results, .. } => results
            .iter()
            .flat_map(|result| &result.image)
            .map(hash)
            .collect(),
        Message::Assistant(_) => Vec::new(),
    }
}

fn hash(image: &Image) -> blake3::Hash {
    blake3::hash(image.base64.as_bytes())
}
