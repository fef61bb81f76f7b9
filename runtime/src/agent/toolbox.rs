//! The tools of a run. Their list is fixed before the first request, so the prefix never changes.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{own_tools::OwnTool, worker::finish_spec};
use crate::{
    model::{Arguments, ToolCall, ToolSpec},
    policy::Rights,
    record::{Failure, FailureKind},
    run::Run,
    tools::{self, Access, Tool, ToolContext},
};

const DISPATCHER: &str = "CallTool";
/// MCP tools are described up front while their descriptions together are this small.
const MAX_LISTED_MCP_BYTES: usize = 2000;
/// How much of each request may go to the names of the tools that are not described.
const MAX_NAME_BYTES: usize = 3000;

pub(crate) struct Toolbox {
    core: Vec<Arc<dyn Tool>>,
    /// The embedding program's own tools.
    custom: Vec<Arc<dyn Tool>>,
    /// The rights of each step that a model may work on.
    users: Vec<Rights>,
    stock: OnceCell<Stock>,
}

struct Stock {
    all: IndexMap<String, Callable>,
    listed: Vec<ToolSpec>,
    /// Described only by ToolSearch.
    deferred: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Callable {
    Plain(Arc<dyn Tool>),
    Own(OwnTool),
}

impl Callable {
    pub fn name(&self) -> &str {
        match self {
            Self::Plain(tool) => tool.name(),
            Self::Own(tool) => tool.name(),
        }
    }

    pub fn prepare(&self, input: &mut Value, cx: &ToolContext) -> Result<Access, String> {
        match self {
            Self::Plain(tool) => tool.prepare(input, cx),
            Self::Own(tool) => tool.access(input),
        }
    }

    fn spec(&self, run: &Run) -> ToolSpec {
        match self {
            Self::Plain(tool) => tool.spec(),
            Self::Own(tool) => tool.spec(&run.project.catalog),
        }
    }
}

impl Toolbox {
    pub fn new(custom: Vec<Arc<dyn Tool>>, users: Vec<Rights>) -> Self {
        Self { core: tools::core(), custom, users, stock: OnceCell::new() }
    }

    /// The tools of every step. The first call starts the MCP servers that some step may use.
    pub async fn for_steps(&self, run: &Run) -> Result<Arc<[ToolSpec]>, Failure> {
        let stock = self.stock.get_or_try_init(|| self.gather(run)).await?;
        Ok(stock.specs(|_| true).chain([finish_spec()]).collect())
    }

    pub(super) fn for_subagent(&self, rights: &Rights) -> Arc<[ToolSpec]> {
        let offered = |name: &str| name != OwnTool::AskUserQuestion.name() && rights.offers(name);
        self.stock.get().into_iter().flat_map(|stock| stock.specs(offered)).collect()
    }

    pub(super) fn core_specs(&self, names: &[&str]) -> impl Iterator<Item = ToolSpec> {
        self.core.iter().filter(|tool| names.contains(&tool.name())).map(|tool| tool.spec())
    }

    /// Finds tools that are not offered too, so that the gate can say which rule refuses them.
    pub(super) fn find(&self, name: &str) -> Result<Callable, String> {
        let core = self.core.iter().find(|tool| tool.name() == name).cloned().map(Callable::Plain);
        let own = || OwnTool::named(name).map(Callable::Own);
        let stocked = || self.stock.get()?.all.get(name).cloned();
        core.or_else(own).or_else(stocked).ok_or_else(|| format!("There is no tool named `{name}`."))
    }

    /// `select:A,B` gives exactly those; other words are looked for in names and descriptions.
    pub(super) fn search(&self, run: &Run, query: &str, most: usize) -> Vec<ToolSpec> {
        let Some(stock) = self.stock.get() else { return Vec::new() };
        let names = query.strip_prefix("select:").unwrap_or(query).split([',', ' ']);
        let selected: Vec<_> =
            names.filter_map(|name| self.find(name).ok()).map(|tool| tool.spec(run)).collect();
        if !selected.is_empty() {
            return selected;
        }
        let query = query.to_lowercase();
        let score = |spec: &ToolSpec| {
            let hits = |text: &str| {
                query.split_whitespace().filter(|word| text.to_lowercase().contains(word)).count()
            };
            3 * hits(&spec.name) + hits(&spec.description)
        };
        let specs = stock.deferred.iter().filter_map(|name| stock.all.get(name)).map(|tool| tool.spec(run));
        let mut found: Vec<_> =
            specs.map(|spec| (score(&spec), spec)).filter(|(score, _)| *score > 0).collect();
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        found.into_iter().take(most).map(|(_, spec)| spec).collect()
    }

