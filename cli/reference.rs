//! Generates `docs/schemas/` and three pages of `docs/reference/`, and fails when the files have drifted from the code.
//!
//! `UPDATE=1 cargo test --bin skillrun reference` rewrites them.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use indexmap::IndexSet;
use miette::Severity;
use schemars::{Schema, generate::SchemaSettings};
use serde_json::Value;
use skillrun_grammar::{Code, Source, complete};
use skillrun_runtime::{
    config::{Config, Host},
    project::Project,
    record::views::RunResult,
};

use crate::Cli;

const REGENERATE: &str = "UPDATE=1 cargo test --bin skillrun reference";

const EXIT_CODES: &str = "\
## Exit codes

| Exit | `status` | Meaning |
|---|---|---|
| 0 | `passed` | No step failed, except under `on fail continue`, and the exit checks passed |
| 1 | `failed` | A step or a check failed, or the model gave up. From `check` and `test`: they found errors |
| 2 | | Wrong usage, an unknown or invalid skill, or no model configured. Nothing ran |
| 3 | `paused` | The run waits for an approval, an answer, or a decision about a command that was cut off |
| 4 | `failed` | A budget ran out |
| 5 | `failed` | The model service or an MCP server failed |
| 6 | `failed` | [An undo](runbooks.md#undo) failed. This outranks 1, 4 and 5 |
| 130, 143 | `interrupted` | SIGINT or SIGTERM |
| 1, 5 | `passed` | [The delivery](delivery.md#when-a-delivery-fails) was refused, or its remote failed |
";

#[test]
fn the_result_schema_is_current() {
    keep_current(
        "docs/schemas/result.schema.json",
        &format!("{:#}\n", result_schema().as_value()),
    );
}

#[test]
fn the_config_schema_is_current() {
    let schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Config>();
    keep_current(
        "docs/schemas/skillrun.schema.json",
        &format!("{:#}\n", schema.as_value()),
    );
}

#[test]
fn the_command_reference_is_current() {
    keep_current("docs/reference/cli.md", &manual());
}

#[test]
fn the_library_reference_is_current() {
    keep_current("docs/reference/stdlib.md", &library());
}

#[test]
fn the_list_of_diagnostics_is_current() {
    keep_current("docs/reference/diagnostics.md", &diagnostics());
}

#[test]
fn every_command_has_a_description_and_examples() {
    for (name, command) in commands("skillrun", &built()) {
        assert!(command.get_about().is_some(), "`{name}` has no description");
        let shows_itself = examples(command).is_some_and(|examples| examples.contains(&name));
        assert!(
            shows_itself,
            "`{name} --help` has no examples: give it an `after_help` that starts with `Examples:`"
        );
    }
}

#[test]
fn every_command_line_in_the_manual_parses() {
    let mut parsed = 0;
    for page in skillrun_testkit::manual_pages() {
        for line in fs_err::read_to_string(&page)
            .unwrap()
            .split("```")
            .skip(1)
            .step_by(2)
            .flat_map(str::lines)
        {
            // A comment follows two spaces.
            let command = line
                .trim_start_matches("$ ")
                .split("  ")
                .next()
                .unwrap_or_default();
            let Some(words) = shlex::split(command).filter(|_| command.starts_with("skillrun "))
            else {
                continue;
            };
            let words = words
                .into_iter()
                .take_while(|word| !["<", ">", "2>", "|", "&&"].contains(&word.as_str()));
            if let Err(error) = Cli::command().try_get_matches_from(words) {
                panic!("{}: {line}\n{error}", page.display());
            }
            parsed += 1;
        }
    }
    assert!(parsed > 50);
}

fn keep_current(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        fs_err::write(&file, text).unwrap();
    }
    assert!(
        fs_err::read_to_string(file).unwrap() == text,
        "{path} is out of date; run `{REGENERATE}`"
    );
}

fn result_schema() -> Schema {
    SchemaSettings::draft07()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<RunResult>()
}

/// Every visible command under `parent`, with its full name.
fn commands<'a>(name: &str, parent: &'a Command) -> Vec<(String, &'a Command)> {
    let with_children = |command: &'a Command| {
        let name = format!("{name} {}", command.get_name());
        let children = commands(&name, command);
        std::iter::once((name, command)).chain(children)
    };
    parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .flat_map(with_children)
        .collect()
}

