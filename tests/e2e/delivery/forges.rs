//! Pull and merge requests, through the real `gh` and `glab`.

use skillrun_testkit::*;

use super::{
    NOTE, Remote,
    forge::{Forge, GITHUB, GITLAB, Proposal},
};

fn opens_one_request_and_then_updates_it(url: &str) {
    let forge = Forge::start();
    let remote = Remote::with(NOTE).at(url);
    remote.git("branch develop main");
    let run = |extra: &str| {
        let clone = forge.sign_in(remote.checkout()).var("EXTRA", extra);
        clone.sh("git checkout -q develop");
        let output = clone
            .run(["run", "s", "--pr", "--format", "json", "--", "--say $(hi)"])
            .passes();
        (
            output.json()["delivery"].clone(),
            clone.run("show --summary").stdout,
        )
    };
    let (first, summary) = run("");
    let proposal = forge.only_proposal();
    assert_eq!(
        [&*proposal.base, &proposal.title],
        ["develop", "--say $(hi)"]
    );
    assert_eq!(
        (proposal.text.trim(), &first["branch"]),
        (summary.trim(), &json!(proposal.head))
    );
    assert!(first["url"].as_str().unwrap().ends_with("/1"), "{first}");

    // A stranger's branch of the same name is not ours to edit.
    let fork = Proposal {
        is_from_fork: true,
        ..proposal
    };
    forge.data().proposals.insert(0, fork.clone());
    let (second, summary) = run("more");
    assert!(second["url"].as_str().unwrap().ends_with("/2"), "{second}");
    let texts: Vec<_> = forge
        .data()
        .proposals
        .iter()
        .map(|one| one.text.trim().to_owned())
        .collect();
    assert_eq!(texts, [fork.text.trim(), summary.trim()]);

    forge.data().proposals[1].closed_at = second["commit"].as_str().map(Into::into);
    run("more");
    assert_eq!(forge.data().proposals.len(), 2);
    run("something new");
    assert_eq!(forge.data().proposals.len(), 3);
}

#[needs("gh")]
#[test]
fn gh_opens_one_request_and_then_updates_it() {
    opens_one_request_and_then_updates_it(GITHUB);
}

#[needs("glab")]
#[test]
fn glab_opens_one_request_and_then_updates_it() {
    opens_one_request_and_then_updates_it(GITLAB);
}

#[needs("gh")]
#[test]
fn a_refusal_leaves_the_branch_pushed_and_a_resume_asks_again() {
    let forge = Forge::start();
    forge.data().refusals = vec![
        "was submitted too quickly",
        "GitHub Actions is not permitted to create or approve pull requests",
    ];
    let remote = Remote::with(NOTE).at(GITHUB);
    let clone = forge.sign_in(remote.checkout());
    let output = clone
        .run("run s --pr --format json")
        .exits(5)
        .stderr_has("not permitted");
    assert_eq!(output.json()["delivery"]["pushed"], true);
    clone.run("resume").passes().stderr_has("/pull/1");
    assert_eq!(forge.only_proposal().head, remote.only_branch());
}
