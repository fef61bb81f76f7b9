//! `show --html` writes a run as one page.

use skillrun_testkit::*;

use crate::project;

const MARKUP: &str = "</pre><script>document.title='forged'</script><img src=x onerror=alert(1)>";

fn failed_run() -> Project {
    let model = ModelServer::script([
        edit("问候.txt", "你好", MARKUP)
            .usage(800, 100)
            .cached(3000),
        text(MARKUP).and(bash("sudo reboot")).usage(100, 10),
        done(MARKUP).usage(100, 10),
    ]);
    let skill = r#"
        ---
        allowed-tools: Edit
        ---
        ## 准备 "环境"
        ```step
        id prepare
        run `echo ready`
        verify `echo "4$((1 + 1)) tests pass"`
        ```
        ## 实现功能
        改写问候语。
        ```step
        id build
        verify `cat 问候.txt; false`
        retry 0
        ```
        ## 发布
        ```step
        id ship
        run `true`
        ```
    "#;
    let project = project()
        .skill("greet", skill)
        .file("问候.txt", "你好\n")
        .git()
        .model(&model);
    project.run("run greet").exits(1);
    project.run("show --html ../report/run.html").passes();
    project
}

#[test]
fn the_page_holds_the_run_and_nothing_from_outside() {
    let page = failed_run().read("../report/run.html");
    for text in [
        "greet failed at &quot;实现功能&quot;",
        "class=\"node passed\"",
        "class=\"node failed\"",
        "class=\"node pending\"",
        "class=\"bar failed\"",
        "<pre>ready</pre>",
        "42 tests pass",
        "sudo reboot",
        "<span class=\"removed\">-你好</span>",
        "<span class=\"added\">+&lt;/pre&gt;&lt;script&gt;",
        "<strong>75%</strong>",
        "skillrun resume",
    ] {
        assert!(page.contains(text), "no {text:?} in\n{page}");
    }
    for text in ["<script", "<img", "<link", "url(", "://"] {
        assert!(!page.contains(text), "{text:?} in\n{page}");
    }
}

#[test]
fn the_diff_leaves_out_what_may_hold_a_secret() {
    let skill = "
        ## Configure
        ```step
        secret DEPLOY_URL
        run `echo \"$DEPLOY_URL\" > url.txt; printf 'KEY=%s-key' local > .env; printf 'plain %s' words > notes.txt`
        verify changed(\"notes.txt\")
        ```
    ";
    let project = project()
        .skill("configure", skill)
        .git()
        .var("DEPLOY_URL", "hunter2-hunter2");
    project.run("run configure").passes();
    project.run("show --html ../run.html").passes();
    let page = project.read("../run.html");
    assert!(
        page.contains("+plain words")
            && page.contains("url.txt</code><span class=\"note\">withheld"),
        "{page}"
    );
    assert!(
        !page.contains("hunter2") && !page.contains("local-key"),
        "{page}"
    );

    let project = project.without_var("DEPLOY_URL");
    project
        .run("show --html ../run.html")
        .passes()
        .stderr_has("the page has no diff")
        .stderr_has("DEPLOY_URL");
    let page = project.read("../run.html");
    assert!(
        page.contains("url.txt</code>")
            && !page.contains("hunter2")
            && !page.contains("plain words"),
        "{page}"
    );
}

#[test]
#[ignore = "needs Chromium; run .ci/interop"]
fn interop_chromium_lays_the_page_out() {
    let project = failed_run();
    let probe = r#"<body><iframe src="run.html" width="WIDTH" height="800"></iframe><script>
        onload = () => {
            const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
            const colour = (element, property) => frames[0].getComputedStyle(element)[property];
            document.body.textContent = "PROBE" + JSON.stringify({
                title: page.title,
                foreign: all("script, img").length,
                overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
                colours: new Set(all(".node").map((node) => colour(node, "borderTopColor"))).size,
                open: all(".step[open] > summary .title").map((title) => title.textContent),
                dark: parseInt(colour(page.body, "backgroundColor").slice(4)) < 128,
            }) + "PROBE";
        };
    </script>"#;
    for (width, dark) in [("1200", false), ("380", true)] {
        project.write("../report/probe.html", &probe.replace("WIDTH", width));
        let mut chromium = project.program("chromium");
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--allow-file-access-from-files",
            "--dump-dom",
        ]);
        chromium.args([
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]);
        chromium.arg(format!(
            "--blink-settings=preferredColorScheme={}",
            u8::from(!dark)
        ));
        chromium.arg(project.root().join("report/probe.html"));
        let output = Running::start(chromium).wait().passes();

        let seen: Value =
            serde_json::from_str(output.stdout.split("PROBE").nth(1).unwrap()).unwrap();
        let title = "✗ greet failed at \"实现功能\"";
        assert_eq!(
            seen,
            json!({"title": title, "foreign": 0, "overflows": false, "colours": 3, "open": ["实现功能"], "dark": dark})
        );
    }
}
