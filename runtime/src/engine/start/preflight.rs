//! What can be found wrong before a run starts: its models, secrets, commands and state folder.

use std::collections::BTreeSet;

use skillrun_grammar::{Builtin, Hook, Secret};

use super::{survey, survey::SurveyedStep};
use crate::{
    config::{Host, HostAgent, hooks::EventName},
    engine::{Plan, StartError, evidence},
    model::{Models, OutsideAgent},
    project::{
        ProjectCommands,
        restrictions::{self, ModelUse},
    },
};

/// Returns what the user is to be told before an outside agent starts. `reserved` are the commands that no
/// model may run, and `accepted` is `--accept-unenforced`.
pub(crate) fn check_models(
    models: &dyn Models,
    ahead: &[&SurveyedStep],
    reserved: &[String],
    accepted: bool,
) -> Result<Vec<String>, StartError> {
    let mut notices = BTreeSet::new();
    let mut gaps = BTreeSet::new();
    let fallbacks = models.fallbacks();
    let secrets = || ahead.iter().flat_map(|surveyed| surveyed.secrets());
    for surveyed in ahead {
        let is_needed = surveyed.needs_model() || surveyed.scope.hooks.needs_model();
        let own = surveyed.scope.model.as_deref();
        if !(is_needed || survey::has_worker(surveyed.step) && models.resolve(own).is_ok()) {
            continue;
        }
        for name in model_names(surveyed, &fallbacks) {
            let model = models.resolve(name)?;
            let name = &model.info().name;
            let Some(agent) = model.outside() else {
                surveyed
                    .scope
                    .budgets
                    .iter()
                    .try_for_each(|budget| budget.can_count(model.info()))?;
                continue;
            };
            notices.insert(format!(
                "{name} runs its own tools, outside skillrun's sandbox and its masking of secrets"
            ));
            gaps.extend(secrets().map(|secret| {
                format!(
                    "{name} doesn't get {}, but would see it unmasked in a file",
                    secret.name
                )
            }));
            gaps.extend(
                unenforced(agent, surveyed, reserved)
                    .iter()
                    .map(|gap| format!("{name} can't be held to {gap}")),
            );
        }
    }
    let advice = "Use another model, or pass --accept-unenforced; order, checks and protected files hold either way";
    if !accepted {
        refuse_gaps(&gaps, "an outside agent", advice)?;
    }
    Ok(notices.into_iter().chain(gaps).collect())
}

/// As [`check_models`], for the model of a host's conversation.
pub(crate) fn check_host(
    agent: HostAgent,
    ahead: &[&SurveyedStep],
    accepted: bool,
) -> Result<Vec<String>, StartError> {
    let mut gaps = BTreeSet::new();
    for surveyed in ahead
        .iter()
        .filter(|surveyed| survey::has_worker(surveyed.step))
    {
        for limits in surveyed.scope.budgets.iter().map(|budget| budget.limits) {
            gaps.extend(
                limits
                    .cost
                    .map(|_| format!("{agent} can't be held to a cost limit")),
            );
            gaps.extend(
                limits
                    .tokens
                    .map(|_| format!("{agent} can't be held to a token limit")),
            );
        }
        let secrets = ahead.iter().flat_map(|surveyed| surveyed.secrets());
        gaps.extend(secrets.map(|secret| format!("{agent}'s commands can read {}", secret.name)));
    }
    let program = agent.program();
    let advice = format!(
        "Use `skillrun run`, or accept that with `skillrun attach {program} --accept-unenforced`"
    );
    if !accepted {
        refuse_gaps(&gaps, "a host", &advice)?;
    }
    let notice = format!(
        "{agent} runs its own tools, outside skillrun's sandbox and its masking of secrets"
    );
    Ok([notice].into_iter().chain(gaps).collect())
}

fn refuse_gaps(gaps: &BTreeSet<String>, worker: &str, advice: &str) -> Result<(), StartError> {
    if gaps.is_empty() {
        return Ok(());
    }
    let list: String = gaps.iter().map(|gap| format!("\n- {gap}")).collect();
    Err(StartError::Usage(format!(
        "this run depends on limits that {worker} would not meet:{list}\n{advice}"
    )))
}

fn unenforced(agent: &OutsideAgent, surveyed: &SurveyedStep, reserved: &[String]) -> Vec<String> {
    let limits = || surveyed.scope.budgets.iter().map(|budget| budget.limits);
    let mut gaps = Vec::new();
    if limits().any(|limits| limits.cost.is_some()) {
        gaps.push("a cost limit, since its price is unknown".into());
    }
    if limits().any(|limits| limits.tokens.is_some()) {
        gaps.push("a token limit, since it reports tokens only after its turn, if at all".into());
    }
    if agent.asks_first() || !survey::has_worker(surveyed.step) {
        return gaps;
    }
    let mut unasked = surveyed.scope.rights.limits();
    unasked.extend(
        reserved
            .iter()
            .map(|command| format!("the gate before `{command}`")),
    );
    let mut statements = surveyed
        .graph
        .scope
        .hooks
        .iter()
        .chain(&surveyed.step.scope.hooks);
    if surveyed.scope.hooks.listens(EventName::PreToolUse)
        || statements.any(|hook: &Hook| hook.event == "PreToolUse")
    {
        unasked.push("PreToolUse hooks".into());
    }
    gaps.extend(
        unasked
            .iter()
            .map(|limit| format!("{limit}, since it doesn't ask before every call")),
    );
    gaps
}

