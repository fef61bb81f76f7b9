use super::*;

fn evaluate(declarations: &str, expression: &str) -> Output {
    let exit = format!("output it: json = {expression}");
    runbook(declarations, &[("exit", &exit)]).run("run s --format json")
}

#[test]
fn expressions_have_these_values() {
    let cases = [
        ("1 + 2 * 3 - -4 % 3", json!(8)),
        (
            "[7 / 2, 6 / 2, -(1 + 1), 2 - 1 - 1]",
            json!([3.5, 3, -2, 0]),
        ),
        ("xs[9] ?? 5 + 1", json!(6)),
        ("[xs[0], xs[-1], {\"a b\": 4}[\"a b\"]]", json!([3, 2, 4])),
        ("xs + [9]", json!([3, 1, 2, 9])),
        ("\"a\" + \"{{len(xs) / 2}}\"", json!("a1.5")),
        ("[x * y for x in xs if x > 1]", json!([30, 20])),
        ("[[x + y for y in [1]] for x in [y]]", json!([[11]])),
        (
            "if y < 5 then \"low\" else if y < 50 then \"mid\" else \"high\"",
            json!("mid"),
        ),
        ("[sum(xs), min(xs), max(xs), sum([])]", json!([6, 1, 3, 0])),
        (
            "[any([]), all([]), all([`test {{x}} -gt 1` for x in xs])]",
            json!([false, true, false]),
        ),
        ("sorted(unique(xs + xs))", json!([1, 2, 3])),
        ("join(split(\"a,b\", \",\"), \"-\")", json!("a-b")),
        (
            "[int(\" 42\\n\"), number(\"1e-2\"), int(4 / 2)]",
            json!([42, 0.01, 2]),
        ),
        (
            "[1m + 30s, 1h / 4, 2 * 45m, -1s, max([2m, 90s]), sum([1s, 500ms])]",
            json!(["90s", "15m", "90m", "-1s", "2m", "1500ms"]),
        ),
        (
            "[60s == 1m, 9s < 10s, 1m in [60s], 1h / 30m == 2]",
            json!([true, true, true, true]),
        ),
        (
            "[{a: 60s} == {a: 1m}, {a: [{b: 1h}]} in [{a: [{b: 60m}]}], {a: 1s} == {a: 1m}]",
            json!([true, true, false]),
        ),
        (
            "unique([{a: 60s, b: \"60s\"}, {a: 1m, b: \"60s\"}, {a: 1m, b: \"1m\"}])",
            json!([{"a": "1m", "b": "60s"}, {"a": "1m", "b": "1m"}]),
        ),
        (
            "[{a: [1.0]} == {a: [1]}, len(unique([[1.0], [1]])) == 1]",
            json!([true, true]),
        ),
        (
            "\"a/b\" matches /a.b/ and (y / 2) / 5 == 1 # a/b",
            json!(true),
        ),
        (
            "`tr a-z A-Z`.stdin(\"it's $HOME\").stdout",
            json!("IT'S $HOME"),
        ),
        (
            "int(`wc -c`.stdin(`seq 200000`.stdout).stdout)",
            json!(1_288_894),
        ),
        (
            "csv.text([{\"a b\": \"=1\", n: 2}])",
            json!("a b,n\n'=1,2\n"),
        ),
        ("len(run.id) > 8", json!(true)),
    ];
    let outputs = cases
        .iter()
        .enumerate()
        .map(|(n, (text, _))| format!("output v{n}: json = {text}\n"));
    let project = runbook(
        "let xs = [3, 1, 2]\nlet y = 10",
        &[("exit", &outputs.collect::<String>())],
    );
    let result = project.run("run s --format json").passes().json();
    for (n, (text, value)) in cases.iter().enumerate() {
        assert_eq!(result["outputs"][format!("v{n}")], *value, "{text}");
    }
}

#[test]
fn what_has_no_value_is_an_error_that_says_why() {
    for (expression, cause) in [
        ("1 / (1 - 1)", "divides by zero"),
        ("9223372036854775807 + 1", "overflows"),
        ("[1][1]", "no item 1 in a list of 1"),
        ("int(\"1.5\")", "is not a whole number"),
        ("number(\"NaN\")", "is not a number"),
        ("max([x for x in [1] if false])", "empty"),
        ("`echo '\"3\"'`.json + 1", "is not a number"),
        ("csv.read(\"log\")", "has no header"),
    ] {
        evaluate("", expression).exits(1).has(cause);
    }
}

#[test]
fn mistakes_are_found_before_the_run() {
    for (declarations, block, message) in [
        ("", "verify \"1\" + 1 == 2", "has no meaning"),
        ("", "verify 1m > 5", "cannot be compared"),
        ("input n: int", "verify n-1 == 0", "n - 1"),
        ("input n: int?", "verify n + 1 == 0", "may be missing"),
        ("let xs = [1]", "verify xs [0] == 1", "no space"),
        ("", "verify if true then true", "`else`"),
        ("", "verify sum([\"a\"]) == 1", "a list of numbers"),
        ("let a = b\nlet b = 1", "verify true", "not made yet"),
        (
            "let a: Hots = {}\ntype Hots = {}",
            "verify true",
            "is not a type",
        ),
        ("", "wait 5", "a duration"),
        ("", "wait until true every 1s", "`max`"),
        ("", "verify true throughout 1m every 0s", "above zero"),
        ("", "undo verify true", "no undo to verify"),
        ("", "manual\nrun `true`", "cannot have both"),
        ("", "finally\napprove \"Go?\"", "not allowed in a `finally`"),
        ("", "tools none, Read\noutput a: int", "beside a tool"),
    ] {
        let output = runbook(declarations, &[("A", block)]).run("check s");
        output.exits(1).has(message);
    }
}

