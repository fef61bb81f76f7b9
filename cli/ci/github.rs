//! A GitHub Actions workflow.

use serde_json::{Map, Value, json};
use skillrun_grammar::{Input, Type, text_of};

use super::{
    Batch, Pipeline,
    events::Event,
    field_name,
    script::{self, ARGUMENTS, OUT, SOURCE},
    variable,
};

const OUT_DIR: &str = "${{ runner.temp }}/skillrun-out";
const TIMEOUT_MINUTES: u64 = 60;
const MEMBERS: &str = r#"fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]')"#;

pub fn workflow(pipeline: &Pipeline) -> anyhow::Result<String> {
    let events = pipeline.events()?;
    let mut jobs = Map::new();
    let mut first = match pipeline.batch {
        Some(batch) => batch_job(pipeline, batch),
        None => stage_job(pipeline, 0)?,
    };
    if let Some(condition) = condition(pipeline, &events) {
        first.shift_insert(0, "if".into(), condition.into());
    }
    jobs.insert(job_name(0), first.into());
    for stage in 1..=pipeline.approvals() {
        jobs.insert(job_name(stage), stage_job(pipeline, stage)?.into());
    }
    let content = json!({
        "name": pipeline.slug(),
        "on": triggers(pipeline, &events),
        "permissions": {"contents": "read"},
        "defaults": {"run": {"shell": "bash"}},
        "jobs": jobs,
    });
    pipeline.document(&notes(pipeline), &content)
}

/// What the repository's owner has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let secrets: Vec<_> = pipeline
        .secrets
        .keys()
        .filter(|name| !is_job_token(name))
        .map(|name| stored_name(name))
        .collect();
    let notes = [
        (
            pipeline.source.is_none(),
            format!(
                "Set the variable {SOURCE} to the git URL of skillrun, or to a release archive."
            ),
        ),
        (
            !secrets.is_empty(),
            format!("It reads these secrets: {}.", secrets.join(", ")),
        ),
        (
            pipeline.approvals() > 0,
            format!(
                "Create the environment `{}`, with required reviewers.",
                environment(pipeline)
            ),
        ),
    ];
    notes
        .into_iter()
        .filter_map(|(applies, note)| applies.then_some(note))
        .collect()
}

fn triggers(pipeline: &Pipeline, events: &[Event]) -> Map<String, Value> {
    let mut inputs: Map<_, _> = pipeline
        .inputs()
        .iter()
        .map(|input| (field_name(input), form_field(input)))
        .collect();
    if pipeline.takes_arguments() {
        inputs.insert(
            "arguments".into(),
            json!({"description": "The skill's arguments", "type": "string"}),
        );
    }
    let mut triggers = Map::new();
    triggers.insert(
        "workflow_dispatch".into(),
        if inputs.is_empty() {
            json!({})
        } else {
            json!({"inputs": inputs})
        },
    );
    let schedules: Vec<_> = pipeline
        .schedules()
        .map(|cron| json!({"cron": cron}))
        .collect();
    if !schedules.is_empty() {
        triggers.insert("schedule".into(), schedules.into());
    }
    for event in events {
        triggers.insert(
            event.name.into(),
            if event.types.is_empty() {
                json!({})
            } else {
                json!({"types": event.types})
            },
        );
    }
    triggers
}

fn form_field(input: &Input) -> Value {
    let label = if input.name.is_ascii() {
        String::new()
    } else {
        format!("{}: ", input.name)
    };
    let description = label
        + &input
            .doc
            .clone()
            .unwrap_or_else(|| input.ty.to_string())
            .replace("${{", "$ {{");
    let mut field =
        json!({"description": description, "required": input.is_required(), "type": "string"});
    // A form always sends one of the choices, so an optional one stays free text.
    if let Type::OneOf(choices) = &input.ty {
        field["type"] = "choice".into();
        field["options"] = json!(choices);
        if let Some(default) = &input.default {
            field["default"] = text_of(default).into();
        }
    }
    field
}

/// Keeps strangers from spending the keys, and skips forks, which get none.
fn condition(pipeline: &Pipeline, events: &[Event]) -> Option<String> {
    let conditions = events.iter().filter_map(|event| {
        let allowed = match event.author {
            Some(author) => {
                format!("contains({MEMBERS}, github.event.{author}.author_association)")
            }
            None if event.name == "pull_request" && !pipeline.secrets.is_empty() => {
                "github.event.pull_request.head.repo.full_name == github.repository".to_owned()
            }
            None => return None,
        };
        Some(format!(
            "(github.event_name != '{}' || {allowed})",
            event.name
        ))
    });
    conditions.reduce(|all, next| format!("{all} && {next}"))
}

fn stage_job(pipeline: &Pipeline, stage: usize) -> anyhow::Result<Map<String, Value>> {
    let mut env = secrets(pipeline);
    let mut job = Map::new();
    let mut steps = Vec::new();
    if let Some(earlier) = stage.checked_sub(1).map(job_name) {
        job.insert("needs".into(), earlier.as_str().into());
        job.insert(
            "if".into(),
            format!("needs.{earlier}.outputs.status == 'paused'").into(),
        );
        job.insert("environment".into(), environment(pipeline).into());
        job.insert(
            "permissions".into(),
            json!({"contents": "read", "actions": "read"}),
        );
        steps.extend(guards(pipeline, stage, &earlier));
        steps.push(json!({
            "uses": "actions/download-artifact@v7",
            "with": {"name": artifact(&earlier), "path": OUT_DIR},
        }));
    } else {
        env.extend(inputs(pipeline)?);
    }
    if stage < pipeline.approvals() {
        let outputs = json!({"status": "${{ steps.skillrun.outputs.status }}", "attempt": "${{ github.run_attempt }}"});
        job.insert("outputs".into(), outputs);
    }
    steps.extend(work(
        pipeline,
        env,
        pipeline.stage_script(stage),
        &job_name(stage),
    ));
    Ok(finish(pipeline, job, steps))
}

