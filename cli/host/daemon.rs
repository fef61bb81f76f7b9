//! The process that drives one run for one conversation, and answers that conversation's hooks and tool calls.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    os::{fd::AsFd, unix::net},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use futures_util::{StreamExt, stream::FuturesUnordered};
use skillrun_runtime::{
    config::Mode,
    engine::{self, Interrupt, Resumption, Runner, StartError},
    manage::delivery,
    record::{Entry, RunOptions, State, Values},
    system::process::Process,
    tools::ToolOutput,
    worker::host::{Cue, HostCall, HostConversation, Ruling},
};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::watch,
    time::timeout,
};

use super::{
    STOP,
    answer::{Answer, Verdict},
    event::Event,
    form,
    news::News,
    record::{End, Record},
    start::{Opening, Work},
    wire::{Connection, Request, Response},
};
use crate::{context::Context, report::diagnostics, signals::forward_signals};

/// Hosts cut off a hook's text after about this many characters. A longer step is fetched with FinishStep.
const MOST_HOOK_CHARS: usize = 9000;
/// How often running the model is sent back to its step. Claude Code overrides a hook after eight.
const MOST_REMINDERS: u32 = 3;
const HOST_POLL: Duration = Duration::from_millis(200);
/// Keeps a host from taking a long check for a dead server.
const PROGRESS_PERIOD: Duration = Duration::from_secs(10);
/// How long the clients get to hear how the run ended.
const LAST_WORDS: Duration = Duration::from_secs(5);

const FETCH: &str = "skillrun is running a skill and has something for you. Call its FinishStep tool now, with the status `done` and an \
    empty summary, and do nothing else first. That call ends no step; its reply says how to go on.";
const REMINDER: &str = "A step of the skillrun run is still open. If its work is done, call FinishStep now. If not, do it, \
    or call FinishStep with the status `blocked` and say why.";
const BUSY: &str =
    "Refused by skillrun: its checks or commands are running. Wait for FinishStep's reply.";

pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let listener = net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    context.block_on(async {
        let listener = UnixListener::from_std(listener)?;
        let mut first = Connection::new(listener.accept().await?.0);
        let Some(Request::Open(opening)) = first.receive().await else {
            anyhow::bail!("only a hook can start this");
        };
        let daemon = Daemon::new(&opening)?;
        forward_signals(&daemon.interrupt)?;
        tokio::join!(
            daemon.drive(context, opening),
            daemon.serve(listener, first)
        );
        Ok(ExitCode::SUCCESS)
    })?
}

struct Daemon {
    record: Record,
    conversation: Arc<HostConversation>,
    interrupt: Interrupt,
    news: Arc<News>,
    end: watch::Sender<Option<End>>,
    /// The FinishStep calls that a hook has seen the main model make. Any other comes with the hooks off.
    announced: RefCell<HashSet<String>>,
    /// A FinishStep call waits for its reply.
    is_finishing: Cell<bool>,
    /// How often the model has stopped since its last call.
    stops: Cell<u32>,
    /// The step as the model was last given it, to say again.
    task: RefCell<String>,
}

impl Daemon {
    fn new(opening: &Opening) -> anyhow::Result<Self> {
        let record = Record::read(&opening.address).context("the conversation has no record")?;
        Ok(Self {
            conversation: Arc::new(HostConversation::new(
                record.agent,
                matches!(opening.work, Work::Run(_)),
            )),
            record,
            interrupt: Interrupt::default(),
            news: Arc::default(),
            end: watch::Sender::default(),
            announced: RefCell::default(),
            is_finishing: Cell::default(),
            stops: Cell::default(),
            task: RefCell::default(),
        })
    }

    /// Runs the skill, and leaves its end in the conversation's record.
    async fn drive(&self, context: &Context, opening: Opening) {
        let news = self.news.clone();
        let runner = Runner {
            conversation: Some(self.conversation.clone()),
            person: Some(self.conversation.clone()),
            observers: vec![Arc::new(move |entry: &Entry, state: &State| {
                news.observe(entry, state)
            })],
            interrupt: self.interrupt.clone(),
            ..context.runner()
        };
        let mut options = RunOptions {
            host_agent: Some(self.record.agent),
            accept_unenforced: opening.accepts_unenforced,
            ..RunOptions::default()
        };
        // What no rule grants is left to the host, whose mode the person can change at any time.
        options.policy.mode = Some(Mode::Default);
        let work = async {
            match opening.work {
                Work::Run(words) => {
                    runner
                        .run(engine::Request {
                            options,
                            ..engine::Request::new([words])
                        })
                        .await
                }
                Work::Resume(run) => {
                    let resumption = Resumption {
                        run,
                        options,
                        ..Resumption::default()
                    };
                    delivery::resume(&runner, resumption, None).await
                }
            }
        };
        tokio::pin!(work);
        let outcome = tokio::select! {
            outcome = &mut work => outcome,
            // A `finally` step that is under way must not wait for the conversation.
            () = self.interrupted() => {
                self.conversation.close();
                work.await
            }
        };
        let end = match outcome {
            Ok(state) => End::of(&state, &context.host),
            Err(StartError::Invalid { diagnostics, .. }) => {
                let errors = diagnostics.iter().filter(|found| found.is_error());
                End::unstarted(&format!(
                    "it has errors\n{}",
                    errors.map(diagnostics::render).collect::<String>()
                ))
            }
            Err(error) => End::unstarted(&error.to_string()),
        };
        let record = match opening.undecided {
            Some(earlier) if end.run.is_none() => earlier,
            _ => Record {
                end: Some(end.clone()),
                ..self.record.clone()
            },
        };
        // A record that can't be written keeps saying that the run has not passed.
        let _ = record.write(&opening.address);
        let _ = std::fs::remove_file(opening.address.socket());
        if !record.is_undecided() && self.is_host_gone() {
            opening.address.clear();
        }
        self.end.send_replace(Some(end));
    }

