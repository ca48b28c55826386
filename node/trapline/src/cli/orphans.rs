//! Reaping orphans, which the first process of a container inherits.

use std::io;
use std::time::Duration;

use rustix::process::{WaitOptions, getpid, wait};
use tokio::signal::unix::{SignalKind, signal};

/// Linux's `__WNOTHREAD`: only the calling thread's children.
const OF_THIS_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);
/// The program's own children pass to the main thread when the thread that started them ends. The
/// program gets this long to wait for such a child itself, before it is reaped.
const GRACE_PERIOD: Duration = Duration::from_millis(250);

/// Reaps from now on, if this is PID 1. It must be called on the main thread, which Linux gives the
/// orphans to. The children that other threads have started are left for them to wait for.
pub(super) fn reap() -> io::Result<()> {
    if cfg!(target_os = "linux") && getpid().is_init() {
        let mut exits = signal(SignalKind::child())?;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(GRACE_PERIOD).await;
                while let Ok(Some(_)) = wait(WaitOptions::NOHANG | OF_THIS_THREAD) {}
                exits.recv().await;
            }
        });
    }
    Ok(())
}