fn batch_job(pipeline: &Pipeline, batch: Batch) -> Map<String, Value> {
    let shards: Vec<_> = (1..=batch.shards).collect();
    let job = Map::from_iter([(
        "strategy".into(),
        json!({"fail-fast": false, "matrix": {"shard": shards}}),
    )]);
    let mut env = secrets(pipeline);
    env.insert("SHARD".into(), "${{ matrix.shard }}".into());
    finish(
        pipeline,
        job,
        work(
            pipeline,
            env,
            pipeline.batch_script(batch, "$SHARD"),
            "shard-${{ matrix.shard }}",
        ),
    )
}

fn finish(
    pipeline: &Pipeline,
    mut job: Map<String, Value>,
    steps: Vec<Value>,
) -> Map<String, Value> {
    // The skill's own limit should strike first, since it leaves a handoff.
    let minutes = pipeline
        .graph
        .scope
        .limits
        .time
        .map_or(0, |limit| limit.as_secs() / 60)
        + TIMEOUT_MINUTES;
    job.insert("runs-on".into(), "ubuntu-latest".into());
    job.extend(
        pipeline
            .image
            .map(|image| ("container".into(), image.into())),
    );
    job.insert("timeout-minutes".into(), minutes.into());
    job.insert("steps".into(), steps.into());
    job
}

fn guards(pipeline: &Pipeline, stage: usize, earlier: &str) -> [Value; 2] {
    let script = format!(
        "const {{ data }} = await github.rest.actions.getReviewsForRun({{ ...context.repo, run_id: context.runId }});\n\
         const approvals = data.filter((review) => review.state === 'approved' && review.environments.some((it) => it.name === '{}'));\n\
         if (approvals.length < {stage}) core.setFailed('Nobody approved. Give the environment required reviewers.');\n",
        environment(pipeline)
    );
    [
        json!({
            "name": "Refuse to resume one bundle twice",
            "if": format!("needs.{earlier}.outputs.attempt != github.run_attempt"),
            "run": "echo '::error::A re-run could repeat what this job has done. Resume its own bundle, or re-run all jobs.'\nexit 1\n",
        }),
        // GitHub makes up a missing environment, with no reviewers, and lets the job through.
        json!({
            "name": "Make sure that a person approved",
            "uses": "actions/github-script@v8",
            "with": {"script": script},
        }),
    ]
}

fn work(
    pipeline: &Pipeline,
    mut env: Map<String, Value>,
    script: String,
    name: &str,
) -> Vec<Value> {
    env.insert(OUT.into(), OUT_DIR.into());
    let source = pipeline
        .source
        .map_or_else(|| format!("${{{{ vars.{SOURCE} }}}}"), str::to_owned);
    let mut install = script::install("$RUNNER_TEMP/skillrun")
        + "echo \"$RUNNER_TEMP/skillrun/bin\" >> \"$GITHUB_PATH\"\n";
    if pipeline.image.is_some() {
        // A container's user doesn't own the checkout.
        install += "git config --global --add safe.directory \"$GITHUB_WORKSPACE\"\n";
    }
    vec![
        json!({"uses": "actions/checkout@v5", "with": {"persist-credentials": false, "fetch-depth": 0}}),
        json!({"name": "Install skillrun", "env": {SOURCE: source}, "run": install}),
        json!({"name": "Run the skill", "id": "skillrun", "env": env, "run": script}),
        json!({
            "if": "always()",
            "uses": "actions/upload-artifact@v6",
            "with": {"name": artifact(name), "path": OUT_DIR, "if-no-files-found": "ignore"},
        }),
    ]
}

fn inputs(pipeline: &Pipeline) -> anyhow::Result<Map<String, Value>> {
    let mut env = Map::new();
    for input in pipeline.inputs() {
        let by_hand = format!("inputs.{}", field_name(input));
        let paths = [by_hand.as_str()]
            .into_iter()
            .chain(pipeline.sources(input, |field| Some(field.1))?);
        let paths: Vec<_> = paths.map(|path| format!("github.event.{path}")).collect();
        env.insert(
            variable(input),
            format!("${{{{ {} }}}}", paths.join(" || ")).into(),
        );
    }
    if pipeline.takes_arguments() {
        env.insert(
            ARGUMENTS.into(),
            "${{ github.event.inputs.arguments }}".into(),
        );
    }
    Ok(env)
}

fn secrets(pipeline: &Pipeline) -> Map<String, Value> {
    let value = |name: &str| {
        if is_job_token(name) {
            "github.token".to_owned()
        } else {
            format!("secrets.{}", stored_name(name))
        }
    };
    pipeline
        .secrets
        .keys()
        .map(|name| (name.clone(), format!("${{{{ {} }}}}", value(name)).into()))
        .collect()
}

/// GitHub keeps names that start with `GITHUB_` for itself.
fn stored_name(secret: &str) -> String {
    if secret.starts_with("GITHUB_") {
        format!("SKILLRUN_{secret}")
    } else {
        secret.to_owned()
    }
}

fn is_job_token(name: &str) -> bool {
    matches!(name, "GITHUB_TOKEN" | "GH_TOKEN")
}

fn job_name(stage: usize) -> String {
    match stage {
        0 => "run".to_owned(),
        1 => "approve".to_owned(),
        _ => format!("approve-{stage}"),
    }
}

fn artifact(job: &str) -> String {
    format!("skillrun-{job}-${{{{ github.run_attempt }}}}")
}

fn environment(pipeline: &Pipeline) -> String {
    format!("{}-approval", pipeline.slug())
}
