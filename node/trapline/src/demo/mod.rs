//! The demo: counting words on three daemons, of which one is killed on the way.
//!
//! It uses only Trapline's public API, so any of it can be copied into a program.
//!
//! | Module | What it shows |
//! |---|---|
//! | `worker` | A process with typed messages, which any node can spawn by name |
//! | `first_send` | A send that traps, connects and goes on by itself |
//! | `coordinator` | Monitors, and work that survives a node and is still done once |
//! | `daemon` | Nodes as child processes that can't outlive their parent |
//! | `text` | No Trapline at all: cutting the input into chunks |

/// Narrates on stderr. Unlike `eprintln!`, it goes on when nobody is listening.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), $($line)*);
    }};
}

mod coordinator;
mod daemon;
mod first_send;
mod text;
mod worker;

use std::path::PathBuf;

use trapline::{Cookie, NodeBuilder};

use self::coordinator::Coordinator;
use self::daemon::Daemon;
use self::text::Text;
pub(crate) use self::worker::Counts;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Counts the words in `files`, or in a made-up text if there are none.
pub(crate) async fn count_words(files: &[PathBuf]) -> Result<Counts> {
    let text = if files.is_empty() { Text::made_up() } else { Text::of_files(files)? };

    let cookie = Cookie::generate();
    let node = NodeBuilder::new().name("demo@127.0.0.1:0").cookie(cookie.clone()).start().await?;
    let mut coordinator = Coordinator::new(&node);

    say!("Starting three daemons, and a worker on each.");
    let mut workers = Vec::new();
    for name in ["a", "b", "c"] {
        let daemon = Daemon::start(name, &cookie).await?;
        let (name, os_pid) = (daemon.name, daemon.os_pid());
        let worker = coordinator.spawn_worker(daemon).await?;
        say!("  {name} is OS process {os_pid}, with the worker {worker}");
        workers.push((name, worker));
    }

    // Spawning has connected this node to each daemon, but they have never met each other.
    let ((a, _), (b, worker_on_b)) = (&workers[0], &workers[1]);
    say!("A process on {a} sends to the worker on {b}.");
    node.apply(a, first_send::observe(worker_on_b.clone())).await?.narrate();

    say!("Counting words.");
    let counts = coordinator.count(text).await?;

    node.stop().await;
    Ok(counts)
}
