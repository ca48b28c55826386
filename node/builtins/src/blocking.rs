//! The trap for code that blocks.

use tokio_util::task::AbortOnDropHandle;
use trapline_runtime::internal::builtins::{as_trap, reductions};

/// Runs code that can't be preempted on a pool of threads, while the process waits.
///
/// ```
/// #[trapline::process]
/// async fn size_of_file(path: String) -> Option<u64> {
///     trapline::blocking(|| std::fs::metadata(path)).await.ok().map(|file| file.len())
/// }
/// ```
///
/// Killing the process takes effect at once. `work` then runs to its end if it has begun, and its
/// result is dropped.
///
/// # Panics
///
/// A panic in `work` goes on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    reductions::spend(1);
    match as_trap(&"blocking", AbortOnDropHandle::new(tokio::task::spawn_blocking(work))).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The work is cancelled only when tokio shuts down, which drops the caller too.
        Err(_) => std::future::pending().await,
    }
}
