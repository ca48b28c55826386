//! Processes to try the command line on.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::{Handled, Never, Process, Reply, Server, Term, To, blocking, process};

/// Prints each message as a line on stdout. The write is made off the schedulers, so a reader that
/// stalls holds up this process only.
#[process(name = "demo:print")]
async fn print(p: Process<Term>) -> io::Result<()> {
    loop {
        let message = p.receive().await;
        blocking(move || io::stdout().write_all(format!("{message}\n").as_bytes())).await?;
    }
}

/// A key-value store: `{put, K, V}` gives `ok`, and `{get, K}` gives `{ok, V}` or `error`.
#[process(name = "demo:kv")]
async fn kv(p: Process<To<Store>>) {
    Store::default().serve(p).await;
}

#[derive(Default)]
struct Store(HashMap<Term, Term>);

#[derive(Serialize, Deserialize)]
enum Request {
    Put(Term, Term, Reply<()>),
    Get(Term, Reply<Found>),
}

#[derive(Serialize, Deserialize)]
enum Found {
    Ok(Term),
    Error,
}

impl Server for Store {
    type Call = Request;
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, request: Request, _: &Process<Never>) -> Handled {
        match request {
            Request::Put(key, value, reply) => {
                self.0.insert(key, value);
                reply.send(()).await;
            }
            Request::Get(key, reply) => {
                reply.send(self.0.get(&key).cloned().map_or(Found::Error, Found::Ok)).await;
            }
        }
        Ok(())
    }

    fn state(&self) -> Term {
        Term::map(self.0.clone())
    }
}
