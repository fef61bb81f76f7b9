use super::{Answer::*, *};
use crate::base::shell::simple_commands;

#[test]
fn read_only_commands_need_no_rule() {
    Scene::new().commands(
        Allow,
        &[
            "ls -la",
            "cat README.md | head -5 | wc -l",
            "grep -rn '/api/' src 2>/dev/null",
            "echo \"$PWD\" $(ls src) >&2",
            "cd src && cat ../README.md",
            "find . -name '*.rs' -type f",
            "git status --short && git --no-pager log -5 HEAD@{1}",
            "git -C src diff",
            "git branch -a",
            "git branch --list 'x*'",
            "git tag",
            "git stash list",
            "sed -n '1,20p' README.md",
            "sed 's/a/b/g' README.md",
            "diff <(ls) <(ls src)",
            "wc -l < README.md",
            "timeout 5 cat src/*.rs",
            "LANG=C sort README.md",
            "if [ -f README.md ]; then echo yes; else echo no; fi",
            "[[ -d src && ! -e x ]] || echo $((1 + 2))",
            "ls # ; touch x",
            "cat <<'EOF'\n$(touch x)\nEOF",
            "echo '$(touch x)' \\; touch",
            "for name in a b; do echo ${name%.rs} \"${name:-x}\"; done",
            "( (ls) )",
            "case x in a) ls;; *) pwd;; esac",
            "command -v cargo",
            "time ls",
            "ls \\\n  src",
        ],
    );
}

#[test]
fn look_alikes_of_read_only_commands_need_one() {
    let scene = Scene::new().link("out", "../outside").file("fake/HEAD", "");
    scene.commands(
        Ask,
        &[
            "ls > x",
            "ls >> x",
            "ls &> x",
            "ls >& x",
            "ls >| x",
            "cat <> x",
            "{ ls; } > x",
            "echo $(touch x)",
            "echo \"`touch x`\"",
            "cat <(touch x)",
            "cat <<EOF\n$(touch x)\nEOF",
            "cat <<< $(touch x)",
            "echo ${a:-$(touch x)}",
            "a=$(touch x)",
            "a=(b $(touch x))",
            "( (touch x) )",
            "((touch x) )",
            "!(touch x)",
            "[[ $(touch x) ]]",
            "case $(touch x) in esac",
            "for a in $(touch x); do :; done",
            "find . -delete",
            "find . -exec touch x \\;",
            "find . -fprint x",
            "find . $a",
            "sort -o x README.md",
            "sort -ro x",
            "sort --out=x",
            "sort *",
            "uniq README.md x",
            "sed -i 's/a/b/' README.md",
            "sed 'w x' README.md",
            "sed 's/a/b/e' README.md",
            "sed 's/a/b/w x' README.md",
            "sed -n 1p README.md -e 'w x'",
            "rg --pre sh a",
            "tree -o x",
            "date -s now",
            "git diff --output=x",
            "git -c core.pager=x log",
            "git branch new",
            "git branch -D main",
            "git tag v1",
            "git stash",
            "git config user.name x",
            "git grep -Ox a",
            "git reflog expire",
            "git remote add a b",
            "cd fake && git status",
            "git -C fake log",
            "./ls",
            "/tmp/cat README.md",
            "PATH=. ls",
            "PATH=.; ls",
            "for PATH in .; do ls; done",
            "printf -v PATH .",
            "GIT_EXTERNAL_DIFF=x git diff",
            "echo ${PATH:=.}",
            "echo $((a))",
            "echo ${a@P}",
            "echo ${!a}",
            "echo ${a[b]}",
            "[[ a -eq 1 ]]",
            "test -v a",
            "ls() { :; }",
            "echo {PATH}>/dev/null",
            "time -o x ls",
            "cat ../outside/x",
            "cat out/x",
            "cat ou*/x",
            "cat ~/notes",
            "cat $HOME/notes",
            "cat $a",
            "cat {README.md,../outside/x}",
            "cd .. && ls",
            "cd && ls",
            "true || cd src && cat ../outside/x",
            "cd src | cat ../outside/x",
            "(cd src); cat ../outside/x",
            "grep -f../outside/x README.md",
            "grep -R a .",
            "grep --label -A a ../outside/x",
            "grep -- -a ../outside/x",
            "jq -C . ../outside/x",
            "jq -n 'import \"x\" as $x; $x'",
            "cat ../[[=o=]]utside/x",
            "cat < ../outside/x",
            "ls | xargs cat",
            "echo hi > /dev/tcp/localhost/1",
            "echo \\$'\\'; touch x; echo '\\'",
            "cat <<EOF\nEO\\\nF\ntouch x\nEOF",
            "echo \"$\\\n(touch x)\"",
            "echo $(echo # )\ntouch x)",
            "echo if [[ a || touch x || ]]",
            "echo \"${a:-'$(touch x)'}\"",
            "echo 'open",
        ],
    );
}

