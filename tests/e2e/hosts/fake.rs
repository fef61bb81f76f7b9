//! A stand-in for a host: it runs the hooks and the MCP server that `attach` wrote, as the real ones do.

use std::{
    cell::{Cell, RefCell},
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use skillrun_testkit::*;

pub struct FakeHost<'a> {
    project: &'a Project,
    session: &'static str,
    is_codex: bool,
    settings: Value,
    server: RefCell<(Child, Lines<BufReader<ChildStdout>>)>,
    calls: Cell<u32>,
    /// The result that it gives the next forms.
    pub form_result: RefCell<Value>,
    /// Everything that the person was shown.
    pub shown: RefCell<String>,
}

impl<'a> FakeHost<'a> {
    /// `agent` is "claude" or "codex".
    pub fn start(project: &'a Project, agent: &str, session: &'static str) -> Self {
        let is_codex = agent == "codex";
        let file = if is_codex {
            ".codex/hooks.json"
        } else {
            ".claude/settings.local.json"
        };
        if !project.exists(file) {
            project.run(["attach", agent]).passes();
        }
        let mut command = project.command("host mcp");
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let host = Self {
            project,
            session,
            is_codex,
            settings: serde_json::from_str(&project.read(file)).unwrap(),
            server: RefCell::new((server, lines)),
            calls: Cell::new(0),
            form_result: RefCell::new(json!({"action": "cancel"})),
            shown: RefCell::default(),
        };
        let client = json!({"name": "fake", "version": "1"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": client});
        host.request("initialize", params);
        host.send(json!({"method": "notifications/initialized"}));
        host
    }

    /// Null if the hook says nothing.
    pub fn hook(&self, event: &str, mut input: Value) -> Value {
        input["hook_event_name"] = event.into();
        input["session_id"] = self.session.into();
        input["cwd"] = json!(self.project.workspace());
        input["transcript_path"] = json!(self.project.root().join("transcript"));
        let groups = self.settings["hooks"][event].as_array().unwrap();
        let mut command = self.project.program("sh");
        command.args([
            "-c",
            groups.last().unwrap()["hooks"][0]["command"]
                .as_str()
                .unwrap(),
        ]);
        let mut running = Running::start(command);
        running.send(&input.to_string());
        let output = running.wait().passes();
        let answer: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        *self.shown.borrow_mut() += answer["systemMessage"].as_str().unwrap_or_default();
        answer
    }

    /// Gives what the model is told, or the reason why the prompt is refused, after "refused: ".
    pub fn types(&self, prompt: &str) -> String {
        let typed = if self.is_codex {
            prompt.replacen('/', "$", 1)
        } else {
            prompt.to_owned()
        };
        let mut answer = self.hook("UserPromptSubmit", json!({"prompt": typed}));
        if let Some(command) = typed.strip_prefix('/') {
            let (name, arguments) = command.split_once(' ').unwrap_or((command, ""));
            let input = json!({"command_name": name, "command_args": arguments, "prompt": typed});
            answer = self.hook("UserPromptExpansion", input);
        }
        match answer["reason"].as_str() {
            Some(reason) => format!("refused: {reason}"),
            None => text_at(&answer, "additionalContext"),
        }
    }

    /// The hook's decision about a call, and its reason.
    pub fn asks(&self, tool: &str, input: Value) -> (String, String) {
        let answer = self.hook("PreToolUse", self.new_call(tool, input));
        (
            text_at(&answer, "permissionDecision"),
            text_at(&answer, "permissionDecisionReason"),
        )
    }

    /// Runs a command unless the hook denies it. Gives the reason if it does.
    pub fn bash(&self, script: &str) -> Result<(), String> {
        let mut call = self.new_call("Bash", json!({"command": script}));
        let answer = self.hook("PreToolUse", call.clone());
        if text_at(&answer, "permissionDecision") == "deny" {
            return Err(text_at(&answer, "permissionDecisionReason"));
        }
        let mut command = self.project.program("bash");
        command.args(["-c", script]);
        let output = Running::start(command).wait();
        let item = json!({"id": call["tool_use_id"], "exit_code": output.code});
        self.project.write(
            "../transcript",
            &json!({"payload": {"item": item}}).to_string(),
        );
        let (event, field, value) = match (self.is_codex, output.code) {
            (true, _) => ("PostToolUse", "tool_response", json!(output.stdout)),
            (false, 0) => (
                "PostToolUse",
                "tool_response",
                json!({"stdout": output.stdout}),
            ),
            (false, _) => ("PostToolUseFailure", "error", json!(output.stdout)),
        };
        call[field] = value;
        self.hook(event, call);
        Ok(())
    }

    pub fn done(&self) -> String {
        let call = self.new_call("mcp__skillrun__FinishStep", json!({}));
        let answer = self.hook("PreToolUse", call.clone());
        if text_at(&answer, "permissionDecision") == "deny" {
            return text_at(&answer, "permissionDecisionReason");
        }
        let reply = self.done_as(call["tool_use_id"].as_str().unwrap());
        self.hook("PostToolUse", call);
        reply
    }

    /// Calls FinishStep without telling a hook.
    pub fn done_as(&self, id: &str) -> String {
        let result = self.request("tools/call", self.finish_params(id));
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    fn finish_params(&self, id: &str) -> Value {
        let key = if self.is_codex {
            "callId"
        } else {
            "claudecode/toolUseId"
        };
        let arguments = json!({"status": "done", "summary": "Done."});
        json!({"name": "FinishStep", "arguments": arguments, "_meta": {key: id}})
    }

    /// Calls FinishStep, and closes the connection once its checks have made this file.
    pub fn hangs_up_at(&self, file: &str) {
        let call = self.new_call("mcp__skillrun__FinishStep", json!({}));
        self.hook("PreToolUse", call.clone());
        let params = self.finish_params(call["tool_use_id"].as_str().unwrap());
        self.send(json!({"id": "last", "method": "tools/call", "params": params}));
        self.project.wait_for(file);
        drop(self.server.borrow_mut().0.stdin.take());
    }

    /// Ends the model's turn. Gives the reason if it is sent back.
    pub fn stops(&self) -> Option<String> {
        let answer = self.hook("Stop", json!({"last_assistant_message": "I give up."}));
        answer["reason"].as_str().map(str::to_owned)
    }

    pub fn new_call(&self, tool: &str, input: Value) -> Value {
        let id = format!(
            "{}-{}",
            self.session,
            self.calls.replace(self.calls.get() + 1)
        );
        json!({"tool_name": tool, "tool_input": input, "tool_use_id": id})
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(
            self.server.borrow_mut().0.stdin.as_mut().unwrap(),
            "{message}"
        )
        .unwrap();
    }

    fn request(&self, method: &str, params: Value) -> Value {
        let id = self.calls.replace(self.calls.get() + 1);
        self.send(json!({"id": id, "method": method, "params": params}));
        loop {
            let line = self.server.borrow_mut().1.next().unwrap().unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            match message["method"].as_str() {
                None => return message["result"].clone(),
                Some("elicitation/create") => {
                    *self.shown.borrow_mut() += message["params"]["message"].as_str().unwrap();
                    self.send(json!({"id": message["id"], "result": *self.form_result.borrow()}));
                }
                Some(_) => {}
            }
        }
    }
}

impl Drop for FakeHost<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.hook("SessionEnd", json!({}));
        }
        let server = &mut self.server.get_mut().0;
        let _ = server.kill();
        let _ = server.wait();
    }
}

fn text_at(answer: &Value, field: &str) -> String {
    answer["hookSpecificOutput"][field]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}
