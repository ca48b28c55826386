//! SIGTERM, SIGINT and SIGHUP.

use std::{fs, io};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// Takes over the signals. The future gives the first one's name, and a second ends the program,
/// unless it is SIGHUP: a terminal that closes often sends two of those.
pub(super) fn first() -> io::Result<impl Future<Output = &'static str>> {
    let mut signals = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = hangup_would_kill().then(|| signal(SignalKind::hangup())).transpose()?;
    let (tell, told) = oneshot::channel();
    tokio::spawn(async move {
        let _ = tell.send(tokio::select! {
            name = next(&mut signals) => name,
            Some(()) = async { hangup.as_mut()?.recv().await } => "SIGHUP",
        });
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

/// Whether SIGHUP is known to be neither ignored, as under `nohup`, nor handled by the program.
/// Only Linux tells that without `unsafe`.
fn hangup_would_kill() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let hangup = 1 << (SignalKind::hangup().as_raw_value() - 1);
    ["SigIgn:", "SigCgt:"].iter().all(|field| {
        let mask = status.lines().find_map(|line| line.strip_prefix(field));
        let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
        mask.is_some_and(|mask| mask & hangup == 0)
    })
}
