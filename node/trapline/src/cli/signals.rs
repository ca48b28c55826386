//! SIGTERM, SIGINT and SIGHUP.

use std::sync::Arc;
use std::{fs, io};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::SetOnce;

/// The signals that have come. A third ends the program. SIGHUP counts only as the first, since a
/// terminal that closes often sends two.
#[derive(Default)]
pub(super) struct Signals {
    first: SetOnce<&'static str>,
    second: SetOnce<&'static str>,
}

impl Signals {
    pub(super) fn install() -> io::Result<Arc<Self>> {
        let mut signals = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = hangup_would_kill().then(|| signal(SignalKind::hangup())).transpose()?;
        let ours = Arc::<Self>::default();
        let theirs = Arc::clone(&ours);
        tokio::spawn(async move {
            let _ = ours.first.set(tokio::select! {
                name = next(&mut signals) => name,
                Some(()) = async { hangup.as_mut()?.recv().await } => "SIGHUP",
            });
            let _ = ours.second.set(next(&mut signals).await);
            next(&mut signals).await;
            std::process::exit(1);
        });
        Ok(theirs)
    }

    /// Waits for the first signal, and gives its name.
    pub(super) async fn first(&self) -> &'static str {
        self.first.wait().await
    }

    pub(super) async fn second(&self) -> &'static str {
        self.second.wait().await
    }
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
