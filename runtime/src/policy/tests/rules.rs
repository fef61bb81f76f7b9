use super::{Answer::*, *};
use crate::system::workspace::{Protection, ProtectionSpec};

#[test]
fn lists_split_outside_parentheses() {
    let rules = Rule::parse_list(r"Bash(git add *) Read,Edit(a, b) Bash (echo \) x)").unwrap();
    let texts: Vec<_> = rules.iter().map(Rule::to_string).collect();
    assert_eq!(
        texts,
        ["Bash(git add *)", "Read", "Edit(a, b)", r"Bash(echo \) x)"]
    );
    for broken in ["Bash(rm *", "(x)", "", "Bash rm", "Bash(a)b"] {
        assert!(Rule::parse(broken).is_err(), "{broken}");
    }
}

#[test]
fn a_broken_deny_rule_is_an_error_with_its_file() {
    let scene = Scene::new().permissions(json!({"allow": ["Bash(ls"], "deny": ["Bash(rm *"]}));
    let error = Rights::new(&scene.host, &scene.settings, &scene.config, &scene.options)
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("settings.json: `Bash(rm *` is not a permission rule"),
        "{error}"
    );
}

#[test]
fn paths_follow_gitignore_with_four_anchors() {
    let scene = Scene::new();
    let outside = scene.path("../outside").canonicalize().unwrap();
    let scene = scene.allow(&format!(
        "Edit(docs/**), Edit(*.md), Edit(/gen/[ab]?.rs), Edit(app/[id]/*), Edit(~/notes), Read(/{}/**)",
        outside.display()
    ));
    scene.expect(
        Allow,
        &[
            "Write docs/a/b",
            "Edit x/y.md",
            "Write gen/a1.rs",
            "Write app/[id]/p",
            "Write ../home/notes",
            "Read ../home/notes",
            "Grep ../outside",
            "Bash cat ../outside/x",
        ],
    );
    scene.expect(
        Ask,
        &[
            "Write x/docs/a",
            "Write docs/../a",
            "Write docsx/a",
            "Write gen/c1.rs",
            "Write ../y.md",
            "Write ../outside/x",
            "Read ../home/other",
        ],
    );
}

#[test]
fn a_path_deny_reaches_any_depth_every_tool_and_links() {
    let scene = Scene::new()
        .file("x/private/a", "")
        .link("alias", "x/private/a")
        .allow("Bash, Edit")
        .deny("Read(private/**), Edit(./README.md), Write(*.lock)");
    scene.expect(
        Deny,
        &[
            "Read x/private/a",
            "Grep x/private",
            "Write private/b",
            "Read alias",
            "Edit README.md",
            "Write a/b.lock",
        ],
    );
    scene.commands(
        Deny,
        &[
            "cat alias",
            "base64 x/*/a",
            "cd x && head private/a",
            "wc < alias",
            "echo > README.md",
            "rm README.md",
            "sed -i s/a/b/ README.md",
            "grep -r a x",
        ],
    );
    scene.expect(
        Allow,
        &[
            "Read README.md",
            "Write src/README.md",
            "Bash ls x/private",
            "Bash cp README.md b",
        ],
    );
    assert!(
        !scene.rights().may_read(&scene.path("alias"))
            && scene.rights().may_read(&scene.path("README.md"))
    );
}

#[test]
fn an_allow_needs_both_a_link_and_its_target() {
    let scene = Scene::new()
        .file("docs/a", "")
        .link("docs/code", "../src")
        .link("docs/out", "../../outside")
        .allow("Edit(docs/**)");
    scene.expect(
        Ask,
        &[
            "Write docs/code/a.rs",
            "Write docs/out/new",
            "Read docs/out/x",
            "Read docs/out/../home/notes",
        ],
    );
}

