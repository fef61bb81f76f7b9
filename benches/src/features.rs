//! Evidence, runbooks and recovery, each at a given size.

use skillrun_testkit::*;

use crate::{
    first_run::repository,
    measure::{Sample, repeat, sample},
    project,
    scale::{ROUNDS, steps, time},
};

const SUITE: &str = "python3 -m unittest";

fn suite(project: Project, tests: usize) -> Project {
    let test = |n| format!("    def test_{n}(self):\n        self.assertEqual({n}, {n})\n");
    let class = format!(
        "import unittest\n\nclass Many(unittest.TestCase):\n{}",
        (0..50).map(test).collect::<String>()
    );
    let project = project
        .file("tests/__init__.py", "")
        .file(".gitignore", "__pycache__\n");
    (0..tests / 50).for_each(|n| project.write(format!("tests/test_{n}.py"), &class));
    project
        .file(
            "skillrun.toml",
            &format!("[commands]\ntest = \"{SUITE}\"\n"),
        )
        .git()
}

pub fn suite_alone(tests: usize) -> Sample {
    let project = suite(project(), tests);
    repeat(ROUNDS, || sample(&project, "sh", &["-c", SUITE]))
}

/// The baseline is kept, so the suite runs once.
pub fn tests_pass(tests: usize) -> Sample {
    let project = steps(1, "run `echo x >> notes.txt`\nverify tests.pass()");
    time(&suite(project, tests), "run s")
}

pub fn sql_check(migrations: usize) -> Sample {
    let project = steps(1, "verify sql.check(\"db/*.sql\")")
        .file("skillrun.toml", "[guards.sql]\nmigrations = \"db/*.sql\"\n");
    for n in 0..migrations {
        let sql = format!(
            "create table t{n} (id bigint primary key, owner text not null);\n\
             create policy own on t{n} using (owner = current_user);\n"
        );
        project.write(format!("db/V{n}.sql"), &sql);
    }
    time(&project, "run s")
}

pub fn csv_read(rows: usize) -> Sample {
    let text: String = (0..rows)
        .map(|n| format!("{n},\"Order {n}, late\"\r\n"))
        .collect();
    let check = format!("verify len(csv.read(\"rows.csv\")) == {rows}");
    time(
        &steps(1, &check).file("rows.csv", &format!("id,text\r\n{text}")),
        "run s",
    )
}

pub fn items_without_tools(items: usize) -> Sample {
    let model = ModelServer::always(done_with(json!({"team": "billing"})));
    let skill = format!(
        "Sort it.\n```step\nfor n in `seq {items}`.lines\ntools none\noutput team: string\n```\n```skill\nlimit turns 10000\n```\n"
    );
    time(&project().skill("s", &skill).model(&model), "run s")
}

pub fn branch(files: usize) -> Sample {
    let project = repository(steps(1, "run `echo x >> notes.txt`"), files, 1);
    time(&project, "run s --branch")
}

/// Loose objects and untracked, ignored files are what a backup links or copies one by one.
pub fn backup(files: usize) -> Sample {
    let model = ModelServer::always(done("Done."));
    let skill = "---\nallowed-tools: Edit\n---\nWork.\n```step\nverify true\n```\n";
    let project = project().skill("s", skill).file(".gitignore", "notes\n");
    for n in 0..files / 2 {
        project.write(format!("src/{n}.txt"), &format!("tracked {n}\n"));
        project.write(format!("notes/{n}.txt"), &format!("ignored {n}\n"));
    }
    time(&project.git().model(&model), "run s")
}
