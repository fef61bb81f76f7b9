//! The composite action, and the manual's hook.

use skillrun_testkit::*;

use super::{HOSTILE, execute, repository, step};

#[needs("jq")]
#[test]
fn the_action_passes_its_inputs_as_data() {
    let action: Value = serde_yaml::from_str(include_str!("../../../action.yml")).unwrap();
    let script = step(&action["runs"], "Run the skill")["run"]
        .as_str()
        .unwrap();
    let model = ModelServer::always(done("read it"));
    let project = repository()
        .skill(
            "plain",
            "## Only\nSay $ARGUMENTS\n```step\nverify true\n```\n",
        )
        .model(&model);
    let inputs = json!({"title": HOSTILE}).to_string();
    execute(
        &project,
        script,
        &[("SKILL", "triage"), ("INPUTS", &inputs)],
    )
    .passes();
    execute(
        &project,
        script,
        &[
            ("SKILL", "plain"),
            ("INPUTS", "{}"),
            ("ARGUMENTS", "--help me"),
        ],
    )
    .passes();
    assert_eq!(
        (project.read("title").as_str(), project.exists("injected")),
        (HOSTILE, false)
    );
    model.last().has("Say --help me");
}

#[needs("jq")]
#[test]
fn the_documented_hook_posts_the_handoff() {
    let page = include_str!("../../../docs/reference/ci.md");
    let settings = page
        .split("```json")
        .skip(1)
        .find(|block| block.contains("Handoff"))
        .unwrap();
    let settings = serde_json::from_str(settings.split("```").next().unwrap()).unwrap();
    let (sender, posts) = std::sync::mpsc::channel();
    let chat = WebServer::start(move |request| {
        sender.send(request.body.clone()).unwrap();
        Page::new(200, "text/plain", "ok")
    });
    let project = repository()
        .settings(settings)
        .var("CHAT_WEBHOOK_SECRET", chat.url());
    project
        .var("DEPLOY_KEY", "fake-deploy-key")
        .run("run deploy")
        .exits(1);
    let post: Value = serde_json::from_slice(posts.try_recv().unwrap().as_ref()).unwrap();
    assert!(
        post["text"].as_str().unwrap().contains("git.clean()"),
        "{post}"
    );
}
