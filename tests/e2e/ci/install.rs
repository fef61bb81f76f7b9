//! The release's files, and how jobs pin them.

use skillrun_testkit::*;

use super::{execute, failing_project, generated, repairing_model, repository, script, step};
use crate::{delivery::Remote, project};

const INSTALL: &str = "Install skillrun";
/// The system's own programs. Neither skillrun nor Rust is among them.
const BARE_PATH: &str = "/usr/bin:/bin";

/// A release whose program only says its name. Returns the folder's address.
fn stand_in_release(project: &Project) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    project.sh(&format!(
        "mkdir ../release; cd ../release; printf '#!/bin/sh\\necho released' > skillrun; chmod +x skillrun; touch a.whl
         tar -czf skillrun-$(uname -s)-$(uname -m).tar.gz skillrun
         '{root}/packaging/assemble' . 1.2.3 file://$PWD > /dev/null; echo file://$PWD"
    ))
}

#[needs("npm", "sha256sum")]
#[test]
fn a_job_installs_only_what_was_pinned() {
    let project = repository();
    let release = stand_in_release(&project);
    let archive = project.sh("cd ../release; ls *.tar.gz");
    let action: Value = serde_yaml::from_str(include_str!("../../../action.yml")).unwrap();
    let jobs = ["install.sh", &archive].map(|file| {
        generated(&project, &format!("deploy --source {release}/{file}"))["jobs"]["run"].clone()
    });
    let install_each = |code, message: &str| {
        for job in &jobs {
            let pin = |name: &str| step(job, INSTALL)["env"][name].as_str().unwrap();
            for script in [script(job, INSTALL), script(&action["runs"], INSTALL)] {
                let machine = crate::project();
                let vars = [
                    ("PATH", BARE_PATH),
                    ("RUNNER_TEMP", "."),
                    ("GITHUB_PATH", "path"),
                    ("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR")),
                    ("ARCHIVE", pin("SKILLRUN_SOURCE")),
                    ("SKILLRUN_SOURCE", pin("SKILLRUN_SOURCE")),
                    ("SKILLRUN_CHECKSUM", pin("SKILLRUN_CHECKSUM")),
                ];
                execute(&machine, &format!("{script}\n$(cat path)/skillrun"), &vars)
                    .exits(code)
                    .has(message);
                assert_eq!(machine.exists("skillrun/bin/skillrun"), code == 0);
            }
        }
    };
    install_each(0, "released");
    project.sh(&format!("echo >> ../release/{archive}"));
    install_each(1, "has the checksum");
}

#[test]
fn a_git_source_is_pinned_to_its_commit_and_an_unknown_checksum_is_asked_for() {
    let project = repository();
    let pin = |source: &str| {
        step(
            &generated(&project, &format!("deploy --source {source}"))["jobs"]["run"],
            INSTALL,
        )["env"]["SKILLRUN_CHECKSUM"]
            .clone()
    };
    assert_eq!(
        pin(project.workspace().to_str().unwrap()),
        project.sh("git rev-parse HEAD")
    );
    assert_eq!(
        pin("file:///none/install.sh"),
        "${{ vars.SKILLRUN_CHECKSUM }}"
    );
    project
        .run("ci init deploy --source file:///none/install.sh")
        .passes()
        .stderr_has("No checksum");
}

#[test]
#[ignore = "needs the release's files in DIST, with npm and pip"]
fn each_package_installs_without_rust_and_takes_a_failing_test_to_a_branch() {
    let dist = std::env::var("DIST").unwrap();
    for install in [
        "tar -xzf $DIST/skillrun-$(uname -s)-$(uname -m).tar.gz -C bin skillrun",
        "SKILLRUN_INSTALL_DIR=$PWD/bin SKILLRUN_DOWNLOAD_URL=file://$DIST sh < $DIST/install.sh",
        "npm install --global --offline --ignore-scripts --prefix . $DIST/*.tgz",
        "python3 -m venv . && bin/pip install --no-index --disable-pip-version-check $DIST/*.whl",
    ] {
        let machine = project().var("DIST", &dist);
        machine.sh("mkdir bin ../tools; ln -s $(command -v node npm git) $(python3 -c 'import sys; print(sys.executable)') ../tools");
        let path = format!(
            "{0}/bin:{0}/../tools:{BARE_PATH}",
            machine.workspace().display()
        );
        let machine = machine.var("PATH", &path);
        machine.sh(&format!("if command -v cargo rustc skillrun; then exit 1; fi; (cd $DIST; sha256sum --check SHA256SUMS); {install}"));

        let remote = Remote::of(failing_project());
        let model = repairing_model(1);
        remote
            .checkout()
            .model(&model)
            .var("PATH", &path)
            .sh("skillrun run fix-ci --pr");
        assert_eq!(
            remote.git(&format!("diff --name-only main {}", remote.only_branch())),
            "pages.py"
        );
    }
}
