//! How every subject that is written in Rust takes its time, as `workloads.erl` does.

use std::time::{Duration, Instant};

/// The nanoseconds for each of the `operations` that `work` does.
pub(crate) async fn per_op(operations: u64, work: impl Future<Output = ()>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64() * 1e9 / operations as f64
}

/// Times of one operation, each taken after a pause.
#[derive(Default)]
pub(crate) struct Samples(Vec<f64>);

impl Samples {
    pub(crate) async fn take(&mut self, operation: impl Future<Output = ()>) {
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.0.push(per_op(1, operation).await);
    }

    /// The 99th percentile, in microseconds.
    pub(crate) fn p99(mut self) -> f64 {
        self.0.sort_by(f64::total_cmp);
        self.0[self.0.len() * 99 / 100 - 1] / 1000.0
    }
}
