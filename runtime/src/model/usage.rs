//! What replies cost.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Price;

/// Token counts. The three kinds of input don't overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_read_input_tokens)
            .saturating_add(self.cache_creation_input_tokens)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add = |sum: &mut u64, more| *sum = sum.saturating_add(more);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
        add(
            &mut self.cache_read_input_tokens,
            other.cache_read_input_tokens,
        );
        add(
            &mut self.cache_creation_input_tokens,
            other.cache_creation_input_tokens,
        );
    }
}

impl Price {
    /// The cost of one reply.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let long = self.long.filter(|long| usage.prompt() > long.above);
        let input = usage.input_tokens as f64 * self.input
            + usage.cache_read_input_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_creation_input_tokens as f64 * self.cache_write.unwrap_or(self.input);
        let output = usage.output_tokens as f64 * self.output;
        long.map_or(input + output, |long| {
            input * long.input + output * long.output
        }) / 1e6
    }

    /// A negative price, or one that is no number, would keep a money limit from ever being reached.
    pub(super) fn is_valid(&self) -> bool {
        let factors = self
            .long
            .into_iter()
            .flat_map(|long| [long.input, long.output]);
        let mut all = [self.input, self.output]
            .into_iter()
            .chain(self.cache_read)
            .chain(self.cache_write)
            .chain(factors);
        all.all(|figure| figure.is_finite() && figure >= 0.0)
    }
}
