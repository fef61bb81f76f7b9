//! `examples/chatbot`, between a run and a stand-in for a chat.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::Path,
    sync::mpsc,
    time::Duration,
};

use super::*;

const TOKEN: &str = "the-slash-command-token";

/// Sends a slash command as a chat does, and gives the status line.
fn slash(port: &str, token: &str, text: &str) -> String {
    let form = [("token", token), ("user_name", "ana"), ("text", text)];
    let body = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(form)
        .finish();
    let mut bot = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    write!(
        bot,
        "POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    BufReader::new(bot).lines().next().unwrap().unwrap()
}

#[needs("python3")]
#[test]
fn a_run_is_advised_questioned_rejected_and_approved_from_a_chat() {
    let (sender, posts) = mpsc::channel();
    let chat = WebServer::start(move |request| {
        let post: Value = serde_json::from_slice(&request.body).unwrap();
        sender
            .send(post["text"].as_str().unwrap().to_owned())
            .unwrap();
        Page::new(200, "text/plain", "")
    });
    let next_post_has = |part: &str| {
        let post = posts.recv_timeout(Duration::from_secs(180)).unwrap();
        assert!(post.contains(part), "no {part:?} in\n{post}");
    };
    let model = ModelServer::script([
        bash(HOLD),
        text("It waits for a file."),
        blocked("I am stuck."),
        mend(),
        done("Shorter now."),
    ]);
    let skill = dedent(FIX)
        + "## Ship\n```step\napprove \"Ship it?\"\nrun `touch shipped`\nidempotent\non reject goto fix max 1\n```\n";
    let programs = Path::new(env!("CARGO_BIN_EXE_skillrun")).parent().unwrap();
    let project = fixing(&skill, &model)
        .file(
            ".claude/settings.json",
            include_str!("../../../examples/chatbot/settings.json"),
        )
        .var(
            "PATH",
            format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()),
        )
        .var("CHAT_WEBHOOK", chat.url());
    let mut python = project.program("python3");
    python.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/chatbot/bot.py"),
        "0",
    ]);
    python.env("CHAT_TOKEN", TOKEN);
    let bot = Running::start(python);
    wait_until("the bot's port", || bot.stdout().ends_with('\n'));
    let port = bot.stdout().trim().to_owned();
    let say = |text| assert!(slash(&port, TOKEN, text).contains("200"));

    let running = project.spawn("run fix");
    project.wait_for("held");
    say("ask What is it doing?");
    next_post_has("It waits for a file.");
    say("tell --keep it short");
    next_post_has("has the advice");
    release(&project);
    running.wait().exits(1);
    next_post_has("I am stuck.");
    model.last().latest_has("--keep it short");

    say("resume Just write the file");
    next_post_has("Ship it?");
    model.last().has("Just write the file");
    assert!(slash(&port, "a guess", "approve ship").contains("403"));
    wait_until_idle(&project);
    say("reject ship Too long");
    next_post_has("Rejected by ana");
    model.last().has("Too long");
    assert!(!project.exists("shipped"));
    wait_until_idle(&project);
    say("approve ship");
    next_post_has("Shorter now.");
    assert!(project.exists("shipped"));
}

/// A run holds the workspace until its Handoff hook has returned.
fn wait_until_idle(project: &Project) {
    wait_until("the run to let go", || {
        project
            .run("resume --approve none")
            .stderr
            .contains("is not waiting")
    });
}