/// A restriction in the settings is enforced, or the run doesn't start.
pub(crate) fn check_restrictions(
    plan: &Plan,
    models: &dyn Models,
    ahead: &[&SurveyedStep],
    host_agent: Option<HostAgent>,
) -> Result<(), StartError> {
    let workers: Vec<_> = ahead
        .iter()
        .filter(|surveyed| survey::has_worker(surveyed.step))
        .collect();
    let working_dirs: Vec<_> = workers
        .iter()
        .flat_map(|surveyed| surveyed.scope.rights.writable_dirs())
        .collect();
    let fallbacks = models.fallbacks();
    let names: BTreeSet<_> = workers
        .iter()
        .filter(|surveyed| host_agent.is_none() || may_leave_the_host(surveyed))
        .flat_map(|surveyed| model_names(surveyed, &fallbacks))
        .collect();
    let (outside, own): (Vec<_>, Vec<_>) = names
        .into_iter()
        .filter_map(|name| models.resolve(name).ok())
        .partition(|model| model.outside().is_some());
    let used = ModelUse {
        working_dirs: &working_dirs,
        runs_commands: !own.is_empty(),
        host_agent,
        outside_agents: outside
            .iter()
            .map(|agent| agent.info().name.clone())
            .collect(),
    };
    let list: String =
        restrictions::unenforced(&plan.project, (!workers.is_empty()).then_some(used))
            .iter()
            .map(|restriction| format!("\n- {restriction}. {}", restriction.remedy(&plan.project)))
            .collect();
    if list.is_empty() {
        return Ok(());
    }
    Err(StartError::Usage(format!(
        "this run would drop a restriction, so nothing ran:{list}"
    )))
}

/// Whether a step may be done outside a host's conversation, with skillrun's own tools.
fn may_leave_the_host(SurveyedStep { graph, step, .. }: &SurveyedStep) -> bool {
    let names = [&step.worker.agent, &step.worker.model, &step.escalate];
    graph.frontmatter.fork
        || step.worker.fresh_context
        || step.finally.is_some()
        || names.iter().any(|name| name.is_some())
}

/// Each model that may work on a step. `None` is the default one.
fn model_names<'a>(
    surveyed: &'a SurveyedStep,
    fallbacks: &'a [String],
) -> impl Iterator<Item = Option<&'a str>> {
    let others = surveyed.step.escalate.iter().chain(fallbacks);
    [surveyed.scope.model.as_deref()]
        .into_iter()
        .chain(others.map(|name| Some(name.as_str())))
}

pub(crate) fn check_secrets(plan: &Plan, ahead: &[&SurveyedStep]) -> Result<(), StartError> {
    let secrets = ahead.iter().flat_map(|surveyed| surveyed.secrets());
    match unset_secrets(secrets, &plan.project.host).join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(StartError::Usage(format!(
            "`{}` needs these secrets; set them in the environment: {names}",
            plan.graph.name
        ))),
    }
}

/// The names of those that are required and have no value, each once.
pub(crate) fn unset_secrets<'a>(
    secrets: impl Iterator<Item = &'a Secret>,
    host: &Host,
) -> Vec<String> {
    let unset = secrets.filter(|secret| !secret.optional && host.var(&secret.name).is_none());
    Vec::from_iter(BTreeSet::from_iter(unset.map(|secret| secret.name.clone())))
}

/// A command that is missing would otherwise be found only after the steps before it had run.
pub(crate) fn check_project_entries(
    commands: &ProjectCommands,
    steps: &[SurveyedStep],
    ahead: &[&SurveyedStep],
) -> Result<(), StartError> {
    let optional: BTreeSet<_> = steps
        .iter()
        .flat_map(|surveyed| surveyed.names_given_to(Builtin::ProjectHas))
        .collect();
    for surveyed in ahead
        .iter()
        .filter(|surveyed| surveyed.step.when.is_none() && surveyed.top.when.is_none())
    {
        surveyed
            .names_given_to(Builtin::ProjectCommand)
            .difference(&optional)
            .try_for_each(|name| commands.command(name).map(drop))?;
        if evidence::is_called(surveyed.exprs(), skillrun_grammar::Evidence::is_of_tests) {
            commands.installed_command("test")?;
        }
        surveyed
            .names_given_to(Builtin::ProjectPaths)
            .iter()
            .try_for_each(|name| commands.paths(name).map(drop))?;
    }
    Ok(())
}

pub(crate) fn check_state_is_out_of_reach(plan: &Plan) -> Result<(), StartError> {
    let host = &plan.project.host;
    let state = host.state_dir();
    if crate::base::path::resolve(&state).starts_with(&host.workspace) {
        let advice =
            "work in a project's folder, or set SKILLRUN_STATE_DIR to a folder outside this one";
        return Err(StartError::Usage(format!(
            "the state folder {} is inside the workspace, where a model could change the record; {advice}",
            state.display()
        )));
    }
    Ok(())
}
