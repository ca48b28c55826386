//! What the remote workloads cost with no runtime at all: just bytes, over TCP or over gRPC.
//!
//! The far end counts items, and answers an empty one with that count. Small messages don't wait
//! behind large ones, since the two have a connection each.

pub(crate) mod tcp;
pub(crate) mod tonic;

use anyhow::{Result, bail};
use bytes::Bytes;
use tokio::net::TcpListener;

use crate::timing::{Samples, per_op};
use crate::workload::Workload;

/// About as long as a small message of the workloads once it is encoded.
const SMALL: Bytes = Bytes::from_static(&[7; 40]);

pub(crate) trait Link: Sized + Send + 'static {
    fn serve(listener: TcpListener) -> impl Future<Output = Result<()>> + Send;
    fn connect(address: &str) -> impl Future<Output = Result<Self>> + Send;
    /// This may only fill a buffer.
    fn send(&mut self, item: Bytes) -> impl Future<Output = Result<()>> + Send;
    /// How many items the far end has had.
    fn flush(&mut self) -> impl Future<Output = Result<u64>> + Send;
}

/// Prints its address, and serves until its input closes.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn peer<L: Link>() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    tokio::select! {
        failed = L::serve(listener) => failed,
        closed = crate::role::end_of_input() => closed,
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn once<L: Link>(workload: Workload, address: &str) -> Result<f64> {
    let link = &mut L::connect(address).await?;
    Ok(match workload {
        Workload::RemoteRoundTrip => {
            round_trips(link, 1000).await;
            per_op(30_000, round_trips(link, 30_000)).await
        }
        Workload::RemoteStream => per_op(1_000_000, stream(link, SMALL, 1_000_000)).await,
        Workload::RemoteBulk => per_op(1000, stream(link, vec![7; 1 << 20].into(), 1000)).await,
        Workload::RemoteBesideBulk => {
            let (mut other, chunk) = (L::connect(address).await?, Bytes::from(vec![7; 16 << 20]));
            tokio::spawn(async move {
                while other.send(chunk.clone()).await.is_ok() && other.flush().await.is_ok() {}
            });
            let mut samples = Samples::default();
            for _ in 0..500 {
                samples.take(round_trips(link, 1)).await;
            }
            samples.p99()
        }
        _ => bail!("{workload} has no floor"),
    })
}

async fn round_trips(link: &mut impl Link, count: u64) {
    for _ in 0..count {
        assert_eq!(link.flush().await.expect("the peer is up"), 0);
    }
}

async fn stream(link: &mut impl Link, item: Bytes, count: u64) {
    for _ in 0..count {
        link.send(item.clone()).await.expect("the peer is up");
    }
    assert_eq!(link.flush().await.expect("the peer is up"), count);
}
