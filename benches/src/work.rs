//! The procedures that are raced and counted, and the scripted model that does them.

use std::sync::Mutex;

use skillrun_testkit::*;

#[derive(Clone, Copy)]
pub struct Work {
    pub title: &'static str,
    pub kind: Kind,
    pub steps: usize,
    /// The commands in a step. Each adds its name to the file `log`, which shows afterwards that it ran.
    pub calls: usize,
    pub output_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A graph runner runs the commands itself. An agent has only a model to do that.
    Commands,
    /// A plain skill, whose model ends each step in a reply of its own.
    Plain,
    /// A plain skill, whose model ends each step in the reply that has its last call.
    PlainAtOnce,
    /// The same, with a heading and a check for each step.
    Checked,
    /// Each step is a ticket, which a model with no tools sorts.
    Prompts,
}

const FIVE_COMMANDS: Work = Work {
    title: "Five one-command steps",
    kind: Kind::Commands,
    steps: 5,
    calls: 1,
    output_bytes: 0,
};

pub const PLAIN: Work = Work {
    title: "The same as a plain skill",
    kind: Kind::PlainAtOnce,
    ..FIVE_COMMANDS
};

const MANY_CALLS: Work = Work {
    title: "One step of 200 calls",
    kind: Kind::Plain,
    steps: 1,
    calls: 200,
    output_bytes: 0,
};

pub const LONG_OUTPUTS: Work = Work {
    title: "Six steps of twelve 8 kB calls",
    kind: Kind::Plain,
    steps: 6,
    calls: 12,
    output_bytes: 8000,
};

pub const PROMPTS: Work = Work {
    title: "20 prompts with no tools",
    kind: Kind::Prompts,
    steps: 20,
    calls: 0,
    output_bytes: 0,
};

pub const RACED: [Work; 5] = [FIVE_COMMANDS, PLAIN, MANY_CALLS, LONG_OUTPUTS, PROMPTS];

const SORT: &str = "Choose the team for this ticket.";

impl Work {
    pub fn project(&self) -> Project {
        let line = |number: usize| {
            format!(
                "{number:05} the quick brown fox jumps over the lazy dog and runs on into the wood\n"
            )
        };
        let data: String = (0..)
            .flat_map(|number| line(number).into_bytes())
            .take(self.output_bytes)
            .map(char::from)
            .collect();
        crate::project()
            .file("data.txt", &data)
            .file("log", "")
            .skill("work", &self.skill())
            .git()
    }

    pub fn commands(&self) -> Vec<String> {
        (0..self.steps)
            .flat_map(|step| self.commands_of(step))
            .collect()
    }

    pub fn prompt(&self) -> String {
        let item = |step: usize| match self.commands_of(step).as_slice() {
            [command] => format!("{}. Run `{command}`\n", step + 1),
            commands => format!(
                "{}. Do part {} of the job, which takes {} commands\n",
                step + 1,
                step + 1,
                commands.len()
            ),
        };
        format!(
            "## Steps\n\n{}",
            (0..self.steps).map(item).collect::<String>()
        )
    }

    /// The work as Conductor's workflow, in the JSON that its YAML reader accepts.
    pub fn workflow(&self) -> Value {
        let mut workflow = json!({"workflow": {
            "name": "work",
            "entry_point": "part0",
            "runtime": {"provider": "claude", "default_model": "claude-sonnet-5-6"},
            "limits": {"max_iterations": 2 * self.steps},
        }});
        if self.kind == Kind::Prompts {
            let values = json!({"tickets": json!(self.tickets()).to_string()});
            workflow["agents"] = json!([{"name": "part0", "type": "set", "values": values, "routes": [{"to": "sort"}]}]);
            let agent = json!({"name": "sorter", "prompt": format!("{SORT}\n\n{{{{ ticket }}}}"), "output": {"team": {"type": "string"}}});
            workflow["for_each"] = json!([{
                "name": "sort",
                "type": "for_each",
                "source": "part0.output.tickets",
                "as": "ticket",
                "max_concurrent": 1,
                "agent": agent,
                "routes": [{"to": "$end"}],
            }]);
            return workflow;
        }
        let commands = self.commands();
        let script = |(index, command): (usize, &String)| {
            let next = match index + 1 {
                next if next < commands.len() => format!("part{next}"),
                _ => "$end".into(),
            };
            json!({"name": format!("part{index}"), "type": "script", "command": "bash", "args": ["-c", command], "routes": [{"to": next}]})
        };
        workflow["agents"] = commands.iter().enumerate().map(script).collect();
        workflow
    }

