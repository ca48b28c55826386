//! A binary with the whole command line, and a function that its daemons spawn on each other.
//!
//! ```sh
//! cargo build --example volley && cd target/debug/examples
//! ./volley start --name a@127.0.0.1:7401 --detach
//! ./volley start --name b@127.0.0.1:7402 --detach
//! ./volley call a@127.0.0.1:7401 volley:hit "'b@127.0.0.1:7402'" 3
//! ./volley stop a@127.0.0.1:7401 && ./volley stop b@127.0.0.1:7402
//! ```

use std::process::ExitCode;

use trapline::{NodeName, Pid, Process};

/// Spawns itself on `other`, which does the same back, `hits` times. Returns every player's pid.
#[trapline::process(name = "volley:hit")]
async fn hit(p: Process<()>, other: NodeName, hits: u32) -> Result<Vec<Pid>, String> {
    let mut players = vec![p.pid()];
    if let Some(hits) = hits.checked_sub(1) {
        let rest = p.node().apply(other, hit(p.node().name(), hits)).await;
        players.extend(rest.map_err(|error| error.to_string())??);
    }
    Ok(players)
}

fn main() -> ExitCode {
    trapline::main()
}
