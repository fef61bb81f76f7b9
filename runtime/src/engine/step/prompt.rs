//! What a step's model is told: a prefix that stays the same, then the current step alone.

use std::fmt::Write;

use serde_json::Value;
use skillrun_grammar::{Prose, text_of};
use skillrun_stdlib::prompts;

use super::model_work::Errand;
use crate::{
    base::text::clip,
    engine::{site::Site, start::survey},
    project::{catalog::Agent, context::Expansion},
    record::{Failure, State, StepKey, StepStatus, Transcript, Values},
    worker::agent::{Actor, Thread, call_log},
};

/// How many earlier steps a new conversation hears of, and how much of each.
const MOST_EARLIER_STEPS: usize = 50;
const EARLIER_STEP_BYTES: usize = 4000;

impl Site {
    pub async fn prefix(&self, agent: Option<&Agent>) -> Result<String, Failure> {
        let procedure = self
            .frame
            .prefix
            .get_or_try_init(|| self.procedure())
            .await?;
        let instructions = match agent {
            Some(agent) if !agent.instructions => "",
            _ => self.run().instructions().text(),
        };
        let parts = [
            prompts::SYSTEM,
            agent.map_or("", |agent| &agent.prompt),
            instructions,
            procedure,
        ];
        Ok(paragraphs(parts.map(str::to_owned)))
    }

    async fn procedure(&self) -> Result<String, Failure> {
        let graph = &self.frame.graph;
        let top = self.at(self.frame.graph.steps.len());
        let shared = top.render(&graph.shared).await?;
        let titles = graph.steps.iter().enumerate().map(|(index, step)| {
            format!("\n{}. {}", index + 1, self.expansion().title(&step.title))
        });
        let inputs = self
            .frame
            .inputs
            .iter()
            .map(|(name, value)| format!("\n- {name}: {}", text_of(value)));
        let body = paragraphs([
            shared,
            headed(
                "The steps, which you are given one at a time:",
                titles.filter(|_| graph.steps.len() > 1).collect(),
            ),
            self.expansion().trailer(graph).unwrap_or_default(),
            headed(
                "The skill's own files are in ",
                self.frame
                    .file
                    .dir
                    .iter()
                    .map(|dir| dir.display().to_string())
                    .collect(),
            ),
            headed("Inputs:", inputs.collect()),
        ]);
        Ok(format!(
            "<procedure name=\"{}\">\n{body}\n</procedure>",
            graph.name
        ))
    }

    /// Gives the step to a conversation, with whatever that has not yet heard.
    pub async fn brief(
        &self,
        thread: &mut Thread,
        actor: &Actor,
        errand: Errand<'_>,
        context: &[String],
    ) -> Result<(), Failure> {
        let run = self.run();
        let task = paragraphs([self.task(errand).await?, context.join("\n\n")]);
        let earlier = self.earlier_keys();
        let unheard: Vec<_> = earlier
            .iter()
            .filter(|key| !thread.known_steps.contains(*key))
            .cloned()
            .collect();
        let (all, news) = run.recorder.read(|state| {
            (
                earlier_steps(state, &earlier),
                earlier_steps(state, &unheard),
            )
        });

        let transcript = format!(
            "\nThe transcript of those steps is {}",
            Transcript::path(&run.dir).display()
        );
        let had_model = run.recorder.read(|state| state.spent.turns > 0);
        let all = if had_model && !all.is_empty() {
            all + &transcript
        } else {
            all
        };
        let opening = run.shared.opening_context.lock().join("\n\n");
        let in_full = paragraphs([actor.surroundings(), opening, all, task.clone()]);
        let text = if thread.is_new() {
            in_full.clone()
        } else {
            paragraphs([news, task])
        };
        thread.known_steps.extend(unheard);
        thread.assign(text, in_full);
        Ok(())
    }

    /// The steps that this one waits for, however indirectly.
    fn earlier_keys(&self) -> Vec<StepKey> {
        let schedule = self.frame.schedule();
        schedule.with_prerequisites(self.index)[1..]
            .iter()
            .map(|&index| schedule.key(index).clone())
            .collect()
    }

