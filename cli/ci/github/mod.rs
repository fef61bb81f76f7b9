//! A GitHub Actions workflow. The jobs that run the skill can only read the repository; `publish` alone can write.

mod approval;
mod steps;
mod triggers;

use serde_json::{Map, Value, json};

use self::{
    approval::{FIND, PAUSED_RUN, RESUME, SELF_APPROVAL},
    steps::{Checkout, OUT_DIR, first_of},
};
use super::{
    Batch, Pipeline,
    events::Event,
    script::{self, OUT, PUSH_TOKEN, READ_TOKEN},
};

const RUN: &str = "run";
const LOCATE: &str = "locate";

pub fn workflow(pipeline: &Pipeline) -> anyhow::Result<String> {
    let events = pipeline.events()?;
    let mut jobs = Map::new();
    let mut checkout = Checkout::default();
    if has_event(&events, "pull_request") {
        // The event's own commit is a merge that no branch has.
        checkout = checkout.or("github.event.pull_request.head.sha", "github.head_ref");
    }
    if has_event(&events, "issue_comment") {
        jobs.insert(LOCATE.into(), locate_job());
        checkout = checkout.or_job(LOCATE);
    }

    let first = match &pipeline.batch {
        Some(batch) => batch_job(pipeline, &checkout, batch),
        None => run_job(pipeline, &checkout)?,
    };
    jobs.insert(RUN.into(), first);
    let mut runners = vec![RUN.to_owned()];
    for number in (1..=pipeline.approvals()).filter(|_| pipeline.has_reviewers) {
        let name = super::approval_name(number);
        let job = approval::reviewed_job(pipeline, &checkout, &name, &runners[number - 1], number);
        jobs.insert(name.clone(), job);
        runners.push(name);
    }
    if jobs.contains_key(LOCATE) {
        for name in &runners {
            let needs = jobs[name]["needs"].as_array().into_iter().flatten();
            jobs[name]["needs"] = needs.cloned().chain([LOCATE.into()]).collect();
        }
    }

    let is_new = (pipeline.approvals() > 0).then(|| format!("(!github.event.inputs.{PAUSED_RUN})"));
    let conditions = triggers::condition(pipeline, &events)
        .into_iter()
        .chain(is_new);
    if let Some(condition) = conditions.reduce(|all, next| format!("{all} && {next}"))
        && let Some(first) = jobs.values_mut().next()
    {
        first["if"] = condition.into();
    }
    if pipeline.approvals() > 0 {
        jobs.insert(FIND.into(), approval::find_job());
        jobs.insert(RESUME.into(), approval::dispatched_job(pipeline));
        runners.push(RESUME.into());
        checkout = checkout.or_job(FIND);
    }
    if pipeline.publishes {
        let mut job = publish_job(pipeline, &checkout, &runners);
        job["needs"] = jobs.keys().cloned().collect();
        jobs.insert("publish".into(), job);
    }

    jobs.values_mut().for_each(put_conditions_first);
    let content = json!({
        "name": pipeline.slug(),
        "on": triggers::on(pipeline, &events),
        "permissions": {"contents": "read"},
        "concurrency": triggers::concurrency(pipeline, &events),
        "defaults": {"run": {"shell": "bash"}},
        "jobs": jobs,
    });
    super::document(&notes(pipeline), &[content])
}

/// What the repository's owner has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let mut notes = Vec::from_iter(pipeline.pin.note());
    let secrets = pipeline.secrets.keys();
    let secrets: Vec<_> = secrets
        .filter_map(|name| steps::stored_name(name))
        .collect();
    if !secrets.is_empty() {
        notes.push(format!("It reads these secrets: {}.", secrets.join(", ")));
    }
    if has_event(&pipeline.events().unwrap_or_default(), "issue_comment") {
        let command = triggers::command(pipeline);
        notes.push(format!(
            "A comment starts it if its first word is {command}."
        ));
    }
    if pipeline.approvals() > 0 {
        if pipeline.has_reviewers {
            notes.push(format!(
                "Create the environment `{}`, with required reviewers. If your plan has none, pass --no-reviewers.",
                approval::environment(pipeline)
            ));
        }
        notes.push(format!(
            "To approve a paused run by hand, start the workflow with its id as {PAUSED_RUN}. To approve your own, set the variable {SELF_APPROVAL}=true."
        ));
    }
    if pipeline.first_repo().is_some() {
        notes.push(format!(
            "To clone private repositories, set the secret {READ_TOKEN} to a token that can only read them."
        ));
    }
    if pipeline.publishes && pipeline.batch.is_some() {
        notes.push(format!(
            "Set the secret {PUSH_TOKEN} to an App's or a person's token: the job's own reaches no other repository."
        ));
    } else if pipeline.publishes {
        notes.push(format!(
            "Turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's settings, or set the secret {PUSH_TOKEN}.\n\
             Only with that token can a run change .github/workflows, and do its pull requests start your workflows at once."
        ));
    }
    notes
}

fn has_event(events: &[Event], name: &str) -> bool {
    events.iter().any(|event| event.name == name)
}

/// A comment's event checks out the default branch, even on a pull request. This job finds that request's own.
fn locate_job() -> Value {
    let script = r#"head=$(gh api "repos/$GITHUB_REPOSITORY/pulls/$NUMBER" --jq '.head | "\(.repo.full_name) \(.sha) \(.ref)"')
read -r repository commit branch <<< "$head"
[ "$repository" = "$GITHUB_REPOSITORY" ] || { echo "::error::A fork's code must not run with this repository's secrets."; exit 1; }
printf 'commit=%s\nbranch=%s\n' "$commit" "$branch" >> "$GITHUB_OUTPUT"
"#;
    json!({
        "runs-on": "ubuntu-latest",
        "timeout-minutes": 5,
        "permissions": {"pull-requests": "read"},
        "outputs": {"commit": "${{ steps.head.outputs.commit }}", "branch": "${{ steps.head.outputs.branch }}"},
        "steps": [{
            "name": "Find the pull request's branch",
            "id": "head",
            "if": "github.event.issue.pull_request",
            "env": {"GH_TOKEN": "${{ github.token }}", "NUMBER": "${{ github.event.issue.number }}"},
            "run": script,
        }],
    })
}

