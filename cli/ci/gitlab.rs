//! GitLab CI jobs.

use anyhow::anyhow;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use skillrun_runtime::{manage::delivery::BRANCH_PREFIX, record::exit::PAUSED};

use super::{
    Pipeline, field_name,
    script::{self, ARGUMENTS, BUNDLE, OUT, PUSH_TOKEN, READ_TOKEN},
    variable,
};

/// GitLab takes artifacts only from inside the checkout.
const OUT_DIR: &str = "skillrun-out";
const DEFAULT_IMAGE: &str = "rust:1";
const DEFAULT_STAGE: &str = "test";
const ON_PATH: &str = "export PATH=\"$PATH:$HOME/.skillrun/bin\"\n";
const BY_HAND: &str = r#"$CI_PIPELINE_SOURCE == "web" || $CI_PIPELINE_SOURCE == "api""#;
/// The time that `after_script` and the upload have, once the script has used up its own.
const CLOSING_MINUTES: u64 = 10;

pub fn jobs(pipeline: &Pipeline) -> anyhow::Result<String> {
    let conditions = conditions(pipeline)?;
    let mut names = vec![format!("skillrun:{}", pipeline.slug())];
    let mut jobs = vec![run_job(pipeline)?];
    for number in 1..=pipeline.approvals() {
        names.push(format!("{}:{}", names[0], super::approval_name(number)));
        jobs.push(approval_job(pipeline));
    }
    // Each job that an approval follows may pause.
    for job in &mut jobs[..pipeline.approvals()] {
        job["allow_failure"] = json!({"exit_codes": [PAUSED]});
    }
    if pipeline.publishes {
        names.push(format!("{}:publish", names[0]));
        jobs.push(publish_job(pipeline));
    }

    let rules = conditions.iter().map(String::as_str).chain([BY_HAND]);
    let rules: Value = rules.map(|rule| json!({"if": rule})).collect();
    let start = format!("{}:start", names[0]);
    let mut needed = json!({"job": start, "optional": true});
    let mut content = Map::from_iter([(start, start_job(pipeline))]);
    for (name, mut job) in names.into_iter().zip(jobs) {
        job["rules"] = rules.clone();
        job["needs"] = json!([std::mem::replace(&mut needed, json!(name))]);
        content.insert(name, job);
    }
    let form = Form::of(pipeline);
    let mut documents = Vec::new();
    if !form.0.is_empty() {
        documents.push(form.header());
        content.shift_insert(0, "variables".into(), form.variables());
    }
    documents.push(content.into());
    super::document(&notes(pipeline), &documents)
}

/// What the project's owner has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let slug = pipeline.slug();
    let mut notes = vec![format!(
        "To start it by hand, run a new pipeline, and then its job skillrun:{slug}:start."
    )];
    let schedule =
        |cron| format!("Add a pipeline schedule `{cron}` with the description `{slug}`.");
    notes.extend(pipeline.schedules().map(schedule));
    notes.extend(pipeline.pin.note());
    if !pipeline.secrets.is_empty() {
        let names: Vec<_> = pipeline.secrets.keys().map(String::as_str).collect();
        notes.push(format!(
            "It reads these variables, which should be masked: {}.",
            names.join(", ")
        ));
    }
    if pipeline.first_repo().is_some() {
        notes.push(format!(
            "To clone private repositories, set the variable {READ_TOKEN} to a token with only `read_repository`."
        ));
    }
    if pipeline.publishes {
        notes.push(format!(
            "Set the variable {PUSH_TOKEN} to a token with `write_repository` and `api`, scoped to the environment `{slug}-publish`."
        ));
    }
    notes
}

/// A stage that the pipeline in this `.gitlab-ci.yml` has. A job in any other would make the whole of it invalid.
pub fn stage_in(file: &str) -> String {
    let documents = serde_yaml::Deserializer::from_str(file)
        .map_while(|document| serde_yaml::Value::deserialize(document).ok());
    let stages = documents
        .filter_map(|document| document.get("stages")?.as_sequence().cloned())
        .flatten();
    // A pipeline of `.pre` and `.post` jobs alone never starts.
    let stages: Vec<_> = stages
        .filter_map(|stage| stage.as_str().map(str::to_owned))
        .filter(|stage| !stage.starts_with('.'))
        .collect();
    let default = stages.iter().find(|stage| *stage == DEFAULT_STAGE);
    // In the last stage, a job that waits for approval holds up no other.
    let stage = default.or(stages.last());
    stage.map_or(DEFAULT_STAGE, String::as_str).to_owned()
}

