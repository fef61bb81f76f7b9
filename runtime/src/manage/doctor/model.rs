//! Which model a run would use, and with which key.

use super::{Finding, Topic};
use crate::{
    config::FILE_NAME,
    model::{ModelChoice, Models, NoModel, Providers},
    project::Project,
};

pub fn examine(project: &Project, choice: ModelChoice) -> Vec<Finding> {
    let providers = Providers::new(&project.host, &project.config, &project.settings, choice);
    let mut findings = describe(&providers, None).unwrap_or_else(|error| {
        // Our messages have the form "what is wrong: what to do".
        let (message, fix) = error
            .0
            .split_once(": ")
            .unwrap_or((&error.0, "choose another with --model"));
        vec![Topic::Model.warning(
            format!("{message}, so only skills with no model step can run"),
            fix,
        )]
    });
    for fallback in providers.fallbacks() {
        let fix = format!("correct `fallback_models` in {FILE_NAME}");
        let error = describe(&providers, Some(&fallback)).err();
        findings.extend(error.map(|error| {
            Topic::Model.warning(
                format!("the fallback `{fallback}` can't be used: {error}"),
                fix,
            )
        }));
    }
    findings
}

fn describe(providers: &Providers, name: Option<&str>) -> Result<Vec<Finding>, NoModel> {
    let name = providers.full_name(name)?;
    let model = providers.resolve(Some(&name))?;
    if name.starts_with("acp/") {
        return Ok(vec![
            Topic::Model.ok(format!("{name}, an agent that uses its own login")),
        ]);
    }
    let (origin, key) = providers.destination(&name)?;
    let key = key.map_or("no key".into(), |variable| format!("the key in {variable}"));
    let mut findings = vec![Topic::Model.ok(format!("{name} at {origin}, with {key}"))];
    if model.info().price.is_none() {
        let (provider, id) = name.split_once('/').unwrap_or_default();
        let fix =
            format!("set `price` under [providers.{provider}.models.\"{id}\"] in {FILE_NAME}");
        findings.push(Topic::Model.warning(
            format!("{name} has no known price, so a run with a cost limit won't start"),
            fix,
        ));
    }
    Ok(findings)
}
