//! Nodes on the paused clock, where a test can wait until nothing more happens.

use trapline::testing::TestCluster;
use trapline::{Addr, Bound, Mailbox, Node};

use crate::support::{MOMENT, Mail, Trace};

/// Runs each function on one [`Paused`] node, on one that forces the wire format, and on two.
macro_rules! on_the_paused_clock {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::paused::Paused;
            use crate::support::soon;

            #[tokio::test(start_paused = true)]
            async fn locally() {
                soon(super::$test(Paused::same(trapline::testing::TestCluster::new()))).await;
            }

            #[tokio::test(start_paused = true)]
            async fn encoded() {
                let cluster = trapline::testing::TestCluster::new().force_wire();
                soon(super::$test(Paused::same(cluster))).await;
            }

            #[tokio::test(start_paused = true)]
            async fn remotely() {
                soon(super::$test(Paused::apart())).await;
            }
        }
    )*};
}

/// The test acts from `a` on processes of `b`.
pub(crate) struct Paused {
    pub(crate) cluster: TestCluster,
    pub(crate) a: Node,
    pub(crate) b: Node,
}

impl Paused {
    pub(crate) fn same(cluster: TestCluster) -> Self {
        let a = cluster.start("a");
        Self { cluster, b: a.clone(), a }
    }

    pub(crate) fn apart() -> Self {
        let cluster = TestCluster::new();
        Self { a: cluster.start("a"), b: cluster.start("b"), cluster }
    }

    pub(crate) async fn idle(&self) {
        self.cluster.idle().await;
    }

    /// By how much senders on `a` may pass `bound`.
    pub(crate) fn window(&self, bound: Bound) -> usize {
        if self.a.name() == self.b.name() { 0 } else { bound.window() as usize }
    }

    /// An empty mailbox on `b`, and its address on `a`, which knows of the bound.
    pub(crate) async fn bounded(&self, bound: Bound) -> (Mailbox<Mail>, Addr<Mail>) {
        let mailbox = self.b.mailbox();
        mailbox.set_bound(Some(bound));
        let addr = self.a.addr(&mailbox);
        addr.send(Mail::Number(0)).await;
        mailbox.receive().await.unwrap();
        self.idle().await;
        (mailbox, addr)
    }

    /// Sends to `to` until it is full.
    pub(crate) async fn fill(&self, to: &Addr<Mail>) -> u32 {
        let mut sent = 0;
        while to.try_send(Mail::Number(sent)).is_ok() {
            sent += 1;
            self.idle().await;
        }
        sent
    }

    /// A process on `a` that sends `mail`, and notes each message once its send has returned.
    pub(crate) fn sender(
        &self,
        to: &Addr<Mail>,
        mail: impl IntoIterator<Item = Mail, IntoIter: Send> + Send + 'static,
    ) -> (Addr<()>, Trace<Mail>) {
        let (to, sent) = (to.clone(), Trace::new());
        let trace = sent.clone();
        let sender = self.a.spawn(|_| async move {
            for message in mail {
                to.send(message.clone()).await;
                trace.push(message);
            }
        });
        (sender, sent)
    }

    /// Receives until nothing more comes.
    pub(crate) async fn drain(&self, mailbox: &Mailbox<Mail>) -> Vec<Mail> {
        let mut all = Vec::new();
        while let Ok(message) = mailbox.receive().timeout(MOMENT).await {
            all.push(message);
        }
        all
    }
}

pub(crate) fn numbers(range: std::ops::Range<u32>) -> Vec<Mail> {
    range.map(Mail::Number).collect()
}
