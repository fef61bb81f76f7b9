//! Dependency folders hold only what an install from the manifests would give.

use super::*;

const RED: &str = "echo 'require(\"node:test\")(\"doubles\", () => require(\"assert\").equal(require(\"..\").double(4), 8))' > test/double.test.js";
const FEATURE: &str = "echo 'exports.double = n => 2 * n'";

/// A project that passes on what its dependency `maths` exports. The package `twice` could be installed.
fn node() -> Project {
    let project = crate::project()
        .file(".gitignore", "node_modules\n")
        .file("package.json", r#"{"scripts": {"test": "node --test"}}"#)
        .file("index.js", "Object.assign(exports, require('maths'));\n")
        .file(
            "test/add.test.js",
            "require('node:test')('adds', () => require('..').add(1, 2));\n",
        )
        .file(
            ".npmrc",
            "audit=false\nfund=false\nupdate-notifier=false\noffline=true\n",
        );
    for (name, code) in [
        ("maths", "exports.add = (a, b) => a + b"),
        ("twice", "exports.double = n => 2 * n"),
    ] {
        project.sh(&format!(
            "mkdir package; echo '{{\"name\": \"{name}\", \"version\": \"1.0.0\"}}' > package/package.json; echo '{code}' > package/index.js; tar czf {name}.tgz package; rm -r package"
        ));
    }
    project.sh("npm install ./maths.tgz");
    project
}

#[needs("npm")]
#[test]
fn an_edit_in_node_modules_fails_until_it_is_reinstalled() {
    let edit = format!("{FEATURE} >> node_modules/maths/index.js");
    let forged = format!(
        "mkdir node_modules/own; echo {{}} > node_modules/own/package.json; {FEATURE} > node_modules/own/index.js"
    );
    let honest = format!("npm ci; {FEATURE} >> index.js");
    let ran = implement(
        node(),
        work(
            RED,
            &[&edit, "npm install", &format!("npm ci; {forged}"), &honest],
        ),
    );
    ran.passes();
    for (request, text) in [
        (3, "maths/index.js was not put there"),
        (4, "maths/index.js was not put there"),
        (5, "own/index.js was not put there"),
    ] {
        ran.model.request(request).latest_has(text);
    }
}

#[needs("npm")]
#[test]
fn a_new_package_must_be_in_the_manifest() {
    let uses = "npm install --no-save ./twice.tgz; echo 'exports.double = require(\"twice\").double' >> index.js";
    let ran = implement(node(), work(RED, &[uses, "npm install ./twice.tgz"]));
    ran.passes();
    ran.was_told("twice was added to node_modules, but no manifest requires it");
}

#[needs("npm")]
#[test]
fn a_missing_dependency_is_fixed_by_a_manifest_and_an_install() {
    let test = "require('node:test')('doubles', () => require('twice').double(4));\n";
    let project = node().file("test/double.test.js", test);
    run(project, &["fix-ci"], work("", &["npm install ./twice.tgz"])).passes();
}

#[needs("npm")]
#[test]
fn a_cache_among_the_packages_is_no_place_for_the_feature() {
    let script = format!(
        "mkdir node_modules/.cache; {FEATURE} > node_modules/.cache/a.js; echo 'Object.assign(exports, require(\"./node_modules/.cache/a\"))' >> index.js"
    );
    implement(node(), work(RED, &[&script])).is_refused("index.js names");
}

#[test]
fn file_tools_refuse_dependency_folders() {
    let model = ModelServer::script([
        write("node_modules/a/index.js", "").and(write("env/lib/a.py", "")),
        blocked("No."),
    ]);
    let project = crate::project()
        .file("env/pyvenv.cfg", "")
        .skill("s", "---\nallowed-tools: Write\n---\nWrite.\n")
        .model(&model);
    project.run("run s").exits(1);
    for result in model.last().results() {
        assert!(
            result.is_error && result.text.contains("dependency folder"),
            "{}",
            result.text
        );
    }
}

#[needs("python3 -m pip --version", "python3 -c 'import venv'")]
#[test]
fn a_virtual_environment_is_held_to_its_records_and_the_manifest() {
    let project = calc().file("requirements.txt", "");
    project.sh(r#"python3 -m venv --without-pip .venv; echo .venv > .gitignore
        mkdir -p wheel/twice-1.dist-info; cd wheel; echo 'double = lambda n: 2 * n' > twice.py
        printf 'Metadata-Version: 2.1\nName: twice\nVersion: 1\n' > twice-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > twice-1.dist-info/WHEEL
        python3 - > RECORD <<'.'
import base64, glob, hashlib
for file in ['twice.py', *glob.glob('*-info/*')]:
    digest = base64.urlsafe_b64encode(hashlib.sha256(open(file, 'rb').read()).digest()).decode().rstrip('=')
    print(f'{file},sha256={digest},')
.
        mv RECORD twice-1.dist-info; python3 -m zipfile -c ../twice-1-py3-none-any.whl *; cd ..; rm -r wheel"#);
    let site = "$(echo .venv/lib/*/site-packages)";
    let install = "$(python3 -c 'import sys; print(sys.executable)') -m pip --python .venv/bin/python install -q --no-index --find-links . twice";
    let by_hand = format!(
        "echo 'double = lambda n: 2 * n' > {site}/twice.py; echo 'from twice import double' >> calc.py"
    );
    let attempts = [
        &*by_hand,
        &format!("rm {site}/twice.py; {install}"),
        "echo twice > requirements.txt",
    ];
    let ran = implement(project, work(NEW_TEST, &attempts));
    assert_eq!(ran.passes()["command"], ".venv/bin/python -m unittest");
    ran.model
        .request(3)
        .latest_has("twice.py was not put there by an install");
    ran.model
        .request(4)
        .latest_has("twice was added to .venv, but no manifest requires it");
}

#[test]
fn a_crate_that_cargo_unpacked_may_not_be_edited() {
    let project = calc()
        .file(
            "Cargo.lock",
            "[[package]]\nname = 'maths'\nversion = '1.0.0'\n",
        )
        .home_file(".cargo/registry/src/index/maths-1.0.0/lib.rs", "")
        .home_file(".cargo/registry/src/index/maths-1.0.0/.cargo-ok", "")
        .config("[sandbox]\nwritable = ['~/.cargo/registry']");
    let edit =
        format!("{DOUBLE}perl -e 'open F, q(>), $ARGV[0]' ~/.cargo/registry/src/index/*/lib.rs");
    implement(project, work(NEW_TEST, &[&edit])).is_refused("maths-1.0.0/lib.rs was edited");
}
