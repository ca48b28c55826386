//! Work on bytes that can't be paused.

use trapline_builtins::blocking;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};

/// The most bytes that are worked on without leaving the scheduler.
const LARGE: usize = 256 << 10;

/// Does `work`, which passes over `bytes`, in the blocking pool if that would hold up a scheduler.
pub(crate) async fn run<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes > LARGE {
        return blocking(work).await;
    }
    reductions::spend(bytes / BYTES_PER_REDUCTION);
    work()
}
