//! A memcached client: a supervised server whose handler waits selectively for its socket.
//!
//! ```sh
//! memcached -l 127.0.0.1 -p 11311 &
//! cargo run --example memcached -- 127.0.0.1:11311 set greeting hello
//! cargo run --example memcached -- 127.0.0.1:11311 get greeting
//! ```

mod cache;
mod client;
#[cfg(test)]
mod daemon;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use trapline::{
    Bound, Child, Dest, Node, NodeBuilder, Process, Server, Supervisor, SupervisorError, To, atom,
    tcp,
};

use crate::cache::Cache;
use crate::client::Client;

const USAGE: &str = "usage: memcached HOST:PORT (get KEY | set KEY VALUE | delete KEY)";

#[trapline::process(name = "memcached:connection")]
async fn connection(p: Process<To<Client>>, address: String) -> Result<(), tcp::Error> {
    let client = Client::connect(&p, &address).await?;
    client.serve_by_priority(p).await; // with `serve`, every answer is found behind the backlog
    Ok(())
}

/// Connects, and from then on reconnects for as long as it takes. Requests fail meanwhile.
async fn start(node: &Node, address: &str) -> Result<Cache, SupervisorError> {
    let (name, address) = (atom!("memcached"), address.to_owned());
    let child = Child::server(move || connection(address.clone()))
        .register(name)
        .start_timeout(Duration::from_secs(10))
        .bound(Bound::wait(50_000));
    // The back-off allows fewer restarts than the intensity does, so this never gives up.
    Supervisor::one_for_one()
        .backoff(Duration::from_millis(100), Duration::from_secs(5))
        .intensity(20, Duration::from_secs(1))
        .child(child)
        .start(node)
        .await?;
    // An address made from the name outlives restarts.
    Ok(Cache(node.local_addr(Dest::Name(name))))
}

async fn run(node: &Node, args: &[&str], out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    match *args {
        [address, "set", key, value] => {
            start(node, address).await?.set(key, value.to_owned()).await?;
        }
        [address, "get", key] => {
            let value = start(node, address).await?.get(key).await?.ok_or("no such key")?;
            out.write_all(&[&value[..], b"\n"].concat())?;
        }
        [address, "delete", key] => {
            start(node, address).await?.delete(key).await?.then_some(()).ok_or("no such key")?;
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args = std::env::args_os().skip(1).collect::<Vec<_>>();
    let args = args.iter().map(|arg| arg.to_str()).collect::<Option<Vec<_>>>();
    let args = args.ok_or("the arguments must be UTF-8")?;

    let node = NodeBuilder::new().start().await?;
    let outcome = run(&node, &args, &mut io::stdout()).await;
    node.stop().await;
    let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
    eprintln!("error: {error}");
    Ok(ExitCode::FAILURE)
}
