//! The procedures of the race, and the scripted model that does them.

use std::sync::Mutex;

use skillrun_testkit::*;

/// Each command adds its own name to the file `log`, which shows afterwards that the work was done.
pub struct Work {
    pub title: &'static str,
    steps: usize,
    calls: usize,
    output_bytes: usize,
    /// skillrun runs the commands itself, as `run` lines. The other agents have only a model to do that.
    pub has_run_lines: bool,
}

pub const ALL: [Work; 4] = [
    Work {
        title: "Five one-command steps",
        steps: 5,
        calls: 1,
        output_bytes: 0,
        has_run_lines: true,
    },
    Work {
        title: "The same as a plain skill",
        steps: 5,
        calls: 1,
        output_bytes: 0,
        has_run_lines: false,
    },
    Work {
        title: "One step of 200 calls",
        steps: 1,
        calls: 200,
        output_bytes: 0,
        has_run_lines: false,
    },
    Work {
        title: "Six steps of twelve 8 kB calls",
        steps: 6,
        calls: 12,
        output_bytes: 8000,
        has_run_lines: false,
    },
];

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

    pub fn assert_done(&self, project: &Project, who: &str) {
        let names = (0..self.steps)
            .flat_map(|step| (0..self.calls).map(move |call| format!("{step}.{call}\n")));
        assert_eq!(
            project.read("log"),
            names.collect::<String>(),
            "{who} did not do the work"
        );
    }

    /// Answers at once, with one call a reply. Ending a step takes a reply of its own.
    pub fn model(&self) -> ModelServer {
        let script: Vec<_> = (0..self.steps)
            .flat_map(|step| self.commands_of(step).into_iter().map(Some).chain([None]))
            .collect();
        let script = Mutex::new(script.into_iter());
        ModelServer::with(move |request| {
            // Agents also ask for titles and the like, with no tools.
            let Some(shell) = shell_call(request) else {
                return text("ok");
            };
            let mut script = script.lock().unwrap();
            let has_steps = request.offers("FinishStep");
            match script.find(|entry| has_steps || entry.is_some()) {
                Some(Some(command)) => shell(&command),
                Some(None) => done("Done."),
                None => text("All steps are done."),
            }
        })
    }

    fn commands_of(&self, step: usize) -> Vec<String> {
        let print = if self.output_bytes > 0 {
            "cat data.txt && "
        } else {
            ""
        };
        (0..self.calls)
            .map(|call| format!("{print}echo {step}.{call} >> log"))
            .collect()
    }

    fn skill(&self) -> String {
        let step = |(index, command): (usize, &String)| {
            format!("## Part {}\n```step\nrun `{command}`\n```\n", index + 1)
        };
        let body = if self.has_run_lines {
            self.commands().iter().enumerate().map(step).collect()
        } else {
            self.prompt()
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
