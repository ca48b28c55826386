//! A shop that outlives any of its nodes: durable carts, one billing singleton, live updates and a
//! streamed export, behind axum. `docs/examples.md` says how to run it.

mod billing;
mod cart;
mod web;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use serde::Deserialize;
use tokio::net::TcpListener;
use trapline::{App, Child, Entities, Supervisor};

use crate::billing::Billing;
use crate::cart::Cart;

#[derive(Clone, Deserialize)]
struct Settings {
    http: SocketAddr,
}

fn main() -> ExitCode {
    // Billing never forgets a call's id, so no outage is long enough for a second charge.
    let billing = Entities::<Billing>::durable().singleton().remember_calls(Duration::MAX);
    let tree = Supervisor::one_for_one()
        .child(Child::entities(billing))
        .child(Child::entities(Entities::<Cart>::durable()));

    App::new()
        .about("A shop. TRAPLINE_SHOP_HTTP is the ip:port of its web page")
        .settings::<Settings>("shop")
        .supervisor(tree)
        .on_start_with(async |node, Settings { http }| {
            let listener = TcpListener::bind(http).await;
            let listener = listener.map_err(|error| format!("can't listen on {http}: {error}"))?;
            tracing::info!(address = %listener.local_addr()?, "serving the shop");
            let server = axum::serve(listener, web::routes().with_state(node.clone()));
            trapline::serve(&node, |draining| server.with_graceful_shutdown(draining));
            Ok(())
        })
        .main()
}
