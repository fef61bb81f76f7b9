//! The smallest runner that could do a work and resume after a power cut. No goal for wall time can lie below it.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::json;

use crate::work::{Kind, Work};

pub const SUBCOMMAND: &str = "floor";

pub fn run(work: &Work, model_url: &str) {
    let mut journal = File::create("../floor.log").unwrap();
    let mut record = |line: &str| {
        journal.write_all(format!("{line}\n").as_bytes()).unwrap();
        journal.sync_data().unwrap();
    };
    let mut model = (work.kind != Kind::Commands).then(|| Model::at(model_url));
    let mut ask = |messages: &str| model.iter_mut().for_each(|model| model.ask(messages));
    for step in 0..work.steps {
        // A model hears nothing but the output of its own step's commands.
        let mut messages = r#"{"role":"user","content":"Go on."}"#.to_owned();
        for command in work.commands_of(step) {
            ask(&messages);
            record(&command);
            let ran = Command::new("bash").args(["-c", &command]).output();
            let output = String::from_utf8(ran.unwrap().stdout).unwrap();
            messages += &format!(",{}", json!({"role": "user", "content": output}));
        }
        if work.kind == Kind::Plain {
            ask(&messages);
        }
    }
    record("passed");
}

/// One connection to the scripted model, whose replies are read to their end but not parsed.
struct Model(BufReader<TcpStream>);

impl Model {
    fn at(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    fn ask(&mut self, messages: &str) {
        let tools = r#"[{"name":"Bash"},{"name":"FinishStep"}]"#;
        let body = format!(r#"{{"stream":true,"tools":{tools},"messages":[{messages}]}}"#);
        let length = body.len();
        let request =
            format!("POST /v1/messages HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}");
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().contains(" 200 "));
        // The last chunk is empty, and a blank line follows it.
        lines.find(|line| line == "0").and(lines.next()).unwrap();
    }
}
