use std::time::Duration;

use skillrun_grammar::{Code, ExprKind, OnFail, StepKind};

use crate::{compiled, errors, graph, skill};

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let found = cases
        .iter()
        .map(|(blocks, expected)| (blocks, errors(&skill(blocks)).join("; "), expected));
    let wrong: Vec<_> = found
        .filter(|(_, found, expected)| found != *expected)
        .collect();
    assert!(wrong.is_empty(), "(skill, found, expected): {wrong:#?}");
}

#[test]
fn every_code_has_an_example_that_earns_it() {
    for &code in Code::ALL {
        let found: Vec<_> = compiled(code.example())
            .diagnostics
            .iter()
            .map(|found| found.code)
            .collect();
        assert!(found.contains(&code), "{code}: {found:?}");
        assert_eq!(Code::named(code.as_str()), Some(code));
    }
}

#[test]
fn every_statement_reaches_the_graph() {
    let graph = graph(&skill(
        r#"skill: input env: "staging" | "prod" = "staging" # where to
           input files: [path] = []
           def healthy(url: string, seconds: int = 5) = `curl -fm {{seconds}} {{url}}`
           secret TOKEN, OTHER?
           limit cost 2.5
           limit tokens 2_000_000
           limit time 1h30m
           protect "test/**", project.paths("tests")
           hook PreToolUse "Edit|Write" (event.tool_input.file_path ?? "") != "x" else "Not x"
           ---
           > Do it.
           id work
           for file in files parallel 4
           ask note: string? "About {{file}}?"
           model openai/gpt-4.1
           agent reviewer
           context fresh
           tools Read, Bash(git log --grep '#1' *)
           writes file
           output found: [{line: int, text: string?}] # what it saw
           verify len(found) > 0
           retry 3 every 500ms
           escalate opus
           ---
           after start
           when env == "prod"
           require git.on("main") else "Wrong branch"
           approve "Go?" when not git.log(count: 2)
           run before = `date`
           run project.command("deploy")
           undo `restore {{before.stdout}}`
           idempotent
           end when not changed() as "no-changes"
           on fail fix max 2
           ---
           use deploy(env: env)
           verify healthy(url)
           on fail continue
           ---
           exit: output url: string = c.url ?? "none"
           verify ended != null or passed(work)
           on fail undo"#,
    ));
    let [work, second, third] = graph.steps.as_slice() else {
        panic!("three steps")
    };
    assert_eq!(graph.inputs[0].doc.as_deref(), Some("where to"));
    assert_eq!(graph.scope.limits.time, Some(Duration::from_secs(5400)));
    assert_eq!(
        (graph.scope.limits.cost, graph.scope.limits.tokens),
        (Some(2.5), Some(2_000_000))
    );
    assert!(graph.scope.secrets[1].optional);
    assert_eq!(graph.scope.hooks[0].matcher.as_deref(), Some("Edit|Write"));
    assert_eq!(
        [work.kind(), second.kind(), third.kind()],
        [StepKind::Model, StepKind::Run, StepKind::Use]
    );
    assert_eq!(work.each.as_ref().unwrap().parallel, 4);
    assert_eq!(work.worker.model.as_deref(), Some("openai/gpt-4.1"));
    assert_eq!(
        work.worker.tools.as_deref().unwrap(),
        ["Read", "Bash(git log --grep '#1' *)"]
    );
    assert_eq!(
        work.outputs[0].ty.to_string(),
        "[{line: int, text: string?}]"
    );
    let every = work.retry.as_ref().and_then(|retry| retry.every.as_ref());
    assert_eq!(graph.source.slice(every.unwrap().span), "500ms");
    assert!(work.worker.fresh_context && second.idempotent);
    assert_eq!(
        (second.on_fail, graph.exit.on_fail),
        (OnFail::Fix { max: 2 }, OnFail::Undo)
    );
    assert_eq!(
        (&second.after, &third.after, &graph.exit.after),
        (&vec![], &vec![0, 1], &vec![2])
    );
    assert_eq!(second.requires[0].text, r#"git.on("main")"#);
    assert_eq!(second.endings[0].label, "no-changes");
}

#[test]
fn operators_bind_as_documented() {
    fn shape(kind: &ExprKind) -> String {
        match kind {
            ExprKind::Not(inner) => format!("(not {})", shape(&inner.kind)),
            ExprKind::And(a, b) => format!("({} and {})", shape(&a.kind), shape(&b.kind)),
            ExprKind::Or(a, b) => format!("({} or {})", shape(&a.kind), shape(&b.kind)),
            ExprKind::Coalesce(a, b) => format!("({} ?? {})", shape(&a.kind), shape(&b.kind)),
            ExprKind::Compare(_, a, b) => format!("({} == {})", shape(&a.kind), shape(&b.kind)),
            _ => "x".into(),
        }
    }
    let graph = graph(&skill(
        "skill: input n: int? --- verify true or not n ?? 1 == 2 and (false or true)",
    ));
    assert_eq!(
        shape(&graph.steps[0].verifies[0].expr.kind),
        "(x or ((not ((x ?? x) == x)) and (x or x)))"
    );
}

#[test]
fn literals_may_hold_what_looks_like_syntax() {
    check(&[
        (
            r##"verify `echo '#' ")"`.stdout matches /#[)\/"]/i else "a # \"b\"" # comment"##,
            "",
        ),
        ("verify \"a\" in [\n\"a\", # first\n\"b\",\n]", ""),
        ("run ``echo `date`\necho two``", ""),
        (
            "run `docker ps --format '{{.ID}} ${{ x }} \\{{json .}}'`",
            "",
        ),
        (
            "output a: {n: int} = {n: 1}\nverify a.n == 1 and -1.5 < 2",
            "",
        ),
        (
            "id 部署\noutput 版本: string = \"1\" --- verify 部署.版本 == \"1\"",
            "",
        ),
        ("verify true\u{3000}and\u{a0}true", ""),
    ]);
}

#[test]
fn one_mistake_hides_no_other_and_causes_none() {
    check(&[
        (
            "aprove \"x\"\nverify (true\nverify nope\nretry many",
            "unknown-statement at «aprove»; syntax at «(»; unknown-name at «nope»; syntax at «many»",
        ),
        (
            "output tag: strng\nverify tag == \"x\" --- verify a.tag == \"x\"",
            "unknown-name at «strng»",
        ),
        (
            "use missing\nverify anything --- verify a.whatever",
            "unknown-name at «missing»",
        ),
        ("run `echo\nverify \"open", "syntax at «`»; syntax at «\"»"),
    ]);
}

#[test]
fn misplaced_and_repeated_statements_are_errors() {
    check(&[
        (
            "skill: verify true --- input a: int",
            "misplaced at «verify»; misplaced at «input»",
        ),
        ("run `a`\nuse deploy(\"prod\")", "misplaced at «use»"),
        ("run `a`\noutput x: int", "misplaced at «x»"),
        ("> Work.\non fail fix max 1", "misplaced at «on»"),
        (
            "verify true --- exit: on fail continue",
            "misplaced at «on»",
        ),
        (
            "verify event.x --- verify ended == null",
            "misplaced at «event»; misplaced at «ended»",
        ),
        ("when true\nwhen true", "duplicate at «when»"),
        (
            "id x --- id x --- id exit",
            "duplicate at «x»; duplicate at «exit»",
        ),
        ("run x = `a`\noutput x: int = 1", "duplicate at «x»"),
        (
            "limit turns 0\nlimit time 5\nlimit size 1",
            "invalid-value at «0»; invalid-value at «5»; unknown-name at «size»",
        ),
    ]);
}

#[test]
fn types_are_checked() {
    check(&[
        ("verify \"yes\"", "wrong-type at «\"yes\"»"),
        ("run \"make\"", "wrong-type at «\"make\"»"),
        ("verify `a`.stdout > 1", "wrong-type at «`a`.stdout > 1»"),
        ("output n: int = `a`.stdout", "wrong-type at «`a`.stdout»"),
        ("output n: int = `a`.json\noutput ok: bool = `b`", ""),
        ("output p: path = \"../x\"", "wrong-type at «\"../x\"»"),
        ("run a = `a`\nverify `echo {{a}}`", "wrong-type at «a»"),
        ("for x in 3\nverify true", "wrong-type at «3»"),
        (
            "skill: input e: \"a\" | \"b\" --- when e == \"c\" or e in [\"a\", \"d\"]",
            "wrong-type at «\"c\"»; wrong-type at «\"d\"»",
        ),
        ("use deploy(env: \"dev\")", "wrong-type at «\"dev\"»"),
        ("use deploy", "wrong-arguments at «deploy»"),
        ("verify git.log(cuont: 1)", "wrong-arguments at «cuont»"),
        ("protect \"a[\"", "invalid-value at «\"a[\"»"),
        (
            "for x in [1]\noutput n: int = x --- output n: int = a.n",
            "wrong-type at «a.n»",
        ),
    ]);
}

#[test]
fn a_value_is_read_only_where_every_path_has_made_it() {
    let maybe = "when `x`\noutput v: int = 1\nverify true ---";
    let ends = "end when `x` as \"early\" --- output v: int = 1\nverify true --- exit:";
    check(&[
        (
            "verify b.v > 0 --- output v: int = 1",
            "not-made-yet at «b»",
        ),
        (
            "output v: int = 1 --- after start\nverify a.v > 0",
            "not-made-yet at «a»",
        ),
        ("for x in [1]\nwhen x > 0", "not-made-yet at «x»"),
        ("> Use {{v}}.\noutput v: int", "not-made-yet at «v»"),
        (
            "skill: protect a.v --- output v: string = \"x\"",
            "not-made-yet at «a»",
        ),
        (
            &format!("{maybe} run `echo {{{{a.v}}}}`"),
            "maybe-missing at «a.v»",
        ),
        (
            &format!("{maybe} > Use {{{{a.v}}}}."),
            "maybe-missing at «a.v»",
        ),
        (
            &format!("{maybe} > {{{{#if a.v}}}}{{{{a.v}}}}{{{{/if}}}}"),
            "",
        ),
        (
            &format!("{maybe} require passed(a)"),
            "maybe-missing at «a»",
        ),
        (
            &format!("{maybe} when a.v != null\nrequire passed(a)\nrun `echo {{{{a.v}}}}`"),
            "",
        ),
        (
            &format!("{maybe} verify a.v ?? 0 > 0 and (a.v == null or a.v > 0)"),
            "",
        ),
        (
            &format!("{maybe} when `x`\nverify a.v > 0"),
            "maybe-missing at «a.v»",
        ),
        (
            "skill: input db: bool --- when db\noutput v: int = 1 --- when db\nverify a.v > 0",
            "",
        ),
        (
            "output v: int = 1\non fail continue --- verify a.v > 0",
            "maybe-missing at «a.v»",
        ),
        (
            &format!("{ends} output v: int = b.v"),
            "maybe-missing at «b.v»",
        ),
        (&format!("{ends} verify passed(b)"), "maybe-missing at «b»"),
        (
            &format!("{ends} verify ended == \"early\" or passed(b) and b.v > 0"),
            "",
        ),
    ]);
}

#[test]
fn flow_is_checked() {
    check(&[
        (
            "after c --- verify true --- verify true",
            "cycle at «after»",
        ),
        ("after a", "cycle at «after»"),
        ("after b --- after start", ""),
        (
            "end when true as \"x\" --- verify true",
            "unreachable at «## B»",
        ),
        (
            "on fail goto b max 1 --- verify true",
            "unsafe-goto at «on»",
        ),
        (
            "> Fix. --- run `send` --- verify `x`\non fail goto a max 1",
            "unsafe-goto at «on»",
        ),
        (
            "> Fix. --- use deploy(\"prod\") --- verify `x`\non fail goto a max 1",
            "unsafe-goto at «on»",
        ),
        (
            "> Fix. --- run `make`\nidempotent --- run `test`\non fail goto a max 1 --- run `send`",
            "",
        ),
        ("use loop", "recursion at «loop»"),
        (
            "skill: def f() = g()\ndef g() = f() --- verify f()",
            "recursion at «f»",
        ),
    ]);
}

#[test]
fn a_step_narrows_the_tools_and_never_widens_them() {
    let with = |tools: &str| {
        let header =
            "---\nallowed-tools: Bash(git:*), Edit(src/**), mcp__db\ndisallowed-tools: Grep\n---\n";
        errors(&format!(
            "{header}{}",
            skill(&format!("> Work.\ntools {tools}"))
        ))
        .len()
    };
    for narrower in [
        "Bash(git diff *)",
        "Bash(git)",
        "Read",
        "Edit(src/a/*.rs)",
        "mcp__db__query",
    ] {
        assert_eq!(with(narrower), 0, "{narrower}");
    }
    for wider in [
        "Bash",
        "Bash(git*)",
        "Bash(gitk *)",
        "Edit",
        "Write",
        "mcp__db2__query",
        "Grep",
    ] {
        assert_eq!(with(wider), 1, "{wider}");
    }
}

#[test]
fn hints_name_what_was_meant() {
    for (blocks, hint) in [
        ("aprove \"x\"", "did you mean `approve`?"),
        ("assert true", "did you mean `verify`?"),
        ("verify git.brnach() == \"\"", "did you mean `branch`?"),
        ("verify gti.branch() == \"\"", "did you mean `git`?"),
        ("verify git.branch == \"\"", "call it: `git.branch()`"),
        ("use deplyo", "did you mean `deploy`?"),
        ("> Go.\nagent reveiwer", "did you mean `reviewer`?"),
        ("hook PreToolUs true", "did you mean `PreToolUse`?"),
        ("output tag: int = 1 --- verify tag > 0", "write `a.tag`"),
        ("verify `a` && `b`", "write `and`"),
        ("verify 1 = 1", "write `==` to compare"),
        (
            "output a：int",
            "`：` is a full-width character; write the ASCII one",
        ),
    ] {
        let error = compiled(&skill(blocks))
            .diagnostics
            .into_iter()
            .find(|found| found.is_error());
        assert_eq!(
            error.and_then(|error| error.hint).as_deref(),
            Some(hint),
            "{blocks}"
        );
    }
}

#[test]
fn a_step_that_would_do_nothing_is_warned_of() {
    let codes = |blocks| {
        compiled(&skill(blocks))
            .diagnostics
            .iter()
            .map(|found| found.code)
            .collect::<Vec<_>>()
    };
    assert_eq!(codes("retry 2"), [Code::NoEffect]);
    assert_eq!(codes("approve \"Go?\""), []);
}

#[test]
fn only_work_that_nothing_verifies_is_warned_of() {
    let warned = |blocks| {
        compiled(&skill(blocks))
            .diagnostics
            .iter()
            .filter(|found| found.code == Code::Unverified)
            .count()
    };
    assert_eq!(warned("> Work. --- > More."), 2);
    assert_eq!(warned("> Work. --- verify `test`"), 0);
    assert_eq!(warned("> Work. --- > More. --- exit: verify `test`"), 1);
}

#[test]
fn a_quote_that_is_never_closed_is_found_before_the_run() {
    check(&[
        ("run `echo \"a`", "syntax at «`echo \"a`»"),
        ("run `echo \"it's\" \\' # don't`", ""),
    ]);
}

#[test]
fn checks_that_would_count_as_text_are_errors() {
    let pasted = format!("````markdown\n{}````\n", skill("verify `false`"));
    let unmarked = format!("{}## B\n```\nverify `false`\n```\n", skill("run `true`"));
    assert_eq!(errors(&pasted), ["lost-block at «````markdown»"]);
    assert_eq!(errors(&unmarked), ["lost-block at «```»"]);
}
