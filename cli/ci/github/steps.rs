//! The steps that a workflow's jobs are made of.

use serde_json::{Map, Value, json};

use crate::ci::{
    Pipeline,
    script::{self, OUT},
};

pub(super) const OUT_DIR: &str = "${{ runner.temp }}/skillrun-out";
/// The job's own, so that a runner which is used again shows no earlier run.
const STATE_DIR: &str = "${{ runner.temp }}/skillrun-state";

/// Where the jobs find the commit and the branch to work on. With none, they take the event's.
#[derive(Clone, Default)]
pub(super) struct Checkout(Vec<(String, String)>);

impl Checkout {
    /// Also from two expressions, where they have a value.
    pub fn or(mut self, commit: &str, branch: &str) -> Self {
        self.0.push((commit.into(), branch.into()));
        self
    }

    /// Also from a job's outputs, if it ran.
    pub fn or_job(self, job: &str) -> Self {
        let output =
            |name| format!("needs.{job}.result == 'success' && needs.{job}.outputs.{name}");
        self.or(&output("commit"), &output("branch"))
    }

    /// Checks out the repository and installs skillrun.
    pub fn steps(&self, pipeline: &Pipeline, in_container: bool) -> Vec<Value> {
        let mut checkout = json!({"uses": "actions/checkout@v5", "with": {"persist-credentials": false, "fetch-depth": 0}});
        let mut attach = None;
        if !self.0.is_empty() {
            let (commits, branches): (Vec<_>, Vec<_>) = self.0.iter().cloned().unzip();
            let first_or_none = |all: Vec<String>| first_of(all.into_iter().chain(["''".into()]));
            checkout["with"]["ref"] = first_or_none(commits).into();
            attach = Some(json!({
                "name": "Take the branch's name",
                "env": {"BRANCH": first_or_none(branches)},
                "run": script::attach_branch("BRANCH"),
            }));
        }
        [checkout, install(pipeline, in_container)]
            .into_iter()
            .chain(attach)
            .collect()
    }
}

fn install(pipeline: &Pipeline, in_container: bool) -> Value {
    let variable = |(name, value): (&str, Option<&str>)| {
        let value = value.map_or_else(|| first_of([format!("vars.{name}")]), str::to_owned);
        (name.to_owned(), value.into())
    };
    let env = Map::from_iter(pipeline.pin.variables().map(variable));
    let mut script =
        script::install("$RUNNER_TEMP/skillrun") + "echo \"$root/bin\" >> \"$GITHUB_PATH\"\n";
    if in_container {
        // A container's user doesn't own the checkout.
        script += "git config --global --add safe.directory \"$GITHUB_WORKSPACE\"\n";
    }
    json!({"name": "Install skillrun", "env": env, "run": script})
}

/// The variables of a step that runs skillrun for the skill: its secrets and its folders.
pub(super) fn environment(pipeline: &Pipeline) -> Map<String, Value> {
    let secret = |name: &String| {
        let source =
            stored_name(name).map_or("github.token".into(), |name| format!("secrets.{name}"));
        (name.clone(), first_of([source]).into())
    };
    let mut env: Map<_, _> = pipeline.secrets.keys().map(secret).collect();
    env.insert(OUT.into(), OUT_DIR.into());
    env.insert("SKILLRUN_STATE_DIR".into(), STATE_DIR.into());
    env
}

/// The name under which GitHub stores a secret. None for the job's own token.
pub(super) fn stored_name(secret: &str) -> Option<String> {
    match secret {
        "GITHUB_TOKEN" | "GH_TOKEN" => None,
        // GitHub keeps these names for itself.
        _ if secret.starts_with("GITHUB_") => Some(format!("SKILLRUN_{secret}")),
        _ => Some(secret.to_owned()),
    }
}

pub(super) fn upload(artifact: &str) -> Value {
    json!({
        "if": "always()",
        "uses": "actions/upload-artifact@v6",
        "with": {"name": artifact, "path": OUT_DIR, "if-no-files-found": "ignore"},
    })
}

/// `with` says which artifact.
pub(super) fn download(mut with: Value) -> Value {
    with["path"] = OUT_DIR.into();
    json!({"uses": "actions/download-artifact@v7", "with": with})
}

/// An expression for the first of these that has a value.
pub(super) fn first_of(expressions: impl IntoIterator<Item = String>) -> String {
    let all: Vec<_> = expressions.into_iter().collect();
    format!("${{{{ {} }}}}", all.join(" || "))
}