#[test]
fn hosts_servers_agents_and_fields_have_rules() {
    let scene = Scene::new()
        .allow(
            "WebFetch(domain:Example.com.), WebFetch(domain:*.docs.test), mcp__a, mcp__b__get*, *",
        )
        .deny("mcp__a__drop, Task(Explore), Skill(ship *), Bash(run_in_background:true)");
    scene.expect(
        Allow,
        &[
            "WebFetch https://EXAMPLE.com./a",
            "WebFetch http://a.b.docs.test",
            "mcp__a__x",
            "mcp__b__get_x",
            "Agent Plan",
            "Skill shipping",
        ],
    );
    scene.expect(
        Ask,
        &[
            "WebFetch https://a.example.com",
            "WebFetch https://example.com@evil.test",
            "WebFetch http://docs.test",
            "mcp__ab__x",
            "mcp__a__b__x",
            "mcp__b__put",
        ],
    );
    scene.expect(Deny, &["mcp__a__drop", "Agent Explore", "Skill ship"]);
    let rights = scene.rights();
    let ls = Access::Shell {
        command: "ls".into(),
        cwd: scene.path(""),
    };
    assert_eq!(
        split(&rights.decide("Bash", &json!({"run_in_background": true}), &ls)).0,
        Deny
    );
    assert!(
        rights.names_host(&"http://example.com".parse().unwrap())
            && !rights.names_host(&"http://localhost".parse().unwrap())
    );
}

#[test]
fn allowed_tools_grant_and_restrict() {
    let scene = Scene::new()
        .permissions(json!({"allow": ["Bash(make)", "Write"]}))
        .mode(Mode::BypassPermissions);
    let rights = skill(&scene.rights(), "Edit, Read, Bash(npm *)");
    scene.expect_of(
        &rights,
        Allow,
        &[
            "Edit a",
            "Grep src",
            "Agent Plan",
            "TodoWrite",
            "Bash npm test | head",
            "Bash git log",
        ],
    );
    scene.expect_of(
        &rights,
        Deny,
        &[
            "Write a",
            "Edit ../outside/x",
            "Read ../outside/x",
            "Bash make",
            "mcp__a__x",
        ],
    );
    assert!(
        rights.offers("Glob")
            && !rights.offers("Write")
            && rights.server_use("a") == crate::policy::ServerUse::None
            && rights.can_write()
    );

    let reader = skill(&scene.rights(), "Read");
    scene.expect_of(&reader, Deny, &["Bash ls"]);
    assert!(!reader.offers("Bash") && !reader.can_write());
    assert!(!skill(&scene.rights(), "Bash(git diff *)").can_write());
    assert_eq!(
        skill(&scene.rights(), "mcp__a__x").server_use("a"),
        crate::policy::ServerUse::Named
    );
    scene.expect_of(
        &skill(&rights, "Edit(docs/**), Bash"),
        Deny,
        &["Edit a", "Bash make"],
    );
}

#[test]
fn the_allow_flag_widens_a_skill_but_not_a_step() {
    let scene = Scene::new().allow("Write, Bash(make)");
    let rights = skill(&scene.rights(), "Read");
    scene.expect_of(&rights, Allow, &["Write a", "Bash make", "Bash ls"]);
    let step = exactly(&rights, "Grep", false);
    scene.expect_of(&step, Deny, &["Write a", "Read README.md", "Agent Plan"]);
    assert_eq!(scene.refusal(&step, "Write a").allow, None);
}

#[test]
fn an_agents_list_grants_nothing() {
    let scene = Scene::new();
    scene.expect_of(
        &exactly(&scene.rights(), "Write, Bash", false),
        Ask,
        &["Write a", "Bash make"],
    );
    scene.expect_of(
        &exactly(&scene.rights(), "Write, Bash", true),
        Allow,
        &["Write a", "Bash make"],
    );
    scene.expect_of(
        &exactly(&scene.rights(), "*", false),
        Allow,
        &["Read README.md", "Bash ls"],
    );
}

