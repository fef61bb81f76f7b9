//! Which model a run would use, with which key, and what is left of its quotas.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Finding, Topic};
use crate::{
    base::text::duration,
    config::{FILE_NAME, HostAgent},
    manage::attach::Attachment,
    model::{Destination, ModelChoice, Models, NoModel, Providers, Quota, QuotaReport},
    project::{AllowedModels, Project},
};

pub fn examine(project: &Project, choice: ModelChoice) -> Vec<Finding> {
    let providers = Arc::new(Providers::new(
        &project.host,
        &project.config,
        &project.settings,
        choice,
    ));
    let allowed = AllowedModels::new(providers.clone(), &project.settings);
    let mut findings = describe(&providers, &allowed, None).unwrap_or_else(|error| {
        // Our messages have the form "what is wrong: what to do".
        let (message, fix) = error
            .0
            .split_once(": ")
            .unwrap_or((&error.0, "choose another with --model"));
        let is_attached = |agent: &HostAgent| {
            Attachment::installed(&project.host, *agent)
                .next()
                .is_some()
        };
        let outside = HostAgent::ALL.into_iter().find(is_attached);
        let outside = outside
            .map(|agent| format!(" outside {agent}"))
            .unwrap_or_default();
        vec![Topic::Model.warning(
            format!("{message}, so only skills with no model step can run{outside}"),
            fix,
        )]
    });
    for fallback in providers.fallbacks() {
        let fix = format!("correct `fallback_models` in {FILE_NAME}");
        let error = describe(&providers, &allowed, Some(&fallback)).err();
        findings.extend(error.map(|error| {
            Topic::Model.warning(
                format!("the fallback `{fallback}` can't be used: {error}"),
                fix,
            )
        }));
    }
    findings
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
    let Destination {
        origin,
        credential,
        quotas,
    } = providers.destination(&name)?;
    let credential = credential.unwrap_or("no key".into());
    let mut findings = vec![Topic::Model.ok(format!("{name} at {origin}, with {credential}"))];
    findings.extend(quotas.as_ref().map(quota_finding));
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
