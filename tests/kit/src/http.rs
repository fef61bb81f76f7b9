//! As much of HTTP/1.1 as the scripted servers need.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Incoming {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found == name)
            .map(|(_, value)| value.as_str())
    }
}

/// A loopback port that gives each connection a thread. It closes when dropped.
pub struct Listener {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Listener {
    pub fn start(serve: impl Fn(Connection) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let listener = Self {
            address: socket.local_addr().unwrap(),
            stopped: Arc::default(),
        };
        let serve = Arc::new(serve);
        let stopped = listener.stopped.clone();
        thread::spawn(move || {
            for stream in socket
                .incoming()
                .flatten()
                .take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let serve = serve.clone();
                thread::spawn(move || serve(Connection::new(stream)?));
            }
        });
        listener
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that is waiting for a connection.
        let _ = TcpStream::connect(self.address);
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::with_capacity(1 << 16, stream)))
    }

    pub fn receive(&mut self) -> io::Result<Incoming> {
        let start = self.line()?;
        let mut words = start.split(' ').map(str::to_owned);
        let method = words.next().unwrap_or_default();
        let path = words.next().unwrap_or_default();
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        let header = |wanted| {
            headers
                .iter()
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value.as_str())
        };
        if header("expect").is_some() {
            self.send("HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = Vec::new();
        if header("transfer-encoding").is_some() {
            while let size @ 1.. =
                u64::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?
            {
                self.0.by_ref().take(size).read_to_end(&mut body)?;
                self.line()?;
            }
            self.line()?;
        } else if let Some(length) = header("content-length") {
            self.0
                .by_ref()
                .take(length.parse().map_err(io::Error::other)?)
                .read_to_end(&mut body)?;
        }
        Ok(Incoming {
            method,
            path,
            headers,
            body,
        })
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    pub fn send_json(
        &mut self,
        code: u16,
        headers: &[(String, String)],
        body: &str,
    ) -> io::Result<()> {
        self.send_as("application/json", code, headers, body)
    }

    pub fn send_as(
        &mut self,
        kind: &str,
        code: u16,
        headers: &[(String, String)],
        body: &str,
    ) -> io::Result<()> {
        let framing = format!("content-type: {kind}\r\ncontent-length: {}", body.len());
        self.send(&(head(code, headers, &framing) + body))
    }

    /// Starts a stream, one chunk an event, and ends it if `whole`.
    pub fn send_events(
        &mut self,
        kind: &str,
        headers: &[(String, String)],
        events: &[Vec<u8>],
        whole: bool,
    ) -> io::Result<()> {
        let framing = format!("content-type: {kind}\r\ntransfer-encoding: chunked");
        let mut bytes = head(200, headers, &framing).into_bytes();
        for event in events.iter().filter(|event| !event.is_empty()) {
            bytes.extend(chunk(event));
        }
        if whole {
            bytes.extend(chunk(b""));
        }
        self.0.get_mut().write_all(&bytes)
    }

    /// An empty event ends the stream.
    pub fn send_event(&mut self, event: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(&chunk(event))
    }

    pub fn wait_for_hangup(&mut self) -> io::Result<()> {
        io::copy(&mut self.0, &mut io::sink()).map(drop)
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_owned()),
        }
    }
}

fn head(code: u16, headers: &[(String, String)], framing: &str) -> String {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!("HTTP/1.1 {code} Scripted\r\n{headers}{framing}\r\n\r\n")
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