#[test]
fn configuration_needs_a_rule_that_names_it() {
    let calls = [
        "Write .claude/settings.json",
        "Write a/.git/hooks/x",
        "Write .npmrc",
    ];
    Scene::new()
        .allow("Edit, Edit(**)")
        .mode(Mode::AcceptEdits)
        .expect(Ask, &calls);
    Scene::new()
        .allow("Edit(.claude/**), Edit(a/.git/**), Edit(.npmrc)")
        .expect(Allow, &calls);
    Scene::new()
        .mode(Mode::BypassPermissions)
        .expect(Allow, &calls);
}

#[test]
fn protected_files_are_refused_to_tools_and_plain_commands() {
    let scene = Scene::new()
        .link("alias", "src/a.rs")
        .mode(Mode::BypassPermissions);
    let spec = ProtectionSpec {
        protect: vec!["src/**".into()],
        ..ProtectionSpec::default()
    };
    let rights = scene
        .rights()
        .protecting(Protection::new(&scene.host.workspace, spec).unwrap().into());
    scene.expect_of(
        &rights,
        Deny,
        &[
            "Write src/b.rs",
            "Edit alias",
            "Bash echo > src/a.rs",
            "Bash rm src/*",
            "Bash cp README.md alias",
        ],
    );
    assert_eq!(scene.refusal(&rights, "Write src/b.rs").allow, None);
}

#[test]
fn the_record_is_closed_but_for_what_is_opened() {
    let run = "../home/.local/state/skillrun/run";
    let scene = Scene::new()
        .file(&format!("{run}/journal"), "")
        .file(&format!("{run}/spill/1"), "")
        .mode(Mode::BypassPermissions);
    let rights = scene
        .rights()
        .reading(&scene.path(&format!("{run}/spill")))
        .reading(&scene.host.home);
    scene.expect_of(
        &rights,
        Allow,
        &[
            &format!("Read {run}/spill/1"),
            &format!("Bash tail {run}/spill/1"),
        ],
    );
    for call in [
        "Read RUN/journal",
        "Write RUN/spill/1",
        "Bash echo >> RUN/journal",
        "Bash rm -r RUN",
        "Bash ls RUN",
        "Bash python3 x.py RUN",
    ] {
        scene.expect_of(&rights, Deny, &[&call.replace("RUN", run)]);
    }
}

#[test]
fn a_worktree_stands_in_for_the_workspace() {
    let scene = Scene::new().allow("Edit").deny("Edit(/README.md)");
    let rights = scene.rights().rooted(&scene.path("../outside"));
    scene.expect_of(&rights, Allow, &["Write ../outside/a", "Read src/a.rs"]);
    scene.expect_of(&rights, Ask, &["Write a"]);
    scene.expect_of(&rights, Deny, &["Write ../outside/README.md"]);
}

#[test]
fn the_skills_own_commands_meet_only_command_denies() {
    let rights = Scene::new().deny("Bash, Bash(git push *)").rights();
    assert!(
        rights
            .denies_command("make && git push")
            .unwrap()
            .rule
            .contains("Bash(git push *)")
    );
    assert_eq!(rights.denies_command("make; $x"), None);
}

#[test]
fn a_hooks_condition_matches_any_part() {
    let touches = |rule: &str, tool: &str, access: Access| {
        Rule::parse(rule)
            .unwrap()
            .touches(tool, &json!({}), &access, Path::new("/w"))
    };
    let shell = |command: &str| Access::Shell {
        command: command.into(),
        cwd: "/w".into(),
    };
    let write = |path: &str| Access::Write {
        path: path.into(),
        text: String::new(),
    };
    assert!(
        touches("Bash(git *)", "Bash", shell("echo $(git log)"))
            && touches("Bash(git *)", "Bash", shell("if"))
    );
    assert!(!touches("Bash(git *)", "Bash", shell("echo git")));
    assert!(
        touches("Edit(src/**)", "Write", write("/w/src/a"))
            && !touches("Edit(src/**)", "Write", write("/w/x/src/a"))
    );
}

