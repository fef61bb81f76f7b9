//! The manual's examples work, and its links lead somewhere. `cli/reference.rs` checks its command lines.

use std::{fs, path::PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use skillrun_testkit::*;

use crate::project;

struct Page {
    path: PathBuf,
    /// Each fence's language and text, in order.
    fences: Vec<(String, String)>,
    links: Vec<String>,
}

fn pages() -> Vec<Page> {
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let mut fences = Vec::new();
        let mut links = Vec::new();
        let mut events = Parser::new(&text).peekable();
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::Link { dest_url, .. }) => links.push(dest_url.into_string()),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    let mut content = String::new();
                    while let Some(Event::Text(text)) =
                        events.next_if(|event| matches!(event, Event::Text(_)))
                    {
                        content += &text;
                    }
                    fences.push((language.into_string(), content));
                }
                _ => {}
            }
        }
        Page {
            path,
            fences,
            links,
        }
    };
    manual_pages().into_iter().map(read).collect()
}

fn examples(language: &str, except: &str) -> Vec<String> {
    let fences = pages()
        .into_iter()
        .filter(|page| !page.path.ends_with(except))
        .flat_map(|page| page.fences);
    let found: Vec<_> = fences
        .filter(|(other, _)| other == language)
        .map(|(_, text)| text)
        .collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn every_whole_skill_is_valid() {
    // The examples of diagnostics are wrong on purpose, and the grammar's tests check that.
    for skill in examples("markdown", "diagnostics.md")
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
        for (index, (_, scenario)) in fences
            .iter()
            .enumerate()
            .filter(|(_, (_, text))| text.starts_with("version: 1"))
        {
            let (_, skill) = fences[..index]
                .iter()
                .rfind(|(language, _)| language == "markdown")
                .unwrap();
            project()
                .skill("example", skill)
                .file(".claude/skills/example/scenarios/a.yaml", scenario)
                .run("test")
                .passes();
            played += 1;
        }
    }
    assert!(played >= 2);
}

#[test]
fn every_configuration_loads() {
    for config in examples("toml", "editors.md") {
        project().user_config(&config).run("list").passes();
    }
    for json in examples("json", "none") {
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
