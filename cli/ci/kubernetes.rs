//! A Kubernetes Indexed Job that runs a batch, one shard to a pod, and a second Job that publishes it.

use anyhow::Context as _;
use serde_json::{Value, json};
use url::Url;

use super::{
    Pipeline,
    script::{self, OUT, READ_TOKEN},
};

const WORK_DIR: &str = "/work";
const OUT_DIR: &str = "/work/skillrun-out";

pub fn jobs(pipeline: &Pipeline) -> anyhow::Result<String> {
    let batch = pipeline
        .batch
        .as_ref()
        .context("a Kubernetes job runs a batch: name its list with --batch")?;
    let image = pipeline
        .image
        .context("a Kubernetes job needs --image, an image that holds skillrun, git and bash")?;
    let name = pipeline.slug();

    // On the volume, a clone and its record outlive the pod.
    let clones = [format!("--clones \"${OUT}/clones\"")];
    let script = git_settings(pipeline, &format!("${READ_TOKEN}"))
        + "shard=$((JOB_COMPLETION_INDEX + 1))\n"
        + &pipeline.batch_script(batch, "$shard", &clones);
    let read_token = pipeline.first_repo().map(|_| (READ_TOKEN, true));
    let secrets = pipeline
        .secrets
        .iter()
        .map(|(key, optional)| (key.as_str(), *optional));
    let secrets = secrets.chain(read_token).map(|(key, optional)| {
        json!({"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key, "optional": optional}}})
    });
    let state = json!({"name": "SKILLRUN_STATE_DIR", "value": format!("{OUT_DIR}/state")});
    let shard = container(image, &script, std::iter::once(state).chain(secrets));
    let spec = json!({
        "completionMode": "Indexed",
        "completions": batch.shards,
        "parallelism": batch.shards,
        // Trying a shard again would repeat the runs that passed.
        "backoffLimitPerIndex": 0,
    });
    let mut documents = vec![job(&name, &name, spec, shard)];

    if pipeline.publishes {
        let script =
            git_settings(pipeline, "${GH_TOKEN:-\\$GITLAB_TOKEN}") + &pipeline.publish_script();
        let mut publisher = container(image, &script, []);
        publisher["envFrom"] = json!([{"secretRef": {"name": format!("{name}-publish")}}]);
        publisher["volumeMounts"][0]["readOnly"] = true.into();
        // Kubernetes can't make one Job wait for another.
        let spec = json!({"suspend": true, "backoffLimit": 0});
        documents.push(job(&format!("{name}-publish"), &name, spec, publisher));
    }
    super::document(&notes(pipeline), &documents)
}

/// What the cluster's user has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let name = pipeline.slug();
    let mut notes = vec![format!(
        "Create the volume claim `{name}`, holding this repository and the listed folders. It must be ReadWriteMany, or the pods of other nodes never start."
    )];
    if !pipeline.secrets.is_empty() {
        let keys: Vec<_> = pipeline.secrets.keys().map(String::as_str).collect();
        notes.push(format!(
            "Create the secret `{name}`, with the keys {}.",
            keys.join(", ")
        ));
    }
    if pipeline.first_repo().is_some() {
        notes.push(format!(
            "To clone private repositories, give the secret `{name}` a token that can only read them, as {READ_TOKEN}."
        ));
    }
    if pipeline.publishes {
        notes.push(format!(
            "Create the secret `{name}-publish`, with GH_TOKEN or GITLAB_TOKEN. When the shards have ended, open the pull requests with:\n\
             kubectl patch job {name}-publish -p '{{\"spec\": {{\"suspend\": false}}}}'"
        ));
    }
    notes
}

/// `token` is shell text, for the server of the first repository.
fn git_settings(pipeline: &Pipeline, token: &str) -> String {
    // The volume's files belong to whoever put them there, and git refuses another user's checkout.
    let mut settings = vec![("safe.directory".to_owned(), "'*'".to_owned())];
    let url = pipeline.first_repo().and_then(|repo| Url::parse(repo).ok());
    let server = url.map(|url| url.origin()).filter(url::Origin::is_tuple);
    let server = server.map(|origin| origin.ascii_serialization());
    let server = server.filter(|server| !server.contains(['$', '`', '"']));
    settings.extend(server.map(|server| script::credential(&server, token)));
    script::git_settings(&settings)
}

fn container(image: &str, script: &str, env: impl IntoIterator<Item = Value>) -> Value {
    let out = json!({"name": OUT, "value": OUT_DIR});
    let env: Vec<_> = std::iter::once(out).chain(env).collect();
    json!({
        "name": "skillrun",
        "image": image,
        "workingDir": WORK_DIR,
        // Kubernetes reads `$(…)` in a command as its own, and `$$` as one `$`.
        "command": ["bash", "-ec", script.replace("$(", "$$(")],
        "env": env,
        "volumeMounts": [{"name": "work", "mountPath": WORK_DIR}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    })
}

fn job(name: &str, claim: &str, mut spec: Value, container: Value) -> Value {
    spec["template"] = json!({"spec": {
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "containers": [container],
        "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": claim}}],
    }});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}
