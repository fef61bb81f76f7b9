//! The tools of a run. Their list is fixed before the first request, so the prefix never changes.

use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    dispatcher::dispatcher_spec,
    finish::finish_spec,
    own_tools::OwnTool,
    tool_search::{best_matches, name_list},
};
use crate::{
    model::ToolSpec,
    policy::{Access, Rights, ServerUse},
    record::{Failure, FailureKind},
    worker::{
        run::Run,
        tools,
        tools::{Tool, ToolContext},
    },
};

/// MCP tools are described up front while their descriptions together are this small.
const MAX_LISTED_MCP_BYTES: usize = 2000;

pub(crate) struct Toolbox {
    core: Vec<Arc<dyn Tool>>,
    /// The embedding program's own tools, other than those that replace a core one.
    custom: Vec<Arc<dyn Tool>>,
    /// The rights of each step that a model may work on.
    users: Vec<Rights>,
    stock: OnceCell<Stock>,
}

struct Stock {
    all: IndexMap<String, Callable>,
    listed: Vec<(String, ToolSpec)>,
    /// Described only by ToolSearch.
    deferred: Vec<String>,
    /// The MCP servers that may be used but that the skill doesn't name. Each starts when it is looked up or called.
    on_demand: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Callable {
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

    pub(super) fn spec(&self, run: &Run) -> ToolSpec {
        match self {
            Self::Plain(tool) => tool.spec(),
            Self::Own(tool) => tool.spec(&run.project.catalog),
        }
    }
}

impl Toolbox {
    pub fn new(mut custom: Vec<Arc<dyn Tool>>, users: Vec<Rights>) -> Self {
        let mut core = tools::core();
        for tool in &mut core {
            if let Some(replacement) = custom.iter().position(|own| own.name() == tool.name()) {
                *tool = custom.remove(replacement);
            }
        }
        Self {
            core,
            custom,
            users,
            stock: OnceCell::new(),
        }
    }

    /// The tools of every step, or those that `only` could allow. The first call starts the MCP servers that the skill names.
    pub async fn for_steps(
        &self,
        run: &Run,
        only: Option<&Rights>,
    ) -> Result<Arc<[ToolSpec]>, Failure> {
        let stock = self.stock.get_or_try_init(|| self.gather(run)).await?;
        let offered = |name: &str| only.is_none_or(|rights| rights.offers(name));
        Ok(stock.specs(offered).chain([finish_spec()]).collect())
    }

    pub(super) fn for_subagent(&self, rights: &Rights) -> Arc<[ToolSpec]> {
        let offered = |name: &str| name != OwnTool::AskUserQuestion.name() && rights.offers(name);
        self.stock
            .get()
            .into_iter()
            .flat_map(|stock| stock.specs(offered))
            .collect()
    }

    pub(super) fn core_specs(&self, names: &[&str]) -> impl Iterator<Item = ToolSpec> {
        self.core
            .iter()
            .filter(|tool| names.contains(&tool.name()))
            .map(|tool| tool.spec())
    }

    /// Finds tools that are not offered too, so that the gate can say which rule refuses them.
    pub(super) fn find(&self, run: &Run, name: &str) -> Result<Callable, String> {
        let core = self
            .core
            .iter()
            .find(|tool| tool.name() == name)
            .cloned()
            .map(Callable::Plain);
        let stocked = || self.stock.get()?.all.get(name).cloned();
        let own = || OwnTool::named(name).map(Callable::Own);
        let served = || run.mcp.tool(name).map(Callable::Plain);
        let found = core.or_else(stocked).or_else(own).or_else(served);
        found.ok_or_else(|| format!("There is no tool named `{name}`."))
    }

