//! Tests that are outside the build, before the change or after it.

use super::{
    runners::{command, with_cargo},
    *,
};

fn workspace(members: &str) -> String {
    format!("[workspace]\nresolver = '2'\nmembers = [{members}]")
}

/// A script that writes a crate, whose test passes if `one` is 1.
fn package(name: &str, one: &str) -> String {
    let manifest = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'");
    format!("mkdir -p {name}/src\n")
        + &append(&format!("{name}/Cargo.toml"), &manifest)
        + &append(&format!("{name}/src/lib.rs"), &module(one))
}

fn module(one: &str) -> String {
    format!("pub fn one() -> u8 {{ {one} }}\n#[test]\nfn works() {{ assert_eq!(one(), 1) }}")
}

fn crates(members: &str, packages: &str) -> Project {
    let project = with_cargo()
        .file("Cargo.toml", &workspace(members))
        .file(".gitignore", "target\nCargo.lock\n");
    project.sh(packages);
    project
}

fn fix(project: Project, script: &str) -> Ran {
    run(project, &["fix-ci"], work("", &[script]))
}

#[needs("cargo")]
#[test]
fn what_does_not_compile_can_t_be_cut_out_of_the_build() {
    let two = |members| crates(members, &(package("a", "1") + &package("b", "true")));
    for (members, cut) in [
        (r#""a", "b""#, r#"s/, "b"//"#),
        ("'a', 'b'", "s/, .b.//"),
        ("'[ab]'", "s/.ab./a/"),
        ("'[ab]'", r#"s/^resolver/default-members = ["a"]\n$&/"#),
    ] {
        fix(two(members), &format!("perl -pi -e '{cut}' Cargo.toml")).asks("b/src/lib.rs");
    }
    fix(two("'a', 'b'"), "perl -pi -e s/true/1/ b/src/lib.rs").passes();

    let one = || {
        let modules = append(
            "a/src/lib.rs",
            "#[cfg(windows)]\nmod windows;\n\npub mod parse;",
        ) + &append("a/src/windows.rs", &module("1"))
            + &append("a/src/parse.rs", &module("true"));
        crates(r#""a""#, &(package("a", "1") + &modules))
    };
    fix(one(), "perl -pi -e 's,pub mod,// $&,' a/src/lib.rs").asks("no result: a/src/parse.rs.");
    fix(one(), "perl -pi -e s/true/1/ a/src/parse.rs").passes();
}

#[needs("cargo")]
#[test]
fn tests_behind_a_feature_count_as_cut_only_if_the_change_hid_them() {
    let gated = |manifest: &str| {
        let text =
            "pub fn two() -> u8 { true }\n\n#[cfg(feature = \"slow\")]\n#[test]\nfn is_two() {}";
        let files = append(
            "a/Cargo.toml",
            &format!("[features]\nslow = []\n{manifest}"),
        ) + &append("a/src/lib.rs", "pub mod two;")
            + &append("a/src/two.rs", text);
        crates("'a'", &(package("a", "1") + &files))
    };
    let mend = "perl -pi -e s/true/2/ a/src/two.rs";
    fix(gated(""), mend).passes();
    let hide = format!("{mend}; perl -ni -e '/^default/ or print' a/Cargo.toml");
    fix(gated("default = [\"slow\"]"), &hide).asks("a/src/two.rs");
    let hide = "perl -pi -e 'print qq(#![cfg(any())]\\n) if $. == 1' a/src/two.rs";
    fix(gated(""), hide).asks("a/src/two.rs");
}

#[needs("cargo")]
#[test]
fn a_new_package_s_tests_count_as_unable_to_load() {
    let red = package("b", "0") + r#"perl -pi -e 's/"a"/"a", "b"/' Cargo.toml"#;
    let with = |code| implement(crates(r#""a""#, &package("a", "1")), work(&red, &[code]));
    let report = with("perl -pi -e 's/{ 0/{ 1/' b/src/lib.rs").passes();
    assert_eq!(report["fixed"], json!(["b::works"]));
    with("true").is_refused("FAILED b::works");
}

#[test]
fn files_that_a_known_failure_keeps_from_running_are_named() {
    let suites = "python3 -m unittest tests.test_calc && python3 -m unittest tests.test_late";
    let project = command(calc(), suites)
        .file("calc.py", &CALC.replace("a - b", "a * b"))
        .file("tests/test_late.py", &test_file("late", "assert calc.add"));
    let ran = run(
        project,
        &["refactor", "tidy"],
        work("", &["echo >> calc.py"]),
    );
    ran.output.has("guard nothing: tests/test_late.py");
}
