//! The manual's examples work, and its links lead somewhere. `cli/reference.rs` checks its command lines.

pub(crate) mod guides;
mod page;
mod walkthrough;

use std::fs;

use skillrun_testkit::*;

pub(crate) use self::{page::Page, walkthrough::follow};
use crate::project;

fn pages() -> Vec<Page> {
    manual_pages().into_iter().map(Page::read).collect()
}

/// Those that name their file are left to the tests that follow their page.
fn examples(language: &str) -> Vec<String> {
    let fences = pages().into_iter().flat_map(|page| page.fences);
    let found: Vec<_> = fences
        .filter(|fence| fence.language == language && fence.file.is_none())
        .map(|fence| fence.text)
        .collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn every_whole_skill_is_valid() {
    for skill in examples("markdown")
        .iter()
        .filter(|text| text.starts_with("---\n"))
    {
        project().skill("example", skill).run("check").passes();
    }
}

#[test]
fn every_scenario_passes_with_the_skill_above_it() {
    let mut played = 0;
    for Page { fences, .. } in pages() {
        let scenarios = fences
            .iter()
            .enumerate()
            .filter(|(_, fence)| fence.text.starts_with("version: 1") && fence.file.is_none());
        for (index, scenario) in scenarios {
            let skill = fences[..index]
                .iter()
                .rfind(|fence| fence.language == "markdown")
                .unwrap();
            project()
                .skill("example", &skill.text)
                .file(".claude/skills/example/scenarios/a.yaml", &scenario.text)
                .run("test")
                .passes();
            played += 1;
        }
    }
    assert!(played > 0);
}

#[test]
fn every_configuration_loads() {
    for config in examples("toml") {
        project().user_config(&config).run("list").passes();
    }
    for json in examples("json") {
        let project = project().file(
            "plugin/.claude-plugin/plugin.json",
            r#"{"name": "example"}"#,
        );
        let values: Vec<Value> = serde_json::Deserializer::from_str(&json)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        if values[0].get("dir").is_some() {
            // Its folders don't exist, which is a failure of each item and not of the list.
            project
                .file("list.jsonl", &json)
                .run("batch deploy-staging list.jsonl")
                .exits(1);
        } else {
            let file = if values[0].get("hooks").is_some() {
                "hooks/hooks.json"
            } else {
                ".mcp.json"
            };
            project
                .file(format!("plugin/{file}"), &json)
                .run("check plugin")
                .passes();
        }
    }
}

#[test]
fn every_link_within_the_manual_leads_somewhere() {
    let slug = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.path.clone()
            } else {
                page.path.with_file_name("").join(file)
            };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.path.display()
            );
        }
    }
}

#[test]
fn the_shipped_skills_have_no_warnings() {
    project()
        .run([
            "check",
            "--strict",
            concat!(env!("CARGO_MANIFEST_DIR"), "/skills"),
        ])
        .passes();
}
