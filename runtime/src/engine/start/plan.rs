//! A skill that has been found and checked, with its inputs. Making a plan executes nothing.

use std::{cell::RefCell, sync::Arc};

use skillrun_grammar::{Compiled, Diagnostic, Graph, Options, Step, Var, Work};

use super::inputs;
use crate::{
    engine::{StartError, eval::Sketch},
    project::{
        Project, ProjectCommands,
        catalog::{Invocation, SkillFile, arguments_for},
    },
    record::{RunOptions, Values},
};

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A skill's name or path and its arguments, or a trigger phrase.
    pub words: Vec<String>,
    /// Inputs by name, as typed.
    pub inputs: Vec<(String, String)>,
    pub options: RunOptions,
}

impl Request {
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// JSON values as a person would type them for [`Request::inputs`]. A null is left out.
    pub fn typed<'a>(
        values: impl IntoIterator<Item = (&'a String, &'a serde_json::Value)>,
    ) -> Vec<(String, String)> {
        let given = values.into_iter().filter(|(_, value)| !value.is_null());
        given
            .map(|(name, value)| {
                (
                    name.clone(),
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
            })
            .collect()
    }
}

pub struct Plan {
    pub graph: Arc<Graph>,
    pub inputs: Values,
    pub warnings: Vec<Diagnostic>,
    pub(crate) arguments: Vec<String>,
    pub(crate) file: SkillFile,
    pub(crate) project: Project,
    pub(crate) options: RunOptions,
}

impl Project {
    /// A skill's graph and its warnings. Its errors are a refusal to go on.
    pub fn graph_of(
        &self,
        file: &SkillFile,
        options: Options,
    ) -> Result<(Graph, Vec<Diagnostic>), StartError> {
        let Compiled { graph, diagnostics } = self.catalog.compile(file, options)?;
        match graph {
            Some(graph) => Ok((graph, diagnostics)),
            None => Err(StartError::Invalid {
                name: file.name.clone(),
                diagnostics,
            }),
        }
    }
}

impl Plan {
    pub(crate) fn new(project: Project, request: Request) -> Result<Self, StartError> {
        let Invocation {
            skill,
            mut arguments,
            mut slots,
            text,
        } = project.catalog.invocation(&request.words)?;
        let mut plan = Self::of_file(project, skill, request.options)?;
        if let Some(text) = text {
            arguments = arguments_for(&plan.graph, &text);
        }
        if plan.graph.inputs.is_empty() {
            let names = &plan.graph.frontmatter.arguments;
            slots.sort_by_key(|(slot, _)| {
                names
                    .iter()
                    .position(|name| name == slot)
                    .unwrap_or(usize::MAX)
            });
            arguments.extend(slots.drain(..).map(|(_, value)| value));
        }
        slots.extend(request.inputs);
        plan.inputs = inputs::bind(
            &plan.graph,
            &arguments,
            &slots,
            &plan.project.host.workspace,
        )
        .map_err(StartError::Usage)?;
        plan.arguments = arguments;
        Ok(plan)
    }

    /// A plan with no inputs yet.
    pub(crate) fn of_file(
        mut project: Project,
        file: SkillFile,
        options: RunOptions,
    ) -> Result<Self, StartError> {
        if let Some(plugin) = &file.plugin {
            project.catalog = project.catalog.with_plugin(plugin.clone());
        }
        let (graph, warnings) = project.graph_of(
            &file,
            Options {
                single_step: options.single_step,
            },
        )?;
        let graph = Arc::new(graph);
        Ok(Self {
            graph,
            inputs: Values::new(),
            warnings,
            arguments: Vec::new(),
            file,
            project,
            options,
        })
    }

    /// The commands that a step would run, as far as they can be told before the run.
    pub fn commands(&self, step: &Step) -> Vec<String> {
        self.sketch(|sketch| sketch.work(&step.work, &self.graph))
    }

    /// The commands that would take it back.
    pub fn undo_commands(&self, step: &Step) -> Vec<String> {
        let lines = step.undo.iter();
        self.sketch(|sketch| {
            lines
                .map(|undo| sketch.or_as_written(&undo.command, &self.graph))
                .collect()
        })
    }

    fn sketch<T>(&self, draw: impl FnOnce(&Sketch) -> T) -> T {
        let commands = ProjectCommands::new(&self.project.host, &self.project.config);
        let known = RefCell::new(self.inputs.clone());
        let lookup = |var: &Var| match var {
            Var::Input(name) | Var::Let(name) => known.borrow().get(name).cloned(),
            _ => None,
        };
        let sketch = Sketch {
            commands: &commands,
            lookup: &lookup,
            unknown: "…",
        };
        for binding in &self.graph.lets {
            let value = sketch.known_value(&binding.value);
            known
                .borrow_mut()
                .extend(value.map(|value| (binding.name.clone(), value)));
        }
        draw(&sketch)
    }

    /// The model steps that no `verify` checks, those of used skills too.
    pub fn unverified_steps(&self) -> Vec<String> {
        fn list(graph: &Graph) -> Vec<String> {
            let of_step = |step: &Step| match &step.work {
                _ if !step.verifies.is_empty() => Vec::new(),
                Work::Model => vec![step.id.clone()],
                Work::Use(call) => list(&call.skill)
                    .iter()
                    .map(|inner| format!("{}/{inner}", step.id))
                    .collect(),
                Work::Run(_) | Work::Manual | Work::None => Vec::new(),
            };
            graph.steps.iter().flat_map(of_step).collect()
        }
        list(&self.graph)
    }
}