    async fn task(&self, errand: Errand<'_>) -> Result<String, Failure> {
        let graph = &self.frame.graph;
        let step = self.step();
        let item = step
            .each
            .iter()
            .zip(&self.item)
            .map(|(each, item)| format!("This time, {} is: {}", each.name, text_of(item)));
        let heading = if self.is_exit() {
            "# The closing checks".to_owned()
        } else {
            format!(
                "# Step {} of {}: {}",
                self.index + 1,
                graph.steps.len(),
                self.expansion().title(&step.title)
            )
        };
        let history = self.progress(|progress| {
            let answers = progress
                .answered
                .iter()
                .map(|(question, answer)| format!("\n- {question} {}", text_of(answer)));
            paragraphs([
                progress
                    .carried
                    .iter()
                    .map(|carried| format!("The run has come back to this step. {carried}"))
                    .collect(),
                headed("The user has answered:", answers.collect()),
                headed(
                    "Calls made for this step before, whose effects remain:\n",
                    call_log(&progress.calls, 0),
                ),
            ])
        });
        let recalled = self
            .run()
            .memory
            .recall(&graph.name, &step.id)
            .unwrap_or_default();
        let (terms, failure) = match errand {
            Errand::Step(failure) => (self.terms(), failure.map(feedback).unwrap_or_default()),
            Errand::Mend(failure) => (self.limits(), feedback(failure)),
        };
        Ok(paragraphs([
            heading,
            self.render(&step.prose).await?,
            item.collect(),
            terms,
            recalled,
            history,
            failure,
        ]))
    }

    /// How the step must end, and how it will be checked.
    fn terms(&self) -> String {
        let step = self.step();
        let outputs = step
            .outputs
            .iter()
            .filter(|output| output.value.is_none())
            .map(|output| {
                let doc = output
                    .doc
                    .iter()
                    .map(|doc| format!(" ({doc})"))
                    .collect::<String>();
                format!("\n- {}: {}{doc}", output.name, output.ty)
            });
        let checks = step
            .verifies
            .iter()
            .map(|check| format!("\n- {}", self.describe(check)));
        let graph = &self.frame.graph;
        let last = self.frame.graph.steps.len().saturating_sub(1);
        let skip = !step.has_block && last > 0;
        // Inferred steps need not cover all the work that a plain file asks for.
        let edge = match self.index {
            _ if !graph.plain || last == 0 || graph.shared.text().is_empty() => "",
            0 => "First do any preparation that the procedure asks for before its steps.",
            index if index == last => {
                "Then do any closing work or report that the procedure asks for after its steps."
            }
            _ => "",
        };
        paragraphs([
            edge.to_owned(),
            headed("Return these in FinishStep's `outputs`:", outputs.collect()),
            headed("The runner will then check:", checks.collect()),
            self.limits(),
            if skip {
                "If this step does not apply, finish it as `skipped` and say why."
            } else {
                ""
            }
            .to_owned(),
        ])
    }

    fn limits(&self) -> String {
        let protection = &self.scope.protection;
        let lines = [
            ("Tools for this step", self.step().worker.tools.as_ref()),
            ("Change only", protection.writes.last()),
            (
                "Don't change",
                Some(&protection.protect).filter(|globs| !globs.is_empty()),
            ),
        ];
        lines
            .iter()
            .filter_map(|(label, list)| Some(format!("{label}: {}\n", (*list)?.join(", "))))
            .collect()
    }

    /// Fills in templates, arguments, inline commands and attached files.
    async fn render(&self, prose: &Prose) -> Result<String, Failure> {
        let fragments = prose
            .render(&self.template_data())
            .map_err(Failure::error)?;
        self.expansion()
            .text(&fragments, &self.actor())
            .await
            .map_err(|cause| Failure::new(crate::record::FailureKind::Refused, cause))
    }

    /// The step's text as the model got it, less what its commands and files added.
    pub fn inert_prose(&self) -> Result<String, Failure> {
        let fragments = self
            .step()
            .prose
            .render(&self.template_data())
            .map_err(Failure::error)?;
        Ok(self.expansion().inert(&fragments))
    }