    async fn gather(&self, run: &Run) -> Result<Stock, Failure> {
        let mut mcp = Vec::new();
        for server in run
            .mcp
            .names()
            .iter()
            .filter(|server| self.users.iter().any(|rights| rights.offers_server(server)))
        {
            let tools = run.mcp.tools(server, &run.processes).await;
            mcp.extend(tools.map_err(|error| Failure::new(FailureKind::Service, error.to_string()))?);
        }
        let offered = |name: &str| self.users.iter().any(|rights| rights.offers(name));
        let size = |tool: &Arc<dyn Tool>| serde_json::to_string(&tool.spec()).map_or(0, |json| json.len());
        let list_mcp =
            mcp.iter().filter(|tool| offered(tool.name())).map(size).sum::<usize>() <= MAX_LISTED_MCP_BYTES;

        let plain = |tools: Vec<Arc<dyn Tool>>, listed| {
            tools.into_iter().map(move |tool| (Callable::Plain(tool), listed))
        };
        let own = OwnTool::DEFERRED.into_iter().map(|tool| (Callable::Own(tool), false));
        let tools = plain(self.core.clone(), true).chain(plain(self.custom.clone(), true)).chain(own);
        let mut stock = Stock { all: IndexMap::new(), listed: Vec::new(), deferred: Vec::new() };
        for (tool, listed) in tools.chain(plain(tools::extra(), false)).chain(plain(mcp, list_mcp)) {
            match (offered(tool.name()), listed) {
                (true, true) => stock.listed.push(tool.spec(run)),
                (true, false) => stock.deferred.push(tool.name().to_owned()),
                (false, _) => {}
            }
            stock.all.insert(tool.name().to_owned(), tool);
        }
        Ok(stock)
    }
}

impl Stock {
    fn specs(&self, offered: impl Fn(&str) -> bool + Copy) -> impl Iterator<Item = ToolSpec> {
        let deferred: Vec<_> =
            self.deferred.iter().map(String::as_str).filter(|name| offered(name)).collect();
        let loaders =
            (!deferred.is_empty()).then(|| [OwnTool::search_spec(&name_list(&deferred)), dispatcher_spec()]);
        self.listed
            .iter()
            .filter(move |spec| offered(&spec.name))
            .cloned()
            .chain(loaders.into_iter().flatten())
    }
}

/// Writes a server's prefix once: `mcp__git__{log,show}`.
fn name_list(names: &[&str]) -> String {
    let server = |name: &str| name.rfind("__").map_or(0, |end| end + 2);
    let group = |names: &[&str]| match (server(names[0]), names) {
        (0, _) | (_, [_]) => names.join(", "),
        (end, _) => format!(
            "{}{{{}}}",
            &names[0][..end],
            names.iter().map(|name| &name[end..]).collect::<Vec<_>>().join(",")
        ),
    };
    let groups: Vec<_> = names.chunk_by(|a, b| a[..server(a)] == b[..server(b)]).map(group).collect();
    crate::process::clip(&groups.join(", "), MAX_NAME_BYTES).into_owned()
}

fn dispatcher_spec() -> ToolSpec {
    ToolSpec {
        name: DISPATCHER.into(),
        description: "Call a tool that ToolSearch described.".into(),
        input_schema: json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "input": {"type": "object"}},
            "required": ["name", "input"],
        }),
    }
}

/// The tool that a call is really for, and its input.
pub(super) fn addressee(call: &ToolCall) -> (&str, Result<Value, String>) {
    let Arguments::Object(input) = &call.input else {
        return (
            &call.name,
            Err("The call was not run: its arguments were cut off or are not a JSON object.".into()),
        );
    };
    if call.name != DISPATCHER {
        return (&call.name, Ok(Value::Object(input.clone())));
    }
    match (input.get("name").and_then(Value::as_str), input.get("input").cloned().unwrap_or(json!({}))) {
        (Some(name), input @ Value::Object(_)) => (name, Ok(input)),
        _ => (DISPATCHER, Err("CallTool needs `name`, a string, and `input`, an object.".into())),
    }
}
