//! A connected socket, as processes use it.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::Notifier;
use bytes::Bytes;
use tokio::net::TcpStream;
use trapline_runtime::internal::builtins::reductions::{self, Checkpoint};
use trapline_runtime::internal::builtins::{Pcb, as_trap, core, defer};
use trapline_runtime::{Dest, Node, Process};
use trapline_term::{Binary, Pid, Port};

use super::active::Demand;
use super::connection::Connection;
use super::driver::Driver;
use super::input::Read;
use super::{Error, Event, Framing, Handover, Options};
use crate::ports::ownership::{Ownership, PortHandle};

/// A TCP connection. It closes when its owner exits, or its last clone is dropped.
///
/// Any code that has a clone may send, receive and close. The methods that take a [`Process`] are
/// for the owner, and fail with [`Error::NotOwner`] for another.
#[derive(Clone)]
pub struct Socket {
    pub(super) handle: PortHandle,
    pub(super) connection: Arc<Connection>,
}

/// # Sending and closing
impl Socket {
    /// Sends one frame, after waiting in turn while the [send queue](Options::send_queue) is full.
    ///
    /// `Ok` means that the frame is with the kernel or in the queue. If the future is dropped, or
    /// its process killed, the frame is sent whole or not at all.
    pub async fn send(&self, frame: impl AsRef<[u8]> + Send + 'static) -> Result<(), Error> {
        let (connection, mut frame) = (&self.connection, Bytes::from_owner(frame));
        Checkpoint::new().await;
        let committed = async {
            let _turn = connection.send_order.lock().await;
            connection
                .callers
                .until(|_| connection.poll_commit(&mut frame, connection.send_queue, None))
                .await
        };
        self.handle.charge(as_trap(&"tcp_send", committed).await?.size);
        Ok(())
    }

    /// Waits, without a deadline, until the kernel has taken everything in the send queue.
    pub async fn flush(&self) -> Result<(), Error> {
        let connection = &self.connection;
        Checkpoint::new().await;
        let flushed = connection.callers.until(|_| connection.state.lock().output.flushed());
        as_trap(&"tcp_flush", flushed).await
    }

    /// Ends the output after what is queued, and waits for that. The socket can still receive.
    ///
    /// If the peer takes none of the queue for the [linger](Options::linger) time, the connection
    /// is reset. All that goes on if the future is dropped.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.connection.shut_down();
        self.flush().await
    }

    /// Does what [`Socket::shutdown`] does, and stops receiving too. Closing again does no harm.
    pub async fn close(&self) -> Result<(), Error> {
        self.handle.close();
        self.flush().await
    }
}

/// # Receiving
impl Socket {
    /// Waits for the next frame of a passive socket. `None` means that the peer has finished
    /// sending. Dropping the future loses nothing.
    pub async fn recv(&self) -> Result<Option<Binary>, Error> {
        self.next_frame(None).await
    }

    /// The same for exactly `size` bytes, whatever the framing.
    pub async fn recv_exact(&self, size: usize) -> Result<Option<Binary>, Error> {
        self.next_frame(Some(size)).await
    }

    async fn next_frame(&self, exact: Option<usize>) -> Result<Option<Binary>, Error> {
        let connection = &self.connection;
        // A large frame is paid for as it comes, so that reading it can be preempted.
        let mut paid = 0;
        loop {
            Checkpoint::new().await;
            let read = connection.callers.until(|cx| connection.poll_recv(exact, cx));
            match as_trap(&"tcp_recv", read).await? {
                Read::Part(size) => {
                    self.handle.charge(size);
                    paid += size;
                }
                Read::Frame(frame) => {
                    self.handle.charge(frame.len().saturating_sub(paid));
                    return Ok(Some(frame.into()));
                }
                Read::End => return Ok(None),
            }
        }
    }

    /// Has the next frame put in the owner's mailbox, as `map` makes it. Exactly one event follows:
    /// `Data`, `Closed` or `Error`. The socket is then passive again.
    pub fn active_once<M: Send + 'static>(
        &self,
        owner: &Process<M>,
        map: impl Fn(Event) -> M + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.activate(owner, Demand::Once, map)
    }

    /// The same for `frames` frames, and then [`Event::Passive`]. If an earlier count hasn't run
    /// out, this adds to it.
    pub fn active_for<M: Send + 'static>(
        &self,
        owner: &Process<M>,
        frames: usize,
        map: impl Fn(Event) -> M + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.activate(owner, Demand::Count(frames), map)
    }

    /// The same for every frame. Nothing then holds back a peer that is faster than the owner.
    pub fn active<M: Send + 'static>(
        &self,
        owner: &Process<M>,
        map: impl Fn(Event) -> M + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.activate(owner, Demand::Unlimited, map)
    }

    fn activate<M: Send + 'static>(
        &self,
        owner: &Process<M>,
        demand: Demand,
        map: impl Fn(Event) -> M + Send + Sync + 'static,
    ) -> Result<(), Error> {
        reductions::spend(1);
        self.handle.check_owner(&owner.pcb)?;
        let ownership = Arc::clone(&self.handle);
        let pay_and_map = move |event| {
            ownership.pay_debt();
            map(event)
        };
        let next = |old| match (old, demand) {
            (Demand::Count(left), Demand::Count(more)) => Demand::Count(left.saturating_add(more)),
            _ => demand,
        };
        let notifier = Notifier::new(&owner.pcb, pay_and_map);
        self.connection.activate(next, Box::new(move |event, size| notifier.notify(event, size)))
    }

    /// Stops putting frames in the owner's mailbox. Those that are there stay.
    pub fn passive<M>(&self, owner: &Process<M>) -> Result<(), Error> {
        reductions::spend(1);
        self.handle.check_owner(&owner.pcb)?;
        self.connection.deactivate();
        Ok(())
    }

    /// Makes the socket passive, and takes its events back out of the owner's mailbox, so that their
    /// bytes are read again. `unmap` finds the event in a message, if it has one.
    ///
    /// If the future is dropped halfway, reading fails with [`Error::Active`] until another recall
    /// has finished.
    pub async fn recall<M: Send + 'static>(
        &self,
        owner: &Process<M>,
        unmap: impl Fn(&M) -> Option<Event>,
    ) -> Result<(), Error> {
        self.passive(owner)?;
        let ours = |message: &M| unmap(message).is_some_and(|event| event.socket_id() == self.id());
        // The end of the stream and its errors stay in the input, and will be met again.
        let put_back = |message: M| {
            if let Some(Event::Data(_, frame)) = unmap(&message) {
                self.connection.state.lock().active.recall(frame.into());
            }
        };
        // A priority server may have moved some to its own queue.
        let aside =
            owner.pcb.mailbox().withdraw_set_aside(0..u64::MAX, |it| it.get().is_some_and(&ours));
        aside.into_iter().filter_map(|mut it| it.take()).for_each(put_back);
        loop {
            let found = tokio::select! {
                biased;
                found = owner.receive_if(ours).timeout(Duration::ZERO) => found,
                // A task goes on when its mailbox has exited, but that receive would never end.
                () = self.connection.closed() => return Err(Error::Closed),
            };
            let Ok(message) = found else { break };
            put_back(message);
        }
        let state = &mut *self.connection.state.lock();
        state.active.finish_recall(&mut state.input);
        Ok(())
    }
}

