//! The tasks that a process wakes run, even if its scheduler is hogged right afterwards.

use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};

use futures_util::FutureExt;
use tokio::runtime::Handle;
use trapline::{Addr, Process, Reply, local};

use crate::support::*;

/// Sends a message when it is woken.
struct Poke(Addr<()>);

impl Wake for Poke {
    fn wake(self: Arc<Self>) {
        self.0.try_send(()).unwrap();
    }
}

/// A mailbox's waker is one of the deferred wakes. So this test's waker gives the scheduler work just
/// when that has woken the connection's task and is about to park.
#[tokio::test]
async fn n3_a_connection_is_not_stranded_by_a_scheduler_that_was_about_to_park() {
    let Pair { a, b } = Pair::apart().await;
    soon(a.connect(b.name())).await.unwrap();
    for _ in 0..10 {
        let ((arrive, arrival), outcome) = (mpsc::channel(), Trace::new());
        let sink: Addr<()> = a.addr(b.spawn(|p: Process<()>| async move {
            p.receive().await;
            arrive.send(())
        }));
        let mailbox = a.mailbox::<()>();
        let (to_mailbox, trace) = (mailbox.addr(), outcome.clone());
        let sender = a.spawn(|p: Process<()>| async move {
            p.receive().await;
            sink.send(()).await;
            to_mailbox.send(()).await;
            p.receive().await;
            trace.push(arrival.recv_timeout(TEST_TIMEOUT / 2));
        });
        let poke = Waker::from(Arc::new(Poke(sender.clone())));
        let mut receive = mailbox.receive();
        assert!(receive.poll_unpin(&mut Context::from_waker(&poke)).is_pending());
        sender.send(()).await;
        assert_eq!(outcome.first(1).await, [Ok(())]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn s7_a_task_on_the_nodes_runtime_hears_from_a_process_that_then_hogs() {
    let node = Host::start(unnamed().runtime(Handle::current())).await;
    let (release, released) = mpsc::channel();
    let (mailbox, outcome) = (node.mailbox::<()>(), Trace::new());
    let (to, trace) = (mailbox.addr(), outcome.clone());
    let server = node.spawn(local(|p: Process<Reply<()>>| async move {
        p.receive().await.send(()).await;
        trace.push(released.recv_timeout(TEST_TIMEOUT));
        tokio::time::sleep(MOMENT).await;
        to.send(()).await;
        trace.push(released.recv_timeout(TEST_TIMEOUT));
    }));
    tokio::spawn(async move {
        server.call(|reply| reply).await.unwrap();
        release.send(()).unwrap();
        mailbox.receive().await.unwrap();
        release.send(()).unwrap();
    });
    assert_eq!(outcome.first(2).await, [Ok(()), Ok(())]);
}
