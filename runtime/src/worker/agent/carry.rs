//! Whether a step goes on in the conversation of the steps before it, or starts a new one.
//!
//! Each request pays for all of a conversation, though at the cache's price. A new conversation pays once: for its
//! opening, and for what the model has to look at again.

use skillrun_grammar::{Step, StepKind};

use super::{Thread, history::RECAP_BYTES, thread::BYTES_PER_TOKEN};
use crate::worker::{Brief, prompt};

/// Unless `limits.context` says otherwise, no step goes on in a conversation of more tokens.
const MOST_TOKENS: u64 = 40_000;
/// The prices of a token that is read from the cache and of one that is written to it, in plain input tokens.
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;
/// The share of the old conversation that the model is taken to read again.
const READ_AGAIN: f64 = 0.5;
/// The price of the few replies that it spends on that.
const EXTRA_REPLIES: f64 = 5000.0;

/// Whether the step should go on in `thread`. A new conversation would open with `background`.
pub(super) fn goes_on(thread: &Thread, brief: &Brief<'_>, background: &str) -> bool {
    let limit = brief.actor.run.project.config.limits.context;
    if thread.tokens() > most_tokens(thread, brief) {
        return false;
    }
    let opening = (background.len() + RECAP_BYTES) / BYTES_PER_TOKEN;
    let later_steps = brief.skill.graph.steps.iter().skip(brief.index);
    let requests = requests_to_come(thread, later_steps);
    // Money alone never takes away what the model could not look up.
    limit.is_some()
        || is_cheaper_to_go_on(thread.history_tokens(), opening as u64, requests)
        || prompt::transcript(brief.actor).is_none()
}

/// The most that a step starts with of an earlier conversation.
pub(super) fn most_tokens(thread: &Thread, brief: &Brief<'_>) -> u64 {
    let limit = brief.actor.run.project.config.limits.context;
    limit
        .unwrap_or(MOST_TOKENS)
        .min(thread.model.info().window / 2)
}

/// A guess: as many again as the conversation has made, or fewer if few steps are left.
fn requests_to_come<'a>(thread: &Thread, steps: impl Iterator<Item = &'a Step>) -> usize {
    let tasks: usize = steps
        .filter(|step| step.kind() == StepKind::Model && step.worker.agent.is_none())
        .map(|step| if step.each.is_some() { thread.tasks } else { 1 })
        .take(thread.tasks)
        .sum();
    thread.replies() * tasks.min(thread.tasks) / thread.tasks.max(1)
}

/// `history` and `opening` are the tokens that the old and the new conversation have after the prefix.
fn is_cheaper_to_go_on(history: u64, opening: u64, requests: usize) -> bool {
    let going_on = CACHE_READ * history.saturating_sub(opening) as f64 * requests as f64;
    let starting = CACHE_WRITE * (opening as f64 + READ_AGAIN * history as f64) + EXTRA_REPLIES;
    going_on <= starting
}

#[cfg(test)]
mod tests {
    use super::is_cheaper_to_go_on;

    #[test]
    fn a_new_conversation_takes_both_a_long_history_and_many_requests() {
        assert!(is_cheaper_to_go_on(39_000, 1000, 6));
        assert!(is_cheaper_to_go_on(4000, 1000, 20));
        assert!(!is_cheaper_to_go_on(25_000, 1000, 12));
        assert!(!is_cheaper_to_go_on(4000, 1000, 40));
    }

    #[test]
    fn an_opening_as_long_as_the_history_never_pays() {
        assert!(is_cheaper_to_go_on(30_000, 30_000, 1000));
    }
}
