//! `skillrun lsp`, over its real protocol.

use std::{
    io::BufReader,
    process::{Child, ChildStdout, Stdio},
};

use lsp_server::{Message, Notification, Request};
use skillrun_testkit::*;

use crate::project;

const SKILL: &str = "```skill\r\ninput env: string # where to\r\n```\r\n## Build\r\n```step\r\noutput tag: string = git.branch()\r\n```\r\n\
                     ## Ship\r\n```step\r\nverify \"🎉\" != build.tag\r\n```\r\n";

struct Editor {
    project: Project,
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Editor {
    fn start(project: Project) -> Self {
        let mut server = project
            .command("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut editor = Editor {
            project,
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
        };
        let answer = editor.ask(
            "initialize",
            json!({"capabilities": {}, "rootUri": editor.uri("")}),
        );
        assert_eq!(answer["result"]["capabilities"]["hoverProvider"], true);
        editor.tell("initialized", json!({}));
        editor
    }

    fn uri(&self, path: &str) -> String {
        url::Url::from_file_path(self.project.path(path))
            .unwrap()
            .into()
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn next(&mut self) -> Value {
        serde_json::to_value(Message::read(&mut self.replies).unwrap().unwrap()).unwrap()
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params).into());
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(Request::new(1.into(), method.into(), params).into());
        self.next()
    }

    /// Gives the parameters of the next notification.
    fn open(&mut self, path: &str, text: &str) -> Value {
        self.tell("textDocument/didOpen", json!({"textDocument": {"uri": self.uri(path), "languageId": "markdown", "version": 1, "text": text}}));
        self.next()["params"].take()
    }

    fn at(&mut self, method: &str, line: u32, character: u32) -> Value {
        let params = json!({"textDocument": {"uri": self.uri("my é.md")}, "position": {"line": line, "character": character}});
        self.ask(&format!("textDocument/{method}"), params)["result"].take()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({"start": {"line": line, "character": start}, "end": {"line": line, "character": end}})
}

#[test]
fn diagnostics_follow_the_typing() {
    let mut editor = Editor::start(project());
    let found =
        editor.open("my é.md", &SKILL.replace("build.tag", "build.tga"))["diagnostics"].take();
    assert_eq!(
        (&found[0]["range"], &found[0]["code"]),
        (&range(9, 21, 24), &json!("unknown-name"))
    );
    editor.tell("textDocument/didChange", json!({"textDocument": {"uri": editor.uri("my é.md"), "version": 2}, "contentChanges": [{"text": SKILL}]}));
    assert_eq!(
        editor.next()["params"],
        json!({"uri": editor.uri("my é.md"), "diagnostics": [], "version": 2})
    );
    assert_eq!(
        editor.open("README.md", "# Not a skill")["diagnostics"],
        json!([])
    );
}

#[test]
fn names_are_completed_explained_and_followed() {
    let mut editor = Editor::start(project());
    editor.open("my é.md", SKILL);
    assert_eq!(
        editor.at("completion", 9, 21),
        json!([{"label": "tag", "kind": 6, "detail": "string"}])
    );
    assert!(
        editor
            .at("completion", 5, 25)
            .as_array()
            .unwrap()
            .iter()
            .any(|item| item["label"] == "clean")
    );
    assert_eq!(
        editor.at("hover", 1, 7)["contents"]["value"],
        "env: string\n\nwhere to"
    );
    assert_eq!(
        editor.at("definition", 9, 22),
        json!({"uri": editor.uri("my é.md"), "range": range(5, 7, 10)})
    );

    let library = editor.at("definition", 5, 27);
    let file = url::Url::parse(library["uri"].as_str().unwrap())
        .unwrap()
        .to_file_path()
        .unwrap();
    let line = library["range"]["start"]["line"].as_u64().unwrap() as usize;
    assert!(
        editor
            .project
            .read(file)
            .lines()
            .nth(line)
            .unwrap()
            .starts_with("def branch(")
    );

    let outline = editor.at("documentSymbol", 0, 0);
    assert_eq!(
        json!([
            outline[0]["name"],
            outline[1]["name"],
            outline[1]["children"][0]["name"],
            outline[2]["name"]
        ]),
        json!(["env", "Build", "tag", "Ship"])
    );
}

#[test]
fn saving_a_file_checks_the_open_skills_again() {
    let mut editor = Editor::start(project());
    assert_eq!(
        editor.open("my é.md", "## A\n```step\nuse other\n```\n")["diagnostics"][0]["code"],
        "unknown-name"
    );
    editor.project.write_skill("other", "Do it.");
    editor.tell(
        "textDocument/didSave",
        json!({"textDocument": {"uri": editor.uri(".claude/skills/other/SKILL.md")}}),
    );
    assert_eq!(editor.next()["params"]["diagnostics"], json!([]));
}

#[test]
fn bad_requests_and_a_broken_project_do_not_stop_it() {
    let mut editor = Editor::start(project().config("not toml"));
    assert!(
        editor.open("my é.md", SKILL)["message"]
            .as_str()
            .unwrap()
            .contains("skillrun.toml")
    );
    assert_eq!(editor.next()["params"]["diagnostics"], json!([]));
    assert_eq!(
        editor.ask("textDocument/hover", json!({}))["error"]["code"],
        -32602
    );
    assert_eq!(
        editor.ask("textDocument/rename", json!({}))["error"]["code"],
        -32601
    );
    assert_eq!(editor.at("hover", 900, 900), Value::Null);
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert!(editor.server.wait().unwrap().success());
}
