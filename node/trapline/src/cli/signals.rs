//! SIGTERM and SIGINT.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// Takes over both signals. The future gives the first one's name, and a second ends the program.
pub(super) fn first() -> io::Result<impl Future<Output = &'static str>> {
    let mut signals = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (tell, told) = oneshot::channel();
    tokio::spawn(async move {
        let _ = tell.send(next(&mut signals).await);
        next(&mut signals).await;
        std::process::exit(1);
    });
    Ok(async { told.await.unwrap_or_default() })
}

async fn next((terminate, interrupt): &mut (Signal, Signal)) -> &'static str {
    tokio::select! {
        _ = terminate.recv() => "SIGTERM",
        _ = interrupt.recv() => "SIGINT",
    }
}
