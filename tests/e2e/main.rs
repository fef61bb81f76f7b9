//! Tests through the real binary, one file a feature. `tests/kit` has the scratch project and the scripted model.

mod acp;
mod acp_interop;
mod batch;
mod bundles;
mod caching;
mod cheating;
mod check;
mod ci;
mod compaction;
mod delivery;
mod discovery;
mod doctor;
mod durability;
mod evidence;
mod expressions;
mod false_green;
mod flow;
mod graph;
mod guards;
mod handoff;
mod harden;
mod history;
mod hooks;
mod hosts;
mod instructions;
mod isolation;
mod layers;
mod leaks;
mod ledger;
mod library;
mod log;
mod loss;
mod lsp;
mod manual;
mod marketplaces;
mod mcp_client;
mod mcp_interop;
mod mcp_login;
mod mcp_quirks;
mod mcp_server;
mod memory;
mod model_budgets;
mod overlays;
mod page;
mod people;
mod permission_rules;
mod permissions;
mod placeholders;
mod plain_skills;
mod plugins;
mod processes;
mod protected_tasks;
mod protection;
mod provider_faults;
mod providers;
mod real_files;
mod reports;
mod routing;
mod runbooks;
mod sample;
mod sandbox;
mod scaffolding;
mod scenarios;
mod secrets;
mod skill_choice;
mod skill_fields;
mod starting;
mod stdlib;
mod steering;
mod steps;
mod stored;
mod subagents;
mod terminal;
mod tools;
mod web_fetch;
mod worktrees;

use skillrun_testkit::{PATH_WITHOUT_SHIM, Project};

/// An empty scratch project that runs the binary under test.
fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_skillrun")).var("PATH", &*PATH_WITHOUT_SHIM)
}

#[test]
fn no_test_file_is_forgotten() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e");
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let is_module = path.extension().is_some_and(|extension| extension == "rs")
            || path.join("mod.rs").exists();
        let Some(name) = path
            .file_stem()
            .unwrap()
            .to_str()
            .filter(|name| is_module && *name != "main")
        else {
            continue;
        };
        let line = format!("mod {name};");
        assert!(
            include_str!("main.rs").lines().any(|found| found == line),
            "add `{line}` to tests/e2e/main.rs"
        );
    }
}
