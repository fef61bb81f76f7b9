//! What `models.toml` says of a model, however its provider spells the id.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::config::{LongPrompts, ModelConfig, Price};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("models.toml")).expect("models.toml is built in, and tested")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    search_price: f64,
    aliases: BTreeMap<String, Alias>,
    synonyms: BTreeMap<String, String>,
    long: BTreeMap<String, LongPrompts>,
    models: BTreeMap<String, Entry>,
    efforts: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    pub id: String,
    pub on_clouds: Option<String>,
    /// By the prefix of a group of regions.
    #[serde(default)]
    pub on_bedrock: BTreeMap<String, String>,
    pub variable: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    window: u64,
    max_output: Option<u64>,
    price: [f64; 3],
    long: Option<String>,
    pub date: Option<String>,
    pub bedrock: Option<String>,
}

pub fn alias(name: &str) -> Option<&'static Alias> {
    let name = name.to_lowercase();
    TABLE
        .aliases
        .get(TABLE.synonyms.get(&name).unwrap_or(&name))
}

pub fn entry(id: &str) -> Option<&'static Entry> {
    TABLE.models.get(plain_id(id))
}

pub fn lookup(id: &str) -> ModelConfig {
    let Some(entry) = entry(id) else {
        return ModelConfig::default();
    };
    let [input, cache_read, output] = entry.price;
    ModelConfig {
        window: Some(entry.window),
        max_output: entry.max_output,
        price: Some(Price {
            input,
            output,
            cache_read: Some(cache_read),
            cache_write: Some(input * 1.25),
            long: entry.long.as_ref().map(|name| TABLE.long[name]),
        }),
    }
}

pub fn takes_effort(id: &str, effort: &str) -> bool {
    let id = plain_id(id);
    // Of an id's prefixes, the longest sorts last.
    let listed = TABLE
        .efforts
        .iter()
        .rfind(|(start, _)| id.starts_with(*start));
    listed.is_none_or(|(_, efforts)| efforts.iter().any(|known| known == effort))
}

pub fn search_price() -> f64 {
    TABLE.search_price
}

/// The id without a cloud's additions or a snapshot's date. Any other suffix makes another model.
pub fn plain_id(id: &str) -> &str {
    let id = match id.rsplit_once("anthropic.") {
        Some((_, on_bedrock)) => on_bedrock
            .rsplit_once("-v")
            .map_or(on_bedrock, |(id, _)| id),
        None => id,
    };
    let is_date = |rest: &str| rest.bytes().filter(u8::is_ascii_digit).count() == 8;
    let date = id
        .find("-20")
        .or(id.find("@20"))
        .filter(|&at| is_date(&id[at..]));
    &id[..date.unwrap_or(id.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Usage;

    #[test]
    fn a_later_version_does_not_borrow_an_earlier_price() {
        assert_eq!(
            lookup("claude-haiku-4-5-20251001").price,
            lookup("claude-haiku-4-5").price
        );
        assert_eq!(lookup("claude-opus-5-9").price, None);
    }

    #[test]
    fn every_spelling_of_a_model_is_known() {
        for id in [
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
        ] {
            assert_eq!(plain_id(id), "claude-sonnet-4-5");
        }
        let aliased = TABLE.aliases.values().flat_map(|alias| {
            alias
                .on_bedrock
                .values()
                .chain(&alias.on_clouds)
                .chain([&alias.id])
        });
        for id in aliased.chain(TABLE.models.keys()) {
            assert!(
                lookup(id).price.is_some_and(|price| price.is_valid()),
                "{id}"
            );
        }
    }

    #[test]
    fn a_long_prompt_costs_more_throughout() {
        let price = lookup("gpt-6.2-sol").price.unwrap();
        let cost = |input_tokens| {
            price.cost(&Usage {
                input_tokens,
                output_tokens: 100_000,
                ..Usage::default()
            })
        };
        assert_eq!(cost(250_000), 0.5 + 1.0);
        assert_eq!(cost(500_000), 2.0 + 1.5);
    }
}