#[test]
fn a_name_that_a_skill_defines_keeps_its_meaning() {
    let declarations = "def max(a: int) = a\ndef items() = 2\ninput if: int = 3\ninput 5m: int = 4";
    let steps = [
        ("Run", "output id: int = 5"),
        (
            "exit",
            "verify [max(1), items(), if, 5m, run.id] == [1, 2, 3, 4, 5]",
        ),
    ];
    runbook(declarations, &steps).run("run s").passes();
}

#[test]
fn a_let_is_computed_once_also_across_a_resume() {
    let declarations = "type Host = {name: string}\nlet hosts: [Host] = csv.read(\"hosts.csv\")\ndef first() = hosts[0].name";
    let project = runbook(
        declarations,
        &[("Go", "approve \"{{first()}}?\"\nrun log(hosts[-1].name)")],
    );
    project.write(
        "hosts.csv",
        "\u{feff}Hosts;\r\nname;rack\r\na;1\r\n;\r\nb;2\r\n",
    );
    project.run("run s").exits(3).has("a?");
    project.write("hosts.csv", "name\nother\n");
    project.run("resume --approve go").exits(3).has("a?");
    project.run("resume --approve go").passes();
    assert_eq!(logged(&project), "b");
}

#[test]
fn one_tolerated_item_hides_no_other() {
    let steps = [
        (
            "Each",
            "for n in [1, 0, 2]\noutput half: number = 1 / n\non fail continue",
        ),
        (
            "exit",
            "output halves: [number] = [i.outputs.half for i in items(each) if i.status == \"passed\"]\n\
                  output left: [int] = [i.item for i in items(each) if i.status == \"tolerated\"]",
        ),
    ];
    let result = runbook("", &steps)
        .run("run s --format json")
        .passes()
        .json();
    assert_eq!(result["outputs"], json!({"halves": [1, 0.5], "left": [0]}));
}

#[test]
fn with_tools_none_an_item_has_no_tool_and_hears_of_no_other() {
    let model = ModelServer::script([
        call("Note", json!({"text": "first ticket"})).and(read("log")),
        done_with(json!({"word": "first answer"})),
        done_with(json!({"word": "ok"})),
        done_with(json!({"word": "ok"})),
    ]);
    let step =
        "for ticket in tickets\ntools none\noutput word: string\nverify word == \"ok\"\nretry 1";
    let project = runbook(
        "let tickets = [\"first ticket\", \"second ticket\"]",
        &[("Sort", step)],
    )
    .model(&model);
    let result = project.run("run s --format json").passes().json();
    assert_eq!(result["refused"].as_array().unwrap().len(), 2);
    assert_eq!(model.request(0).tools, ["FinishStep"]);
    model
        .request(3)
        .has("second ticket")
        .lacks("first ticket")
        .lacks("first answer");
    runbook("", &[("A", "tools Reed\noutput a: int")])
        .run("check s")
        .has("did you mean `Read`");
}

#[test]
fn the_plan_shows_waits_undo_and_clean_up() {
    let steps = [
        (
            "Go",
            "timeout 2h\nrun log(n + 1)\nwait until `true` max 5m\nverify `true` throughout 1m\nundo log(-n)",
        ),
        ("Tell", "manual"),
        ("Tidy", "finally\nrun log(0)"),
    ];
    let project = runbook("let n = 2 * 2", &steps);
    let plan = project.run("run s --dry-run").passes();
    for text in [
        "run echo 5",
        "wait until `true` max 5m",
        "verify `true` throughout 1m",
        "undo echo -4",
        "by a person",
        "however the run ends",
    ] {
        plan.stdout_has(text);
    }
    project
        .run("graph s")
        .stdout_has("timeout 2h; wait until")
        .stdout_has("manual")
        .stdout_has("finally");
    assert_eq!(logged(&project), "");
}

#[test]
fn a_long_expression_is_evaluated() {
    evaluate("", &["1"; 64].join(" + "))
        .passes()
        .stdout_has("\"it\":64");
}

#[test]
fn an_item_of_a_list_never_becomes_a_command() {
    let step = "run `HOSTS=\"{{hosts}}\" sh -c 'echo $HOSTS >> log'`\nrun `HOSTS={{hosts}} true`\n\
                run `cat <<< {{hosts}} >> log`\nrun `printf '<%s>' \"{{hosts}}\" >> log`";
    let project = runbook("let hosts = [\"a\", \"touch\", \"ran\"]", &[("Go", step)]);
    project.run("run s").passes();
    assert_eq!(
        logged(&project),
        "a, touch, ran a, touch, ran <a><touch><ran>"
    );
    assert!(!project.exists("ran"));
}

#[test]
fn a_csv_file_that_would_lose_rows_or_cells_is_refused_with_its_line() {
    let project = runbook(
        "",
        &[("Go", "for row in csv.read(\"u.csv\")\nrun log(row.user)")],
    );
    for (rows, cause) in [
        (
            "ann,1,\"left\nbob,2,\"moved\"\n",
            "u.csv:2: a quote is never closed",
        ),
        (
            "ann,1,left\nbob,2\n",
            "u.csv:3: this line ends before the column `note`",
        ),
    ] {
        project.write("u.csv", &format!("user,id,note\n{rows}"));
        project.run("run s").exits(1).has(cause);
    }
    project.write(
        "u.csv",
        "user,id,note,\nann,1,\"a \"\"b\"\"\nc\" \nbob,2,\ncat,3,5\" disk\n",
    );
    project.run("run s").passes();
    assert_eq!(logged(&project), "ann bob cat");
}
