//! A skill as an MCP tool: its name, its inputs as a schema, and a call as a request.

use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use skillrun_grammar::{Graph, Input, Options};
use skillrun_runtime::{
    engine::Request,
    project::catalog::{Catalog, Listed, Origin, arguments_for},
    record::RunOptions,
    worker::mcp::tool_name,
};

/// The one input of a skill that declares none but reads `$ARGUMENTS`.
const ARGUMENTS: &str = "arguments";

pub struct SkillTool {
    pub name: String,
    /// The name or path that finds the skill.
    skill: String,
    graph: Graph,
}

/// The `chosen` skills, or else the project's own, and the reason for each one that can't be served.
pub fn skill_tools(catalog: &Catalog, chosen: &[String]) -> (Vec<SkillTool>, Vec<String>) {
    let is_offered = |skill: &Listed| {
        skill.scope == Origin::Project && skill.model_invocable && skill.user_invocable
    };
    let skills = match chosen {
        [] => catalog
            .skills()
            .into_iter()
            .filter(is_offered)
            .map(|skill| skill.name)
            .collect(),
        chosen => chosen.to_vec(),
    };
    let mut tools = Vec::<SkillTool>::new();
    let mut left_out = Vec::new();
    for skill in skills {
        match SkillTool::new(catalog, skill) {
            Ok(tool) if tools.iter().any(|other| other.name == tool.name) => {
                left_out.push(format!(
                    "`{}` can't be served: another skill is the tool `{}`",
                    tool.skill, tool.name
                ));
            }
            Ok(tool) => tools.push(tool),
            Err(error) => left_out.push(error.to_string()),
        }
    }
    (tools, left_out)
}

impl SkillTool {
    fn new(catalog: &Catalog, skill: String) -> anyhow::Result<Self> {
        let file = catalog.find(&skill)?;
        let Some(graph) = catalog.compile(&file, Options::default())?.graph else {
            anyhow::bail!(
                "`{skill}` has errors, so it can't be served. `skillrun check` shows them"
            );
        };
        Ok(Self {
            name: tool_name(&file.name),
            skill,
            graph,
        })
    }

    pub fn describe(&self) -> Tool {
        let inputs = &self.graph.inputs;
        let mut properties: JsonObject = inputs
            .iter()
            .map(|input| (input.name.clone(), schema_of(input)))
            .collect();
        if self.graph.takes_arguments() {
            let hint = self
                .graph
                .frontmatter
                .argument_hint
                .as_deref()
                .unwrap_or("As they would be typed");
            properties.insert(
                ARGUMENTS.into(),
                json!({"type": "string", "description": hint}),
            );
        }
        let required = inputs.iter().filter(|input| input.is_required());
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
            (
                "required".into(),
                required.map(|input| input.name.as_str()).collect(),
            ),
            ("additionalProperties".into(), false.into()),
        ]);
        Tool::new(self.name.clone(), self.graph.description.clone(), schema)
            .with_title(&self.graph.name)
    }

    /// The runner checks the inputs' names and types, as it does for `--input`.
    pub fn request(&self, mut given: JsonObject, options: RunOptions) -> Result<Request, String> {
        let mut words = vec![self.skill.clone()];
        match self
            .graph
            .takes_arguments()
            .then(|| given.remove(ARGUMENTS))
            .flatten()
        {
            Some(Value::String(text)) => words.extend(arguments_for(&self.graph, &text)),
            None | Some(Value::Null) => {}
            Some(_) => return Err(format!("`{ARGUMENTS}` must be a string")),
        }
        Ok(Request {
            words,
            inputs: Request::typed(&given),
            options,
        })
    }
}

fn schema_of(input: &Input) -> Value {
    let mut schema = input.ty.required().json_schema();
    if let Some(doc) = &input.doc {
        schema["description"] = doc.as_str().into();
    }
    if let Some(default) = input.default.as_ref().filter(|default| !default.is_null()) {
        schema["default"] = default.clone();
    }
    schema
}
