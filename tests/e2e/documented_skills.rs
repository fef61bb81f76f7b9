//! The skills that the manual shows, and the library that they call, pass the checker.

use std::{fs, path::Path};

use crate::project;

/// A whole skill is shown in a Markdown fence of four backticks, and starts with its frontmatter.
#[test]
fn every_whole_skill_in_the_manual_is_valid() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    // The examples of diagnostics are wrong on purpose.
    let pages = pages.filter(|page| {
        page.extension().is_some_and(|extension| extension == "md") && !page.ends_with("diagnostics.md")
    });
    let (project, mut count) = (project(), 0);
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let fences = text.split("\n````").skip(1).step_by(2).filter_map(|fence| fence.split_once('\n'));
        for (_, skill) in
            fences.filter(|(info, skill)| ["markdown", "md"].contains(info) && skill.starts_with("---\n"))
        {
            count += 1;
            let name = skill.lines().find_map(|line| line.strip_prefix("name: ")).map(str::to_owned);
            let name = name.filter(|name| !project.exists(format!(".claude/skills/{name}")));
            project.write_skill(
                &name.unwrap_or_else(|| format!("{}-{count}", page.file_stem().unwrap().display())),
                skill,
            );
        }
    }
    assert!(count >= 2);
    assert_eq!(project.run("check --format json").passes().json()["skills"], count);
}

#[test]
fn the_shipped_skills_have_no_warnings() {
    project().run(["check", "--strict", concat!(env!("CARGO_MANIFEST_DIR"), "/skills")]).passes();
}