    pub fn assert_done(&self, project: &Project, model: &ModelServer, who: &str) {
        let names = (0..self.steps)
            .flat_map(|step| (0..self.calls).map(move |call| format!("{step}.{call}\n")));
        assert_eq!(
            project.read("log"),
            names.collect::<String>(),
            "{who} did not do the work"
        );
        if self.kind == Kind::Prompts {
            assert_eq!(model.count(), self.steps, "{who} did not ask once a ticket");
            for (request, ticket) in model.requests().iter().zip(self.tickets()) {
                request.has(&ticket);
            }
        }
    }

    /// Answers at once, with one command a reply.
    pub fn model(&self) -> ModelServer {
        if self.kind == Kind::Prompts {
            let answer = json!({"team": "billing"});
            return ModelServer::with(move |request| match request.offers("FinishStep") {
                true => done_with(answer.clone()),
                false => call(&request.tools[0], answer.clone()),
            });
        }
        let ends_at_once = matches!(self.kind, Kind::PlainAtOnce | Kind::Checked);
        let script: Vec<_> = (0..self.steps)
            .flat_map(|step| self.commands_of(step).into_iter().map(Some).chain([None]))
            .collect();
        let script = Mutex::new(script.into_iter().peekable());
        ModelServer::with(move |request| {
            // Agents also ask for titles and the like, with no tools.
            let Some(shell) = shell_call(request) else {
                return text("ok");
            };
            let mut script = script.lock().unwrap();
            let has_steps = request.offers("FinishStep");
            match script.find(|entry| has_steps || entry.is_some()) {
                Some(Some(command))
                    if has_steps && ends_at_once && script.next_if_eq(&None).is_some() =>
                {
                    shell(&command).and(done("Done."))
                }
                Some(Some(command)) => shell(&command),
                Some(None) => done("Done."),
                None => text("All steps are done."),
            }
        })
        .skimming()
    }

    pub fn commands_of(&self, step: usize) -> Vec<String> {
        let print = if self.output_bytes > 0 {
            "cat data.txt && "
        } else {
            ""
        };
        (0..self.calls)
            .map(|call| format!("{print}echo {step}.{call} >> log"))
            .collect()
    }

    fn tickets(&self) -> Vec<String> {
        (1..=self.steps)
            .map(|number| format!("I was charged twice for order {number}."))
            .collect()
    }

    fn skill(&self) -> String {
        let parts = |text: fn(&str) -> String| {
            (1..)
                .zip(self.commands())
                .map(|(number, command)| format!("## Part {number}\n{}\n```\n", text(&command)))
                .collect()
        };
        let body = match self.kind {
            Kind::Commands => parts(|command| format!("```step\nrun `{command}`")),
            Kind::Checked => {
                parts(|command| format!("Run `{command}`.\n```step\nverify `test -s log`"))
            }
            Kind::Plain | Kind::PlainAtOnce => self.prompt(),
            Kind::Prompts => format!(
                "```skill\ninput tickets: [string] = {}\n```\n## Sort\n{SORT}\n\
                 ```step\nfor ticket in tickets\ntools none\noutput team: string\n```\n",
                json!(self.tickets())
            ),
        };
        format!(
            "---\ndescription: Scripted work\nallowed-tools: Bash, Read, Write, Edit, Glob, Grep\n---\n{body}"
        )
    }
}

/// How this agent's shell tool is called.
fn shell_call(request: &Request) -> Option<impl Fn(&str) -> Turn + use<>> {
    let tools = [
        ("Bash", "command"),
        ("bash", "command"),
        ("exec_command", "cmd"),
        ("shell_command", "command"),
    ];
    let (tool, field) = tools.into_iter().find(|(tool, _)| request.offers(tool))?;
    Some(move |command: &str| call(tool, json!({field: command})))
}
