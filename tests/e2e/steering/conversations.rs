//! A step's conversation, after a stop.

use super::*;
use crate::bundles::clone_of;

fn question() -> Turn {
    call(
        "AskUserQuestion",
        json!({"questions": [{"question": "Which way?"}]}),
    )
}

#[test]
fn it_survives_a_pause_and_travels_in_a_bundle() {
    let long = format!(
        "{}\nTHE_MIDDLE\n{}",
        "start\n".repeat(500),
        "end\n".repeat(500)
    );
    for travels in [false, true] {
        let model = ModelServer::script([
            text("MY_THEORY").and(read("long")),
            text("MY_DOUBT").and(question()),
            mend(),
        ]);
        let origin = fixing(FIX, &model).file("long", &long).git();
        origin.run("run fix").exits(3);
        let answer = "--answer question-1=LEFT";
        if travels {
            origin.run("export -o ../run.bundle").passes();
            let bundle = origin.root().join("run.bundle");
            let clone = clone_of(&origin).model(&model);
            clone
                .run(format!("resume --from {} {answer}", bundle.display()))
                .passes();
        } else {
            origin.run(format!("resume {answer}")).passes();
        }
        for part in [
            "MY_THEORY",
            "THE_MIDDLE",
            "MY_DOUBT",
            "Which way?",
            "answered: LEFT",
        ] {
            model.request(2).has(part);
        }
    }
}

#[test]
fn a_long_one_is_cut_to_fit() {
    let flood = bash("seq 5000");
    let model = ModelServer::script([
        text("MY_THEORY").and(flood.clone()),
        flood.clone(),
        flood,
        question(),
        mend(),
    ]);
    let project = fixing(FIX, &model).config("[limits]\ncontext = 2000");
    project.run("run fix").exits(3);
    project.run("resume --answer question-1=LEFT").passes();
    assert!(model.last().has("MY_THEORY").latest().len() < 10_000);
}

#[test]
fn a_rewind_forgets_it() {
    let model = ModelServer::script([
        text("MY_THEORY").and(question()),
        text("A_NEW_ONE").and(question()),
        mend(),
    ]);
    let project = fixing(FIX, &model);
    project.run("run fix").exits(3);
    project.run("rewind --to fix").passes();
    project.run("resume").exits(3);
    project.run("resume --answer question-1=LEFT").passes();
    model.last().has("A_NEW_ONE").lacks("MY_THEORY");
}
