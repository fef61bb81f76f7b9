//! A signal, a limit or a panic always ends a run with a handoff, and never with a pass.

use std::{fs::File, sync::Arc};

use async_trait::async_trait;
use skillrun_runtime::{
    engine::{Request, Runner},
    host::Host,
    model::ToolSpec,
    tools::{Access, Tool, ToolContext, ToolOutput, spec},
};
use skillrun_testkit::*;

use super::{RUN, with_skill};

/// Far more than could be hashed before a test gives up. It takes no room.
const HUGE_BYTES: u64 = 1 << 40;

#[test]
fn a_signal_lands_while_a_huge_file_is_hashed() {
    let steps = [("work", "verify true")];
    let at_the_start = with_skill("", &steps, &ModelServer::script([]));
    File::create(at_the_start.path("huge"))
        .unwrap()
        .set_len(HUGE_BYTES)
        .unwrap();
    let model =
        ModelServer::script([bash(&format!("truncate -s {HUGE_BYTES} huge")).and(done("made it"))]);
    for (project, event) in [
        (at_the_start, "run_started"),
        (with_skill("", &steps, &model), "tool_finished"),
    ] {
        let running = project.spawn("run s --format stream-json");
        wait_until(event, || running.stdout().contains(event));
        running.signal("TERM");
        running.wait().exits(143);
        assert!(project.read("HANDOFF.md").contains("skillrun resume"));

        project.remove("huge");
        project
            .model(&ModelServer::always(done("done")))
            .run("resume")
            .passes();
    }
}

#[test]
fn so_does_a_time_limit() {
    let project = with_skill(
        "limit time 1s",
        &[("work", "verify true")],
        &ModelServer::script([]),
    );
    File::create(project.path("huge"))
        .unwrap()
        .set_len(HUGE_BYTES)
        .unwrap();
    project.run(RUN).exits(4).has("time limit");
}

#[test]
fn a_run_killed_after_its_last_check_is_checked_again() {
    let steps = [
        ("first", "run `true`"),
        ("exit", "verify `grep good value`"),
    ];
    let project = with_skill("", &steps, &ModelServer::script([])).file("value", "good");
    project.run(RUN).passes();
    project.sh("j=$(echo ../state/workspaces/*/runs/*/journal.jsonl); grep -v run_finished $j > ../cut; mv ../cut $j");
    project.write("value", "bad");
    project.run("resume").exits(1).has("grep good value");
    project.write("value", "good");
    project.run("resume").passes();
}

struct Faulty;

#[async_trait]
impl Tool for Faulty {
    fn name(&self) -> &str {
        "Read"
    }

    fn spec(&self) -> ToolSpec {
        spec("Read", "Panics.", json!({}), &[])
    }

    fn prepare(&self, _: &mut Value, _: &ToolContext) -> Result<Access, String> {
        Ok(Access::Inert)
    }

    async fn call(&self, _: Value, _: &ToolContext) -> ToolOutput {
        panic!("the tool broke")
    }
}

#[tokio::test]
async fn a_panic_writes_a_handoff() {
    let model = ModelServer::script([read("value")]);
    let project = with_skill("", &[("work", "verify true\non fail continue")], &model);
    let command = project.program("unused");
    let vars = command
        .get_envs()
        .filter_map(|(name, value)| Some((name.into(), value?.into())));
    let mut runner = Runner::new(Host::new(&project.workspace(), vars).unwrap());
    runner.tools.push(Arc::new(Faulty));

    assert_eq!(
        runner.run(Request::new(["s"])).await.unwrap().exit_code(),
        1
    );
    assert!(project.read("HANDOFF.md").contains("the tool broke"));
    model.push([done("done")]);
    project.run("resume").passes();
}