fn examples(command: &Command) -> Option<String> {
    let help = command.get_after_help()?.to_string();
    let (_, examples) = help.split_once("Examples:\n")?;
    Some(
        examples
            .lines()
            .map(|line| line.strip_prefix("  ").unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn opening(title: &str) -> String {
    format!("# {title}\n\n<!-- Generated. To rewrite it: {REGENERATE} -->\n\n")
}

fn diagnostics() -> String {
    let mut page = opening("Diagnostics");
    page += "What `skillrun check` reports. An error stops the skill from running, and a warning fails only \
        `check --strict`. `skillrun check --explain CODE` adds an example and how to fix it.\n";
    for (severity, heading) in [
        (Severity::Error, "Errors"),
        (Severity::Warning, "Warnings"),
        (Severity::Advice, "Notes"),
    ] {
        page += &format!("\n## {heading}\n\n");
        for code in Code::ALL.iter().filter(|code| code.severity() == severity) {
            page += &format!("- `{code}`: {}. {}\n", code.title(), code.explanation());
        }
    }
    page
}

/// What an editor offers after each namespace, which is every function with its signature and its comment.
fn library() -> String {
    let empty = tempfile::tempdir().unwrap();
    let host = Host::new(empty.path(), [("HOME".into(), empty.path().into())]).unwrap();
    let catalog = Project::load(host, Default::default()).unwrap().catalog;
    let mut page = opening("Standard library");
    page += "Every skill can call these. Most are `def` lines in [`stdlib/lib`](../../stdlib/lib). Where `project` finds its \
        commands is under [shipped skills](shipped-skills.md#a-projects-commands).\n";
    for (namespace, _) in skillrun_stdlib::libraries::ALL {
        page += &format!("\n## {namespace}\n\n");
        let typed = format!("## Step\n```step\nverify {namespace}.");
        for function in complete(
            "reference",
            &Source::new("", &format!("{typed}\n```\n")),
            &catalog,
            typed.len(),
        ) {
            let doc = function
                .doc
                .unwrap_or_else(|| panic!("{} has no comment", function.detail));
            page += &format!("- `{}`: {}\n", function.detail, unwrapped(&doc));
        }
    }
    page
}

/// With the flags of every command, which clap otherwise adds only to the one that is chosen.
fn built() -> Command {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    hide_inherited(cli)
}

fn hide_inherited(parent: Command) -> Command {
    let globals = parent.get_arguments().filter(|flag| flag.is_global_set());
    let globals: Vec<_> = globals.map(|flag| flag.get_id().clone()).collect();
    let hide = |flag: Arg| match globals.contains(flag.get_id()) {
        true => flag.hide(true),
        false => flag,
    };
    parent.mut_subcommands(|command| hide_inherited(command).mut_args(hide))
}

/// A flag that this many commands share is described once.
const SHARED_BY: usize = 3;

fn manual() -> String {
    let cli = built();
    let commands = commands("skillrun", &cli);
    let entries: Vec<_> = commands
        .iter()
        .flat_map(|(_, command)| arguments(command))
        .map(entry)
        .collect();
    let is_shared = |argument: &&Arg| {
        let own = entry(argument);
        !argument.is_positional() && entries.iter().filter(|other| **other == own).count() >= SHARED_BY
            // The choices of `--format` differ from one command to another.
            && choices(argument).is_empty()
    };
    let shared: IndexSet<_> = commands
        .iter()
        .flat_map(|(_, command)| arguments(command))
        .filter(is_shared)
        .map(entry)
        .collect();
    let links: Vec<_> = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .map(|command| format!("[`{0}`](#skillrun-{0})", command.get_name()))
        .collect();

    let mut page = opening("Command line");
    page += &format!(
        "{}\n\nData goes to stdout and progress to stderr. `NO_COLOR` turns colours off.\n\n{EXIT_CODES}\n{}\n\
        ## Shared flags\n\nEvery command takes these:\n\n{}\nSeveral take these:\n\n{}",
        links.join(", "),
        result_fields(),
        String::from_iter(Cli::command().get_arguments().map(entry)),
        String::from_iter(shared),
    );
    for (name, command) in &commands {
        let about = unwrapped(&command.get_about().unwrap().to_string());
        let is_nested = name.split(' ').count() > 2;
        let level = if is_nested { "###" } else { "##" };
        page += &format!("\n{level} {name}\n\n{}.\n", about.trim_end_matches('.'));
        let (shared, own): (Vec<_>, Vec<_>) = arguments(command).partition(is_shared);
        if !own.is_empty() {
            page += &format!("\n{}", String::from_iter(own.into_iter().map(entry)));
        }
        if !shared.is_empty() {
            let flags: Vec<_> = shared
                .iter()
                .map(|flag| format!("`--{}`", flag.get_long().unwrap()))
                .collect();
            page += &format!("\n[Shared](#shared-flags): {}\n", flags.join(", "));
        }
        // A command's examples cover those under it.
        if !is_nested {
            page += &format!(
                "\n```text\n{}\n```\n",
                examples(command).unwrap_or_default()
            );
        }
    }
    page
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
}

/// An argument as an item of a list.
fn entry(argument: &Arg) -> String {
    let mut item = format!("- `{}`", synopsis(argument));
    if let Some(help) = argument.get_help() {
        item += &format!(": {}", unwrapped(&help.to_string()));
    }
    let choices = choices(argument);
    if !choices.is_empty() {
        item += &format!(": {}", choices.join(", "));
    }
    if let Some(default) = argument
        .get_default_values()
        .first()
        .filter(|_| argument.get_action().takes_values() && !argument.is_hide_default_value_set())
    {
        item += &format!(" [default: {}]", default.to_string_lossy());
    }
    item + "\n"
}

fn choices(argument: &Arg) -> Vec<String> {
    if !argument.get_action().takes_values() {
        return Vec::new();
    }
    let values = argument.get_possible_values();
    values
        .iter()
        .map(|value| format!("`{}`", value.get_name()))
        .collect()
}

fn synopsis(argument: &Arg) -> String {
    let value = argument
        .get_value_names()
        .and_then(<[_]>::first)
        .map(ToString::to_string)
        .unwrap_or_default();
    if argument.is_positional() {
        return if argument.is_required_set() {
            value
        } else {
            format!("[{value}]")
        };
    }
    let short = argument.get_short().map(|short| format!("-{short}"));
    let long = argument
        .get_long_and_visible_aliases()
        .into_iter()
        .flatten()
        .map(|long| format!("--{long}"));
    let names = short.into_iter().chain(long).collect::<Vec<_>>().join(", ");
    if argument.is_require_equals_set() {
        format!("{names}[={value}]")
    } else if argument.get_action().takes_values() {
        format!("{names} {value}")
    } else {
        names
    }
}

fn result_fields() -> String {
    let schema = result_schema().to_value();
    let mut section = "## The result\n\n\
        With `--format json`, `run`, `resume` and `show` print this object on one line \
        ([JSON Schema](../schemas/result.schema.json)). `--format stream-json` first prints each \
        [event of the journal](runs.md#the-record) on a line of its own.\n\n"
        .to_owned();
    let mut list = |prefix: &str, object: &Value| {
        for (name, field) in object["properties"].as_object().unwrap() {
            section += &format!(
                "- `{prefix}{name}`: {}\n",
                unwrapped(field["description"].as_str().unwrap())
            );
        }
    };
    list("", &schema);
    list("steps[].", &schema["definitions"]["StepResult"]);
    list("pending[].", &schema["definitions"]["PendingResult"]);
    section
}

fn unwrapped(text: &str) -> String {
    text.replace('\n', " ")
}