#[test]
fn a_pattern_covers_each_part_alone() {
    let scene = Scene::new()
        .allow("Bash(npm test *), Bash(git commit:*) Bash(make), Bash(find *), Bash(A=1 cargo *), Bash(ls*)");
    scene.commands(
        Allow,
        &[
            "npm test",
            "npm  'test' -- -u 2>&1 | tail -3",
            "NODE_ENV=test nice -n 5 timeout 9 npm test",
            "make && make",
            "lsof",
            "A=1 cargo b",
            "git commit -m \"$(cat <<'EOF'\nDon't stop :) `x`\n\nEOF\n)\"",
            "ls | xargs npm test",
            "cd src && npm test",
        ],
    );
    scene.commands(
        Ask,
        &[
            "npm testx",
            "npm test; touch x",
            "npm test & touch x",
            "npm test\ntouch x",
            "npm test $(touch x)",
            "npm test > x",
            "make all",
            "LD_PRELOAD=x npm test",
            "env npm test",
            "sudo npm test",
            "sh -c 'npm test'",
            "./timeout 1 npm test",
            "timeout $a npm test",
            "'npm test /x'",
            "ls_=1 touch x",
            "find . -delete",
            "xargs make",
            "xargs -I{} npm test",
            "npm test \"",
        ],
    );
}

#[test]
fn a_deny_sees_through_other_spellings() {
    let scene = Scene::new()
        .allow("Bash")
        .deny("Bash(git push *), Bash(./ship.sh *), Bash(curl * | tee *)");
    scene.commands(
        Deny,
        &[
            "git push",
            "g\"i\"t pu\\sh",
            "$'git' push",
            "/usr/bin/git push",
            "git -C . -c a=b --no-pager push origin",
            "A=1 git push",
            "env -i -u B A=1 git push",
            "env -S 'git push'",
            "sudo -Eu me git push",
            "bash -lc 'git push'",
            "sh -eo pipefail -c 'ls; git push'",
            "eval git push",
            "xargs -n1 git push",
            "find . -exec git push {} +",
            "bash <<EOF\ngit push\nEOF",
            "sh <<< 'git push'",
            "trap 'git push' EXIT",
            "f() { git push; }",
            "watch -n1 'git push'",
            "flock x -c 'git push'",
            "exec git push",
            "coproc git push",
            "for ((i=0; i<$(git push); i++)); do :; done",
            "select a in b; do git push; done",
            "echo 'open; git push",
            "\"$bin\"/git push",
            "bash ship.sh",
            ". ./ship.sh",
            "sh < ship.sh",
            "curl a | tee b",
        ],
    );
    scene.commands(
        Ask,
        &[
            "a=push; git $a",
            "$a push",
            "git {push,}",
            "/usr/bin/gi? push",
            "echo git push | sh",
            "echo push | xargs git",
            "git -c alias.p=push p",
            "eval \"$a\"",
            "git $'\\x70ush'",
        ],
    );
    scene.commands(
        Allow,
        &[
            "git pull",
            "echo git push",
            "git commit -m 'git push'",
            "git log $a",
            "git -C \"$a\" status",
            "echo $((a + 1))",
            "cat ship.sh",
            "command -v git push",
        ],
    );
}

#[test]
fn a_denied_option_is_found_wherever_it_stands() {
    let scene = Scene::new()
        .allow("Bash")
        .deny("Bash(git commit --no-verify *), Bash(rm -rf *)");
    scene.commands(
        Deny,
        &["git commit -m x --no-verify", "rm -fr a", "rm a -r -f"],
    );
    scene.commands(
        Allow,
        &["git commit -m x", "git push --no-verify", "rm -f a"],
    );
}

#[test]
fn bare_bash_redirects_only_inside_the_workspace() {
    let scene = Scene::new()
        .link("out", "../outside")
        .link("dangling", "../outside/new");
    let rights = skill(&scene.rights(), "Bash");
    scene.commands_of(
        &rights,
        Allow,
        &[
            "make > log 2>&1",
            "echo x > \"$file\"",
            "cat > src/b.rs <<'EOF'\nfn 'a(\nEOF",
            "echo 'open",
            "cat ../outside/x",
        ],
    );
    scene.commands_of(
        &rights,
        Deny,
        &[
            "echo x > ../outside/y",
            "echo x > out/y",
            "echo x > dangling",
            "echo x > ~/y",
            "cd .. && echo x > y",
            "sh -c 'echo x > ../y'",
        ],
    );
    scene.commands_of(&rights, Ask, &["echo x > .git/config"]);
    let refusal = scene.refusal(&rights, "Bash echo x > /opt/x");
    assert!(
        refusal.allow.is_none() && refusal.reason.contains("--add-dir"),
        "{refusal}"
    );
}

