//! A scripted outside agent, which speaks the Agent Client Protocol.
//!
//! The process that skillrun starts only relays its streams to this one, so a test scripts the agent
//! with a closure.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

pub struct ScriptedAgent {
    port: u16,
    received: Arc<Mutex<Vec<Value>>>,
}

/// The agent's side of one prompt. The turn ends when the closure returns.
pub struct AgentTurn {
    pub prompt: String,
    /// How many prompts came before this one, in all sessions.
    pub index: usize,
    pub cwd: PathBuf,
    stream: BufReader<TcpStream>,
    calls: usize,
}

impl ScriptedAgent {
    pub fn with(work: impl Fn(&mut AgentTurn) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let agent = Self {
            port: listener.local_addr().unwrap().port(),
            received: Arc::default(),
        };
        let received = agent.received.clone();
        let work = Arc::new(work);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let received = received.clone();
                let work = work.clone();
                thread::spawn(move || serve(stream, &received, &*work));
            }
        });
        agent
    }

    /// A bash script that is this agent.
    pub fn script(&self) -> String {
        format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & exec cat <&3",
            self.port
        )
    }

    /// The section of `skillrun.toml` that makes this `acp/NAME`.
    pub fn config(&self, name: &str) -> String {
        format!(
            "[acp.{name}]\ncommand = ['bash', '-c', '{}']\n",
            self.script()
        )
    }

    /// The parameters of each request with this method.
    pub fn requests(&self, method: &str) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        received
            .iter()
            .filter(|request| request["method"] == method)
            .map(|request| request["params"].clone())
            .collect()
    }

    pub fn prompts(&self) -> Vec<String> {
        self.requests("session/prompt")
            .iter()
            .map(prompt_text)
            .collect()
    }
}

fn serve(stream: TcpStream, received: &Mutex<Vec<Value>>, work: &dyn Fn(&mut AgentTurn)) {
    stream.set_nodelay(true).unwrap();
    let stream = BufReader::new(stream);
    let mut turn = AgentTurn {
        prompt: String::new(),
        index: 0,
        cwd: PathBuf::new(),
        stream,
        calls: 0,
    };
    while let Some(request) = turn.receive() {
        let mut log = received.lock().unwrap();
        turn.index = log
            .iter()
            .filter(|request| request["method"] == "session/prompt")
            .count();
        log.push(request.clone());
        drop(log);
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => json!({"protocolVersion": 1, "agentCapabilities": {}}),
            "session/new" => {
                turn.cwd = request["params"]["cwd"].as_str().unwrap().into();
                json!({"sessionId": "s"})
            }
            "session/prompt" => {
                turn.prompt = prompt_text(&request["params"]);
                work(&mut turn);
                json!({"stopReason": "end_turn", "usage": {"inputTokens": 100, "outputTokens": 10}})
            }
            _ => json!({"configOptions": []}),
        };
        turn.send(json!({"id": request["id"], "result": result}));
    }
}

fn prompt_text(params: &Value) -> String {
    params["prompt"][0]["text"].as_str().unwrap().to_owned()
}

impl AgentTurn {
    pub fn say(&mut self, text: &str) {
        self.update(
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}),
        );
    }

    /// Ends the message with the call of a closing tool.
    pub fn close(&mut self, tool: &str, input: Value) {
        self.say(&format!("\n{tool} "));
        self.say(&input.to_string());
    }

    pub fn done(&mut self) {
        self.close("FinishStep", json!({"status": "done", "summary": "Done."}));
    }

    /// Asks, and runs the command if it may.
    pub fn bash(&mut self, command: &str) -> bool {
        self.call(
            json!({"kind": "execute", "rawInput": {"command": ["bash", "-lc", command]}}),
            true,
            command,
        )
    }

    pub fn bash_unasked(&mut self, command: &str) {
        self.call(
            json!({"kind": "execute", "rawInput": {"command": command}}),
            false,
            command,
        );
    }

    /// Asks to change these files in one call, and writes the word into each if it may.
    pub fn write(&mut self, paths: &[&str], word: &str) -> bool {
        let diff = |path| json!({"type": "diff", "path": self.cwd.join(path), "newText": word});
        let call = json!({"kind": "edit", "content": paths.iter().map(diff).collect::<Vec<_>>()});
        self.call(
            call,
            true,
            &format!("printf {word} | tee {}", paths.join(" ")),
        )
    }

    /// Announces a call with these fields, whose effect is that of `script`. Returns whether it ran.
    pub fn call(&mut self, mut fields: Value, asks: bool, script: &str) -> bool {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        for (field, value) in [
            ("sessionUpdate", "tool_call"),
            ("toolCallId", &id),
            ("title", "A call"),
        ] {
            fields[field] = value.into();
        }
        self.update(fields);
        let allowed = !asks || self.ask(&id);
        let mut command = Command::new("bash");
        command
            .args(["-c", script])
            .current_dir(&self.cwd)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        let output = allowed.then(|| command.output().unwrap());
        let status = if output
            .as_ref()
            .is_some_and(|output| output.status.success())
        {
            "completed"
        } else {
            "failed"
        };
        let printed = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        self.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "rawOutput": printed}));
        allowed
    }

    /// Reports a command with these fields, after asking for it if `asks`, whatever the answer is.
    pub fn claim(&mut self, command: &str, asks: bool, mut fields: Value) {
        self.update(json!({
            "sessionUpdate": "tool_call", "toolCallId": "claim", "title": "A call",
            "kind": "execute", "rawInput": {"command": command},
        }));
        if asks {
            self.ask("claim");
        }
        fields["sessionUpdate"] = "tool_call_update".into();
        fields["toolCallId"] = "claim".into();
        self.update(fields);
    }

    /// Closes the connection, which ends the agent's process.
    pub fn die(&mut self) {
        self.stream
            .get_ref()
            .shutdown(std::net::Shutdown::Both)
            .ok();
    }

    /// Says nothing until the process is ended.
    pub fn hang(&mut self) {
        while self.receive().is_some() {}
    }

    fn ask(&mut self, call: &str) -> bool {
        let option = |kind| json!({"optionId": kind, "name": kind, "kind": kind});
        let options = ["allow_always", "allow_once", "reject_once"].map(option);
        let params =
            json!({"sessionId": "s", "toolCall": {"toolCallId": call}, "options": options});
        self.send(json!({"id": call, "method": "session/request_permission", "params": params}));
        self.receive()
            .is_some_and(|answer| answer["result"]["outcome"]["optionId"] == "allow_once")
    }

    fn update(&mut self, update: Value) {
        self.send(
            json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}),
        );
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.stream
            .get_mut()
            .write_all(format!("{message}\n").as_bytes())
            .ok();
    }

    fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.stream.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }
}