    fn expansion(&self) -> Expansion<'_> {
        let frame = &self.frame;
        Expansion {
            skill: &frame.file,
            arguments: &frame.arguments,
            run_id: &frame.run.id,
            workspace: &self.scope.root,
        }
    }

    fn template_data(&self) -> Value {
        let graph = &self.frame.graph;
        let mut data = Values::new();
        if graph.plain {
            return Value::Object(data);
        }
        for (index, step) in graph.steps.iter().enumerate() {
            let outputs = survey::output_names(step)
                .map(|name| (name.to_owned(), self.output_of(index, name)));
            data.insert(step.id.clone(), Value::Object(outputs.collect()));
        }
        data.extend(self.frame.inputs.clone());
        data.extend(self.progress(|progress| progress.answers.clone()));
        data.extend(
            self.step()
                .each
                .iter()
                .zip(&self.item)
                .map(|(each, item)| (each.name.clone(), item.clone())),
        );
        Value::Object(data)
    }

    /// What a judge is shown: the journal's account of the work, not the worker's.
    pub fn facts(&self) -> Result<String, Failure> {
        let run = self.run();
        let graph = &self.frame.graph;
        let earlier = self.earlier_keys();
        let changed = self
            .changes()?
            .map(|changes| super::protect::list(&changes))
            .unwrap_or_default();
        Ok(run.recorder.read(|state| {
            let concerned = |key: &StepKey| {
                key == &self.key
                    || (self.is_exit() && earlier.iter().any(|step| key.is_within(step)))
            };
            let steps: Vec<_> = state
                .steps
                .iter()
                .filter(|(key, _)| concerned(key))
                .map(|(_, step)| &step.progress)
                .collect();
            let calls: Vec<_> = steps
                .iter()
                .flat_map(|step| &step.calls)
                .filter(|call| call.role != crate::model::Role::Judge)
                .cloned()
                .collect();
            let commands = steps
                .iter()
                .flat_map(|step| step.commands.values())
                .map(|run| {
                    format!(
                        "\n- `{}`: {}",
                        run.command,
                        if run.is_done() {
                            "succeeded"
                        } else {
                            "did not succeed"
                        }
                    )
                });
            let report = state
                .steps
                .get(&self.key)
                .and_then(|step| step.progress.report.as_ref());
            paragraphs([
                format!("Procedure: {}. {}", graph.name, graph.description),
                headed(
                    "Inputs:",
                    self.frame
                        .inputs
                        .iter()
                        .map(|(name, value)| format!("\n- {name}: {}", text_of(value)))
                        .collect(),
                ),
                headed("Arguments: ", self.frame.arguments.join(" ")),
                earlier_steps(state, &earlier),
                if self.is_exit() {
                    String::new()
                } else {
                    format!(
                        "The current step: {}\n{}",
                        self.step().title,
                        self.step().prose.text()
                    )
                },
                headed("Commands that the runner ran:", commands.collect()),
                format!(
                    "Tool calls:\n{}",
                    if calls.is_empty() {
                        "none".into()
                    } else {
                        call_log(&calls, 15)
                    }
                ),
                headed("Files changed:\n", changed),
                report
                    .map(|report| {
                        format!(
                            "The worker's summary: {}{}",
                            report.summary,
                            outputs_text(&report.outputs)
                        )
                    })
                    .unwrap_or_default(),
            ])
        }))
    }
}

pub(crate) fn feedback(failure: &Failure) -> String {
    format!(
        "The step has not passed: {}\n\nMend the cause, then call FinishStep again.",
        failure.full_text()
    )
}

/// In the order that they finished.
fn earlier_steps(state: &State, keys: &[StepKey]) -> String {
    let mut steps: Vec<_> = keys
        .iter()
        .filter_map(|key| Some((key, state.steps.get(key)?)))
        .collect();
    steps.sort_by_key(|(_, step)| step.finished_as);
    let mut text = String::new();
    for (key, step) in &steps[steps.len().saturating_sub(MOST_EARLIER_STEPS)..] {
        let Some(end) = &step.end else { continue };
        let status = match end.status {
            StepStatus::Passed => "passed",
            StepStatus::Skipped => "skipped",
            _ => "failed, which is tolerated",
        };
        let title = state
            .info
            .skill
            .step(key)
            .map_or(key.as_str(), |step| &step.title);
        let failure = end
            .failure
            .as_ref()
            .map(Failure::full_text)
            .unwrap_or_default();
        let detail = format!("{}{failure}{}", end.summary, outputs_text(&end.outputs));
        let _ = write!(
            text,
            "\n- {title} ({status}){}",
            headed(": ", clip(detail.trim(), EARLIER_STEP_BYTES).into_owned())
        );
    }
    headed("Finished steps, not to be done again:", text)
}

fn outputs_text(outputs: &Values) -> String {
    if outputs.is_empty() {
        String::new()
    } else {
        format!(" Outputs: {}", Value::Object(outputs.clone()))
    }
}

/// Nothing, if there is no body.
fn headed(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("{heading}{body}")
    }
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
