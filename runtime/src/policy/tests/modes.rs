use super::{Answer::*, *};

#[test]
fn each_mode_answers_what_no_rule_does() {
    let calls = [
        "Read README.md",
        "Bash git log",
        "Write a",
        "Bash mv src/a.rs src/b.rs",
        "Bash make",
        "Read ../outside/x",
        "Write ../a",
        "mcp__a__x",
    ];
    let table = [
        (Mode::Default, [Allow, Allow, Ask, Ask, Ask, Ask, Ask, Ask]),
        (
            Mode::AcceptEdits,
            [Allow, Allow, Allow, Allow, Ask, Ask, Ask, Ask],
        ),
        (
            Mode::Plan,
            [Allow, Allow, Deny, Deny, Deny, Ask, Deny, Deny],
        ),
        (
            Mode::Auto,
            [
                Allow, Allow, Classify, Classify, Classify, Classify, Classify, Classify,
            ],
        ),
        (
            Mode::DontAsk,
            [Allow, Allow, Deny, Deny, Deny, Deny, Deny, Deny],
        ),
        (Mode::BypassPermissions, [Allow; 8]),
    ];
    for (mode, answers) in table {
        let scene = Scene::new().mode(mode);
        assert_eq!(
            calls.map(|call| split(&scene.decide(&scene.rights(), call)).0),
            answers,
            "{mode}"
        );
    }
}

#[test]
fn deny_beats_ask_beats_allow_in_every_mode() {
    for mode in Mode::ALL {
        let scene = Scene::new()
            .permissions(json!({"allow": ["Bash"], "ask": ["Bash(ls *)"], "deny": ["Bash(ls -R)"]}))
            .mode(mode);
        let rights = scene.rights();
        scene.commands_of(&rights, Deny, &["ls -R"]);
        scene.commands_of(
            &rights,
            if mode == Mode::DontAsk { Deny } else { Ask },
            &["ls"],
        );
    }
}

#[test]
fn plan_cannot_write_whatever_is_granted() {
    let scene = Scene::new().allow("Bash, Edit, mcp__a").mode(Mode::Plan);
    let rights = skill(&scene.rights(), "Bash, Write, mcp__a");
    scene.expect_of(
        &rights,
        Deny,
        &[
            "Write a",
            "Bash touch a",
            "Bash ls > a",
            "Bash ls > $a",
            "Bash echo $((a))",
            "mcp__a__x",
        ],
    );
    assert!(
        !rights.can_write()
            && !rights.offers("Write")
            && rights.server_use("a") == crate::policy::ServerUse::None
            && rights.writable_dirs().is_empty()
    );
}

#[test]
fn accept_edits_stays_in_the_working_folders() {
    let mut scene = Scene::new().mode(Mode::AcceptEdits);
    scene.commands(
        Allow,
        &[
            "mkdir -p a/b && touch a/b/c",
            "rm src/*.rs",
            "sed -i 's/a/b/' README.md",
            "ls > list",
        ],
    );
    scene.commands(
        Ask,
        &[
            "cp README.md ../outside",
            "cp -t ../outside README.md",
            "mv ../outside/x .",
            "rm $a",
            "sed -i 'e id' README.md",
            "cp README.md .git/config",
        ],
    );
    scene.options.add_dirs.push("../outside".into());
    scene.expect(
        Allow,
        &["Write ../outside/y", "Bash cp README.md ../outside"],
    );
}

#[test]
fn auto_drops_blanket_grants() {
    let scene = Scene::new().allow("Bash, Bash(python3 *), Bash(npm run *), Bash(env *), Bash(cargo test *), Bash(python3 check.py *)").mode(Mode::Auto);
    scene
        .commands(Classify, &["make", "python3 -c x", "npm run x", "env make"])
        .commands(Allow, &["cargo test", "python3 check.py"]);
    scene.commands_of(&skill(&scene.rights(), "Bash"), Classify, &["make"]);
}

#[test]
fn settings_choose_and_forbid_modes() {
    let scene = Scene::new().permissions(
        json!({"defaultMode": "acceptEdits", "disableBypassPermissionsMode": "disable"}),
    );
    assert_eq!(scene.rights().mode(), Mode::AcceptEdits);
    let scene = scene.mode(Mode::BypassPermissions);
    assert!(matches!(
        Rights::new(&scene.host, &scene.settings, &scene.config, &scene.options),
        Err(RuleError::ModeDisabled { .. })
    ));
}

#[test]
fn an_administrator_can_rule_out_other_grants() {
    let managed =
        json!({"allowManagedPermissionRulesOnly": true, "permissions": {"allow": ["Bash(make)"]}});
    let scene = Scene::new()
        .permissions(json!({"allow": ["Write"]}))
        .allow("Write")
        .layer(SettingsScope::Managed, managed);
    scene.commands(Allow, &["make"]);
    assert_eq!(
        scene
            .refusal(&skill(&scene.rights(), "Write"), "Write a")
            .allow,
        None
    );
}
