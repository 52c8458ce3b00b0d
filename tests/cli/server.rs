//! A loopback HTTP server that answers as a test tells it to, and remembers what it was asked.

#![allow(dead_code, reason = "the tests of the HTTP client and those of the binary each use a part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    pub body: String,
    pub bytes: Vec<u8>,
    /// How many requests for the same target came before.
    pub repeats: usize,
    pub headers: Vec<(String, String)>,
}

impl Asked {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// A query parameter, decoded.
    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

pub struct Reply {
    pub status: u16,
    headers: String,
    body: Vec<u8>,
    /// How much of the whole reply to hold back.
    withheld: usize,
    stalls: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Reply {
        Reply { status, headers: String::new(), body: body.as_ref().to_vec(), withheld: 0, stalls: false }
    }

    pub fn ok(body: impl AsRef<[u8]>) -> Reply {
        Reply::new(200, body)
    }

    pub fn json(value: serde_json::Value) -> Reply {
        Reply::ok(value.to_string())
    }

    /// Says nothing until the client hangs up.
    pub fn silence() -> Reply {
        Reply { withheld: usize::MAX, stalls: true, ..Reply::ok("") }
    }

    pub fn header(self, name: &str, value: &str) -> Reply {
        Reply { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Hangs up half way through the body.
    pub fn cut_short(self) -> Reply {
        Reply { withheld: self.body.len().div_ceil(2), ..self }
    }

    /// Falls silent half way through the body.
    pub fn stalled(self) -> Reply {
        Reply { stalls: true, ..self.cut_short() }
    }

    fn send(self, mut stream: &TcpStream) {
        let (status, length, headers) = (self.status, self.body.len(), self.headers);
        let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n");
        let bytes = [head.as_bytes(), &self.body].concat();
        stream.write_all(&bytes[..bytes.len().saturating_sub(self.withheld)]).ok();
        if self.stalls {
            stream.read_to_end(&mut Vec::new()).ok();
        }
    }
}

pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let (log, answer) = (server.asked.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                thread::spawn(move || {
                    let Some(mut asked) = read(&stream) else { return };
                    let mut log = log.lock().unwrap();
                    asked.repeats = log.iter().filter(|earlier| earlier.target == asked.target).count();
                    log.push(asked.clone());
                    drop(log);
                    answer(&asked).send(&stream);
                });
            }
        });
        server
    }

    /// Every request so far, in order.
    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let header = |line: String| line.split_once(':').map(|(key, value)| (key.to_owned(), value.trim().to_owned()));
    let headers = lines.filter_map(header).collect();
    let mut asked =
        Asked { method: words.next()?, target: words.next()?, body: String::new(), bytes: vec![], repeats: 0, headers };
    let length = asked.header("content-length").map_or(Some(0), |length| length.parse().ok())?;
    reader.take(length).read_to_end(&mut asked.bytes).ok().filter(|&read| read as u64 == length)?;
    asked.body = String::from_utf8_lossy(&asked.bytes).into_owned();
    Some(asked)
}
