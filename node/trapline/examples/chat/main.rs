//! A chat service: axum and WebSockets in front, and one supervised process for each room, on
//! whichever node first needed it.
//!
//! ```sh
//! cargo build --example chat && cd target/debug/examples
//! export TRAPLINE_SEEDS=a@127.0.0.1:7401,b@127.0.0.1:7402
//! CHAT_LISTEN=127.0.0.1:8001 ./chat start --name a@127.0.0.1:7401 --detach
//! CHAT_LISTEN=127.0.0.1:8002 ./chat start --name b@127.0.0.1:7402 --detach
//! ```

mod guest;
mod room;
mod web;

use std::env;
use std::process::ExitCode;

use trapline::App;

fn main() -> ExitCode {
    let listen = env::var_os("CHAT_LISTEN").unwrap_or_else(|| "127.0.0.1:8000".into());
    App::new()
        .about("A chat service. CHAT_LISTEN is the host:port of its web page")
        .supervisor(room::tree())
        .on_start(async move |node| Ok(web::start(node, &listen.to_string_lossy()).await?))
        .main()
}
