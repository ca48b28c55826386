//! Shop daemons, and requests to them. HTTP/1.0 has no chunks, so a body is the rest of its socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{Cluster, Daemon};

const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct ShopNode<'a> {
    pub(crate) daemon: Daemon<'a>,
    web: String,
}

impl<'a> ShopNode<'a> {
    pub(crate) fn start(cluster: &'a Cluster, alive: &str, seeds: &str) -> Self {
        let name = format!("{alive}@127.0.0.1:0");
        let mut command = cluster.command(&["start", "--log-format", "json", "--name", &name]);
        command.env("TRAPLINE_SEEDS", seeds).env("TRAPLINE_SHOP_HTTP", "127.0.0.1:0");
        command.env("TRAPLINE_STORE", format!("sqlite:{}/shop.sqlite", cluster.home().display()));
        let daemon = cluster.start_with(command);
        let serving =
            daemon.process.logs().into_iter().find(|log| log["message"] == "serving the shop");
        Self { web: serving.unwrap()["address"].as_str().unwrap().to_owned(), daemon }
    }

    pub(crate) fn has_billing(&self) -> bool {
        let all: Vec<Value> = serde_json::from_str(&self.daemon.run("ps", &["--json"])).unwrap();
        all.iter().any(|it| it["label"] == "billing")
    }

    /// The response's status, and its body to read.
    fn request(&self, line: &str, body: &str) -> io::Result<(u16, impl BufRead + use<>)> {
        let mut socket = TcpStream::connect(&self.web)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        socket.write_all(format!("{line} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
        let mut response = BufReader::new(socket);
        let mut lines = response.by_ref().lines();
        let status = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}
        Ok((status.split(' ').nth(1).unwrap().parse().unwrap(), response))
    }

    pub(crate) fn get(&self, path: &str) -> String {
        let (status, body) = self.request(&format!("GET {path}"), "").unwrap();
        let body = io::read_to_string(body).unwrap();
        assert_eq!(status, 200, "{body}");
        body
    }

    pub(crate) fn change(&self, cart: &str, id: &str, json: &str) -> io::Result<(u16, String)> {
        let (status, body) = self.request(&format!("PUT /carts/{cart}/changes/{id}"), json)?;
        Ok((status, io::read_to_string(body)?))
    }

    /// The cart as it is now, and after each change.
    pub(crate) fn watch(&self, cart: &str) -> impl Iterator<Item = Value> + use<> {
        let (_, events) = self.request(&format!("GET /carts/{cart}/events"), "").unwrap();
        // Comments that keep the connection alive would otherwise outlast the read's timeout.
        let lines = events.lines().map(Result::unwrap).take_while(|line| !line.starts_with(':'));
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap()))
    }
}