#[test]
fn simple_commands_are_listed_without_wrappers() {
    let commands =
        simple_commands("A=1 timeout 5 env B=2 make 'a b' > x && sh -c './check.sh $(pwd)'")
            .unwrap();
    assert_eq!(
        commands,
        [
            vec!["make", "a b"],
            vec!["pwd"],
            vec!["./check.sh", "$(pwd)"]
        ]
    );
    assert_eq!(simple_commands("if x"), None);
}

#[test]
fn deep_and_long_commands_are_refused_without_harm() {
    let scene = Scene::new().allow("Bash(echo *)").deny("Bash(git push *)");
    let pieces = [
        ("$(", ")"),
        ("\"$(", ")\""),
        ("${a:-", "}"),
        ("$((", "))"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("<(", ")"),
        ("a=(", ")"),
        ("a[", "]"),
        ("if ", "; then :; fi"),
        ("case a in a) ", " esac"),
        ("coproc ", ""),
        ("eval ", ""),
        ("env ", ""),
        ("nice ", ""),
        ("f() { ", "; }"),
        ("{a,", "}"),
    ];
    let rights = scene.rights();
    for (open, close) in pieces {
        for depth in [6, 12, 24, 48, 3000] {
            for close in [close, ""] {
                let command = format!("Bash {}touch x{}", open.repeat(depth), close.repeat(depth));
                let decision = scene.decide(&rights, &command);
                assert!(
                    decision != Decision::Allow || open == "a=(",
                    "{open} {depth}"
                );
            }
        }
    }
    scene.commands(
        Ask,
        &[
            "echo 99999999999999999999>x ~99999999999999999999",
            &format!("echo {}", "a".repeat(300_000)),
            &format!("echo{}", " */*".repeat(300)),
        ],
    );
}

#[test]
fn options_between_its_words_hide_no_command_from_a_deny() {
    let rules = "Bash(kubectl delete *), Bash(git push origin main:*), Bash(terraform apply*), Bash(make deploy *), \
        Bash(docker compose down *), Bash(prisma migrate reset *), Bash(cargo publish *), Bash(git commit -n *)";
    let hidden = [
        "kubectl -n prod delete pod x",
        "git push -u origin main",
        "terraform -chdir=infra apply",
        "make -s deploy",
        "make ENV=prod deploy",
        "docker compose -f a.yml down",
        "npx prisma@latest migrate reset",
        "cargo +nightly publish",
        "git commit -am x -n",
    ];
    let scene = Scene::new().allow("Bash").deny(rules);
    scene.commands(Deny, &hidden).commands(
        Allow,
        &[
            "kubectl -n prod get pod delete",
            "git push -u origin topic",
            "terraform -chdir=infra plan apply",
            "docker compose -f a.yml logs down",
            "npx prisma@latest migrate dev",
            "echo -n make deploy",
            "cargo -q test publish",
            "git commit -m '- new thing'",
        ],
    );
    Scene::new().allow(rules).commands(Ask, &hidden);
    Scene::new()
        .allow("Bash")
        .deny("Bash(git checkout main *)")
        .commands(Deny, &["git checkout -q main", "git checkout -B main"])
        .commands(Allow, &["git checkout -b fix main"]);
}

#[test]
fn everyday_ways_to_look_need_no_rule() {
    let scene = Scene::new().file(".env", "");
    scene.commands(
        Allow,
        &[
            "sed -n '/def/,/pass/p' README.md",
            "sed -n -e 1,2p -e '$p' README.md",
            r"sed '/^[[:space:]]*#/d; s/a\/b/c/g' README.md",
            "jq .imports package.json",
            "jq . import.json",
            "jq '.[\"include\"]' a.json",
            "git symbolic-ref --short HEAD",
            "git branch -a --no-color",
            "cat src/{a,b}.rs",
            "grep -rln KEY .",
            "grep -r -l KEY .",
        ],
    );
    scene.commands(
        Ask,
        &[
            "sed -n '/a/w x' README.md",
            "sed -n -e 1p -e 'w x' README.md",
            "sed 's/a/b/;e id' README.md",
            "sed 's/[]/]/g;s/w x/p' README.md",
            "sed 's/[[:alpha:]/]/g;s/w x/p' README.md",
            "sed 'w x' -e p",
            "jq -n 'include\"x\"; .'",
            "git symbolic-ref HEAD refs/heads/x",
            "git symbolic-ref -d HEAD",
            "git branch --no-color new",
            "sort {-o,x}",
            "timeout {5,cat,.env}",
            "{cd,src}",
            "cat {src/{a,b},../outside/x}",
        ],
    );
    scene.commands(Deny, &["grep -r -e -l .", "grep -rn KEY ."]);
}
