//! A web search, which the provider makes in a conversation of its own.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Block, Conversation};

const INSTRUCTIONS: &str =
    "Search the web for the user's query. Report what you find, briefly and without advice.";

#[derive(Debug, Clone, Deserialize)]
pub struct Search {
    pub query: String,
    #[serde(default)]
    pub allowed_domains: Vec<String>,
    #[serde(default)]
    pub blocked_domains: Vec<String>,
}

impl Search {
    /// The most searches that the provider may make for one query.
    pub(super) const MOST_USES: u32 = 5;

    pub(super) fn conversation(&self) -> Conversation {
        Conversation::asking(INSTRUCTIONS.into(), [].into(), self.query.clone())
    }
}

/// What the replies to one search came to.
#[derive(Default)]
pub(super) struct Findings {
    text: String,
    /// Titles by URL.
    sources: IndexMap<String, String>,
}

impl Findings {
    /// A text is cut into blocks at each citation, so they are joined with nothing between.
    pub fn add(&mut self, blocks: &[Block], sources: IndexMap<String, String>) {
        self.text.extend(blocks.iter().filter_map(Block::as_text));
        self.sources.extend(sources);
    }

    pub fn into_block(self) -> Block {
        let sources: String = self
            .sources
            .iter()
            .map(|(url, title)| format!("\n- {title}: {url}"))
            .collect();
        Block::Text(match sources.as_str() {
            "" => format!(
                "{}\n\nThe search gave no sources, so none of this is confirmed.",
                self.text
            ),
            _ => format!("{}\n\nSources:{sources}", self.text),
        })
    }
}
