//! A Kubernetes Indexed Job that runs a batch, one shard to a pod.

use anyhow::Context as _;
use serde_json::json;

use super::{Pipeline, script::OUT};

const WORK_DIR: &str = "/work";

pub fn job(pipeline: &Pipeline) -> anyhow::Result<String> {
    let batch = pipeline
        .batch
        .context("a Kubernetes job runs a batch: name its list with --batch")?;
    let image = pipeline
        .image
        .context("a Kubernetes job needs --image, an image that holds skillrun and bash")?;
    let name = pipeline.slug();
    let mut env = vec![
        json!({"name": OUT, "value": format!("{WORK_DIR}/skillrun-out")}),
        json!({"name": "SKILLRUN_STATE_DIR", "value": format!("{WORK_DIR}/skillrun-out/state")}),
    ];
    env.extend(pipeline.secrets.iter().map(|(key, optional)| {
        json!({"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key, "optional": optional}}})
    }));
    let script = format!(
        "shard=$((JOB_COMPLETION_INDEX + 1))\n{}",
        pipeline.batch_script(batch, "$shard")
    );
    let container = json!({
        "name": "skillrun",
        "image": image,
        "workingDir": WORK_DIR,
        // Kubernetes reads `$(…)` in a command as its own, and `$$` as one `$`.
        "command": ["bash", "-ec", script.replace("$(", "$$(")],
        "env": env,
        "volumeMounts": [{"name": "work", "mountPath": WORK_DIR}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let content = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {
            "completionMode": "Indexed",
            "completions": batch.shards,
            "parallelism": batch.shards,
            // Trying a shard again would repeat the runs that passed.
            "backoffLimitPerIndex": 0,
            "template": {"spec": {
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "containers": [container],
                "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": name}}],
            }},
        },
    });
    pipeline.document(&notes(pipeline), &content)
}

/// What the cluster's user has to set up.
pub fn notes(pipeline: &Pipeline) -> Vec<String> {
    let name = pipeline.slug();
    let mut notes = vec![format!(
        "Create the volume claim `{name}`, holding this repository and the listed folders."
    )];
    if !pipeline.secrets.is_empty() {
        let keys: Vec<_> = pipeline.secrets.keys().map(String::as_str).collect();
        notes.push(format!(
            "Create the secret `{name}`, with the keys {}.",
            keys.join(", ")
        ));
    }
    notes
}
