//! The shipped `implement` at a terminal. `docs/draw` copies the picture that this leaves.

use std::path::Path;

use super::*;

const TEST: &str = "import unittest\n\nfrom text import slug\n\n\nclass Slug(unittest.TestCase):\n    \
    def test_joins_the_words(self):\n        self.assertEqual(slug(\"Hello  World\"), \"hello-world\")\n";
const BY_REPLACING: &str = "    return title.lower().replace(\" \", \"-\")";

fn plan(text: &str) -> Turn {
    let outputs = json!({"criteria": ["slug joins the lower-case words with hyphens"], "plan": text, "outdated": []});
    call(
        "FinishStep",
        json!({"status": "done", "summary": "", "outputs": outputs}),
    )
}

#[needs("python3")]
#[test]
fn a_plan_is_rejected_with_a_reason_and_the_code_is_corrected_in_mid_step() {
    let project = project();
    project.sh(concat!(
        "cp -R '",
        env!("CARGO_MANIFEST_DIR"),
        "/skills/implement/scenarios/fixtures/python/.' ."
    ));
    let go = project.path("../go");
    let later = [
        bash("python3 -B -c 'from text import slug; print(slug(\"Hello  World\"))'"),
        text("Right, words() already copes with runs of spaces.").and(edit(
            "text.py",
            BY_REPLACING,
            "    return \"-\".join(words(title.lower()))",
        )),
        done("slug is built on words."),
        done_with(json!({"met": ["test_joins_the_words"], "blockers": []})),
    ];
    let first_later = 5;
    let model = ModelServer::with(move |request| {
        let turn = request.index - first_later;
        if turn % 2 == 0 {
            wait_until("the person", || std::fs::remove_file(&go).is_ok());
        }
        later[turn].clone()
    });
    model.push([
        read("PRD/slug.md").and(read("text.py")),
        plan("Add a slugs package that depends on python-slugify."),
        plan("Add slug beside words in text.py."),
        write("tests/test_slug.py", TEST).and(done("One test.")),
        text("The test can't import slug yet, so I'll add it beside words.").and(edit(
            "text.py",
            "    return text.split()\n",
            &format!("    return text.split()\n\n\ndef slug(title):\n{BY_REPLACING}\n"),
        )),
    ]);
    let project = project.git().model(&model);

    let command = project.command("run implement slug --input approve_plan=true");
    let terminal = Terminal::sized(command, 92, 28)
        .sees("Approve?")
        .types("no, don't add a dependency\n")
        .until("a second plan", |it| {
            it.text().matches("Approve?").count() == 2
        })
        .types("y\n")
        .until("the request that waits", |_| model.count() > first_later)
        .sees("Type to advise")
        .types("Build it on words()\n")
        .sees("hears that");
    model
        .request(2)
        .has("don't add a dependency")
        .has("python-slugify");
    project.write("../go", "");
    let terminal = terminal.sees("+    return \"-\".join");
    model.wait_for_requests(first_later + 3);
    model
        .request(first_later + 1)
        .latest_has("Build it on words()");
    let terminal = terminal.sees("after Edit text.py").sees("Type to advise");
    let picture = Path::new(env!("CARGO_TARGET_TMPDIR")).join("run.svg");
    std::fs::write(picture, picture::svg(&terminal.screen())).unwrap();
    project.write("../go", "");
    terminal.exits(0).sees("implement passed");
}
