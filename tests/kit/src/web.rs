//! A web server on loopback, for whatever is not a model: pages, HTTP hooks, MCP.

use std::sync::{Arc, Mutex};

use crate::http::{Incoming, Listener};

/// It stops when dropped.
pub struct WebServer {
    listener: Listener,
    paths: Arc<Mutex<Vec<String>>>,
}

pub struct Page {
    status: u16,
    content_type: &'static str,
    headers: Vec<(String, String)>,
    body: String,
}

impl Page {
    pub fn new(status: u16, content_type: &'static str, body: &str) -> Self {
        Self {
            status,
            content_type,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl WebServer {
    pub fn start(answer: impl Fn(&Incoming) -> Page + Send + Sync + 'static) -> Self {
        let paths = Arc::<Mutex<Vec<String>>>::default();
        let asked = paths.clone();
        let listener = Listener::start(move |mut connection| {
            loop {
                let request = connection.receive()?;
                asked.lock().unwrap().push(request.path.clone());
                let page = answer(&request);
                connection.send_as(page.content_type, page.status, &page.headers, &page.body)?;
            }
        });
        Self { listener, paths }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// What it has been asked for so far.
    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}