/// When the skill runs by itself.
fn conditions(pipeline: &Pipeline) -> anyhow::Result<Vec<String>> {
    let mut rules = Vec::from_iter(pipeline.schedules().next().map(|_| {
        format!(
            r#"$CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "{}""#,
            pipeline.slug()
        )
    }));
    let own_branches = BRANCH_PREFIX.replace('/', "\\/");
    for event in pipeline.events()? {
        let rule = event
            .gitlab
            .ok_or_else(|| anyhow!("GitLab starts no pipeline for `on: {}`", event.name))?;
        rules.push(format!(
            "{rule} && $CI_COMMIT_REF_NAME !~ /^{own_branches}/"
        ));
    }
    Ok(rules)
}

/// The pipeline's inputs. They need no right to set pipeline variables, which new projects give to nobody.
struct Form(Vec<Field>);

struct Field {
    name: String,
    description: String,
    /// The variable that the job's script reads.
    variable: String,
    /// The variable that GitLab sets. Every job sees it, so it has the skill's name in it.
    carrier: String,
}

impl Form {
    fn of(pipeline: &Pipeline) -> Self {
        let prefix = pipeline.slug().replace('-', "_").to_uppercase();
        let field = |name, variable: String, description| Field {
            name,
            description,
            carrier: format!("SKILLRUN_{prefix}_{variable}"),
            variable,
        };
        let inputs = pipeline.inputs().iter().map(|input| {
            let description = input.doc.clone().unwrap_or_else(|| input.ty.to_string());
            field(field_name(input), variable(input), description)
        });
        let arguments = pipeline.takes_arguments().then(|| {
            field(
                "arguments".into(),
                ARGUMENTS.into(),
                "The skill's arguments".into(),
            )
        });
        Self(inputs.chain(arguments).collect())
    }

    /// Every field has a default, or pipelines that start by themselves would be invalid.
    fn header(&self) -> Value {
        let declare = |field: &Field| {
            (
                field.name.clone(),
                json!({"description": field.description, "default": ""}),
            )
        };
        json!({"spec": {"inputs": self.0.iter().map(declare).collect::<Value>()}})
    }

    fn variables(&self) -> Value {
        let carry = |field: &Field| {
            let value = format!("$[[ inputs.{} ]]", field.name);
            (
                field.carrier.clone(),
                json!({"value": value, "expand": false}),
            )
        };
        self.0.iter().map(carry).collect()
    }

    fn script(&self) -> String {
        self.0
            .iter()
            .map(|field| fill(&field.variable, &field.carrier))
            .collect()
    }
}

/// Shell text that gives a variable another's value, unless it has one.
fn fill(variable: &str, source: &str) -> String {
    format!("{variable}=\"${{{variable}:-${source}}}\"\n")
}

/// A pipeline that someone starts for another purpose must not wait for a manual job, so that job must be allowed to
/// fail. It therefore does nothing, and a failed run fails the next.
fn start_job(pipeline: &Pipeline) -> Value {
    let mut job = json!({
        "stage": pipeline.stage,
        "image": pipeline.image.unwrap_or(DEFAULT_IMAGE),
        "variables": {"GIT_STRATEGY": "none"},
        "script": [format!("echo Starting {}.", pipeline.slug())],
        "rules": [{"if": BY_HAND, "when": "manual", "allow_failure": true}],
        "needs": [],
    });
    inherit_nothing(&mut job);
    job
}

fn inherit_nothing(job: &mut Value) {
    for inherited in ["cache", "before_script", "after_script"] {
        job[inherited] = json!([]);
    }
}

fn run_job(pipeline: &Pipeline) -> anyhow::Result<Value> {
    if let Some(batch) = &pipeline.batch {
        let sign_in = pipeline
            .first_repo()
            .map(|_| script::sign_in("$CI_SERVER_URL", READ_TOKEN));
        let script = pipeline.batch_script(batch, "${CI_NODE_INDEX:-1}", &[]);
        let mut job = skill_job(pipeline, sign_in.into_iter().chain([script]));
        job["parallel"] = batch.shards.into();
        return Ok(job);
    }
    let script = Form::of(pipeline).script() + &event_inputs(pipeline)? + &pipeline.run_script();
    Ok(single_run_job(pipeline, [script]))
}

fn approval_job(pipeline: &Pipeline) -> Value {
    let mut job = single_run_job(pipeline, [claim(), pipeline.resume_script()]);
    job["when"] = "manual".into();
    job["allow_failure"] = false.into();
    job["environment"] = format!("{}-approval", pipeline.slug()).into();
    job
}

