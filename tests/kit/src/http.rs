//! As much of HTTP/1.1 as the scripted server needs.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
};

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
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
        let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        let header =
            |wanted| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        if header("expect").is_some() {
            self.send("HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = Vec::new();
        if header("transfer-encoding").is_some() {
            while let size @ 1.. = u64::from_str_radix(&self.line()?, 16).map_err(io::Error::other)? {
                self.0.by_ref().take(size).read_to_end(&mut body)?;
                self.line()?;
            }
            self.line()?;
        } else if let Some(length) = header("content-length") {
            self.0.by_ref().take(length.parse().map_err(io::Error::other)?).read_to_end(&mut body)?;
        }
        Ok(Incoming { method, path, headers, body })
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    pub fn send_json(&mut self, code: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
        let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        self.send(&(head(code, headers, &framing) + body))
    }

    /// Starts an event stream, one chunk an event, and ends it if `whole`.
    pub fn send_events(
        &mut self,
        headers: &[(String, String)],
        events: &[String],
        whole: bool,
    ) -> io::Result<()> {
        let mut text = head(200, headers, "content-type: text/event-stream\r\ntransfer-encoding: chunked");
        text.extend(events.iter().filter(|event| !event.is_empty()).map(|event| chunk(event)));
        if whole {
            text += &chunk("");
        }
        self.send(&text)
    }

    pub fn send_event(&mut self, event: &str) -> io::Result<()> {
        self.send(&chunk(event))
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
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {code} Scripted\r\n{headers}{framing}\r\n\r\n")
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}
