//! The WebSearch tool: one more request to the step's own provider, which does the searching.

use std::time::Instant;

use serde_json::{Value, json};

use super::request::record_retry;
use crate::{
    model::{Role, Search, Stop},
    record::Failure,
    worker::{Actor, tools::parse_input},
};

pub(super) const DESCRIPTION: &str =
    "Search the web. Gives a short report and its sources; WebFetch gets a whole page.";

pub(super) fn properties() -> Value {
    let domains = json!({"type": "array", "items": {"type": "string"}});
    json!({"query": {"type": "string"}, "allowed_domains": domains, "blocked_domains": domains})
}

pub(super) fn parse(input: &Value) -> Result<Search, String> {
    let search: Search = parse_input(input)?;
    if search.query.trim().is_empty() {
        return Err("Invalid input: `query` is empty".into());
    }
    if !search.allowed_domains.is_empty() && !search.blocked_domains.is_empty() {
        return Err("Give `allowed_domains` or `blocked_domains`, not both.".into());
    }
    Ok(search)
}

pub(super) async fn call(caller: &Actor, input: &Value) -> Result<String, Failure> {
    let mut search = parse(input).map_err(Failure::error)?;
    caller
        .run
        .processes
        .masker()
        .mask_in_place(&mut search.query);
    let model = caller.model(None)?;
    let mut searcher = caller.clone();
    searcher.role = Role::Subagent {
        name: "WebSearch".into(),
        id: format!("search_{:08x}", fastrand::u32(..)),
    };
    searcher.meter().require_room()?;
    let started = Instant::now();
    let reply = model
        .search(&search, &|wait, error| record_retry(caller, wait, error))
        .await
        .map_err(Failure::error)?;
    searcher
        .meter()
        .count(model.info(), &reply, started.elapsed())?;
    match reply.stop {
        Stop::Refused => Err(Failure::error(format!(
            "The provider refused the search. {}",
            reply.text()
        ))),
        _ => Ok(reply.text()),
    }
}
