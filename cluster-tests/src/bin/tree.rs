//! A user's program with a supervision tree. Its workers print their starts and their ends.

use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{App, Child, Handled, Never, Process, Reason, Reply, Server, Supervisor, To};

struct Worker(String);

#[derive(Serialize, Deserialize)]
enum Request {
    Name(Reply<String>),
    Crash(Reply<()>),
    Ignore(Reply<()>),
}

impl Server for Worker {
    type Call = Request;
    type Cast = Never;
    type Info = Never;

    /// Fails for the worker that `BROKEN` names.
    async fn init(&mut self, _: &Process<Never>) -> Handled {
        if std::env::var("BROKEN").is_ok_and(|name| name == self.0) {
            Err("it is broken")?;
        }
        println!("{} started", self.0);
        Ok(())
    }

    async fn handle_call(&mut self, request: Request, _: &Process<Never>) -> Handled {
        match request {
            Request::Name(reply) => reply.send(self.0.clone()).await,
            Request::Crash(_reply) => panic!("as told"),
            Request::Ignore(reply) => drop(reply),
        }
        Ok(())
    }

    async fn terminate(&mut self, reason: &Reason, _: &Process<Never>) {
        // Only a stop that waits for this worker prints its line before the next one's.
        if self.0 == "third" {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        println!("{} ended: {reason}", self.0);
    }
}

#[trapline::process]
async fn worker(p: Process<To<Worker>>, name: String) {
    Worker(name).serve(p).await;
}

fn main() -> ExitCode {
    let child = |name: &'static str| Child::server(move || worker(name.into())).register(name);
    let tree = Supervisor::one_for_one().intensity(1, Duration::from_secs(3600));
    let tree = tree.child(child("first")).child(child("second")).child(child("third"));
    App::new().supervisor(tree).main()
}
