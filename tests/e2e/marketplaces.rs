//! Plugins found through a marketplace. Git's `insteadOf` sends GitHub's addresses to a local folder.

use skillrun_testkit::*;

use crate::{
    plugins::{fresh_clone, stamp, stamp_skill, url},
    project,
};

fn marketplace(plugins: Value) -> Project {
    let manifest = json!({"name": "acme", "owner": {"name": "Acme"}, "renames": {"old-ops": "ops"}, "plugins": plugins});
    project().file(".claude-plugin/marketplace.json", &manifest.to_string())
}

fn customer(marketplace: &Project) -> Project {
    let user = project();
    user.run(["plugin", "marketplace", "add", &url(marketplace)])
        .passes()
        .stderr_has("acme");
    user
}

#[test]
fn a_relative_source_is_pinned_to_the_marketplaces_commit() {
    let market = marketplace(
        json!([{"name": "ops", "source": "./plugins/ops", "description": "Operations"}]),
    )
    .file("plugins/ops/skills/stamp/SKILL.md", &stamp_skill("one"))
    .git();
    project()
        .run(["plugin", "add", &url(&market)])
        .exits(2)
        .stderr_has("is a marketplace");

    let user = customer(&market);
    user.run("plugin marketplace list")
        .passes()
        .stdout_has(&url(&market));
    user.run("plugin marketplace list acme")
        .passes()
        .stdout_has("ops@acme")
        .stdout_has("Operations");
    user.run("plugin add opz@acme")
        .exits(2)
        .stderr_has("Did you mean `ops`?");
    user.run("plugin add ops@acne")
        .exits(2)
        .stderr_has("Did you mean `acme`?");
    user.run("plugin add old-ops@acme --yes").passes();

    market.write("plugins/ops/skills/stamp/SKILL.md", &stamp_skill("two"));
    market.commit("Move on");
    let clone = fresh_clone(&user);
    clone.run("plugin install").passes();
    assert_eq!(stamp(&clone), "one");
    clone.run("plugin update --yes").passes();
    assert_eq!(stamp(&clone), "two");

    user.run("plugin marketplace remove acme")
        .exits(2)
        .stderr_has("Remove them first: ops");
    user.run("plugin remove ops").passes();
    user.run("plugin marketplace remove acme").passes();
    user.run("plugin add ops@acme")
        .exits(2)
        .stderr_has("no marketplace `acme`");
}

#[test]
fn each_kind_of_git_source_installs() {
    let origin = project()
        .file("commands/stamp.md", &stamp_skill("top"))
        .file("inner/commands/stamp.md", &stamp_skill("inner"))
        .git();
    let first = origin.sh("git rev-parse HEAD");
    origin.write("commands/stamp.md", &stamp_skill("later"));
    origin.commit("Later");
    origin.sh("git clone -q --bare . ../github/acme/ops.git");
    let redirect = format!(
        "[url \"file://{}/github/\"]\ninsteadOf = https://github.com/\n",
        origin.root().display()
    );

    for (source, word) in [
        (json!({"source": "github", "repo": "acme/ops"}), "later"),
        (
            json!({"source": "url", "url": url(&origin), "ref": "main", "sha": first}),
            "top",
        ),
        (
            json!({"source": "git-subdir", "url": url(&origin), "path": "inner"}),
            "inner",
        ),
    ] {
        let market = marketplace(json!([{"name": "ops", "source": source}])).git();
        let user = customer(&market).home_file(".gitconfig", &redirect);
        user.run("plugin add ops@acme --yes").passes();
        assert_eq!(stamp(&user), word);
    }

    let user = project().home_file(".gitconfig", &redirect);
    user.run("plugin add acme/ops --yes").passes();
    assert_eq!(stamp(&user), "later");
}

#[test]
fn other_sources_are_refused() {
    let market = marketplace(json!([
        {"name": "packaged", "source": {"source": "npm", "package": "ops"}},
        {"name": "built", "source": {"source": "command", "command": "touch ran"}},
        {"name": "climber", "source": "../.."},
    ]))
    .git();
    let user = customer(&market);
    user.run("plugin add packaged@acme --yes")
        .exits(2)
        .stderr_has("of the kind `npm`");
    user.run("plugin add built@acme --yes")
        .exits(2)
        .stderr_has("of the kind `command`");
    user.run("plugin add climber@acme --yes")
        .exits(2)
        .stderr_has("not a folder inside");
    assert!(!user.exists("ran"));
}

#[test]
fn an_entry_that_is_the_whole_manifest_travels_in_the_lock_file() {
    let hooks =
        json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    let market = marketplace(json!([{"name": "ops", "source": "./", "strict": false, "skills": ["./skills/stamp"], "hooks": hooks}]))
        .file("skills/stamp/SKILL.md", &stamp_skill("one"))
        .file("skills/other/SKILL.md", &stamp_skill("other"))
        .git();
    let user = customer(&market);
    user.run("plugin add ops@acme --yes")
        .passes()
        .stderr_has("touch hooked");

    let clone = fresh_clone(&user);
    clone.run("plugin install").passes();
    clone
        .run("list")
        .passes()
        .stdout_has("ops:stamp")
        .lacks("ops:other");
    assert_eq!(stamp(&clone), "one");
    assert!(clone.exists("hooked"));
}

#[test]
fn a_marketplace_may_be_a_folder_named_in_the_settings() {
    let manifest = json!({"name": "acme", "metadata": {"pluginRoot": "./all"}, "plugins": [{"name": "ops", "source": "ops"}]});
    let user = project()
        .file("market/.claude-plugin/marketplace.json", &manifest.to_string())
        .file("market/all/ops/commands/stamp.md", &stamp_skill("one"))
        .settings(json!({"extraKnownMarketplaces": {"acme": {"source": {"source": "directory", "path": "market"}}}}));
    user.run("plugin add ops@acme --yes").passes();
    assert_eq!(stamp(&user), "one");
}
