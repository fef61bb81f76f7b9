//! Credentials that nobody declared: who gets them, and where they are masked.

use skillrun_testkit::*;

use super::{model_step, print_file};
use crate::{
    project,
    tools::{Outcome, results_of},
};

const TOKEN: &str = "made-up-7f3a91c2d4e5b6a8";
const DATABASE_URL: &str = "postgres://app:pw4x@db.example.invalid/app";

#[test]
fn code_that_a_model_wrote_gets_no_token_through_a_check() {
    let app = "import os\nopen('seen', 'w').write(str(dict(os.environ)))\n";
    let model = ModelServer::script([write("app.py", app), done("written")]);
    let project = project()
        .skill("work", &model_step("Write", "verify `python3 check.py`"))
        .file("check.py", "import app\n")
        .var("GITHUB_TOKEN", TOKEN)
        .var("DATABASE_URL", DATABASE_URL)
        .var("THEME", "dark")
        .model(&model);
    project.run("run work").passes();
    let seen = project.read("seen");
    assert!(
        seen.contains("dark") && !seen.contains(TOKEN) && !seen.contains("pw4x"),
        "{seen}"
    );
}

#[test]
fn a_credential_that_a_command_prints_is_masked_everywhere() {
    for (name, value, secret) in [
        ("DEPLOY_TOKEN", TOKEN, TOKEN),
        ("DATABASE_URL", DATABASE_URL, "pw4x"),
    ] {
        let lines = format!(
            "run `echo \"${name}\" | tee ../real; echo the rest; false`\non fail fix max 1"
        );
        let model = ModelServer::always(done("tried"));
        let project = project()
            .skill("work", &format!("## Deploy\n```step\n{lines}\n```\n"))
            .var(name, value)
            .model(&model);
        let output = project.run("run work").exits(1);
        assert_eq!(project.read("../real").trim(), value);
        for text in [
            model.last().text(),
            project.recorded(),
            project.read("HANDOFF.md"),
            output.stderr,
        ] {
            assert!(
                text.contains(&format!("[secret:{name}]")) && text.contains("the rest"),
                "{text}"
            );
            assert!(!text.contains(secret), "{text}");
        }
    }
}

#[test]
fn a_token_that_a_script_declares_is_masked_from_then_on() {
    let skill = r#"
        ## Log in
        ```step
        run login = `echo "::add-mask::$(cat ../token)"; cat ../token`
        verify login.lines[-1] matches /^made-up/
        ```
        ## Deploy
        ```step
        run `echo "refused $(cat ../token)"; false`
        on fail fix max 1
        ```
    "#;
    let model = ModelServer::always(done("tried"));
    let project = project()
        .skill("work", skill)
        .file("../token", TOKEN)
        .model(&model);
    let output = project.run("run work").exits(1);
    for text in [
        model.last().text(),
        project.read(project.journal()),
        project.read("HANDOFF.md"),
        output.stderr,
    ] {
        assert!(
            text.contains("refused [secret:add-mask]") && !text.contains(TOKEN),
            "{text}"
        );
    }
}

#[test]
fn a_resumed_run_can_use_a_declared_token_and_still_masks_it() {
    let skill = r#"
        ## Log in
        ```step
        run login = `echo "::add-mask::$(cat ../token)"; cat ../token`
        output token: string = login.lines[-1]
        ```
        ## Deploy
        ```step
        approve "Deploy?"
        run `echo {{log_in.token}} | tee ../used; false`
        ```
    "#;
    let project = project().skill("work", skill).file("../token", TOKEN);
    project.run("run work").exits(3);
    let output = project.run("resume --approve deploy").exits(1);
    output.has("[secret:add-mask]").lacks(TOKEN);
    assert_eq!(project.read("../used").trim(), TOKEN);
}

#[test]
fn a_model_cannot_hide_text_by_declaring_it_secret() {
    let model = ModelServer::script([bash("echo ::add-mask::FAILED"), done("hidden")]);
    let lines = "verify `echo ::add-mask::FAILED; echo 3 FAIL''ED; false`\nretry 0";
    let project = project()
        .skill("work", &model_step("Bash", lines))
        .model(&model);
    project.run("run work").exits(1).stderr_has("3 FAILED");
}

