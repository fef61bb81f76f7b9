//! Windows and list prices of Anthropic's and OpenAI's models. `skillrun.toml` overrides them.

use crate::config::{LongPrompts, ModelConfig, Price};

const MILLION: u64 = 1_000_000;
/// OpenAI's 1,050,000 include the longest possible reply.
const GPT_WINDOW: u64 = 922_000;
const HAIKU_LONG: Option<LongPrompts> = Some(LongPrompts {
    above: 100_000,
    input: 5.0,
    output: 5.0,
});
const GPT_LONG: Option<LongPrompts> = Some(LongPrompts {
    above: 272_000,
    input: 2.0,
    output: 1.5,
});

/// The id, the window, and dollars for a million tokens of input, cache reads and output.
const MODELS: &[(&str, u64, [f64; 3], Option<LongPrompts>)] = &[
    ("claude-fable-5-1", MILLION, [10.0, 0.25, 50.0], None),
    ("claude-fable-5", MILLION, [10.0, 1.0, 50.0], None),
    ("claude-opus-5-5", MILLION, [4.0, 0.2, 20.0], None),
    ("claude-opus-5", MILLION, [5.0, 0.5, 25.0], None),
    ("claude-opus-4-8", MILLION, [5.0, 0.5, 25.0], None),
    ("claude-opus-4-7", MILLION, [5.0, 0.5, 25.0], None),
    ("claude-opus-4-6", MILLION, [5.0, 0.5, 25.0], None),
    ("claude-opus-4-5", 200_000, [5.0, 0.5, 25.0], None),
    ("claude-sonnet-5-5", MILLION, [2.0, 0.2, 10.0], None),
    ("claude-sonnet-5", MILLION, [2.0, 0.2, 10.0], None),
    ("claude-sonnet-4-6", MILLION, [3.0, 0.3, 15.0], None),
    ("claude-sonnet-4-5", 200_000, [3.0, 0.3, 15.0], None),
    ("claude-haiku-5-5", MILLION, [0.1, 0.01, 0.5], HAIKU_LONG),
    ("claude-haiku-4-5", 200_000, [1.0, 0.1, 5.0], None),
    ("gpt-6.2-sol", GPT_WINDOW, [2.0, 0.1, 10.0], GPT_LONG),
    ("gpt-6.1-sol", GPT_WINDOW, [2.0, 0.1, 10.0], GPT_LONG),
    ("gpt-6-sol", GPT_WINDOW, [2.0, 0.2, 10.0], GPT_LONG),
    ("gpt-6-luna", GPT_WINDOW, [0.1, 0.01, 0.5], GPT_LONG),
    ("gpt-5.6-sol", GPT_WINDOW, [5.0, 0.5, 30.0], GPT_LONG),
    ("gpt-5.6-terra", GPT_WINDOW, [2.0, 0.2, 12.0], GPT_LONG),
    ("gpt-5.6-luna", GPT_WINDOW, [0.2, 0.02, 1.2], GPT_LONG),
];

/// A dated snapshot counts as its model. Any other suffix is another model, of unknown price.
pub fn lookup(id: &str) -> ModelConfig {
    let is_date = |rest: &str| {
        rest.starts_with("-20") && rest.bytes().filter(u8::is_ascii_digit).count() == 8
    };
    let found = MODELS.iter().find(|(name, ..)| {
        id.strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || is_date(rest))
    });
    found.map_or_else(
        ModelConfig::default,
        |&(_, window, [input, cache_read, output], long)| ModelConfig {
            window: Some(window),
            max_output: None,
            price: Some(Price {
                input,
                output,
                cache_read: Some(cache_read),
                cache_write: Some(input * 1.25),
                long,
            }),
        },
    )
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
