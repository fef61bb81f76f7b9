//! The two ways in which a person lets a paused run go on: as an environment's reviewer, or by starting the workflow.

use serde_json::{Value, json};

use super::{
    skill_job,
    steps::{self, Checkout, OUT_DIR},
};
use crate::ci::{
    Pipeline,
    script::{APPROVERS, BUNDLE, OUT},
};

/// The form's field for the id of the workflow run that paused.
pub(super) const PAUSED_RUN: &str = "paused_run";
/// The job that looks that run up, and the one that goes on with it.
pub(super) const FIND: &str = "find";
pub(super) const RESUME: &str = "resume";
pub(super) const SELF_APPROVAL: &str = "SKILLRUN_SELF_APPROVAL";

pub(super) fn environment(pipeline: &Pipeline) -> String {
    format!("{}-approval", pipeline.slug())
}

/// Leaves in the artifact what a later workflow run can't learn from its own event.
pub(super) fn note_start() -> Value {
    json!({
        "name": "Note where the run starts",
        "env": {OUT: OUT_DIR},
        "run": format!(r#"mkdir -p "${OUT}"
printf 'commit=%s\nbranch=%s\nstarter=%s\n' "$(git rev-parse HEAD)" "$(git branch --show-current)" "$GITHUB_ACTOR" > "${OUT}/start.txt"
"#),
    })
}

/// The job that a reviewer lets through after `earlier` has paused. It is the `number`th such job.
pub(super) fn reviewed_job(
    pipeline: &Pipeline,
    checkout: &Checkout,
    name: &str,
    earlier: &str,
    number: usize,
) -> Value {
    let environment = environment(pipeline);
    let reviews = format!(
        "const {{ data }} = await github.rest.actions.getReviewsForRun({{ ...context.repo, run_id: context.runId }});\n\
         const approvals = data.filter((review) => review.state === 'approved' && review.environments.some((it) => it.name === '{environment}'));\n\
         if (approvals.length < {number}) core.setFailed(`Nobody approved. Give the environment required reviewers, or start this workflow with {PAUSED_RUN} set to ${{context.runId}}.`);\n\
         core.exportVariable('{APPROVERS}', [...new Set(approvals.map((review) => review.user.login))].join(', '));\n",
    );
    let before = vec![
        refuse_rerun(&format!("needs.{earlier}.outputs.attempt")),
        // GitHub makes up a missing environment, with no reviewers, and lets the job through.
        json!({
            "name": "Make sure that a person approved",
            "uses": "actions/github-script@v8",
            "with": {"script": reviews},
        }),
        steps::download(json!({"name": format!("${{{{ needs.{earlier}.outputs.artifact }}}}")})),
    ];
    let may_pause = number < pipeline.approvals();
    let mut job = resuming_job(pipeline, checkout, name, before, may_pause);
    job["needs"] = json!([earlier]);
    job["if"] = format!("needs.{earlier}.outputs.status == 'paused'").into();
    job
}

/// Checks the run that the form names. Only someone who may write to the repository can send that form.
/// A bundle is code, so one from another branch must not get this branch's secrets.
pub(super) fn find_job() -> Value {
    let look_up = r#"refuse() { echo "::error::$1"; exit 1; }
[[ $PAUSED_RUN =~ ^[0-9]+$ ]] || refuse "Give the number at the end of the paused workflow run's address."
runs="repos/$GITHUB_REPOSITORY/actions/runs"
origin() { gh api "$runs/$1" --jq '"\(.workflow_id) \(.head_repository.full_name) \(.head_branch)"'; }
own=$(origin "$GITHUB_RUN_ID")
paused=$(origin "$PAUSED_RUN")
[ "$paused" = "$own" ] || refuse "That run is of another workflow, another branch or a fork."
artifact=$(gh api "$runs/$PAUSED_RUN/artifacts?per_page=100" --jq '
  [.artifacts[] | select((.name | test("^skillrun-(run|approve|resume)-")) and (.expired | not))] | max_by(.created_at).name // empty')
[ -n "$artifact" ] || refuse "That run left no bundle, or it has expired."
echo "artifact=$artifact" >> "$GITHUB_OUTPUT"
"#;
    let compare = format!(
        r#"if grep -qixF "starter=$GITHUB_ACTOR" "${OUT}/start.txt" && [ "${SELF_APPROVAL}" != true ]; then
  echo "::error::You started that run, so someone else must approve it. The variable {SELF_APPROVAL}=true lifts this rule."
  exit 1
fi
grep -E '^(commit=[0-9a-f]+|branch=[^ ]*)$' "${OUT}/start.txt" >> "$GITHUB_OUTPUT"
"#
    );
    json!({
        "if": format!("github.event.inputs.{PAUSED_RUN}"),
        "runs-on": "ubuntu-latest",
        "timeout-minutes": 5,
        "permissions": {"actions": "read"},
        "outputs": {
            "artifact": "${{ steps.run.outputs.artifact }}",
            "commit": "${{ steps.start.outputs.commit }}",
            "branch": "${{ steps.start.outputs.branch }}",
        },
        "steps": [
            {
                "name": "Find the paused run",
                "id": "run",
                "env": {"GH_TOKEN": "${{ github.token }}", "PAUSED_RUN": paused_run()},
                "run": look_up,
            },
            download_paused("steps.run"),
            {
                "name": "Make sure that another person approves",
                "id": "start",
                "env": {OUT: OUT_DIR, SELF_APPROVAL: format!("${{{{ vars.{SELF_APPROVAL} }}}}")},
                "run": compare,
            },
        ],
    })
}

/// The job that goes on with the run that [`find_job`] found.
pub(super) fn dispatched_job(pipeline: &Pipeline) -> Value {
    let before = vec![
        refuse_rerun("'1'"),
        download_paused(&format!("needs.{FIND}")),
    ];
    let checkout = Checkout::default().or_job(FIND);
    let mut job = resuming_job(pipeline, &checkout, RESUME, before, false);
    job["needs"] = json!([FIND]);
    job
}

/// Both ways name the environment, so that the form is no way around its reviewers.
fn resuming_job(
    pipeline: &Pipeline,
    checkout: &Checkout,
    name: &str,
    mut before: Vec<Value>,
    may_pause: bool,
) -> Value {
    before.extend(checkout.steps(pipeline, pipeline.image.is_some()));
    before.extend(claim());
    let work = json!({"env": steps::environment(pipeline), "run": pipeline.resume_script()});
    let mut job = skill_job(pipeline, name, before, work, may_pause);
    job["environment"] = environment(pipeline).into();
    job["permissions"] = json!({"contents": "read", "actions": "read"});
    job
}

fn refuse_rerun(first_attempt: &str) -> Value {
    json!({
        "name": "Refuse to resume one bundle twice",
        "if": format!("{first_attempt} != github.run_attempt"),
        "run": "echo '::error::A re-run could repeat what this job has done. Resume its own bundle, or start a new run.'\nexit 1\n",
    })
}

/// An artifact is the one shared thing that a job without a write token can make. Runs take turns, so none races.
fn claim() -> [Value; 2] {
    let look = format!(
        r#"name=skillrun-claim-$(sha256sum < "${OUT}/{BUNDLE}" | cut -c1-64)
claims=$(curl -fsS -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=$name")
grep -Eq '"total_count": *0\b' <<< "$claims" || {{ echo "::error::That bundle was resumed already, and its effects would be repeated."; exit 1; }}
echo "name=$name" >> "$GITHUB_OUTPUT"
"#
    );
    [
        json!({
            "name": "Make sure that the bundle is unclaimed",
            "id": "claim",
            "env": {OUT: OUT_DIR, "TOKEN": "${{ github.token }}"},
            "run": look,
        }),
        json!({
            "name": "Claim the bundle",
            "uses": "actions/upload-artifact@v6",
            "with": {"name": "${{ steps.claim.outputs.name }}", "path": format!("{OUT_DIR}/start.txt"), "if-no-files-found": "error"},
        }),
    ]
}

/// `finder` has the artifact's name among its outputs.
fn download_paused(finder: &str) -> Value {
    steps::download(json!({
        "name": format!("${{{{ {finder}.outputs.artifact }}}}"),
        "run-id": paused_run(),
        "github-token": "${{ github.token }}",
    }))
}

fn paused_run() -> String {
    format!("${{{{ github.event.inputs.{PAUSED_RUN} }}}}")
}
