//! Which model a run would use, with which key, and what is left of its quotas.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Finding, Topic};
use crate::{
    base::text::duration,
    config::{FILE_NAME, HostAgent},
    manage::attach::Attachment,
    model::{ModelChoice, Models, NoModel, Providers, Quota, QuotaReport},
    project::{AllowedModels, Project},
};

pub fn examine(project: &Project, choice: ModelChoice) -> Vec<Finding> {
    let providers = Providers::new(&project.host, &project.config, &project.settings, choice);
    let providers = Arc::new(providers);
    let allowed = AllowedModels::new(providers.clone(), &project.settings);
    let mut findings = describe(&providers, &allowed, None)
        .unwrap_or_else(|error| vec![no_model(project, &error.0)]);
    for fallback in providers.fallbacks() {
        if let Err(error) = describe(&providers, &allowed, Some(&fallback)) {
            let message = format!("the fallback `{fallback}` can't be used: {error}");
            let fix = format!("correct `fallback_models` in {FILE_NAME}");
            findings.push(Topic::Model.warning(message, fix));
        }
    }
    findings
}

fn no_model(project: &Project, error: &str) -> Finding {
    // Our messages have the form "what is wrong: what to do".
    let (cause, fix) = error
        .split_once(": ")
        .unwrap_or((error, "choose another with --model"));
    let mut message = format!("{cause}, so only skills with no model step can run");
    let attachments = |agent| Attachment::installed(&project.host, agent);
    if let Some(attached) = HostAgent::ALL.into_iter().flat_map(attachments).next() {
        message += &format!(" outside {}", attached.agent);
    }
    Topic::Model.warning(message, fix)
}

fn describe(
    providers: &Providers,
    allowed: &AllowedModels,
    name: Option<&str>,
) -> Result<Vec<Finding>, NoModel> {
    let name = providers.full_name(name)?;
    let model = allowed.resolve(Some(&name))?;
    if name.starts_with("acp/") {
        return Ok(vec![
            Topic::Model.ok(format!("{name}, an agent that uses its own login")),
        ]);
    }
    let destination = providers.destination(&name)?;
    let origin = destination.origin;
    let credential = destination.credential.unwrap_or("no key".into());
    let mut findings = vec![Topic::Model.ok(format!("{name} at {origin}, with {credential}"))];
    findings.extend(destination.quotas.as_ref().map(quota_finding));
    if model.info().price.is_none() && !model.info().reports_cost {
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

fn quota_finding(report: &QuotaReport) -> Finding {
    let now = Timestamp::now();
    let age = duration(now.duration_since(report.seen).unsigned_abs());
    let quotas: Vec<_> = report.quotas.iter().map(Quota::to_string).collect();
    let message = format!("{}, as of {age} ago", quotas.join(", "));
    let low = report.quotas.iter().filter(|quota| quota.is_low());
    match low
        .filter_map(|quota| quota.reset)
        .max()
        .filter(|reset| *reset > now)
    {
        Some(reset) => {
            let wait = duration(reset.duration_since(now).unsigned_abs());
            Topic::Model.warning(
                message,
                format!("wait {wait} for the reset, or name a --fallback-model"),
            )
        }
        None => Topic::Model.ok(message),
    }
}
