//! The model loop: a conversation, its turns, and the tools that only it has.

mod ask_user;
mod batch;
mod carry;
mod compact;
mod crew;
mod dispatcher;
mod execute;
pub(super) mod finish;
pub(super) mod history;
pub(crate) mod judge;
mod model_worker;
mod own_tools;
mod recall;
mod request;
mod skill_tool;
mod subagent;
mod thread;
mod tool_search;
mod toolbox;
mod turn;
mod web_search;

pub(super) use self::{
    crew::Seats,
    model_worker::{ModelWorker, SharedThread},
    thread::Thread,
};
pub(crate) use self::{
    recall::Recall,
    toolbox::{Callable, Toolbox},
};