/// # Framing
///
/// A change applies to the bytes that are not yet in a frame that was returned or delivered.
impl Socket {
    /// How frames are cut and sent.
    pub fn framing(&self) -> Framing {
        self.connection.state.lock().input.framing()
    }

    /// Changes the framing, in both directions. It undoes [`Socket::next_exact`].
    pub fn set_framing(&self, framing: Framing) {
        self.connection.reframe(|input| input.set_framing(framing));
    }

    /// Makes the next frame exactly `size` bytes. The framing applies again after it.
    pub fn next_exact(&self, size: usize) {
        self.connection.reframe(|input| input.exact = Some(size));
    }

    /// Changes the [frame limit](Options::max_frame).
    pub fn set_max_frame(&self, bytes: usize) {
        self.connection.reframe(|input| input.max_frame = bytes);
    }
}

/// # Identity and ownership
impl Socket {
    pub(super) fn open(
        owner: &Arc<Pcb>,
        stream: TcpStream,
        ends: (SocketAddr, SocketAddr),
        options: &Options,
    ) -> Result<Self, Error> {
        Self::install(owner.node(), &*PortHandle::open(owner, None)?, stream, ends, options)
    }

    pub(super) fn install(
        node: &Node,
        port: &Arc<Ownership>,
        stream: TcpStream,
        ends: (SocketAddr, SocketAddr),
        options: &Options,
    ) -> Result<Self, Error> {
        let connection = Arc::new(Connection::new(port.port, stream, ends, options));
        let handle = port.install(Arc::clone(&connection) as _)?;
        let driver = Driver::new(node, Arc::clone(&connection), Arc::clone(port), options);
        let tokio = core(node).tokio.clone();
        defer(move || drop(tokio.spawn(driver.run())));
        Ok(Self { handle, connection })
    }

    /// Its identity as a term, by which its events name it.
    pub fn id(&self) -> Port {
        self.handle.port
    }

    /// The address of this end.
    pub fn local_addr(&self) -> SocketAddr {
        self.connection.local
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> SocketAddr {
        self.connection.peer
    }

    /// Its owner, unless it is closed or in a [`Handover`].
    pub fn owner(&self) -> Option<Pid> {
        self.handle.owner().map(|owner| owner.pid())
    }

    /// Gives it up, for another process to [claim](Handover::claim).
    ///
    /// No frame may be left behind in the owner's mailbox. So if the socket is active, or has
    /// delivered a frame since the last [`Socket::recall`], this fails with [`Error::Active`].
    pub fn release<M>(&self, owner: &Process<M>) -> Result<Handover, Error> {
        let owner = self.ready_to_pass(owner)?;
        Handover::new(self.clone(), Arc::clone(&self.handle), &owner)
    }

    /// Makes another process on this node the owner, as Erlang's `controlling_process` does. It
    /// fails when [`Socket::release`] would.
    pub fn give_to<M>(&self, owner: &Process<M>, heir: impl Into<Dest>) -> Result<(), Error> {
        self.handle.give(&self.ready_to_pass(owner)?, heir.into())
    }

    fn ready_to_pass<M>(&self, owner: &Process<M>) -> Result<Arc<Pcb>, Error> {
        let owner = Arc::clone(&owner.pcb);
        self.handle.check_owner(&owner)?;
        self.connection.state.lock().active.check_recalled()?;
        self.connection.deactivate();
        Ok(owner)
    }

    /// Leaves it open without a handle, until it is closed or its owner exits. [`Socket::find`]
    /// gives a handle again.
    pub fn into_id(self) -> Port {
        self.handle.into_port()
    }

    /// The open socket on `node` that `port` names.
    pub fn find(node: &Node, port: Port) -> Option<Self> {
        Self::of(&Ownership::find(node, port)?)
    }

    pub(super) fn of(port: &Arc<Ownership>) -> Option<Self> {
        PortHandle::with(port).map(|(handle, connection)| Self { handle, connection })
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Socket({}, to {})", self.id(), self.peer_addr())
    }
}