#[test]
fn rules_that_can_never_match_are_found() {
    let dead = [
        "Write(docs/**)",
        "Bash(git push origin *)",
        "Bash(cd x && make *)",
        "mcp__*",
        "Bsah(ls)",
        "Read(/etc/**)",
        "WebFetch(a.test)",
        "Bash(x",
    ];
    let live = [
        "Bash(git *)",
        "Edit(/docs/**)",
        "LSP",
        "mcp__a__*",
        "Bash(a && b)",
    ];
    let scene = Scene::new()
        .permissions(json!({"allow": ([&dead[..], &live].concat()), "deny": ["Bash(git push *)"]}));
    assert_eq!(
        dead_rules(&scene.settings)
            .iter()
            .map(|dead| dead.rule.as_str())
            .collect::<Vec<_>>(),
        dead
    );
}

#[test]
fn a_rule_typed_on_another_keyboard_means_the_same() {
    for rule in ["Bash(rm\u{a0}*)", "Bash(rm\u{3000}*)", "Bash(rm：*)"] {
        Scene::new()
            .allow("Bash")
            .deny(rule)
            .commands(Deny, &["rm a"]);
    }
}

#[test]
fn a_plain_slip_in_a_deny_rule_is_read_as_meant() {
    for (rule, call) in [
        ("Read(b.txt), Read(a.txt)", "Read a.txt"),
        ("Read($HOME/notes/**)", "Read ../home/notes/a"),
        ("Read(${CLAUDE_PROJECT_DIR}/a.txt)", "Read a.txt"),
        ("Read(a.txt:*)", "Read a.txt"),
        ("Read(\"a.txt\")", "Read a.txt"),
        ("Edit({src/gen,vendor}/**)", "Write src/gen/a"),
        ("Bash(npm  publish)", "Bash npm publish"),
        ("Bash(command:helm *)", "Bash helm install"),
    ] {
        let open = || Scene::new().mode(Mode::BypassPermissions);
        for scene in [
            open().permissions(json!({"deny": [rule]})),
            open().deny(rule),
        ] {
            scene
                .expect(Deny, &[call])
                .expect(Allow, &["Write src/a.rs", "Bash npm test"]);
            assert_eq!(scene.rights().warnings(), [""; 0]);
        }
    }
    Scene::new()
        .allow("Bash(command:helm *), Edit(\"a\")")
        .expect(Ask, &["Bash helm install", "Write a"]);
}

#[test]
fn any_other_slip_gets_a_warning() {
    let warnings = |rule: &str| {
        Scene::new()
            .permissions(json!({"deny": [rule]}))
            .rights()
            .warnings()
            .len()
    };
    for rule in [
        "Bash(terraform apply:*, terraform destroy:*)",
        "Bash(kubectl:delete*)",
        "Read(a.txt, b.txt)",
        "Read($SECRETS/**)",
        "a.txt",
        "Read(!a.txt)",
    ] {
        assert_eq!(warnings(rule), 1, "{rule}");
    }
    for rule in [
        "Bash(npm run db:drop:*)",
        "Bash(run_in_background:true)",
        "Bash(command:*)",
        "Edit(routes/$id.tsx)",
        "Read(*.{a,b})",
        "mcp__a.b__c",
    ] {
        assert_eq!(warnings(rule), 0, "{rule}");
    }
}

#[test]
fn an_exception_narrows_the_rules_before_it_in_its_own_list() {
    let scene = Scene::new().permissions(json!({
        "allow": ["Edit(src/**)", "Edit(!src/gen/**)", "Edit(src/gen/own)"],
        "deny": ["Read(conf/*)", "Read(!conf/pub*)"],
    }));
    scene
        .expect(
            Allow,
            &["Write src/a.rs", "Write src/gen/own", "Read conf/pub"],
        )
        .expect(Ask, &["Write src/gen/a", "Write conf/pub"])
        .expect(Deny, &["Read conf/key"]);
    assert_eq!(scene.rights().warnings(), [""; 0]);
    scene
        .deny("Read(conf/pub)")
        .expect(Deny, &["Read conf/pub"]);
}