    /// Waits for a signal, and takes a host that has gone away for one.
    async fn interrupted(&self) {
        while timeout(HOST_POLL, self.interrupt.raised()).await.is_err() {
            if self.is_host_gone() {
                self.interrupt.raise_once(libc::SIGHUP);
            }
        }
    }

    fn is_host_gone(&self) -> bool {
        self.record
            .host_process
            .is_some_and(|host| !host.is_alive())
    }

    async fn ended(&self) -> End {
        let mut ends = self.end.subscribe();
        let end = ends
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|end| end.clone());
        end.expect("the sender outlives its receivers")
    }

    async fn serve(&self, listener: UnixListener, mut first: Connection) {
        let opening = async {
            let answer = match self.task_for_hook(&mut first).await {
                Ok(task) => Answer {
                    message: self.news.take(),
                    ..Answer::context(task)
                },
                Err(end) => Answer::block(end.report),
            };
            first.send(&Response::Hook(answer)).await;
        };
        let others = async {
            let mut clients = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Ok((stream, _)) = listener.accept() => clients.push(self.serve_client(stream)),
                    Some(()) = clients.next() => {}
                    _ = self.ended() => break,
                }
            }
            let _ = timeout(LAST_WORDS, clients.count()).await;
        };
        tokio::join!(opening, others);
    }

    async fn serve_client(&self, stream: UnixStream) {
        let is_from_host = self.is_from_host(&stream);
        let mut client = Connection::new(stream);
        let response = match client.receive().await {
            Some(Request::Release { if_idle }) => {
                if !if_idle || self.conversation.has_open_step() {
                    self.stop(libc::SIGINT).await;
                }
                Response::Nothing
            }
            Some(Request::Hook(event)) if is_from_host => self
                .answer(event, &mut client)
                .await
                .map_or(Response::Nothing, Response::Hook),
            Some(Request::Finish { call, input })
                if is_from_host && self.announced.borrow_mut().remove(&call) =>
            {
                Response::Finished(self.finish(input, &mut client).await)
            }
            _ => Response::Nothing,
        };
        client.send(&response).await;
    }

    /// A check runs a model's code, below this process and not below the host. It must not speak for either.
    fn is_from_host(&self, stream: &UnixStream) -> bool {
        let Some(host) = self.record.host_process else {
            return true;
        };
        let peer = stream
            .peer_cred()
            .ok()
            .and_then(|peer| u32::try_from(peer.pid()?).ok());
        let own = Process::lineage(std::process::id())
            .next()
            .map(|process| process.id);
        let mut ancestors = peer
            .into_iter()
            .flat_map(Process::lineage)
            .map(|process| process.id);
        ancestors.find(|&id| id == host || Some(id) == own) == Some(host)
    }

    /// None once the run has ended.
    async fn answer(&self, event: Event, client: &mut Connection) -> Option<Answer> {
        let answer = match event {
            Event::Prompt => {
                self.stops.set(0);
                let note = format!("This conversation has a run. `{STOP}` ends it.");
                self.news.add(note);
                Answer::default()
            }
            Event::Call { call, by_subagent } => self.admit(call, by_subagent).await.into(),
            Event::Result {
                call,
                text,
                is_error,
                response,
                by_subagent,
            } => {
                let output = ToolOutput {
                    is_error,
                    ..ToolOutput::with_response(text, response)
                };
                let told = self.conversation.review(call.id, output, by_subagent).await;
                Answer::context(told.unwrap_or_default().join("\n\n"))
            }
            Event::Stop { will_wake, .. } if will_wake || self.is_finishing.get() => {
                self.news.add("The run is not over.".into());
                Answer::default()
            }
            Event::Stop { last_words, .. } => {
                Answer::block(self.send_back(last_words, client).await?)
            }
            Event::SettingsChanged => {
                Answer::block("skillrun has a run here, whose hooks must stay as they are.")
            }
            Event::SessionEnd => {
                self.stop(libc::SIGHUP).await;
                return None;
            }
        };
        self.end.borrow().is_none().then(|| Answer {
            message: self.news.take(),
            ..answer
        })
    }

    async fn admit(&self, call: HostCall, by_subagent: bool) -> Verdict {
        let is_inert = call.is_inert();
        if self.is_finishing.get() && !is_inert {
            return Verdict::Block(BUSY.into());
        }
        if call.is_finish() && by_subagent {
            return Verdict::Block("Refused by skillrun: only the main conversation can end a step. Report back to it.".into());
        }
        if call.is_finish() {
            self.announced.borrow_mut().insert(call.id);
            return Verdict::Allow;
        }
        match self.conversation.admit(call).await {
            Some(Ruling::Deny(reason)) => Verdict::Block(reason),
            None if is_inert => Verdict::Pass,
            None => Verdict::Block(FETCH.into()),
            // Some inert tools are questions, which an `allow` would skip.
            Some(_) if is_inert => Verdict::Pass,
            Some(ruling) => {
                self.stops.set(0);
                match ruling {
                    Ruling::Allow => Verdict::Allow,
                    Ruling::Ask(reason) => Verdict::Ask(reason),
                    Ruling::LeaveToHost | Ruling::Deny(_) => Verdict::Pass,
                }
            }
        }
    }

    /// What a model that has stopped is told. None once the run has ended.
    async fn send_back(&self, last_words: String, client: &mut Connection) -> Option<String> {
        let stops = self.stops.get() + 1;
        self.stops.set(stops);
        match (self.conversation.has_open_step(), stops > MOST_REMINDERS) {
            (true, false) => return Some(format!("{REMINDER}\n\n{}", self.task.borrow())),
            (true, true) if stops == MOST_REMINDERS + 1 => self.conversation.give_up(last_words),
            (_, true) => {
                self.stop(libc::SIGHUP).await;
                return None;
            }
            (false, false) => {}
        }
        self.task_for_hook(client).await.ok()
    }

    /// Waits for the run's next task, or for a cue that only FinishStep can carry.
    async fn task_for_hook(&self, client: &mut Connection) -> Result<String, End> {
        self.cued(client).await?;
        let fits =
            |cue: &Cue| matches!(cue, Cue::Task(text) if text.chars().count() <= MOST_HOOK_CHARS);
        Ok(match self.conversation.take_cue(fits) {
            Some(Cue::Task(text)) => self.remember(text),
            _ => FETCH.into(),
        })
    }

    /// Ends the open step, if there is one, and gives the tool's reply once the run needs the model again.
    async fn finish(&self, input: Values, client: &mut Connection) -> Result<String, String> {
        if self.is_finishing.replace(true) {
            return Err(BUSY.into());
        }
        self.stops.set(0);
        let reply = match self.conversation.finish(input).await {
            Some(Err(invalid)) => Err(invalid),
            Some(Ok(())) | None => Ok(self.task_for_tool(client).await.unwrap_or_else(|end| {
                format!("The run has ended, and the user is shown this report. Say only what it says, and stop.\n\n{}", end.report)
            })),
        };
        self.is_finishing.set(false);
        reply
    }

    async fn task_for_tool(&self, client: &mut Connection) -> Result<String, End> {
        loop {
            let has_news = tokio::select! {
                cued = self.cued(client) => cued.map(|()| false)?,
                _ = timeout(PROGRESS_PERIOD, self.news.added.notified()) => true,
            };
            if has_news {
                let line = self.news.latest();
                client
                    .send(&Response::Progress(
                        line.unwrap_or_else(|| "Checking".into()),
                    ))
                    .await;
                continue;
            }
            match self.conversation.take_cue(|_| true) {
                Some(Cue::Task(text)) => return Ok(self.remember(text)),
                Some(Cue::Question(question)) => tokio::select! {
                    () = form::ask(question, client) => {}
                    end = self.ended() => return Err(end),
                },
                None => {}
            }
        }
    }

    /// Waits for a cue. A client that goes away meanwhile was cancelled, which ends the run as Ctrl-C would.
    async fn cued(&self, client: &mut Connection) -> Result<(), End> {
        tokio::select! {
            biased;
            end = self.ended() => Err(end),
            () = self.conversation.cued() => Ok(()),
            _ = client.receive::<Request>() => Err(self.stop(libc::SIGINT).await),
        }
    }

    fn remember(&self, task: String) -> String {
        let is_short = task.chars().count() <= MOST_HOOK_CHARS;
        self.task.replace(if is_short {
            task.clone()
        } else {
            String::new()
        });
        task
    }

    async fn stop(&self, signal: i32) -> End {
        self.interrupt.raise_once(signal);
        self.ended().await
    }
}
