//! What a run or a step has spent, in words.

use crate::{
    base::text::{dollars, tokens},
    record::Spent,
};

/// "12.3k tokens · $0.42", or None if no model was asked.
pub fn spending(spent: &Spent) -> Option<String> {
    // A host tells of no tokens, which is not to say that it used none.
    if spent.turns > 0 && spent.usage.total() == 0 && spent.cost().is_none() {
        return Some("cost unknown".into());
    }
    let label = if spent.cost().is_none() { "cost " } else { "" };
    (spent.turns > 0).then(|| {
        format!(
            "{} tokens · {label}{}",
            tokens(spent.usage.total()),
            dollars(spent.cost())
        )
    })
}
