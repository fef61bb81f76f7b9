//! GitLab CI jobs.

use anyhow::anyhow;
use serde_json::{Map, Value, json};

use super::{
    Pipeline,
    script::{self, BUNDLE, OUT, SOURCE},
    variable,
};

/// GitLab takes artifacts only from inside the checkout.
const OUT_DIR: &str = "skillrun-out";
const DEFAULT_IMAGE: &str = "rust:1";

pub fn jobs(pipeline: &Pipeline) -> anyhow::Result<String> {
    let rules = rules(pipeline)?;
    let mut jobs = Map::new();
    for stage in 0..=pipeline.approvals() {
        let mut job = job(pipeline, stage)?;
        job["rules"] = rules.iter().map(|rule| json!({"if": rule})).collect();
        if let Some(earlier) = stage.checked_sub(1) {
            job["needs"] = json!([job_name(pipeline, earlier)]);
            job["when"] = "manual".into();
            job["allow_failure"] = false.into();
            job["environment"] = format!("{}-approval", pipeline.slug()).into();
        }
        jobs.insert(job_name(pipeline, stage), job);
    }
    pipeline.document(&notes(pipeline), &jobs.into())
}

/// What the project's owner has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let slug = pipeline.slug();
    let mut notes = vec![format!(
        "To start it by hand, run a pipeline with the variable SKILL={slug}."
    )];
    let schedule =
        |cron| format!("Add a pipeline schedule `{cron}` with the variable SKILL={slug}.");
    notes.extend(pipeline.schedules().map(schedule));
    if pipeline.source.is_none() {
        notes.push(format!(
            "Set the variable {SOURCE} to the git URL of skillrun, or to a release archive."
        ));
    }
    if !pipeline.secrets.is_empty() {
        let names: Vec<_> = pipeline.secrets.keys().map(String::as_str).collect();
        notes.push(format!(
            "It reads these variables, which should be masked: {}.",
            names.join(", ")
        ));
    }
    notes
}

fn rules(pipeline: &Pipeline) -> anyhow::Result<Vec<String>> {
    let mut rules = vec![format!("$SKILL == \"{}\"", pipeline.slug())];
    for event in pipeline.events()? {
        let rule = event
            .gitlab
            .ok_or_else(|| anyhow!("GitLab starts no pipeline for `on: {}`", event.name))?;
        rules.push(rule.to_owned());
    }
    Ok(rules)
}

fn job(pipeline: &Pipeline, stage: usize) -> anyhow::Result<Value> {
    let mut variables = json!({OUT: format!("$CI_PROJECT_DIR/{OUT_DIR}"), "GIT_DEPTH": "0"});
    if let Some(source) = pipeline.source {
        variables[SOURCE] = source.into();
    }
    // The folder ignores itself, so that the checkout stays clean.
    let mut script = vec![format!(
        "mkdir -p \"${OUT}\" && echo '*' > \"${OUT}/.gitignore\""
    )];
    script.extend((stage > 0).then(claim));
    script.push(script::install("$HOME/.skillrun") + "export PATH=\"$PATH:$HOME/.skillrun/bin\"\n");
    script.push(match pipeline.batch {
        Some(batch) => pipeline.batch_script(batch, "${CI_NODE_INDEX:-1}"),
        None if stage == 0 => inputs(pipeline)? + &pipeline.stage_script(stage),
        None => pipeline.stage_script(stage),
    });
    let mut job = json!({
        "image": pipeline.image.unwrap_or(DEFAULT_IMAGE),
        "variables": variables,
        "script": script,
        "artifacts": {"when": "always", "access": "developer", "paths": [OUT_DIR]},
    });
    match pipeline.batch {
        Some(batch) => job["parallel"] = batch.shards.into(),
        None => job["artifacts"]["reports"] = json!({"junit": format!("{OUT_DIR}/junit.xml")}),
    }
    Ok(job)
}

/// Set in the script, because GitLab would expand a `$NAME` in an event's text if it passed through `variables`.
fn inputs(pipeline: &Pipeline) -> anyhow::Result<String> {
    let mut lines = String::new();
    for input in pipeline.inputs() {
        for source in pipeline.sources(input, |field| field.2)? {
            lines += &format!(
                "{name}=\"${{{name}:-${source}}}\"\n",
                name = variable(input)
            );
        }
    }
    Ok(lines)
}

/// A job can't tell that it is a retry, so it first records the bundle's hash in the project's package registry.
fn claim() -> String {
    format!(
        r#"if grep -qs '^{{"version":[0-9]*,"status":"passed"' "${OUT}/result.json"; then echo "The run has already passed."; exit 0; fi
[ -f "${OUT}/{BUNDLE}" ] || {{ echo "The earlier job left no bundle, or it has expired."; exit 1; }}
hash=$(sha256sum < "${OUT}/{BUNDLE}" | cut -c1-64)
claim="$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/skillrun-resumed/$CI_PIPELINE_ID/$hash"
answer=$(curl -s -o /dev/null -w '%{{http_code}}' -H "JOB-TOKEN: $CI_JOB_TOKEN" "$claim")
[ "$answer" = 404 ] || {{ echo "A retry could repeat what this job has done ($answer). Resume its own bundle."; exit 1; }}
curl -fsS -X PUT -H "JOB-TOKEN: $CI_JOB_TOKEN" --data-binary "$CI_JOB_URL" "$claim"
"#
    )
}

fn job_name(pipeline: &Pipeline, stage: usize) -> String {
    let run = format!("skillrun:{}", pipeline.slug());
    match stage {
        0 => run,
        1 => format!("{run}:approve"),
        _ => format!("{run}:approve-{stage}"),
    }
}