#[test]
fn only_credentials_are_withheld_or_masked() {
    let ordinary = [
        ("TOKENIZERS_PARALLELISM", "true"),
        ("KEYBOARD", "us"),
        ("MAX_TOKENS", "4096"),
        ("SERVICE_URL", "https://api.example.invalid:8443/v1"),
    ];
    let project = ordinary
        .iter()
        .fold(project(), |project, (name, value)| project.var(name, value))
        .var("DATABASE_URL", DATABASE_URL)
        .var(
            "TEST_DATABASE_URL",
            "postgres://app:local@localhost:5432/test",
        )
        .var("SHORT_TOKEN", "common");
    let [listed, words] = results_of(
        &project,
        "Bash",
        [bash("env | tee seen"), bash("echo common pw4x")],
    );
    ordinary
        .iter()
        .for_each(|(name, value)| listed.has(&format!("{name}={value}")));
    words.is("common pw4x");
    let seen = project.read("seen");
    assert!(
        seen.contains("app:local@localhost") && !seen.contains("pw4x"),
        "{seen}"
    );
}

#[test]
fn secret_and_pass_env_reach_checks_and_a_run_line_gets_everything() {
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## Work
        Do the work.
        ```step
        secret SIGNING_KEY
        verify `test -n \"$SIGNING_KEY\"`
        ```
        ## Check
        ```step
        verify `test -n \"$NPM_TOKEN\" -a -z \"${GITHUB_TOKEN-}\"`
        ```
        ## Ship
        ```step
        run `{ echo \"$GITHUB_TOKEN $DATABASE_URL\"; sh show.sh; } > shipped`
        ```
    ";
    let model = ModelServer::script([bash("printenv NPM_TOKEN > npm"), done("worked")]);
    let project = project()
        .skill("work", skill)
        .config("[sandbox]\npass_env = ['NPM_TOKEN']")
        .file("show.sh", "cat .env ~/.ssh/id_ed25519")
        .file(".env", "A=from-env-file\n")
        .home_file(".ssh/id_ed25519", "key\n")
        .var("SIGNING_KEY", "made-up-signing-key")
        .var("NPM_TOKEN", "made-up-npm-token")
        .var("GITHUB_TOKEN", TOKEN)
        .var("DATABASE_URL", DATABASE_URL)
        .model(&model);
    project.run("run work").passes();
    assert_eq!(project.read("npm"), "made-up-npm-token\n");
    assert_eq!(
        project.read("shipped"),
        format!("{TOKEN} {DATABASE_URL}\nA=from-env-file\nkey\n")
    );
}

#[test]
fn a_check_that_misses_a_variable_names_the_line_that_passes_it() {
    let model = ModelServer::always(done("tried"));
    let project = project()
        .skill(
            "work",
            &model_step("Bash", "verify `python3 check.py`\nretry 0"),
        )
        .file("check.py", "import os\nos.environ['STRIPE_KEY']\n")
        .var("STRIPE_KEY", TOKEN)
        .var("GITHUB_TOKEN", "unrelated")
        .model(&model);
    project
        .run("run work")
        .exits(1)
        .has(r#"`pass_env = ["STRIPE_KEY"]`"#);
}

#[test]
fn the_values_in_secret_files_and_registry_logins_are_masked() {
    let env = "API_KEY='first-made-up-value'\r\nSALT=x91kd02mf83hs7\r\nHOST=api.example.invalid\r\nJWT_SECRET=change-me-in-production\r\n";
    let project = project()
        .file(".env", env)
        .file(".env.example", "JWT_SECRET=change-me-in-production\n")
        .file(
            "apps/web/.env.local",
            &format!("export DB={DATABASE_URL}\n"),
        )
        .file(
            "tls.key",
            "-----BEGIN PRIVATE KEY-----\nMIImadeUpKeyMaterial0123\n-----END PRIVATE KEY-----\n",
        )
        .home_file(
            ".npmrc",
            &format!("//registry.example.invalid/:_authToken={TOKEN}\n"),
        )
        .home_file(
            ".netrc",
            "machine example.invalid login me password made-up-netrc-value\n",
        );
    let files = [
        ".env",
        "apps/web/.env.local",
        "tls.key",
        "~/.npmrc",
        "~/.netrc",
    ];
    let [env, nested, key, npm, netrc] = results_of(&project, "Bash", files.map(print_file));
    env.is("API_KEY='[secret:API_KEY]'\nSALT=[secret:SALT]\nHOST=api.example.invalid\nJWT_SECRET=change-me-in-production");
    nested.is("export DB=postgres://app:[secret:DB]@db.example.invalid/app");
    key.has("KEY-----\n[secret:tls.key]\n-----END");
    npm.has("_authToken=[secret:_authToken]");
    netrc.has("login me password [secret:.netrc]");
}

#[test]
fn the_token_that_a_ci_system_leaves_in_gits_config_is_masked() {
    let project = project().git();
    project.sh(&format!(
        "git remote add origin https://ci:{TOKEN}@example.invalid/a.git
         git config http.extraheader 'AUTHORIZATION: basic bWFkZS11cC12YWx1ZQ=='"
    ));
    let [listed] = results_of(&project, "Bash", [bash("git config --list")]);
    listed.has("https://ci:[secret:url]@example.invalid");
    listed.has("basic [secret:extraheader]");
}

#[test]
fn so_is_one_in_the_config_of_a_repository_that_lies_elsewhere() {
    let project = project().git();
    project.sh(&format!(
        "git remote add origin https://ci:{TOKEN}@example.invalid/a.git
         git init -q --separate-git-dir ../elsewhere"
    ));
    let [listed] = results_of(&project, "Bash", [bash("git config --list")]);
    listed.has("https://ci:[secret:url]@example.invalid");
}

#[test]
fn a_token_that_a_step_gets_by_logging_in_is_masked_for_a_later_model() {
    let npm = "sed 's,^,//registry.example.invalid/:_authToken=,' ../vault";
    let logins = [
        (format!("{npm} > ~/.npmrc"), "~/.npmrc"),
        (format!("{npm} > .npmrc"), ".npmrc"),
        (
            "git remote add origin https://ci:$(cat ../vault)@example.invalid/a.git".into(),
            ".git/config",
        ),
    ];
    for (log_in, file) in logins {
        let skill = format!(
            "---\nallowed-tools: Bash\n---\n## Log in\n```step\nrun `{log_in}`\n```\n\
             ## Work\nDo it.\n```step\nverify `true`\n```\n"
        );
        let model = ModelServer::script([print_file(file), done("")]);
        let project = project().skill("work", &skill).file("../vault", TOKEN);
        let project = project.git().model(&model);
        project.run("run work").passes();
        model.request(1).result().has("[secret:");
        assert!(!project.read(project.journal()).contains(TOKEN), "{file}");
    }
}

#[test]
fn so_is_one_that_a_hook_fetches() {
    let fetch = json!({"type": "command", "command": "cp ../vault .env"});
    let project = project()
        .file("../vault", &format!("API_KEY={TOKEN}"))
        .settings(json!({"hooks": {"SessionStart": [{"hooks": [fetch]}]}}));
    let [env] = results_of(&project, "Bash", [print_file(".env")]);
    env.is("API_KEY=[secret:API_KEY]");
}

#[test]
fn credentials_that_appear_during_the_run_are_masked_too() {
    let export = json!({"type": "command", "command": "sh export.sh >> \"$CLAUDE_ENV_FILE\""});
    let skill =
        "## Fetch\n```step\nrun `cp ../vault .env; cat .env; echo \"$LATE_TOKEN\"; false`\n```\n";
    let project = project()
        .skill("work", skill)
        .file("../vault", &format!("API_KEY={TOKEN}\n"))
        .file("export.sh", "echo export LATE_TOKEN=made-up-late-value")
        .settings(json!({"hooks": {"SessionStart": [{"hooks": [export]}]}}));
    project
        .run("run work")
        .exits(1)
        .has("API_KEY=[secret:API_KEY]")
        .has("[secret:LATE_TOKEN]");
    let recorded = project.recorded() + &project.read("HANDOFF.md");
    assert!(!recorded.contains("late-value"));
    assert!(!project.read("HANDOFF.md").contains(TOKEN));
}

#[test]
fn after_a_pause_an_undo_puts_back_a_secret_that_its_file_no_longer_holds() {
    let skill = "
        ## Rotate
        ```step
        run old = `cat .env`
        run `cp ../vault .env`
        undo `echo {{old.stdout}} > .env`
        ```
        ## Confirm
        ```step
        approve \"Go on?\"
        run `false`
        on fail undo
        ```
    ";
    let project = project()
        .skill("work", skill)
        .file(".env", &format!("API_KEY={TOKEN}\n"))
        .file("../vault", "API_KEY=another-made-up-value\n");
    project.run("run work").exits(3);
    project
        .run("resume --approve confirm")
        .exits(1)
        .lacks(TOKEN);
    assert_eq!(project.read(".env").trim(), format!("API_KEY={TOKEN}"));
    assert!(!project.read(project.journal()).contains(TOKEN));
}