fn single_run_job(pipeline: &Pipeline, work: impl IntoIterator<Item = String>) -> Value {
    let mut job = skill_job(pipeline, work);
    // Parallel shards would take turns too, so a batch has no group.
    job["resource_group"] = format!("skillrun-{}", pipeline.slug()).into();
    job["after_script"] = json!([ON_PATH.to_owned() + &pipeline.collect_script()]);
    job["artifacts"]["reports"] = json!({"junit": format!("{OUT_DIR}/junit.xml")});
    job
}

/// A job that runs the skill, and so perhaps a model.
fn skill_job(pipeline: &Pipeline, work: impl IntoIterator<Item = String>) -> Value {
    // A variable reaches every job unless it is scoped.
    let guard = format!(
        "[ -z \"${{{PUSH_TOKEN}:-}}\" ] || {{ echo \"{PUSH_TOKEN} must not reach this job. Scope it to the environment {}-publish.\"; exit 1; }}\n",
        pipeline.slug()
    );
    let mut job = job(pipeline, std::iter::once(guard).chain(work));
    job["variables"]["RUNNER_SCRIPT_TIMEOUT"] = format!("{}m", pipeline.minutes()).into();
    job["timeout"] = format!("{} minutes", pipeline.minutes() + CLOSING_MINUTES).into();
    job["artifacts"] = json!({"when": "always", "access": "developer", "paths": [OUT_DIR]});
    job
}

/// It takes no cache, checkout or script from other jobs, since a model may have written to those.
fn publish_job(pipeline: &Pipeline) -> Value {
    // The runner's own address carries the job's token, which can't push.
    let sign_in = format!(
        r#"export GITLAB_TOKEN="${{{PUSH_TOKEN}:?set it for this environment}}"
case "$(git remote get-url origin)" in
  *://gitlab-ci-token[:@]*) git remote set-url origin "${{CI_PROJECT_URL%%://*}}://oauth2@${{CI_PROJECT_URL#*://}}.git" ;;
esac
{}"#,
        script::sign_in("$CI_SERVER_URL", "GITLAB_TOKEN")
    );
    // A batch's job runs always, so also where nobody started the batch.
    let unless_unstarted = pipeline.batch.as_ref().map(|_| {
        format!("[ -n \"$(ls \"${OUT}\")\" ] || {{ echo \"The batch has not run.\"; exit 0; }}\n")
    });
    let work = [sign_in, pipeline.publish_script()];
    let mut job = job(pipeline, unless_unstarted.into_iter().chain(work));
    job["variables"]["GIT_STRATEGY"] = "clone".into();
    job["environment"] = format!("{}-publish", pipeline.slug()).into();
    inherit_nothing(&mut job);
    if pipeline.batch.is_some() {
        // One bad repository fails its shard.
        job["when"] = "always".into();
    }
    job
}

fn job(pipeline: &Pipeline, work: impl IntoIterator<Item = String>) -> Value {
    let mut variables = json!({
        OUT: format!("$CI_PROJECT_DIR/{OUT_DIR}"),
        "SKILLRUN_STATE_DIR": "$CI_PROJECT_DIR.tmp/skillrun-$CI_JOB_ID",
        "GIT_DEPTH": "0",
    });
    for (name, value) in pipeline.pin.variables() {
        if let Some(value) = value {
            variables[name] = value.into();
        }
    }
    let setup = [
        // The folder ignores itself, so that the checkout stays clean.
        format!("mkdir -p \"${OUT}\" && echo '*' > \"${OUT}/.gitignore\""),
        "branch=${CI_COMMIT_BRANCH:-${CI_MERGE_REQUEST_SOURCE_BRANCH_NAME:-}}\n".to_owned()
            + &script::attach_branch("branch"),
        script::install("$HOME/.skillrun") + ON_PATH,
    ];
    let script: Vec<_> = setup.into_iter().chain(work).collect();
    json!({
        "stage": pipeline.stage,
        "image": pipeline.image.unwrap_or(DEFAULT_IMAGE),
        "variables": variables,
        "script": script,
    })
}

/// Set in the script, because GitLab would expand a `$NAME` in an event's text if it passed through `variables`.
fn event_inputs(pipeline: &Pipeline) -> anyhow::Result<String> {
    let mut lines = String::new();
    for input in pipeline.inputs() {
        for source in pipeline.sources(input, |field| field.2)? {
            lines += &fill(&variable(input), source);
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
