//! The scripted model server.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use crate::{
    Api, Request, Turn,
    http::{Connection, Listener},
    status,
    turn::Delivery,
    wire::{Reply, Stream, bedrock},
};

/// Speaks every API, at the clouds' paths too, on a loopback port, and records every request. It stops when dropped.
pub struct ModelServer {
    listener: Listener,
    shared: Arc<Shared>,
}

struct Shared {
    queue: Mutex<VecDeque<Turn>>,
    /// Answers once the queue is empty.
    answer: Box<dyn Fn(&Request) -> Turn + Send + Sync>,
    requests: Mutex<Vec<Arc<Request>>>,
    lacks_responses: AtomicBool,
    skims: AtomicBool,
}

impl ModelServer {
    /// Gives these turns in order. A request past the last one gets HTTP 400.
    pub fn script(turns: impl IntoIterator<Item = Turn>) -> Self {
        let server = Self::always(status(400, "the scripted model has no more turns"));
        server.push(turns);
        server
    }

    pub fn always(turn: Turn) -> Self {
        Self::with(move |_| turn.clone())
    }

    /// The closure runs on the connection's thread, so it may block without holding up other requests.
    pub fn with(answer: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            queue: Mutex::default(),
            answer: Box::new(answer),
            requests: Mutex::default(),
            lacks_responses: AtomicBool::default(),
            skims: AtomicBool::default(),
        });
        let serving = shared.clone();
        Self {
            listener: Listener::start(move |connection| serving.serve(connection)),
            shared,
        }
    }

    /// Queues turns. They are given before the closure is asked.
    pub fn push(&self, turns: impl IntoIterator<Item = Turn>) {
        self.shared.queue.lock().unwrap().extend(turns);
    }

    /// Whether to answer Responses with a 404 and no record, as a gateway that has only Chat Completions does.
    pub fn lack_responses(&self, lacks: bool) {
        self.shared.lacks_responses.store(lacks, Ordering::SeqCst);
    }

    /// Leaves each request's conversation unparsed, so that a timed run doesn't wait for that.
    pub fn skimming(self) -> Self {
        self.shared.skims.store(true, Ordering::SeqCst);
        self
    }

    /// How many queued turns nobody has asked for.
    pub fn unused(&self) -> usize {
        self.shared.queue.lock().unwrap().len()
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// The URL as that API's clients want it.
    pub fn base_url(&self, api: Api) -> String {
        self.url() + if api == Api::Anthropic { "" } else { "/v1" }
    }

    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }

    /// Counts from 0.
    #[track_caller]
    pub fn request(&self, index: usize) -> Arc<Request> {
        let requests = self.requests();
        assert!(
            index < requests.len(),
            "no request {index}: the model got {}",
            requests.len()
        );
        requests[index].clone()
    }

    #[track_caller]
    pub fn last(&self) -> Arc<Request> {
        self.request(self.count().saturating_sub(1))
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        crate::wait_until("a model request", || self.count() >= count);
    }
}

impl Shared {
    fn serve(&self, mut connection: Connection) -> io::Result<()> {
        loop {
            let incoming = connection.receive()?;
            let is_served =
                |api: &Api| *api != Api::Responses || !self.lacks_responses.load(Ordering::SeqCst);
            match Api::serving(&incoming.path)
                .filter(|api| incoming.method == "POST" && is_served(api))
            {
                Some(api) => {
                    let skims = self.skims.load(Ordering::SeqCst);
                    let request = self.record(Request::read(api, incoming, skims));
                    let queued = self.queue.lock().unwrap().pop_front();
                    let turn = queued.unwrap_or_else(|| (self.answer)(&request));
                    deliver(&mut connection, &request, &turn)?;
                }
                None if incoming.path.contains("/count_tokens") => {
                    connection.send_json(
                        200,
                        &[],
                        &format!("{{\"input_tokens\":{}}}", incoming.body.len() / 4),
                    )?;
                }
                None if incoming.path == "/api/version" => {
                    connection.send_json(200, &[], r#"{"version":"0.24.0"}"#)?;
                }
                None => connection.send_json(404, &[], "")?,
            }
        }
    }

    fn record(&self, request: Request) -> Arc<Request> {
        let mut requests = self.requests.lock().unwrap();
        let request = Arc::new(Request {
            index: requests.len(),
            ..request
        });
        requests.push(request.clone());
        request
    }
}

fn deliver(connection: &mut Connection, request: &Request, turn: &Turn) -> io::Result<()> {
    let api = request.api;
    let headers = &turn.headers;
    let is_bedrock = request.path.ends_with(bedrock::ACTION);
    let kind = match api {
        _ if is_bedrock => bedrock::MEDIA_TYPE,
        Api::Ollama => "application/x-ndjson",
        _ => "text/event-stream",
    };
    let encode = |event: &String| match is_bedrock {
        true => bedrock::frame(event),
        false => event.clone().into_bytes(),
    };
    let start = |connection: &mut Connection, events: &[String], whole| {
        connection.send_events(
            kind,
            headers,
            &Vec::from_iter(events.iter().map(encode)),
            whole,
        )
    };
    let refuse = |connection: &mut Connection, code, body| {
        let body = if is_bedrock {
            bedrock::error(body)
        } else {
            body
        };
        connection.send_json(code, headers, &body.to_string())
    };
    let keep_alive = |connection: &mut Connection| {
        thread::sleep(Duration::from_millis(20));
        match is_bedrock {
            true => Ok(()),
            false => connection.send_event(api.ping().as_bytes()),
        }
    };
    let Stream {
        mut events,
        ending,
        whole,
    } = api.stream(&Reply::new(request, turn));
    match &turn.delivery {
        Delivery::Whole if request.json["stream"] != true && !is_bedrock => {
            connection.send_json(200, headers, &whole.to_string())
        }
        Delivery::Whole => start(connection, &[events, ending].concat(), true),
        Delivery::Status { code, message } => refuse(connection, *code, api.error(*code, message)),
        Delivery::Json { code, body } => connection.send_json(*code, headers, &body.to_string()),
        Delivery::Overflow => refuse(connection, 400, api.overflow()),
        Delivery::Raw(body) => start(connection, std::slice::from_ref(body), true),
        Delivery::Cut => start(connection, &events, true),
        Delivery::Error(message) => {
            events.push(api.error_event(&Reply::new(request, turn), message));
            start(connection, &events, true)
        }
        Delivery::Silence => connection.wait_for_hangup(),
        Delivery::Stall => {
            start(connection, &events, false)?;
            connection.wait_for_hangup()
        }
        Delivery::Pings => {
            start(connection, &events, false)?;
            loop {
                keep_alive(connection)?;
            }
        }
        Delivery::Slow(time) => {
            // The reply's own first event, and its first part's.
            let rest = events.split_off(2);
            start(connection, &events, false)?;
            let began = Instant::now();
            while began.elapsed() < *time {
                keep_alive(connection)?;
            }
            for event in rest.iter().chain(&ending) {
                connection.send_event(&encode(event))?;
            }
            connection.send_event(b"")
        }
    }
}
