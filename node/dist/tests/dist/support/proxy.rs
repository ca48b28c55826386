//! A TCP proxy that stands for the network between two nodes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

/// How the proxy treats bytes, in both directions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cable {
    Whole,
    /// Nothing is passed on, not even a close.
    Pulled,
    /// So many bytes every 10 ms.
    Slow(usize),
}

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
    _task: JoinSet<()>,
}

struct Shared {
    cable: watch::Sender<Cable>,
    /// What the diallers have sent, and what they were sent.
    captured: [Mutex<Vec<u8>>; 2],
    accepted: AtomicUsize,
    open: AtomicUsize,
}

impl Proxy {
    pub(crate) async fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            cable: watch::Sender::new(Cable::Whole),
            captured: Default::default(),
            accepted: AtomicUsize::new(0),
            open: AtomicUsize::new(0),
        });
        let mut task = JoinSet::new();
        task.spawn(shared.clone().listen(listener, target));
        Self { address, shared, _task: task }
    }

    pub(crate) fn set(&self, cable: Cable) {
        self.shared.cable.send_replace(cable);
    }

    /// How many sockets it has ever accepted.
    pub(crate) fn accepted(&self) -> usize {
        self.shared.accepted.load(SeqCst)
    }

    /// How many sockets it hasn't seen close.
    pub(crate) fn open(&self) -> usize {
        self.shared.open.load(SeqCst)
    }

    /// Every byte that has passed, one direction after the other.
    pub(crate) fn captured(&self) -> Vec<u8> {
        self.shared.captured.iter().flat_map(|bytes| bytes.lock().clone()).collect()
    }
}

impl Shared {
    async fn listen(self: Arc<Self>, listener: TcpListener, target: SocketAddr) {
        let mut sockets = JoinSet::new();
        while let Ok((near, _)) = listener.accept().await {
            self.open.fetch_add(1, SeqCst);
            self.accepted.fetch_add(1, SeqCst);
            sockets.spawn(self.clone().join(near, target));
        }
    }

    async fn join(self: Arc<Self>, mut near: TcpStream, target: SocketAddr) {
        self.plugged_in().await;
        if let Ok(mut far) = TcpStream::connect(target).await {
            let _ = (near.set_nodelay(true), far.set_nodelay(true));
            let ((near_in, near_out), (far_in, far_out)) = (near.split(), far.split());
            tokio::select! {
                () = self.copy(near_in, far_out, 0) => {}
                () = self.copy(far_in, near_out, 1) => {}
            }
        }
        self.open.fetch_sub(1, SeqCst);
    }

    async fn copy(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, direction: usize) {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let mut rest = &buffer[..count];
            while !rest.is_empty() {
                let mut room = rest.len();
                if let Cable::Slow(bytes) = self.plugged_in().await {
                    sleep(Duration::from_millis(10)).await;
                    room = room.min(bytes);
                }
                let bytes = rest.split_off(..room).unwrap();
                self.captured[direction].lock().extend(bytes);
                if to.write_all(bytes).await.is_err() {
                    break;
                }
            }
        }
        self.plugged_in().await;
    }

    async fn plugged_in(&self) -> Cable {
        *self.cable.subscribe().wait_for(|cable| *cable != Cable::Pulled).await.unwrap()
    }
}
