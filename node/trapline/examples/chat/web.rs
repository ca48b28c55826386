//! The front: a web page, and a WebSocket for each guest.

use std::io;

use axum::Router;
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use trapline::Node;

use crate::guest::{BACKLOG, guest};

const MAX_NAME: usize = 64;
/// A larger WebSocket message isn't read, and ends its connection.
const MAX_MESSAGE: usize = 64 << 10;

/// Listens, and serves in the background until the node stops.
pub(crate) async fn start(node: Node, address: &str) -> io::Result<()> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        io::Error::new(error.kind(), format!("can't listen on {address:?} (CHAT_LISTEN): {error}"))
    })?;
    tracing::info!(address = %listener.local_addr()?, "serving chat");
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let routes = Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/rooms/{room}/{nick}", get(enter))
        .with_state(node);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

async fn enter(
    State(node): State<Node>,
    Path((room, nick)): Path<(String, String)>,
    upgrade: WebSocketUpgrade,
) -> Response {
    if !is_name(&room) || !is_name(&nick) {
        let rule = format!("a name takes 1 to {MAX_NAME} bytes, and no control characters\n");
        return (StatusCode::BAD_REQUEST, rule).into_response();
    }
    let upgrade = upgrade.max_message_size(MAX_MESSAGE).max_frame_size(MAX_MESSAGE);
    upgrade.read_buffer_size(4096).on_upgrade(async move |socket| {
        if let Err(error) = node.spawner().bound(BACKLOG).spawn(guest(socket, room, nick)) {
            tracing::warn!(%error, "turned a client away");
        }
    })
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control)
}