    /// Describes the tools that `rights` could allow and the query asks for. A server that would not start is
    /// named in the error, if nothing else was found.
    pub(super) async fn search(
        &self,
        run: &Run,
        rights: &Rights,
        query: &str,
        most: usize,
    ) -> Result<Vec<ToolSpec>, String> {
        let Some(stock) = self.stock.get() else {
            return Ok(Vec::new());
        };
        let mut tools = stock.all.clone();
        let add = |tools: &mut IndexMap<_, _>, served: Vec<Arc<dyn Tool>>| {
            tools.extend(
                served
                    .into_iter()
                    .map(|tool| (tool.name().to_owned(), Callable::Plain(tool))),
            );
        };
        // A server may have added tools since the stock was taken.
        for server in run
            .mcp
            .names()
            .iter()
            .filter(|name| rights.server_use(name) == ServerUse::Named)
        {
            add(
                &mut tools,
                run.mcp
                    .tools(server, &run.processes)
                    .await
                    .unwrap_or_default(),
            );
        }
        let usable = stock
            .on_demand
            .iter()
            .filter(|server| rights.server_use(server) > ServerUse::None);
        let (mentioned, others): (Vec<_>, _) =
            usable.partition(|server| query.to_lowercase().contains(&server.to_lowercase()));
        let mut errors = Vec::new();
        for servers in [mentioned, others] {
            for started in join_all(
                servers
                    .iter()
                    .map(|server| run.mcp.tools(server, &run.processes)),
            )
            .await
            {
                match started {
                    Ok(served) => add(&mut tools, served),
                    Err(error) => errors.push(error.to_string()),
                }
            }
            let offered = tools.values().filter(|tool| rights.offers(tool.name()));
            let found = best_matches(
                offered.map(|tool| (tool.name(), tool.spec(run))).collect(),
                query,
                most,
            );
            match (found.is_empty(), errors.is_empty()) {
                (false, _) => return Ok(found),
                (true, false) => return Err(errors.join("\n")),
                (true, true) => {}
            }
        }
        Ok(Vec::new())
    }

    async fn gather(&self, run: &Run) -> Result<Stock, Failure> {
        let mut named = Vec::new();
        let mut on_demand = Vec::new();
        for server in run.mcp.names() {
            match self
                .users
                .iter()
                .map(|rights| rights.server_use(&server))
                .max()
            {
                Some(ServerUse::Named) => named.push(server),
                Some(ServerUse::Possible) => on_demand.push(server),
                Some(ServerUse::IfAsked) if run.person.is_some() => on_demand.push(server),
                _ => {}
            }
        }
        let served = try_join_all(
            named
                .iter()
                .map(|server| run.mcp.tools(server, &run.processes)),
        )
        .await;
        let mcp = served
            .map_err(|error| Failure::new(FailureKind::Service, error.to_string()))?
            .concat();
        let offered = |name: &str| self.users.iter().any(|rights| rights.offers(name));
        let size =
            |tool: &Arc<dyn Tool>| serde_json::to_string(&tool.spec()).map_or(0, |json| json.len());
        let list_mcp = mcp
            .iter()
            .filter(|tool| offered(tool.name()))
            .map(size)
            .sum::<usize>()
            <= MAX_LISTED_MCP_BYTES;

        let plain = |tools: Vec<Arc<dyn Tool>>, listed| {
            tools
                .into_iter()
                .map(move |tool| (Callable::Plain(tool), listed))
        };
        let own = OwnTool::DEFERRED
            .into_iter()
            .map(|tool| (Callable::Own(tool), false));
        let tools = plain(self.core.clone(), true)
            .chain(plain(self.custom.clone(), true))
            .chain(own);
        let mut stock = Stock {
            all: IndexMap::new(),
            listed: Vec::new(),
            deferred: Vec::new(),
            on_demand,
        };
        for (tool, listed) in tools
            .chain(plain(tools::extra(), false))
            .chain(plain(mcp, list_mcp))
        {
            let name = tool.name().to_owned();
            match (offered(&name), listed) {
                _ if stock.all.contains_key(&name) => continue,
                (true, true) => stock.listed.push((name.clone(), tool.spec(run))),
                (true, false) => stock.deferred.push(name.clone()),
                (false, _) => {}
            }
            stock.all.insert(name, tool);
        }
        stock.deferred.extend(
            stock
                .on_demand
                .iter()
                .map(|server| format!("mcp__{server}__*")),
        );
        Ok(stock)
    }
}

impl Stock {
    fn specs(&self, offered: impl Fn(&str) -> bool + Copy) -> impl Iterator<Item = ToolSpec> {
        let deferred: Vec<_> = self
            .deferred
            .iter()
            .map(String::as_str)
            .filter(|name| offered(name))
            .collect();
        let loaders = (!deferred.is_empty()).then(|| {
            [
                OwnTool::search_spec(&name_list(&deferred)),
                dispatcher_spec(),
            ]
        });
        let listed = self.listed.iter().filter(move |(name, _)| offered(name));
        listed
            .map(|(_, spec)| spec.clone())
            .chain(loaders.into_iter().flatten())
    }
}
