use skillrun_grammar::{analyze, complete};

use crate::{Fixtures, skill, source};

const EARLIER: &str =
    "skill: input env: string # where to --- output found: {file: path}\nverify true ---";

/// The text without its `‸`, and where that was.
fn cursor(block: &str) -> (String, usize) {
    let text = skill(&format!("{EARLIER} {block} --- output later: int = 1"));
    (text.replace('‸', ""), text.find('‸').unwrap())
}

#[test]
fn completion_fits_the_place() {
    for (block, wanted, unwanted) in [
        ("ver‸", "verify", "input"),
        ("verify a.‸", "found", "env"),
        ("verify a.found.‸", "file", "found"),
        ("verify git.br‸", "branch", "len"),
        ("verify `ls`.‸", "stdout", "env"),
        ("verify ‸", "a", "c"),
        ("verify passed(‸", "a", "env"),
        ("for item in [1]\nrun `echo {{‸`", "item", "verify"),
        ("> Use {{‸", "env", "len"),
        ("output x: ‸", "string", "env"),
        ("use ‸", "deploy", "env"),
        ("wait ‸", "until", "always"),
        ("undo ‸", "always", "until"),
        ("verify true ‸", "throughout", "within"),
        ("verify so‸", "sorted", "input"),
        ("verify csv.‸", "read", "env"),
        ("verify run.‸", "id", "env"),
        ("output x: ‸", "duration", "env"),
    ] {
        let (text, offset) = cursor(block);
        let labels: Vec<_> = complete("example", &source(&text), &Fixtures, offset)
            .into_iter()
            .map(|found| found.label)
            .collect();
        assert!(
            labels.contains(&wanted.into()) && !labels.contains(&unwanted.into()),
            "{block}: {labels:?}"
        );
    }
    for block in ["> Plain wo‸rds.", "run `ma‸ke`"] {
        let (text, offset) = cursor(block);
        assert_eq!(complete("example", &source(&text), &Fixtures, offset), []);
    }
}

#[test]
fn a_sound_library_has_no_diagnostics() {
    assert!(skillrun_grammar::check_library("git", &Fixtures).is_empty());
}

#[test]
fn a_name_leads_to_its_type_and_its_definition() {
    for (block, signature, defined_in) in [
        ("verify e‸nv == nonsense", "env: string", Some("example.md")),
        (
            "> See {{a.fo‸und.file}}.",
            "found: {file: path}",
            Some("example.md"),
        ),
        ("after ‸a", "id a", Some("example.md")),
        (
            "verify git.l‸og()",
            "git.log(count: int = 1): command",
            Some("git.skill"),
        ),
        (
            "use dep‸loy(\"prod\")",
            r#"deploy(env: "staging" | "prod", force: bool)"#,
            Some("deploy.md"),
        ),
        ("ret‸ry 1", "retry N [every 10s]", None),
    ] {
        let (text, offset) = cursor(block);
        let analysis = analyze("example", &source(&text), &Fixtures);
        let mention = analysis.mention_at(offset).expect(block);
        assert_eq!(mention.signature, signature);
        assert_eq!(
            mention.definition.as_ref().map(|(source, _)| source.name()),
            defined_in
        );
    }
}