fn run_job(pipeline: &Pipeline, checkout: &Checkout) -> anyhow::Result<Value> {
    let mut before = checkout.steps(pipeline, pipeline.image.is_some());
    before.extend((pipeline.approvals() > 0).then(approval::note_start));
    let mut env = steps::environment(pipeline);
    env.extend(triggers::inputs(pipeline)?);
    let work = json!({"env": env, "run": pipeline.run_script()});
    let may_pause = pipeline.approvals() > 0 && pipeline.has_reviewers;
    Ok(skill_job(pipeline, RUN, before, work, may_pause))
}

/// A job that does `work` on one run, and then hands that run on. With `may_pause`, a pause doesn't fail it.
fn skill_job(
    pipeline: &Pipeline,
    name: &str,
    mut steps: Vec<Value>,
    work: Value,
    may_pause: bool,
) -> Value {
    let artifact = format!("skillrun-{name}-${{{{ github.run_attempt }}}}");
    let mut run =
        json!({"name": "Run the skill", "id": "skillrun", "env": work["env"], "run": work["run"]});
    if may_pause {
        run["continue-on-error"] = true.into();
    }
    steps.extend([
        run,
        json!({
            "name": "Collect the run",
            "if": "always()",
            "env": steps::environment(pipeline),
            "run": pipeline.collect_script(),
        }),
        steps::upload(&artifact),
    ]);
    steps.extend(may_pause.then(|| {
        json!({
            "name": "Fail unless the run passed or paused",
            "if": "steps.skillrun.outcome != 'success' && steps.skillrun.outputs.status != 'paused'",
            "run": "exit 1\n",
        })
    }));
    let mut job = machine(pipeline, steps);
    job["outputs"] = json!({
        "status": "${{ steps.skillrun.outputs.status }}",
        "attempt": "${{ github.run_attempt }}",
        "artifact": artifact,
    });
    job
}

fn batch_job(pipeline: &Pipeline, checkout: &Checkout, batch: &Batch) -> Value {
    let mut env = steps::environment(pipeline);
    env.insert("SHARD".into(), "${{ matrix.shard }}".into());
    let mut script = pipeline.batch_script(batch, "$SHARD", &[]);
    if pipeline.first_repo().is_some() {
        env.insert(
            READ_TOKEN.into(),
            first_of([format!("secrets.{READ_TOKEN}")]).into(),
        );
        script.insert_str(0, &script::sign_in("$GITHUB_SERVER_URL", READ_TOKEN));
    }
    let mut steps = checkout.steps(pipeline, pipeline.image.is_some());
    steps.extend([
        json!({"name": "Run the skill", "env": env, "run": script}),
        steps::upload("skillrun-shard-${{ matrix.shard }}-${{ github.run_attempt }}"),
    ]);
    let shards: Vec<_> = (1..=batch.shards).collect();
    let mut job = machine(pipeline, steps);
    job["strategy"] = json!({"fail-fast": false, "matrix": {"shard": shards}});
    job
}

fn machine(pipeline: &Pipeline, steps: Vec<Value>) -> Value {
    let mut job =
        json!({"runs-on": "ubuntu-latest", "timeout-minutes": pipeline.minutes(), "steps": steps});
    if let Some(image) = pipeline.image {
        job["container"] = image.into();
    }
    job
}

/// Pushes what the last of the `runners` verified. It gets none of the skill's secrets, and runs none of its code.
fn publish_job(pipeline: &Pipeline, checkout: &Checkout, runners: &[String]) -> Value {
    let (is_due, artifact) = if pipeline.batch.is_some() {
        (
            format!("needs.{RUN}.result != 'skipped'"),
            json!({"pattern": "skillrun-shard-*", "merge-multiple": true}),
        )
    } else {
        let passed = |job: &String| format!("needs.{job}.outputs.status == 'passed'");
        let artifact = |job| format!("{} && needs.{job}.outputs.artifact", passed(job));
        (
            runners.iter().map(passed).collect::<Vec<_>>().join(" || "),
            json!({"name": first_of(runners.iter().map(artifact))}),
        )
    };
    let token = first_of([format!("secrets.{PUSH_TOKEN}"), "github.token".into()]);
    let mut steps = checkout.steps(pipeline, false);
    steps.extend([
        steps::download(artifact),
        json!({
            "name": "Push the change and open a pull request",
            "env": {OUT: OUT_DIR, "GH_TOKEN": token, "GH_ENTERPRISE_TOKEN": token},
            "run": script::sign_in("$GITHUB_SERVER_URL", "GH_TOKEN") + &pipeline.publish_script(),
        }),
    ]);
    json!({
        "if": format!("${{{{ !cancelled() && ({is_due}) }}}}"),
        "runs-on": "ubuntu-latest",
        "timeout-minutes": 60,
        "permissions": {"contents": "write", "pull-requests": "write"},
        "steps": steps,
    })
}

/// Orders a job's keys as people write them: when it runs first, and its steps last.
fn put_conditions_first(job: &mut Value) {
    let Some(fields) = job.as_object_mut() else {
        return;
    };
    let mut sorted: Vec<_> = std::mem::take(fields).into_iter().collect();
    sorted.sort_by_key(|(key, _)| (key == "steps", key != "needs", key != "if"));
    fields.extend(sorted);
}
