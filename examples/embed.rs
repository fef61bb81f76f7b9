//! Embeds the runtime: runs a skill with a tool of this program's own, and prints the run's events.
//!
//! It needs a model, set up as for the `skillrun` command: `cargo run --example embed`.

use std::{path::Path, process::ExitCode, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use skillrun_runtime::{
    engine::{Request, Runner, StartError},
    host::Host,
    model::ToolSpec,
    record::{Entry, Event, State},
    tools::{Access, Tool, ToolContext, ToolOutput, parse_input, spec},
    views::RunResult,
};

const SKILL: &str = "\
---
description: Work out how many of an item to order
allowed-tools: Stock
---
```skill
input item: string
```

## Count
Look up the stock of {{item}}, and work out how many to order to have 20.
```step
output order: int
verify order >= 0 and order <= 20
```

```exit
output order: int = count.order
```
";

struct Stock;

#[derive(Deserialize)]
struct StockInput {
    item: String,
}

#[async_trait]
impl Tool for Stock {
    fn name(&self) -> &str {
        "Stock"
    }

    fn spec(&self) -> ToolSpec {
        spec(
            self.name(),
            "How many of an item are in stock.",
            json!({"item": {"type": "string"}}),
            &["item"],
        )
    }

    /// `Opaque` means that only a rule which names the tool allows it, as `allowed-tools` does above.
    fn prepare(&self, input: &mut Value, _: &ToolContext) -> Result<Access, String> {
        parse_input::<StockInput>(input).map(|_| Access::Opaque)
    }

    async fn call(&self, input: Value, _: &ToolContext) -> ToolOutput {
        match parse_input::<StockInput>(&input) {
            Ok(StockInput { item }) if item == "bolts" => ToolOutput::ok("12"),
            _ => ToolOutput::error("There is no such item."),
        }
    }
}

/// Runs the skill, and gives `report` a line for each event of interest.
pub async fn restock(
    host: Host,
    report: impl Fn(String) + Send + Sync + 'static,
) -> Result<RunResult, StartError> {
    let mut runner = Runner::new(host);
    runner.shipped.push(("restock/SKILL.md".into(), SKILL));
    runner.tools.push(Arc::new(Stock));
    runner
        .observers
        .push(Arc::new(move |entry: &Entry, _: &State| {
            match &entry.event {
                Event::StepStarted { step } => report(format!("{step} started")),
                Event::ToolFinished(call) => report(format!("{} gave {}", call.tool, call.output)),
                Event::StepFinished { step, end } => {
                    report(format!("{step} ended: {:?}", end.status))
                }
                _ => {}
            }
        }));
    let state = runner.run(Request::new(["restock", "bolts"])).await?;
    Ok(RunResult::of(&state))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let host = Host::new(Path::new("."), std::env::vars_os())?;
    let result = restock(host, |line| println!("{line}")).await?;
    println!("{}\n{}", result.result, json!(result.outputs));
    Ok(if result.is_error {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
