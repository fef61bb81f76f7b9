//! With a subfolder as the workspace, the rest of the repository is backed up too.

use super::*;

/// A repository with uncommitted work beside the workspace `apps/api`.
fn with_work_outside() -> Project {
    let project = repository()
        .file("apps/api/main.txt", "")
        .file("apps/web/page", "one\ntwo\n");
    project.commit("Apps");
    project
        .file("app.txt", "mine\n")
        .file("apps/web/page", "one\n")
        .file("drafts/plan", "plan\n")
        .file(".env", "A=1\n")
        .file("dist/built", "")
}

/// The command runs after a model's step, and not as its call, which a sandbox might keep inside the workspace.
fn work_in_subfolder(project: Project, command: &str) -> (Project, Output) {
    let skill = format!(
        "---\nallowed-tools: Bash\n---\n## Work\nWork.\n```step\nverify true\n```\n\
         ## Tidy\n```step\nrun `{command}`\n```\n"
    );
    let model = ModelServer::script([done("worked")]);
    let project = project.model(&model).file("../tidy.md", &skill);
    let run = project.run("-C apps/api run ../../../tidy.md").passes();
    (project, run)
}

/// The id of the first set, and its line in the list.
fn first_set(project: &Project) -> (String, Output) {
    let listed = project.run("-C apps/api recover").passes();
    let id = listed.stdout.split(' ').next().unwrap();
    (id.to_owned(), listed)
}

#[test]
fn work_elsewhere_in_the_repository_comes_back() {
    const CHECK: &str = "cat app.txt apps/web/page drafts/plan .env";
    let project = with_work_outside();
    let before = project.sh(CHECK);
    let (project, run) = work_in_subfolder(project, "git reset --hard; git clean -fdx :/");
    run.has("../../app.txt, ../../apps/web/page, ../../drafts/plan, ../../.env")
        .lacks("dist");

    let (set, _) = first_set(&project);
    let recover = format!("-C apps/api recover {set}");
    project.run(format!("{recover} ../../drafts")).passes();
    assert!(!project.exists(".env"));
    project.run(&*recover).passes().has("this replaced");
    assert_eq!(project.sh(CHECK), before);

    project.run(format!("{recover} --discard")).passes();
    let (replaced, listed) = first_set(&project);
    listed.lacks("lost");
    project
        .run(format!("-C apps/api recover {replaced}"))
        .passes();
    assert_eq!(project.read("app.txt"), "one\n");
}

#[test]
fn work_that_is_left_alone_is_not_saved() {
    let (project, run) = work_in_subfolder(with_work_outside(), "echo new > main.txt");
    run.lacks("recover");
    project.run("-C apps/api recover").has("Nothing");
}

#[test]
fn work_that_is_only_edited_is_saved_without_a_notice() {
    let (project, run) = work_in_subfolder(with_work_outside(), "cd ../..; echo more >> app.txt");
    run.lacks("recover");
    first_set(&project).1.has("../../app.txt");
}

#[test]
fn a_home_folders_untracked_files_are_not_copied() {
    let project = with_work_outside();
    let home = project.workspace();
    let (_, run) = work_in_subfolder(
        project.var("HOME", home),
        "git reset --hard; git clean -fdx :/",
    );
    run.has("../../app.txt").lacks("drafts");
}
