//! The scratch project keeps the developer's keys and settings out of every test.

use crate::project;

#[test]
fn only_the_projects_own_variables_are_set() {
    let project = project().file("a.txt", "a").git();
    let names = project.sh("compgen -e | grep -v -x -e PWD -e OLDPWD -e SHLVL -e _ | sort | xargs");
    assert_eq!(
        names,
        "AWS_EC2_METADATA_DISABLED GIT_CONFIG_NOSYSTEM HOME NO_GCE_CHECK PATH SKILLRUN_STATE_DIR TMPDIR TZ"
    );
    assert_eq!(project.sh("echo $HOME"), project.home().to_str().unwrap());
    assert_eq!(project.sh("git status --short --branch"), "## main");
}
