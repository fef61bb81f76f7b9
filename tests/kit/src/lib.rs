//! A scratch project and a scripted model server, to test and time the real binary offline.
//!
//! ```no_run
//! use skillrun_testkit::*;
//!
//! let model = ModelServer::script([
//!     bash("echo fixed > note.txt"),
//!     text("That should do it.").and(done("fixed the note")),
//! ]);
//! let project = Project::new("target/debug/skillrun") // `project()` in tests/e2e
//!     .file("note.txt", "broken\n")
//!     .skill("fix", "
//!         ## 1. Fix the note
//!         Make it say `fixed`.
//!     ")
//!     .git()
//!     .model(&model);
//!
//! let output = project.run("run fix --format json").passes();
//! assert_eq!(output.step("fix_the_note")["status"], "passed");
//! assert_eq!(project.read("note.txt"), "fixed\n");
//! model.request(0).has("Make it say").lacks("a secret");
//! ```
//!
//! - A text that starts with a line break loses that break and its indentation.
//! - Arguments are one string, split at spaces, or an array.
//! - [`ModelServer::with`] answers from a closure, for parallel steps and judges.
//! - Faults are turns too: [`status`], [`silence`], [`pings`], [`Turn::cut`], [`Turn::stall`],
//!   [`Turn::then_error`], [`raw_call`]. [`Project::impatient`] shortens the waits that follow them.
//! - `for api in Api::ALL` with [`Project::model_over`] tests each wire format.
//! - Any process may stall at any point. Wait for the thing itself, with [`Project::wait_for_events`],
//!   [`Project::wait_for_line`] or [`wait_until`], and give a short time limit only to what never ends.
//! - A test that some machines can't run says so with [`macro@needs`], and never returns early.

mod agent;
mod http;
mod manual;
mod output;
mod path;
pub mod picture;
mod port;
mod postgres;
mod project;
mod request;
mod server;
mod terminal;
mod traffic;
mod turn;
mod watch;
mod web;
mod wire;

pub use agent::{AgentTurn, ScriptedAgent};
pub use http::Incoming;
pub use manual::manual_pages;
pub use output::{Output, Running, wait_until};
pub use path::PATH_WITHOUT_SHIM;
pub use port::reserved_port;
pub use postgres::Postgres;
pub use project::{API_KEY, Args, Project, dedent};
pub use request::{Message, Request, ToolResult};
pub use serde_json::{Value, json};
pub use server::ModelServer;
pub use skillrun_needs::needs;
pub use terminal::Terminal;
pub use traffic::{CACHE_MARK, Traffic};
pub use turn::*;
pub use web::{Page, WebServer};
pub use wire::Api;
