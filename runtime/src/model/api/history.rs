//! A conversation's messages as JSON. Every request repeats them all, so each is written once and kept.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{config::Api, model::Conversation};

/// One entry in a request's list of messages.
pub(super) type Json = Arc<RawValue>;

/// The JSON of a conversation's first messages. A copy starts empty, since it is made to be changed.
#[derive(Debug, Default)]
pub(in crate::model) struct History(Mutex<Option<Written>>);

#[derive(Debug)]
struct Written {
    api: Api,
    model: String,
    messages: usize,
    items: Vec<Json>,
}

impl Clone for History {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The items of the first `count` messages. `write` gives those of the message at an index, and must always give
/// the same for one API and model.
pub(super) fn items<T: Serialize>(
    conversation: &Conversation,
    (api, model): (Api, &str),
    count: usize,
    write: impl Fn(usize) -> serde_json::Result<Vec<T>>,
) -> serde_json::Result<Vec<Json>> {
    let mut kept = conversation.history.0.lock();
    let mut written = kept
        .take()
        .filter(|written| written.api == api && written.model == model && written.messages <= count)
        .unwrap_or_else(|| Written {
            api,
            model: model.to_owned(),
            messages: 0,
            items: Vec::new(),
        });
    for index in written.messages..count {
        for item in write(index)? {
            written.items.push(json(&item)?);
        }
    }
    written.messages = count;
    Ok(kept.insert(written).items.clone())
}

pub(super) fn json(item: &impl Serialize) -> serde_json::Result<Json> {
    serde_json::value::to_raw_value(item).map(Arc::from)
}
