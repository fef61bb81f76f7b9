//! What a run or a step has spent, in words.

use crate::{
    base::text::{dollars, tokens},
    record::Spent,
};

/// "12.3k tokens · $0.42", or None if no model was asked.
pub fn spending(spent: &Spent) -> Option<String> {
    let total = spent.usage.total();
    (spent.turns > 0).then(|| match spent.cost() {
        // A host tells of no tokens, which is not to say that it used none.
        None if total == 0 => "cost unknown".into(),
        None => format!("{} tokens · cost unknown", tokens(total)),
        cost => format!("{} tokens · {}", tokens(total), dollars(cost)),
    })
}
