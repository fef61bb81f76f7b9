//! The scenarios of the shipped skills and the examples.

use super::*;

fn test_folder(folder: &str, flags: &[&str]) -> Value {
    let folder = format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"));
    let toolchain = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"]
        .into_iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    let project = toolchain.fold(project(), |project, (name, value)| project.var(name, value));
    let output = project
        .command(
            [&["test", &folder, "--format", "json"], flags]
                .concat()
                .as_slice(),
        )
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[needs("cargo", "node", "npm", "python3")]
#[test]
fn every_shipped_skill_has_scenarios_that_reach_all_its_steps_and_branches() {
    let result = test_folder("skills", &[]);
    let skills = result["skills"].as_array().unwrap();
    assert_eq!(
        skills.len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/skills"))
            .unwrap()
            .count()
    );
    for skill in skills {
        assert_eq!(skill["not_reached"], json!([]), "{}", skill["skill"]);
    }
}

#[needs("cargo", "node", "npm", "python3")]
#[test]
fn no_step_of_a_shipped_skill_passes_without_the_work() {
    assert!(
        test_folder("skills", &["--lazy"])["passed"]
            .as_u64()
            .unwrap()
            > 0
    );
}

#[test]
fn the_jobs_for_eval_can_be_solved() {
    assert_eq!(test_folder("examples/eval", &[])["failed"], 0);
}

#[test]
fn a_shipped_skill_is_tested_by_name_from_anywhere() {
    project()
        .run("test deploy-staging")
        .passes()
        .stdout_has("✓ unhealthy");
}
