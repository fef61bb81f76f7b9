//! `ask`.

use super::*;

#[test]
fn a_side_question_is_answered_from_the_record_and_the_run_never_hears_of_it() {
    let model = ModelServer::script([
        text("MY_THEORY").and(bash("echo THE''CLUE")),
        bash(HOLD),
        write("made", "x"),
        text("It \x1b[2Jwaits."),
        mend(),
    ]);
    let project = fixing(FIX, &model);
    let running = project.spawn("run fix");
    project.wait_for("held");
    let question = format!("WHAT_NOW, with {API_KEY}?");
    project
        .run(["ask", &question])
        .passes()
        .stdout_has("waits.")
        .lacks("\x1b");
    let request = model.request(2);
    request
        .has("MY_THEORY")
        .has("THECLUE")
        .has("touch held")
        .has("WHAT_NOW")
        .lacks(API_KEY);
    assert!(request.tools.is_empty() && !project.exists("made"));
    release(&project);
    running.wait().passes();
    model.last().lacks("WHAT_NOW");
    assert!(!project.recorded().contains("WHAT_NOW"));
}

#[test]
fn it_needs_a_run_and_a_model_that_answers() {
    let model = ModelServer::script([blocked("THE_OBSTACLE"), status(401, "no")]);
    let project = fixing(FIX, &model);
    project.run("ask why").exits(2).stderr_has("no runs yet");
    let id = project.run("run fix --format json").json()["run"].clone();
    project.run(["ask", id.as_str().unwrap(), "why"]).exits(5);
    model.last().has("THE_OBSTACLE");
}
