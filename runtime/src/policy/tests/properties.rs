use fastrand::Rng;

use super::{Answer::*, *};

const SCRAPS: [&str; 72] = [
    " ", " ", " ", " ", "\n", ";", ";;", "&", "&&", "|", "||", "(", ")", "((", "))", "{ ", " }",
    "{", "}", ",", "[[ ", " ]]", "[", "]", "$", "$(", "${", "$'", "$a", "`", "'", "\"", "\\", "<",
    ">", "<<", "<<<", "<(", "2", "#", "*", "?", "~", "/", "..", "=", "a=", "-", "--", "-c ", "-I",
    "é", "日", ":", "EOF", "if ", "for ", "case ", "echo ", "ls ", "cd ", "sh ", "env ", "xargs ",
    "git ", "sed ", "find ", "rm -r ", "timeout ", "grep ", "make", ".env",
];

fn noise(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(1..=most))
        .map(|_| SCRAPS[rng.usize(..SCRAPS.len())])
        .collect()
}

#[test]
fn no_rule_or_command_panics() {
    let scene = Scene::new();
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let tool = ["Bash", "Read", "Edit", "WebFetch", "Skill", ""][rng.usize(..6)];
        let rule = vec![format!("{tool}({})", noise(&mut rng, 5))];
        let restriction = Restriction {
            source: "tools".into(),
            only: rng.bool().then(|| rule.clone()),
            denied: rule,
            ..Restriction::default()
        };
        let rights = scene
            .rights()
            .restrict(restriction)
            .unwrap_or_else(|_| scene.rights())
            .reserving(vec![noise(&mut rng, 6)]);
        for tool in ["Bash", "Bash", "Write"] {
            if let (_, Some(refusal)) =
                split(&scene.decide(&rights, &format!("{tool} {}", noise(&mut rng, 10))))
            {
                assert!(!refusal.rule.is_empty() && !refusal.reason.is_empty());
            }
        }
    }
}

#[test]
fn a_denied_command_stays_denied_in_any_chain_or_wrapper() {
    let around = [
        "ls && @",
        "@ || ls",
        "ls; @",
        "ls\n@",
        "ls | { @; }",
        "( @ )",
        "echo $( @ )",
        "echo \"a $( @ )\"",
        "cat <( @ )",
        "a=$( @ )",
        "if @; then ls; fi",
        "while ls; do @; done",
        "for a in b; do @; done",
        "case a in (a) @;; esac",
        "f() { @; }",
        "echo ${a:-$( @ )}",
        "ls > $( @ )",
        "{ @; } & ls",
    ];
    let wrappers = [
        "sh -c",
        "bash -lc",
        "eval",
        "env A=1 sh -c",
        "sudo -u me sh -c",
        "timeout 5 bash -c",
        "xargs -n1 sh -c",
        "bash <<<",
        "nohup nice sh -c",
    ];
    let scene = Scene::new()
        .mode(Mode::BypassPermissions)
        .deny("Bash(git push *)");
    let rights = scene.rights();
    let mut rng = Rng::with_seed(2);
    for _ in 0..1500 {
        let mut command = [
            "git push",
            "/usr/bin/git -C . push origin",
            "command 'git' push",
        ][rng.usize(..3)]
        .to_owned();
        for _ in 0..rng.usize(1..=4) {
            command = match rng.usize(..3) {
                0 => {
                    format!(
                        "{} '{}'",
                        wrappers[rng.usize(..wrappers.len())],
                        command.replace('\'', r"'\''")
                    )
                }
                _ => around[rng.usize(..around.len())].replace('@', &command),
            };
        }
        scene.commands_of(&rights, Deny, &[&command]);
    }
}

#[test]
fn the_suggested_allow_really_permits_the_call() {
    let long = format!("Bash python3 -c '{}'", "print(1)\n".repeat(40));
    let fixed = [
        "Write a",
        "Edit ../outside/x",
        "Write out/new",
        "Read out/x",
        "Read .env",
        "Write .env",
        "Write .git/config",
        "Write .vscode/a (1) [b]{c}*",
        "mcp__a__x",
        "WebFetch https://a.test/b",
        "Bash ls",
        "Bash make a > /tmp/b && cat .env",
        "Bash $a push",
        "Bash A=1 make 'a)' *",
        "Bash find . -delete",
        &long,
    ];
    let mut scene = Scene::new()
        .file(".env", "")
        .link("out", "../outside")
        .deny("Bash(git push *)");
    let mut rng = Rng::with_seed(3);
    for round in 0..1500 {
        let call = fixed.get(round / 8).map_or_else(
            || format!("Bash {}", noise(&mut rng, 6)),
            |call| call.to_string(),
        );
        let build = |scene: &Scene| {
            if round % 2 == 0 {
                skill(&scene.rights(), "Grep")
            } else {
                scene.rights()
            }
        };
        scene.options = PolicyOptions {
            allow: Vec::new(),
            mode: Some(
                [Mode::Default, Mode::Auto, Mode::DontAsk, Mode::AcceptEdits][round / 2 % 4],
            ),
            ..scene.options
        };
        let decision = scene.decide(&build(&scene), &call);
        let Some(refusal) = split(&decision).1 else {
            continue;
        };
        assert!(
            refusal.allow.is_some() || round / 8 >= fixed.len(),
            "{call}: {refusal}"
        );
        if let Some(allow) = &refusal.allow {
            scene.options.allow.push(allow.clone());
            assert_eq!(
                scene.decide(&build(&scene), &call),
                Decision::Allow,
                "{call:?} with {allow:?}"
            );
        }
    }
}

/// The one test here that runs anything: bash is the judge of what the lexer should have seen.
#[test]
fn bash_changes_nothing_with_a_command_that_passes_as_read_only() {
    let scraps = [
        " ",
        " ",
        "\n",
        ";",
        "|",
        "(",
        ")",
        ")",
        "{",
        "}",
        "[[ ",
        " ]]",
        "$",
        "$(",
        "$((",
        "${a:-",
        "${a#",
        "$'",
        "`",
        "'",
        "'",
        "\"",
        "\"",
        "\\",
        "\\\n",
        "#",
        "<(",
        "<<",
        "<<-",
        "<<E\n",
        "\nE\n",
        "E",
        "\t",
        "echo ",
        "a=",
        "case a in a)",
        ";; esac",
        " touch x ",
        ";touch x;",
        "$(touch x)",
        "`touch x`",
        "\ntouch x\n",
        ">x",
    ];
    let scene = Scene::new();
    let mut rng = Rng::with_seed(4);
    let rights = scene.rights();
    let commands = std::iter::repeat_with(|| {
        (0..rng.usize(2..10)).fold("echo ".to_owned(), |text, _| {
            text + scraps[rng.usize(..scraps.len())]
        })
    });
    let passing = commands.filter(|command| {
        command.contains('x')
            && scene.decide(&rights, &format!("Bash {command}")) == Decision::Allow
    });
    for command in passing.take(150) {
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", &command])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&scene.host.workspace)
            .output()
            .unwrap();
        assert_eq!(
            fs_err::read_dir(&scene.host.workspace).unwrap().count(),
            2,
            "{command:?}"
        );
    }
}
