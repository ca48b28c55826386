//! Processes to try the command line on.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use crate::{Handled, Never, Process, Reply, Server, Term, To, blocking, process};

/// A sender that outruns one of these ends that process, and not the node. A message of the default
/// `max_message_size` fits.
const MAILBOX_BYTES: u64 = 96 << 20;

/// Prints each message as a line on stdout. The write is made off the schedulers, so a reader that
/// stalls holds up this process only.
#[process(name = "demo:print")]
async fn print(p: Process<Term>) -> io::Result<()> {
    p.set_memory_limit(Some(MAILBOX_BYTES));
    loop {
        let message = p.receive().await;
        blocking(move || print_line(&message)).await?;
    }
}

/// A term's text can be many times its size, so it is never held whole.
fn print_line(message: &Term) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    writeln!(out, "{message}")?;
    out.flush()
}

/// A key-value store: `{put, K, V}` gives `ok`, and `{get, K}` gives `{ok, V}` or `error`.
#[process(name = "demo:kv")]
async fn kv(p: Process<To<Store>>) {
    p.set_memory_limit(Some(MAILBOX_BYTES));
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
