//! Lists the functions that usual runs execute, the most common first, for `cli/build.rs` to link side by side.

use std::{cmp::Reverse, collections::BTreeMap, fs, io::Write, path::Path};

use skillrun_testkit::*;

use crate::{counts, first_run, project, work};

pub fn run(list: &Path) {
    let tracer = format!(
        "#!/bin/sh\nexec valgrind -q --tool=callgrind --demangle=no --log-file=/dev/null \\\n\
         --callgrind-out-file=\"${{0%/*}}/traces/%p\" '{}' \"$@\"\n",
        crate::skillrun().display()
    );
    let scratch = project().script("skillrun", &tracer);
    fs::create_dir(scratch.path("traces")).unwrap();
    crate::STAND_IN.set(scratch.path("skillrun")).unwrap();
    tour();

    let mut seen_in: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, trace) in fs::read_dir(scratch.path("traces")).unwrap().enumerate() {
        let trace = fs::read_to_string(trace.unwrap().path()).unwrap();
        for name in trace.lines().filter_map(function) {
            let traces = seen_in.entry(name.to_owned()).or_default();
            traces.extend((traces.last() != Some(&index)).then_some(index));
        }
    }
    // Those that run together come together.
    let mut functions = Vec::from_iter(seen_in);
    functions.sort_by_key(|(_, traces)| (Reverse(traces.len()), traces.clone()));
    let mut list = fs::OpenOptions::new().append(true).open(list).unwrap();
    for (name, _) in functions {
        writeln!(list, "{name}").unwrap();
    }
}

/// The Rust function that a line such as `fn=(12) NAME.llvm.34'2` names, without the endings that differ between builds.
fn function(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches('c').strip_prefix("fn=")?;
    let name = rest.split([' ', '\'']).nth(1)?.split(".llvm.").next()?;
    let name = name
        .rsplit_once('.')
        .filter(|(_, end)| end.parse::<u32>().is_ok())
        .map_or(name, |(start, _)| start);
    (name.starts_with("_ZN") || name.starts_with("_R")).then_some(name)
}

fn tour() {
    for work in work::RACED {
        let model = work.model();
        work.project().model(&model).run("run work").passes();
    }
    counts::run(&["implement"]);
    every_tool(Api::Anthropic, "text");
    every_tool(Api::Responses, "stream-json");
    every_tool(Api::Chat, "json");
    a_runbook();
}

fn every_tool(api: Api, format: &str) {
    let model = ModelServer::script([
        text("Looking.").and(read("README.md")),
        call("Glob", json!({"pattern": "src/1/**/*.txt"})),
        call(
            "Grep",
            json!({"pattern": "value_0+7", "output_mode": "content"}),
        ),
        bash("git status --short | head -3"),
        done("Done."),
        write("docs/notes.md", "# Notes\n"),
        edit("README.md", "Hello", "Welcome"),
        done("Done."),
    ]);
    let skill = "---\ndescription: Notes\nallowed-tools: Read, Glob, Grep, Edit, Write, Bash(git *)\n---\n\
                 ## Write\nWrite notes on $ARGUMENTS.\n```step\nprotect \"src/**\"\nverify `test -s docs/notes.md`\n```\n";
    let hook =
        json!([{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "true"}]}]);
    let project = project()
        .skill("notes", skill)
        .settings(
            json!({"permissions": {"deny": ["Read(**/*.key)"]}, "hooks": {"PostToolUse": hook}}),
        )
        .file("README.md", "Hello\n")
        .file("CLAUDE.md", "Be brief.\n")
        .file(".gitignore", "*.log\n/target\n");
    let project = first_run::repository(project, 1000, 50).model_over(&model, api);
    project
        .run(["run", "notes", "this", "--format", format])
        .passes();
}

fn a_runbook() {
    let skill = "```skill\ninput version: string\n```\n\
                 ## Build\n```step\nfor part in `echo a; echo b`.lines\nrun `echo {{part}} {{version}} >> built`\nverify exists(\"built\")\n```\n\
                 ## Ship\n```step\nrequire passed(build)\napprove \"Ship?\"\nrun `cat ../ready`\n```\n";
    let project = project().skill("ship", skill).git();
    project.run("run ship 1.0").exits(3);
    project.run("resume --approve ship").exits(1);
    project.write("../ready", "");
    project.run("resume").passes();
    for command in ["check", "list", "show", "runs"] {
        project.run(command).passes();
    }
}
